# SVM whose penalty is the norm itself, not its square.
data x: features
data y: labels
kernel x = rbf
param C = 0.1

var w in space(x), b, xi[i] >= 0
let f[i] = dot(w, x[i]) + b

minimize norm(w) + C * sum(i, xi[i])
subject to
  alpha[i]: y[i] * f[i] >= 1 - xi[i]

predict sign(f[i])
