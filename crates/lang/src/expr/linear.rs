//! The adjoint of an expression: how a weight on the whole falls on the variables and atoms inside it.

use super::{Call, Expr, Factor, Shape, Symbol};

/// Where a weight comes to rest.
pub enum Leaf<'a> {
    /// On no unknown: the weight is a term of the total.
    Constant,
    /// On a variable. The weight has at most the variable's indices.
    Variable(&'a Symbol),
    /// On an atom. The weight has at most the atom's indices.
    Call(&'a Call),
    /// On a product of unknowns, which no convex model holds.
    Product,
}

impl Expr {
    /// The sum over every axis of `from` that `to` lacks.
    pub fn reduce(&self, from: &Shape, to: &Shape) -> Expr {
        from.axes().filter(|axis| !to.has(axis)).fold(self.clone(), |inner, axis| inner.sum(&axis))
    }

    /// Writes `weight · self`, summed over `axes`, as a sum over leaves, and visits each leaf with its weight.
    pub fn distribute(&self, weight: &Expr, axes: &Shape, visit: &mut dyn FnMut(Leaf<'_>, Expr)) {
        for (part, coefficient) in self.parts() {
            let shape = part.shape();
            let weight = weight.pair(&coefficient).reduce(axes, shape);
            match part.as_factor() {
                None if part.is_one() => visit(Leaf::Constant, weight),
                Some(Factor::Symbol(symbol)) => visit(Leaf::Variable(symbol), weight),
                Some(Factor::Call(call)) => visit(Leaf::Call(call), weight),
                Some(Factor::Sum(axis, inner)) => inner.distribute(&weight, &shape.join(&Shape::along(axis)), visit),
                Some(Factor::Dot(u, v)) if !v.is_variable() => u.distribute(&(weight * v), shape, visit),
                Some(Factor::Dot(u, v)) if !u.is_variable() => v.distribute(&(weight * u), shape, visit),
                _ => visit(Leaf::Product, weight),
            }
        }
    }

    /// The gradient in one variable of `weight · self` summed over `axes`, or `None` if the way leads through a kink.
    ///
    /// For a per-sample variable it is the gradient for one copy of the row, so row weights do not appear in it.
    pub fn gradient(&self, variable: &Symbol, weight: &Expr, axes: &Shape) -> Option<Expr> {
        let mut pieces = Vec::new();
        self.mentioning(&variable.name).distribute(weight, axes, &mut |leaf, weight| match leaf {
            Leaf::Variable(symbol) if symbol.name == variable.name => {
                pieces.push((symbol == variable).then_some(weight))
            }
            Leaf::Call(call) => {
                let axes = Factor::Call(call.clone()).shape();
                for (k, arg) in call.args.iter().enumerate().filter(|(_, arg)| arg.mentions(&variable.name)) {
                    let slope = call.atom.slope.map(|slope| slope(&call.args, k));
                    pieces.push(slope.and_then(|slope| arg.gradient(variable, &(slope * &weight), &axes)));
                }
            }
            Leaf::Product => pieces.push(None),
            Leaf::Constant | Leaf::Variable(_) => {}
        });
        pieces.into_iter().sum()
    }

    /// The `c[i]` of a vector that is `Σ c[i] · x[i]`, where each `c[i]` depends on no other sample's unknowns.
    pub fn expansion(&self) -> Option<Expr> {
        let each = |(sum, outside): (Expr, Expr)| match sum.as_factor()? {
            Factor::Sum(_, inner) if !outside.is_variable() && outside.shape().is_scalar() => {
                Some(inner.keep(|factor| !matches!(factor, Factor::Point(_))) * outside)
            }
            _ => None,
        };
        self.collect(|factor| factor.shape().vector.is_some()).into_iter().map(each).sum()
    }

    /// Whether it is linear in the unknowns, plus a constant.
    pub fn is_affine(&self) -> bool {
        self.parts().keys().all(|part| match part.as_factor() {
            Some(Factor::Symbol(_)) => true,
            Some(Factor::Sum(_, inner)) => inner.is_affine(),
            Some(Factor::Dot(u, v)) => !(u.is_variable() && v.is_variable()) && u.is_affine() && v.is_affine(),
            _ => part.is_one(),
        })
    }

    /// `(c, rest)` with `self = c · variable + rest`, where `c` is constant and `rest` is free of the variable.
    pub fn linear_in(&self, variable: &Symbol) -> Option<(Expr, Expr)> {
        let own = Expr::from(variable);
        let coefficient = self.mentioning(&variable.name).parts().remove(&own)?;
        let rest = self - &coefficient * own;
        (!rest.mentions(&variable.name)).then_some((coefficient, rest))
    }
}
