# The C-form of svm_plus: the correcting function may be negative, and only its positive part costs.
data x: features
data xs: features
data y: labels
kernel x = rbf
kernel xs = rbf
param C = 1
param gamma = 1

var w in space(x), b
var ws in space(xs), bs
let f[i] = dot(w, x[i]) + b
let phi[i] = dot(ws, xs[i]) + bs

minimize (sqnorm(w) + gamma * sqnorm(ws)) / 2 + C * sum(i, pos(phi[i]) as delta[i])
subject to
  alpha[i]: y[i] * f[i] >= 1 - phi[i]

predict sign(f[i])
