//! The search without a grid: a pattern search on a lattice of quarter octaves.
//!
//! The first dimension is the parameter that moves the solution along its path: ν over its computed range where the
//! model has one. Its values are cheap, since they share warm starts, so every move in another dimension tries several.

use super::validate::Validator;
use super::{Point, Trial};
use crate::error::refuse;
use crate::tasks::in_turn;
use crate::{Error, Form, Job, Kernel, Result, Training, significant};
use std::collections::BTreeMap;
use svmfp_lang::Parameter;

/// The steps of the lattice that double a value.
const OCTAVE: i32 = 4;
/// The stride of the opening round, and those of the rounds around the best point.
const OPENING: i32 = 3 * OCTAVE;
const STRIDES: [i32; 3] = [2 * OCTAVE, OCTAVE, OCTAVE / 2];
/// The values of the first dimension in the opening round.
const SWEEP: i32 = 6;
/// The share of a score's standard error that a round must gain to be repeated.
const GAIN: f64 = 0.1;
/// The steps for each row that finding the lower end of ν may take.
const EFFORT: u64 = 30;

/// A setting whose value at step k is `floor + unit · 2^(k / OCTAVE)`.
struct Dimension {
    name: String,
    floor: f64,
    unit: f64,
    steps: (i32, i32),
}

impl Dimension {
    fn setting(&self, step: i32) -> (String, String) {
        let offset = self.unit * (f64::from(step) / f64::from(OCTAVE)).exp2();
        let offset: f64 = significant(offset, 3).parse().unwrap_or(offset);
        (self.name.clone(), significant(self.floor + offset, 12))
    }

    /// A parameter around its default. One that is confined to an interval and is no share, such as a quantile's level,
    /// says what is to be learnt, and is left alone.
    fn of_parameter(job: &Job, parameter: &Parameter) -> Option<Dimension> {
        let (range, name) = (parameter.range.closure(), parameter.name.to_string());
        if range.high.is_finite() {
            let (floor, unit) = (range.low, 0.9 * (range.high - range.low));
            return (job.is_share(&name) && unit.is_finite()).then_some(Dimension {
                name,
                floor,
                unit,
                steps: (-6 * OCTAVE, 0),
            });
        }
        let floor = if range.low.is_finite() { range.low } else { 0.0 };
        let unit = parameter.default_value().map(|value| value - floor).filter(|unit| *unit != 0.0).unwrap_or(1.0);
        Some(Dimension { name, floor, unit, steps: (-16 * OCTAVE, 16 * OCTAVE) })
    }

    fn of_kernel((input, kernel): (String, Kernel)) -> Option<Dimension> {
        let gamma = kernel.gamma()?;
        Some(Dimension { name: format!("{input}.gamma"), floor: 0.0, unit: gamma, steps: (-9 * OCTAVE, 9 * OCTAVE) })
    }
}

/// The job that has ν as a parameter, and ν's name, if ν can lead the search.
fn with_share(job: &Job) -> Option<(Job, String)> {
    let is_free = job.settings().set.iter().all(|own| own.0.contains('.') || !job.leads(&own.0));
    let classifies = job.model().problem().prediction.as_ref()?.classifies;
    job.plan.family().filter(|route| route.can_vanish && is_free && classifies)?;
    let job = job.with(&[], |settings| settings.form = settings.form.or(Some(Form::Nu))).ok()?;
    let name = job.settable().iter().find(|own| job.is_share(&own.name))?.name.to_string();
    (job.form() == Form::Nu).then_some((job, name))
}

/// The values of ν that are worth searching.
#[derive(Clone, Copy)]
struct Usable {
    /// The lowest that refining may reach. It is below `low` if the solution is not known to stop changing there.
    floor: f64,
    low: f64,
    high: f64,
}

fn usable(mut training: Training, name: &str) -> Result<Option<Usable>> {
    let bounds = match training.rough_bounds(EFFORT) {
        Ok(bounds) => bounds,
        Err(Error::Unsolved(report)) if report.was_stopped() => return Err(Error::Unsolved(report)),
        Err(_) => return Ok(None),
    };
    // Each fold has ends of its own, a little away from those of all the rows.
    let extent = bounds.parameters.get(name).copied().unwrap_or_default();
    let (zero, high) = (1.05 * extent.zero.unwrap_or(0.0), 0.9 * extent.max.unwrap_or(0.0));
    let low = extent.min.unwrap_or(0.0).max(zero);
    let floor = match (bounds.complete, training.subproblems.len()) {
        (true, 1) => low,
        (true, _) => zero,
        (false, _) => 0.0,
    };
    Ok((low < high).then_some(Usable { floor, low, high }))
}

struct Explorer<'a> {
    validator: &'a Validator<'a>,
    whole: Training,
    dimensions: Vec<Dimension>,
    /// If ν leads: its job, and its range under the kernels that prediction uses. The privileged kernel and
    /// SVM+'s gamma do not move its lower end.
    share: Option<(Job, BTreeMap<Point, Option<Usable>>)>,
    trials: Vec<(Vec<i32>, Trial)>,
}

impl<'a> Explorer<'a> {
    fn new(validator: &'a Validator<'a>, whole: Training) -> Result<Self> {
        let (job, mut share, mut dimensions) = (validator.job, None, Vec::new());
        if let Some((own, name)) = with_share(job)
            && let Some(range) = usable(whole.under(own.clone()), &name)?
        {
            dimensions.push(Dimension { name, floor: 0.0, unit: range.high, steps: (-9 * OCTAVE, 0) });
            share = Some((own, range));
        }
        let is_taken = |name: &str| share.is_some() && job.leads(name);
        let parameters = job.settable().iter().filter(|own| !is_taken(&own.name));
        dimensions.extend(parameters.filter_map(|own| Dimension::of_parameter(job, own)));
        dimensions.sort_by_key(|own| !job.leads(&own.name));
        dimensions.extend(whole.kernels().into_iter().filter_map(Dimension::of_kernel));
        dimensions.retain(|own| !job.is_set(&own.name));
        if dimensions.is_empty() {
            refuse!("{} has no setting left to search; name the values to try with `--grid`", job.model().name());
        }
        let mut explorer = Explorer { validator, whole, dimensions, share: None, trials: Vec::new() };
        let centre = explorer.deciding(&vec![0; explorer.dimensions.len()]);
        explorer.share = share.map(|(job, range)| (job, [(centre, Some(range))].into()));
        let point = explorer.point(&vec![0; explorer.dimensions.len()]);
        job.with(&point, |_| {})?.check_complete()?;
        Ok(explorer)
    }

    fn point(&self, steps: &[i32]) -> Point {
        self.dimensions.iter().zip(steps).map(|(dimension, &step)| dimension.setting(step)).collect()
    }

    /// The settings of the kernels that prediction uses.
    fn deciding(&self, steps: &[i32]) -> Point {
        let prediction = self.validator.job.model().problem().prediction.as_ref();
        let decides = |(input, _): (&str, &str)| prediction.is_some_and(|own| own.value.mentions(input));
        self.point(steps).into_iter().filter(|own| own.0.split_once('.').is_some_and(decides)).collect()
    }

    /// Computes the lower end of ν for the kernels that are new among these places.
    fn find_ends(&mut self, places: &[Vec<i32>]) -> Result<()> {
        let Some((job, known)) = &self.share else { return Ok(()) };
        let mut new: Vec<_> =
            places.iter().map(|own| self.deciding(own)).filter(|own| !known.contains_key(own)).collect();
        new.sort();
        new.dedup();
        let (name, memory) = (&self.dimensions[0].name, job.settings().budget() / new.len().max(1));
        let whole = &self.whole;
        let under = |job| whole.with_kernels_of(job);
        let ranges = in_turn(new.len(), |at| {
            usable(under(job.with(&new[at], |settings| settings.memory = Some(memory))?), name)
        })?;
        if let Some((_, known)) = &mut self.share {
            known.extend(new.into_iter().zip(ranges));
        }
        Ok(())
    }

    /// The steps of the first dimension at a place: the lowest allowed, the lowest of the opening round, the highest.
    fn span(&self, place: &[i32]) -> (i32, i32, i32) {
        let Dimension { unit, steps: (low, high), .. } = self.dimensions[0];
        let step = |share: f64| ((f64::from(OCTAVE) * (share / unit).log2()).ceil() as i32).clamp(low, high);
        match self.share.as_ref().and_then(|(_, known)| known.get(&self.deciding(place))) {
            Some(Some(range)) => (step(range.floor), step(range.low), high),
            Some(None) => (high, high, high),
            None => (low, low, high),
        }
    }

    /// A place, and those a stride from it in each dimension but the first.
    fn around(&self, centre: &[i32], stride: i32) -> Vec<Vec<i32>> {
        let mut places = vec![centre.to_vec()];
        for (at, Dimension { steps: (low, high), .. }) in self.dimensions.iter().enumerate().skip(1) {
            for step in [centre[at] - stride, centre[at] + stride] {
                places.push([&centre[..at], &[step.clamp(*low, *high)], &centre[at + 1..]].concat());
            }
        }
        places
    }

    /// Tries some steps of the first dimension at each place, as far as they are new and the budget goes.
    fn try_at(&mut self, places: &[Vec<i32>], steps: impl Fn((i32, i32)) -> Vec<i32>) -> Result<()> {
        let left = self.validator.limit - self.trials.len();
        let places = &places[..places.len().min(left)];
        self.find_ends(places)?;
        let mut new: Vec<Vec<i32>> = Vec::new();
        for place in places {
            let (floor, low, high) = self.span(place);
            for step in steps((low, high)) {
                let place = [&[step.clamp(floor, high)], &place[1..]].concat();
                if !new.contains(&place) && self.trials.iter().all(|own| own.0 != place) && new.len() < left {
                    new.push(place);
                }
            }
        }
        if !new.is_empty() {
            let trials = self.validator.run(new.iter().map(|place| self.point(place)).collect())?;
            self.trials.extend(new.into_iter().zip(trials));
        }
        Ok(())
    }

    /// The first of the best trials, with its place. There is one after the opening round.
    fn best(&self) -> (Vec<i32>, Trial) {
        let loss = |trial: &Trial| trial.loss(self.validator.metric);
        self.trials
            .iter()
            .reduce(|best, own| if loss(&own.1) < loss(&best.1) { own } else { best })
            .cloned()
            .expect("a budget allows one trial")
    }

    /// Tries the best place's neighbours, and says whether one is better by more than a sliver of the noise.
    fn improve(&mut self, stride: i32) -> Result<bool> {
        let ((centre, before), metric) = (self.best(), self.validator.metric);
        let along = if self.share.is_some() { stride / 2 } else { stride };
        self.try_at(&self.around(&centre, stride), |_| vec![centre[0], centre[0] + along, centre[0] - along])?;
        let noise = before.deviation().map_or(0.0, |deviation| deviation / (before.scores.len() as f64).sqrt());
        Ok(f64::from(before.loss(metric) - self.best().1.loss(metric)) > GAIN * noise)
    }
}

/// Every trial of a search, in the order in which they were made.
pub fn search(validator: &Validator, whole: Training) -> Result<Vec<Trial>> {
    let mut explorer = Explorer::new(validator, whole)?;
    let opening = explorer.around(&vec![0; explorer.dimensions.len()], OPENING);
    let count = (validator.limit / opening.len()).clamp(1, SWEEP as usize) as i32;
    explorer.try_at(&opening, |(low, high)| {
        // ν runs down from its top; any other setting runs up from two strides below its default.
        let (from, to) = if high == 0 { (high, low) } else { (-2 * STRIDES[0], 3 * STRIDES[0]) };
        let step = |at: i32| if count == 1 { from.midpoint(to) } else { from + (to - from) * at / (count - 1) };
        (0..count).map(step).collect()
    })?;
    for stride in STRIDES {
        while explorer.improve(stride)? {}
    }
    Ok(explorer.trials.into_iter().map(|own| own.1).collect())
}
