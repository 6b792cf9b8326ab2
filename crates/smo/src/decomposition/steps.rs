//! The inner solver: steps in two or a few variables of a [`Block`].

use fearless_simd::{dispatch, prelude::*};
use svmfp_kernel::simd::{Real, Vector, level, load, store};

use super::account::Outcome;
use super::block::{Block, FAR, MAX_SEGMENTS, finite};
use super::model::{Member, Model};

use crate::classes::{Extremes, slope};

/// Steps across classes are on average as steep as the pairs, but much more curved, so they count for less.
const ACROSS: f64 = 0.6;

/// The state of an inner solve.
struct Steps<'a, T> {
    block: &'a mut Block<T>,
    model: &'a mut Model,
    /// Each segment's best slots to raise and to lower, and their gradients.
    best: [[usize; 2]; MAX_SEGMENTS],
    extremes: [Extremes; MAX_SEGMENTS],
    /// The step, as weights on slots and on the model's variables.
    direction: Vec<Member>,
    members: Vec<Member>,
    /// The columns of the Hessian that the gradient lacks, with their multiples.
    moves: Vec<(usize, T)>,
}

/// Steps until the violation is at most `tolerance`, or `limit` steps are taken.
pub fn minimise<T: Real>(block: &mut Block<T>, model: &mut Model, tolerance: f64, limit: u64) -> Outcome {
    let (tolerance, len) = (tolerance / block.gradient_unit, block.slots.len() as f64);
    let (best, extremes) = ([[0; 2]; MAX_SEGMENTS], [Extremes { rising: FAR, falling: -FAR }; MAX_SEGMENTS]);
    let mut state =
        Steps { block, model, best, extremes, direction: Vec::new(), members: Vec::new(), moves: Vec::new() };
    let (steps, ray) = dispatch!(level(), simd => state.run(simd, tolerance, limit));
    Outcome { steps, ray, cycles: 1e4 + len * len + steps as f64 * (300.0 + 0.5 * len) }
}

impl<T: Real> Steps<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, tolerance: f64, limit: u64) -> (u64, bool) {
        for steps in 0..limit {
            self.update(simd);
            if !self.choose(simd, tolerance, (steps % 2) as usize) {
                return (steps, false);
            }
            let length = self.length();
            if length.is_infinite() || !self.take(length) {
                return (steps, length.is_infinite());
            }
        }
        (limit, false)
    }

    /// Adds the moves to the gradient, and in the same pass finds each segment's extreme slots.
    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S) {
        let Block { slots, segments, gradient, rise, fall, hessian, .. } = &mut *self.block;
        let (gradient, rise, fall, hessian) = (&mut gradient[..slots.len()], &**rise, &**fall, &**hessian);
        for &(column, amount) in self.moves.iter().skip(2) {
            gradient.iter_mut().zip(&hessian[column..]).for_each(|(gradient, &entry)| *gradient += amount * entry);
        }
        let [(first, a), (second, b)] = [0, 1].map(|k| self.moves.get(k).copied().unwrap_or((0, T::of(0.0))));
        let (lanes, beyond) = (Vector::<T, S>::LEN, Vector::<T, S>::splat(simd, T::of(4.0 * FAR)));
        for (segment, range) in segments.iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            let (gradient, rise, fall) = (&mut gradient[range.clone()], &rise[range.clone()], &fall[range.clone()]);
            let (first, second) = (&hessian[first..][range.clone()], &hessian[second..][range.clone()]);
            let (mut least, mut greatest) = (beyond, -beyond);
            for at in (0..gradient.len() / lanes).map(|k| k * lanes) {
                let value =
                    load(simd, second, at).mul_add(b, load(simd, first, at).mul_add(a, load(simd, gradient, at)));
                store(value, gradient, at);
                least = least.min(T::tag(simd, value + load(simd, rise, at), at));
                greatest = greatest.max(T::tag(simd, value + load(simd, fall, at), at));
            }
            let (up, down) =
                (least.reduce_min().index().min(range.len() - 1), greatest.reduce_max().index().min(range.len() - 1));
            self.best[segment] = [range.start + up, range.start + down];
            self.extremes[segment] =
                Extremes { rising: (gradient[up] + rise[up]).into(), falling: (gradient[down] + fall[down]).into() };
        }
    }

    /// Chooses the next direction, unless the violation is within the tolerance. A pair starts from its rising
    /// slot if `side` is 0, and from its falling one if it is 1.
    #[inline(always)]
    fn choose<S: Simd>(&mut self, simd: S, tolerance: f64, side: usize) -> bool {
        let classes = &self.model.classes;
        let (mut pair, mut across, mut most, mut violation) = (0, None, 0.0, 0.0_f64);
        for segment in 0..self.block.segments.len() {
            let mut descent = self.extremes[segment].falling - self.extremes[segment].rising;
            if segment < classes.len() {
                violation = violation.max(descent);
            } else {
                // Joint slots are as much less curved as their variables' stiffest term.
                let joint = self.best[segment][0];
                let part = self.block.slots[joint].parts.map_or(joint, |parts| parts.0);
                descent *= (self.block.diagonal[part].into() / self.block.diagonal[joint].into()).min(1e6).sqrt();
            }
            if descent > most {
                (pair, most) = (segment, descent);
            }
        }
        for step in &classes.steps[classes.len()..] {
            let descent = -slope(step, &self.extremes);
            violation = violation.max(descent);
            if ACROSS * descent > most {
                (across, most) = (Some(step), ACROSS * descent);
            }
        }
        self.direction.clear();
        if let Some(step) = across {
            self.direction
                .extend(step.iter().map(|&(class, weight)| (self.best[class][usize::from(weight < 0.0)], weight)));
        } else if violation > tolerance {
            let (anchor, sign) = (self.best[pair][side], if side == 0 { 1.0 } else { -1.0 });
            let partner = self.partner(simd, pair, anchor, sign).unwrap_or(self.best[pair][1 - side]);
            self.direction.extend([(anchor, sign), (partner, -sign)]);
        }
        violation > tolerance
    }

    /// The slot of the segment that gains most by moving against `anchor`, which moves in the direction of `sign`.
    #[inline(always)]
    fn partner<S: Simd>(&self, simd: S, segment: usize, anchor: usize, sign: f64) -> Option<usize> {
        let (block, lanes) = (&*self.block, Vector::<T, S>::LEN);
        let (range, column) = (block.segments[segment].clone(), &block.hessian[anchor * block.stride..]);
        let (level, own) = (T::of(self.extremes[segment].towards(sign)), column[anchor]);
        let barrier = &(if sign > 0.0 { &block.fall } else { &block.rise })[range.clone()];
        let (gradient, diagonal, column) =
            (&block.gradient[range.clone()], &block.diagonal[range.clone()], &column[range.clone()]);
        let mut best = Vector::<T, S>::splat(simd, T::of(0.0));
        for at in (0..gradient.len() / lanes).map(|k| k * lanes) {
            let descent = ((load(simd, gradient, at) + load(simd, barrier, at) - level) * T::of(sign)).max(T::of(0.0));
            let curvature = load(simd, column, at).mul_add(T::of(-2.0), load(simd, diagonal, at) + own);
            let gain = descent * descent * curvature.max(T::of(T::EPSILON)).approximate_recip();
            best = best.max(T::tag(simd, gain.min(T::of(FAR)), at));
        }
        let best = best.reduce_max();
        (best > T::of(1e-30)).then(|| range.start + best.index())
    }

    /// The best length for the direction; infinite along a ray whose curvature is lost in rounding.
    #[inline(always)]
    fn length(&mut self) -> f64 {
        let (block, direction) = (&*self.block, &self.direction);
        let (mut slope, mut curvature, mut noise) = (0.0, 0.0, 0.0);
        self.members.clear();
        for &(s, weight) in direction {
            let column = &block.hessian[s * block.stride..];
            slope += weight * block.gradient[s].into();
            curvature += weight * direction.iter().map(|&(other, weight)| weight * column[other].into()).sum::<f64>();
            noise += 2.0 * T::EPSILON * weight * weight * column[s].into();
            self.members.push((block.slots[s].id, weight));
            self.members
                .extend(block.slots[s].parts.map(|(_, second, ratio)| (block.slots[second].id, weight * ratio)));
        }
        if let (Some(_), &[(a, weight), (b, _)]) = (&self.model.problem.curve, &direction[..]) {
            // A variable on a sharp curve would take over its partner's extreme gradient, so it goes only halfway.
            let (rising, falling) = if weight > 0.0 { (a, b) } else { (b, a) };
            let full = slope + (block.rise[rising] - block.fall[falling]).into();
            let (a, b): (f64, f64) = (block.diagonal[a].into(), block.diagonal[b].into());
            slope -= if direction[0].1 == -direction[1].1 && a + b > 0.0 {
                0.5 * ((a - b) / (a + b)).powi(4) * full
            } else {
                0.0
            };
        }
        slope += direction.iter().map(|&(s, weight)| weight * block.slots[s].start).sum::<f64>();
        let room = self.members.iter().map(|&member| self.model.room(member)).fold(f64::INFINITY, f64::min);
        let flat = room.is_infinite()
            && curvature <= noise
            && self.members.iter().all(|member| self.model.quadratic(member.0) == 0.0);
        let curvature = if flat { 0.0 } else { curvature.max(noise) };
        self.model.line_search(&self.members, slope * block.gradient_unit, curvature * block.hessian_unit, room)
    }

    /// Moves the point, and says whether anything changed.
    #[inline(always)]
    fn take(&mut self, length: f64) -> bool {
        let (block, model, mut members) = (&mut *self.block, &mut *self.model, self.members.iter());
        self.moves.clear();
        for &(s, _) in &self.direction {
            let slot = block.slots[s];
            let old = model.z[slot.id];
            for &member in members.by_ref().take(1 + usize::from(slot.parts.is_some())) {
                model.z[member.0] = model.after(member, length);
            }
            block.refresh(model, s);
            for related in slot
                .parts
                .map_or([slot.joint, None], |(first, second, _)| [Some(first), Some(second)])
                .into_iter()
                .flatten()
            {
                block.refresh(model, related);
            }
            if model.z[slot.id] != old {
                self.moves.push((
                    s * block.stride,
                    finite((model.z[slot.id] - old) * (block.hessian_unit / block.gradient_unit)),
                ));
            }
        }
        !self.moves.is_empty()
    }
}
