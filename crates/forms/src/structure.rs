//! Recognises box problems:
//!
//! ```text
//! minimise  ½ Σₖ wₖ (Bₖz)ᵀ Kₖ (Bₖz) + Σᵥ hᵥ(zᵥ)   subject to a few linear rows, and bounds on each variable
//! ```
//!
//! Some of the squares may stand under one root. A smooth function of a total gets a variable and a row of its own.

use crate::Unavailable;
use crate::program::{Program, Row};
use svmfp_lang::atoms::{self, Atom};
use svmfp_lang::{Axis, Call, Expr, Factor, Name, Problem, Shape, Symbol, print};

/// `constant + Σ coefficients[b] · variable b`. In a total, the coefficient of a per-sample variable is that of one row.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Affine {
    pub coefficients: Vec<Expr>,
    pub constant: Expr,
}

/// `weight · ‖Σᵢ expansion[i] · x[i]‖²`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct KernelTerm {
    pub space: Name,
    pub weight: Expr,
    pub expansion: Affine,
}

/// `Σᵢ weight[i] · atom(slope[i] · variable[i] + intercept[i], …)`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct CurveTerm {
    pub variable: usize,
    pub weight: Expr,
    pub atom: &'static Atom,
    /// The slope and intercept of each argument.
    pub args: Vec<(Expr, Expr)>,
}

/// `body ≥ 0` or `body = 0`, where the mask is 1.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Restriction {
    pub multiplier: Symbol,
    pub body: Affine,
    pub equal: bool,
    pub mask: Expr,
}

/// A term `coefficient · √q`, which is solved as `½ weight · q`. The two agree where `weight · √q = coefficient`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Root {
    pub coefficient: Expr,
    /// √q.
    pub norm: Expr,
    /// The parameter that a search has to find.
    pub weight: Symbol,
}

/// A problem, read as a box problem.
#[derive(Clone, Debug)]
pub struct BoxForm {
    /// The blocks of variables: one value for each sample, or one in all.
    pub variables: Vec<Symbol>,
    /// The linear part of the cost.
    pub linear: Affine,
    /// The kernel terms.
    pub kernels: Vec<KernelTerm>,
    /// The terms in one variable each.
    pub curves: Vec<CurveTerm>,
    /// The root, if the cost has one.
    pub root: Option<Root>,
    /// The restrictions on one variable each.
    pub bounds: Vec<Restriction>,
    /// The restrictions on totals.
    pub rows: Vec<Restriction>,
}

fn refuse<T>(what: &str, expr: impl std::fmt::Display, why: &str) -> Result<T, Unavailable> {
    Err(Unavailable(format!("the {what} `{expr}` {why}")))
}

impl BoxForm {
    /// Reads a problem as a box problem, or names the term or constraint that keeps it from being one.
    pub fn of(problem: &Problem) -> Result<BoxForm, Unavailable> {
        let mut program = Program::of(problem);
        let statement = |row: &Row| print::statement(&svmfp_lang::Constraint { name: "#".into(), ..row.shown() });
        if let Some(row) = program.rows.iter().find(|row| !row.body.is_affine()) {
            return refuse("constraint", statement(row), "is not linear");
        } else if let Some(row) = program.rows.iter().find(|row| row.multiplier.shape.space().is_some()) {
            return refuse("constraint", statement(row), "is one row for each feature");
        } else if let Some(vector) = program.variables.iter().find(|own| own.shape.space().is_some()) {
            return refuse("variable", &vector.name, "is a vector in a feature space");
        }
        name_totals(&mut program);
        let linear = Affine { coefficients: Vec::new(), constant: Expr::zero() };
        let mut form = BoxForm {
            variables: program.variables.clone(),
            linear,
            kernels: vec![],
            curves: vec![],
            root: None,
            bounds: vec![],
            rows: vec![],
        };
        form.linear = form.total(&program.cost.filter(Expr::is_affine));
        form.add_terms(&program.cost.filter(|term| !term.is_affine()))?;
        for row in &program.rows {
            let restriction = |body| Restriction {
                multiplier: row.multiplier.clone(),
                body,
                equal: row.equal,
                mask: row.mask.clone(),
            };
            match form.local(&row.body, row.multiplier.shape.sample).filter(is_bound) {
                Some(body) => form.bounds.push(restriction(body)),
                None if row.multiplier.shape.sample => {
                    return refuse("constraint", statement(row), "ties several unknowns together for each sample");
                }
                None => form.rows.push(restriction(form.total(&row.body))),
            }
        }
        if form.kernels.is_empty() {
            return refuse("objective", &problem.objective, "has no kernel term");
        }
        Ok(form)
    }

    /// The solver's name and the problem's outline.
    pub fn describe(&self) -> String {
        let count = |count: usize, one: &str, many: &str| {
            let word = ["no", "one", "two", "three", "four", "five"]
                .get(count)
                .map_or(count.to_string(), |word| word.to_string());
            format!("{word} {}", if count == 1 { one } else { many })
        };
        let equalities = self.rows.iter().filter(|row| row.equal).count();
        let mut parts =
            vec![count(self.kernels.len(), "kernel", "kernels"), count(equalities, "equality", "equalities")];
        parts.extend(
            (equalities < self.rows.len()).then(|| count(self.rows.len() - equalities, "inequality", "inequalities")),
        );
        parts.extend((!self.curves.is_empty()).then(|| "a separable curved term".into()));
        parts.push(if self.bounds.is_empty() { "no bounds" } else { "box bounds" }.into());
        let name = if self.kernels.len() > 1 { "aSMO" } else { "SMO" };
        format!("{name}{}: {}", if self.root.is_some() { " with root finding" } else { "" }, parts.join(", "))
    }

    /// An affine scalar as coefficients on the blocks.
    fn total(&self, expr: &Expr) -> Affine {
        let slope = |variable| expr.gradient(variable, &Expr::one(), &Shape::default()).unwrap_or_default();
        Affine { coefficients: self.variables.iter().map(slope).collect(), constant: expr.constant() }
    }

    /// An affine expression in the per-sample variables at one sample, or else in the scalar variables alone.
    fn local(&self, expr: &Expr, per_sample: bool) -> Option<Affine> {
        let mut parts = expr.parts();
        let mut take = |variable: &Symbol| {
            (variable.shape.sample == per_sample).then(|| parts.remove(&variable.into())).flatten().unwrap_or_default()
        };
        let coefficients = self.variables.iter().map(&mut take).collect();
        let constant = parts.remove(&Expr::one()).unwrap_or_default();
        parts.is_empty().then_some(Affine { coefficients, constant })
    }

    fn add_terms(&mut self, terms: &Expr) -> Result<(), Unavailable> {
        for (part, weight) in terms.parts() {
            let added = match part.as_factor() {
                Some(Factor::Call(call)) if *call.atom == atoms::NORM => {
                    let root = Root { coefficient: weight, norm: part.clone(), weight: Symbol::positive("#weight") };
                    let squares = (&call.args[0] - call.args[0].constant()) * Expr::from(&root.weight) / 2;
                    if self.root.replace(root).is_some() {
                        return refuse("term", part, "is a second root");
                    }
                    self.add_terms(&squares).map(Some)?
                }
                Some(Factor::Call(call)) if call.args[0].shape().vector.is_some() => self.add_kernel(call, weight),
                Some(Factor::Call(call)) => self.add_curve(call, weight, false),
                Some(Factor::Sum(Axis::Sample, inner)) => inner
                    .parts()
                    .pop_first()
                    .and_then(|(own, data)| self.add_curve(own.as_call()?, weight * data, true)),
                _ => None,
            };
            if added.is_none() {
                return refuse("term", part, "is neither a kernel term nor a smooth function of one unknown");
            }
        }
        Ok(())
    }

    fn add_kernel(&mut self, call: &Call, weight: Expr) -> Option<()> {
        let space = call.args[0].shape().vector.clone().filter(|_| *call.atom == atoms::SQUARE)?;
        let expansion = self.local(&call.args[0].expansion()?, true)?;
        self.kernels.push(KernelTerm { space, weight, expansion });
        Some(())
    }

    fn add_curve(&mut self, call: &Call, weight: Expr, per_sample: bool) -> Option<()> {
        let used = call.args.iter().flat_map(Expr::variables).collect::<std::collections::BTreeSet<_>>();
        let variable = self
            .variables
            .iter()
            .position(|own| used.contains(own))
            .filter(|_| used.len() == 1 && call.atom.slope.is_some())?;
        let line =
            |arg: &Expr| self.local(arg, per_sample).map(|own| (own.coefficients[variable].clone(), own.constant));
        let args = call.args.iter().map(line).collect::<Option<_>>()?;
        self.curves.push(CurveTerm { variable, weight, atom: call.atom, args });
        Some(())
    }
}

/// Whether at most one variable has a coefficient on any sample.
fn is_bound(body: &Affine) -> bool {
    let used: Vec<_> = body.coefficients.iter().filter(|own| !own.is_zero()).collect();
    used.iter().enumerate().all(|(k, first)| used[..k].iter().all(|second| (*first * *second).is_zero()))
}

/// Gives each total under a scalar atom a variable, tied to it by a row.
fn name_totals(program: &mut Program) {
    let cost = program.cost.clone();
    program.cost = cost.rewrite(&mut |factor| {
        let Factor::Call(call) = factor else {
            return matches!(factor, Factor::Sum(..)).then(|| factor.clone().into());
        };
        let is_total = |arg: &Expr| {
            arg.is_variable()
                && arg.shape().is_scalar()
                && arg.is_affine()
                && (arg - arg.constant()).factored().1.as_symbol().is_none()
        };
        let total = call.args.iter().position(is_total)?;
        let variable = Symbol::variable(program.namer.hidden(), Shape::default());
        program.rows.push(Row::new(program.namer.hidden(), &call.args[total] - Expr::from(&variable), true));
        let mut args = call.args.clone();
        args[total] = (&variable).into();
        program.variables.push(variable);
        Some(call.atom.labelled(args, None))
    });
}
