# Dantzig selector (Candès and Tao): the sparsest fit whose residual hardly correlates with any feature.
data x: features
data y: values
param lambda = 4

var w in space(x)
let f[i] = dot(w, x[i])

minimize norm1(w)
subject to
  norminf(sum(i, (y[i] - f[i]) * x[i])) <= lambda

predict f[i]
