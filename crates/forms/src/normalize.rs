//! The normalized dual: the multipliers are scaled until a parameter leaves the constraints, and the objective
//! reads N − q·D.

use crate::program::Program;
use crate::tidy::{has_kernel_term, positive_content, tidy};
use crate::{Pass, Split, Step, Unavailable};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use svmfp_lang::{Axis, Constraint, Expr, Factor, Name, Parameter, Problem, Sense, Shape, Symbol, atoms};

/// The most scales and the most parameters that are tried, each with each.
const MOST_TRIED: usize = 32;

/// The normalized dual of a model.
#[derive(Clone, Debug)]
pub struct Normalized {
    /// The problem, with the way back to the dual.
    pub pass: Pass,
    /// Its objective as N − q·D, or why it has no such reading.
    pub split: Result<Split, Unavailable>,
    /// If a constraint already ties the sum of the multipliers to a share of n: its name, and that share.
    pub share: Option<(Name, Parameter)>,
    /// What each variable of the dual is, in terms of the variable of the same name here.
    scaled: Vec<(Symbol, Expr)>,
}

impl Normalized {
    /// An expression of this problem's variables, in those of the dual.
    pub fn in_dual_terms(&self, expr: &Expr) -> Expr {
        tidy(
            &self
                .scaled
                .iter()
                .fold(expr.clone(), |expr, (own, factor)| expr.substitute(own, &(Expr::from(own) / factor))),
        )
    }

    /// The values of C, Δ, ν, μ and θ that give the same solution, where they exist, in the variables of the dual.
    pub fn equivalents(&self) -> Vec<(&'static str, Expr)> {
        let Ok(split) = &self.split else { return Vec::new() };
        let mut found = Vec::new();
        if let Some(total) = split.total() {
            if let Some((squares, rooted)) =
                split.squares().filter(|_| !total.is_penalty && has_kernel_term(&split.penalty))
            {
                let norm = atoms::norm(&squares);
                let cost = &split.price / total.slope(&total.linear) / if rooted { norm.clone() } else { Expr::one() };
                found.extend([("C", cost.clone()), ("Delta", (cost * norm).powi(-1))]);
            }
            found.extend([("nu", &total.linear / Expr::count()), ("mu", total.linear.powi(-1) * 2)]);
        }
        found.push(("theta", self.pass.problem.objective.clone()));
        // Without a parameter to trade there is no scale for ν and μ to refer to.
        found.retain(|(name, _)| split.parameter.is_some() || *name == "Delta");
        found.retain(|(name, _)| self.share.is_none() || *name != "nu");
        found.into_iter().map(|(name, expr)| (name, self.in_dual_terms(&expr))).collect()
    }
}

/// Normalizes a dual over the named parameter, or over the one that balances loss against penalty.
pub fn derive(dual: &Problem, over: Option<&str>) -> Result<Normalized, Unavailable> {
    let program = Program::of(dual);
    let relative = relative_scales(&program);
    let candidates: Vec<_> = scales(&program, &relative)
        .iter()
        .take(MOST_TRIED)
        .map(|scale| Scaled::new(&program, &relative, scale))
        .collect();
    let mut parameters: Vec<_> =
        dual.parameters.iter().filter(|own| over.is_none_or(|over| *own.name == *over)).map(Some).collect();
    if parameters.len() > MOST_TRIED {
        parameters.sort_by_cached_key(|own| own.map(|own| !dual.expressions().any(|expr| expr.mentions(&own.name))));
        parameters.truncate(MOST_TRIED);
    }
    parameters.extend(over.is_none().then_some(None));
    let attempts =
        parameters.iter().flat_map(|parameter| candidates.iter().map(move |scaled| (scaled, scaled.split(*parameter))));
    let (found, failed): (Vec<_>, Vec<_>) = attempts.partition(|attempt| attempt.1.is_ok());
    let best = found.into_iter().min_by_key(|(_, split)| {
        split.as_ref().map(|(split, _)| (split.parameter.is_none(), has_kernel_term(&split.gain))).ok()
    });
    let (scaled, split) = best
        .or_else(|| failed.into_iter().next())
        .ok_or_else(|| Unavailable("the model has no such parameter".into()))?;
    let normalized = scaled.finish(split.map_err(Unavailable), over.is_none());
    match (&normalized.split, &normalized.share) {
        (Err(reason), None) => Err(reason.clone()),
        _ => Ok(normalized),
    }
}

/// The dual after one scaling of its variables.
struct Scaled {
    program: Program,
    factors: Vec<(Symbol, Expr)>,
    /// Its rows as they are written, once they are needed.
    shown: OnceCell<Vec<Constraint>>,
}

impl Scaled {
    fn new(dual: &Program, relative: &BTreeMap<Name, Expr>, scale: &Expr) -> Scaled {
        let mut program = dual.clone();
        let factors: Vec<_> = dual.variables.iter().map(|own| (own.clone(), scale * &relative[&own.name])).collect();
        program.map(|expr| {
            tidy(
                &factors
                    .iter()
                    .fold(expr.clone(), |expr, (own, factor)| expr.substitute(own, &(factor * Expr::from(own)))),
            )
        });
        program.cost = &program.cost - program.cost.constant();
        Scaled { program, factors, shown: OnceCell::new() }
    }

    fn split(&self, parameter: Option<&Parameter>) -> Result<(Split, Expr), String> {
        let program = &self.program;
        let mut constraints = self.shown.get_or_init(|| program.rows.iter().map(|row| row.shown()).collect()).iter();
        match parameter {
            Some(Parameter { name, .. }) => {
                if let Some(holder) =
                    constraints.find(|own| [&own.left, &own.right, &own.mask].iter().any(|side| side.mentions(name)))
                {
                    let holder = svmfp_lang::print::statement(&Constraint { name: "#".into(), ..holder.clone() });
                    return Err(format!(
                        "no scaling of the multipliers takes `{name}` out of the constraints; it stays in `{holder}`"
                    ));
                }
            }
            None if program.rows.iter().any(|row| !row.body.is_affine() || !row.body.constant().is_zero()) => {
                return Err(
                    "the model has no parameter that weighs one part of the dual's objective against the rest".into()
                );
            }
            None => {}
        }
        Split::of(&-&program.cost, parameter, &program.ranges())
    }

    fn finish(&self, split: Result<(Split, Expr), Unavailable>, find_share: bool) -> Normalized {
        let mut program = self.program.clone();
        let quadratic = program.cost.filter(has_kernel_term);
        let scale = split.as_ref().map_or_else(|_| positive_content(&quadratic) * 2, |split| split.1.clone());
        program.cost = &program.cost / &scale;
        program.undo_pricing(&scale);
        program.way_back.undo(self.factors.iter().map(|(own, factor)| (own.clone(), factor * Expr::from(own))));
        let mut step = Step::new(
            "Scaling",
            "The objective is divided by {}, and the multipliers are scaled; on the left are the old ones.",
            [&scale],
        );
        for (own, factor) in self.factors.iter().filter(|(_, factor)| !factor.is_one()) {
            step = step.equating(&own.into(), &(factor * Expr::from(own)));
        }
        program.steps.extend((!step.yields.is_empty() || !scale.is_one()).then_some(step));
        if let Ok((split, _)) = &split {
            let mut namer = program.namer.clone();
            let mut named = |name| Expr::from(&Symbol::positive(namer.fresh(&[name])));
            program.steps.push(
                Step::new("Split", "The objective is a gain less {} times a penalty.", [&split.price])
                    .equating(&named("N"), &split.gain)
                    .equating(&named("P"), &split.penalty),
            );
        }
        let pass = program.finish(Sense::Maximize);
        // A share of other multipliers than those that ν would fix leaves the parameter free to be traded.
        let traded = split.as_ref().ok().filter(|own| own.0.parameter.is_some()).and_then(|own| own.0.total());
        let is_own = |row: &Constraint| {
            traded.as_ref().is_none_or(|total| row.left.variables().iter().any(|own| total.linear.mentions(&own.name)))
        };
        let share = find_share.then(|| share(&pass.problem, is_own)).flatten();
        Normalized { pass, split: split.map(|split| split.0), share, scaled: self.factors.clone() }
    }
}

/// A constraint that compares a plain sum of multipliers with a parameter times n.
fn share(problem: &Problem, is_own: impl Fn(&Constraint) -> bool) -> Option<(Name, Parameter)> {
    let is_plain =
        |term: Expr| matches!(term.as_factor(), Some(Factor::Sum(Axis::Sample, inner)) if inner.as_symbol().is_some());
    problem.constraints.iter().filter(|own| own.left.summands().all(is_plain) && is_own(own)).find_map(|own| {
        let name = (&own.right / Expr::count()).as_symbol()?.name.clone();
        Some((own.name.clone(), problem.parameter(&name)?.clone()))
    })
}

/// The size of the number in front of each variable of an affine expression.
fn numbers(affine: &Expr) -> Vec<(Name, Expr)> {
    let number = |variable: Symbol| {
        (variable.name.clone(), positive_content(&affine.mentioning(&variable.name)).keep(|_| false))
    };
    affine.variables().into_iter().map(number).collect()
}

/// Scales under which variables that are added or subtracted get equal coefficients, whatever the scale of the
/// constraints that they came from.
fn relative_scales(program: &Program) -> BTreeMap<Name, Expr> {
    let mut sums: Vec<_> = program.rows.iter().filter(|row| row.equal).map(|row| numbers(&row.body)).collect();
    program.cost.walk(&mut |factor| match factor {
        Factor::Call(call) if *call.atom == atoms::SQUARE && call.args[0].is_affine() => {
            sums.push(numbers(&call.args[0]))
        }
        _ => {}
    });
    let mut scales = BTreeMap::new();
    for variable in &program.variables {
        let mut known = scales.len();
        scales.entry(variable.name.clone()).or_insert_with(Expr::one);
        while std::mem::replace(&mut known, scales.len()) < scales.len() {
            for sum in &sums {
                if let Some(size) = sum.iter().find_map(|(name, number)| Some(scales.get(name)? * number)) {
                    for (name, number) in sum {
                        scales.entry(name.clone()).or_insert_with(|| &size / number);
                    }
                }
            }
        }
    }
    scales
}

/// The common scales worth trying: those that turn a bound into 1, then those that turn a total into n, then the
/// parameters themselves. A bound on a variable outside the linear term comes first, since it is what limits ν.
fn scales(program: &Program, relative: &BTreeMap<Name, Expr>) -> Vec<Expr> {
    let linear = program.cost.filter(Expr::is_affine);
    let mut found: Vec<_> = (program.rows.iter())
        .filter(|row| row.body.is_affine() && !row.body.constant().is_zero())
        .filter_map(|row| {
            let variable = row.body.variables().pop_first()?;
            let coefficient = positive_content(&row.body.mentioning(&variable.name)) * &relative[&variable.name];
            let scale = positive_content(&row.body.constant()) / coefficient;
            let is_total = row.multiplier.shape == Shape::default() && variable.shape.sample;
            let per_row = if is_total && scale.any(Factor::is_count) { scale / Expr::count() } else { scale };
            Some(((is_total, linear.mentions(&variable.name), per_row.size()), per_row))
        })
        .collect();
    found.sort_by_key(|own| own.0);
    let parameters = program.header.parameters.iter().map(|own| Expr::from(&own.symbol())).filter(Expr::is_positive);
    let mut all: Vec<_> = found.into_iter().map(|own| own.1).collect();
    if all.is_empty() {
        all.extend(std::iter::once(Expr::one()).chain(parameters.flat_map(|own| [own.powi(-1), own])));
    }
    all.dedup();
    all
}
