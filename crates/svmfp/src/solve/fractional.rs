//! The fractional form by the parametric method: search the normalized dual for the price at which its value is θ.

use super::{Answer, Session, Stop};
use crate::engine::{Engine, Failure, Reading, Rest, Search};
use crate::plan::Route;
use svmfp_instance::Values;
use svmfp_lang::{Expr, Symbol};

/// The most prices that are tried.
const TRIALS: usize = 60;

impl Session {
    pub(super) fn search_theta(
        &mut self,
        normalized: &Route,
        engine: &mut Engine,
        parameters: &Values,
    ) -> Result<Answer, Stop> {
        let (plan, instance, price) = (self.plan.clone(), self.context.instance.clone(), Symbol::positive("#price"));
        let split = plan.compiler.normalized().ok().and_then(|own| own.split.as_ref().ok());
        let found = split.and_then(|split| {
            Some((split, split.parameter_at(&Expr::from(&price))?, plan.route.derived.trade.as_ref()?))
        });
        let (split, (parameter, value), (_, theta)) =
            found.ok_or_else(|| Failure::Refused("its parameter does not follow from the price".into()))?;
        let set_price = |values: &mut Values, to: f64| {
            values.set_numbers(&price.name, to);
            values.assign(&instance, &parameter, &value);
        };
        // Under a root the search runs over the root's weight, so that each trial is one plain solve.
        let root = match engine {
            Engine::Boxed(engine) => engine.form().root.clone().filter(|root| root.norm == split.penalty),
            Engine::Conic(_) => None,
        };
        let (theta, mut values) = (parameters.number(theta).unwrap_or_default(), parameters.clone());
        let (mut search, mut inner, finest) = (Search::new(1.0), self.tolerance.max(0.03), self.tolerance / 8.0);
        while search.trials() < TRIALS {
            set_price(&mut values, search.place());
            let rest = match (&mut *engine, &root) {
                (Engine::Boxed(engine), Some(root)) => {
                    values.set_numbers(&root.weight.name, search.place());
                    engine.solve_as_given(&values, inner, self.step_limits().1)?
                }
                (engine, _) => engine.solve(&values, inner, self.step_limits().1)?,
            };
            let Some(mut point) = engine.point(Reading::Plain) else { break };
            point.values.pinned = None;
            let (gain, penalty) =
                (instance.with(&point.values).number(&split.gain), instance.with(&point.values).number(&split.penalty));
            let used = search.place() * if root.is_some() { penalty } else { 1.0 };
            // Dinkelbach's next price is (N − θ)/D; the search runs on the logarithm of its distance from this one.
            let miss = if gain > theta { (used * penalty / (gain - theta)).ln() } else { 2.0 };
            if miss.abs() <= finest && inner <= finest || rest != Rest::Converged && miss.abs() <= self.tolerance {
                set_price(&mut values, used);
                if let (Engine::Boxed(engine), true) = (&mut *engine, root.is_some()) {
                    engine.start_root_at(search.place());
                }
                return self.converge(normalized, engine, &values);
            }
            search.advance(miss, inner);
            inner = (miss.abs() / 4.0).min(inner).max(if inner <= finest { inner / 2.0 } else { finest });
        }
        Err(Stop::Short(None))
    }
}
