# SVM+ with one ball for the decision function and another for the correcting function.
data x: features
data xs: features
data y: labels
kernel x = rbf
kernel xs = rbf
param R = 15
param Rs = 5

var w in space(x), b
var ws in space(xs), bs
let f[i] = dot(w, x[i]) + b
let phi[i] = dot(ws, xs[i]) + bs

minimize sum(i, pos(phi[i]) as delta[i])
subject to
  alpha[i]: y[i] * f[i] >= 1 - phi[i]
  norm(w) <= R
  norm(ws) <= Rs

predict sign(f[i])
