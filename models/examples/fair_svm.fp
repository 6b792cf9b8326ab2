# SVM with a fairness constraint (Zafar and others): the decision value hardly covaries with the group g.
data x: features
data y: labels
data g: values
kernel x = rbf
param C = 1
param c = 0.01 in [0, inf)

var w in space(x), b
let f[i] = dot(w, x[i]) + b
let share = sum(i, g[i]) / n

minimize sqnorm(w) / 2 + C * sum(i, pos(1 - y[i] * f[i]))
subject to
  -c <= sum(i, (g[i] - share) * f[i]) / n <= c

predict sign(f[i])
