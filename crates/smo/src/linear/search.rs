//! The length of a Newton step.

use super::working::WorkingSet;

/// A step is long enough when this share of the first slope is left.
const WINDOW: f64 = 0.1;

/// A step just short of the minimum along the direction, where the slope starts at `−decrement` and has the
/// curvature `own` besides that of the variables. The slope rises piecewise, so this is Newton's method in a bracket.
pub fn line_search(set: &WorkingSet, decrement: f64, own: f64, longest: f64) -> f64 {
    // The ends of the bracket, each as a length and the slope there in units of the first.
    let (mut short, mut long, mut length) = ((0.0, -1.0), (f64::INFINITY, f64::INFINITY), longest.min(1.0));
    for round in 0..80 {
        let [slope, curvature] = set.probe(length);
        let (slope, curvature) = ((slope + length * own) / decrement - 1.0, (curvature + own) / decrement);
        // Where the function has become flat, the step may be arbitrarily far past its last bend.
        let is_past = slope > 0.0 || (slope > -1e-3 && curvature * length < 1e-3);
        let is_near = (-WINDOW..=1e-3).contains(&slope) && curvature * length >= 1e-3;
        if is_near || (!is_past && (slope >= -WINDOW || length == longest)) {
            return length;
        }
        *(if is_past { &mut long } else { &mut short }) = (length, slope);
        let tangent = length - (slope + WINDOW / 4.0) / curvature;
        length = match (short.0, long.0) {
            (_, f64::INFINITY) if curvature == 0.0 && length > 1e6 && longest.is_infinite() => return 0.0,
            (_, f64::INFINITY) => tangent.min(16.0 * length).min(longest),
            (low, high) if high - low <= 1e-12 * high => break,
            (low, high) if low < tangent && tangent < high && round % 4 != 3 => tangent,
            (0.0, high) => high * (1.0 / (1.0 + long.1)).min(0.25),
            (low, high) => (low * high).sqrt(),
        };
    }
    short.0
}
