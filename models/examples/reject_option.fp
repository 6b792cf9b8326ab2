# SVM with a reject option (Bartlett and Wegkamp): a hinge that steepens on the wrong side.
data x: features
data y: labels
kernel x = rbf
param C = 1
param a = 3 in (1, inf)

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, max(0, 1 - y[i] * f[i], 1 - a * y[i] * f[i]))

predict sign(f[i])
