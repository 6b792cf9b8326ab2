# Robust SVM: each sample keeps its margin anywhere within a distance r in the feature space.
data x: features
data y: labels
kernel x = rbf
param C = 1
param r = 0.01

var w in space(x), b, xi[i] >= 0
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, xi[i])
subject to
  alpha[i]: y[i] * f[i] >= 1 - xi[i] + r * norm(w)

predict sign(f[i])
