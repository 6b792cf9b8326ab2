# Minimax probability machine (Lanckriet and others): the classes' spreads, along a direction that parts their means.
data x: features
data y: labels

var w in space(x)
let f[i] = dot(w, x[i])
let up = sum(i where y[i] > 0, f[i]) / sum(i where y[i] > 0, 1)
let down = sum(i where y[i] < 0, f[i]) / sum(i where y[i] < 0, 1)
let spread_up = sqrt(sum(i where y[i] > 0, (f[i] - up)^2) / sum(i where y[i] > 0, 1))
let spread_down = sqrt(sum(i where y[i] < 0, (f[i] - down)^2) / sum(i where y[i] < 0, 1))

minimize spread_up + spread_down
subject to
  up - down == 1

predict sign(f[i] - up + spread_up / (spread_up + spread_down))
