//! A derived form, and the variants of a ν-form that its ranges are computed on.

use crate::{Assignment, Form, Step, WayBack, tidy};
use svmfp_lang::{Constraint, Expr, Name, Problem, Symbol};

/// A form, with the whole way back to the model.
#[derive(Clone, Debug)]
pub struct Derived {
    /// Which form it is.
    pub form: Form,
    /// The form itself.
    pub problem: Problem,
    /// From its solution to the dual's, if it descends from the dual.
    pub to_dual: Option<WayBack>,
    /// From the dual's solution, or else from its own, to the model's.
    pub to_model: WayBack,
    /// How it was derived from the model.
    pub steps: Vec<Step>,
    /// The model's parameter that it gives up, and the one that it takes instead.
    pub trade: Option<(Name, Name)>,
}

impl Derived {
    /// The constraint on the linear term, whose multiplier gives the way back. All that varies is on its left.
    pub fn total(&self) -> Option<Constraint> {
        let has_one = self.form.facts().has_total && self.to_dual.is_some();
        let shown = self.problem.constraints.first().filter(|_| has_one)?;
        let body = &shown.left - &shown.right;
        Some(Constraint { left: &body - body.constant(), right: -body.constant(), ..shown.clone() })
    }

    /// The same form with one kernel term held at zero by a multiplier that has no other part in the objective, as
    /// δ = α does for SVM+; with that multiplier's value and the term's space. On separable data the two forms agree
    /// at the hard-margin end.
    pub fn without_correction(&self) -> Option<(Derived, Assignment, Name)> {
        let (cost, total) = (&self.problem.objective, self.total()?);
        cost.parts().into_keys().find_map(|part| {
            let vector = &part.as_call()?.args[0];
            let (expansion, rest) = (vector.expansion()?, cost.filter(|term| !term.parts().contains_key(&part)));
            let is_own = |own: &Symbol| {
                !rest.mentions(&own.name) && !total.left.mentions(&own.name) && tidy::has_kernel_term(&rest)
            };
            let target = expansion.variables().into_iter().find(is_own)?;
            let (coefficient, others) = expansion.linear_in(&target).filter(|line| line.0.is_invertible())?;
            let value = -others / coefficient;
            let mut problem = self.problem.map(|expr| expr.substitute(&target, &value));
            problem.variables.retain(|own| *own != target);
            problem.constraints.retain(|own| own.body(problem.sense).is_variable());
            Some((Derived { problem, ..self.clone() }, Assignment { target, value }, vector.shape().vector.clone()?))
        })
    }

    /// A ν-form with its total set free: minimise `weight · cost − total`. Its solution solves the ν-form at its own
    /// total, with the multiplier 1 / `weight`; for the SVM it is the C-form.
    pub fn released(&self, weight: &Symbol) -> Option<Problem> {
        let objective = Expr::from(weight) * &self.problem.objective - &self.total()?.left;
        Some(Problem { objective, constraints: self.problem.constraints[1..].to_vec(), ..self.problem.clone() })
    }
}
