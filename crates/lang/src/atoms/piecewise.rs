//! Atoms with kinks, and the Huber loss.

use super::{Atom, Builder, CONCAVE, CONVEX, Lagrangian, Monotone, degree_one, over, square};
use crate::{Axis, Expr, Interval, Jet};

/// A new unknown between `low` and `high`.
fn between(lagrangian: &mut dyn Lagrangian, low: &Expr, high: &Expr) -> Expr {
    let slope = lagrangian.variable();
    lagrangian.require(&slope - low);
    lagrangian.require(high - &slope);
    slope
}

/// λ max(a₁, a₂, …) = max Σ uₖ aₖ over u ≥ 0 with Σ uₖ = λ.
fn mix(lagrangian: &mut dyn Lagrangian, weight: &Expr, args: &[Expr]) {
    // The share of a constant argument comes last, so that `max(0, e) as name` names the share of e.
    let (variable, constant): (Vec<_>, Vec<_>) = args.iter().partition(|arg| arg.is_variable());
    let mut total = Expr::zero();
    for arg in variable.into_iter().chain(constant) {
        let share = lagrangian.nonnegative();
        total = total + &share;
        lagrangian.pair(share, arg);
    }
    lagrangian.equate(weight - total);
}

fn above_all(builder: &mut dyn Builder, args: &[Expr]) -> Expr {
    let bound = builder.variable();
    args.iter().for_each(|arg| builder.require(&bound - arg));
    bound
}

fn negated(args: &[Expr]) -> Vec<Expr> {
    args.iter().map(|arg| -arg).collect()
}

fn highest(ranges: impl Iterator<Item = Interval>) -> Interval {
    ranges.reduce(|a, b| Interval { low: a.low.max(b.low), high: a.high.max(b.high) }).unwrap_or(Interval::ALL)
}

/// `pos(e)` = max(e, 0). λ pos(a) = max u a over 0 ≤ u ≤ λ.
pub static POS: Atom = Atom {
    name: "pos",
    range: |args| args[0].map(|x| x.max(0.0)),
    degree: degree_one,
    value: |args| args[0].max(Jet::default()),
    conjugate: Some(|lagrangian, weight, args| {
        let slope = between(lagrangian, &Expr::zero(), weight);
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|builder, args, _| above_all(builder, &[args[0].clone(), Expr::zero()])),
    ..CONVEX
};

/// `abs(e)`. λ abs(a) = max u a over −λ ≤ u ≤ λ; a variable λ is split between the two signs instead.
pub static ABS: Atom = Atom {
    name: "abs",
    monotone: &[Monotone::WithSign],
    range: |args| args[0].abs(),
    degree: degree_one,
    value: |args| args[0].max(-args[0]),
    conjugate: Some(|lagrangian, weight, args| {
        if weight.is_variable() && args[0].is_affine() && args[0].shape().sample {
            return mix(lagrangian, weight, &[args[0].clone(), -&args[0]]);
        }
        let slope = between(lagrangian, &-weight, weight);
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|builder, args, _| above_all(builder, &[args[0].clone(), -&args[0]])),
    ..CONVEX
};

/// `max(a, b, …)`.
pub static MAX: Atom = Atom {
    name: "max",
    monotone: &[Monotone::Rising, Monotone::Rising],
    variadic: true,
    range: |args| highest(args.iter().copied()),
    degree: degree_one,
    value: |args| args.iter().fold(args[0], |best, &arg| best.max(arg)),
    conjugate: Some(mix),
    graph: Some(|builder, args, _| above_all(builder, args)),
    ..CONVEX
};

/// `min(a, b, …)` = −max(−a, −b, …).
pub static MIN: Atom = Atom {
    name: "min",
    monotone: &[Monotone::Rising, Monotone::Rising],
    variadic: true,
    range: |args| -highest(args.iter().map(|&arg| -arg)),
    degree: degree_one,
    value: |args| -args.iter().fold(-args[0], |best, &arg| best.max(-arg)),
    conjugate: Some(|lagrangian, weight, args| mix(lagrangian, weight, &negated(args))),
    graph: Some(|builder, args, _| -above_all(builder, &negated(args))),
    ..CONCAVE
};

/// `huber(e, m)`. λ huber(a, m) = max u a − u²/(2λ) over |u| ≤ λ m.
pub static HUBER: Atom = Atom {
    name: "huber",
    range: |_| Interval::NONNEGATIVE,

    monotone: &[Monotone::WithSign, Monotone::Fixed(0.0, f64::INFINITY)],
    value: |args| {
        let (size, knee) = (args[0].max(-args[0]), args[1]);
        if size.0 <= knee.0 { size * size * 0.5.into() } else { knee * (size - knee * 0.5.into()) }
    },
    conjugate: Some(|lagrangian, weight, args| {
        let limit = weight * &args[1];
        let slope = between(lagrangian, &-&limit, &limit);
        lagrangian.add(-over(&square(&slope), weight) / 2);
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|builder, args, unit| {
        let near = builder.variable();
        over(&square(&near), unit) / 2 + &args[1] * ABS.of([&(&args[0] - near)])
    }),
    ..CONVEX
};

/// `norminf(v)`. λ norminf(v) = max ⟨u, v⟩ over norm1(u) ≤ λ. Its argument is the vector, or its coordinates.
pub static NORM_INF: Atom = Atom {
    name: "norminf",
    range: |_| Interval::NONNEGATIVE,

    monotone: &[Monotone::Neither],
    degree: degree_one,
    value: |args| args[0].max(-args[0]),
    conjugate: Some(|lagrangian, weight, args| {
        let entries = args[0].coordinate();
        let slope = lagrangian.variable_like(entries.shape());
        let axis = args[0].shape().space().cloned().map(Axis::Coordinate);
        lagrangian.require(weight - axis.iter().fold(ABS.of([&slope]), |size, axis| size.sum(axis)));
        lagrangian.pair(slope, &entries);
    }),
    graph: Some(|builder, args, _| above_all(builder, &[args[0].coordinate(), -args[0].coordinate()])),
    simplify: |args| args[0].is_zero().then(Expr::zero),
    ..CONVEX
};
