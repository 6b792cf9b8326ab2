//! What every pass returns: a problem, the way back from its solution, and a record of its steps.

use std::collections::BTreeSet;
use svmfp_lang::{Constraint, Expr, Name, Problem, Relation, Symbol};

/// `target := value`, where the value may use the target's old one.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Assignment {
    pub target: Symbol,
    pub value: Expr,
}

/// Assignments that, run in order, turn the variables and multipliers of one problem into those of the one before.
#[derive(Clone, Debug, Default)]
pub struct WayBack(pub Vec<Assignment>);

impl WayBack {
    /// Puts assignments in front: a later rewrite is undone first.
    pub(crate) fn undo(&mut self, assignments: impl IntoIterator<Item = (Symbol, Expr)>) {
        let changes = assignments.into_iter().filter(|(target, value)| value.as_symbol() != Some(target));
        self.0.splice(..0, changes.map(|(target, value)| Assignment { target, value }));
    }

    /// What an expression is after these assignments, in terms of the values before them.
    pub fn resolve(&self, expr: &Expr) -> Expr {
        self.0.iter().rev().fold(expr.clone(), |expr, step| match expr.mentions(&step.target.name) {
            true => crate::tidy::tidy(&expr.substitute(&step.target, &step.value)),
            false => expr,
        })
    }

    /// The same way back as simultaneous assignments, each in the terms of the starting problem.
    pub fn resolved(&self) -> Vec<Assignment> {
        let targets: std::collections::BTreeMap<_, _> =
            self.0.iter().map(|step| (&step.target.name, &step.target)).collect();
        targets
            .into_values()
            .map(|target| Assignment { target: target.clone(), value: self.resolve(&target.into()) })
            .collect()
    }

    pub(crate) fn names(&self) -> BTreeSet<Name> {
        self.0.iter().map(|step| step.target.name.clone()).collect()
    }
}

/// One step of a derivation.
#[derive(Clone, Debug)]
pub struct Step {
    /// The name of the rule.
    pub rule: &'static str,
    /// What it does, with a `{}` for each of `about`.
    pub text: &'static str,
    /// The expressions in the text.
    pub about: Vec<Expr>,
    /// The relations that it yields.
    pub yields: Vec<Constraint>,
}

impl Step {
    pub(crate) fn new<const N: usize>(rule: &'static str, text: &'static str, about: [&Expr; N]) -> Step {
        Step { rule, text, about: about.map(Expr::clone).to_vec(), yields: Vec::new() }
    }

    pub(crate) fn equating(mut self, left: &Expr, right: &Expr) -> Step {
        self.yields.push(Constraint::new("#", left.clone(), Relation::Equal, right.clone()));
        self
    }

    pub(crate) fn yielding(mut self, constraints: impl IntoIterator<Item = Constraint>) -> Step {
        self.yields.extend(constraints);
        self
    }
}

/// The result of a pass.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Pass {
    pub problem: Problem,
    pub way_back: WayBack,
    pub steps: Vec<Step>,
}

impl Pass {
    pub(crate) fn identity(problem: &Problem) -> Pass {
        Pass { problem: problem.clone(), way_back: WayBack::default(), steps: Vec::new() }
    }

    /// This pass followed by another.
    pub(crate) fn then(self, next: Pass) -> Pass {
        let way_back = WayBack([next.way_back.0, self.way_back.0].concat());
        Pass { problem: next.problem, way_back, steps: [self.steps, next.steps].concat() }
    }

    pub(crate) fn then_with(self, pass: impl FnOnce(&Problem) -> Pass) -> Pass {
        let next = pass(&self.problem);
        self.then(next)
    }
}
