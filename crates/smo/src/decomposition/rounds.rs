//! The outer solver: each round improves a subset of a layer's variables, then updates the layer in one product.

use svmfp_kernel::Cache;
use svmfp_kernel::simd::Real;

use super::block::Block;
use super::layer::{Change, Layer};
use super::model::Model;
use super::{newton, select, steps};

use crate::{Options, Progress, Status};

/// What a solve has used and may use.
pub struct Account {
    pub options: Options,
    pub progress: Progress,
    pub step_limit: u64,
    /// Estimated processor cycles so far, which unlike a clock give the same decisions on every run.
    pub cycles: f64,
    /// The cycles since the last Newton steps that went to moving variables between their bounds.
    pub crawl: f64,
}

/// What the steps on a working set came to.
pub struct Outcome {
    pub steps: u64,
    pub cycles: f64,
    /// Whether they met a descending ray with no curvature that their precision can see.
    pub ray: bool,
}

impl Account {
    fn check(&self) -> Result<(), Status> {
        match &self.options.monitor {
            _ if self.progress.steps >= self.step_limit => Err(Status::StepLimit),
            Some(monitor) if !monitor(self.progress) => Err(Status::Stopped),
            _ => Ok(()),
        }
    }

    fn record(&mut self, outcome: Outcome) -> Result<(), Status> {
        self.progress.steps += outcome.steps;
        self.cycles += outcome.cycles;
        if outcome.ray { Err(Status::Unbounded) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    /// Small steps on a dense block.
    Block,
    Newton,
    /// Rounds in a narrower layer, down to this share of the violation.
    Layer {
        share: f64,
    },
}

/// The kernel values and work space of one precision.
pub struct Rounds<T> {
    caches: Vec<Cache<T>>,
    block: Block<T>,
}

/// A layer's state of optimality.
pub struct Survey {
    pub levels: Vec<f64>,
    pub violation: f64,
    /// The violation to reach.
    pub target: f64,
}

/// [`Rounds`] of either precision.
pub trait Engine: Send + Sync {
    /// Takes rounds until the violation is within `target`, or the account's cycles reach `allowance`.
    /// The layer is up to date afterwards, even if the solve must end.
    fn run(
        &mut self,
        model: &mut Model,
        account: &mut Account,
        layer: &mut Layer,
        target: f64,
        allowance: f64,
    ) -> Result<(), Status>;

    /// See [`Layer::apply`].
    fn apply(&mut self, model: &Model, layer: &mut Layer, changes: Vec<Change>) -> Vec<Change>;

    /// See [`Cache::precision`].
    fn precision(&self) -> Vec<f64>;

    fn is_single(&self) -> bool;
}

impl<T: Real> Engine for Rounds<T> {
    fn run(
        &mut self,
        model: &mut Model,
        account: &mut Account,
        layer: &mut Layer,
        target: f64,
        allowance: f64,
    ) -> Result<(), Status> {
        while account.cycles < allowance {
            let extremes = layer.extremes();
            let survey = Survey {
                levels: model.classes.levels(&extremes),
                violation: model.classes.violation(&extremes),
                target,
            };
            if survey.violation <= target {
                break;
            }
            account.check()?;
            self.round(model, account, layer, &survey)?;
        }
        Ok(())
    }

    fn apply(&mut self, model: &Model, layer: &mut Layer, changes: Vec<Change>) -> Vec<Change> {
        layer.apply(model, changes, &mut self.caches)
    }

    fn precision(&self) -> Vec<f64> {
        self.caches.iter().map(Cache::precision).collect()
    }

    fn is_single(&self) -> bool {
        size_of::<T>() == 4
    }
}

impl<T: Real> Rounds<T> {
    /// `None` if a kernel is out of the range of `T`.
    pub fn new(model: &Model, memory: usize) -> Option<Self> {
        let caches = model.grams.iter().map(|gram| Cache::new(gram, memory / model.grams.len()));
        Some(Rounds { caches: caches.collect::<Option<_>>()?, block: Block::new() })
    }

    fn column_cost(&self) -> f64 {
        self.caches.iter().map(Cache::column_cost).sum()
    }

    fn round(
        &mut self,
        model: &mut Model,
        account: &mut Account,
        layer: &mut Layer,
        survey: &Survey,
    ) -> Result<(), Status> {
        let size = (layer.free as f64 * 0.2).clamp(512.0, 1280.0) as usize;
        let (method, places) = self.plan(model, account, layer, survey, size);
        let (changes, before) = (layer.snapshot(model, &places), account.cycles);
        let result = match method {
            Method::Layer { share } => {
                self.descend(model, account, layer, &places, (share * survey.violation).max(0.8 * survey.target))
            }
            Method::Newton => {
                let outcome =
                    newton::minimise(model, layer, &places, &survey.levels, std::mem::take(&mut account.crawl));
                account.record(outcome)
            }
            Method::Block => {
                let share = if places.len() == layer.len() { 1e-4 } else { 0.1 };
                let target = (share * survey.violation).max(0.8 * survey.target);
                let limit =
                    ((10.0 * places.len().max(64) as f64) as u64).min(account.step_limit - account.progress.steps);
                self.block.load(model, layer, &places, survey, &mut self.caches);
                account.record(steps::minimise(&mut self.block, model, target, limit))
            }
        };

        let changed = self.apply(model, layer, changes);
        account.cycles += changed.len() as f64 * self.column_cost() + 10.0 * layer.len() as f64;
        if method == Method::Block {
            let mut free: Vec<Change> =
                changed.iter().copied().filter(|change| layer.is_free(change.0 as usize)).collect();
            // Steps that end at a bound are not crawling, however many it takes.
            account.crawl += ((free.len() + 1) as f64 / (changed.len() + 1) as f64).powi(2) * (account.cycles - before);
            free.retain(|change| layer.recent.binary_search(&change.0).is_err());
            layer.recent = select::largest(&free, (0.3 * size as f64) as usize);
        }
        result
    }

    /// Chooses a round's method and variables.
    fn plan(
        &mut self,
        model: &Model,
        account: &Account,
        layer: &Layer,
        survey: &Survey,
        size: usize,
    ) -> (Method, Vec<u32>) {
        if let Some(places) = self.newton_set(account, layer, survey) {
            return (Method::Newton, places);
        } else if layer.len() <= size {
            return (Method::Block, (0..layer.len() as u32).collect());
        }
        let most = size.max((0.5 * layer.len() as f64) as usize);
        if let Some(active) = select::active(layer, &survey.levels, survey.violation, most) {
            (if active.len() <= size { Method::Block } else { Method::Layer { share: 0.07 } }, active)
        } else if layer.untouched && layer.len() > 8 * size {
            (Method::Layer { share: 0.2 }, select::pilot(layer))
        } else {
            (Method::Block, self.working_set(model, layer, survey, size))
        }
    }

    /// Violating variables, some of the last working set, and what else makes them easier to move.
    fn working_set(&mut self, model: &Model, layer: &Layer, survey: &Survey, size: usize) -> Vec<u32> {
        let mut kept = layer.recent.clone();
        let local = (0.45 * size as f64) as usize;
        if let Some(term) = layer.widest_term().filter(|_| layer.free > 2 * size && local > 0) {
            // The slowest errors are differences between near neighbours, which cancel only if both can move.
            let (gram, seeds) =
                (model.terms[term].gram, select::violators(layer, &survey.levels, survey.violation, 48, &[]));
            let seed = seeds[select::hash(survey.violation.to_bits() as u32) as usize / 16 % seeds.len()];
            let column = self.caches[gram].product(&[(layer.rows[gram][seed as usize], 1.0)]);
            kept.extend(select::nearest(layer, |k| column[layer.rows[gram][k] as usize], local));
        }
        let places = select::violators(layer, &survey.levels, survey.violation, size, &kept);
        match layer.widest_term().filter(|_| model.terms.len() > 1) {
            Some(term) => select::with_siblings(layer, &layer.rows[model.terms[term].gram], &places),
            None => places,
        }
    }

    /// Works on a layer of fewer variables until it reaches `target`, or catching up would cost little beside that.
    fn descend(
        &mut self,
        model: &mut Model,
        account: &mut Account,
        parent: &Layer,
        places: &[u32],
        target: f64,
    ) -> Result<(), Status> {
        let allowance = account.cycles + 10.0 * places.len() as f64 * self.column_cost() + 1e7;
        let mut layer = parent.narrow(model, places, &mut self.caches);
        let result = self.run(model, account, &mut layer, target, allowance);
        self.caches.iter_mut().for_each(Cache::pop);
        result
    }

    /// The variables for Newton steps, once small steps have crawled for longer than those would take.
    fn newton_set(&self, account: &Account, layer: &Layer, survey: &Survey) -> Option<Vec<u32>> {
        let most = (account.options.memory / 32).isqrt().clamp(1024, 8192);
        let count = layer.free.min(most);
        let size = layer.len().min(count + (count / 8).max(32));
        if account.crawl < 3.0 * (newton::cost(size) + size as f64 * self.column_cost()) {
            return None;
        }
        let mut free: Vec<u32> = (0..layer.len() as u32).filter(|&k| layer.is_free(k as usize)).collect();
        // If there are too many, a different part of them each time.
        free.sort_by_key(|&k| select::hash(k ^ account.progress.steps as u32));
        free.truncate(most);
        Some(select::violators(layer, &survey.levels, survey.violation, size, &free))
    }
}
