//! Chooses the form and the solvers for a request. Everything here is symbolic, so one plan serves any data.

use crate::error::refuse;
use crate::fitted::Predictor;
use crate::{Method, Model, Result, Solver};
use std::sync::{Arc, OnceLock};
use svmfp_forms::{Assignment, BoxForm, Compiler, Derived, Form, Pass, Ratio, Split, Unavailable};
use svmfp_instance::Gauge;
use svmfp_lang::{Expr, Factor, Problem, atoms};

/// The choices that a plan depends on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub form: Option<Form>,
    pub over: Option<String>,
    pub solver: Solver,
    pub method: Option<Method>,
}

/// A problem as each solver reads it.
pub struct Readings {
    pub problem: Problem,
    pub boxed: Result<BoxForm, Unavailable>,
    pub cost: Expr,
    conic: OnceLock<Pass>,
}

impl Readings {
    pub fn new(problem: Problem) -> Arc<Readings> {
        Arc::new(Readings { boxed: BoxForm::of(&problem), cost: problem.cost(), problem, conic: OnceLock::new() })
    }

    pub fn conic(&self) -> &Pass {
        self.conic.get_or_init(|| svmfp_forms::standard_form(&self.problem, true))
    }
}

/// Σ z·∇ of the cost's squares and roots: the scale on which an error in the margins moves that cost.
fn pull(problem: &Problem) -> Expr {
    let own = |(part, coefficient): (Expr, Expr)| {
        let degree = part.as_call().map_or(0, |call| {
            [&atoms::NORM, &atoms::SQUARE].iter().position(|atom| *atom == call.atom).map_or(0, |at| at + 1)
        });
        part * coefficient * degree as i64
    };
    problem.cost().parts().into_iter().map(own).sum()
}

/// A form, ready to solve.
pub struct Route {
    pub derived: Derived,
    pub readings: Arc<Readings>,
    /// Whether its total is weighted by real-valued data, which no decomposition can hold fixed.
    pub has_weighted_total: bool,
    /// Whether it minimises squared norms at a fixed total, which has no margin to offer once they vanish.
    pub can_vanish: bool,
    /// See [`pull`].
    pub pull: Expr,
    resolved: OnceLock<Vec<Assignment>>,
}

impl Route {
    pub fn new(derived: Derived) -> Arc<Route> {
        let can_vanish = derived.total().is_some()
            && derived.form != Form::Transformed
            && atoms::Squares::of(&derived.problem.objective).is_some();
        let is_values =
            |factor: &Factor| matches!(factor, Factor::Symbol(symbol) if symbol.role == svmfp_lang::Role::Values);
        let has_weighted_total = derived.total().is_some_and(|total| total.left.any(is_values));
        Arc::new(Route {
            has_weighted_total,
            can_vanish,
            pull: pull(&derived.problem),
            readings: Readings::new(derived.problem.clone()),
            derived,
            resolved: OnceLock::new(),
        })
    }

    /// The way from the dual to the model as simultaneous assignments, in which a root is always the dual's own.
    pub fn resolved(&self) -> &[Assignment] {
        self.resolved.get_or_init(|| self.derived.to_model.resolved())
    }
}

/// How a request is solved.
pub struct Plan {
    pub request: Request,
    pub compiler: Compiler,
    /// The form that is solved and reported. Its parameters are the ones that can be set.
    pub route: Arc<Route>,
    /// The model as written, which Clarabel can polish an answer on.
    pub primal: Arc<Route>,
    /// For a fractional form: the normalized dual, whose parameter is searched, and the transformed form.
    pub fractional: Option<[Arc<Route>; 2]>,
    /// The ratio that the model itself optimises.
    pub ratio: Option<Ratio>,
    /// The constants that must not be negative for the model to be convex.
    pub assumptions: Vec<Expr>,
    /// The constants that data or parameters could make undefined.
    pub constants: Vec<Expr>,
    /// The model and its dual, as the certificate measures them.
    pub gauge: Gauge,
    pub dual_gauge: Option<Gauge>,
    /// Each coefficient of the objective, times n if it stands before a sum.
    pub term_sizes: Vec<Expr>,
    /// The [`pull`] of the dual.
    pub pull: Expr,
    /// The root in the dual's objective, if it has one.
    pub root: Option<Factor>,
    /// The equivalent parameters, in the variables of the dual.
    pub equivalents: Vec<(&'static str, Expr)>,
    /// The feature spaces that need the linear kernel.
    pub coordinates: std::collections::BTreeSet<svmfp_lang::Name>,
    pub predictor: Predictor,
    family: OnceLock<Option<Arc<Route>>>,
    closest_points: OnceLock<Option<Arc<Route>>>,
}

fn is_cone(compiler: &Compiler) -> bool {
    compiler.normalized().is_ok_and(|own| own.split.as_ref().is_ok_and(|split| split.parameter.is_none()))
}

/// The form that solves fastest, and that says most about a model without a solution.
fn default_form(compiler: &Compiler, solver: Solver) -> Form {
    let Ok(dual) = compiler.dual() else { return Form::Primal };
    let (normalized, is_box) = (compiler.normalized().ok(), BoxForm::of(&dual.problem).is_ok());
    let is_quadratic = dual
        .problem
        .constraints
        .iter()
        .all(|own| own.body(dual.problem.sense).is_affine() && own.shape().vector.is_none())
        && atoms::Squares::of(&dual.problem.cost().filter(|term| !term.is_affine())).is_some();
    match normalized {
        Some(own) if own.share.is_some() => Form::Nu,
        _ if is_cone(compiler) && compiler.form(Form::Mu).is_ok() => Form::Mu,
        _ if solver == Solver::Clarabel && normalized.is_some() && (is_box || is_quadratic) => Form::Normalized,
        _ if is_box => Form::Dual,
        // With the kernel matrix in P the dual is the smaller problem; with a cone over its factor, the primal is.
        _ if is_quadratic && BoxForm::of(compiler.model()).is_err() => Form::Dual,
        _ => Form::Primal,
    }
}

/// The constant terms and coefficients, each under its conditions, that divide by or apply an atom to something.
fn fragile_constants(problem: &Problem) -> Vec<Expr> {
    fn gather(expr: &Expr, mask: &Expr, found: &mut Vec<Expr>) {
        for (part, constant) in expr.parts() {
            let divides = constant
                .terms()
                .flat_map(|term| term.0)
                .any(|(factor, power)| !factor.is_positive() && !Expr::from(power.clone()).is_one());
            let is_fragile = divides
                || constant.any(|factor| matches!(factor, Factor::Call(_) | Factor::Sum(..)) && !factor.is_count());
            found.extend(
                (is_fragile
                    && constant.shape().vector.is_none()
                    && part.as_call().is_none_or(|call| *call.atom != atoms::SQUARE))
                .then(|| mask * &constant),
            );
            let mask = mask * constant.unmasked().0;
            part.terms()
                .flat_map(|term| term.0.keys())
                .flat_map(Factor::children)
                .for_each(|inner| gather(inner, &mask, found));
        }
    }
    let mut found = Vec::new();
    gather(&problem.objective, &Expr::one(), &mut found);
    problem.constraints.iter().for_each(|own| gather(&own.body(problem.sense), &own.mask, &mut found));
    found
}

/// The form that a request names or implies, if the rest of it suits that form.
fn chosen_form(model: &Model, request: &Request, compiler: &Compiler, has_ratio: bool) -> Result<Form> {
    let form = match request.form {
        Some(form) => form,
        None if has_ratio && request.method == Some(Method::Parametric) => Form::Fractional,
        None if has_ratio => Form::Transformed,
        None if request.over.is_some() => Form::Normalized,
        None => default_form(compiler, request.solver),
    };
    check_trade(form, request.over.as_deref())?;
    match (request.method, form) {
        (Some(Method::Parametric), Form::Transformed) => {
            refuse!("the transformed form is what `--method transform` solves")
        }
        (Some(_), Form::Fractional | Form::Transformed) | (None, _) => Ok(form),
        (Some(_), _) if has_ratio => Ok(form),
        (Some(_), _) => refuse!(
            "`--method` chooses how a ratio is solved, and the {} form of {} has none",
            form.name(),
            model.name()
        ),
    }
}

/// Refuses a parameter to trade for a form that trades none.
pub fn check_trade(form: Form, over: Option<&str>) -> Result<()> {
    if over.is_some() && !form.is_over_parameter() {
        refuse!("the {} form trades no parameter, so `--over` does not apply", form.name());
    }
    Ok(())
}

/// See [`Plan::term_sizes`].
fn term_sizes(objective: &Expr) -> Vec<Expr> {
    let size = |(part, own): (Expr, Expr)| {
        if matches!(part.as_factor(), Some(Factor::Sum(..))) { own * Expr::count() } else { own }
    };
    objective.parts().into_iter().map(size).collect()
}

/// The root in an objective, if it has one.
fn root(objective: &Expr) -> Option<Factor> {
    let is_root = |part: &Expr| part.as_call().is_some_and(|call| *call.atom == atoms::NORM);
    objective.parts().into_keys().find(is_root)?.as_factor().cloned()
}

impl Plan {
    pub fn new(model: &Model, request: &Request) -> Result<Plan> {
        let (compiler, ratio) = (model.compiler(request.over.as_deref())?, Ratio::of(model.problem()));
        let form = chosen_form(model, request, &compiler, ratio.is_some())?;
        let route = |form| compiler.form(form).map(Route::new).map_err(|reason| model.lacks(form, reason));
        let searches = form == Form::Fractional && ratio.is_none();
        let plan = Plan {
            request: request.clone(),
            route: route(form)?,
            primal: route(Form::Primal)?,
            fractional: searches
                .then(|| Ok::<_, crate::Error>([route(Form::Normalized)?, route(Form::Transformed)?]))
                .transpose()?,
            ratio,
            assumptions: model.problem().convexity().unwrap_or_default(),
            equivalents: compiler.normalized().map(|own| own.equivalents()).unwrap_or_default(),
            coordinates: model.problem().coordinate_spaces(),
            predictor: Predictor::new(model.problem())?,
            pull: compiler.dual().map(|dual| pull(&dual.problem)).unwrap_or_default(),
            gauge: Gauge::new(model.problem()),
            dual_gauge: compiler.dual().ok().map(|dual| Gauge::new(&dual.problem)),
            term_sizes: term_sizes(&model.problem().objective),
            constants: fragile_constants(model.problem()),
            root: compiler.dual().ok().and_then(|dual| root(&dual.problem.objective)),
            family: OnceLock::new(),
            closest_points: OnceLock::new(),
            compiler,
        };
        if let (Solver::Smo | Solver::Linear, Err(reason)) = (request.solver, plan.box_form()) {
            refuse!(
                "the {} solver cannot take the {} form of {}: {reason}",
                request.solver.name(),
                form.name(),
                model.name()
            );
        }
        Ok(plan)
    }

    /// The form that the solvers are given.
    pub fn solved(&self) -> &Arc<Route> {
        match &self.fractional {
            Some([_, transformed]) if self.request.method == Some(Method::Transform) => transformed,
            Some([normalized, _]) => normalized,
            None => &self.route,
        }
    }

    /// The box problem that a decomposition would solve, or why there is none.
    pub fn box_form(&self) -> Result<&BoxForm, Unavailable> {
        if self.ratio.is_some() {
            return Err(Unavailable("the objective is a ratio".into()));
        }
        // Under the default form, what keeps the dual from being a box problem is what the user can act on.
        let of_dual = || {
            self.compiler
                .dual()
                .and_then(|dual| {
                    BoxForm::of(&dual.problem).map_err(|reason| Unavailable(format!("in the dual, {reason}")))
                })
                .err()
        };
        self.solved()
            .readings
            .boxed
            .as_ref()
            .map_err(|reason| self.request.form.is_none().then(of_dual).flatten().unwrap_or(reason.clone()))
    }

    /// The solver and the reason for it.
    pub fn describe(&self) -> String {
        let form = self.route.derived.form.name();
        match self.box_form() {
            Ok(own) => format!("smo on the {form} form ({}); linear if all kernels are linear", own.describe()),
            Err(reason) => format!("clarabel on the {form} form: {reason}"),
        }
    }

    /// Whether the dual's feasible set is a cone, as a hard margin's is.
    pub fn is_cone(&self) -> bool {
        is_cone(&self.compiler)
    }

    /// The μ-form of a cone, whose optimum is zero exactly when the model has no solution.
    pub fn closest_points(&self) -> Option<&Arc<Route>> {
        self.closest_points
            .get_or_init(|| self.is_cone().then(|| self.compiler.form(Form::Mu).ok().map(Route::new)).flatten())
            .as_ref()
    }

    /// The ν-form, along which ranges are computed.
    pub fn family(&self) -> Option<&Arc<Route>> {
        let counts_rows = |derived: &Derived| {
            derived.total().is_some_and(|total| total.left.variables().iter().any(|own| !own.shape.is_scalar()))
        };
        let is_charged =
            || self.compiler.normalized().is_ok_and(|own| own.split.as_ref().is_ok_and(Split::charges_total));
        let has_ends = |route: &Arc<Route>| route.can_vanish || route.derived.trade.is_none() || is_charged();
        let route = || self.compiler.form(Form::Nu).ok().filter(counts_rows).map(Route::new).filter(has_ends);
        self.family.get_or_init(route).as_ref()
    }
}
