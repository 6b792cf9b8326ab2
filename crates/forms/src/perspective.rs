//! The perspective t·f(u/t), which is how a ratio's variable transformation acts on every expression.

use crate::extension::{Extension, map_atoms};
use crate::program::{Program, Row};
use num_traits::One;
use svmfp_lang::atoms::{self, Builder, Monotone, Squares};
use svmfp_lang::{Call, Expr, Ranges, Symbol};

/// A program in the variables u = t·x and t.
pub struct Perspective {
    pub program: Program,
    pub t: Expr,
    ranges: Ranges,
}

impl Perspective {
    /// Transforms the rows. The caller sets the cost, and `undo` sees the multipliers and t before x = u/t is restored.
    pub fn new(mut program: Program, undo: impl FnOnce(&mut Program, &Expr)) -> Perspective {
        let symbol = Symbol::variable(program.namer.fresh(&["t"]), Default::default());
        let t = Expr::from(&symbol);
        program.undo_scaling(&t.powi(-1));
        undo(&mut program, &t);
        let (ranges, rows) = (program.ranges(), program.rows.len());
        program.variables.push(symbol);
        let mut all = Perspective { program, t, ranges };
        for at in 0..rows {
            let Row { body, mask, .. } = all.program.rows[at].clone();
            all.program.rows[at].body = all.of(&body, &mask);
        }
        let positive = Row { strict: true, ..Row::new(all.program.namer.hidden(), all.t.clone(), false) };
        all.program.rows.push(positive);
        all
    }

    /// t·f(u/t), on the rows where the mask is 1.
    pub fn of(&mut self, expr: &Expr, mask: &Expr) -> Expr {
        let constant = expr.constant();
        map_atoms(&(expr - &constant), mask, &mut |call, mask| self.atom(call, mask)) + constant * &self.t
    }

    /// tᵈ·f(u/t) of a function of degree d whose atoms have affine arguments, or sums of their squares.
    pub fn of_homogeneous(&mut self, expr: &Expr) -> Expr {
        map_atoms(expr, &Expr::one(), &mut |call, mask| {
            let args = self.arguments(call, mask);
            call.atom.labelled(args, None)
        })
    }

    fn arguments(&mut self, call: &Call, mask: &Expr) -> Vec<Expr> {
        let holds_squares = [&atoms::NORM, &atoms::OVER].contains(&call.atom);
        let argument = |(k, arg): (usize, &Expr)| match Squares::of(arg).filter(|_| k == 0 && holds_squares) {
            Some(squares) => squares.map(|square| self.of(&square.base, &Expr::one())).expr(),
            None if matches!(call.atom.monotone_in(k), Monotone::Fixed(..)) => arg.clone(),
            None => self.of(arg, mask),
        };
        call.args.iter().enumerate().map(argument).collect()
    }

    fn atom(&mut self, call: &Call, mask: &Expr) -> Expr {
        let mut args = self.arguments(call, mask);
        let Some(graph) =
            call.atom.graph.filter(|_| !(call.atom.degree)(&call.args).is_some_and(|degree| degree.is_one()))
        else {
            return call.atom.labelled(args, None);
        };
        let mut extension = Extension::new(&mut self.program, call, mask);
        for (arg, original) in args.iter_mut().zip(&call.args).filter(|(arg, _)| !arg.is_affine()) {
            let bound = extension.variable();
            extension.require((&bound - &*arg) * self.ranges.bend(original).map_or(1, |bend| bend.sign()));
            *arg = bound;
        }
        graph(&mut extension, &args, &self.t)
    }
}
