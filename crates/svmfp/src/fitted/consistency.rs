//! Whether the parts of a fitted file agree with each other. Every use of a fitted model relies on that, and a right
//! checksum does not prove it.

use super::{Fitted, Machine, StoredSpace, StoredVector};
use svmfp_data::Kind;
use svmfp_kernel::{Kernel, Points};
use svmfp_lang::{Axis, Factor, Input, InputKind, Symbol};

impl StoredSpace {
    /// Whether its rows are whole, and have the width that the recipe gives them.
    fn is_consistent(&self, width: usize) -> bool {
        let is_whole = match &*self.support {
            Points::Dense { rows, width, values } => *width > 0 && rows.checked_mul(*width) == Some(values.len()),
            Points::Sparse(rows) => rows.is_csr() && rows.indptr().is_proper(),
        };
        is_whole && self.support.width() == width
    }
}

impl Fitted {
    pub(super) fn is_consistent(&self) -> bool {
        let (stored, recipe) = (&self.stored, self.recipe());
        let is_space =
            |(name, space): (&String, &StoredSpace)| recipe.width(name).is_some_and(|width| space.is_consistent(width));
        let lines = self.program.definitions.iter().map(|own| &own.1);
        let mut lines = lines.chain(self.program.prediction.iter().map(|own| &own.value));
        recipe.is_consistent()
            && stored.spaces.iter().all(is_space)
            && self.program.inputs.iter().all(|input| self.binds(input))
            && lines.all(|line| line.shape().space().is_none() && !line.any(is_unfrozen))
            && self.has_every_pair()
            && stored.machines.iter().all(|machine| self.fits(machine))
            && (stored.sigmoids.is_empty()
                || stored.sigmoids.len() == stored.machines.len() && self.classes().is_some())
            && stored.tuning.as_ref().is_none_or(|tuning| !tuning.trials.is_empty())
    }

    fn binds(&self, input: &Input) -> bool {
        match (input.kind, self.recipe().kind(&input.name)) {
            (InputKind::Features, Some(Kind::Features)) => self.spaces().contains_key(&*input.name),
            (InputKind::Labels, Some(Kind::Labels)) | (InputKind::Values, Some(Kind::Values)) => true,
            _ => false,
        }
    }

    /// Whether there is one machine for each pair of classes, or only one if there are no labels.
    fn has_every_pair(&self) -> bool {
        let labels = self.program.inputs.iter().find(|input| input.kind == InputKind::Labels);
        let (pairs, classes) =
            (self.machines().iter().map(|own| own.pair), self.classes().map_or(0, <[_]>::len) as u32);
        let all = (0..classes).flat_map(|first| (first + 1..classes).map(move |second| Some((first, second))));
        labels.map(|input| &*input.name) == self.stored.labels.as_deref()
            && if labels.is_some() { classes > 1 && pairs.eq(all) } else { pairs.eq([None]) }
    }

    /// Whether a machine has a value for each variable of the program and no other vector, and whole columns.
    fn fits(&self, machine: &Machine) -> bool {
        let has_value = |variable: &Symbol| match variable.shape.space() {
            Some(space) => {
                machine.vectors.get(&*variable.name).is_some_and(|own| *own.space == **space && self.holds(own))
            }
            None => !variable.shape.sample && machine.numbers.contains_key(&*variable.name),
        };
        let variables = self.program.variables.iter();
        variables.clone().all(has_value)
            && variables.filter(|own| own.shape.space().is_some()).count() == machine.vectors.len()
            && machine.columns.iter().all(|own| own.1.len() == machine.rows.len())
    }

    /// Whether each entry of a vector points at something in its space.
    fn holds(&self, vector: &StoredVector) -> bool {
        let space = &self.spaces()[&vector.space];
        let end = match space.kernel {
            Kernel::Linear => space.support.width(),
            Kernel::Precomputed => usize::MAX,
            _ => space.support.rows(),
        };
        vector.entries.iter().all(|own| (own.0 as usize) < end)
            && (space.kernel != Kernel::Linear || vector.entries.is_sorted_by(|a, b| a.0 < b.0))
    }
}

/// Whether a factor needs the training rows.
fn is_unfrozen(factor: &Factor) -> bool {
    matches!(factor, Factor::Sum(Axis::Sample, _))
}
