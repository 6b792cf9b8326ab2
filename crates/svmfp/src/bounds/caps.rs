//! The lower end of a model's own ν where that only caps the dual's variables, as α ≤ 1/(νn) does for a ball. Below it
//! no cap binds, and the solution is the one without slack.

use super::family::Family;
use super::onset::Onset;
use crate::engine::{Failure, Rest};
use crate::plan::Readings;
use svmfp_instance::Values;
use svmfp_lang::{Constraint, Relation};

/// At this total, no row of ordinary weight reaches its cap.
const SLIGHT: f64 = 1e-7;

impl Family {
    /// The ν, at most `top`, from which the caps change the solution; `None` if ν does more than set caps that can be
    /// slack.
    pub(super) fn first_capped(&self, top: f64) -> Result<Option<f64>, Failure> {
        let (name, instance) = (self.share_name(), &self.context.instance);
        let Ok(dual) = self.plan.compiler.dual().map(|dual| &dual.problem) else { return Ok(None) };
        let (caps, others): (Vec<_>, Vec<_>) =
            dual.constraints.iter().partition(|own| own.body(dual.sense).mentions(&name));
        if dual.objective.mentions(&name)
            || caps.iter().any(|own| own.relation == Relation::Equal || !own.shape().sample)
        {
            return Ok(None);
        }
        let mut engines = self.engines_for(&Readings::new(dual.clone()));
        let mut solve = |share| {
            let solved = Family::solve_with(&mut engines, &self.at_share(share), self.tolerance / 100.0, self.effort);
            solved.map(|(values, rest)| (values, rest, engines[0].margin_unit()))
        };
        let price = |constraints: &[&Constraint], values: &Values| {
            constraints
                .iter()
                .filter_map(|own| values.numbers(&own.name))
                .fold(0.0, |most, own| own.largest().max(most))
        };
        let bounds: Vec<_> = others.into_iter().filter(|own| own.relation != Relation::Equal).collect();
        // Where every row is on the boundary, the other prices are the solver's error too.
        let excess = |values: &Values, unit: f64| {
            price(&caps, values) / (self.tolerance * price(&bounds, values).max(unit / 10.0)).max(f64::MIN_POSITIVE)
        };
        let least = SLIGHT / instance.count();
        let mut values = solve(least)?.0;
        let mut fits = |share: f64| {
            values.set_numbers(&name, share);
            let slack = |own: &&Constraint| instance.with(&values).numbers(&(own.body(dual.sense) * &own.mask));
            caps.iter().map(slack).all(|slack| slack.values().iter().all(|own| *own >= 0.0))
        };
        if !fits(2.0 * least) {
            return Ok(None);
        }
        let (mut low, mut high) = (least, top);
        while low < high * (1.0 - 1e-12) {
            let middle = (low * high).sqrt();
            *(if fits(middle) { &mut low } else { &mut high }) = middle;
        }
        // Other multipliers of the same solution may fit under lower caps.
        let onset = Onset { short: vec![(top.recip(), f64::INFINITY)], high: low.recip(), is_predicted: true };
        let found = onset.find(|cap| {
            solve(cap.recip()).map(|(values, rest, unit)| (rest == Rest::Converged).then(|| excess(&values, unit)))
        })?;
        Ok(Some(found.recip()))
    }
}
