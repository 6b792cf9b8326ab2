//! A box form, data and parameters become a numeric box problem.
//!
//! Its variables are row totals, z = weight · (α − shift), so that row weights appear only in the bounds and no kernel
//! term has a constant part.

use super::Failure;
use super::curves::{Curve, Curves};
use std::ops::Range;
use std::sync::Arc;
use svmfp_forms::{Affine, BoxForm, CurveTerm, KernelTerm, Restriction};
use svmfp_instance::{Array, Evaluator, Instance, Values};
use svmfp_kernel::lanes;
use svmfp_lang::{Expr, atoms};
use svmfp_smo::{BoxProblem, Equality, Term};

/// The variables that stand for one symbol.
pub struct Block {
    pub range: Range<usize>,
    /// The row weights; 1 for a scalar.
    pub copies: Array,
    pub shift: Array,
}

/// The bounds that a restriction puts on the variables of one block: on each whose coefficient is not zero.
pub struct Limits {
    pub range: Range<usize>,
    pub coefficient: Array,
    pub value: Array,
}

impl Limits {
    /// Each limit's entry in the block, variable, coefficient and value.
    pub fn each(&self) -> impl Iterator<Item = (usize, usize, f64, f64)> {
        let all = self.range.clone().enumerate().map(|(i, v)| (i, v, self.coefficient.at(i, 0), self.value.at(i, 0)));
        all.filter(|limit| limit.2 != 0.0)
    }
}

/// Where each part of a box form is in the numeric problem.
pub struct Layout {
    pub blocks: Vec<Block>,
    /// For each of the form's bounds, the limits that it sets.
    pub limits: Vec<Vec<Limits>>,
}

struct Assembly<'a> {
    form: &'a BoxForm,
    instance: &'a Instance,
    evaluator: Evaluator<'a>,
    blocks: Vec<Block>,
    problem: BoxProblem,
}

/// 1 for a number that is not zero, and else 0.
fn is_set(value: f64) -> f64 {
    f64::from(value != 0.0)
}

pub fn assemble(form: &BoxForm, instance: &Instance, parameters: &Values) -> Result<(BoxProblem, Layout), Failure> {
    let problem = BoxProblem {
        sample: vec![],
        terms: vec![],
        linear: vec![],
        quadratic: vec![],
        curve: None,
        lower: vec![],
        upper: vec![],
        equalities: vec![],
    };
    let mut all = Assembly { form, instance, evaluator: instance.with(parameters), blocks: Vec::new(), problem };
    for variable in &form.variables {
        let (length, copies) =
            if variable.shape.sample { (instance.rows, instance.weights.clone()) } else { (1, None) };
        let range = all.add_variables(length, f64::NEG_INFINITY, f64::INFINITY);
        all.blocks.push(Block { range, copies: copies.unwrap_or(1.0.into()), shift: 0.0.into() });
    }
    all.check_weights()?;
    all.add_kernels();
    let linear = all.coefficients(&form.linear);
    all.problem.linear[..linear.len()].copy_from_slice(&linear);
    let limits = form.bounds.iter().map(|bound| all.add_bound(bound)).collect::<Result<_, _>>()?;
    let curves: Vec<_> = form.curves.iter().filter_map(|term| all.add_curve(term)).collect();
    all.problem.curve = (!curves.is_empty()).then(|| Arc::new(Curves(curves)) as _);
    form.rows.iter().for_each(|row| all.add_row(row));
    let blocks = std::mem::take(&mut all.blocks);
    Ok((all.finish()?, Layout { blocks, limits }))
}

impl Assembly<'_> {
    fn add_variables(&mut self, count: usize, lower: f64, upper: f64) -> Range<usize> {
        let (start, problem) = (self.problem.linear.len(), &mut self.problem);
        problem.sample.extend(0..count as u32);
        for (values, value) in [
            (&mut problem.linear, 0.0),
            (&mut problem.quadratic, 0.0),
            (&mut problem.lower, lower),
            (&mut problem.upper, upper),
        ] {
            values.resize(start + count, value);
        }
        start..start + count
    }

    fn coefficients(&self, affine: &Affine) -> Vec<f64> {
        let each =
            |(block, coefficient): (&Block, &Expr)| self.evaluator.numbers(coefficient).to_column(block.range.len());
        let parts = self.blocks.iter().zip(&affine.coefficients).map(each);
        parts.reduce(|all, part| [all, part].concat()).unwrap_or_default()
    }

    /// Refuses the dual of a penalty that costs nothing, which holds a whole vector at zero.
    fn check_weights(&self) -> Result<(), Failure> {
        match self.form.kernels.iter().find(|term| self.evaluator.number(&term.weight).is_infinite()) {
            Some(KernelTerm { weight, space, .. }) => Err(Failure::Refused(format!(
                "the penalty in the space of `{space}` has no weight, so its weight `{weight}` in the dual is infinite \
                 and the dual is no box problem; give the penalty a positive weight, or use `--solver clarabel`"
            ))),
            None => Ok(()),
        }
    }

    /// A constant part of an expansion goes into the shift of a block that no other term has, or else into fixed variables.
    fn add_kernels(&mut self) {
        let kernels = &self.form.kernels;
        for term in kernels {
            let (mut coefficients, offset) = (self.coefficients(&term.expansion), &term.expansion.constant);
            let is_own = |b: &usize| {
                term.expansion.coefficients[*b].is_invertible()
                    && kernels.iter().filter(|own| !own.expansion.coefficients[*b].is_zero()).count() == 1
            };
            match (0..self.blocks.len()).rfind(is_own) {
                _ if offset.is_zero() => {}
                Some(b) => self.blocks[b].shift = self.evaluator.numbers(&(-offset / &term.expansion.coefficients[b])),
                None => {
                    let (fixed, offset) =
                        (self.add_variables(self.instance.rows, 1.0, 1.0), self.evaluator.numbers(offset));
                    coefficients.resize(fixed.start, 0.0);
                    coefficients.extend((0..fixed.len()).map(|i| offset.at(i, 0) * self.instance.weight(i)));
                }
            }
            let gram = self.instance.spaces[&term.space].gram().clone();
            self.problem.terms.push(Term { gram, weight: 2.0 * self.evaluator.number(&term.weight), coefficients });
        }
    }

    /// Requires `coefficient · α + constant` to be at least zero, or zero, in a block.
    fn limit(&mut self, b: usize, coefficient: Array, constant: &Array, equal: bool) -> Limits {
        let Block { range, copies, shift } = &self.blocks[b];
        let value = constant.zip(&coefficient, |constant, own| -constant / own).zip(shift, |root, shift| root - shift);
        let limits =
            Limits { range: range.clone(), coefficient, value: value.zip(copies, |x, copies| copies * x + 0.0) };
        for (_, v, coefficient, value) in limits.each() {
            if coefficient > 0.0 || equal {
                self.problem.lower[v] = self.problem.lower[v].max(value);
            }
            if coefficient < 0.0 || equal {
                self.problem.upper[v] = self.problem.upper[v].min(value);
            }
        }
        limits
    }

    /// Each entry limits the first block that it has a coefficient for; one without any must hold by itself.
    fn add_bound(&mut self, bound: &Restriction) -> Result<Vec<Limits>, Failure> {
        let (mut open, constant) =
            (self.evaluator.numbers(&bound.mask).map(is_set), self.evaluator.numbers(&bound.body.constant));
        let mut all = Vec::new();
        for (b, own) in bound.body.coefficients.iter().enumerate().filter(|(_, own)| !own.is_zero()) {
            let coefficient = self.evaluator.numbers(own).times(&open);
            open = open.zip(&coefficient, |open, own| open - is_set(own));
            all.push(self.limit(b, coefficient, &constant, bound.equal));
        }
        match open.times(&constant).values().iter().any(|&constant| constant < 0.0 || bound.equal && constant != 0.0) {
            true => Err(Failure::Infeasible(vec![bound.multiplier.name.clone()])),
            false => Ok(all),
        }
    }

    /// Squares go into the problem's own quadratic; any other atom becomes a curve, confined to its domain.
    fn add_curve(&mut self, term: &CurveTerm) -> Option<Curve> {
        let (weight, Block { range, copies, shift }) =
            (self.evaluator.numbers(&term.weight), &self.blocks[term.variable]);
        let given: Vec<_> = term
            .args
            .iter()
            .map(|(slope, intercept)| (self.evaluator.numbers(slope), self.evaluator.numbers(intercept)))
            .collect();
        let args: Vec<_> =
            given.iter().map(|(slope, intercept)| (slope.clone(), slope.times(shift).plus(intercept))).collect();
        let curve = Curve { block: range.clone(), copies: copies.clone(), weight, atom: term.atom, args };
        if *term.atom != atoms::SQUARE {
            for (slope, intercept) in term.atom.domain.iter().map(|&k| &given[k]) {
                self.limit(term.variable, slope.times(&curve.weight.map(is_set)), intercept, false);
            }
            return Some(curve);
        }
        // A loss that costs nothing in the model leaves its multiplier no room at all.
        let is_rigid = |weight: f64| weight == f64::INFINITY;
        self.limit(
            term.variable,
            given[0].0.times(&curve.weight.map(|weight| is_rigid(weight).into())),
            &given[0].1,
            true,
        );
        for (i, v) in curve.block.clone().enumerate() {
            let (weight, slope, intercept) =
                (curve.weight.at(i, 0), curve.args[0].0.at(i, 0), curve.args[0].1.at(i, 0));
            if weight != 0.0 && !is_rigid(weight) {
                self.problem.quadratic[v] += 2.0 * weight * slope * slope / curve.copies.at(i, 0);
                self.problem.linear[v] += 2.0 * weight * slope * intercept;
            }
        }
        None
    }

    fn add_row(&mut self, row: &Restriction) {
        let active = self.evaluator.number(&row.mask);
        let mut coefficients = self.coefficients(&row.body);
        coefficients.iter_mut().for_each(|own| *own *= active);
        let shifted = |Block { range, copies, shift }: &Block| match shift.times(copies) {
            shift if shift.values() == [0.0] => 0.0,
            shift => lanes::dot(&coefficients[range.clone()], &shift.to_column(range.len())),
        };
        let constant = active * self.evaluator.number(&row.body.constant);
        let value = -constant - self.blocks.iter().map(shifted).sum::<f64>();
        if !row.equal {
            coefficients.resize(self.add_variables(1, 0.0, f64::INFINITY).start, 0.0);
            coefficients.push(-1.0);
        }
        // A shift that cancels the constant does so exactly, whatever the rounding of the sum says.
        self.problem
            .equalities
            .push(Equality { coefficients, value: if value.abs() <= 1e-10 * constant.abs() { 0.0 } else { value } });
    }

    fn finish(self) -> Result<BoxProblem, Failure> {
        let (length, mut problem) = (self.problem.len(), self.problem);
        problem.terms.iter_mut().for_each(|term| term.coefficients.resize(length, 0.0));
        problem.equalities.iter_mut().for_each(|row| row.coefficients.resize(length, 0.0));
        let finite = lanes::all_finite;
        let is_finite = finite(&problem.linear)
            && finite(&problem.quadratic)
            && problem.terms.iter().all(|term| finite(&term.coefficients) && finite(&[term.weight]))
            && problem.equalities.iter().all(|row| finite(&row.coefficients) && finite(&[row.value]));
        match lanes::all(&problem.lower, &problem.upper, |lower, upper| lower <= upper) {
            _ if !is_finite => Err(Failure::Refused("a coefficient of the box problem is not finite".into())),
            true => Ok(problem),
            false => Err(Failure::Infeasible(Vec::new())),
        }
    }
}
