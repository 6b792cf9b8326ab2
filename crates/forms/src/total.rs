//! The ν- and μ-forms: the linear term s is fixed, and the rest of the objective is optimised.
//!
//! The normalized dual minimises a·φ(s) + b·R. A solution of "minimise R with s fixed" solves it for the one value of
//! the parameter at which a, b and the multiplier of the fixed total balance. That equation is the way back.

use crate::program::{Program, Row};
use crate::split::Total;
use crate::tidy::{degree, solve_for, tidy};
use crate::{Form, Normalized, Pass, Split, Step, Unavailable};
use num_traits::One;
use svmfp_lang::names::Namer;
use svmfp_lang::{Expr, Name, Parameter, Range, Rational, Sense, Symbol, atoms};

/// A form whose first constraint fixes the total.
pub struct Fixed {
    pub pass: Pass,
    pub trade: Option<(Name, Name)>,
}

pub fn derive(normalized: &Normalized, form: Form, namer: Namer) -> Result<Fixed, Unavailable> {
    let mut program = Program::of(&normalized.pass.problem);
    program.namer.0.extend(namer.0);
    if let (Form::Nu, Some((row, _))) = (form, &normalized.share) {
        return Ok(already_fixed(program, row));
    }
    let split = normalized.split.as_ref().map_err(Clone::clone)?;
    let total = split.total().ok_or_else(|| {
        Unavailable(format!(
            "it needs the parameter to weigh a plain sum of multipliers, as a hinge gives, and this dual has `{}` against `{}`",
            split.gain, split.penalty
        ))
    })?;
    let (new, unknown, scale, target) = match (form, &split.parameter) {
        (Form::Nu, None) => {
            return Err(Unavailable("the model has no parameter for ν to replace; its dual has a μ-form".into()));
        }
        (Form::Nu, Some(old)) => {
            let nu = program.trade(old, "nu", Expr::fraction(1, 2).as_number(), Range::positive());
            (Some(nu.name.clone()), old.symbol(), Expr::one(), Expr::from(&nu) * Expr::count())
        }
        (_, Some(old)) => {
            let mu = program.trade(old, "mu", None, Range::positive());
            (Some(mu.name.clone()), old.symbol(), Expr::from(&mu).powi(-1), Expr::from(2))
        }
        (_, None) => {
            let scale = Symbol::positive(program.namer.fresh(&["tau"]));
            (None, scale.clone(), Expr::from(&scale), Expr::from(2))
        }
    };
    fix(&mut program, split, &total, &unknown, (&scale, &target), form)?;
    Ok(Fixed {
        pass: program.finish(Sense::Minimize),
        trade: split.parameter.as_ref().map(|old| old.name.clone()).zip(new),
    })
}

impl Program {
    /// Puts a new parameter in the place of an old one.
    pub(crate) fn trade(&mut self, old: &Parameter, name: &str, default: Option<Rational>, range: Range) -> Symbol {
        let new = Parameter { name: self.namer.fresh(&[name]), default, range };
        self.header.parameters.iter_mut().filter(|own| *own == old).for_each(|own| *own = new.clone());
        new.symbol()
    }
}

/// A model that has its own ν. A lower limit on the total is tight if the objective only shrinks with the multipliers.
fn already_fixed(mut program: Program, name: &Name) -> Fixed {
    let shrinks = atoms::Squares::of(&program.cost).is_some();
    let row = program.rows.iter_mut().find(|row| row.multiplier.name == *name).expect("the share is one of the rows");
    if shrinks && row.body.constant().leads_with_minus() && !row.equal {
        row.equal = true;
        program.steps.push(Step::new(
            "Tightening",
            "Scaling the multipliers down lowers the objective, so the limit on their sum is met.",
            [],
        ));
    }
    let at = program.rows.iter().position(|row| row.multiplier.name == *name).unwrap_or_default();
    program.rows[..=at].rotate_right(1);
    Fixed { pass: program.finish(Sense::Minimize), trade: None }
}

/// Rewrites the program in x′ = x / scale with s(x′) = target.
fn fix(
    program: &mut Program,
    split: &Split,
    total: &Total,
    unknown: &Symbol,
    (scale, target): (&Expr, &Expr),
    form: Form,
) -> Result<(), Unavailable> {
    let variables = program.variables.clone();
    let scaled = |expr: &Expr| {
        tidy(&variables.iter().fold(expr.clone(), |expr, own| expr.substitute(own, &(scale * Expr::from(own)))))
    };
    // With F the smooth objective of the new form, the normalized cost has the gradient `weight · ∇F − pull · ∇s`.
    let slope = total.slope(&(scale * target));
    let (smooth, weight, pull) = match split.squares() {
        _ if total.is_penalty => (-&split.gain, Expr::one(), -(&split.price * slope)),
        Some((squares, true)) => (&squares / 2, &split.price / scaled(&atoms::norm(&squares)), slope),
        _ => (split.penalty.clone(), split.price.clone(), slope),
    };
    let power = degree(&smooth).filter(|_| !total.is_penalty).unwrap_or_default();
    let factor = scale.pow(&-power) / if form == Form::Mu && split.squares().is_some() { 2 } else { 1 };

    let row = Row::new(program.namer.fresh(&["rho"]), &total.linear - target, true);
    let mut multiplier = Expr::from(&row.multiplier);
    let mut recovered = Vec::new();
    let balance = |multiplier: &Expr| &weight * multiplier / &factor / scale / &pull;
    let unsolvable =
        || Unavailable(format!("`{}` cannot be recovered from the balance of the objective's two sides", unknown.name));
    if !total.is_penalty && solve_for(unknown, &balance(&multiplier)) != Some(multiplier.powi(-1)) {
        let cost = Symbol::positive(program.namer.fresh(&["C", "c"]));
        recovered.push((cost.clone(), multiplier.powi(-1)));
        multiplier = Expr::from(&cost).powi(-1);
    }
    let value = solve_for(unknown, &balance(&multiplier)).ok_or_else(unsolvable)?;
    recovered.push((unknown.clone(), value.clone()));

    program.undo_scaling(scale);
    program.undo_pricing(&(&pull / &multiplier));
    program.way_back.undo(recovered.clone());
    program.map(|expr| scaled(expr) / scale);
    program.cost = scaled(&smooth) * &factor;
    if !scale.is_one() {
        program.steps.push(Step::new("Scaling", "The multipliers are divided by {}.", [scale]));
    }
    let text = if total.power.is_one() && weight == split.price {
        "With {} fixed, only the rest of the objective is left to optimise."
    } else {
        "With {} fixed, only the rest of the objective is left to optimise, and it may be squared."
    };
    program.steps.push(Step::new("Fixed total", text, [&total.linear]).yielding([row.shown()]));
    let step =
        Step::new("Balance", "The multiplier {} of that equality gives the way back.", [&(&row.multiplier).into()]);
    program.steps.push(recovered.iter().fold(step, |step, (target, value)| step.equating(&target.into(), value)));
    program.rows.insert(0, row);
    Ok(())
}
