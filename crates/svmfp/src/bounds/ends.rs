//! The parameters at the two ends of the path.

use super::family::{Family, Stage};
use super::limit::Limit;
use super::{Bounds, Extent};
use crate::engine::Failure;
use crate::plan::Readings;
use crate::solve::run;
use std::collections::BTreeMap;

/// Up to this many rows, an end that only Clarabel can find is looked for although the model has a faster solver.
const SMALL: usize = 2000;

/// The value of each parameter at the ends of small and of large ν.
type Ends = [BTreeMap<String, f64>; 2];

impl Family {
    /// The value of each parameter that gives the same solution as a stage.
    fn equivalents(&self, stage: &Stage) -> BTreeMap<String, f64> {
        let (instance, derived, mut values) = (&self.context.instance, &self.route.derived, stage.values.clone());
        let share = stage.total / self.unit();
        values.set_numbers(&self.share_name(), share);
        values.set_numbers(&self.total().name, stage.weight.recip());
        derived.to_dual.iter().for_each(|way_back| run(way_back, instance, &mut values));
        let is_new = |name: &str| self.plan.compiler.model().parameter(name).is_none() && derived.trade.is_some();
        let mut found: BTreeMap<_, _> = self
            .plan
            .equivalents
            .iter()
            .filter(|own| is_new(own.0))
            .map(|(name, expr)| (name.to_string(), instance.with(&values).number(expr)))
            .collect();
        found.extend(derived.trade.iter().filter_map(|(old, _)| Some((old.to_string(), values.number(old)?))));
        found.insert(self.share_name().to_string(), share);
        found
    }

    /// The ranges of ν and of every equivalent parameter.
    pub fn bounds(&mut self) -> Result<Bounds, Failure> {
        let (name, top) = (self.share_name().to_string(), self.max());
        let declared =
            self.route.derived.problem.parameter(&name).map_or(f64::INFINITY, |own| own.range.closure().high);
        let limit = self.route.can_vanish.then(|| self.limit()).transpose()?;
        let ends = match (&limit, self.route.derived.trade.clone()) {
            (Some(limit), _) => self.ends_of_margin(limit, top)?,
            (None, Some((old, _))) => self.ends_of_charge(&old)?,
            (None, None) => {
                let top = top.unwrap_or(declared).min(declared);
                [self.first_capped(top)?.unwrap_or(0.0), top].map(|share| [(name.clone(), share)].into())
            }
        };
        let (zero, complete) = limit.map_or((0.0, true), |limit| (limit.loss / self.unit(), limit.is_reached));
        let extent = |key: &String| {
            let [first, second] =
                [&ends[0], &ends[1]].map(|end| end.get(key).copied().filter(|value| value.is_finite()));
            let rises = first
                .zip(second)
                .map_or(*key == name || key == "Delta" || key == "theta", |(first, second)| first <= second);
            (
                key.clone(),
                if rises {
                    Extent { zero: None, min: first, max: second }
                } else {
                    Extent { zero: None, min: second, max: first }
                },
            )
        };
        let mut parameters: BTreeMap<_, _> = ends[0].keys().map(extent).collect();
        let own = parameters.entry(name).or_default();
        (own.zero, own.max) =
            (Some(zero), if self.route.can_vanish { top.map(|top| top.min(declared)) } else { own.max });
        Ok(Bounds { parameters, complete })
    }

    /// The ends where the total is set against squared norms: the far limit, and the `top` value of ν.
    fn ends_of_margin(&mut self, limit: &Limit, top: Option<f64>) -> Result<Ends, Failure> {
        if let Some(top) = top.filter(|top| limit.loss >= top * self.unit() * (1.0 - 1e-6)) {
            return Ok([(); 2].map(|()| [(self.share_name().to_string(), top)].into()));
        }
        let is_affordable =
            !self.route.has_weighted_total || self.route.readings.boxed.is_err() || self.context.instance.rows <= SMALL;
        let full = top.filter(|_| is_affordable).map(|top| self.stage_at(top * (1.0 - 1e-7))).transpose()?;
        Ok([self.equivalents(&limit.stage), full.map(|full| self.equivalents(&full)).unwrap_or_default()])
    }

    /// The ends where the total is what the parameter `old` charges for: it vanishes at the largest useful value, and is
    /// largest at 0.
    fn ends_of_charge(&mut self, old: &str) -> Result<Ends, Failure> {
        let (least, free, name) = (self.stage_at(1e-7)?, self.unpriced()?, self.share_name().to_string());
        let mut dearest = self.equivalents(&least);
        dearest.retain(|own, _| own == old);
        dearest.insert(name.clone(), 0.0);
        Ok([dearest, [(old.to_string(), 0.0), (name, free)].into()])
    }

    /// The ν of the solution in which the total costs next to nothing.
    fn unpriced(&mut self) -> Result<f64, Failure> {
        let least = self.stage_at(1e-7)?.weight.abs();
        let mut released = self.route.derived.released(&self.weight).ok_or(Failure::Stopped)?;
        released.objective = released.objective + &self.total().left * 2;
        let mut values = self.at_share(1.0);
        values.set_numbers(&self.weight.name, 1e5 * least);
        let (values, _) =
            Family::solve_with(&mut self.engines_for(&Readings::new(released)), &values, self.tolerance, self.effort)?;
        Ok(self.context.instance.with(&values).number(&self.total().left) / self.unit())
    }
}
