//! Reads an objective as N − q·D, where one parameter occurs in q alone.

use crate::tidy::{degree, has_kernel_term, positive_content, solve_for};
use num_traits::One;
use svmfp_lang::{Expr, Factor, Parameter, Ranges, Rational, Symbol, atoms};

/// The objective `gain − price · penalty` of a normalized dual.
#[derive(Clone, Debug)]
pub struct Split {
    /// The parameter in the price. A dual whose feasible set is a cone needs none.
    pub parameter: Option<Parameter>,
    /// N, which is concave.
    pub gain: Expr,
    /// q.
    pub price: Expr,
    /// D, which is convex and at least zero.
    pub penalty: Expr,
}

/// One side of a split as `coefficient · sᵖ` of a linear term s.
#[derive(Clone, Debug)]
pub struct Total {
    pub linear: Expr,
    pub coefficient: Expr,
    pub power: Rational,
    /// Whether it is the penalty, as ε eᵀ(α + β) is in regression.
    pub is_penalty: bool,
}

impl Total {
    fn of(side: &Expr, is_penalty: bool) -> Option<Total> {
        let (coefficient, rest) = if side.is_affine() { (Expr::one(), side.clone()) } else { side.factored() };
        let (linear, power) = match rest.as_call() {
            Some(call) if *call.atom == atoms::CONCAVE_POWER => (call.args[0].clone(), call.args[1].as_number()?),
            _ => (rest, Rational::one()),
        };
        (linear.is_affine() && linear.constant().is_zero()).then_some(Total { linear, coefficient, power, is_penalty })
    }

    /// The side's derivative in s, at a value of s.
    pub fn slope(&self, at: &Expr) -> Expr {
        &self.coefficient * Expr::from(self.power.clone()) * at.pow(&(&self.power - Rational::one()))
    }
}

impl Split {
    /// Splits `objective / scale` and returns the scale too, which makes N start with a coefficient of 1.
    pub(crate) fn of(
        objective: &Expr,
        parameter: Option<&Parameter>,
        ranges: &Ranges,
    ) -> Result<(Split, Expr), String> {
        let mut sides = match parameter {
            Some(parameter) => by_power(objective, parameter)?,
            None => [objective.filter(|term| !has_kernel_term(term)), objective.filter(has_kernel_term)],
        };
        sides.sort_by_key(|side| (ranges.of(side).high <= 0.0, has_kernel_term(side)));
        let [gain, loss] = sides;
        if ranges.of(&loss).high > 0.0 || loss.is_zero() || gain.is_zero() {
            return Err("neither side of the objective is a penalty that is always at least zero".into());
        }
        // A power sᵖ is written sᵖ/p, as in 2√s and ½‖v‖², so that its slope has no number in it.
        let unit = |side: &Expr| positive_content(side) * degree(side).map_or_else(Expr::one, Expr::from);
        let linear = gain.filter(Expr::is_affine);
        let own = |factor: &Factor| matches!(factor, Factor::Symbol(symbol) if parameter.is_some_and(|own| own.name == symbol.name));
        let scale =
            unit(if linear.is_zero() { &gain } else { &linear }).keep(|factor| !own(factor)) * power_in(&gain, own);
        let price = unit(&loss).keep(|factor| !own(factor)) * power_in(&loss, own);
        Ok((
            Split {
                parameter: parameter.cloned(),
                gain: gain / &scale,
                penalty: -loss / &price,
                price: price / &scale,
            },
            scale,
        ))
    }

    /// The linear term that the parameter balances.
    pub(crate) fn total(&self) -> Option<Total> {
        let total = Total::of(&self.gain, false).or_else(|| Total::of(&self.penalty, true))?;
        // A constant in an expansion must belong to a multiplier outside s, as β does in α + β − 1. Otherwise s is not
        // zero where the penalty is, and no share of n.
        let is_shifted = |factor: &Factor| match factor {
            Factor::Call(call) if call.args[0].shape().vector.is_some() && !call.args[0].constant().is_zero() => {
                factor.is_variable() && call.args[0].variables().is_subset(&total.linear.variables())
            }
            _ => false,
        };
        (!self.penalty.any(is_shifted)).then_some(total)
    }

    /// Whether the parameter is the price of the linear term itself.
    pub fn charges_total(&self) -> bool {
        self.total().is_some_and(|total| total.is_penalty)
    }

    /// The parameter, and its value when the price is `price`.
    pub fn parameter_at(&self, price: &Expr) -> Option<(Symbol, Expr)> {
        let symbol = self.parameter.as_ref()?.symbol();
        solve_for(&symbol, &(&self.price / price)).map(|value| (symbol, value))
    }

    /// N at a value of the linear term, if N is a function of that alone.
    pub fn gain_at(&self, linear: f64) -> Option<f64> {
        let total = self.total().filter(|total| !total.is_penalty)?;
        Some(total.coefficient.as_f64()? * linear.powf(Expr::from(total.power).as_f64()?))
    }

    /// The sum of squares g² under the penalty, and whether the penalty is its root.
    pub fn squares(&self) -> Option<(Expr, bool)> {
        match self.penalty.as_call() {
            Some(call) if *call.atom == atoms::NORM => Some((call.args[0].clone(), true)),
            _ => atoms::Squares::of(&self.penalty).map(|_| (&self.penalty * 2, false)),
        }
    }
}

/// The power of the chosen factor that every term of a side holds.
fn power_in(side: &Expr, chosen: impl Fn(&Factor) -> bool) -> Expr {
    side.collect(chosen).pop_first().map_or_else(Expr::one, |group| group.0)
}

/// The two groups of terms that hold different powers of a parameter.
fn by_power(objective: &Expr, parameter: &Parameter) -> Result<[Expr; 2], String> {
    let (own, name) = (Factor::Symbol(parameter.symbol()), &parameter.name);
    let groups = objective.collect(|factor| *factor == own);
    if groups.values().any(|rest| rest.mentions(name)) {
        return Err(format!("`{name}` is not a plain factor of the objective's terms"));
    }
    let sides: Vec<_> = groups.into_iter().map(|(power, rest)| power * rest).collect();
    sides.try_into().map_err(|_| format!("`{name}` does not weigh one part of the objective against the rest"))
}
