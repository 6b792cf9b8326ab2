# Robust SVM (Bi and Zhang): each row may lie anywhere in a ball of radius r · s[i].
data x: features
data y: labels
data s: values
kernel x = rbf
param C = 1
param r = 0.05

var w in space(x), b, xi[i] >= 0
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 + C * sum(i, xi[i])
subject to
  alpha[i]: y[i] * f[i] >= 1 - xi[i] + r * s[i] * norm(w)

predict sign(f[i])
