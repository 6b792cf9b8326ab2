//! Atoms of the second-order cone: squares, their root, and their quotient by a number.

use super::{Atom, CONVEX, Lagrangian, Monotone, Squares};
use crate::{Expr, Interval, Shape};

/// `e^2` of a number, or `sqnorm(v)` of a vector.
pub fn square(base: &Expr) -> Expr {
    SQUARE.of([base])
}

/// The root of a sum of squares.
pub fn norm(squares: &Expr) -> Expr {
    NORM.of([squares])
}

/// A sum of squares over a positive number.
pub fn over(squares: &Expr, bottom: &Expr) -> Expr {
    OVER.of([squares, bottom])
}

/// ‖pᵢ + kᵢ v‖² as ‖pᵢ‖² + 2 kᵢ ⟨pᵢ, v⟩ + kᵢ² ‖v‖², where only constants change with the sample.
pub fn separated(vector: &Expr) -> Option<Expr> {
    let fixed = vector.constant();
    let (factor, shared) = (vector - &fixed).factored();
    let applies = vector.shape().vector.is_some() && vector.shape().sample && !shared.shape().sample;
    applies.then(|| square(&fixed) + &factor * fixed.dot(&shared) * 2 + factor.powi(2) * square(&shared))
}

/// Pairs each base with a new unknown, and returns the same sum of squares in those unknowns.
fn paired(lagrangian: &mut dyn Lagrangian, args: &[Expr]) -> Expr {
    let axes = args.iter().fold(Shape::default(), |all, arg| all.join(arg.shape()));
    let squares = Squares(Squares::any_sign(&args[0])).within(&axes);
    let slopes = squares.map(|own| {
        let slope = lagrangian.variable_like(&own.base.shape().join(&own.summed));
        lagrangian.pair(&own.weight * &slope, &own.base);
        slope
    });
    slopes.expr()
}

/// λ a² = max u a − u²/(4λ).
pub static SQUARE: Atom = Atom {
    name: "square",
    monotone: &[Monotone::WithSign],
    range: |args| args[0].pow(2.0),
    degree: |_| Expr::from(2).as_number(),
    value: |args| args[0] * args[0],
    slope: Some(|args, _| &args[0] * 2),
    conjugate: Some(|lagrangian, weight, args| {
        let slope = lagrangian.variable_like(args[0].shape());
        lagrangian.add(-over(&square(&slope), weight) / 4);
        lagrangian.pair(slope, &args[0]);
    }),
    graph: Some(|_, args, unit| over(&square(&args[0]), unit)),
    simplify: |args| {
        let (content, rest) = args[0].factored();
        match rest.as_call() {
            Some(call) if *call.atom == NORM => Some(content.powi(2) * &call.args[0]),
            _ => (!args[0].is_variable() && args[0].shape().vector.is_none()).then(|| args[0].powi(2)),
        }
    },
    ..CONVEX
};

/// λ ‖a‖ = max ⟨u, a⟩ over ‖u‖ ≤ λ. Its argument is the sum of squares ‖a‖².
pub static NORM: Atom = Atom {
    name: "norm",
    degree: |_| Expr::fraction(1, 2).as_number(),
    value: |args| args[0].powf(0.5),
    range: |_| Interval::NONNEGATIVE,

    slope: Some(|args, _| norm(&args[0]).powi(-1) / 2),
    conjugate: Some(|lagrangian, weight, args| {
        let slopes = paired(lagrangian, args);
        lagrangian.require(weight - norm(&slopes));
    }),
    simplify: |args| (!args[0].is_variable()).then(|| args[0].root()),
    ..CONVEX
};

/// λ ‖a‖²/t = max ⟨u, a⟩ − z t over z ≥ ‖u‖²/(4λ). Its first argument is the sum of squares ‖a‖².
pub static OVER: Atom = Atom {
    name: "over",
    monotone: &[Monotone::Rising, Monotone::Falling],
    domain: &[1],
    value: |args| args[0] * args[1].powf(-1.0),
    range: |_| Interval::NONNEGATIVE,

    slope: Some(|args, k| if k == 0 { args[1].powi(-1) } else { -&args[0] * args[1].powi(-2) }),
    conjugate: Some(|lagrangian, weight, args| {
        let slopes = paired(lagrangian, args);
        let cost = lagrangian.variable();
        lagrangian.require(&cost - over(&slopes, weight) / 4);
        lagrangian.pair(-cost, &args[1]);
    }),
    simplify: |args| {
        let (content, rest) = args[0].factored();
        match args[1].is_variable() {
            false => Some(&args[0] / &args[1]),
            true if !args[0].is_variable() => Some(&args[0] * super::NEGATIVE_POWER.of([&args[1], &Expr::from(-1)])),
            true => (!content.is_one() && Squares::of(&rest).is_some()).then(|| content * over(&rest, &args[1])),
        }
    },
    ..CONVEX
};
