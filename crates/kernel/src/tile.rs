//! The vector loops. A tile holds up to [`COLUMNS`] columns of [`PANEL`] rows, and a vector's lanes are rows.

use std::convert::identity;

use bytemuck::cast_slice;
use fearless_simd::{Level, dispatch, prelude::*};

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
    /// The bits in which two `f32` words differ.
    Bits,
    /// The products of the four bytes in `f32` words, with 128 taken from the row's.
    Bytes,
    /// The products of the two signed halves of `f32` words.
    Halves,
}

/// The metric that multiplies small integers in fewer instructions than floats take, if one does.
pub fn integer_product(level: Level) -> Option<Metric> {
    match has_avx512(level) {
        true => Some(Metric::Bytes),
        false => cfg!(target_arch = "x86_64").then_some(Metric::Halves),
    }
}

/// What a word of [`Metric::Bits`] costs, in multiplications.
pub fn bit_count_cost(level: Level) -> f64 {
    if has_avx512(level) { 2.0 } else { 5.0 }
}

fn has_avx512(level: Level) -> bool {
    dispatch!(level, simd => is_avx512(simd))
}

#[inline(always)]
fn is_avx512<S: Simd>(_: S) -> bool {
    S::f32s::LEN == 16
}

/// Sums the metric over dense features, starting from each row's `offsets`. `panel` has a strip for each feature.
pub fn dense<T: Real>(metric: Metric, panel: &[Strip<T>], offsets: &Strip<T>, columns: &[&[T]], tile: &mut [Strip<T>]) {
    if matches!(metric, Metric::Bits | Metric::Bytes | Metric::Halves) {
        let mut words: [&[f32]; COLUMNS] = [&[]; COLUMNS];
        words.iter_mut().zip(columns).for_each(|(words, column)| *words = cast_slice(column));
        let operands = (cast_slice(panel), bytemuck::cast_ref(offsets), &words[..columns.len()]);
        return packed(metric, operands, bytemuck::cast_slice_mut(tile));
    }
    let operands = (panel, offsets, columns);
    dispatch!(level(), simd => match metric {
        Metric::Square => dense_with(simd, operands, tile, #[inline(always)] |sum, a, b| (a - b).mul_add(a - b, sum), identity),
        Metric::Absolute => dense_with(simd, operands, tile, #[inline(always)] |sum, a, b| sum + (a - b).abs(), identity),
        _ => dense_with(simd, operands, tile, #[inline(always)] |sum, a, b| a.mul_add(b, sum), identity),
    })
}

/// A panel, the offsets of its rows, and columns.
type Operands<'a, T> = (&'a [Strip<T>], &'a Strip<T>, &'a [&'a [T]]);

/// [`dense`] for packed words, whose sums are integers until the end.
fn packed(metric: Metric, operands: Operands<f32>, tile: &mut [Strip<f32>]) {
    #[cfg(target_arch = "x86_64")]
    if let (Metric::Bytes, Some(avx512)) = (metric, level().as_avx512()) {
        fearless_simd::kernel!(
            #[inline(always)]
            fn add_products(
                avx512: Avx512,
                sum: i32x16<Avx512>,
                unsigned: i32x16<Avx512>,
                signed: i32x16<Avx512>,
            ) -> i32x16<Avx512> {
                std::arch::x86_64::_mm512_dpbusd_epi32(sum.into(), unsigned.into(), signed.into()).simd_into(avx512)
            }
        );
        use fearless_simd::{Avx512, i32x16};
        let less_128 = 0x8080_8080_u32.cast_signed();
        return avx512.vectorize(
            #[inline(always)]
            || {
                integer_sums(
                    avx512,
                    operands,
                    tile,
                    #[inline(always)]
                    |sum, a, b| add_products(avx512, sum, b, a ^ less_128),
                )
            },
        );
    }
    dispatch!(level(), simd => match metric {
        Metric::Bits => integer_sums(simd, operands, tile, #[inline(always)] |sum, a, b| sum + (a ^ b).count_ones()),
        _ => integer_sums(simd, operands, tile, #[inline(always)] |sum, a, b| add_halves(simd, sum, a, b)),
    })
}

#[inline(always)]
fn add_halves<S: Simd>(_: S, sum: S::i32s, a: S::i32s, b: S::i32s) -> S::i32s {
    sum + a.bitcast::<S::i16s>().pairwise_dot_product(b.bitcast::<S::i16s>())
}

#[inline(always)]
fn integer_sums<S: Simd>(
    simd: S,
    operands: Operands<f32>,
    tile: &mut [Strip<f32>],
    add: impl Fn(S::i32s, S::i32s, S::i32s) -> S::i32s + Copy,
) {
    dense_with(
        simd,
        operands,
        tile,
        #[inline(always)]
        |sum: S::f32s, a: S::f32s, b: S::f32s| add(sum.bitcast(), a.bitcast(), b.bitcast()).bitcast(),
        #[inline(always)]
        |sum: S::f32s| sum.bitcast::<S::i32s>().to_float(),
    );
}

#[inline(always)]
fn dense_with<S: Simd, T: Real>(
    simd: S,
    (panel, offsets, columns): Operands<T>,
    tile: &mut [Strip<T>],
    add: impl Fn(Vector<T, S>, Vector<T, S>, Vector<T, S>) -> Vector<T, S> + Copy,
    convert: impl Fn(Vector<T, S>) -> Vector<T, S> + Copy,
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
            if is_avx512(simd) {
                group_sums::<S, T, 4>(simd, panel, offsets, features, out, add, convert);
            } else {
                group_sums::<S, T, 2>(simd, panel, offsets, features, out, add, convert);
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
    convert: impl Fn(Vector<T, S>) -> Vector<T, S>,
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
                store(convert(sum) + load(simd, offsets.unwrap_or(&out[c]), at), &mut out[c], at);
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
