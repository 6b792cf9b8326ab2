//! The function that turns a scaled and shifted sum over the features into a kernel value.

use fearless_simd::{dispatch, prelude::*};

use crate::simd::{Real, Vector, level, load, store};
use crate::tile::{PANEL, Strip};

#[derive(Clone, Copy, Debug)]
pub enum Link {
    /// `exp(-x)`
    Decay,
    /// `x^degree`
    Power(u32),
}

impl Link {
    pub fn of(self, x: f64) -> f64 {
        match self {
            Link::Decay => (-x).exp(),
            Link::Power(1) => x,
            Link::Power(degree) => x.powf(degree.into()),
        }
    }

    /// What the vector loop wants its argument multiplied by.
    pub fn rate(self) -> f64 {
        if matches!(self, Link::Decay) { -std::f64::consts::LOG2_E } else { 1.0 }
    }
}

/// Replaces each sum by `link(factor * sum + shift)`, with one shift for each column. Both include the
/// link's [rate](Link::rate).
pub fn finish<T: Real>(link: Link, factor: T, shifts: &[T], tile: &mut [Strip<T>]) {
    dispatch!(level(), simd => match link {
        Link::Decay => finish_with(simd, factor, shifts, tile, #[inline(always)] |x| T::exp2(simd, x)),
        Link::Power(degree) => finish_with(simd, factor, shifts, tile, #[inline(always)] |x| power(simd, x, degree)),
    })
}

#[inline(always)]
fn finish_with<S: Simd, T: Real>(
    simd: S,
    factor: T,
    shifts: &[T],
    tile: &mut [Strip<T>],
    link: impl Fn(Vector<T, S>) -> Vector<T, S>,
) {
    let lanes = Vector::<T, S>::LEN;
    for (strip, &shift) in tile.iter_mut().zip(shifts) {
        for h in 0..PANEL / lanes {
            store(link(load(simd, strip, h * lanes).mul_add(factor, shift)), strip, h * lanes);
        }
    }
}

#[inline(always)]
fn power<S: Simd, V: SimdFloat<S>>(simd: S, mut base: V, mut degree: u32) -> V {
    let mut result = V::splat(simd, 1_u8.into());
    while degree > 0 {
        if degree % 2 == 1 {
            result *= base;
        }
        base *= base;
        degree /= 2;
    }
    result
}
