# Proximal SVM (Fung and Mangasarian): squared errors, and a penalised bias.
data x: features
data y: labels
kernel x = rbf
param C = 1

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize (sqnorm(w) + b^2) / 2 + C / 2 * sum(i, (1 - y[i] * f[i])^2)

predict sign(f[i])
