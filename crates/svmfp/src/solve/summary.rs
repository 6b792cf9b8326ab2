//! Turns the end of a solve into a report, or into the error that the user sees.

use super::{Answer, Candidate, Session, Stop};
use crate::engine::Failure;
use crate::{ClosestPoints, Error, HullPoint, Report, Solver, Status, significant};
use std::collections::BTreeMap;
use svmfp_forms::Form;
use svmfp_instance::Values;
use svmfp_lang::{Name, names};

const ROUNDING: &str = "; rounding in f64 allows no better, since terms far larger than the result cancel in it: lower the \
                        costs or the row weights, or raise `--tol`";

fn numbers<'a>(values: &Values, names: impl Iterator<Item = &'a Name>) -> BTreeMap<String, f64> {
    names.filter_map(|name| Some((name.to_string(), values.number(name)? + 0.0))).collect()
}

impl Session {
    /// The report of a solve at these parameters, which may have ended anywhere.
    fn report_of(&self, parameters: &Values, candidate: Option<&Candidate>) -> Report {
        let (model, derived) = (self.plan.compiler.model(), &self.plan.route.derived);
        let (sign, figure) = (model.sense.sign() as f64, |of: fn(&Candidate) -> f64| candidate.map_or(f64::NAN, of));
        let mut report = Report {
            solver: self.ran.0.name().into(),
            form: derived.form.name().into(),
            objective: sign * figure(|own| own.cost) + 0.0,
            dual_objective: sign * figure(|own| own.bound.cost) + 0.0,
            gap: figure(Candidate::gap),
            violation: figure(Candidate::worst_violation),
            rows: self.context.instance.rows,
            iterations: self.ran.1,
            ..Report::default()
        };
        if let Some(Candidate { values, equivalents, .. }) = candidate {
            let is_new = |(name, value): &&(&str, f64)| value.is_finite() && model.parameter(name).is_none();
            report.parameters =
                equivalents.iter().filter(is_new).map(|(name, value)| (name.to_string(), *value)).collect();
            report.parameters.extend(numbers(values, model.parameters.iter().map(|own| &own.name)));
            report.variables = model
                .variables
                .iter()
                .filter(|own| own.shape.is_scalar())
                .map(|own| (own.name.to_string(), values.number(&own.name).unwrap_or(0.0) + 0.0))
                .collect();
            let named = model
                .constraints
                .iter()
                .filter(|own| own.shape().is_scalar() && !names::is_hidden(&own.name) && self.plan.ratio.is_none());
            report.multipliers = numbers(values, named.map(|own| &own.name));
        }
        report.parameters.extend(numbers(parameters, derived.problem.parameters.iter().map(|own| &own.name)));
        report
    }

    /// The report of an answer. `origin` is each row's position in the data.
    pub fn report(&self, parameters: &Values, answer: &Answer, origin: &[usize]) -> Report {
        Report {
            closest_points: self.closest_points(&answer.own, origin),
            ..self.report_of(parameters, Some(&answer.candidate))
        }
    }

    /// The error for a solve without an answer.
    pub fn error(&self, parameters: &Values, stop: Stop) -> Error {
        let (status, message, best) = match stop {
            Stop::Verdict(status, message) => (status, message, None),
            Stop::Failed(Failure::Refused(reason)) => {
                return Error::Usage(match self.plan.request.solver {
                    Solver::Auto => format!("the model cannot be solved on this data: {reason}"),
                    solver => format!("the {} solver cannot take this problem: {reason}", solver.name()),
                });
            }
            Stop::Failed(Failure::Stopped) => (Status::NotConverged, crate::report::STOPPED.into(), None),
            Stop::Failed(verdict) => return self.error(parameters, self.explain(&self.plan.route, verdict)),
            Stop::Short(best) => {
                let reached = best.as_ref().map(|best| {
                    format!(
                        ": the best gap was {} and violation {}",
                        significant(best.gap(), 2),
                        significant(best.worst_violation(), 2)
                    )
                });
                let message = format!(
                    "the solve did not reach the tolerance {}{}{}",
                    significant(self.tolerance, 2),
                    reached.unwrap_or_default(),
                    if self.has_stalled { ROUNDING } else { "" }
                );
                (Status::NotConverged, message, best)
            }
        };
        Error::Unsolved(Box::new(Report {
            status,
            message: Some(message),
            ..self.report_of(parameters, best.as_deref())
        }))
    }

    /// The μ-form's one expansion as the difference of two convex combinations, if that is what it is.
    fn closest_points(&self, own: &Values, origin: &[usize]) -> Option<ClosestPoints> {
        let form = self.plan.route.readings.boxed.as_ref().ok().filter(|_| self.plan.route.derived.form == Form::Mu)?;
        let ([term], instance) = (&form.kernels[..], &self.context.instance) else { return None };
        let (evaluator, space) = (instance.with(own), &instance.spaces[&term.space]);
        let expansion = term
            .expansion
            .coefficients
            .iter()
            .zip(&form.variables)
            .map(|(coefficient, variable)| coefficient * svmfp_lang::Expr::from(variable))
            .sum();
        let signed = evaluator.numbers(&expansion).to_column(instance.rows);
        let side = |sign: f64| {
            let shares: Vec<_> =
                signed.iter().enumerate().map(|(i, own)| (sign * own * instance.weight(i)).max(0.0)).collect();
            let rows =
                shares.iter().zip(origin).filter(|own| *own.0 > 0.0).map(|(share, row)| (row + 1, *share)).collect();
            let coordinates = (space.is_linear() && space.features.is_none()).then(|| space.points.combine(&shares));
            ((shares.iter().sum::<f64>() - 1.0).abs() < 1e-3).then_some(HullPoint { rows, coordinates })
        };
        let distance =
            (evaluator.number(&self.plan.route.derived.problem.objective) / evaluator.number(&term.weight)).sqrt();
        Some(ClosestPoints { distance, positive: side(1.0)?, negative: side(-1.0)? })
    }
}
