//! The Lagrangian dual: each atom is replaced through its conjugate, the primal variables are minimised out, and
//! the result is simplified.

mod eliminate;
mod lagrangian;
mod reshape;
mod simplify;

use crate::program::Program;
use crate::{Pass, Step, Unavailable};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use svmfp_lang::names::Namer;
use svmfp_lang::{Expr, Factor, Name, Problem, Sense, Symbol};

/// Where a dual variable comes from.
#[derive(Clone, Debug)]
struct Origin {
    /// Its place among all dual variables, in the order in which they arose.
    order: usize,
    /// The user chose its name.
    named: bool,
    /// It comes from an atom, not from a constraint.
    of_atom: bool,
    /// The rows where it counts.
    mask: Expr,
}

/// The dual as a program to minimise. The multiplier of each stationarity row is the primal variable itself.
#[derive(Clone)]
struct Dual {
    program: Program,
    origins: BTreeMap<Name, Origin>,
    /// The symbols that the simplifier has gone through, in this dual and in all the copies that it tried.
    effort: Rc<Cell<usize>>,
}

// The rules try variables against rows and multiply expressions out, so their cost grows much faster than the model.
/// The most symbols in a model's objective and constraints.
const MAX_SIZE: usize = 5000;
/// The most variables of a model, and the most multipliers before simplification.
const MAX_MULTIPLIERS: usize = 128;
/// The most effort that simplification may take.
const MAX_EFFORT: usize = 500_000;

fn too_large() -> Unavailable {
    Unavailable("the model has too many terms and constraints for its dual to be derived; join them in sums".into())
}

/// Derives the dual of a model.
pub fn derive(model: &Problem) -> Result<Pass, Unavailable> {
    if model.ratio().is_some() {
        return Err(Unavailable(
            "the objective is a ratio, which is not convex; `--form transformed` is its convex equivalent".into(),
        ));
    }
    let simplified =
        |names: &BTreeMap<usize, Name>| lagrangian::raw_dual(model, names)?.simplified().ok_or_else(too_large);
    // The first run shows which multipliers last. They get the familiar names, and the second run uses them.
    let (mut dual, mut namer) = (simplified(&BTreeMap::new())?, Namer(model.names()));
    let unnamed =
        dual.program.variables.iter().map(|own| (own, &dual.origins[&own.name])).filter(|(_, origin)| !origin.named);
    let names: BTreeMap<_, _> = unnamed
        .map(|(variable, origin)| {
            let wishes: &[&str] = match (variable.shape.sample, variable.shape.space()) {
                (true, _) => &["alpha", "beta", "delta", "eta", "zeta"],
                (_, Some(_)) => &["u", "v"],
                _ => &["lambda", "sigma", "omega"],
            };
            (origin.order, namer.fresh(wishes))
        })
        .collect();
    if !names.is_empty() {
        dual = simplified(&names)?;
    }
    if dual.program.variables.is_empty() {
        return Err(Unavailable(
            "its dual has no unknowns: the model is unbounded, or its objective is constant".into(),
        ));
    }
    let mut pass = dual.program.finish(model.sense.opposite());
    let divides_by_zero = |factor: &Factor| matches!(factor, Factor::Group(inner) if inner.is_zero());
    if pass.problem.expressions().any(|expr| expr.any(divides_by_zero)) {
        return Err(Unavailable("its dual is infinite everywhere: the model is unbounded, or infeasible".into()));
    }
    let name = Expr::from(&Symbol::positive(namer.fresh(&["D", "G"])));
    let text = if pass.problem.sense == Sense::Maximize {
        "What is left is to maximise {} under these constraints."
    } else {
        "What is left is to minimise {} under these constraints."
    };
    pass.steps.push(
        Step::new("Dual", text, [&name])
            .equating(&name, &pass.problem.objective)
            .yielding(pass.problem.constraints.clone()),
    );
    Ok(pass)
}
