//! The Lagrangian and its stationarity conditions.
//!
//! With every atom written as a maximum over new multipliers, the Lagrangian is linear in the primal variables:
//! L = g(u) + Σ v · Gᵥ(u). The dual maximises g subject to Gᵥ = 0.

use super::{Dual, MAX_MULTIPLIERS, MAX_SIZE, Origin, too_large};
use crate::extension::Extension;
use crate::program::{Program, Row};
use crate::{Step, Unavailable};
use std::collections::BTreeMap;
use svmfp_lang::atoms::{self, Builder, Lagrangian, Monotone};
use svmfp_lang::{Call, Expr, Factor, Leaf, Name, Problem, Ranges, Shape, Symbol, names};

struct Gathering<'a> {
    dual: Dual,
    primal_ranges: Ranges,
    /// Names reserved for some of the unnamed multipliers, by their order.
    reserved: &'a BTreeMap<usize, Name>,
    /// What multiplies each primal variable.
    gradients: BTreeMap<Name, Expr>,
    /// What multiplies each atom that has not been replaced yet.
    pending: BTreeMap<Call, Expr>,
}

/// The dual before any simplification.
pub(super) fn raw_dual(model: &Problem, reserved: &BTreeMap<usize, Name>) -> Result<Dual, Unavailable> {
    let size: usize = model.expressions().map(Expr::size).sum();
    if size > MAX_SIZE || model.constraints.len().max(model.variables.len()) > MAX_MULTIPLIERS {
        return Err(too_large());
    }
    let spaces = model.coordinate_spaces();
    let spelled = |expr: &Expr| match spaces.is_empty() {
        true => expr.clone(),
        false => expr.rewrite(&mut separate).in_coordinates(&|space| spaces.contains(space)),
    };
    let primal = Program::of(&model.map(spelled));
    let mut program = Program { variables: Vec::new(), cost: Expr::zero(), rows: Vec::new(), ..primal.clone() };
    program.namer.0.extend(reserved.values().cloned());
    let dual = Dual { program, origins: BTreeMap::new(), effort: Default::default() };
    let mut all = Gathering {
        dual,
        primal_ranges: model.ranges(),
        reserved,
        gradients: BTreeMap::new(),
        pending: BTreeMap::new(),
    };
    all.constraints(&primal);
    while let Some(call) = all.pending.keys().max_by_key(|call| call.args.iter().map(Expr::depth).max()).cloned() {
        let weight = all.pending.remove(&call).unwrap_or_default();
        all.conjugate(&call, &weight)?;
        all.dual.spend().filter(|()| all.dual.origins.len() <= MAX_MULTIPLIERS).ok_or_else(too_large)?;
    }
    all.stationarity(model.variables.iter().map(|own| spelled(&own.into())));
    Ok(all.dual)
}

/// A per-sample distance with its inner products written out.
fn separate(factor: &Factor) -> Option<Expr> {
    match factor {
        Factor::Call(call) if *call.atom == atoms::SQUARE && factor.is_variable() => atoms::separated(&call.args[0]),
        // Under a root the squares must stay squares.
        Factor::Call(call) if [&atoms::NORM, &atoms::OVER].contains(&call.atom) => Some(factor.clone().into()),
        _ => None,
    }
}

impl Gathering<'_> {
    fn multiplier(&mut self, chosen: Option<Name>, shape: Shape, of_atom: bool, mask: &Expr) -> Symbol {
        let Dual { program, origins, .. } = &mut self.dual;
        let origin = Origin { order: origins.len(), named: chosen.is_some(), of_atom, mask: mask.clone() };
        let wishes: &[&str] = if of_atom { &["u", "v", "z"] } else { &["chi", "psi", "pi"] };
        let name =
            chosen.or_else(|| self.reserved.get(&origin.order).cloned()).unwrap_or_else(|| program.namer.fresh(wishes));
        origins.insert(name.clone(), origin);
        program.variables.push(Symbol::variable(name, shape));
        program.variables[program.variables.len() - 1].clone()
    }

    /// Adds `weight · expr`, summed over `axes`, to the Lagrangian.
    fn add(&mut self, expr: &Expr, weight: &Expr, axes: &Shape) {
        expr.distribute(weight, axes, &mut |leaf, weight| {
            let total = match leaf {
                Leaf::Variable(symbol) => self.gradients.entry(symbol.name.clone()).or_default(),
                Leaf::Call(call) => self.pending.entry(call.clone()).or_default(),
                Leaf::Constant | Leaf::Product => return self.dual.program.cost = &self.dual.program.cost - weight,
            };
            *total = &*total + weight;
        });
    }

    fn constraints(&mut self, primal: &Program) {
        let mut whole = atoms::BRACKET.of([&primal.cost]);
        self.add(&primal.cost, &Expr::one(), &Shape::default());
        // Declared bounds come first in a model but matter least, so they are taken last.
        let (bounds, others): (Vec<_>, Vec<_>) = primal.rows.iter().partition(|row| row.body.as_symbol().is_some());
        for row in others.into_iter().chain(bounds) {
            let Symbol { name, shape, .. } = &row.multiplier;
            let multiplier = Expr::from(&self.multiplier(
                Some(name.clone()).filter(|name| !names::is_hidden(name)),
                shape.clone(),
                false,
                &row.mask,
            ));
            let weight = -&multiplier * &row.mask;
            self.add(&row.body, &weight, shape);
            let shown = if shape.vector.is_some() { row.body.clone() } else { atoms::BRACKET.of([&row.body]) };
            whole = whole - atoms::BRACKET.of([&(-&weight).pair(&shown).reduce(shape, &Shape::default())]);
            let program = &mut self.dual.program;
            program.rows.extend((!row.equal).then(|| Row::new(program.namer.hidden(), multiplier, false)));
        }
        let program = &mut self.dual.program;
        let name = Expr::from(&Symbol::positive(program.namer.fresh(&["L"])));
        let step =
            Step::new("Lagrangian", "Each constraint gets a multiplier.", []).equating(&name, &whole.unlabelled());
        program.steps.push(step.yielding(program.rows.iter().map(Row::shown)));
    }

    fn conjugate(&mut self, call: &Call, weight: &Expr) -> Result<(), Unavailable> {
        let (factor, rows) = (Factor::Call(call.clone()), self.dual.program.rows.len());
        let (atom, axes) = (Expr::from(factor.clone()).unlabelled(), factor.shape());
        if weight.is_zero() {
            return Ok(());
        }
        if let Some(expansion) = separate(&factor).filter(|_| *call.atom == atoms::SQUARE) {
            self.dual.program.steps.push(
                Step::new("Expansion", "A distance from each sample is written with inner products.", [])
                    .equating(&atom, &expansion),
            );
            self.add(&expansion, weight, &axes);
            return Ok(());
        }
        let (Some(conjugate), Some(curvature)) = (call.atom.conjugate, call.atom.curvature) else {
            return Err(Unavailable(format!("`{atom}` has no conjugate")));
        };
        let (mask, weight) = (weight * curvature.sign()).unmasked();
        let mut replacement = Replacement {
            all: self,
            call,
            axes,
            mask,
            label: call.label.clone(),
            terms: Expr::zero(),
            made: Vec::new(),
        };
        conjugate(&mut replacement, &weight, &call.args);
        let Replacement { terms, made, .. } = replacement;
        if made.iter().any(|own| own.shape.sample && own.shape.space().is_some()) {
            return Err(Unavailable(format!(
                "the multiplier of `{atom}` is a vector for each sample, which the language cannot declare"
            )));
        }
        let program = &mut self.dual.program;
        let step = Step::new(
            "Conjugate",
            "{} is the maximum of {} over the new multipliers.",
            [&(weight * atom * curvature.sign()), &terms.unlabelled()],
        );
        program.steps.push(step.yielding(program.rows[rows..].iter().map(Row::shown)));
        Ok(())
    }

    fn stationarity(&mut self, variables: impl Iterator<Item = Expr>) {
        let program = &mut self.dual.program;
        for variable in variables {
            let Some(symbol) = variable.as_symbol() else { continue };
            let row = Row {
                multiplier: symbol.clone(),
                ..Row::new(symbol.name.clone(), self.gradients.remove(&symbol.name).unwrap_or_default(), true)
            };
            let step = Step::new(
                "Stationarity",
                "The Lagrangian is linear in {}, so it is bounded below only if:",
                [&variable],
            );
            program.steps.push(step.yielding([row.shown()]));
            program.rows.push(row);
        }
    }
}

/// Takes the conjugate of one atom.
struct Replacement<'a, 'b> {
    all: &'a mut Gathering<'b>,
    call: &'a Call,
    axes: Shape,
    mask: Expr,
    label: Option<Name>,
    /// What stands in the atom's place, for the explanation.
    terms: Expr,
    made: Vec<Symbol>,
}

impl Replacement<'_, '_> {
    fn extension(&mut self) -> Extension<'_> {
        Extension::new(&mut self.all.dual.program, self.call, &self.mask)
    }
}

impl Builder for Replacement<'_, '_> {
    fn variable_like(&mut self, like: &Shape) -> Expr {
        self.made.push(self.all.multiplier(self.label.take(), self.axes.join(like), true, &self.mask));
        (&self.made[self.made.len() - 1]).into()
    }

    fn require(&mut self, body: Expr) {
        self.extension().push(body, false);
    }
}

impl Lagrangian for Replacement<'_, '_> {
    fn pair(&mut self, slope: Expr, argument: &Expr) {
        // An atom that falls on one side and rises on the other is used on one side only, so its slope has one sign.
        let two_sided = self.call.atom.monotone_in(0) == Monotone::WithSign
            || [&atoms::NORM, &atoms::OVER].contains(&self.call.atom);
        if let Some(bend) = self.all.primal_ranges.bend(argument).filter(|_| two_sided && !argument.is_affine()) {
            let (content, rest) = slope.factored();
            self.require(rest * bend.sign() * if content.leads_with_minus() { -1 } else { 1 });
        }
        let axes = self.axes.join(slope.shape()).join(argument.shape());
        self.terms = &self.terms + slope.pair(argument).reduce(&axes, &self.axes);
        self.all.add(argument, &(slope * &self.mask), &axes);
    }

    fn add(&mut self, offset: Expr) {
        let program = &mut self.all.dual.program;
        program.cost = &program.cost - (&offset * &self.mask).reduce(&self.axes, &Shape::default());
        self.terms = &self.terms + offset;
    }

    fn equate(&mut self, body: Expr) {
        self.extension().push(body, true);
    }
}
