//! Adds the variables and rows that stand in for an atom to a program.

use crate::program::{Program, Row};
use svmfp_lang::atoms::Builder;
use svmfp_lang::{Call, Expr, Factor, Shape, Symbol};

pub struct Extension<'a> {
    pub program: &'a mut Program,
    /// The atom's free indices.
    pub axes: Shape,
    /// The rows where the atom counts.
    pub mask: Expr,
}

impl<'a> Extension<'a> {
    pub fn new(program: &'a mut Program, call: &Call, mask: &Expr) -> Extension<'a> {
        let axes = Factor::Call(call.clone()).shape();
        let mask = mask.keep(|factor| factor.shape().axes().all(|axis| axes.has(&axis)));
        Extension { program, axes, mask }
    }

    /// A new unknown with a chosen name, whose shape also covers `like`.
    pub fn named(&mut self, name: svmfp_lang::Name, like: &Shape) -> Symbol {
        let symbol = Symbol::variable(name, self.axes.join(like));
        self.program.variables.push(symbol.clone());
        symbol
    }

    pub fn push(&mut self, body: Expr, equal: bool) {
        // A sign bound holds harmlessly on masked rows too, and there the convexity rules can see it.
        let mask = if body.as_symbol().is_some() { Expr::one() } else { self.mask.clone() };
        let row = Row::new(self.program.namer.hidden(), body, equal).under(&mask);
        self.program.rows.push(row);
    }
}

impl Builder for Extension<'_> {
    fn variable_like(&mut self, like: &Shape) -> Expr {
        let name = self.program.namer.fresh(&["z"]);
        (&self.named(name, like)).into()
    }

    fn require(&mut self, body: Expr) {
        self.push(body, false);
    }
}

/// Rebuilds an expression with `change` applied to each outermost atom, which also gets the rows where it counts.
pub fn map_atoms(expr: &Expr, mask: &Expr, change: &mut dyn FnMut(&Call, &Expr) -> Expr) -> Expr {
    let mut term = |(part, coefficient): (Expr, Expr)| {
        let mask = mask * coefficient.unmasked().0;
        coefficient
            * match part.as_factor() {
                Some(Factor::Call(call)) => change(call, &mask),
                Some(Factor::Sum(axis, inner)) if !inner.is_affine() => {
                    map_atoms(inner, &mask.keep(|own| !own.shape().has(axis)), change).sum(axis)
                }
                _ => part,
            }
    };
    expr.parts().into_iter().map(&mut term).sum()
}
