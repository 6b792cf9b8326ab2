//! Named quantities and their shapes.

use std::sync::Arc;

/// An identifier.
pub type Name = Arc<str>;

/// What an index runs over.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Axis {
    /// The samples.
    Sample,
    /// The coordinates of the named feature space.
    Coordinate(Name),
}

/// The free indices of an expression, and the space it lives in if it is a vector.
///
/// Two indices over one axis never meet in a term, so indices need no names: each refers to the nearest
/// enclosing sum over its axis, or is free.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// There is one value for each sample.
    pub sample: bool,
    /// There is one value for each coordinate of this space.
    pub coordinate: Option<Name>,
    /// Each value is a vector in this space.
    pub vector: Option<Name>,
}

impl Shape {
    /// One number for each point of an axis.
    pub fn along(axis: &Axis) -> Shape {
        match axis {
            Axis::Sample => Shape { sample: true, ..Shape::default() },
            Axis::Coordinate(space) => Shape { coordinate: Some(space.clone()), ..Shape::default() },
        }
    }

    /// One vector in a space.
    pub fn vector(space: &Name) -> Shape {
        Shape { vector: Some(space.clone()), ..Shape::default() }
    }

    /// Whether this is a single number.
    pub fn is_scalar(&self) -> bool {
        *self == Shape::default()
    }

    /// The free axes.
    pub fn axes(&self) -> impl Iterator<Item = Axis> + use<> {
        self.sample.then_some(Axis::Sample).into_iter().chain(self.coordinate.clone().map(Axis::Coordinate))
    }

    /// Whether the value changes along an axis.
    pub fn has(&self, axis: &Axis) -> bool {
        self.axes().any(|own| own == *axis)
    }

    /// The shape of a sum or product of the two.
    pub fn join(&self, other: &Shape) -> Shape {
        Shape {
            sample: self.sample || other.sample,
            coordinate: self.coordinate.clone().or_else(|| other.coordinate.clone()),
            vector: self.vector.clone().or_else(|| other.vector.clone()),
        }
    }

    /// The shape after summing over an axis.
    pub fn without(&self, axis: &Axis) -> Shape {
        match axis {
            Axis::Sample => Shape { sample: false, ..self.clone() },
            Axis::Coordinate(_) => Shape { coordinate: None, ..self.clone() },
        }
    }

    /// The same axes, holding numbers.
    pub fn scalars(&self) -> Shape {
        Shape { vector: None, ..self.clone() }
    }

    /// The feature space that this is a vector or a coordinate of.
    pub fn space(&self) -> Option<&Name> {
        self.vector.as_ref().or(self.coordinate.as_ref())
    }
}

/// What a symbol stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A parameter that is known to be above zero.
    Positive,
    /// Any other parameter.
    Parameter,
    /// An unknown, or the multiplier of a constraint.
    Variable,
    /// −1 or +1 for each sample.
    Labels,
    /// A real number for each sample.
    Values,
}

/// A named quantity. `w` and `w[j]` are two symbols with one name and different shapes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    /// What it stands for.
    pub role: Role,
    /// Its identifier.
    pub name: Name,
    /// Its indices and space.
    pub shape: Shape,
}

impl Symbol {
    /// An unknown.
    pub fn variable(name: impl Into<Name>, shape: Shape) -> Symbol {
        Symbol { role: Role::Variable, name: name.into(), shape }
    }

    /// A parameter above zero.
    pub fn positive(name: impl Into<Name>) -> Symbol {
        Symbol { role: Role::Positive, name: name.into(), shape: Shape::default() }
    }

    /// The symbol as it is declared: the vector, if this is one of its coordinates.
    pub fn declared(&self) -> Symbol {
        let shape = Shape { sample: self.shape.sample, coordinate: None, vector: self.shape.space().cloned() };
        Symbol { shape, ..self.clone() }
    }
}
