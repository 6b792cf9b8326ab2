//! Recognises the parts of a layout that read better in matrix notation: eᵀα, yᵀα and αᵀQα.

use super::layout::Node;
use crate::{Axis, Name, Role, Symbol};

/// Whether a node is a combination of whole columns with scalar coefficients, so that it needs no index.
pub fn is_column(node: &Node) -> bool {
    let is_scalar = |node: &Node| !is_indexed(node);
    match node {
        Node::Symbol(symbol) => symbol.shape.space().is_none(),
        Node::Sum(terms) => terms.iter().all(|(_, term)| is_column(term)),
        Node::Product { rest, bottom, .. } => {
            bottom.iter().all(is_scalar)
                && rest.iter().all(is_column)
                && rest.iter().filter(|own| is_indexed(own)).count() <= 1
        }
        _ => is_scalar(node),
    }
}

/// Whether the sample index is free in a node.
fn is_indexed(node: &Node) -> bool {
    match node {
        Node::Number(_) | Node::Count | Node::Dimension(_) | Node::Total(Axis::Sample, ..) => false,
        Node::Symbol(symbol) => symbol.shape.sample,
        Node::Point(_) | Node::Entry(_) => true,
        Node::Sum(terms) => terms.iter().any(|(_, term)| is_indexed(term)),
        Node::Product { top, rest, bottom } => top.iter().chain(rest).chain(bottom).any(is_indexed),
        Node::Power(left, right) | Node::Quotient(left, right) | Node::Compare(left, _, right) => {
            is_indexed(left) || is_indexed(right)
        }
        Node::Total(_, conditions, body) => conditions.iter().any(is_indexed) || is_indexed(body),
        Node::Function(_, args, _) => args.iter().any(is_indexed),
    }
}

/// A sum over the samples of one column, times at most a column of data and a sample's features.
pub struct Combination<'a> {
    pub data: Option<&'a Symbol>,
    pub features: Option<&'a Node>,
    pub column: &'a Node,
}

impl Combination<'_> {
    pub fn of(node: &Node) -> Option<Combination<'_>> {
        let Node::Total(Axis::Sample, conditions, body) = node else { return None };
        let factors = match &**body {
            _ if !conditions.is_empty() => return None,
            Node::Product { top, rest, bottom } if top.is_empty() && bottom.is_empty() => rest,
            body => std::slice::from_ref(body),
        };
        let (mut data, mut features, mut column) = (None, None, None);
        for factor in factors {
            let repeated = match factor {
                Node::Symbol(symbol) if symbol.role != Role::Variable && factors.len() > 1 => {
                    data.replace(symbol).is_some()
                }
                Node::Point(_) | Node::Entry(_) => features.replace(factor).is_some(),
                _ => !is_column(factor) || column.replace(factor).is_some(),
            };
            if repeated {
                return None;
            }
        }
        Some(Combination { data, features, column: column? })
    }

    /// The space and the labels of the kernel matrix, if this is a kernel expansion.
    pub fn matrix(&self) -> Option<(Name, Option<Name>)> {
        let Some(Node::Point(space)) = self.features else { return None };
        self.data
            .is_none_or(|data| data.role == Role::Labels)
            .then(|| (space.clone(), self.data.map(|data| data.name.clone())))
    }
}
