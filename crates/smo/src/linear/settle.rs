//! Turns where a method stopped into an answer: on the equalities, with `w` true to `z`, and measured afresh.

use nalgebra::{DMatrix, DVector};
use svmfp_kernel::lanes;

use super::design::Design;
use super::run::Run;
use super::sums;
use super::variable::{Survey, Variable};
use crate::{Accuracy, BoxProblem};

/// A residual up to this share of a sum's terms is rounding.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// Settles the run's point and measures it. Says whether it is as accurate as was asked.
pub fn settle(run: &mut Run, measurement: &mut Measurement) -> bool {
    let (design, classes) = (run.design, run.design.classes);
    make_feasible(design, run.target(), run.z);
    let (u, has_direction) = reconcile(run);
    measurement.update(design, run.z, &u);
    run.progress.violation = classes.violation(&measurement.survey.0);
    // A multiplier that vanishes with `w` is only rounding, and no measure of accuracy.
    let is_measurable = has_direction || matches!(run.accuracy, Accuracy::Absolute(_));
    let is_finite = lanes::all_finite(&u) && lanes::all_finite(run.z);
    run.progress.violation <= run.tolerance(&classes.multipliers(&measurement.survey.0)) && is_measurable && is_finite
}

/// Puts the variables that are within rounding of a bound on it, and closes the equalities.
fn make_feasible(design: &Design, target: f64, z: &mut [f64]) {
    let problem = design.problem;
    let largest = lanes::largest(z);
    let mut free = Vec::new();
    for (v, z) in z.iter_mut().enumerate().filter(|(v, z)| problem.lower[*v] != **z && problem.upper[*v] != **z) {
        let (lower, upper) = problem.bounds(v);
        let (room, size) = ((*z - lower).min(upper - *z), largest.min(upper - lower));
        // With huge features even a tiny variable counts.
        let is_slight = room <= 4.0 * ROUNDING * size
            && (room <= 4.0 * ROUNDING * z.abs() || room * design.norm(v) <= target / 16.0);
        if is_slight && problem.curve_of(v).is_none() {
            *z = if *z - lower == room { lower } else { upper };
        } else {
            free.push((v, room.min(size)));
        }
    }
    for _ in 0..3 {
        let Some(residuals) = residuals(problem, z) else { return };
        spread(design, &free, &residuals, z);
    }
    design.classes.restore(problem, z, &vec![0.0; z.len()]);
}

/// `e − E z`, unless it is all rounding.
fn residuals(problem: &BoxProblem, z: &[f64]) -> Option<DVector<f64>> {
    let residual = |row: &crate::Equality| {
        let (mut sum, mut lost, mut size) = (row.value, 0.0, row.value.abs());
        for term in row.coefficients.iter().zip(z).map(|(a, z)| -a * z) {
            let next = sum + term;
            lost += (sum - (next - (next - sum))) + (term - (next - sum));
            (sum, size) = (next, size + term.abs());
        }
        (sum + lost, size)
    };
    let rows: Vec<(f64, f64)> = problem.equalities.iter().map(residual).collect();
    let matters = rows.iter().any(|(residual, size)| residual.abs() > ROUNDING * size);
    matters.then(|| DVector::from_iterator(rows.len(), rows.into_iter().map(|row| row.0)))
}

/// Shares the residuals among the free variables, each in proportion to its room.
fn spread(design: &Design, free: &[(usize, f64)], residuals: &DVector<f64>, z: &mut [f64]) {
    let (classes, rows) = (design.classes, residuals.len());
    let mut rooms = vec![0.0; classes.len()];
    free.iter().for_each(|&(v, room)| rooms[classes.of[v] as usize] += room * classes.scale[v].powi(2));
    let outer = |(column, room): (&DVector<f64>, f64)| column * column.transpose() * room;
    let matrix = classes.columns.iter().zip(rooms).map(outer).fold(DMatrix::zeros(rows, rows), |sum, term| sum + term);
    let (right, least) = (residuals.component_div(&DVector::from_column_slice(&classes.units)), 1e-14 * matrix.amax());
    let Some(Ok(pull)) = matrix.try_svd(true, true, f64::EPSILON, 100).map(|svd| svd.solve(&right, least)) else {
        return;
    };
    let pulls: Vec<f64> = classes.columns.iter().map(|column| column.dot(&pull)).collect();
    for &(v, room) in free {
        let (lower, upper) = design.problem.bounds(v);
        z[v] = (z[v] + room * classes.scale[v] * pulls[classes.of[v] as usize]).clamp(lower, upper);
    }
}

/// The image of `z`, and whether anything of it stands out from the rounding of its sums. Where the difference would
/// show in the gradient, `u` takes its place if they differ by that rounding, or by too little to show in the objective:
/// the sums cancel when C or a feature is huge, and `u` is then the more accurate.
fn reconcile(run: &Run) -> (Vec<f64>, bool) {
    let (design, z) = (run.design, &*run.z);
    let mut image = design.image(z);
    image.truncate(design.features);
    let distance = image.iter().zip(&*run.u).map(|(image, u)| (image - u).powi(2)).sum::<f64>().sqrt();
    if distance * run.scales.largest_norm.sqrt() <= run.target() / 8.0 && run.target() > run.floor() {
        return (image, true);
    }
    let mut sizes = vec![0.0; design.width];
    (0..z.len()).filter(|&v| z[v] != 0.0).for_each(|v| design.visit(v, |j, value| sizes[j] += (value * z[v]).abs()));
    sizes.truncate(design.features);
    let share = ROUNDING * (16.0 + (z.len() as f64).sqrt());
    let is_rounding = |j: usize, value: f64| value.abs() <= share * (sizes[j] + image[j].abs());
    let stands_out = (0..image.len()).any(|j| !is_rounding(j, image[j]));
    if ROUNDING * lanes::dot(&sizes, &sizes).sqrt() * run.scales.largest_norm.sqrt() <= run.target() / 8.0 {
        return (image, stands_out);
    }
    // What `u` lacks of the image adds half its square to the duality gap.
    let strays = (0..image.len()).filter(|&j| !is_rounding(j, image[j] - run.u[j]));
    let gap: f64 = strays.clone().map(|j| (image[j] - run.u[j]).powi(2)).sum();
    let mut u = run.u[..design.features].to_vec();
    if gap > run.negligible_gap() {
        strays.for_each(|j| u[j] = image[j]);
    }
    (u, stands_out)
}

/// Each term's `w`, and what follows from it.
pub struct Measurement {
    pub directions: Vec<Vec<f64>>,
    pub margins: Vec<Vec<f64>>,
    /// The extremes of the centred problem.
    pub survey: Survey,
    /// What turns its multipliers into the problem's own.
    pub corrections: Vec<f64>,
}

impl Measurement {
    /// That of `w = 0`, with no variable looked at.
    pub fn blank(design: &Design) -> Self {
        let zeros = |length: fn(&svmfp_kernel::Points) -> usize| {
            design.blocks.iter().map(|block| vec![0.0; length(&block.source.points)]).collect()
        };
        let (survey, corrections) = (Survey::new(design.classes), vec![0.0; design.problem.equalities.len()]);
        Measurement {
            directions: zeros(|points| points.width()),
            margins: zeros(|points| points.rows()),
            survey,
            corrections,
        }
    }

    pub fn update(&mut self, design: &Design, z: &[f64], u: &[f64]) {
        let mut all = u.to_vec();
        for (t, block) in design.blocks.iter().enumerate() {
            let w = &mut all[block.range.clone()];
            if block.gain > 0.0 {
                w.iter_mut().for_each(|x| *x /= block.gain);
            } else {
                w.copy_from_slice(&block.source.points.combine(&design.problem.expansion(t, z)));
                w.iter_mut().zip(block.constant(design.problem)).for_each(|(x, add)| *x += add);
            }
            self.directions[t].copy_from_slice(w);
            sums::parts_mut(&mut self.margins[t], design.cycles(), |start, margins| {
                margins.iter_mut().zip(start..).for_each(|(margin, sample)| *margin = block.dot(sample, &all));
            });
        }
        (self.survey, self.corrections) = (self.survey(design, z), design.corrections(u));
        for ((block, w), margins) in design.blocks.iter().zip(&self.directions).zip(&mut self.margins) {
            let offset = block.source.offset(w);
            margins.iter_mut().for_each(|margin| *margin += offset);
        }
    }

    fn survey(&self, design: &Design, z: &[f64]) -> Survey {
        let (problem, classes) = (design.problem, design.classes);
        let parts = sums::parts(z.len(), sums::part_size(z.len(), 20.0 * z.len() as f64, 0), |range| {
            let mut survey = Survey::new(classes);
            for v in range {
                let terms = problem.terms.iter().zip(&self.margins);
                let coupled = terms
                    .map(|(term, margins)| term.weight * term.coefficients[v] * margins[problem.sample[v] as usize]);
                let gradient = coupled.sum::<f64>() + problem.linear[v] + problem.quadratic[v] * z[v];
                let variable = Variable::new(problem, v, z[v], 1.0);
                survey.add(classes, &variable, variable.with_curve(problem, gradient));
            }
            survey
        });
        parts.into_iter().fold(Survey::new(classes), Survey::merge)
    }
}
