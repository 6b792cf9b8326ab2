//! The values of parameters, variables and multipliers, by name.

use crate::{Array, Instance, Vector};
use std::collections::BTreeMap;
use std::sync::Arc;
use svmfp_lang::{Expr, Factor, Name, Symbol};

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum Value {
    /// A number, or one for each sample.
    Numbers(Array),
    /// A vector in a feature space.
    Vector(Arc<Vector>),
}

impl Value {
    /// Whether everything stored in it is finite.
    pub fn is_finite(&self) -> bool {
        let finite = |array: &Array| svmfp_kernel::lanes::all_finite(array.values());
        match self {
            Value::Numbers(array) => finite(array),
            Value::Vector(vector) => vector.coefficients.iter().chain(&vector.coordinates).all(finite),
        }
    }
}

/// A point at which expressions are evaluated. A name without a value is zero.
#[derive(Clone, Debug, Default)]
pub struct Values {
    named: BTreeMap<Name, Value>,
    /// Expansions whose margins are known, by space. A multiple of one costs no kernel values.
    pub known: Vec<(Name, Arc<Vector>)>,
    /// An atom that has this value, whatever its arguments.
    pub pinned: Option<(Factor, f64)>,
}

impl Values {
    /// The value of a name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named.get(name)
    }

    /// The value of a name that stands for numbers.
    pub fn numbers(&self, name: &str) -> Option<&Array> {
        match self.get(name)? {
            Value::Numbers(array) => Some(array),
            Value::Vector(_) => None,
        }
    }

    /// The value of a name that stands for one number.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.numbers(name).map(Array::scalar)
    }

    /// The values of these names alone.
    pub fn only<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Values {
        let named = names.into_iter().filter_map(|name| Some((name.clone(), self.get(name)?.clone()))).collect();
        Values { named, ..Values::default() }
    }

    /// Whether the two give the same names the same numbers.
    pub fn has_numbers_of(&self, other: &Values) -> bool {
        self.named.len() == other.named.len() && self.named.keys().all(|name| self.numbers(name) == other.numbers(name))
    }

    /// Gives a name a value.
    pub fn set(&mut self, name: &Name, value: Value) {
        self.named.insert(name.clone(), value);
    }

    /// Gives a name a number, or one for each sample.
    pub fn set_numbers(&mut self, name: &Name, numbers: impl Into<Array>) {
        self.set(name, Value::Numbers(numbers.into()));
    }

    /// Gives a symbol the value of an expression.
    pub fn assign(&mut self, instance: &Instance, target: &Symbol, value: &Expr) {
        let value = instance.with(self).shaped(target, value);
        self.set(&target.name, value);
    }
}
