# Kernel Poisson regression of the counts s.
data x: features
data s: values
kernel x = rbf
param C = 1

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, exp(f[i]) - s[i] * f[i])

predict exp(f[i])
