# Universum SVM (Weston and others): rows with g = 1 belong to neither class, and stay near the boundary.
data x: features
data y: labels
data g: values
kernel x = rbf
param C = 1
param Cu = 0.5
param epsilon = 0.1 in [0, inf)

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 +
  C * sum(i where g[i] == 0, pos(1 - y[i] * f[i])) +
  Cu * sum(i where g[i] == 1, pos(abs(f[i]) - epsilon))

predict sign(f[i])
