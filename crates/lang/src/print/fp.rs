//! Prints `.fp` source that parses back to the same problem.

use super::layout::{Node, layout};
use super::{Indices, literal};
use crate::{Axis, Comparison, Constraint, Expr, Problem, Range, Relation, Shape, Symbol, names};
use std::fmt::Write;

/// How tightly a printed expression holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Tightness {
    Sum,
    Product,
    Power,
    Atom,
}

impl Node {
    pub(super) fn tightness(&self) -> Tightness {
        match self {
            Node::Sum(_) => Tightness::Sum,
            Node::Product { .. } | Node::Quotient(..) | Node::Function(_, _, Some(_)) => Tightness::Product,
            Node::Power(..) => Tightness::Power,
            _ => Tightness::Atom,
        }
    }
}

struct Writer {
    indices: Indices,
    /// The axes that have an index at this place.
    open: Shape,
}

impl Writer {
    fn symbol(&self, symbol: &Symbol) -> String {
        let index =
            |axis| format!("[{}]", if axis == Axis::Sample { &self.indices.sample } else { &self.indices.coordinate });
        symbol.shape.axes().map(index).fold(symbol.name.to_string(), |name, index| name + &index)
    }

    fn within(&self, node: &Node, needed: Tightness) -> String {
        if node.tightness() < needed { format!("({})", self.node(node)) } else { self.node(node) }
    }

    fn list(&self, nodes: &[Node], needed: Tightness, separator: &str) -> String {
        nodes.iter().map(|node| self.within(node, needed)).collect::<Vec<_>>().join(separator)
    }

    fn conditions(&self, conditions: &[Node]) -> String {
        let bare = |node| self.node(node).strip_prefix('(').and_then(|text| text.strip_suffix(')')).map(String::from);
        let tests: Vec<_> = conditions.iter().filter_map(bare).collect();
        if tests.is_empty() { String::new() } else { format!(" where {}", tests.join(" and ")) }
    }

    fn product(&self, top: &[Node], rest: &[Node], bottom: &[Node]) -> String {
        let factors = self.list(&[top, rest].concat(), Tightness::Power, " * ");
        let mut text = if factors.is_empty() { "1".into() } else { factors };
        // Bracketed sums divide one by one, since a product of them would be multiplied out when it is read.
        let (simple, others): (Vec<_>, Vec<_>) =
            bottom.iter().cloned().partition(|node| matches!(node, Node::Number(_) | Node::Symbol(_) | Node::Count));
        match simple.len() {
            0 => {}
            1 => text += &format!(" / {}", self.node(&simple[0])),
            _ => text += &format!(" / ({})", self.list(&simple, Tightness::Power, " * ")),
        }
        others.iter().fold(text, |text, node| text + " / " + &self.within(node, Tightness::Power))
    }

    fn node(&self, node: &Node) -> String {
        match node {
            Node::Number(number) => literal(number),
            Node::Symbol(symbol) => self.symbol(symbol),
            Node::Point(space) => format!("{space}[{}]", self.indices.sample),
            Node::Entry(space) => format!("{space}[{}][{}]", self.indices.sample, self.indices.coordinate),
            Node::Count => "n".into(),
            Node::Dimension(space) => format!("dim({space})"),
            Node::Sum(terms) => signed(terms, "-", |term| self.within(term, Tightness::Product)),
            Node::Product { top, rest, bottom } => self.product(top, rest, bottom),
            Node::Power(base, exponent) => {
                format!("{}^{}", self.within(base, Tightness::Atom), self.within(exponent, Tightness::Atom))
            }
            Node::Quotient(top, bottom) => {
                format!("{} / {}", self.within(top, Tightness::Product), self.within(bottom, Tightness::Power))
            }
            Node::Total(axis, conditions, body) => {
                let (index, indices) = self.indices.inside(axis, &self.open);
                let inner = Writer { indices, open: self.open.join(&Shape::along(axis)) };
                format!("sum({index}{}, {})", inner.conditions(conditions), inner.node(body))
            }
            Node::Function(name, args, label) => {
                let label = label.as_ref().map(|label| format!(" as {}", self.symbol(label))).unwrap_or_default();
                format!("{name}({}){label}", self.list(args, Tightness::Sum, ", "))
            }
            Node::Compare(left, comparison, right) => {
                format!(
                    "({} {} {})",
                    self.node(left),
                    match comparison {
                        Comparison::Less => "<",
                        Comparison::AtMost => "<=",
                        Comparison::Equal => "==",
                        Comparison::Unequal => "!=",
                        Comparison::AtLeast => ">=",
                        Comparison::Greater => ">",
                    },
                    self.node(right)
                )
            }
        }
    }

    fn at(&self, open: &Shape) -> Writer {
        Writer { indices: self.indices.clone(), open: open.clone() }
    }

    fn expr(&self, expr: &Expr) -> String {
        self.at(&self.open.join(expr.shape())).node(&layout(expr))
    }

    fn constraint(&self, constraint: &Constraint) -> String {
        let inner = self.at(&constraint.shape());
        let label = if names::is_hidden(&constraint.name) {
            String::new()
        } else {
            inner.symbol(&constraint.multiplier()) + ": "
        };
        let test = Node::Compare(
            Box::new(layout(&constraint.left)),
            comparison(constraint),
            Box::new(layout(&constraint.right)),
        );
        let text = inner.node(&test);
        format!("{label}{}{}", &text[1..text.len() - 1], inner.conditions(&conditions(&constraint.mask)))
    }
}

/// The terms of a sum with their signs.
pub(super) fn signed(terms: &[(bool, Node)], minus: &str, mut print: impl FnMut(&Node) -> String) -> String {
    let signed = terms.iter().enumerate().map(|(at, (negative, term))| match (at, negative) {
        (0, false) => print(term),
        (0, true) => format!("{minus}{}", print(term)),
        (_, false) => format!(" + {}", print(term)),
        (_, true) => format!(" {minus} {}", print(term)),
    });
    signed.collect()
}

pub(super) fn comparison(constraint: &Constraint) -> Comparison {
    match (constraint.relation, constraint.strict) {
        (Relation::Equal, _) => Comparison::Equal,
        (Relation::AtLeast, false) => Comparison::AtLeast,
        (Relation::AtLeast, true) => Comparison::Greater,
        (Relation::AtMost, false) => Comparison::AtMost,
        (Relation::AtMost, true) => Comparison::Less,
    }
}

/// The comparisons that a mask multiplies.
pub(super) fn conditions(mask: &Expr) -> Vec<Node> {
    let never = || Node::Compare(Box::new(layout(&Expr::zero())), Comparison::Equal, Box::new(layout(&Expr::one())));
    let each = mask.terms().flat_map(|(monomial, _)| monomial.keys()).map(|factor| layout(&factor.clone().into()));
    each.chain(mask.is_zero().then(never)).collect()
}

fn writer(declared: std::collections::BTreeSet<crate::Name>) -> Writer {
    Writer { indices: Indices::avoiding(declared), open: Shape::default() }
}

/// An expression as source text.
pub fn source(expr: &Expr) -> String {
    writer(Default::default()).expr(expr)
}

/// A constraint as source text.
pub fn statement(constraint: &Constraint) -> String {
    writer(Default::default()).constraint(constraint)
}

fn header(problem: &Problem) -> String {
    let mut text = if problem.description.is_empty() {
        String::new()
    } else {
        format!("# {}\n", problem.description.replace('\n', " "))
    };
    for input in &problem.inputs {
        let _ = writeln!(text, "data {}: {}", input.name, input.kind.word());
    }
    for (name, kernel) in problem.inputs.iter().filter_map(|input| Some((&input.name, input.kernel.as_ref()?))) {
        let settings: Vec<_> =
            kernel.settings.iter().map(|(name, value)| format!("{name} = {}", literal(value))).collect();
        let settings = if settings.is_empty() { String::new() } else { format!("({})", settings.join(", ")) };
        let _ = writeln!(text, "kernel {name} = {}{settings}", kernel.kind);
    }
    for parameter in &problem.parameters {
        let default = parameter.default.as_ref().map(|value| format!(" = {}", literal(value))).unwrap_or_default();
        let range =
            if parameter.range == Range::positive() { String::new() } else { format!(" in {}", parameter.range) };
        let _ = writeln!(text, "param {}{default}{range}", parameter.name);
    }
    text
}

/// A whole problem as a `.fp` file.
pub fn model(problem: &Problem) -> String {
    let writer = writer(problem.names());
    let mut constraints: Vec<_> = problem.constraints.iter().collect();
    let mut declare = |variable: &Symbol| {
        let is_bound = |own: &&Constraint| {
            let plain = names::is_hidden(&own.name) && own.mask.is_one() && own.right.as_number().is_some();
            plain
                && own.left.as_symbol() == Some(variable)
                && variable.shape.vector.is_none()
                && own.relation != Relation::Equal
        };
        match (constraints.iter().position(is_bound), &variable.shape.vector) {
            (Some(at), _) => writer.constraint(constraints.remove(at)),
            (None, Some(space)) => format!("{} in space({space})", writer.symbol(variable)),
            (None, None) => writer.symbol(variable),
        }
    };
    let variables: Vec<_> = problem.variables.iter().map(&mut declare).collect();
    let mut text = header(problem) + "\n";
    text.extend((!variables.is_empty()).then(|| format!("var {}\n", variables.join(", "))));
    for (name, body) in &problem.definitions {
        let _ = writeln!(
            text,
            "let {} = {}",
            writer.symbol(&Symbol::variable(name.clone(), body.shape().clone())),
            writer.expr(&body.unlabelled())
        );
    }
    let _ = writeln!(text, "\n{} {}", problem.sense.word(), writer.expr(&problem.objective));
    if !constraints.is_empty() {
        text += "subject to\n";
        text.extend(constraints.iter().map(|constraint| format!("  {}\n", writer.constraint(constraint))));
    }
    if let Some(prediction) = &problem.prediction {
        let value = writer.expr(&prediction.value.unlabelled());
        let _ = writeln!(text, "\npredict {}", if prediction.classifies { format!("sign({value})") } else { value });
    }
    text
}
