//! Rules that solve a row for one variable and put the result in its place.
//!
//! The row goes with the variable. Its multiplier comes back from stationarity in that variable, which is how a
//! primal vector gets its expansion in the samples.

use super::Dual;
use crate::Step;
use crate::program::Row;
use svmfp_lang::{Curvature, Expr, Shape, Symbol, names};

impl Dual {
    /// The coefficient of a variable in a row and the value that makes the row tight, if the row determines it.
    fn solve(&self, row: &Row, variable: &Symbol) -> Option<(Expr, Expr)> {
        let covers = row.multiplier.shape == variable.shape && row.mask == self.origins[&variable.name].mask;
        let (coefficient, rest) =
            row.body.linear_in(variable).filter(|(coefficient, _)| covers && coefficient.is_invertible())?;
        Some((coefficient.clone(), -rest / coefficient))
    }

    /// The dual without row `at` and without the variable that it determines.
    fn without(&self, at: usize, variable: &Symbol, rule: &'static str, text: &'static str) -> Option<Dual> {
        let (coefficient, value) =
            self.solve(&self.program.rows[at], variable).filter(|_| self.program.variables.len() > 1)?;
        self.spend()?;
        let mut dual = self.clone();
        let program = &mut dual.program;
        let row = program.rows.remove(at);
        let slopes = program
            .rows
            .iter()
            .map(|own| own.body.gradient(variable, &(-Expr::from(&own.multiplier) * &own.mask), &own.multiplier.shape));
        let slope: Option<Expr> =
            slopes.chain([program.cost.gradient(variable, &Expr::one(), &Shape::default())]).sum();
        let price = slope?.substitute(variable, &value) / coefficient;

        let heir = price.as_symbol().filter(|own| names::is_hidden(&own.name) && own.shape == row.multiplier.shape);
        match heir.and_then(|heir| program.rows.iter_mut().find(|own| own.multiplier == *heir)) {
            Some(heir) => {
                let old = std::mem::replace(&mut heir.multiplier, row.multiplier.clone());
                program.way_back.undo([(variable.clone(), value.clone()), (old, Expr::from(&row.multiplier))]);
            }
            None => program.way_back.undo([(variable.clone(), value.clone()), (row.multiplier, price)]),
        }
        let touched: Vec<_> = program.rows.iter().map(|own| own.body.mentions(&variable.name)).collect();
        program.variables.retain(|own| own != variable);
        program.map(|expr| expr.substitute(variable, &value));
        let changed = program
            .rows
            .iter()
            .zip(touched)
            .filter(|(own, touched)| *touched && own.body.is_variable())
            .map(|(own, _)| own.shown());
        let step = Step::new(rule, text, [&variable.into()]).equating(&variable.into(), &value).yielding(changed);
        program.steps.push(step);
        let still_used = program.cost.is_variable() || program.rows.iter().any(|own| own.body.is_variable());
        still_used.then_some(dual)
    }

    /// The variables in the order in which they are given up: unnamed before named, later before earlier.
    fn expendable(&self) -> Vec<Symbol> {
        let mut variables = self.program.variables.clone();
        variables.sort_by_key(|own| {
            let origin = &self.origins[&own.name];
            (origin.named, !origin.of_atom, std::cmp::Reverse(origin.order))
        });
        variables
    }

    /// A multiplier that occurs in one equality, and otherwise only in its sign bound, is that equality's slack.
    pub(super) fn eliminate_slack(&mut self) -> Option<()> {
        let program = &self.program;
        let slack = |variable: &Symbol| {
            let mut rows = program
                .rows
                .iter()
                .enumerate()
                .filter(|(_, row)| row.body.mentions(&variable.name) && row.body.as_symbol().is_none());
            let (at, row) = rows.next().filter(|_| rows.next().is_none())?;
            let linear = program.cost.mentioning(&variable.name).is_affine();
            (row.equal && linear).then(|| {
                self.without(
                    at,
                    variable,
                    "Slack",
                    "{} only takes up the slack of one equality, which becomes a bound.",
                )
            })?
        };
        *self = self.expendable().iter().find_map(slack)?;
        Some(())
    }

    /// Solves an equality for the variable that leaves the fewest rows coupling several unknowns.
    pub(super) fn eliminate_by_equality(&mut self) -> Option<()> {
        let variables = self.expendable();
        let best = |at: usize| {
            let outcome = |variable| self.without(at, variable, "Substitution", "An equality determines {}.");
            let mut choices = variables.iter().filter_map(outcome).peekable();
            let first = choices.next()?;
            if choices.peek().is_none() {
                return Some(first);
            }
            std::iter::once(first).chain(choices).min_by_key(|choice| choice.clone().couplings())
        };
        *self = (0..self.program.rows.len()).filter(|&at| self.program.rows[at].equal).find_map(best)?;
        Some(())
    }

    /// The number of per-sample inequalities in several unknowns that remain after the cheap rules.
    fn couplings(mut self) -> usize {
        self.clean();
        while self.split_opposed_pair().is_some() {}
        self.program
            .rows
            .iter()
            .filter(|row| !row.equal && row.multiplier.shape.sample && row.body.variables().len() > 1)
            .count()
    }

    /// A variable that the cost pushes one way, and that one row holds back, stops at that row.
    pub(super) fn eliminate_monotone(&mut self) -> Option<()> {
        let (program, ranges) = (&self.program, self.program.ranges());
        let stop = |variable: &Symbol| {
            // Moving the variable against `trend` lowers the cost.
            let trend = ranges.trend(&program.cost, &variable.name)?;
            [1, -1].into_iter().filter(|direction| trend * direction >= 0).find_map(|direction| {
                let mut stops = Vec::new();
                for (at, row) in program.rows.iter().enumerate().filter(|(_, row)| row.body.mentions(&variable.name)) {
                    if ranges.trend(&row.body, &variable.name).filter(|_| !row.equal)? == direction {
                        let (coefficient, rest) = row.body.linear_in(variable)?;
                        stops.push((at, -rest / coefficient));
                    }
                }
                let is_first = |(_, own): &&(usize, Expr)| {
                    stops.iter().all(|(_, other)| ranges.of(&((own - other) * direction)).low >= 0.0)
                };
                let (at, _) = stops
                    .iter()
                    .find(is_first)
                    .filter(|(_, value)| value.is_variable() || stops.len() > 1 || trend != 0)?;
                let mut dual =
                    self.without(*at, variable, "Monotonicity", "The objective only gains by moving {} to its bound.")?;
                dual.clean();
                dual.is_convex().then_some(dual)
            })
        };
        *self = self.expendable().iter().find_map(stop)?;
        Some(())
    }

    fn is_convex(&self) -> bool {
        let ranges = self.program.ranges();
        ranges.is(&self.program.cost, Curvature::Convex)
            && self.program.rows.iter().all(|row| ranges.is(&row.body, Curvature::Concave))
    }
}
