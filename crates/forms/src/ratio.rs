//! Ratios written by the user, as one convex problem or as a family of them.

use crate::perspective::Perspective;
use crate::program::{Program, Row};
use crate::{Pass, Step};
use svmfp_lang::{Curvature, Expr, Problem, Sense};

/// Which of the two expressions the variable transformation fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RatioRule {
    /// The affine denominator is 1.
    FixDenominator,
    /// The curved denominator is bounded by 1.
    BoundDenominator,
    /// The ratio is flipped: the affine numerator is ±1, and the curved denominator is optimised.
    FixNumerator,
}

/// A problem that minimises `top / bottom`, with a convex top.
#[derive(Clone, Debug)]
pub struct Ratio {
    problem: Problem,
    /// The numerator, negated if the model maximises.
    pub top: Expr,
    /// The denominator, which must be positive.
    pub bottom: Expr,
    /// How a denominator that is not affine bends. The least ratio must be negative for a convex one, and the
    /// numerator never negative for a concave one.
    pub bend: Option<Curvature>,
}

impl Ratio {
    /// The ratio that a problem optimises, if it does.
    pub fn of(problem: &Problem) -> Option<Ratio> {
        let (top, bottom) = problem.ratio()?;
        let bend = problem.ranges().bend(&bottom).filter(|_| !bottom.is_affine());
        let scale = crate::tidy::positive_content(&bottom);
        Some(Ratio { problem: problem.clone(), top: top * problem.sense.sign() / &scale, bottom: bottom / scale, bend })
    }

    /// The same ratio with both signs changed, for a denominator that is negative throughout.
    pub fn negated(&self) -> Option<Ratio> {
        (self.top.is_affine() && self.bend.is_none()).then(|| Ratio {
            top: -&self.top,
            bottom: -&self.bottom,
            ..self.clone()
        })
    }

    /// The transformation that suits it.
    pub fn rule(&self) -> RatioRule {
        match self.bend {
            None => RatioRule::FixDenominator,
            Some(_) if self.top.is_affine() => RatioRule::FixNumerator,
            Some(_) => RatioRule::BoundDenominator,
        }
    }

    /// The problem of minimising another cost over the same set.
    pub fn with_cost(&self, cost: Expr) -> Problem {
        Problem { sense: Sense::Minimize, objective: cost, ..self.problem.clone() }
    }

    /// The least ratio, given the optimum of the transformed problem.
    pub fn least(&self, transformed: f64) -> f64 {
        if self.rule() == RatioRule::FixNumerator { -1.0 / transformed } else { transformed }
    }

    /// The convex equivalent in u = t·x and t, which is the first variable after the model's own.
    pub fn transformed(&self) -> Pass {
        let mut all = Perspective::new(Program::of(&self.problem), |_, _| {});
        let (top, bottom) = (all.of(&self.top, &Expr::one()), all.of(&self.bottom, &Expr::one()));
        let sign = self.bend.map_or(1, Curvature::sign);
        let (cost, body, text) = match self.rule() {
            RatioRule::FixDenominator => (
                top,
                bottom - 1,
                "Every variable is multiplied by a new one, {}, which makes the affine denominator 1.",
            ),
            RatioRule::BoundDenominator => (
                top,
                (Expr::one() - bottom) * sign,
                "Every variable is multiplied by a new one, {}, which brings the denominator to 1.",
            ),
            RatioRule::FixNumerator => (
                bottom * sign,
                top + sign,
                "The ratio is flipped, since only its numerator is affine. Every variable is multiplied by a new one, {}, which fixes that numerator.",
            ),
        };
        let row = Row::new(all.program.namer.hidden(), body, self.rule() != RatioRule::BoundDenominator);
        let Perspective { mut program, t, .. } = all;
        program.steps.push(Step::new("Transformation", text, [&t]).yielding([row.shown()]));
        program.rows.insert(0, row);
        program.cost = cost;
        program.finish(if self.rule() != RatioRule::FixNumerator {
            self.problem.sense
        } else if sign > 0 {
            Sense::Minimize
        } else {
            Sense::Maximize
        })
    }
}
