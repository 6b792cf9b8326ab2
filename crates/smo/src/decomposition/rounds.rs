//! The outer solver: each round improves a subset of a layer's variables, then updates the layer in one product.

use svmfp_kernel::Cache;
use svmfp_kernel::simd::Real;

use super::account::Account;
use super::block::Block;
use super::layer::{Change, Layer, Survey};
use super::model::Model;
use super::{newton, select, steps};
use crate::Status;

/// The shares of the violation down to which a working set, a narrower layer and a pilot layer are solved.
const BLOCK_SHARE: f64 = 0.1;
const LAYER_SHARE: f64 = 0.07;
const PILOT_SHARE: f64 = 0.2;
/// The shares of a working set that come from the last one, without which rounds zigzag, and from one neighbourhood.
const KEPT: f64 = 0.18;
const NEIGHBOURS: f64 = 0.45;
/// How far a working set moves past its own optimum while most free variables lie outside it, as in over-relaxation.
const OVERSHOOT: f64 = 1.25;
/// A kernel whose values take more cycles than this is stored, and a block of it reads whole columns.
const DEAR: f64 = 3.0;

/// When to leave a layer: at this violation, or when the account reaches these cycles.
#[derive(Clone, Copy)]
pub struct Goal {
    pub violation: f64,
    pub cycles: f64,
}

impl Goal {
    /// The violation to ask of a subset: a share of the present one, but not much less than is needed.
    fn for_subset(self, survey: &Survey, share: f64) -> f64 {
        (share * survey.violation).max(0.8 * self.violation)
    }
}

/// Everything that rounds work with.
pub struct Rounds<'a, T> {
    pub model: &'a mut Model,
    pub account: &'a mut Account,
    pub caches: &'a mut [Cache<T>],
    pub block: &'a mut Block<T>,
}

/// The effect of a round on its layer.
struct Effect {
    status: Result<(), Status>,
    changes: Vec<Change>,
    /// The fall of the objective.
    gain: f64,
    cycles: f64,
}

impl<T: Real> Rounds<'_, T> {
    /// Takes rounds until the goal is met. The layer is up to date afterwards, even if the solve must end.
    pub fn run(&mut self, layer: &mut Layer, goal: Goal) -> Result<(), Status> {
        while self.account.cycles < goal.cycles {
            let survey = layer.survey(self.model);
            if survey.violation <= goal.violation {
                break;
            }
            self.account.check()?;
            self.account.pace.note_violation(survey.violation);
            self.round(layer, &survey, goal)?;
        }
        Ok(())
    }

    fn round(&mut self, layer: &mut Layer, survey: &Survey, goal: Goal) -> Result<(), Status> {
        let size = self.block_size(layer);
        if let Some(places) = self.newton_set(layer, survey) {
            return self.newton_round(layer, &places, survey);
        } else if layer.len() <= size {
            let all: Vec<u32> = (0..layer.len() as u32).collect();
            return self.block_round(layer, &all, survey, goal.for_subset(survey, 1e-4));
        }
        let places = match select::active(layer, survey, size.max(layer.len() / 2)) {
            Some(active) if active.len() <= size => active,
            Some(active) => return self.layer_round(layer, &active, goal.for_subset(survey, LAYER_SHARE)),
            // At first nearly everything violates. The solution for some samples shows which of the rest matter.
            None if layer.untouched && layer.len() > 8 * size => {
                return self.layer_round(layer, &select::pilot(layer), goal.for_subset(survey, PILOT_SHARE));
            }
            None => self.working_set(layer, survey, size),
        };
        // Where a block costs as much as its product, it pays to solve it beyond the goal.
        let goal = Goal { violation: goal.violation * if self.is_dear() { 0.25 } else { 1.0 }, ..goal };
        self.block_round(layer, &places, survey, goal.for_subset(survey, BLOCK_SHARE))
    }

    /// Lets `work` change the variables at `places`, and brings the layer up to date.
    fn change(
        &mut self,
        layer: &mut Layer,
        places: &[u32],
        work: impl FnOnce(&mut Self, &Layer) -> Result<(), Status>,
    ) -> Effect {
        let before: Vec<Change> = places.iter().map(|&k| (k, self.model.z[layer.id(k)])).collect();
        let (start, slopes): (f64, Vec<f64>) =
            (self.account.cycles, places.iter().map(|&k| layer.slope(self.model, k)).collect());
        let status = work(self, layer);
        let changes = layer.apply(self.model, before, self.caches);
        let mut slopes = places.iter().zip(slopes);
        let gain = |&(k, change): &Change| {
            slopes
                .find(|slope| *slope.0 == k)
                .map_or(0.0, |(_, old)| -change * old.midpoint(layer.slope(self.model, k)))
        };
        let gain = changes.iter().map(gain).sum();
        self.account.cycles += changes.len() as f64 * self.column_cost() + 10.0 * layer.len() as f64;
        Effect { status, changes, gain, cycles: self.account.cycles - start }
    }

    fn is_dear(&self) -> bool {
        self.caches.iter().any(|cache| cache.computing() > DEAR)
    }

    /// The variables in a working set. More of them save rounds only where many are free.
    fn block_size(&self, layer: &Layer) -> usize {
        // The block shares the memory of Newton steps.
        let most = (self.account.pace.most / 2).clamp(1280, 2048);
        if self.is_dear() { (layer.free * 3 / 7).clamp(768, most) } else { (layer.free * 2 / 7).clamp(512, most) }
    }

    fn column_cost(&self) -> f64 {
        self.caches.iter().map(Cache::column_cost).sum()
    }

    /// Small steps on a dense block.
    fn block_round(&mut self, layer: &mut Layer, places: &[u32], survey: &Survey, target: f64) -> Result<(), Status> {
        let Effect { status, mut changes, gain, cycles } = self.change(layer, places, |this, layer| {
            let limit = (10 * places.len().max(64) as u64).min(this.account.steps_left());
            this.block.load(this.model, layer, places, survey, this.caches);
            if 2 * layer.free > 3 * places.len() {
                this.block.hessian_unit /= OVERSHOOT;
            }
            this.account.record(steps::minimise(this.block, this.model, target, limit))
        });
        let changed = changes.len();
        changes.retain(|change| layer.is_free(change.0 as usize));
        self.account.pace.note_small_steps(gain, cycles, (changes.len() + 1) as f64 / (changed + 1) as f64);
        changes.retain(|change| layer.recent.binary_search(&change.0).is_err());
        layer.recent = select::largest(&changes, (KEPT * self.block_size(layer) as f64) as usize);
        status
    }

    /// Rounds in a narrower layer, until it reaches `target` or catching up would cost little beside them.
    fn layer_round(&mut self, layer: &mut Layer, places: &[u32], target: f64) -> Result<(), Status> {
        let cycles = self.account.cycles + 10.0 * places.len() as f64 * self.column_cost() + 1e7;
        let work = |this: &mut Self, layer: &Layer| {
            let mut narrower = layer.narrow(this.model, places, this.caches);
            let status = this.run(&mut narrower, Goal { violation: target, cycles });
            this.caches.iter_mut().for_each(Cache::pop);
            status
        };
        self.change(layer, places, work).status
    }

    fn newton_round(&mut self, layer: &mut Layer, places: &[u32], survey: &Survey) -> Result<(), Status> {
        let complete = layer.free <= self.account.pace.size;
        let work =
            |this: &mut Self, layer: &Layer| this.account.record(newton::minimise(this.model, layer, places, survey));
        let Effect { status, changes, gain, cycles } = self.change(layer, places, work);
        let bounded = changes.iter().filter(|change| !layer.is_free(change.0 as usize)).count();
        self.account.pace.note_newton(gain, cycles, complete, bounded);
        status
    }

    /// Violating variables, some of the last working set, and what else makes them easier to move.
    fn working_set(&mut self, layer: &Layer, survey: &Survey, size: usize) -> Vec<u32> {
        let mut kept = layer.recent.clone();
        let Some(gram) = layer.widest_term().map(|term| self.model.terms[term].gram) else {
            return select::violators(layer, survey, size, &kept);
        };
        let rows = &layer.rows[gram];
        if layer.free > 2 * size {
            // The slowest errors are differences between near neighbours, which cancel only if both can move.
            let seeds = select::violators(layer, survey, 48, &[]);
            if let Some(&seed) = seeds.iter().min_by_key(|&&k| select::shuffle(k, self.account.progress.steps)) {
                let column = self.caches[gram].product(&[(rows[seed as usize], 1.0)]);
                kept.extend(select::nearest(layer, |k| column[rows[k] as usize], (NEIGHBOURS * size as f64) as usize));
            }
        }
        let places = select::violators(layer, survey, size, &kept);
        if self.model.terms.len() > 1 { select::with_siblings(layer, rows, &places) } else { places }
    }

    /// The variables for Newton steps, if they are due: free ones, and some that would like to be.
    fn newton_set(&self, layer: &Layer, survey: &Survey) -> Option<Vec<u32>> {
        let count = layer.free.min(self.account.pace.size);
        let size = layer.len().min(count + (count / 8).max(32));
        self.account.pace.is_due(newton::cost(size) + size as f64 * self.column_cost(), layer.free).then(|| {
            let mut free: Vec<u32> = (0..layer.len() as u32).filter(|&k| layer.is_free(k as usize)).collect();
            free.sort_by_cached_key(|&k| {
                select::shuffle(self.model.sample(layer.id(k)) as u32, self.account.progress.steps)
            });
            select::violators(layer, survey, size, &free[..count])
        })
    }
}
