//! Atoms of the exponential cone, which is `relentropy` itself.

use super::{Atom, Builder, CONCAVE, CONVEX, Lagrangian, Monotone, degree_one};
use crate::{Expr, Interval};

/// A new unknown that is at least `unit · exp(exponent / unit)`.
fn above_exp(builder: &mut dyn Builder, exponent: &Expr, unit: &Expr) -> Expr {
    let bound = builder.variable();
    builder.require(-exponent - RELENTROPY.of([unit, &bound]));
    bound
}

/// A new slope u, with a bound on λ exp(u/λ − 1).
fn entropy_slope(lagrangian: &mut dyn Lagrangian, weight: &Expr) -> (Expr, Expr) {
    let slope = lagrangian.variable();
    let cost = match weight.is_variable() {
        true => above_exp(lagrangian, &(&slope - weight), weight),
        false => weight * EXP.of([&(&slope / weight - 1)]),
    };
    (slope, cost)
}

/// `exp(e)`. λ exp(a) = max u a + u − u log(u/λ) over u ≥ 0.
pub static EXP: Atom = Atom {
    name: "exp",
    range: |args| args[0].map(f64::exp),
    value: |args| {
        let value = args[0].0.exp();
        args[0].through(value, value, value)
    },
    slope: Some(|args, _| EXP.of([&args[0]])),
    conjugate: Some(|lagrangian, weight, args| {
        let slope = lagrangian.nonnegative();
        lagrangian.add(&slope - RELENTROPY.of([&slope, weight]));
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|builder, args, unit| above_exp(builder, &args[0], unit)),
    ..CONVEX
};

/// `log(e)`. −λ log(a) = max −u a + λ − λ log(λ/u) over u ≥ 0.
pub static LOG: Atom = Atom {
    name: "log",
    domain: &[0],
    range: |args| args[0].map(|x| x.max(0.0).ln()),
    value: |args| args[0].ln(),
    slope: Some(|args, _| args[0].powi(-1)),
    conjugate: Some(|lagrangian, weight, args| {
        let slope = lagrangian.nonnegative();
        lagrangian.add(weight - RELENTROPY.of([weight, &slope]));
        lagrangian.pair(-slope, &args[0]);
    }),
    graph: Some(|_, args, unit| -RELENTROPY.of([unit, &args[0]])),
    simplify: |args| args[0].is_one().then(Expr::zero),
    ..CONCAVE
};

/// `logistic(e)` = log(1 + exp e). λ logistic(a) = max u a − u log(u/λ) − (λ − u) log((λ − u)/λ) over 0 ≤ u ≤ λ.
pub static LOGISTIC: Atom = Atom {
    name: "logistic",
    range: |_| Interval::NONNEGATIVE,

    value: |args| {
        let x = args[0].0;
        let share = 1.0 / (1.0 + (-x).exp());
        args[0].through(x.max(0.0) + (-x.abs()).exp().ln_1p(), share, share * (1.0 - share))
    },
    conjugate: Some(|lagrangian, weight, args| {
        let slope = lagrangian.nonnegative();
        let rest = weight - &slope;
        lagrangian.add(-RELENTROPY.of([&slope, weight]) - RELENTROPY.of([&rest, weight]));
        lagrangian.require(rest);
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|builder, args, unit| {
        let bound = builder.variable();
        let shares = above_exp(builder, &(&args[0] - &bound), unit) + above_exp(builder, &-&bound, unit);
        builder.require(unit - shares);
        bound
    }),
    ..CONVEX
};

/// `entropy(e)` = −e log e. λ a log a = max u a − λ exp(u/λ − 1).
pub static ENTROPY: Atom = Atom {
    name: "entropy",
    monotone: &[Monotone::Neither],
    domain: &[0],
    range: |args| Interval { low: if args[0].high <= 1.0 { 0.0 } else { f64::NEG_INFINITY }, high: 1.0 },
    value: |args| -args[0].x_ln_x(),
    slope: Some(|args, _| -LOG.of([&args[0]]) - 1),
    conjugate: Some(|lagrangian, weight, args| {
        let (slope, cost) = entropy_slope(lagrangian, weight);
        lagrangian.add(-cost);
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|_, args, unit| -RELENTROPY.of([&args[0], unit])),
    ..CONCAVE
};

/// `relentropy(a, b)` = a log(a/b). λ a log(a/b) = max u a − λ exp(u/λ − 1) b.
pub static RELENTROPY: Atom = Atom {
    name: "relentropy",
    monotone: &[Monotone::Neither, Monotone::Falling],
    domain: &[0, 1],

    degree: degree_one,
    value: |args| args[0].x_ln_x() - args[0].max(0.0.into()) * args[1].ln(),
    slope: Some(|args, k| if k == 0 { LOG.of([&args[0]]) - LOG.of([&args[1]]) + 1 } else { -&args[0] / &args[1] }),
    conjugate: Some(|lagrangian, weight, args| {
        let slope = lagrangian.variable();
        let cost = above_exp(lagrangian, &(&slope - weight), weight);
        lagrangian.pair(slope, &args[0]);
        lagrangian.pair(-cost, &args[1]);
    }),
    ..CONVEX
};
