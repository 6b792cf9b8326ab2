//! The compiler: passes from one symbolic [`Problem`] to another, each with its way back and its steps. Nothing here
//! reads a file or sees a number from data.

mod conic;
mod derived;
mod dual;
mod extension;
mod form;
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
pub use derived::Derived;
pub use form::Form;
pub use normalize::Normalized;
pub use pass::{Assignment, Pass, Step, WayBack};
pub use ratio::{Ratio, RatioRule};
pub use sheet::{Format, Sheet};
pub use split::Split;
pub use structure::{Affine, BoxForm, CurveTerm, KernelTerm, Restriction, Root};

use std::sync::OnceLock;
use svmfp_lang::{Name, Problem};

/// Why a model lacks a form, or a solver.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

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
