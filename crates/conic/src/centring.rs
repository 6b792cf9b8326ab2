//! A feature far from the origin makes its column nearly a multiple of the bias's, and what tells them apart drowns in
//! rounding. Taking that multiple out of the column, and into the bias, changes no row's value.

use crate::StandardForm;

/// A column is centred if it is within this share of a multiple of a scalar's, wherever that is not zero.
const CLUSTERED: f64 = 1.0 / 8.0;

/// The variable of the column `bias` holds its own value plus `multiple` times that of the column `feature`.
pub(crate) struct Shift {
    feature: usize,
    bias: usize,
    multiple: f64,
}

impl StandardForm {
    /// The same problem in variables that Clarabel can tell apart. [`StandardForm::read`] undoes the change.
    pub fn centred(mut self) -> StandardForm {
        let shape = |column: &usize| &self.symbols[self.columns[*column].symbol].shape;
        let mut is_squared = vec![false; self.q.len()];
        self.p.iter().for_each(|(_, (i, j))| (is_squared[i], is_squared[j]) = (true, true));
        let biases: Vec<_> = (0..self.q.len()).filter(|k| shape(k).is_scalar() && !is_squared[*k]).collect();
        let features = (0..self.q.len()).filter(|k| shape(k).space().is_some() && !shape(k).sample);
        self.shifts =
            features.filter_map(|feature| biases.iter().find_map(|&bias| self.shift(feature, bias))).collect();
        for &Shift { feature, bias, multiple } in &self.shifts {
            let entries: Vec<_> =
                self.a.slice_outer(bias..=bias).iter().map(|(&value, (row, _))| (row, value)).collect();
            entries.into_iter().for_each(|(row, value)| self.a[[row, feature]] -= multiple * value);
            self.q[feature] -= multiple * self.q[bias];
        }
        self
    }

    fn shift(&self, feature: usize, bias: usize) -> Option<Shift> {
        let (own, other) = (self.a.outer_view(feature)?, self.a.outer_view(bias)?);
        let mut ratios = other.iter().map(|(row, value)| own.get(row).map_or(0.0, |entry| entry / value));
        let multiple = ratios.next().filter(|first| first.is_normal() && other.nnz() > 1)?;
        let is_near = |ratio: f64| (ratio - multiple).abs() <= CLUSTERED * multiple.abs();
        ratios.all(is_near).then_some(Shift { feature, bias, multiple })
    }

    /// The variables as they were before centring.
    pub(crate) fn uncentred(&self, x: &[f64]) -> Vec<f64> {
        let mut x = x.to_vec();
        self.shifts.iter().for_each(|shift| x[shift.bias] -= shift.multiple * x[shift.feature]);
        x
    }
}
