//! Sums of squares: the expressions that may stand under a norm's root or over a denominator.

use super::{NORM, SQUARE, square};
use crate::{Axis, Expr, Factor, Shape};
use num_traits::Signed;

/// `weight · base²`, summed over some axes. The square of a vector is its squared norm.
#[derive(Clone, Debug)]
pub struct Square {
    /// A constant that is at least zero.
    pub weight: Expr,
    /// What is squared.
    pub base: Expr,
    /// The axes that the square is summed over.
    pub summed: Shape,
}

impl Square {
    /// The sum that this stands for.
    pub fn expr(&self) -> Expr {
        (&self.weight * square(&self.base)).reduce(&self.summed, &Shape::default())
    }
}

/// A sum of squares.
#[derive(Clone, Debug)]
pub struct Squares(pub Vec<Square>);

impl Squares {
    /// The squares that an expression adds up, if that is what it is. A constant is a weight on the square of 1.
    pub fn of(expr: &Expr) -> Option<Squares> {
        let subtracts = |weight: &Expr| weight.terms().all(|(_, number)| number.is_negative());
        Squares::read(expr).filter(|_| !expr.parts().values().any(subtracts))
    }

    /// The squares of an expression that is known to be convex, however the signs of its weights are written.
    pub fn any_sign(expr: &Expr) -> Vec<Square> {
        Squares::read(expr).expect("the expression is a sum of squares").0
    }

    fn read(expr: &Expr) -> Option<Squares> {
        let mut squares = Vec::new();
        for (part, weight) in expr.parts() {
            match part.as_factor() {
                None if part.is_one() => squares.push(Square { weight, base: part, summed: Shape::default() }),
                Some(Factor::Call(call)) if *call.atom == SQUARE => {
                    squares.push(Square { weight, base: call.args[0].clone(), summed: Shape::default() });
                }
                Some(Factor::Sum(axis, inner)) => squares.extend(summed(&part, axis, inner, weight)?),
                _ => return None,
            }
        }
        Some(Squares(squares))
    }

    /// The sum that this stands for.
    pub fn expr(&self) -> Expr {
        self.0.iter().map(Square::expr).sum()
    }

    /// The same sum with other bases.
    pub fn map(&self, mut change: impl FnMut(&Square) -> Expr) -> Squares {
        Squares(self.0.iter().map(|own| Square { base: change(own), ..own.clone() }).collect())
    }

    /// The squares as seen from inside an atom with free `axes`. A long square that is the same for every index
    /// becomes the square of its norm, so that the atom pairs with one number and not with a copy of every entry.
    pub fn within(self, axes: &Shape) -> Squares {
        let shorten = |own: Square| {
            let entries = own.base.shape().scalars();
            let long = own.base.shape().vector.is_some() || !own.summed.is_scalar();
            let shared = axes.axes().any(|axis| !entries.has(&axis) || own.summed.has(&axis));
            match (long && shared, own.summed.is_scalar()) {
                (false, _) => own,
                (true, true) => Square { base: NORM.of([&square(&own.base)]), ..own },
                (true, false) => Square { weight: Expr::one(), base: NORM.of([&own.expr()]), summed: Shape::default() },
            }
        };
        Squares(self.0.into_iter().map(shorten).collect())
    }
}

/// The squares under a sum that is multiplied by `weight`.
fn summed(whole: &Expr, axis: &Axis, inner: &Expr, weight: Expr) -> Option<Vec<Square>> {
    let squares = Squares::read(inner)?.0;
    if weight.shape().has(axis) || squares.iter().any(|own| own.summed.has(axis)) {
        // The weight has its own index over this axis, so it cannot move under the sum.
        return Some(vec![Square { weight, base: NORM.of([whole]), summed: Shape::default() }]);
    }
    let widen =
        |own: Square| Square { weight: &weight * own.weight, summed: own.summed.join(&Shape::along(axis)), ..own };
    Some(squares.into_iter().map(widen).collect())
}
