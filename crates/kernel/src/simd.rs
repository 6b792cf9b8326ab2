//! The instruction set in use, and the two precisions that vector loops are written for.

use std::sync::LazyLock;

use fearless_simd::{Level, prelude::*};

/// The best instruction set of this processor. `SVMFP_SIMD=avx2` caps it, for comparisons.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        if std::env::var_os("SVMFP_SIMD").is_some_and(|cap| cap == "avx2") {
            return best.as_avx2().map_or(best, Level::Avx2);
        }
        best
    });
    *LEVEL
}

/// A vector of `T` as wide as the registers of `S`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + bytemuck::Pod + Send + Sync + Into<f64> {
    /// The distance from 1 to the next number.
    const EPSILON: f64;

    /// Rounds to this precision.
    fn of(value: f64) -> Self;

    /// 2 to the power `x`, for `x` up to a little above zero. Results never become subnormal, which would be slow.
    fn exp2<S: Simd>(simd: S, x: Vector<Self, S>) -> Vector<Self, S>;

    /// Adds the lanes of `x` to the start of `sums`.
    fn add_to<S: Simd>(simd: S, x: Vector<Self, S>, sums: &mut [f64]);

    /// Overwrites the last [`TAG_BITS`] bits of each lane with its index, counted from `first`, so that a plain
    /// minimum or maximum also says where it was found.
    fn tag<S: Simd>(simd: S, x: Vector<Self, S>, first: usize) -> Vector<Self, S>;

    /// The index that [`Real::tag`] wrote.
    fn index(self) -> usize;
}

/// The bits that [`Real::tag`] takes.
pub const TAG_BITS: u32 = 12;

/// Evaluates a polynomial whose coefficients run from the highest power down.
#[inline(always)]
fn horner<S: Simd, V: SimdFloat<S>, const N: usize>(simd: S, x: V, coefficients: [V::Element; N]) -> V {
    let mut sum = V::splat(simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The minimax polynomial for 2^x on [-1/2, 1/2] that is exact at zero.
const EXP2_F32: [f32; 7] =
    [1.535_336_2e-4, 1.339_887_4e-3, 9.618_437e-3, 5.550_332_5e-2, 0.240_226_48, std::f32::consts::LN_2, 1.0];

/// Taylor's series for 2^x, long enough for [-1/2, 1/2].
const EXP2_F64: [f64; 14] = {
    let mut series = [1.0; 14];
    let mut power = 1;
    while power < 14 {
        series[13 - power] = series[14 - power] * std::f64::consts::LN_2 / power as f64;
        power += 1;
    }
    series
};

macro_rules! shared_methods {
    ($float:ident, $floats:ident, $bits:ident, $integers:ident, $series:ident, $least:literal) => {
        const EPSILON: f64 = $float::EPSILON as f64;

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as $float
        }

        #[inline(always)]
        fn exp2<S: Simd>(simd: S, x: S::$floats) -> S::$floats {
            // Adding this leaves the nearest integer in the last bits, from where a shift takes it to the exponent.
            const ROUNDER: $float = 1.5 / $float::EPSILON;
            let x = x.max($least);
            let rounded = x + ROUNDER;
            let fraction = horner(simd, x - (rounded - ROUNDER), $series);
            S::$floats::from_bits(fraction.to_bits() + (rounded.to_bits() << ($float::MANTISSA_DIGITS - 1)))
        }

        #[inline(always)]
        fn tag<S: Simd>(simd: S, x: S::$floats, first: usize) -> S::$floats {
            let indices = S::$integers::from_fn(simd, |lane| lane as $bits) + first as $bits;
            S::$floats::from_bits(x.to_bits() & ($bits::MAX << TAG_BITS) | indices)
        }

        #[inline(always)]
        fn index(self) -> usize {
            self.to_bits() as usize % (1 << TAG_BITS)
        }
    };
}

impl Real for f32 {
    shared_methods!(f32, f32s, u32, u32s, EXP2_F32, -80.0);

    #[inline(always)]
    fn add_to<S: Simd>(simd: S, x: S::f32s, sums: &mut [f64]) {
        let (low, high) = x.widen();
        f64::add_to(simd, low, sums);
        f64::add_to(simd, high, &mut sums[S::f64s::LEN..]);
    }
}

impl Real for f64 {
    shared_methods!(f64, f64s, u64, u64s, EXP2_F64, -400.0);

    #[inline(always)]
    fn add_to<S: Simd>(simd: S, x: S::f64s, sums: &mut [f64]) {
        store(load::<S, f64>(simd, sums, 0) + x, sums, 0);
    }
}

/// The vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[T], at: usize) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &values[at..at + Vector::<T, S>::LEN])
}

/// Writes a vector from `values[at]` on.
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(x: V, values: &mut [V::Element], at: usize) {
    x.store_slice(&mut values[at..at + V::LEN]);
}
