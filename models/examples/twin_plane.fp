# One plane of the twin bounded SVM (Shao and others): close to one class, and away from the other.
data x: features
data y: labels
kernel x = rbf
param C = 1
param c = 0.5

var w in space(x), b, xi[i] >= 0
let f[i] = dot(w, x[i]) + b

minimize c / 2 * (sqnorm(w) + b^2) + sum(i where y[i] > 0, f[i]^2) / 2 + C * sum(i where y[i] < 0, xi[i])
subject to
  alpha[i]: -f[i] >= 1 - xi[i] where y[i] < 0

predict sign(f[i] + 0.5)
