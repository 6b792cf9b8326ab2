//! The separable terms of a box problem, evaluated through the atom table.

use svmfp_instance::Array;
use svmfp_lang::Jet;
use svmfp_lang::atoms::Atom;

/// `copies · weight · atom(slope · z / copies + intercept, …)` for each variable of one block.
pub struct Curve {
    pub block: std::ops::Range<usize>,
    pub copies: Array,
    pub weight: Array,
    pub atom: &'static Atom,
    pub args: Vec<(Array, Array)>,
}

pub struct Curves(pub Vec<Curve>);

impl Curves {
    fn of(&self, v: usize) -> impl Iterator<Item = (&Curve, usize)> {
        self.0
            .iter()
            .filter(move |own| own.block.contains(&v))
            .map(move |own| (own, v - own.block.start))
            .filter(|(own, i)| own.weight.at(*i, 0) != 0.0)
    }
}

impl svmfp_smo::Curve for Curves {
    fn applies(&self, v: usize) -> bool {
        self.of(v).next().is_some()
    }

    fn at(&self, v: usize, z: f64) -> [f64; 3] {
        let mut total = Jet::default();
        for (curve, i) in self.of(v) {
            let (copies, mut point) = (curve.copies.at(i, 0), [Jet::default(); 3]);
            for (jet, (slope, intercept)) in point.iter_mut().zip(&curve.args) {
                let slope = slope.at(i, 0) / copies;
                *jet = Jet(slope * z + intercept.at(i, 0), slope, 0.0);
            }
            total = total + (curve.atom.value)(&point[..curve.args.len()]) * (copies * curve.weight.at(i, 0)).into();
        }
        [total.0, total.1, total.2]
    }
}
