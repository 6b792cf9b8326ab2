# Regularised multi-task SVM (Evgeniou and Pontil): two tasks, told apart by g, pull on each other.
data x: features
data y: labels
data g: values
kernel x = rbf
param C = 1
param rho = 2

var u in space(x), v in space(x), b
let f[i] = (1 - g[i]) * dot(u, x[i]) + g[i] * dot(v, x[i]) + b

minimize (sqnorm(u) + sqnorm(v) + rho * sqnorm(u - v)) / 2 + C * sum(i, pos(1 - y[i] * f[i]))

predict sign(f[i])
