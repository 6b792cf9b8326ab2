//! Feature spaces and the vectors in them.

use crate::Array;
use std::sync::{Arc, OnceLock};
use svmfp_kernel::threads::once;
use svmfp_kernel::{Gram, Kernel, Points, lanes};

/// A space about another origin, and that origin.
type Centred = (Space, Vec<f64>);

/// The samples of one `features` input under a kernel. Cloning is cheap.
#[derive(Clone)]
pub struct Space {
    /// The samples.
    pub points: Arc<Points>,
    /// The kernel.
    pub kernel: Kernel,
    /// The kernel matrix, for training data.
    gram: Option<Arc<Gram>>,
    /// The original index of each feature, if those that no sample has were left out.
    pub features: Option<Arc<Vec<u32>>>,
    centred: Arc<OnceLock<Option<Centred>>>,
}

impl Space {
    /// A space to train in. With `compact`, a very wide sparse matrix keeps only the features in use, so that an
    /// explicit vector takes no more memory than the data.
    pub fn for_training(points: Arc<Points>, kernel: Kernel, compact: bool) -> Result<Space, svmfp_kernel::Error> {
        let is_wide = compact && kernel == Kernel::Linear && points.width() > 1024;
        let (points, features) = match is_wide.then(|| points.compacted(4.0)).flatten() {
            Some((compacted, used)) => (Arc::new(compacted), Some(Arc::new(used))),
            None => (points, None),
        };
        let gram = Arc::new(Gram::new(points, kernel)?);
        Ok(Space { gram: Some(gram.clone()), features, ..Space::for_evaluation(gram.points().clone(), kernel) })
    }

    /// A space in which vectors come with their margins, or with coordinates.
    pub fn for_evaluation(points: Arc<Points>, kernel: Kernel) -> Space {
        Space { points, kernel, gram: None, features: None, centred: Arc::default() }
    }

    /// The kernel matrix of a space to train in.
    pub fn gram(&self) -> &Arc<Gram> {
        self.gram.as_ref().expect("only training spaces expand vectors in their samples")
    }

    /// The same space about its first sample, with that sample, if the kernel is linear and the samples are much
    /// farther from the origin than from each other.
    pub fn centred(&self) -> Option<&Centred> {
        let centred = || match &*self.points {
            Points::Dense { width, values, .. }
                if self.is_linear() && self.gram().diagonal()[0] > 1e3 * self.reach() =>
            {
                let (mut moved, first) = (Points::clone(&self.points), values[..*width].to_vec());
                moved.subtract(&first);
                Some((Space::for_training(Arc::new(moved), self.kernel, false).ok()?, first))
            }
            _ => None,
        };
        once(&self.centred, centred).as_ref()
    }

    /// Whether vectors have coordinates here.
    pub fn is_linear(&self) -> bool {
        self.kernel == Kernel::Linear
    }

    /// A typical squared distance between two samples, from a few pairs.
    pub fn reach(&self) -> f64 {
        let (points, pairs) = (&self.points, 64.min(self.points.rows()));
        let distance = |k: usize| {
            let (a, b) = (k * points.rows() / pairs, (k * 7919 + 1) % points.rows());
            let (first, second) = (points.row(a), points.row(b));
            if !self.is_linear() {
                return self.kernel.value(first, points, a) + self.kernel.value(second, points, b)
                    - 2.0 * self.kernel.value(first, points, b);
            }
            let unshared = second.entries().filter(|(j, _)| first.get(*j) == 0.0).map(|(_, value)| value * value);
            first
                .entries()
                .filter(|own| own.1 != 0.0)
                .map(|(j, value)| (value - second.get(j)).powi(2))
                .chain(unshared)
                .sum()
        };
        (0..pairs).map(distance).sum::<f64>().max(0.0) / pairs as f64
    }

    /// Each sample's squared norm.
    pub fn diagonal(&self) -> Vec<f64> {
        self.gram.as_ref().map_or_else(|| self.kernel.diagonal(&self.points), |gram| gram.diagonal().to_vec())
    }
}

/// A vector in a feature space. Under the linear kernel it has coordinates, and otherwise coefficients or margins.
#[derive(Debug, Default)]
pub struct Vector {
    /// Its expansion in the samples.
    pub coefficients: Option<Array>,
    /// Its coordinates.
    pub coordinates: Option<Array>,
    /// Its inner product with each sample, once that is known.
    pub margins: OnceLock<Array>,
}

impl Vector {
    /// The combination of samples with these coefficients.
    pub fn expansion(coefficients: Vec<f64>, space: &Space) -> Vector {
        let coordinates = space.is_linear().then(|| Array::row(space.points.combine(&coefficients)));
        Vector { coefficients: Some(Array::column(coefficients)), coordinates, margins: OnceLock::new() }
    }

    /// The vector with these coordinates.
    pub fn explicit(coordinates: Vec<f64>) -> Vector {
        Vector { coordinates: Some(Array::row(coordinates)), ..Vector::default() }
    }

    /// Its inner product with each sample.
    pub fn margins(&self, space: &Space) -> &Array {
        let margins = || match (&self.coordinates, &self.coefficients) {
            (Some(coordinates), _) => space.points.project(coordinates.values()),
            (None, Some(coefficients)) => space.gram().product(coefficients.values()),
            (None, None) => vec![0.0; space.points.rows()],
        };
        once(&self.margins, || Array::column(margins()))
    }

    /// The inner product with another vector.
    pub fn dot(&self, other: &Vector, space: &Space) -> f64 {
        let total = |first: &Array, second: &Array| {
            let shared = first.values().len().min(second.values().len());
            lanes::dot(&first.values()[..shared], second.values())
        };
        match (&self.coordinates, &other.coordinates, &self.coefficients) {
            (Some(first), Some(second), _) => total(first, second),
            (.., Some(coefficients)) => total(coefficients, other.margins(space)),
            _ => 0.0,
        }
    }

    /// A linear combination, with whatever all its parts have.
    pub(crate) fn combine(parts: &[(f64, Arc<Vector>)]) -> Vector {
        let blend = |view: &dyn Fn(&Vector) -> Option<&Array>| {
            parts.iter().try_fold(None, |all: Option<Array>, (factor, part)| {
                let own = view(part)?.times(&(*factor).into());
                Some(Some(all.map_or(own.clone(), |all| all.plus(&own))))
            })?
        };
        let margins = blend(&|part| part.margins.get()).map_or_else(OnceLock::new, OnceLock::from);
        Vector {
            coefficients: blend(&|part| part.coefficients.as_ref()),
            coordinates: blend(&|part| part.coordinates.as_ref()),
            margins,
        }
    }

    /// The factor that turns its expansion into `coefficients`, up to rounding on the scale `size`.
    pub(crate) fn factor_to(&self, coefficients: &[f64], size: f64) -> Option<f64> {
        let own = self.coefficients.as_ref()?.values();
        let largest = lanes::largest(own);
        let peak = own.iter().position(|own| own.abs() == largest)?;
        let factor = coefficients[peak] / own[peak];
        lanes::all(own, coefficients, |own, wanted| (factor * own - wanted).abs() <= 1e-14 * size).then_some(factor)
    }
}
