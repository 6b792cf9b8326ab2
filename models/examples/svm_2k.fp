# SVM-2K (Farquhar and others): one SVM for each view, and a cost for their disagreement.
data x: features
data xs: features
data y: labels
kernel x = rbf
kernel xs = rbf
param C = 1
param D = 0.3
param epsilon = 0.1 in [0, inf)

var w in space(x), b, v in space(xs), c
let f[i] = dot(w, x[i]) + b
let h[i] = dot(v, xs[i]) + c

minimize (sqnorm(w) + sqnorm(v)) / 2 +
  C * sum(i, pos(1 - y[i] * f[i]) + pos(1 - y[i] * h[i])) +
  D * sum(i, pos(abs(f[i] - h[i]) - epsilon))

predict sign(f[i] + h[i])
