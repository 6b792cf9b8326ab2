# Multiple kernel learning (Bach, Lanckriet and Jordan): a sum of norms can switch a whole space off.
data x: features
data xs: features
data y: labels
kernel x = rbf
kernel xs = rbf
param C = 1

var w in space(x), v in space(xs), b
let f[i] = dot(w, x[i]) + dot(v, xs[i]) + b

minimize (norm(w) + norm(v))^2 / 2 + C * sum(i, pos(1 - y[i] * f[i]))

predict sign(f[i])
