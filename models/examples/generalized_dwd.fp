# Generalised distance-weighted discrimination (Wang and Zou): the push of a row falls off with a power q.
data x: features
data y: labels
kernel x = rbf
param C = 50
param q = 2

var w in space(x), b, r[i] > 0, xi[i] >= 0
let f[i] = dot(w, x[i]) + b

minimize sum(i, r[i]^-q + C * xi[i])
subject to
  alpha[i]: y[i] * f[i] + xi[i] >= r[i]
  norm(w) <= 1

predict sign(f[i])
