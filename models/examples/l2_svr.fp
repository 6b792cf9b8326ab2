# Support vector regression with the squared ε-insensitive loss.
data x: features
data y: values
kernel x = rbf
param C = 1
param epsilon = 0.1 in [0, inf)

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, pos(abs(y[i] - f[i]) - epsilon)^2)

predict f[i]
