//! The inner solver: steps in two or a few variables, on the dense Hessian of a working set.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use svmfp_kernel::simd::{Real, Vector, level, load, store};
use svmfp_kernel::{Buffer, Cache, PANEL};

use super::layer::Layer;
use super::model::{Member, Model};
use super::rounds::Outcome;
use crate::classes::{Extremes, MAX_CLASSES, slope};

/// Each class's slots are padded to a multiple of the widest vector.
const LANES: usize = 16;
/// Stands for infinity, which has no room for a tag.
const FAR: f64 = 1e30;

/// A working set's subproblem. Gradients are relative to their class's level, in units of the violation at the
/// start, so that `T` loses little; the point itself stays in `f64`.
pub struct Block<T> {
    ids: Vec<usize>,
    segments: Vec<Range<usize>>,
    gradient: Buffer<T>,
    rise: Buffer<T>,
    fall: Buffer<T>,
    /// The Hessian's diagonal, with the curves.
    diagonal: Buffer<T>,
    /// The Hessian without the curves, by columns that are `stride` apart.
    hessian: Buffer<T>,
    stride: usize,
    gradient_unit: f64,
    hessian_unit: f64,
}

fn reserve<T: Real>(buffer: &mut Buffer<T>, len: usize) {
    if buffer.len() < len {
        *buffer = Buffer::new(len + len / 4);
    }
}

fn finite<T: Real>(value: f64) -> T {
    T::of(value.clamp(-FAR, FAR))
}

impl<T: Real> Block<T> {
    pub fn new() -> Self {
        let empty = || Buffer::new(0);
        Block {
            ids: Vec::new(),
            segments: Vec::new(),
            gradient: empty(),
            rise: empty(),
            fall: empty(),
            diagonal: empty(),
            hessian: empty(),
            stride: 0,
            gradient_unit: 1.0,
            hessian_unit: 1.0,
        }
    }

    /// Sets up the subproblem in the variables at the sorted `places`.
    pub fn load(
        &mut self,
        model: &Model,
        layer: &Layer,
        places: &[u32],
        (levels, violation): (&[f64], f64),
        caches: &mut [Cache<T>],
    ) {
        let (mut slots, mut real) = (Vec::new(), Vec::new());
        self.segments.clear();
        for range in layer.classes() {
            let (start, members) = (slots.len(), places.iter().filter(|&&k| range.contains(&(k as usize))));
            slots.extend(members);
            real.push(slots.len());
            slots.resize(slots.len().next_multiple_of(LANES), slots.last().copied().unwrap_or(0));
            self.segments.push(start..slots.len());
        }
        let len = slots.len();
        self.ids = slots.iter().map(|&place| layer.id(place)).collect();
        self.load_hessian(model, layer, &slots, caches);
        self.gradient_unit = violation;
        [&mut self.gradient, &mut self.rise, &mut self.fall, &mut self.diagonal]
            .into_iter()
            .for_each(|vector| reserve(vector, len));
        let (gradient, diagonal, rise, fall) =
            (&mut *self.gradient, &mut *self.diagonal, &mut *self.rise, &mut *self.fall);
        for (class, segment) in self.segments.iter().enumerate() {
            for slot in segment.clone() {
                let (k, id) = (slots[slot] as usize, self.ids[slot]);
                gradient[slot] =
                    T::of(((layer.gradient[k] - levels[class]) / violation).clamp(-1e-6 * FAR, 1e-6 * FAR));
                diagonal[slot] = self.hessian[slot * self.stride + slot]
                    + finite::<T>(model.curve(id, model.z[id])[2] / self.hessian_unit);
                let barriers = if slot < real[class] {
                    [layer.rise[k], layer.fall[k]]
                } else {
                    [f64::INFINITY, f64::NEG_INFINITY]
                };
                [rise[slot], fall[slot]] = barriers.map(|barrier| finite(barrier / violation));
            }
        }
    }

    fn load_hessian(&mut self, model: &Model, layer: &Layer, slots: &[u32], caches: &mut [Cache<T>]) {
        let len = slots.len();
        // An odd number of strips spreads a row over the sets of the processor's cache.
        self.stride = (len.div_ceil(PANEL) | 1) * PANEL;
        self.hessian_unit = self.ids.iter().map(|&id| model.diagonal(id)).fold(1e-100, f64::max);
        reserve(&mut self.hessian, len * self.stride);
        let hessian = &mut self.hessian[..len * self.stride];
        let span = |t: usize| {
            let involved = |&k: &u32| layer.coefficients[t][k as usize] != 0.0;
            Some((t, slots.iter().position(involved)? / PANEL * PANEL..slots.iter().rposition(involved)? + 1))
        };
        let mut spans: Vec<_> = (0..model.terms.len()).filter_map(span).collect();
        // The widest term goes first and writes everything, so that nothing has to be cleared.
        spans.sort_by_key(|(_, span)| len - span.len());
        match spans.first_mut() {
            Some((_, span)) => *span = 0..len,
            None => hessian.fill(T::of(0.0)),
        }
        for (index, (t, span)) in spans.into_iter().enumerate() {
            let (gram, root) = (model.terms[t].gram, (model.weight(t) / self.hessian_unit).sqrt());
            let rows: Vec<u32> = slots[span.clone()].iter().map(|&k| layer.rows[gram][k as usize]).collect();
            let mut scales: Vec<T> =
                slots[span.clone()].iter().map(|&k| finite(root * layer.coefficients[t][k as usize])).collect();
            scales.resize(scales.len().next_multiple_of(PANEL), T::of(0.0));
            let columns =
                hessian.chunks_mut(self.stride).skip(span.start).map(|column| column[span.start..].as_chunks_mut().0);
            caches[gram].block(&rows, scales.as_chunks().0, index == 0, columns);
        }
        for (slot, &id) in self.ids.iter().enumerate() {
            hessian[slot * self.stride + slot] += T::of(model.quadratic(id) / self.hessian_unit);
        }
    }

    /// Steps until the violation is at most `tolerance`, or `limit` steps are taken.
    pub fn solve(&mut self, model: &mut Model, tolerance: f64, limit: u64) -> Outcome {
        let (steps, ray) =
            dispatch!(level(), simd => self.solve_with(simd, model, tolerance / self.gradient_unit, limit));
        let len = self.ids.len() as f64;
        Outcome { steps, ray, cycles: 1e4 + len * len + steps as f64 * (300.0 + 0.5 * len) }
    }

    #[inline(always)]
    fn solve_with<S: Simd>(&mut self, simd: S, model: &mut Model, tolerance: f64, limit: u64) -> (u64, bool) {
        let mut found =
            Found { slots: [[0; 2]; MAX_CLASSES], extremes: [Extremes { rising: FAR, falling: -FAR }; MAX_CLASSES] };
        let (mut direction, mut members, mut moves) = (Vec::new(), Vec::new(), Vec::new());
        for steps in 0..limit {
            self.update(simd, &moves, &mut found);
            if !self.choose(simd, model, &found, tolerance, &mut direction) {
                return (steps, false);
            }
            members.clear();
            members.extend(direction.iter().map(|&(slot, weight)| (self.ids[slot], weight)));
            let (curvature, noise) = self.curvature(&direction);
            let slope: f64 = direction.iter().map(|&(slot, weight)| weight * self.gradient[slot].into()).sum();
            let room = members.iter().map(|&member| model.room(member)).fold(f64::INFINITY, f64::min);
            let curvature = if room.is_infinite() && curvature <= noise { 0.0 } else { curvature.max(noise) };
            let length = model.line_search(&members, slope * self.gradient_unit, curvature * self.hessian_unit, room);
            if length.is_infinite() || !self.take(model, &direction, length, &mut moves) {
                return (steps, length.is_infinite());
            }
        }
        (limit, false)
    }

    /// Moves the point, lists the columns to add to the gradient, and says whether anything changed.
    #[inline(always)]
    fn take(&mut self, model: &mut Model, direction: &[Member], length: f64, moves: &mut Vec<(usize, T)>) -> bool {
        moves.clear();
        let inverse = self.gradient_unit.recip();
        for &(slot, weight) in direction {
            let id = self.ids[slot];
            let (old, new) = (model.z[id], model.after((id, weight), length));
            model.z[id] = new;
            let (rise, fall) = model.barriers(id);
            (self.rise[slot], self.fall[slot]) = (finite(rise * inverse), finite(fall * inverse));
            if model.problem.curve.is_some() {
                self.diagonal[slot] =
                    self.hessian[slot * self.stride + slot] + finite::<T>(model.curve(id, new)[2] / self.hessian_unit);
            }
            if new != old {
                moves.push((slot * self.stride, finite((new - old) * self.hessian_unit * inverse)));
            }
        }
        !moves.is_empty()
    }

    /// Sets `direction` to the slots and weights of the next step, unless the violation is within the tolerance.
    #[inline(always)]
    fn choose<S: Simd>(
        &mut self,
        simd: S,
        model: &Model,
        found: &Found,
        tolerance: f64,
        direction: &mut Vec<Member>,
    ) -> bool {
        let (mut best, mut steepest, mut violation) = (0, 0.0, 0.0_f64);
        for (index, step) in model.classes.steps.iter().enumerate() {
            let descent = -slope(step, &found.extremes);
            // Steps across classes are as steep as the pairs on average, but much more curved.
            let merit = if index < self.segments.len() { descent } else { descent * 0.8 };
            violation = violation.max(descent);
            if merit > steepest {
                (best, steepest) = (index, merit);
            }
        }
        if violation <= tolerance {
            return false;
        }
        direction.clear();
        direction.extend(
            model.classes.steps[best]
                .iter()
                .map(|&(class, weight)| (found.slots[class][usize::from(weight < 0.0)], weight)),
        );
        if best < self.segments.len() {
            direction[1].0 = self.partner(simd, direction[0].0, best).unwrap_or(direction[1].0);
        }
        true
    }

    /// The variable of the class whose fall gains most together with the rise of `anchor`.
    #[inline(always)]
    fn partner<S: Simd>(&self, simd: S, anchor: usize, class: usize) -> Option<usize> {
        let (column, range) = (anchor * self.stride, self.segments[class].clone());
        let (level, own) = (self.gradient[anchor] + self.rise[anchor], self.diagonal[anchor]);
        let (gradient, fall) = (&self.gradient[range.clone()], &self.fall[range.clone()]);
        let (diagonal, column) = (&self.diagonal[range.clone()], &self.hessian[column..][range.clone()]);
        let mut best = Vector::<T, S>::splat(simd, T::of(0.0));
        for at in (0..gradient.len() / Vector::<T, S>::LEN).map(|k| k * Vector::<T, S>::LEN) {
            let descent = (load(simd, gradient, at) + load(simd, fall, at) - level).max(T::of(0.0));
            let curvature = load(simd, column, at).mul_add(T::of(-2.0), load(simd, diagonal, at) + own);
            let gain = descent * descent * curvature.max(T::of(T::EPSILON)).approximate_recip();
            best = best.max(T::tag(simd, gain.min(T::of(FAR)), at));
        }
        let best = best.reduce_max();
        (best > T::of(1e-30)).then(|| range.start + best.index())
    }

    /// The curvature along a direction without the curves, and its rounding error.
    #[inline(always)]
    fn curvature(&self, direction: &[Member]) -> (f64, f64) {
        let (mut curvature, mut size) = (0.0, 0.0);
        for &(slot, weight) in direction {
            let column = &self.hessian[slot * self.stride..];
            curvature += weight * direction.iter().map(|&(other, weight)| weight * column[other].into()).sum::<f64>();
            size += weight * weight * column[slot].into();
        }
        (curvature, 2.0 * T::EPSILON * size)
    }

    /// Adds the moved columns to the gradient, and in the same pass finds each class's extreme variables.
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, moves: &[(usize, T)], found: &mut Found) {
        let (len, lanes) = (self.ids.len(), Vector::<T, S>::LEN);
        let (gradient, columns) = (&mut self.gradient[..len], &*self.hessian);
        for &(column, amount) in moves.iter().skip(2) {
            gradient.iter_mut().zip(&columns[column..]).for_each(|(gradient, &entry)| *gradient += amount * entry);
        }
        let [(first, a), (second, b)] = [0, 1].map(|k| moves.get(k).copied().unwrap_or((0, T::of(0.0))));
        for (class, range) in self.segments.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            let (gradient, rise, fall) =
                (&mut gradient[range.clone()], &self.rise[range.clone()], &self.fall[range.clone()]);
            let (first, second) = (&columns[first..][range.clone()], &columns[second..][range.clone()]);
            let (mut least, mut greatest) =
                (Vector::<T, S>::splat(simd, T::of(4.0 * FAR)), Vector::<T, S>::splat(simd, T::of(-4.0 * FAR)));
            for at in (0..gradient.len() / lanes).map(|k| k * lanes) {
                let value =
                    load(simd, second, at).mul_add(b, load(simd, first, at).mul_add(a, load(simd, gradient, at)));
                store(value, gradient, at);
                least = least.min(T::tag(simd, value + load(simd, rise, at), at));
                greatest = greatest.max(T::tag(simd, value + load(simd, fall, at), at));
            }
            let (up, down) =
                (least.reduce_min().index().min(range.len() - 1), greatest.reduce_max().index().min(range.len() - 1));
            found.slots[class] = [range.start + up, range.start + down];
            found.extremes[class] =
                Extremes { rising: (gradient[up] + rise[up]).into(), falling: (gradient[down] + fall[down]).into() };
        }
    }
}

/// Each class's best slots to raise and to lower, and their gradients.
struct Found {
    slots: [[usize; 2]; MAX_CLASSES],
    extremes: [Extremes; MAX_CLASSES],
}
