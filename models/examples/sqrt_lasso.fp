# Square-root lasso (Belloni, Chernozhukov and Wang): λ does not depend on the noise level.
data x: features
data y: values
param lambda = 0.1

var w in space(x), b
let f[i] = dot(w, x[i]) + b

minimize sqrt(sum(i, (y[i] - f[i])^2) / n) + lambda * norm1(w)

predict f[i]
