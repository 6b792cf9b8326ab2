# Kernel expectile regression (Newey and Powell's loss): least squares with unequal sides.
data x: features
data y: values
kernel x = rbf
param C = 1
param tau = 0.8 in (0, 1)

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, tau * pos(y[i] - f[i])^2 + (1 - tau) * pos(f[i] - y[i])^2)

predict f[i]
