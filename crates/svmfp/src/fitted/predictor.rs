//! What prediction needs of a model: its `predict` and `let` lines, with every sum over the training rows frozen.
//!
//! A fitted file holds them as source text, so that it depends on the language and on nothing inside the compiler.

use crate::{Error, Result};
use svmfp_lang::names::Namer;
use svmfp_lang::{Axis, Expr, Factor, Prediction, Problem, Symbol, atoms, print};

pub struct Predictor {
    /// The frozen definitions as a model without an objective.
    pub program: String,
    pub parsed: std::sync::Arc<Problem>,
    /// Each variable of the program, with what it is in the model.
    pub variables: Vec<(Symbol, Expr)>,
}

struct Freezer {
    namer: Namer,
    variables: Vec<(Symbol, Expr)>,
}

impl Freezer {
    fn freeze(&mut self, expr: &Expr) -> Expr {
        expr.rewrite(&mut |factor| {
            let (shape, whole) = (factor.shape(), Expr::from(factor.clone()));
            let is_fitted = !matches!(factor, Factor::Symbol(_))
                && (factor.is_variable() || whole.any(|own| matches!(own, Factor::Sum(Axis::Sample, _))));
            match factor {
                Factor::Call(call)
                    if shape.sample && *call.atom == atoms::SQUARE && call.args[0].shape().vector.is_some() =>
                {
                    Some(self.freeze(&call.args[0].dot(&call.args[0])))
                }
                Factor::Call(call) if shape.sample && *call.atom == atoms::NORM => {
                    Some(self.freeze(&call.args[0]).root())
                }
                _ if shape.sample || !is_fitted => None,
                _ => {
                    let known = self.variables.iter().find(|own| own.1 == whole).map(|own| own.0.clone());
                    let symbol = known.unwrap_or_else(|| {
                        self.variables.push((Symbol::variable(self.namer.fresh(&["frozen"]), shape), whole));
                        self.variables[self.variables.len() - 1].0.clone()
                    });
                    Some((&symbol).into())
                }
            }
        })
    }
}

impl Predictor {
    pub fn new(model: &Problem) -> Result<Predictor> {
        let kept = model.variables.iter().filter(|own| !own.shape.sample);
        let mut freezer =
            Freezer { namer: Namer(model.names()), variables: kept.map(|own| (own.clone(), own.into())).collect() };
        let is_predictable =
            |body: &Expr| body.shape().sample && body.shape().space().is_none() && body.training_variable().is_none();
        let definitions = model
            .definitions
            .iter()
            .filter(|own| is_predictable(&own.1))
            .map(|(name, body)| (name.clone(), freezer.freeze(&body.unlabelled())))
            .collect();
        let prediction =
            model.prediction.as_ref().map(|own| Prediction { value: freezer.freeze(&own.value.unlabelled()), ..*own });
        let program = print::model(&Problem {
            inputs: model.inputs.clone(),
            parameters: model.parameters.clone(),
            variables: freezer.variables.iter().map(|own| own.0.declared()).collect(),
            definitions,
            prediction,
            ..Problem::default()
        });
        let parsed = svmfp_lang::parse_definitions(&program)
            .map_err(|diagnostic| Error::Model(diagnostic.render(&program, "the prediction")))?;
        Ok(Predictor { program, parsed: parsed.into(), variables: freezer.variables })
    }
}
