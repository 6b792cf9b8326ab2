//! Rules that rewrite the objective or a row into a form that is shorter, or that a box solver can take.

use super::Dual;
use crate::Step;
use crate::program::Row;
use crate::tidy::tidy;
use svmfp_lang::atoms::{self, Atom};
use svmfp_lang::{Call, Expr, Factor, Shape, Symbol};

/// The top-level calls of one atom in an expression, each with its coefficient.
fn calls(expr: &Expr, atom: &Atom) -> Vec<(Call, Expr)> {
    let call = |(part, coefficient): (Expr, Expr)| {
        Some((part.as_call().filter(|call| call.atom == atom)?.clone(), coefficient))
    };
    expr.parts().into_iter().filter_map(call).collect()
}

impl Dual {
    /// q/t with an equality that fixes t is a plain quadratic.
    pub(super) fn fix_denominator(&mut self) -> Option<()> {
        let program = &mut self.program;
        let varying = |expr: &Expr| expr - expr.constant();
        let (call, coefficient, row, ratio) =
            calls(&program.cost, &atoms::OVER).into_iter().find_map(|(call, coefficient)| {
                let mut equalities = program
                    .rows
                    .iter()
                    .filter(|row| row.equal && row.multiplier.shape.is_scalar() && row.mask.is_one());
                let (row, ratio) =
                    equalities.find_map(|row| Some((row, varying(&call.args[1]).multiple_of(&varying(&row.body))?)))?;
                (&call.args[1] - &ratio * &row.body).is_positive().then_some((call, coefficient, row.clone(), ratio))
            })?;
        let (top, fixed) = (&coefficient * &call.args[0], &call.args[1] - &ratio * &row.body);
        program.cost = &program.cost - coefficient * Expr::from(Factor::Call(call.clone())) + &top / &fixed;
        program.way_back.undo([(row.multiplier.clone(), Expr::from(&row.multiplier) - ratio * top / &fixed / &fixed)]);
        program
            .steps
            .push(Step::new("Substitution", "An equality fixes a denominator.", []).equating(&call.args[1], &fixed));
        Some(())
    }

    /// The least of a λ + q/λ over λ ≥ 0 is 2 √(a q).
    pub(super) fn eliminate_ball_multiplier(&mut self) -> Option<()> {
        let program = &mut self.program;
        let (variable, price, squares) =
            program.variables.iter().filter(|own| own.shape.is_scalar()).find_map(|variable| {
                let own = Expr::from(variable);
                let quotients = calls(&program.cost, &atoms::OVER).into_iter().filter(|(call, _)| call.args[1] == own);
                let (squares, terms): (Vec<_>, Vec<_>) =
                    quotients.map(|(call, c)| (&c * &call.args[0], c * Expr::from(Factor::Call(call)))).unzip();
                let squares: Expr = squares.into_iter().sum();
                let (price, rest) = (&program.cost - terms.into_iter().sum::<Expr>()).linear_in(variable)?;
                let only_bounded =
                    program.rows.iter().all(|row| !row.body.mentions(&variable.name) || row.body == own && !row.equal);
                let applies = only_bounded
                    && squares.is_variable()
                    && !squares.mentions(&variable.name)
                    && program.ranges().of(&price).low >= 0.0;
                applies.then(|| (variable.clone(), (price, rest), squares))
            })?;
        let ((price, rest), norm) = (price, tidy(&atoms::norm(&squares)));
        let value = &norm / price.root();
        program.cost = rest + norm * price.root() * 2;
        let bounds: Vec<_> = program
            .rows
            .extract_if(.., |row| row.body.mentions(&variable.name))
            .map(|row| (row.multiplier, Expr::zero()))
            .collect();
        program.way_back.undo(bounds.into_iter().chain([(variable.clone(), value.clone())]));
        program.variables.retain(|own| *own != variable);
        let step = Step::new(
            "Maximisation",
            "The best {} has a closed form, which turns the quotient into a root.",
            [&(&variable).into()],
        );
        program.steps.push(step.equating(&(&variable).into(), &value));
        Some(())
    }

    /// The least of Σ cₖ ‖aₖ u + rₖ‖² over a free u is Σ_{k<l} cₖ cₗ ‖aₗ rₖ − aₖ rₗ‖² / Σ cₖ aₖ².
    pub(super) fn complete_squares(&mut self) -> Option<()> {
        let program = &mut self.program;
        let is_free = |own: &&Symbol| {
            own.shape.axes().next().is_none() && program.rows.iter().all(|row| !row.body.mentions(&own.name))
        };
        let (variable, terms, squares) = program.variables.iter().filter(is_free).find_map(|variable| {
            let terms = program.cost.mentioning(&variable.name);
            let split = |(call, c): (Call, Expr)| call.args[0].linear_in(variable).map(|(a, r)| (c, a, r));
            let squares: Vec<_> = calls(&terms, &atoms::SQUARE).into_iter().map(split).collect::<Option<_>>()?;
            let plain = squares.iter().all(|(_, a, _)| a.shape().is_scalar())
                && squares.iter().any(|(c, a, _)| (c * a * a).is_positive());
            (plain && squares.len() == terms.parts().len() && program.variables.len() > 1)
                .then(|| (variable.clone(), terms, squares))
        })?;
        let stiffness: Expr = squares.iter().map(|(c, a, _)| c * a * a).sum();
        let pairs =
            squares.iter().enumerate().flat_map(|(k, first)| squares[..k].iter().map(move |second| (first, second)));
        let least: Expr =
            pairs.map(|((c, a, r), (d, b, s))| c * d / &stiffness * atoms::square(&(b * r - a * s))).sum();
        let value = -squares.iter().map(|(c, a, r)| c * a / &stiffness * r).sum::<Expr>();
        program.cost = &program.cost - terms + least;
        program.way_back.undo([(variable.clone(), value.clone())]);
        program.variables.retain(|own| *own != variable);
        program.steps.push(
            Step::new("Maximisation", "{} is free and occurs only in squares.", [&(&variable).into()])
                .equating(&(&variable).into(), &value),
        );
        Some(())
    }

    /// If lowering α and β together never hurts, one of them is zero at an optimum. Then α + β ≤ C is α ≤ C and β ≤ C,
    /// and (α + β)ᵖ is αᵖ + βᵖ.
    pub(super) fn split_opposed_pair(&mut self) -> Option<()> {
        let program = &self.program;
        let is_signed = |own: &&Symbol| {
            own.shape.sample && program.rows.iter().any(|row| !row.equal && row.body.as_symbol() == Some(*own))
        };
        let signed: Vec<_> = program.variables.iter().filter(is_signed).collect();
        let mut pairs =
            signed.iter().enumerate().flat_map(|(k, second)| signed[..k].iter().map(move |first| [*first, *second]));
        *self = pairs.find_map(|pair| self.with_pair_split(pair))?;
        Some(())
    }

    fn with_pair_split(&self, pair: [&Symbol; 2]) -> Option<Dual> {
        let (program, [first, second]) = (&self.program, pair.map(Expr::from));
        let sum = &first + &second;
        // A power of a positive multiple of the sum, with that multiple.
        let as_power = |factor: &Factor| match factor {
            Factor::Call(call) if [&atoms::SQUARE, &atoms::CONVEX_POWER].contains(&call.atom) => {
                Some((call.args[0].multiple_of(&sum).filter(Expr::is_positive)?, call.clone()))
            }
            _ => None,
        };
        let with_powers_of = |bases: &[&Expr]| {
            program.cost.rewrite(&mut |factor| {
                let (multiple, call) = as_power(factor)?;
                let power = |base: &&Expr| call.atom.labelled([&[*base * &multiple], &call.args[1..]].concat(), None);
                Some(bases.iter().map(power).sum())
            })
        };
        let is_cap = |row: &Row| {
            !row.equal
                && pair.iter().all(|own| row.body.mentions(&own.name))
                && (&row.body - row.body.constant()).multiple_of(&sum).is_some_and(|k| (-k).is_positive())
        };
        if !program.rows.iter().any(is_cap) && !program.cost.any(|factor| as_power(factor).is_some()) {
            return None;
        }
        self.spend()?;
        let (shift, ranges) = (Symbol::variable("#shift", pair[0].shape.clone()), program.ranges());
        let trend = |expr: &Expr| {
            let moved = pair
                .iter()
                .fold(expr.clone(), |expr, own| expr.substitute(own, &(Expr::from(*own) + Expr::from(&shift))));
            ranges.trend(&moved, &shift.name)
        };
        let is_own_bound = |row: &Row| row.body == first || row.body == second;
        let relaxes = |row: &Row| {
            is_own_bound(row) || trend(&row.body).is_some_and(|trend| trend == 0 || trend < 0 && !row.equal)
        };
        if trend(&with_powers_of(&[]))? < 0 || !program.rows.iter().all(relaxes) {
            return None;
        }
        let mut dual = self.clone();
        let program = &mut dual.program;
        program.cost = with_powers_of(&[&first, &second]);
        let mut step = Step::new(
            "Complementarity",
            "Lowering {} and {} together never hurts, so one of them is zero.",
            [&first, &second],
        );
        for cap in program.rows.extract_if(.., |row| is_cap(row)).collect::<Vec<_>>() {
            let halves = [pair[1], pair[0]].map(|other| {
                Row::new(program.namer.hidden(), cap.body.substitute(other, &Expr::zero()), false).under(&cap.mask)
            });
            program.way_back.undo([(cap.multiplier, halves.iter().map(|half| Expr::from(&half.multiplier)).sum())]);
            step = step.yielding(halves.iter().map(Row::shown));
            program.rows.extend(halves);
        }
        program.steps.push(step);
        Some(dual)
    }

    /// Shifts a generated multiplier so that the only kernel expansion that holds it has no constant part.
    pub(super) fn remove_offset(&mut self) -> Option<()> {
        let mut vectors = Vec::new();
        self.program.cost.walk(&mut |factor| match factor {
            Factor::Call(call) if *call.atom == atoms::SQUARE && call.args[0].shape().vector.is_some() => {
                vectors.push(call.args[0].clone())
            }
            _ => {}
        });
        let directions = |vector: &Expr| vector.collect(|factor| factor.shape().vector.is_some());
        let generated = |own: &&Symbol| {
            own.shape == Shape::along(&svmfp_lang::Axis::Sample)
                && !self.origins[&own.name].named
                && self.origins[&own.name].of_atom
        };
        let (variable, shift) = self.program.variables.iter().filter(generated).find_map(|variable| {
            let mut holders = vectors.iter().filter(|vector| vector.mentions(&variable.name));
            let vector = holders.next().filter(|_| holders.next().is_none())?;
            let unit = vector.mentioning(&variable.name).substitute(variable, &Expr::one());
            let (direction, coefficient) = directions(&unit).pop_first().filter(|_| directions(&unit).len() == 1)?;
            let offset = directions(&vector.constant()).remove(&direction)?;
            coefficient.is_invertible().then(|| (variable.clone(), -offset / coefficient))
        })?;
        let (program, value) = (&mut self.program, Expr::from(&variable) + shift);
        program.map(|expr| expr.substitute(&variable, &value));
        program.steps.push(Step::new(
            "Shift",
            "{} is replaced by {}, which removes a constant from the expansion.",
            [&(&variable).into(), &value],
        ));
        program.way_back.undo([(variable, value)]);
        Some(())
    }
}
