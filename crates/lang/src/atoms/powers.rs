//! Atoms of the power cone, which is `geomean` itself, and the ratio.

use super::{Atom, CONCAVE, CONVEX, Monotone, degree_one, square};
use crate::{Expr, Interval, Jet, Rational};
use num_traits::Signed;

/// Exponents beyond this, in numerator or denominator, are not carried out exactly.
const EXACT_EXPONENT: i32 = 64;

fn exact(exponent: &Expr) -> Option<Rational> {
    exponent.as_number().filter(|p| p.numer().abs() <= EXACT_EXPONENT.into() && *p.denom() <= EXACT_EXPONENT.into())
}

fn simpler_power(args: &[Expr]) -> Option<Expr> {
    match exact(&args[1]) {
        Some(exponent) if !args[0].is_variable() => Some(args[0].pow(&exponent)),
        _ if !args[0].is_variable() => Some(CONSTANT_POWER.of([&args[0], &args[1]])),
        _ if args[1] == Expr::from(2) => Some(square(&args[0])),
        _ => None,
    }
}

const POWER: Atom = Atom {
    monotone: &[Monotone::Rising, Monotone::Fixed(1.0, f64::INFINITY)],
    domain: &[0],
    degree: |args| exact(&args[1]),
    value: |args| args[0].powf(args[1].0),
    range: |_| Interval::NONNEGATIVE,

    slope: Some(|args, _| &args[1] * CONSTANT_POWER.of([&args[0], &(&args[1] - 1)])),
    simplify: simpler_power,
    ..CONVEX
};

/// `e^p` where no convexity is claimed: of constants, or inside a derivative.
pub static CONSTANT_POWER: Atom = Atom {
    name: "power",
    curvature: None,
    domain: &[],
    range: |args| if args[0].low >= 0.0 { Interval::NONNEGATIVE } else { Interval::ALL },
    value: |args| Jet::from(args[0].0.powf(args[1].0)),
    simplify: |args| exact(&args[1]).map(|exponent| args[0].pow(&exponent)).or(args[0].is_one().then(Expr::one)),
    ..POWER
};

/// `e^p` for p > 1, on e ≥ 0. λ aᵖ = max u a − (p − 1) λ (u/(pλ))^(p/(p − 1)) over u ≥ 0.
pub static CONVEX_POWER: Atom = Atom {
    name: "convex power",
    conjugate: Some(|lagrangian, weight, args| {
        let (slope, p) = (lagrangian.nonnegative(), &args[1]);
        let cost = if weight.is_variable() {
            let cost = lagrangian.nonnegative();
            lagrangian.require(p * GEOMEAN.of([weight, &cost, &p.powi(-1)]) - &slope);
            cost
        } else {
            weight * CONVEX_POWER.of([&(&slope / p / weight), &((p - 1).powi(-1) + 1)])
        };
        lagrangian.add(-(p - 1) * cost);
        let outside = if args[0].is_affine() { lagrangian.nonnegative() } else { Expr::zero() };
        lagrangian.pair(slope - outside, &args[0]);
    }),
    graph: Some(|builder, args, unit| {
        let bound = builder.variable();
        builder.require(GEOMEAN.of([&bound, unit, &args[1].powi(-1)]) - &args[0]);
        builder.require(args[0].clone());
        bound
    }),
    ..POWER
};

/// `e^p` for 0 < p < 1. −λ aᵖ = max −u a − (1 − p) λ (u/(pλ))^(p/(p − 1)) over u ≥ 0.
pub static CONCAVE_POWER: Atom = Atom {
    name: "concave power",
    curvature: CONCAVE.curvature,
    monotone: &[Monotone::Rising, Monotone::Fixed(0.0, 1.0)],
    conjugate: Some(|lagrangian, weight, args| {
        let (slope, p) = (lagrangian.nonnegative(), &args[1]);
        let rest = Expr::one() - p;
        let cost = if weight.is_variable() {
            let cost = lagrangian.nonnegative();
            lagrangian.require(GEOMEAN.of([&(&slope / p), &cost, p]) - weight);
            cost
        } else {
            weight * NEGATIVE_POWER.of([&(&slope / p / weight), &(Expr::one() - rest.powi(-1))])
        };
        lagrangian.add(-rest * cost);
        lagrangian.pair(-slope, &args[0]);
    }),
    graph: Some(|_, args, unit| GEOMEAN.of([&args[0], unit, &args[1]])),
    ..POWER
};

/// `e^p` for p = −r < 0, on e > 0. λ aᵖ = max −u a + (1 + r) λ^(1/(1 + r)) (u/r)^(r/(1 + r)) over u ≥ 0.
pub static NEGATIVE_POWER: Atom = Atom {
    name: "negative power",
    monotone: &[Monotone::Falling, Monotone::Fixed(f64::NEG_INFINITY, 0.0)],
    conjugate: Some(|lagrangian, weight, args| {
        let (slope, r) = (lagrangian.nonnegative(), -&args[1]);
        let (scaled, share) = (&slope / &r, (&r + 1).powi(-1));
        let mean = match weight.is_variable() {
            true => GEOMEAN.of([weight, &scaled, &share]),
            false => CONSTANT_POWER.of([weight, &share]) * CONCAVE_POWER.of([&scaled, &(Expr::one() - &share)]),
        };
        lagrangian.add((&r + 1) * mean);
        lagrangian.pair(-slope, &args[0]);
    }),
    graph: Some(|builder, args, unit| {
        let bound = builder.variable();
        builder.require(GEOMEAN.of([&bound, &args[0], &(Expr::one() - &args[1]).powi(-1)]) - unit);
        bound
    }),
    ..POWER
};

/// `geomean(a, b, p)` = aᵖ b^(1 − p). −λ geomean(a, b, p) = max −u a − v b over geomean(u/p, v/(1 − p), p) ≥ λ.
pub static GEOMEAN: Atom = Atom {
    name: "geomean",
    range: |_| Interval::NONNEGATIVE,

    monotone: &[Monotone::Rising, Monotone::Rising, Monotone::Fixed(0.0, 1.0)],
    domain: &[0, 1],
    degree: degree_one,
    value: |args| args[0].powf(args[2].0) * args[1].powf(1.0 - args[2].0),
    slope: Some(|args, k| {
        let share = if k == 0 { args[2].clone() } else { Expr::one() - &args[2] };
        share * GEOMEAN.of([&args[0], &args[1], &args[2]]) / &args[k]
    }),
    conjugate: Some(|lagrangian, weight, args| {
        let (first, second, p) = (lagrangian.nonnegative(), lagrangian.nonnegative(), &args[2]);
        lagrangian.require(GEOMEAN.of([&(&first / p), &(&second / (Expr::one() - p)), p]) - weight);
        lagrangian.pair(-first, &args[0]);
        lagrangian.pair(-second, &args[1]);
    }),
    simplify: |args| args[2].is_one().then(|| args[0].clone()).or_else(|| args[2].is_zero().then(|| args[1].clone())),
    ..CONCAVE
};

/// `N / D` with unknowns in both: the objective of a fractional program.
pub static RATIO: Atom = Atom {
    name: "ratio",
    curvature: None,
    monotone: &[Monotone::Neither, Monotone::Neither],

    value: |args| Jet::from(args[0].0 / args[1].0),
    simplify: |args| (!args[1].is_variable()).then(|| &args[0] / &args[1]),
    ..CONVEX
};
