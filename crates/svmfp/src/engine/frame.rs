//! The samples that a box solver sees, where they differ from those given.
//!
//! Under the linear kernel, samples far from the origin drown their differences in rounding. Where an equality makes
//! an expansion's coefficients add to zero, the expansion is the same for centred samples, and only that equality's
//! multiplier, the bias, changes. And the linear solver, which bears any scale of its features, can take another
//! kernel beside them as the rows of that kernel's factor.

use super::{Context, Failure};
use crate::Progress;
use std::sync::Arc;
use svmfp_forms::BoxForm;
use svmfp_instance::{Space, Values, Vector};
use svmfp_kernel::Gram;
use svmfp_smo::{BoxProblem, Equality};

/// The most columns of a factor that stands in for the samples.
const MOST_RANK: usize = 1500;

/// The samples that a solver sees for one kernel term.
pub struct Frame {
    pub space: Space,
    /// If they are centred: the centre, the equality, and its coefficients over the term's.
    shift: Option<(Vec<f64>, usize, f64)>,
}

/// Centres the terms that allow and need it.
pub fn centre<'a>(problem: &mut BoxProblem, spaces: impl Iterator<Item = &'a Space>) -> Vec<Frame> {
    let frame = |(term, space): (&mut svmfp_smo::Term, &Space)| {
        let ratio = |(at, row): (usize, &Equality)| {
            let pairs = || row.coefficients.iter().zip(&term.coefficients);
            let ratio = pairs().find(|pair| *pair.1 != 0.0).map(|(own, term)| own / term)?;
            (row.value == 0.0 && ratio != 0.0 && pairs().all(|(own, term)| *own == ratio * term)).then_some((at, ratio))
        };
        match space
            .centred()
            .and_then(|centred| Some((centred, problem.equalities.iter().enumerate().find_map(ratio)?)))
        {
            Some(((space, centre), (row, ratio))) => {
                term.gram = space.gram().clone();
                Frame { space: space.clone(), shift: Some((centre.clone(), row, ratio)) }
            }
            None => Frame::of(space),
        }
    };
    problem.terms.iter_mut().zip(spaces).map(frame).collect()
}

/// Each space's kernel matrix as a linear one: itself, or that of its factor's rows. The factors take at most half of
/// the memory, and that is taken from the context.
pub fn linear_grams<'a>(
    spaces: impl Iterator<Item = &'a Space>,
    context: &mut Context,
) -> Result<Vec<Arc<Gram>>, Failure> {
    let (mut room, monitor) = (context.memory / 2, context.monitor.clone());
    let go_on = || monitor(Progress { steps: 0, gap: f64::INFINITY });
    let linear = |space: &Space| match space.is_linear() {
        true => Ok(space.gram().clone()),
        false => match space.gram().low_rank(0.0, MOST_RANK, room, &go_on) {
            Some(gram) => {
                let bytes = size_of_val(gram.points().values());
                (room, context.memory) = (room - bytes, context.memory - bytes);
                Ok(Arc::new(gram))
            }
            None if go_on() => {
                Err(Failure::Refused("a kernel matrix has too high a rank for the linear solver".into()))
            }
            None => Err(Failure::Stopped),
        },
    };
    spaces.map(linear).collect()
}

impl Frame {
    /// The samples as they are given.
    pub fn of(space: &Space) -> Frame {
        Frame { space: space.clone(), shift: None }
    }

    /// Moves term `k`'s known vector and its equality's multiplier back to the samples as given.
    pub fn restore(&self, k: usize, weight: f64, form: &BoxForm, values: &mut Values) {
        let Some((centre, row, ratio)) = &self.shift else { return };
        let (vector, name) = (values.known[k].1.clone(), &form.rows[*row].multiplier.name);
        let along: f64 = vector.coordinates.iter().flat_map(|own| own.values()).zip(centre).map(|(a, b)| a * b).sum();
        values.set_numbers(name, values.number(name).unwrap_or(0.0) + weight * along / ratio);
        values.known[k].1 = Arc::new(Vector {
            coefficients: vector.coefficients.clone(),
            coordinates: vector.coordinates.clone(),
            ..Vector::default()
        });
    }
}
