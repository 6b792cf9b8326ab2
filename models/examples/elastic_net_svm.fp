# Doubly regularised SVM (Wang, Zhu and Zou): selects features, and keeps correlated ones together.
data x: features
data y: labels
param l1 = 1
param l2 = 1

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sum(i, pos(1 - y[i] * f[i])) + l1 * norm1(w) + l2 / 2 * sqnorm(w)

predict sign(f[i])
