# Pinball-loss SVM (Huang, Shi and Suykens): rows beyond the margin also pay, a share τ as much.
data x: features
data y: labels
kernel x = rbf
param C = 1
param tau = 0.2 in [0, 1]

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, max(1 - y[i] * f[i], tau * (y[i] * f[i] - 1)))

predict sign(f[i])
