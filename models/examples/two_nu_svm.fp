# 2ν-SVM (Chew, Bogner and Lim): a ν for each class.
data x: features
data y: labels
kernel x = rbf
param nu_up = 0.4 in (0, 1]
param nu_down = 0.5 in (0, 1]

var w in space(x), b, rho >= 0, xi[i] >= 0
let f[i] = dot(w, x[i]) + b

minimize sqnorm(w) / 2 - 2 * rho +
  sum(i where y[i] > 0, xi[i]) / (nu_up * sum(i where y[i] > 0, 1)) +
  sum(i where y[i] < 0, xi[i]) / (nu_down * sum(i where y[i] < 0, 1))
subject to
  alpha[i]: y[i] * f[i] >= rho - xi[i]

predict sign(f[i])
