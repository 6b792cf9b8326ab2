//! Finds the smallest part of a model that breaks the convexity rules, and the convex way to write it.

use super::{Checked, Lowerer};
use crate::atoms::{self, Atom};
use crate::syntax::{Kind, Node};
use crate::{Call, Curvature, Diagnostic, Expr, Factor, Ranges, Relation};

struct Blame<'a, 'b> {
    lowerer: &'a Lowerer<'b>,
    ranges: Ranges,
}

impl Lowerer<'_> {
    pub(super) fn check_convexity(&self, objective: &Node) -> Checked<()> {
        let (problem, blame) = (&self.problem, Blame { lowerer: self, ranges: self.problem.ranges() });
        let wanted = Curvature::Convex.times(problem.sense.sign());
        match problem.ratio() {
            Some((top, bottom)) if !blame.ranges.is(&top, wanted) || blame.ranges.bend(&bottom).is_none() => {
                return Err(Diagnostic::new(&objective.span, "this ratio is not a convex fractional program").help(
                    format!("to {} N / D, N must be {}, and D convex or concave", problem.sense.word(), wanted.word()),
                ));
            }
            None if !blame.ranges.is(&problem.objective, wanted) => {
                return Err(blame.find(objective, wanted, &format!("a {}d objective", problem.sense.word())));
            }
            _ => {}
        }
        for (constraint, (left, right)) in problem.constraints.iter().zip(&self.sides) {
            let (body, left) = (constraint.body(problem.sense), left.unwrap_or(right));
            if constraint.relation == Relation::Equal && !body.is_affine() {
                let side = if constraint.left.is_affine() { right } else { left };
                return Err(match blame.bend(side) {
                    Some(_) => Diagnostic::new(&side.span, "both sides of an equality must be affine")
                        .help("relax it to an inequality, convex side `<=` concave side; it is tight when the objective pushes against it"),
                    None => blame.find(side, Curvature::Convex, "an equality"),
                });
            }
            if !blame.ranges.is(&body, Curvature::Concave) {
                let (small, large) =
                    if constraint.relation == Relation::AtMost { (left, *right) } else { (*right, left) };
                return Err(match blame.holds(small, Curvature::Convex) {
                    true => blame.find(large, Curvature::Concave, "the larger side of an inequality"),
                    false => blame.find(small, Curvature::Convex, "the smaller side of an inequality"),
                });
            }
        }
        Ok(())
    }
}

fn calls(expr: &Expr, atom: &Atom) -> bool {
    expr.any(|factor| matches!(factor, Factor::Call(call) if call.atom == atom))
}

/// The convex way to write a pattern that the rules reject.
fn remedy(expr: &Expr) -> Option<&'static str> {
    let outer = expr.factored().1.as_call().map(|call| call.atom);
    let is = |atom: &Atom| outer == Some(atom);
    Some(match () {
        _ if is(&atoms::LOG) && calls(expr, &atoms::EXP) => {
            "log(1 + exp(e)) is `logistic(e)`; for a log of a sum, minimise t with `sum(i, exp(e[i] - t)) <= 1`"
        }
        _ if outer.is_none() && calls(expr, &atoms::LOG) => {
            "e log e is `-entropy(e)`, and a log(a/b) is `relentropy(a, b)`"
        }
        _ if is(&atoms::NEGATIVE_POWER) && (calls(expr, &atoms::NORM) || calls(expr, &atoms::SQUARE)) => {
            "to make the margin 1 / norm(w) large, minimise `sqnorm(w)` or bound it: `norm(w) <= 1`"
        }
        _ if is(&atoms::RATIO) => {
            "a ratio of unknowns must be the whole objective, or `sqnorm(v) / t`; in a constraint, multiply by the denominator"
        }
        _ if is(&atoms::SQUARE)
            && expr
                .factored()
                .1
                .as_call()
                .is_some_and(|call| call.args[0].as_symbol().is_some_and(|own| own.shape.vector.is_none())) =>
        {
            "if only the square is used, make the square itself the variable, as `svdd` does with `R2`"
        }
        _ if is(&atoms::MIN) && calls(expr, &atoms::POS) => {
            "a capped loss is not convex; `huber(e, m)` is the nearest one that is"
        }
        _ => return None,
    })
}

impl<'a> Blame<'a, '_> {
    fn expr(&self, node: &Node) -> Expr {
        self.lowerer.value(node).map(|value| value.expr).unwrap_or_default()
    }

    fn holds(&self, node: &Node, wanted: Curvature) -> bool {
        self.ranges.is(&self.expr(node), wanted)
    }

    fn bend(&self, node: &Node) -> Option<Curvature> {
        self.ranges.bend(&self.expr(node))
    }

    /// The part of `node` that carries its failure on, with the curvature that this part needs.
    fn culprit(&self, node: &'a Node, wanted: Curvature) -> Option<(&'a Node, Curvature)> {
        let definition = |name| self.lowerer.scope.get(name).and_then(|binding| binding.body);
        let unruly = |part: &&Node| self.bend(part).is_none();
        match &node.kind {
            Kind::Name(name) => Some((definition(name)?, wanted)),
            Kind::Index(base, _) => match &base.kind {
                Kind::Name(name) => Some((definition(name)?, wanted)),
                _ => Some((base, wanted)),
            },
            Kind::Total(_, _, body) => Some((body, wanted)),
            Kind::Sum(terms) => {
                let signed =
                    terms.iter().map(|(subtracted, term)| (term, wanted.times(if *subtracted { -1 } else { 1 })));
                signed.into_iter().find(|(term, wanted)| !self.holds(term, *wanted))
            }
            Kind::Product(factors) => {
                let (unknown, known): (Vec<_>, Vec<_>) =
                    factors.iter().partition(|(_, own)| self.expr(own).is_variable());
                let sign: Option<i64> = known.iter().map(|(_, own)| self.ranges.of(&self.expr(own)).sign()).product();
                match (&unknown[..], sign) {
                    ([(false, only)], Some(sign)) => Some((only, wanted.times(sign))),
                    _ => Some((unknown.iter().map(|own| &own.1).find(unruly)?, wanted)),
                }
            }
            Kind::Power(base, _) => Some((Some(&**base).filter(unruly)?, wanted)),
            Kind::Call(_, args, _) => Some((args.iter().find(unruly)?, wanted)),
            Kind::Number(_) | Kind::Test(_) => None,
        }
    }

    fn find(&self, mut node: &'a Node, mut wanted: Curvature, place: &str) -> Diagnostic {
        while let Some(inner) = self.culprit(node, wanted) {
            (node, wanted) = inner;
        }
        let expr = self.expr(node);
        let (message, help) = self.describe(&expr, place);
        Diagnostic::new(&node.span, message).help(remedy(&expr).map_or(help, String::from))
    }

    fn describe(&self, expr: &Expr, place: &str) -> (String, String) {
        let (coefficient, rest) = expr.factored();
        match (self.ranges.bend(expr), rest.as_call()) {
            (Some(found), _) => (
                format!("this is {}, and with this sign {place} needs it to be {}", found.word(), found.times(-1).word()),
                "convex terms are minimised or bounded above, and concave ones maximised or bounded below; check the sign".into(),
            ),
            (None, _) if self.ranges.bend(&rest).is_some() => (
                format!("a curved term is multiplied by `{coefficient}`, which can have either sign"),
                "move the factor inside the atom, or give the parameter a range".into(),
            ),
            (None, Some(call)) if call.atom.curvature.is_some() => self.describe_argument(call),
            _ => (
                "this product or quotient of unknowns is not convex".into(),
                "`e^2`, `sqnorm(v) / t` and `geomean(a, b, 0.5)` are the ones that the rules know".into(),
            ),
        }
    }

    fn describe_argument(&self, call: &Call) -> (String, String) {
        let own = call.atom.curvature.unwrap_or(Curvature::Convex);
        let needs = |k| self.ranges.direction(call, k).map(|sign| own.times(sign));
        let fails = |k: &usize| {
            !call.args[*k].is_affine() && needs(*k).is_none_or(|wanted| !self.ranges.is(&call.args[*k], wanted))
        };
        let k = (0..call.args.len()).find(fails).unwrap_or(0);
        let found = self.ranges.bend(&call.args[k]).map_or("not", Curvature::word);
        let name = call.atom.name.rsplit(' ').next().unwrap_or_default();
        match needs(k) {
            Some(wanted) => (
                format!("this {name} is {} only if its argument is {}, and that is {found}", own.word(), wanted.word()),
                "keep the inner expression affine, or bound it by a new variable in a constraint".into(),
            ),
            None => (
                format!("this {name} both rises and falls, so its argument must be affine, and that is {found}"),
                "if only the positive part of the argument matters, put it in `pos(…)`".into(),
            ),
        }
    }
}
