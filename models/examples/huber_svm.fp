# SVM with the Huberised hinge (Chapelle): quadratic near the margin, linear beyond.
data x: features
data y: labels
kernel x = rbf
param C = 1
param h = 0.5

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C / h * sum(i, huber(pos(1 - y[i] * f[i]), h))

predict sign(f[i])
