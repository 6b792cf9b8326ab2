//! Square-root objectives: the same box problem, with the weight of its squares found by a warm-started search.

use super::assemble::assemble;
use super::{BoxEngine, Failure, Rest, Search};
use svmfp_forms::Root;
use svmfp_instance::{Array, Values};

/// The most weights that one search for a root tries.
const TRIALS: usize = 80;
/// A search that has tried this many is held up by the noise of its loose solves.
const SLOW: usize = 16;

/// The solution at one weight.
struct Trial {
    /// The logarithm of `weight · √q` over the root's coefficient, and the duality gap that this leaves.
    excess: f64,
    gap: f64,
    /// The cost, and the sizes of its root and of its linear part.
    cost: f64,
    root: f64,
    linear: f64,
}

impl Trial {
    /// Whether the weight is right, or the loss is zero with room left in the ball. `noise` is the solve's accuracy.
    fn is_found(&self, tolerance: f64, noise: f64) -> bool {
        let closes = self.gap.abs() <= tolerance / 4.0 * self.cost.abs();
        let is_lossless = self.excess < -4.0 * noise && (self.cost - self.gap).abs() <= noise * self.linear;
        self.excess <= tolerance / 4.0 && (closes || is_lossless)
    }

    /// Near the root the solves sharpen; a value that the noise could explain asks for more than the tolerance.
    fn next_accuracy(&self, tolerance: f64, noise: f64, is_slow: bool) -> f64 {
        let remaining =
            if self.excess < 0.0 { self.excess.abs().min((self.gap / self.cost).abs()) } else { self.excess };
        match (noise <= tolerance || is_slow) && remaining <= 4.0 * noise {
            true => noise / 2.0,
            false => remaining.max(tolerance).min(noise),
        }
    }
}

impl BoxEngine {
    /// Starts the next search for a root at this weight.
    pub fn start_root_at(&mut self, weight: f64) {
        self.search = Some(Search::new(weight));
    }

    /// A guess at √q for a solution of ordinary size.
    fn typical_norm(&self, root: &Root, parameters: &Values) -> Result<f64, Failure> {
        let mut parameters = parameters.clone();
        parameters.set_numbers(&root.weight.name, 1.0);
        let (problem, _) = assemble(self.form(), &self.context.instance, &parameters)?;
        let widths: Vec<_> = problem
            .lower
            .iter()
            .zip(&problem.upper)
            .map(|(low, high)| high - low)
            .filter(|own| own.is_finite() && *own > 0.0)
            .collect();
        let size = if widths.is_empty() { 1.0 } else { Array::column(widths).typical() };
        let reach = self
            .form()
            .kernels
            .iter()
            .map(|term| self.context.instance.spaces[&term.space].reach())
            .fold(0.0, f64::max);
        Ok(Some(size * (0.05 * self.context.instance.rows as f64 * reach).sqrt())
            .filter(|guess| guess.is_normal())
            .unwrap_or(1.0))
    }

    /// Searches for the weight at which `weight · √q` is the root's coefficient. If the coefficient is beyond every such
    /// product, the gap closes as the weight grows, and the search ends on that.
    pub(super) fn solve_root(
        &mut self,
        root: &Root,
        parameters: &Values,
        tolerance: f64,
        steps: u64,
    ) -> Result<Rest, Failure> {
        let limit = self.work().saturating_add(steps);
        let wanted = self.context.instance.with(parameters).number(&root.coefficient);
        if !wanted.is_normal() || wanted < 0.0 {
            return Err(Failure::Refused("the coefficient of its root is not positive".into()));
        }
        let (mut search, mut inner) = match self.search.take() {
            Some(search) => (search, tolerance.max(1e-2_f64.min(30.0 * tolerance))),
            None => (Search::new(wanted / self.typical_norm(root, parameters)?), tolerance.max(0.1)),
        };
        search.restart();
        let (mut parameters, mut lightened) = (parameters.clone(), 0);
        loop {
            self.search = Some(search.clone());
            parameters.set_numbers(&root.weight.name, search.place());
            let rest = self.solve_as_given(&parameters, inner, limit.saturating_sub(self.work()))?;
            let trial = self.trial(root, wanted, search.place());
            let is_found = trial.is_found(tolerance, inner);
            let patience = if rest == Rest::Stalled && trial.excess < 0.0 { TRIALS / 4 } else { TRIALS };
            match (is_found, rest) {
                (_, Rest::Paused) => return Ok(rest),
                // The root counts for nothing, but its weight multiplies the rounding that stops the solver.
                (true, Rest::Stalled) if trial.root <= tolerance * trial.cost.abs() && lightened < 4 => {
                    (search, lightened) = (Search::new(search.place() / 1e3), lightened + 1);
                }
                (true, _) if inner <= tolerance || rest == Rest::Stalled => return Ok(rest),
                _ if search.trials() >= patience => return Ok(Rest::Stalled),
                (true, _) => inner = tolerance,
                (false, _) => {
                    let next = trial.next_accuracy(tolerance, inner, search.trials() >= SLOW);
                    search.advance(trial.excess, std::mem::replace(&mut inner, next));
                }
            }
        }
    }

    /// Measures the last solution, at this weight, against the root's coefficient `wanted`.
    fn trial(&self, root: &Root, wanted: f64, weight: f64) -> Trial {
        let state = self.state.as_ref();
        let (values, linear) =
            state.map(|state| (state.variables(self.form(), 1.0, false), state.linear_size())).unwrap_or_default();
        let evaluator = self.context.instance.with(&values);
        let (norm, cost) = (evaluator.number(&root.norm), evaluator.number(&self.readings.cost));
        Trial {
            excess: (weight * norm / wanted).ln(),
            gap: (wanted - weight * norm) * norm,
            cost,
            root: wanted * norm,
            linear,
        }
    }
}
