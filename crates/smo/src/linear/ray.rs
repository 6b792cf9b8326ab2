//! Recognising a point that has run off along a ray of descent.

use super::design::Design;

/// What may be left of each feature and equality along a ray, as a share of its largest possible term.
const CANCELLED: f64 = 1e-11;

/// Whether the variables of `z` that could grow without end cancel in every feature and equality, and lower the cost.
pub fn is_ray(design: &Design, z: &[f64]) -> bool {
    let problem = design.problem;
    let is_open = |&v: &usize| {
        let end = if z[v] > 0.0 { problem.upper[v] } else { problem.lower[v] };
        z[v] != 0.0 && end.is_infinite() && problem.quadratic[v] == 0.0 && problem.curve_of(v).is_none()
    };
    let (mut image, mut largest) = (vec![0.0; design.width], vec![0.0; design.width]);
    let (mut length, mut cost, mut costs) = (0.0, 0.0, 0.0);
    for v in (0..z.len()).filter(is_open) {
        design.visit(v, |j, value| (image[j], largest[j]) = (image[j] + z[v] * value, value.abs().max(largest[j])));
        (length, cost, costs) =
            (z[v].abs().max(length), cost + problem.linear[v] * z[v], costs + (problem.linear[v] * z[v]).abs());
    }
    cost < -1e-6 * costs && image.iter().zip(largest).all(|(sum, largest)| sum.abs() <= CANCELLED * length * largest)
}
