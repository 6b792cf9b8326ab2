# Linear-programming SVM (Mangasarian): a 1-norm on the kernel expansion keeps few support vectors.
data x: features
data y: labels
kernel x = rbf
param C = 1

var a[i], b
let w = sum(k, a[k] * y[k] * x[k])
let f[i] = dot(w, x[i]) + b

minimize sum(i, abs(a[i])) + C * sum(i, pos(1 - y[i] * f[i]))

predict sign(f[i])
