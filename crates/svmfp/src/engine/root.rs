//! Square-root objectives: the same box problem, with the weight of its squares found by a warm-started search.

use super::assemble::assemble;
use super::{BoxEngine, Failure, Rest, Search};
use svmfp_forms::Root;
use svmfp_instance::{Array, Values};

/// The most weights that one search for a root tries.
const TRIALS: usize = 80;
/// A search that has tried this many is held up by the noise of its loose solves.
const SLOW: usize = 16;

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
        let (instance, readings, limit) =
            (self.context.instance.clone(), self.readings.clone(), self.work().saturating_add(steps));
        let wanted = instance.with(parameters).number(&root.coefficient);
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
            let (values, size) = self
                .state
                .as_ref()
                .map(|state| (state.variables(self.form(), 1.0, false), state.linear_size()))
                .unwrap_or_default();
            let (norm, cost) =
                (instance.with(&values).number(&root.norm), instance.with(&values).number(&readings.cost));
            let (reached, gap) = (search.place() * norm, (wanted - search.place() * norm) * norm);
            let (excess, closes) = ((reached / wanted).ln(), gap.abs() <= tolerance / 4.0 * cost.abs());
            let is_lossless = excess < -4.0 * inner && (cost - gap).abs() <= inner * size;
            let is_found = excess <= tolerance / 4.0 && (closes || is_lossless);
            if is_found && rest == Rest::Stalled && norm * wanted <= tolerance * cost.abs() && lightened < 4 {
                // The root counts for nothing, but its weight multiplies the rounding that stops the solver.
                (search, lightened) = (Search::new(search.place() / 1e3), lightened + 1);
                continue;
            } else if is_found && (inner <= tolerance || rest == Rest::Stalled) || rest == Rest::Paused {
                return Ok(rest);
            } else if search.trials() >= TRIALS
                || rest == Rest::Stalled && excess < 0.0 && search.trials() >= TRIALS / 4
            {
                return Ok(Rest::Stalled);
            }
            // Near the root the solves sharpen; a value that the noise could explain asks for more than the tolerance.
            let remaining = if excess < 0.0 { excess.abs().min(gap.abs() / cost.abs()) } else { excess };
            let noise = inner;
            inner = match is_found {
                true => tolerance,
                false if (inner <= tolerance || search.trials() >= SLOW) && remaining <= 4.0 * inner => inner / 2.0,
                false => remaining.max(tolerance).min(inner),
            };
            if !is_found {
                search.advance(excess, noise);
            }
        }
    }
}
