//! The compiler: passes from one symbolic [`Problem`] to another, each with its way back and its steps. Nothing here
//! reads a file or sees a number from data.

mod conic;
mod dual;
mod extension;
mod fractional;
mod normalize;
mod pass;
mod perspective;
mod program;
mod ratio;
mod sheet;
mod split;
mod structure;
mod tidy;
mod total;

pub use conic::standard_form;
pub use normalize::Normalized;
pub use pass::{Assignment, Pass, Step, WayBack};
pub use ratio::{Ratio, RatioRule};
pub use sheet::{Format, Sheet};
pub use split::Split;
pub use structure::{Affine, BoxForm, CurveTerm, KernelTerm, Restriction, Root};

use std::sync::OnceLock;
use svmfp_lang::{Constraint, Expr, Name, Problem, Symbol};

/// A form of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The model as written.
    Primal,
    /// The kernelised and simplified dual.
    Dual,
    /// The dual as max N − q·D over a set that is free of q.
    Normalized,
    /// The ratio of D and N − θ.
    Fractional,
    /// The convex equivalent of a ratio.
    Transformed,
    /// The linear term fixed at 2, with bounds scaled by μ.
    Mu,
    /// The linear term fixed at νn.
    Nu,
    /// The standard form that Clarabel takes.
    Conic,
}

impl Form {
    /// Every form.
    pub const ALL: [Form; 8] = [
        Form::Primal,
        Form::Dual,
        Form::Normalized,
        Form::Fractional,
        Form::Transformed,
        Form::Mu,
        Form::Nu,
        Form::Conic,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["primal", "dual", "normalized", "fractional", "transformed", "mu", "nu", "conic"][self as usize]
    }
}

impl std::str::FromStr for Form {
    type Err = String;
    fn from_str(name: &str) -> Result<Form, String> {
        Form::ALL
            .into_iter()
            .find(|form| form.name() == name)
            .ok_or_else(|| format!("the forms are {}", Form::ALL.map(Form::name).join(", ")))
    }
}

/// Why a model lacks a form, or a solver.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// A form, with the whole way back to the model.
#[derive(Clone, Debug)]
pub struct Derived {
    /// Which form it is.
    pub form: Form,
    /// The form itself.
    pub problem: Problem,
    /// From its solution to the dual's, if it descends from the dual.
    pub to_dual: Option<WayBack>,
    /// From the dual's solution, or else from its own, to the model's.
    pub to_model: WayBack,
    /// How it was derived from the model.
    pub steps: Vec<Step>,
    /// The model's parameter that it gives up, and the one that it takes instead.
    pub trade: Option<(Name, Name)>,
}

impl Derived {
    /// The constraint on the linear term, whose multiplier gives the way back.
    pub fn total(&self) -> Option<&Constraint> {
        let has_one = matches!(self.form, Form::Nu | Form::Mu | Form::Transformed) && self.to_dual.is_some();
        self.problem.constraints.first().filter(|_| has_one)
    }

    /// The same form with one kernel term held at zero by a multiplier that has no other part in the objective, as
    /// δ = α does for SVM+; with that multiplier's value and the term's space. On separable data the two forms agree
    /// at the hard-margin end.
    pub fn without_correction(&self) -> Option<(Derived, Assignment, Name)> {
        let (cost, total) = (&self.problem.objective, self.total()?);
        cost.parts().into_keys().find_map(|part| {
            let vector = &part.as_call()?.args[0];
            let (expansion, rest) = (vector.expansion()?, cost.filter(|term| !term.parts().contains_key(&part)));
            let is_own = |own: &Symbol| {
                !rest.mentions(&own.name) && !total.left.mentions(&own.name) && tidy::has_kernel_term(&rest)
            };
            let target = expansion.variables().into_iter().find(is_own)?;
            let (coefficient, others) = expansion.linear_in(&target).filter(|line| line.0.is_invertible())?;
            let value = -others / coefficient;
            let mut problem = self.problem.map(|expr| expr.substitute(&target, &value));
            problem.variables.retain(|own| *own != target);
            problem.constraints.retain(|own| own.body(problem.sense).is_variable());
            Some((Derived { problem, ..self.clone() }, Assignment { target, value }, vector.shape().vector.clone()?))
        })
    }

    /// A ν-form with its total set free: minimise `weight · cost − total`. Its solution solves the ν-form at its own
    /// total, with the multiplier 1 / `weight`; for the SVM it is the C-form.
    pub fn released(&self, weight: &Symbol) -> Option<Problem> {
        let objective = Expr::from(weight) * &self.problem.objective - &self.total()?.left;
        Some(Problem { objective, constraints: self.problem.constraints[1..].to_vec(), ..self.problem.clone() })
    }
}

/// Scaling by a parameter, or fixing a total, keeps a dual convex only if the signs of its parts are as a margin model's.
fn check_convex(problem: &Problem) -> Result<(), Unavailable> {
    let reason = "the signs of the dual's parts are not those of a gain and a penalty, so the form would not be convex";
    problem.convexity().map(drop).ok_or_else(|| Unavailable(reason.into()))
}

/// Derives the forms of one model, each shared step once.
#[derive(Clone, Debug)]
pub struct Compiler {
    model: Problem,
    over: Option<Name>,
    dual: OnceLock<Result<Pass, Unavailable>>,
    normalized: OnceLock<Result<Normalized, Unavailable>>,
}

impl Compiler {
    /// A compiler whose forms trade the parameter `over`, or else the one that balances loss against penalty.
    pub fn new(model: Problem, over: Option<Name>) -> Compiler {
        Compiler { model, over, dual: OnceLock::new(), normalized: OnceLock::new() }
    }

    /// The model as written.
    pub fn model(&self) -> &Problem {
        &self.model
    }

    /// The dual, with the way back to the model.
    pub fn dual(&self) -> Result<&Pass, Unavailable> {
        self.dual.get_or_init(|| dual::derive(&self.model)).as_ref().map_err(Clone::clone)
    }

    /// The normalized dual, with the way back to the dual.
    pub fn normalized(&self) -> Result<&Normalized, Unavailable> {
        let derive = || {
            let normalized = normalize::derive(&self.dual()?.problem, self.over.as_deref())?;
            check_convex(&normalized.pass.problem).map(|()| normalized)
        };
        self.normalized.get_or_init(derive).as_ref().map_err(Clone::clone)
    }

    /// One form, or the reason why the model lacks it.
    pub fn form(&self, form: Form) -> Result<Derived, Unavailable> {
        let of_model = |pass: Pass| Derived {
            form,
            problem: pass.problem,
            to_dual: None,
            to_model: pass.way_back,
            steps: pass.steps,
            trade: None,
        };
        let namer =
            || Ok::<_, Unavailable>(svmfp_lang::names::Namer(&self.model.names() | &self.dual()?.way_back.names()));
        let (pass, trade) = match (form, Ratio::of(&self.model)) {
            (Form::Primal, _) | (Form::Fractional, Some(_)) => return Ok(of_model(Pass::identity(&self.model))),
            (Form::Transformed, Some(ratio)) => return Ok(of_model(ratio.transformed())),
            (Form::Conic, Some(ratio)) => return Ok(of_model(ratio.transformed().then_with(conic::arranged))),
            (Form::Conic, None) => return Ok(of_model(conic::arranged(&self.model))),
            (Form::Dual, _) => (Pass::identity(&self.dual()?.problem), None),
            (Form::Normalized, _) => (self.normalized()?.pass.clone(), None),
            (Form::Nu | Form::Mu, _) => {
                let fixed = total::derive(self.normalized()?, form, namer()?)?;
                (self.normalized()?.pass.clone().then(fixed.pass), fixed.trade)
            }
            (Form::Fractional | Form::Transformed, _) => {
                let (pass, trade) = fractional::derive(self.normalized()?, form, namer()?)?;
                (self.normalized()?.pass.clone().then(pass), Some(trade))
            }
        };
        if !matches!(form, Form::Dual | Form::Normalized) {
            check_convex(&pass.problem)?;
        }
        let dual = self.dual()?;
        let steps = [dual.steps.clone(), pass.steps].concat();
        Ok(Derived {
            form,
            problem: pass.problem,
            to_dual: Some(pass.way_back),
            to_model: dual.way_back.clone(),
            steps,
            trade,
        })
    }
}
