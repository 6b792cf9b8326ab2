# Optimal margin distribution machine (Zhang and Zhou): margins stay in a band around their mean.
data x: features
data y: labels
kernel x = rbf
param C = 10
param band = 0.2 in [0, 1)
param above = 0.5

var w in space(x), low[i], high[i]
let f[i] = dot(w, x[i])

minimize sqnorm(w) / 2 + C / n * sum(i, low[i]^2 + above * high[i]^2)
subject to
  1 - band - low[i] <= y[i] * f[i] <= 1 + band + high[i]

predict sign(f[i])
