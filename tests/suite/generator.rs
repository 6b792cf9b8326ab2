//! Random well-formed models. Each is strictly feasible and bounded, so strong duality must hold.

use fastrand::Rng;

/// A model's source, and the settings to solve it with.
pub struct Generated {
    pub source: String,
    pub settings: String,
}

struct Writer {
    random: Rng,
    variables: Vec<String>,
    objective: Vec<String>,
    constraints: Vec<String>,
    fresh: usize,
    /// Whether coordinates may be used.
    linear: bool,
}

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.random.usize(..choices.len())].into()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn positive(&mut self) -> String {
        self.pick(&["1", "C", "2", "0.5", "C / 2", "gamma", "(1 - tau)", "C * tau", "1 / (1 + gamma)", "3 * gamma / C"])
    }

    fn variable(&mut self, stem: &str, declaration: &str) -> String {
        self.fresh += 1;
        let name = format!("{stem}{}", self.fresh);
        self.variables.push(declaration.replace('@', &name));
        if declaration.contains("[i]") { name + "[i]" } else { name }
    }

    /// `left <= right` in one of its spellings.
    fn at_most(&mut self, left: &str, right: &str, condition: &str) {
        let text = match self.random.u32(..4) {
            0 => format!("{right} >= {left}"),
            1 => format!("3 * ({left}) <= 3 * ({right})"),
            2 => format!("0 <= {right} - ({left})"),
            _ => format!("{left} <= {right}"),
        };
        let label = if self.chance(30) { format!("m{}: ", self.constraints.len()) } else { String::new() };
        self.constraints.push(format!("{label}{text}{condition}"));
    }

    /// A convex function of an affine `e` that grows with it and is at least zero.
    fn one_sided(&mut self, e: &str) -> String {
        let outer = [
            "pos(@)",
            "pos(@)",
            "pos(@)^2",
            "max(@, 0)",
            "logistic(@)",
            "huber(pos(@), 0.7)",
            "max(@, 2 * (@) - 1, 0)",
            "pos(@)^p",
            "exp((@) / 2)",
            "-min(-(@), 0)",
            "pos(@)^3 + pos(@)",
        ];
        self.pick(&outer).replace('@', e)
    }

    /// A convex function of an affine `e` that grows on both sides and is at least zero.
    fn two_sided(&mut self, e: &str) -> String {
        let outer = [
            "(@)^2",
            "abs(@)",
            "huber(@, 0.5)",
            "pos(abs(@) - 0.2)",
            "pos(abs(@) - tau)^2",
            "max(tau * (@), (tau - 1) * (@))",
            "abs(@)^1.5",
            "(@)^4",
            "sqrt(1 + (@)^2)",
            "max(@ - 0.1, -(@) - 0.1, 0)",
            "logistic(@) + logistic(-(@))",
            "(@) * (@)",
            "pos(@) + 2 * pos(-(@))^2",
        ];
        self.pick(&outer).replace('@', e)
    }

    /// Pays for a per-sample cost that is convex and at least zero, on the rows where the condition holds.
    fn pay(&mut self, cost: &str, condition: &str) {
        let (price, weight) = (self.positive(), self.pick(&["", "", "", "s[i] * "]));
        let term = match self.random.u32(..12) {
            0 => {
                let top = self.variable("top", "@");
                self.at_most(cost, &top, condition);
                format!("4 * {price} * {top}")
            }
            1 => {
                let level = self.variable("level", "@");
                format!(
                    "{price} * (n * {level} + sum(i{condition}, pos({cost} - {level})) * 9 + 9 * n * pos(-{level}))"
                )
            }
            2 => format!("{price} * sqrt(sum(i{condition}, {weight}pos({cost})^2) + 0.1)"),
            3 => format!("{price} * sum(i{condition}, {weight}({cost})) / n * 9"),
            _ => format!("{price} * sum(i{condition}, {weight}({cost}))"),
        };
        self.objective.push(term);
    }

    /// A slack that covers each of the convex `excesses`, and its cost.
    fn slack(&mut self, excesses: &[String], condition: &str) {
        let slack = match self.random.u32(..7) {
            0 => {
                let (vector, bias) = (self.variable("ws", "@ in space(xs)"), self.variable("bs", "@"));
                let (price, phi) = (self.positive(), format!("(dot({vector}, xs[i]) + {bias})"));
                self.objective.push(format!("{price} * sqnorm({vector})"));
                if self.chance(50) {
                    self.at_most("0", &phi, "");
                    self.objective.push(format!("sum(i, {phi})"));
                } else {
                    self.pay(&format!("pos{phi}"), "");
                }
                phi
            }
            kind => {
                let slack = self.variable("xi", if kind == 1 { "@[i]" } else { "@[i] >= 0" });
                let cost = if kind == 1 {
                    self.two_sided(&slack)
                } else {
                    self.pick(&["@", "@", "@", "@^2", "@ + @^2", "@^p"]).replace('@', &slack)
                };
                self.pay(&cost, "");
                slack
            }
        };
        excesses.iter().for_each(|excess| self.at_most(excess, &slack, condition));
    }

    fn loss(&mut self, classifies: bool, condition: &str) {
        let e = if classifies {
            self.pick(&["1 - y[i] * f[i]", "1 - y[i] * f[i]", "s[i] - f[i] * y[i]"])
        } else {
            self.pick(&["y[i] - f[i]", "f[i] - y[i]"])
        };
        match (self.random.u32(..10), classifies) {
            (0..4, true) => {
                let cost = self.one_sided(&e);
                self.pay(&cost, condition);
            }
            (0..5, _) => {
                let cost = self.two_sided(&e);
                self.pay(&cost, condition);
            }
            (5, true) => {
                let distance = self.variable("r", "@[i] > 0");
                let cost = self
                    .pick(&[
                        "1 / @",
                        "@^-2",
                        "@ - log(@)",
                        "@^(-p)",
                        "@ - sqrt(@) + 1",
                        "1 - entropy(@)",
                        "relentropy(@, 2) + 1",
                        "@ + 1 - @^tau",
                    ])
                    .replace('@', &distance);
                self.objective.push(format!("sum(i{condition}, {cost})"));
                self.slack(&[format!("{distance} - y[i] * f[i]")], condition);
            }
            (5, false) => {
                let (error, price) = (self.variable("e", "@[i]"), self.positive());
                self.constraints.push(format!("{e} == {error}{condition}"));
                self.objective.push(format!("{price} * sum(i, {error}^2)"));
            }
            (6, _) => self.slack(&[format!("{e} + 0.1 * s[i] * norm(w)"), format!("-9 - ({e})")], condition),
            (_, true) => self.slack(&[e], condition),
            (7, _) => self.slack(&[format!("abs({e}) - tau")], condition),
            _ => self.slack(&[format!("{e} - tau"), format!("-({e}) - tau")], condition),
        }
    }

    /// Keeps a vector bounded.
    fn penalty(&mut self, vector: &str) {
        let price = self.positive();
        let (term, limit) = match self.random.u32(..if self.linear { 14 } else { 10 }) {
            0..4 => (self.pick(&["sqnorm(@) / 2", "dot(@, @)", "norm(@)^2"]), None),
            4 => ("norm(@)".into(), None),
            5 => (String::new(), Some(self.pick(&["sqnorm(@)", "norm(@)"]))),
            6 => ("sqnorm(@) / 4".into(), Some("sqnorm(@)".into())),
            7 => {
                let scale = self.variable("t", "@ > 0");
                (format!("(sqnorm(@) / {scale} + {scale})"), None)
            }
            8 => ("(sqnorm(@ - sum(i, x[i]) / n) + sqnorm(@))".into(), None),
            9 => ("(sqnorm(@) + sum(i, sqnorm(@ - x[i])) / n)".into(), None),
            10 => (self.pick(&["norm1(@)", "norminf(@)", "(norm1(@) + sqnorm(@))", "sum(j, huber(@[j], 0.1))"]), None),
            11 => (String::new(), Some(self.pick(&["norm1(@)", "norminf(@)", "abs(@[j])"]))),
            12 => ("sqnorm(@)".into(), Some(self.pick(&["-@[j] - 1.9", "sum(j, @[j])"]))),
            _ => ("sum(j, abs(@[j])^3 + pos(@[j]))".into(), None),
        };
        self.objective.extend((!term.is_empty()).then(|| format!("{price} * {}", term.replace('@', vector))));
        if let Some(limit) = limit {
            let radius = self.pick(&["2", "2 + gamma", "4 * C"]);
            self.at_most(&limit.replace('@', vector), &radius, "");
        }
    }

    fn decision(&mut self) -> String {
        self.penalty("w");
        let mut decision = "dot(w, x[i])".to_string();
        if self.chance(20) {
            let (space, mask) = (self.pick(&["x", "xs"]), self.pick(&["", "g[i] * "]));
            let second = self.variable("v", &format!("@ in space({space})"));
            decision += &format!(" + {mask}dot({second}, {space}[i])");
            let coupled = space == "x" && self.chance(50);
            self.objective.push(if coupled {
                format!("sqnorm({second}) + gamma * sqnorm(w - {second})")
            } else {
                format!("gamma * sqnorm({second})")
            });
        }
        if self.chance(80) {
            let bias = self.variable("b", "@");
            decision += &format!(" + {bias}");
            match self.random.u32(..8) {
                0 => self.objective.push(format!("{bias}^2 / 2")),
                1 => self.constraints.push(format!("-0.3 <= {bias} <= 0.2")),
                2 => self.objective.push(format!("abs({bias})")),
                _ => {}
            }
        }
        decision
    }
}

pub fn generate(seed: u64) -> Generated {
    let mut random = Rng::with_seed(seed);
    let (linear, classifies) = (random.u32(..100) < 40, random.u32(..100) < 60);
    let mut writer = Writer {
        random,
        variables: vec!["w in space(x)".into()],
        objective: vec![],
        constraints: vec![],
        fresh: 0,
        linear,
    };
    let decision = writer.decision();
    let split =
        if classifies { [" where y[i] > 0", " where y[i] < 0"] } else { [" where g[i] == 0", " where g[i] == 1"] };
    let conditions = if writer.chance(25) { &split[..] } else { &[""] };
    conditions.iter().for_each(|condition| writer.loss(classifies, condition));
    match writer.random.u32(..12) {
        0 => writer.at_most("sum(i, f[i]) / n", "0.1", ""),
        1 => writer.constraints.push("sum(i where g[i] == 1, f[i]) == 0".into()),
        2 => writer.at_most("abs(sum(i, (g[i] - 0.4) * f[i]))", "tau", ""),
        4 if linear => writer.objective.push("norminf(sum(i, f[i] * x[i])) / n".into()),
        3 => writer.objective.push("0.1 * sum(i, (f[i] - sum(k, f[k]) / n)^2)".into()),
        _ => {}
    }
    writer.random.shuffle(&mut writer.objective);
    let objective = if writer.chance(20) {
        format!("maximize -({})", writer.objective.join(" + "))
    } else {
        format!("minimize {}", writer.objective.join(" + "))
    };
    let source = format!(
        "data x: features\ndata xs: features\ndata y: {}\ndata s: values\ndata g: values\nkernel xs = rbf\n\
         param C = 1.5\nparam gamma = 0.7\nparam tau = 0.3 in (0, 1)\nparam p = 1.5 in (1, 4]\n\
         var {}\nlet f[i] = {decision}\n{objective}\n{}\npredict f[i]\n",
        if classifies { "labels" } else { "values" },
        writer.variables.join(", "),
        writer.constraints.join("\n"),
    );
    let settings = if linear {
        String::new()
    } else {
        writer.pick(&[
            "x.kernel=rbf",
            "x.kernel=rbf x.gamma=2",
            "x.kernel=poly x.degree=2 x.coef0=1",
            "x.kernel=laplacian",
        ])
    };
    Generated { source, settings }
}
