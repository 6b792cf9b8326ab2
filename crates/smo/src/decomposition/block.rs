//! A working set's subproblem, with its dense Hessian.

use std::ops::Range;

use svmfp_kernel::simd::Real;
use svmfp_kernel::{Buffer, Cache, PANEL};

use super::layer::{Layer, Survey};
use super::model::Model;

use crate::classes::MAX_CLASSES;

/// Each segment is padded to a multiple of the widest vector.
const LANES: usize = 16;
/// Stands for infinity, which has no room for a tag.
pub const FAR: f64 = 1e30;
/// The most segments: one for each class, and as many of joint slots.
pub const MAX_SEGMENTS: usize = 2 * MAX_CLASSES;

/// The share of a variable's curvature that one term must have for joint moves to be worth their cost.
const STIFF: f64 = 0.95;

/// What a step can move: one variable, or two of one sample in the ratio that cancels in the stiffest term. Without
/// such joint moves, SVM+ with a heavy correcting term would have to zigzag between α and δ.
#[derive(Clone, Copy)]
pub struct Slot {
    /// The variable's place in the layer, and its number in the model.
    place: usize,
    pub id: usize,
    /// For a joint slot, the slots of its variables, and how far the second moves with the first.
    pub parts: Option<(usize, usize, f64)>,
    /// For a variable's slot, the joint slot that it is part of.
    pub joint: Option<usize>,
    /// With curves, the gradient at the start. It nearly cancels the curve's slope, so it is added to that in `f64`, and
    /// the block's gradient holds only the change.
    pub start: f64,
    padding: bool,
}

/// Gradients are relative to their class's level, in units of the violation at the start, so that `T` loses little.
/// The point itself stays in `f64`, in the model.
pub struct Block<T> {
    pub slots: Vec<Slot>,
    /// The slots of each class, then the joint slots with each column of `E`. Two slots of a segment can offset each other.
    pub segments: Vec<Range<usize>>,
    pub gradient: Buffer<T>,
    /// See [`Model::barriers`].
    pub rise: Buffer<T>,
    pub fall: Buffer<T>,
    /// The Hessian's diagonal, with the curves.
    pub diagonal: Buffer<T>,
    /// The Hessian without the curves, by columns that are `stride` apart.
    pub hessian: Buffer<T>,
    pub stride: usize,
    pub gradient_unit: f64,
    pub hessian_unit: f64,
}

fn reserve<T: Real>(buffer: &mut Buffer<T>, len: usize) {
    if buffer.len() < len {
        *buffer = Buffer::new(len + len / 2);
    }
}

#[inline(always)]
pub fn finite<T: Real>(value: f64) -> T {
    T::of(value.clamp(-FAR, FAR))
}

impl<T: Real> Block<T> {
    pub fn new() -> Self {
        let [gradient, rise, fall, diagonal, hessian] = [(); 5].map(|()| Buffer::new(0));
        let (slots, segments) = (Vec::new(), Vec::new());
        Block {
            slots,
            segments,
            gradient,
            rise,
            fall,
            diagonal,
            hessian,
            stride: 0,
            gradient_unit: 1.0,
            hessian_unit: 1.0,
        }
    }

    /// Sets up the subproblem in the variables at the sorted `places`.
    pub fn load(&mut self, model: &Model, layer: &Layer, places: &[u32], survey: &Survey, caches: &mut [Cache<T>]) {
        (self.slots, self.segments, self.gradient_unit) = (Vec::new(), Vec::new(), survey.violation);
        for range in layer.classes() {
            let members = places.iter().filter(|&&k| range.contains(&(k as usize)));
            self.push_segment(members.map(|&k| Slot {
                place: k as usize,
                id: layer.id(k),
                parts: None,
                joint: None,
                start: 0.0,
                padding: false,
            }));
        }
        self.push_joints(model, layer);
        self.load_hessian(model, layer, caches);
        self.slots.iter().for_each(|slot| model.prefetch(slot.id));
        let len = self.slots.len();
        [&mut self.gradient, &mut self.rise, &mut self.fall, &mut self.diagonal]
            .into_iter()
            .for_each(|vector| reserve(vector, len));
        for (segment, range) in self.segments.clone().into_iter().enumerate() {
            for s in range {
                let Slot { place, parts, padding, .. } = self.slots[s];
                let gradient = match parts {
                    Some((first, second, ratio)) => self.gradient[first].into() + ratio * self.gradient[second].into(),
                    None => (layer.gradient[place] - survey.levels[segment]) / survey.violation,
                };
                let gradient = gradient.clamp(-1e-6 * FAR, 1e-6 * FAR);
                self.slots[s].start = if model.problem.curve.is_some() { gradient } else { 0.0 };
                self.gradient[s] = T::of(gradient - self.slots[s].start);
                self.diagonal[s] = self.hessian[s * self.stride + s];
                (self.rise[s], self.fall[s]) = (T::of(FAR), T::of(-FAR));
                if !padding {
                    self.refresh(model, s);
                }
            }
        }
    }

    /// Updates what depends on the value of a slot's variables.
    #[inline(always)]
    pub fn refresh(&mut self, model: &Model, s: usize) {
        let Slot { id, parts, start, .. } = self.slots[s];
        let (mut rise, mut fall) = model.barriers(id);
        if let Some((_, second, ratio)) = parts {
            let (up, down) = model.barriers(self.slots[second].id);
            (rise, fall) = if ratio > 0.0 { (rise + up, fall + down) } else { (rise - down, fall - up) };
        } else if model.problem.curve.is_some() {
            self.diagonal[s] =
                self.hessian[s * self.stride + s] + finite::<T>(model.curve(id, model.z[id])[2] / self.hessian_unit);
        }
        let inverse = self.gradient_unit.recip();
        (self.rise[s], self.fall[s]) = (finite(rise * inverse + start), finite(fall * inverse + start));
    }

    fn push_segment(&mut self, slots: impl Iterator<Item = Slot>) {
        let start = self.slots.len();
        self.slots.extend(slots);
        if let Some(&last) = self.slots.last() {
            self.slots.resize(self.slots.len().next_multiple_of(LANES), Slot { padding: true, ..last });
        }
        self.segments.push(start..self.slots.len());
    }

    /// Adds a joint slot for two variables of a sample that share a term much stiffer than what remains of them.
    fn push_joints(&mut self, model: &Model, layer: &Layer) {
        if model.terms.len() < 2 || model.problem.curve.is_some() {
            return;
        }
        let eligible = |&s: &usize| !self.slots[s].padding && model.quadratic(self.slots[s].id) == 0.0;
        let key = |s: usize| {
            let (id, stiffness) = (self.slots[s].id, |t| model.stiffness(t, self.slots[s].id));
            let stiffest = (0..model.terms.len()).max_by(|&a, &b| stiffness(a).total_cmp(&stiffness(b))).unwrap_or(0);
            let stiff = stiffness(stiffest) > STIFF * model.diagonal[id];
            stiff.then_some((model.sample(id), stiffest, s))
        };
        let mut keys: Vec<_> = (0..self.slots.len()).filter(eligible).filter_map(key).collect();
        keys.sort_unstable();
        let mut joints: Vec<_> = keys
            .chunk_by(|a, b| (a.0, a.1) == (b.0, b.1))
            .filter_map(|group| {
                let &[(_, t, first), (_, _, second), ..] = group else { return None };
                let [a, b] = [first, second].map(|s| self.slots[s]);
                let ratio = -layer.coefficients[t][a.place] / layer.coefficients[t][b.place];
                let [own, other] = [a, b].map(|slot| &model.classes.columns[model.class(slot.id)]);
                let column: Vec<u64> = own.iter().zip(other).map(|(x, y)| (x + ratio * y + 0.0).to_bits()).collect();
                Some((column, Slot { parts: Some((first, second, ratio)), ..a }))
            })
            .collect();
        joints.sort_by(|a, b| a.0.cmp(&b.0));
        for kind in joints.chunk_by(|a, b| a.0 == b.0).filter(|kind| kind.len() > 1).take(MAX_SEGMENTS - MAX_CLASSES) {
            for (s, (first, second, _)) in (self.slots.len()..).zip(kind.iter().filter_map(|joint| joint.1.parts)) {
                (self.slots[first].joint, self.slots[second].joint) = (Some(s), Some(s));
            }
            self.push_segment(kind.iter().map(|joint| joint.1));
        }
    }

    fn load_hessian(&mut self, model: &Model, layer: &Layer, caches: &mut [Cache<T>]) {
        let (slots, len) = (&self.slots, self.slots.len());
        // An odd number of strips spreads a row over the sets of the processor's cache.
        self.stride = (len.div_ceil(PANEL) | 1) * PANEL;
        self.hessian_unit = slots.iter().map(|slot| model.diagonal[slot.id]).fold(1e-100, f64::max);
        reserve(&mut self.hessian, len * self.stride);
        let hessian = &mut self.hessian[..len * self.stride];
        let mut terms: Vec<_> = (0..model.terms.len()).filter_map(|t| Entries::new(model, layer, slots, t)).collect();
        // The widest term goes first and writes everything, so that nothing has to be cleared.
        terms.sort_by_key(|entries| len - entries.span.len());
        match terms.first_mut() {
            Some(entries) => entries.span = 0..len,
            None => hessian.fill(T::of(0.0)),
        }
        for (index, Entries { term, span, rows, coefficients }) in terms.into_iter().enumerate() {
            let root = (model.weight(term) / self.hessian_unit).sqrt();
            let mut scales: Vec<T> = coefficients[span.clone()].iter().map(|c| finite(root * c)).collect();
            scales.resize(scales.len().next_multiple_of(PANEL), T::of(0.0));
            let columns =
                hessian.chunks_mut(self.stride).skip(span.start).map(|column| column[span.start..].as_chunks_mut().0);
            caches[model.terms[term].gram].block(&rows[span.clone()], scales.as_chunks().0, index == 0, columns);
        }
        for (s, slot) in slots.iter().enumerate() {
            hessian[s * self.stride + s] += T::of(model.quadratic(slot.id) / self.hessian_unit);
        }
    }
}

/// Each slot's kernel row and coefficient in one term.
struct Entries {
    term: usize,
    /// Covers the coefficients that are not zero, from the start of a strip.
    span: Range<usize>,
    rows: Vec<u32>,
    coefficients: Vec<f64>,
}

impl Entries {
    fn new(model: &Model, layer: &Layer, slots: &[Slot], term: usize) -> Option<Self> {
        let (rows, coefficients) = (&layer.rows[model.terms[term].gram], &layer.coefficients[term]);
        let entry = |slot: &Slot| {
            let own = coefficients[slot.place];
            let (other, ratio) =
                slot.parts.map_or((slot.place, 0.0), |(_, second, ratio)| (slots[second].place, ratio));
            let sum = own + ratio * coefficients[other];
            (rows[if own != 0.0 { slot.place } else { other }], sum)
        };
        let (mut rows, coefficients): (Vec<u32>, Vec<f64>) = slots.iter().map(entry).unzip();
        let (first, last) =
            (coefficients.iter().position(|&c| c != 0.0)?, coefficients.iter().rposition(|&c| c != 0.0)?);
        // Slots outside the term share one row, whose column is read once.
        let idle = rows[first];
        rows.iter_mut().zip(&coefficients).filter(|(_, c)| **c == 0.0).for_each(|(row, _)| *row = idle);
        Some(Entries { term, span: first / PANEL * PANEL..last + 1, rows, coefficients })
    }
}
