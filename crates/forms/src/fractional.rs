//! The fractional and transformed forms of a normalized dual.
//!
//! max N − q·D has the value θ exactly when min D/(N − θ) has the value 1/q. For D of degree d, the change of
//! variables u = t·x with tᵈ (N − θ) = 2 makes that ratio convex.

use crate::perspective::Perspective;
use crate::program::{Program, Row};
use crate::tidy::{degree, solve_for};
use crate::{Form, Normalized, Pass, Step, Unavailable};
use num_traits::One;
use svmfp_lang::names::Namer;
use svmfp_lang::{Constraint, Expr, Name, Range, Rational, Relation, Sense, atoms};

/// The form, with the parameter that it gives up and the name of θ.
///
/// The fractional form has no multipliers of its own, so only the transformed one has a way back.
pub fn derive(normalized: &Normalized, form: Form, namer: Namer) -> Result<(Pass, (Name, Name)), Unavailable> {
    let split = normalized.split.as_ref().map_err(Clone::clone)?;
    let old =
        split.parameter.as_ref().ok_or_else(|| Unavailable("the model has no parameter for θ to replace".into()))?;
    let degree = degree(&split.penalty).filter(|degree| *degree >= Rational::one());
    let degree = degree
        .ok_or_else(|| Unavailable(format!("the penalty `{}` is not homogeneous of one degree", split.penalty)))?;

    let mut program = Program::of(&normalized.pass.problem);
    program.namer.0.extend(namer.0);
    let theta = program.trade(old, "theta", None, Range { low: None, high: None });
    let (trade, excess) = ((old.name.clone(), theta.name.clone()), &split.gain - Expr::from(&theta));
    let text = "The optimal value is {} exactly when {} is the largest ratio of {} to {}. The ratio is flipped, to be minimised.";
    program.steps.push(Step::new("Ratio", text, [&(&theta).into(), &split.price, &excess, &split.penalty]));
    if form == Form::Fractional {
        let atom = if atoms::Squares::of(&split.penalty).is_some() { &atoms::OVER } else { &atoms::RATIO };
        program.cost = atom.of([&split.penalty, &excess]);
        program.rows.insert(0, Row { strict: true, ..Row::new(program.namer.hidden(), excess, false) });
        return Ok((program.finish(Sense::Minimize), trade));
    }

    let name = program.namer.fresh(&["rho"]);
    let multiplier = Expr::from(&svmfp_lang::Symbol::variable(name.clone(), Default::default()));
    let weight = if degree.is_one() { Expr::fraction(1, 2) } else { Expr::one() };
    let mut recovered = None;
    let mut all = Perspective::new(program, |program, t| {
        recovered =
            solve_for(&old.symbol(), &(&split.price * &multiplier / &weight / t.pow(&(&degree - Rational::one()))));
        program.undo_pricing(&multiplier.powi(-1));
        program.way_back.undo(recovered.clone().map(|value| (old.symbol(), value)));
    });
    let recovered =
        recovered.ok_or_else(|| Unavailable(format!("`{}` cannot be recovered from `{}`", old.name, split.price)))?;
    let level = if degree.is_one() {
        Expr::from(2)
    } else {
        atoms::NEGATIVE_POWER.of([&all.t, &(Rational::one() - &degree).into()]) * 2
    };
    let scaled = all.of(&excess, &Expr::one());
    let row = Row::new(name, &scaled - &level, scaled.is_affine() && level.is_affine());
    let shown = Constraint::new("#", scaled, if row.equal { Relation::Equal } else { Relation::AtLeast }, level);
    all.program.cost = all.of_homogeneous(&split.penalty) * weight;
    let text = "Every multiplier is multiplied by a new variable {}, chosen to fix the denominator. The penalty has degree {}.";
    all.program.steps.push(Step::new("Transformation", text, [&all.t, &degree.into()]).yielding([shown]));
    let step = Step::new("Balance", "The multiplier {} of that constraint gives the way back.", [&multiplier]);
    all.program.steps.push(step.equating(&(&old.symbol()).into(), &recovered));
    all.program.rows.insert(0, row);
    Ok((all.program.finish(Sense::Minimize), trade))
}
