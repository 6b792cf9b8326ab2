//! The conic form: a quadratic cost, affine rows, and rows that bound one cone atom of affine arguments.
//!
//! The cone atoms are the square, the norm and the quotient (second-order cones), `relentropy` (the exponential cone)
//! and `geomean` (the power cone). Every other atom is written with them through its graph.

use crate::extension::{Extension, map_atoms};
use crate::program::{Program, Row};
use crate::{Pass, Step};
use std::collections::BTreeMap;
use svmfp_lang::atoms::{self, Builder, Squares};
use svmfp_lang::{Call, Expr, Problem, Sense};

/// The conic form with every row as `body ≥ 0` or `body = 0`, as the conic solver reads it.
///
/// Without `quadratic`, the squares of the cost become cones too, for formats that have no quadratic objective.
pub fn standard_form(problem: &Problem, quadratic: bool) -> Pass {
    lower(problem, quadratic).finish_plain()
}

/// The conic form, arranged for reading.
pub(crate) fn arranged(problem: &Problem) -> Pass {
    lower(problem, true).finish(Sense::Minimize)
}

struct Lowering {
    program: Program,
    /// The affine stand-in of each atom under each mask.
    done: BTreeMap<(Call, Expr), Expr>,
}

fn lower(problem: &Problem, quadratic: bool) -> Program {
    let mut all = Lowering { program: Program::of(problem), done: BTreeMap::new() };
    let given = all.program.rows.len();
    let cost = all.program.cost.clone();
    all.program.cost = if quadratic { all.quadratic(&cost, &Expr::one()) } else { all.affine(&cost, &Expr::one()) };
    for at in 0..given {
        all.take_root_of_ball(at);
        let Row { body, mask, .. } = all.program.rows[at].clone();
        all.program.rows[at].body = all.affine(&body, &mask);
    }
    let step =
        Step::new("Epigraphs", "Each atom is replaced by a variable that bounds it, and each bound is a cone.", []);
    all.program.steps.push(step.yielding(all.program.rows[given..].iter().map(Row::shown)));
    all.program
}

impl Lowering {
    /// q ≤ r with a constant r > 0 is solved as √q ≤ √r, whose cone is well scaled for every r.
    fn take_root_of_ball(&mut self, at: usize) {
        let row = &mut self.program.rows[at];
        let limit = row.body.constant();
        let squares = &limit - &row.body;
        if limit.is_positive()
            && squares.is_variable()
            && row.multiplier.shape.is_scalar()
            && Squares::of(&squares).is_some()
        {
            row.body = limit.root() - atoms::norm(&squares);
            self.program.way_back.undo([(row.multiplier.clone(), Expr::from(&row.multiplier) / limit.root() / 2)]);
        }
    }

    /// An expression with its outer squares kept, and everything else made affine.
    fn quadratic(&mut self, expr: &Expr, mask: &Expr) -> Expr {
        map_atoms(expr, mask, &mut |call, mask| match atoms::separated(&call.args[0]) {
            _ if *call.atom != atoms::SQUARE => self.stand_in(call, mask),
            Some(expansion) => expansion,
            None => atoms::square(&self.affine(&call.args[0], mask)),
        })
    }

    fn affine(&mut self, expr: &Expr, mask: &Expr) -> Expr {
        map_atoms(expr, mask, &mut |call, mask| self.stand_in(call, mask))
    }

    fn stand_in(&mut self, call: &Call, mask: &Expr) -> Expr {
        let key = (call.clone(), Extension::new(&mut self.program, call, mask).mask);
        if let Some(known) = self.done.get(&key) {
            return known.clone();
        }
        let made = match atoms::separated(&call.args[0]).filter(|_| *call.atom == atoms::SQUARE) {
            Some(expansion) => self.affine(&expansion, mask),
            None => self.bounded(call, &key.1),
        };
        self.done.insert(key, made.clone());
        made
    }

    fn bounded(&mut self, call: &Call, mask: &Expr) -> Expr {
        let axes = svmfp_lang::Factor::Call(call.clone()).shape();
        let holds_squares = [&atoms::NORM, &atoms::OVER].contains(&call.atom);
        let argument = |(k, arg): (usize, &Expr)| match Squares::of(arg).filter(|_| k == 0 && holds_squares) {
            Some(squares) => {
                let counts = |square: &atoms::Square| {
                    mask.keep(|own| square.summed.axes().all(|axis| !own.shape().has(&axis)))
                        * square.weight.unmasked().0
                };
                squares.within(&axes).map(|square| self.affine(&square.base, &counts(square))).expr()
            }
            None => self.affine(arg, mask),
        };
        let args: Vec<_> = call.args.iter().enumerate().map(argument).collect();
        let (first, mut extension) = (self.program.rows.len(), Extension::new(&mut self.program, call, mask));
        let Some(graph) = call.atom.graph.filter(|_| *call.atom != atoms::SQUARE) else {
            let bound = extension.variable();
            extension
                .require((&bound - call.atom.labelled(args, None)) * call.atom.curvature.map_or(1, |own| own.sign()));
            return bound;
        };
        let value = graph(&mut extension, &args, &Expr::one());
        for at in first..self.program.rows.len() {
            self.program.rows[at].body = self.affine(&self.program.rows[at].body.clone(), mask);
        }
        // The first bound of `pos` or `max` has the multiplier that the dual gives the same name.
        if let Some(label) =
            call.label.clone().filter(|_| [&atoms::POS, &atoms::MAX].contains(&call.atom) && call.args[0].is_variable())
        {
            let multiplier = self.program.rows[first].multiplier.clone();
            self.program
                .way_back
                .undo([(svmfp_lang::Symbol { name: label, ..multiplier.clone() }, Expr::from(&multiplier))]);
        }
        self.affine(&value, mask)
    }
}
