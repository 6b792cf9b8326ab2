//! The vector loops. A tile holds up to [`COLUMNS`] columns of [`PANEL`] rows, and a vector's lanes are rows.

use fearless_simd::{dispatch, prelude::*};

use crate::simd::{Real, Vector, level, load, store};

/// The rows of a tile.
pub const PANEL: usize = 64;
/// The most columns of a tile.
pub const COLUMNS: usize = 48;
/// The columns whose sums stay in registers together.
const GROUP: usize = 6;
/// The features taken at a time, so that their part of a panel stays in the first-level cache.
const DEPTH: usize = 96;

/// One value for each row of a tile.
pub type Strip<T> = [T; PANEL];

/// What is summed over the features of two samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Product,
    Square,
    Absolute,
}

/// What turns a scaled and shifted sum into a kernel value.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Exp2,
    Power(u32),
}

/// Sums the metric over dense features, starting from each row's `offsets`. `panel` has a strip for each feature.
pub fn dense<T: Real>(metric: Metric, panel: &[Strip<T>], offsets: &Strip<T>, columns: &[&[T]], tile: &mut [Strip<T>]) {
    dispatch!(level(), simd => match metric {
        Metric::Product => dense_with(simd, panel, offsets, columns, tile, #[inline(always)] |sum, a, b| a.mul_add(b, sum)),
        Metric::Square => dense_with(simd, panel, offsets, columns, tile, #[inline(always)] |sum, a, b| (a - b).mul_add(a - b, sum)),
        Metric::Absolute => dense_with(simd, panel, offsets, columns, tile, #[inline(always)] |sum, a, b| sum + (a - b).abs()),
    })
}

#[inline(always)]
fn dense_with<S: Simd, T: Real>(
    simd: S,
    panel: &[Strip<T>],
    offsets: &Strip<T>,
    columns: &[&[T]],
    tile: &mut [Strip<T>],
    add: impl Fn(Vector<T, S>, Vector<T, S>, Vector<T, S>) -> Vector<T, S> + Copy,
) {
    for start in (0..panel.len().max(1)).step_by(DEPTH) {
        let panel = &panel[start..panel.len().min(start + DEPTH)];
        let offsets = (start == 0).then_some(offsets);
        for (group, out) in columns.chunks(GROUP).zip(tile.as_chunks_mut::<GROUP>().0) {
            let mut features = [&group[0][start..]; GROUP];
            for (feature, column) in features.iter_mut().zip(group) {
                *feature = &column[start..];
            }
            // AVX-512 has registers for four vectors of rows; the others for two.
            if S::f32s::LEN == 16 {
                group_sums::<S, T, 4>(simd, panel, offsets, features, out, add);
            } else {
                group_sums::<S, T, 2>(simd, panel, offsets, features, out, add);
            }
        }
    }
}

/// Sets `out` to the sums plus `offsets`, or adds the sums to it if there are none.
#[inline(always)]
fn group_sums<S: Simd, T: Real, const HEIGHT: usize>(
    simd: S,
    panel: &[Strip<T>],
    offsets: Option<&Strip<T>>,
    mut columns: [&[T]; GROUP],
    out: &mut [Strip<T>; GROUP],
    add: impl Fn(Vector<T, S>, Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let (lanes, zero) = (Vector::<T, S>::LEN, Vector::<T, S>::splat(simd, T::of(0.0)));
    for column in &mut columns {
        *column = &column[..panel.len()];
    }
    for part in 0..PANEL / (HEIGHT * lanes) {
        let top = part * HEIGHT * lanes;
        let mut sums = [[zero; HEIGHT]; GROUP];
        for k in 0..panel.len() {
            for c in 0..GROUP {
                let b = Vector::<T, S>::splat(simd, columns[c][k]);
                for (h, sum) in sums[c].iter_mut().enumerate() {
                    *sum = add(*sum, load(simd, &panel[k], top + h * lanes), b);
                }
            }
        }
        for c in 0..GROUP {
            for (h, &sum) in sums[c].iter().enumerate() {
                let at = top + h * lanes;
                store(sum + load(simd, offsets.unwrap_or(&out[c]), at), &mut out[c], at);
            }
        }
    }
}

/// Sums the metric over the non-zeros of sparse columns. Feature `k` of the rows is `panel[slots[k]]`.
/// An absolute difference counts only by how far it falls short of the two magnitudes, which the offsets hold.
pub fn sparse<T: Real>(
    metric: Metric,
    (panel, slots): (&[Strip<T>], &[u32]),
    offsets: &Strip<T>,
    columns: &[&[(u32, T)]],
    tile: &mut [Strip<T>],
) {
    dispatch!(level(), simd => for (column, out) in columns.iter().zip(tile) {
        let terms = column.iter().map(#[inline(always)] |&(k, value)| (&panel[slots[k as usize] as usize], value));
        match metric {
            Metric::Absolute => strip_sums(simd, terms, offsets, out, #[inline(always)] |sum, a, b| sum + ((a - b).abs() - a.abs() - b.abs())),
            _ => strip_sums(simd, terms, offsets, out, #[inline(always)] |sum, a, b| a.mul_add(b, sum)),
        }
    })
}

#[inline(always)]
fn strip_sums<'a, S: Simd, T: Real>(
    simd: S,
    terms: impl Iterator<Item = (&'a Strip<T>, T)> + Clone,
    offsets: &Strip<T>,
    out: &mut Strip<T>,
    add: impl Fn(Vector<T, S>, Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let lanes = Vector::<T, S>::LEN;
    for part in 0..PANEL / (4 * lanes) {
        let top = part * 4 * lanes;
        let mut sums = [Vector::<T, S>::splat(simd, T::of(0.0)); 4];
        for (strip, value) in terms.clone() {
            for (h, sum) in sums.iter_mut().enumerate() {
                *sum = add(*sum, load(simd, strip, top + h * lanes), Vector::<T, S>::splat(simd, value));
            }
        }
        for (h, &sum) in sums.iter().enumerate() {
            store(sum + load(simd, offsets, top + h * lanes), out, top + h * lanes);
        }
    }
}

/// Replaces each sum by `link(factor * sum + shift)`, with one shift for each column.
pub fn finish<T: Real>(link: Link, factor: T, shifts: &[T], tile: &mut [Strip<T>]) {
    dispatch!(level(), simd => match link {
        Link::Exp2 => finish_with(simd, factor, shifts, tile, #[inline(always)] |x| T::exp2(simd, x)),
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

/// Adds to `sums` the columns of a tile that `terms` lists, times their coefficients.
pub fn accumulate<T: Real>(tile: &[Strip<T>], terms: &[(u32, T)], sums: &mut Strip<f64>) {
    dispatch!(level(), simd => {
        let terms = terms.iter().map(#[inline(always)] |&(c, value)| (&tile[c as usize], value));
        accumulate_with(simd, terms, sums)
    })
}

/// Adds to `sums` the stored columns times their coefficients. Each column starts at the first strip of `sums`.
pub fn accumulate_stored<T: Real>(columns: &[(&[Strip<T>], T)], sums: &mut [Strip<f64>]) {
    // The processor's prefetcher follows only so many columns at once.
    dispatch!(level(), simd => for group in columns.chunks(8) {
        for (p, sums) in sums.iter_mut().enumerate() {
            accumulate_with(simd, group.iter().map(#[inline(always)] |&(column, value)| (&column[p], value)), sums);
        }
    })
}

#[inline(always)]
fn accumulate_with<'a, S: Simd, T: Real>(
    simd: S,
    terms: impl Iterator<Item = (&'a Strip<T>, T)> + Clone,
    sums: &mut Strip<f64>,
) {
    let (lanes, mut strip) = (Vector::<T, S>::LEN, [T::of(0.0); PANEL]);
    strip_sums(
        simd,
        terms,
        &[T::of(0.0); PANEL],
        &mut strip,
        #[inline(always)]
        |sum, a, b| a.mul_add(b, sum),
    );
    for h in 0..PANEL / lanes {
        T::add_to(simd, load(simd, &strip, h * lanes), &mut sums[h * lanes..]);
    }
}

/// Adds `factor * scales * values` to `out`, or with `replace` stores it there.
pub fn scale<T: Real>(values: &[Strip<T>], scales: &[Strip<T>], factor: T, replace: bool, out: &mut [Strip<T>]) {
    dispatch!(level(), simd => scale_with(simd, values, scales, factor, replace, out))
}

#[inline(always)]
fn scale_with<S: Simd, T: Real>(
    simd: S,
    values: &[Strip<T>],
    scales: &[Strip<T>],
    factor: T,
    replace: bool,
    out: &mut [Strip<T>],
) {
    for ((out, values), scales) in out.iter_mut().zip(values).zip(scales) {
        for at in (0..PANEL).step_by(Vector::<T, S>::LEN) {
            let term = load(simd, scales, at) * factor * load(simd, values, at);
            store(if replace { term } else { term + load(simd, out, at) }, out, at);
        }
    }
}
