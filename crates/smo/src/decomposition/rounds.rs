//! The outer solver: each round improves a subset of a layer's variables, then updates the layer in one product.

use svmfp_kernel::Cache;
use svmfp_kernel::simd::Real;

use super::block::Block;
use super::layer::{Change, Layer};
use super::model::Model;
use super::{newton, select};
use crate::classes::Extremes;
use crate::{Options, Progress, Status};

/// What a solve has used and may use.
pub struct Account {
    pub options: Options,
    pub progress: Progress,
    pub step_limit: u64,
    /// Estimated processor cycles so far, which unlike a clock give the same decisions on every run.
    pub cycles: f64,
    /// The cycles at the end of the last Newton steps.
    pub last_newton: f64,
}

/// The kernel values and work space of one precision.
pub struct Rounds<T> {
    caches: Vec<Cache<T>>,
    block: Block<T>,
}

/// A layer's state of optimality.
struct Survey {
    levels: Vec<f64>,
    violation: f64,
}

impl<T: Real> Rounds<T> {
    /// `None` if a kernel is out of the range of `T`.
    pub fn new(model: &Model, memory: usize) -> Option<Self> {
        let caches = model.grams.iter().map(|gram| Cache::new(gram, memory / model.grams.len()));
        Some(Rounds { caches: caches.collect::<Option<_>>()?, block: Block::new(model) })
    }

    /// See [`Layer::apply`].
    pub fn apply(&mut self, model: &Model, layer: &mut Layer, changes: Vec<Change>) -> usize {
        layer.apply(model, changes, &mut self.caches)
    }

    /// See [`Cache::precision`].
    pub fn precision(&self) -> Vec<f64> {
        self.caches.iter().map(Cache::precision).collect()
    }

    fn column_cost(&self) -> f64 {
        self.caches.iter().map(Cache::column_cost).sum()
    }

    /// One round towards a violation of `tolerance`, which leaves the layer up to date even if it ends the solve.
    /// `recent` carries working variables from one round to the next.
    pub fn round(
        &mut self,
        (model, account): (&mut Model, &mut Account),
        layer: &mut Layer,
        extremes: &[Extremes],
        tolerance: f64,
        recent: &mut Vec<u32>,
    ) -> Result<(), Status> {
        if account.progress.steps >= account.step_limit {
            return Err(Status::StepLimit);
        } else if account.options.monitor.as_ref().is_some_and(|monitor| !monitor(account.progress)) {
            return Err(Status::Stopped);
        }
        let survey = Survey { levels: model.classes.levels(extremes), violation: model.classes.violation(extremes) };
        let size = 512;
        let active = select::active(layer, &survey.levels, 0.25 * survey.violation);
        let (changes, result) = if layer.len() > size
            && active.len() as f64 <= 0.6 * layer.len() as f64
            && (active.len() > size)
        {
            let target = (0.1 * survey.violation).max(0.7 * tolerance);
            recent.clear();
            (layer.snapshot(model, &active), self.descend((model, account), layer, &active, target))
        } else if let Some(places) = newton_set(model, account, layer, &survey) {
            let changes = layer.snapshot(model, &places);
            let outcome = newton::minimise(model, layer, &places, &survey.levels, account.cycles - account.last_newton);
            account.progress.steps += outcome.steps;
            account.cycles += outcome.cycles;
            account.last_newton = account.cycles;
            (changes, if outcome.ray { Err(Status::Unbounded) } else { Ok(()) })
        } else {
            let whole = layer.len() <= size;
            let places = match () {
                _ if whole => (0..layer.len() as u32).collect(),
                _ if active.len() <= size => active,
                _ => select::working_set(layer, &survey.levels, survey.violation, size, recent),
            };
            let changes = layer.snapshot(model, &places);
            let share = if whole { 1e-4 } else { 0.1 };
            let target = (share * survey.violation).max(0.7 * tolerance);
            let limit = ((4.0 * places.len().max(64) as f64) as u64).min(account.step_limit - account.progress.steps);
            self.block.load(model, layer, &places, (&survey.levels, survey.violation), &mut self.caches);
            let outcome = self.block.solve(model, target, limit);
            account.progress.steps += outcome.steps;
            account.cycles +=
                (places.len() * places.len()) as f64 + outcome.steps as f64 * (300.0 + 0.5 * places.len() as f64);
            let fresh: Vec<u32> = places
                .iter()
                .copied()
                .filter(|&k| model.is_free(layer.id(k)) && recent.binary_search(&k).is_err())
                .collect();
            let most = (0.3 * size as f64) as usize;
            *recent = if most == 0 {
                Vec::new()
            } else {
                (0..most.min(fresh.len())).map(|k| fresh[k * fresh.len() / most.min(fresh.len())]).collect()
            };
            (changes, if outcome.ray { Err(Status::Unbounded) } else { Ok(()) })
        };
        let changed = self.apply(model, layer, changes);
        account.cycles += changed as f64 * self.column_cost() + 10.0 * layer.len() as f64;
        result.and(if changed == 0 && account.last_newton < account.cycles - 1e9 {
            Err(Status::Stalled)
        } else {
            Ok(())
        })
    }

    /// Works on a layer of fewer variables until it reaches `target`, or catching up would cost little beside that.
    fn descend(
        &mut self,
        (model, account): (&mut Model, &mut Account),
        parent: &Layer,
        places: &[u32],
        target: f64,
    ) -> Result<(), Status> {
        let allowance = account.cycles + 10.0 * places.len() as f64 * self.column_cost() + 1e7;
        let mut layer = parent.narrow(model, places, &mut self.caches);
        let (mut recent, mut result) = (Vec::new(), Ok(()));
        while result.is_ok() && account.cycles < allowance {
            let extremes = layer.extremes();
            if model.classes.violation(&extremes) <= target {
                break;
            }
            result = self.round((model, account), &mut layer, &extremes, target, &mut recent);
        }
        self.caches.iter_mut().for_each(Cache::pop);
        result
    }
}

/// The variables for Newton steps, once small steps have used as much time as those would.
fn newton_set(model: &Model, account: &Account, layer: &Layer, survey: &Survey) -> Option<Vec<u32>> {
    let spent = (account.cycles - account.last_newton) / 3.0;
    let free = || (0..layer.len()).filter(|&k| layer.rise[k].is_finite() && layer.fall[k].is_finite());
    let most = (account.options.memory / 32).isqrt().clamp(1024, 8192);
    let count = free().count().min(most);
    let extra = (count / 8).max(32);
    if spent < newton::cost(layer.len().min(count + extra)) {
        return None;
    }
    let _ = model;
    let mut free: Vec<u32> = free().map(|k| k as u32).collect();
    // If there are too many, a different part of them each time.
    let turn = account.progress.steps as u32 | 1;
    free.sort_by_key(|k| (k ^ turn).wrapping_mul(0x9E37_79B9).wrapping_mul(turn));
    free.truncate(most);
    Some(select::working_set(layer, &survey.levels, survey.violation, count + extra, &free))
}
