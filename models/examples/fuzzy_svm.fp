# Fuzzy SVM (Lin and Wang): each row's errors cost its membership s.
data x: features
data y: labels
data s: values
kernel x = rbf
param C = 1

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, s[i] * pos(1 - y[i] * f[i]))

predict sign(f[i])
