//! Prints expressions and constraints as mathematics.

use super::fp::{Tightness, comparison, conditions, signed};
use super::layout::{Node, layout};
use super::matrices::{Combination, is_column};
use super::{Indices, Notation, decimal};
use crate::{Axis, Comparison, Constraint, Expr, InputKind, Name, Problem, Relation, Shape, Symbol};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A kernel matrix: the position of its space, and the labels that sign it.
type Matrix = (usize, Option<Name>);

/// Prints the parts of problems over one set of names.
#[derive(Clone)]
pub struct Printer {
    notation: Notation,
    declared: BTreeSet<Name>,
    spaces: Vec<Name>,
    indices: Indices,
    open: Shape,
    /// Whether sums over the samples may become matrix products.
    matrices: bool,
    /// Whether a per-sample symbol stands for its whole column here.
    whole: bool,
    /// The kernel matrices that have been printed.
    used: Rc<RefCell<BTreeSet<Matrix>>>,
}

impl Printer {
    /// A printer that knows the names of all these problems, and writes indices.
    pub fn new(notation: Notation, problems: &[&Problem]) -> Printer {
        let declared: BTreeSet<_> = problems.iter().flat_map(|problem| problem.names()).collect();
        let inputs = problems.iter().take(1).flat_map(|problem| &problem.inputs);
        let spaces = inputs.filter(|input| input.kind == InputKind::Features).map(|input| input.name.clone()).collect();
        let indices = Indices::avoiding(declared.clone());
        Printer {
            notation,
            declared,
            spaces,
            indices,
            open: Shape::default(),
            matrices: false,
            whole: false,
            used: Rc::default(),
        }
    }

    /// The same printer, with or without matrix notation.
    pub fn with_matrices(&self, matrices: bool) -> Printer {
        Printer { matrices, ..self.clone() }
    }

    /// A name on its own.
    pub fn name(&self, name: &str) -> String {
        self.notation.name(name, &[], &self.declared)
    }

    /// An expression.
    pub fn expr(&self, expr: &Expr) -> String {
        Printer { open: expr.shape().clone(), ..self.clone() }.node(&layout(expr))
    }

    /// Constraints, one a line, with the two bounds of one expression joined and simple bounds side by side.
    pub fn constraints(&self, constraints: &[Constraint]) -> Vec<String> {
        let (mut lines, mut bounds, mut left) = (Vec::new(), Vec::new(), constraints.iter().collect::<Vec<_>>());
        while !left.is_empty() {
            let first = left.remove(0);
            let opposes = |own: &&Constraint| {
                own.left == first.left
                    && own.mask == first.mask
                    && own.relation != first.relation
                    && own.relation != Relation::Equal
            };
            let other =
                left.iter().position(opposes).filter(|_| first.relation != Relation::Equal).map(|at| left.remove(at));
            let mut chain: Vec<_> = [Some(first), other].into_iter().flatten().collect();
            chain.sort_by_key(|own| own.relation);
            let is_bound = first.left.as_symbol().is_some()
                && first.mask.is_one()
                && chain.iter().all(|own| !own.right.is_variable());
            if is_bound { &mut bounds } else { &mut lines }.push(self.chain(&chain, is_bound && self.matrices));
        }
        lines.extend((!bounds.is_empty()).then(|| bounds.join(self.notation.pick(",  ", ", \\quad "))));
        lines
    }

    /// One constraint, or a lower and an upper bound on the same expression.
    fn chain(&self, chain: &[&Constraint], ascending: bool) -> String {
        let (first, last) = (chain[0], chain[chain.len() - 1]);
        let whole = self.matrices
            && first.mask.is_one()
            && chain.iter().all(|own| is_column(&layout(&own.left)) && is_column(&layout(&own.right)));
        let inner = Printer { open: first.shape().join(&last.shape()), whole, ..self.clone() };
        let side = |expr: &Expr| inner.node(&layout(expr));
        let flipped = first.relation == Relation::AtLeast && (ascending || chain.len() == 2);
        let mut text = side(&first.left);
        if flipped {
            let relation = if first.strict { Comparison::Less } else { Comparison::AtMost };
            text = format!("{} {} {text}", side(&first.right), self.notation.comparison(relation));
        }
        if !flipped || chain.len() == 2 {
            text = format!("{text} {} {}", self.notation.comparison(comparison(last)), side(&last.right));
        }
        let tests = inner.tests(&conditions(&first.mask));
        if tests.is_empty() { text } else { text + self.notation.pick("  where ", " \\quad \\text{if } ") + &tests }
    }

    /// The definitions of the kernel matrices printed so far.
    pub fn legend(&self) -> Vec<String> {
        let (i, k) = (self.indices.sample.clone(), self.indices.inside(&Axis::Sample, &Shape::along(&Axis::Sample)).0);
        let pair = |name: &str, separator: &str| {
            [&i, &k].map(|index| self.notation.name(name, &[index], &self.declared)).join(separator)
        };
        let define = |(space, labels): &(usize, Option<Name>)| {
            let entry = self.notation.pick(format!("[{i},{k}]"), format!("_{{{i}{k}}}"));
            let signs = labels.as_ref().map(|labels| pair(labels, " ") + " ").unwrap_or_default();
            let kernel = self
                .notation
                .pick("K".into(), self.matrix(*space, &None).replacen(char::is_alphabetic, "\\mathcal{K}", 1));
            format!("{}{entry} = {signs}{kernel}({})", self.matrix(*space, labels), pair(&self.spaces[*space], ", "))
        };
        self.used.borrow().iter().map(define).collect()
    }

    fn matrix(&self, space: usize, labels: &Option<Name>) -> String {
        let letters = if labels.is_some() { ["Q", "H"] } else { ["K", "G"] };
        let letter = letters.into_iter().find(|letter| !self.declared.contains(*letter)).unwrap_or("M");
        let stars = "*".repeat(space);
        if space == 0 {
            letter.into()
        } else {
            self.notation.pick(format!("{letter}{stars}"), format!("{letter}^{{{stars}}}"))
        }
    }

    fn symbol(&self, symbol: &Symbol) -> String {
        let shown = symbol.shape.axes().filter(|axis| *axis != Axis::Sample || !self.whole);
        let indices: Vec<&str> = shown
            .map(|axis| if axis == Axis::Sample { &*self.indices.sample } else { &self.indices.coordinate })
            .collect();
        self.notation.name(&symbol.name, &indices, &self.declared)
    }

    fn within(&self, node: &Node, needed: Tightness) -> String {
        let (is_product, text) = (self.matrix_form(node).is_some(), self.node(node));
        let own = match node {
            _ if is_product => Tightness::Power,
            Node::Total(..) | Node::Function("sqnorm", ..) => Tightness::Power,
            Node::Function(..) => Tightness::Atom,
            Node::Quotient(..) if self.notation == Notation::Latex => Tightness::Power,
            _ => node.tightness(),
        };
        let has_brackets = text.contains('(') && matches!(node, Node::Sum(_));
        match own < needed {
            true if has_brackets && needed < Tightness::Atom => self.notation.fence(["[", "]"], ["[", "]"], &text),
            true => self.notation.brackets(&text),
            false => text,
        }
    }

    fn tests(&self, conditions: &[Node]) -> String {
        let test = |node: &Node| match node {
            Node::Compare(left, comparison, right) => {
                format!("{} {} {}", self.node(left), self.notation.comparison(*comparison), self.node(right))
            }
            _ => self.node(node),
        };
        conditions.iter().map(test).collect::<Vec<_>>().join(", ")
    }

    /// Factors side by side; single letters touch.
    fn juxtapose(&self, nodes: &[Node]) -> String {
        let parts: Vec<_> = nodes.iter().map(|node| self.within(node, Tightness::Power)).collect();
        let short = |part: &String| part.chars().count() == 1 || part.parse::<f64>().is_ok();
        let is_word = |part: &String| part.contains("\\mathit");
        parts.join(self.notation.pick(
            if parts.iter().all(short) { "" } else { " " },
            if parts.iter().any(is_word) { " \\, " } else { " " },
        ))
    }

    fn fraction(&self, top: &str, bottom: &[Node]) -> String {
        let below = if let [only] = bottom { self.node(only) } else { self.juxtapose(bottom) };
        let bare = matches!(bottom, [only] if self.within(only, Tightness::Power) == below)
            && (below.starts_with('√') || !below.contains(['ᵀ', ' ']));
        match (self.notation, top, below.as_str()) {
            (Notation::Latex, ..) => format!("\\frac{{{top}}}{{{below}}}"),
            (_, "1", "2") => "½".into(),
            (_, "1", "4") => "¼".into(),
            _ if bare => format!("{top}/{below}"),
            _ => format!("{top}/({below})"),
        }
    }

    fn product(&self, top: &[Node], rest: &[Node], bottom: &[Node]) -> String {
        if bottom.is_empty() {
            return self.juxtapose(&[top, rest].concat());
        }
        let coefficient = self.fraction(&if top.is_empty() { "1".into() } else { self.juxtapose(top) }, bottom);
        match self.juxtapose(rest) {
            rest if rest.is_empty() => coefficient,
            rest if coefficient.contains('/') => format!("({coefficient}) {rest}"),
            rest => format!("{coefficient} {rest}"),
        }
    }

    fn matrix_form(&self, node: &Node) -> Option<String> {
        let (inner, transposed) = (Printer { whole: true, ..self.clone() }, self.notation.pick("ᵀ", "^{\\top} "));
        let (function, sum) = match node {
            _ if !self.matrices => return None,
            Node::Function(name @ ("sqnorm" | "norm"), args, _) => (Some(*name), Combination::of(&args[0])?),
            _ => (None, Combination::of(node).filter(|sum| sum.features.is_none())?),
        };
        let column = inner.within(sum.column, Tightness::Atom);
        let flipped = |text: &str| {
            if text.contains('^') && !text.ends_with(')') {
                format!("{{{text}}}{transposed}")
            } else {
                format!("{text}{transposed}")
            }
        };
        let Some(function) = function else {
            let ones = if self.declared.contains("e") { self.notation.pick("𝟏", "\\mathbf{1}") } else { "e" };
            return Some(flipped(&sum.data.map_or(ones.into(), |data| inner.symbol(data))) + &column);
        };
        let (space, labels) = sum.matrix()?;
        let space = self.spaces.iter().position(|own| *own == space)?;
        let form =
            format!("{}{}{}{column}", flipped(&column), self.matrix(space, &labels), self.notation.pick("", " "));
        self.used.borrow_mut().insert((space, labels));
        Some(if function == "norm" {
            self.notation.pick(format!("√({form})"), format!("\\sqrt{{{form}}}"))
        } else {
            form
        })
    }

    fn function(&self, name: &str, args: &[Node]) -> String {
        let (notation, inside) = (self.notation, args.iter().map(|arg| self.node(arg)).collect::<Vec<_>>().join(", "));
        let norm = || notation.fence(["‖", "‖"], ["\\lVert", "\\rVert"], &inside);
        match name {
            "dot" => notation.fence(["⟨", "⟩"], ["\\langle", "\\rangle"], &inside),
            "abs" => notation.fence(["|", "|"], ["\\lvert", "\\rvert"], &inside),
            "pos" => notation.fence(["[", "]"], ["[", "]"], &inside) + notation.pick("₊", "_{+}"),
            "norm" => norm(),
            "sqnorm" => norm() + notation.pick("²", "^{2}"),
            "norm1" => norm() + notation.pick("₁", "_{1}"),
            "norminf" => norm() + notation.pick("∞", "_{\\infty}"),
            "sqrt" => {
                notation.pick(format!("√{}", self.within(&args[0], Tightness::Atom)), format!("\\sqrt{{{inside}}}"))
            }
            _ => notation.pick(name.into(), format!("\\operatorname{{{name}}}")) + &notation.brackets(&inside),
        }
    }

    fn power(&self, base: &Node, exponent: &Node) -> String {
        let (base, plain) = (self.within(base, Tightness::Atom), self.node(exponent));
        match (self.notation, plain.as_str()) {
            (Notation::Latex, _) if base.contains('^') && !base.ends_with(')') => format!("({base})^{{{plain}}}"),
            (Notation::Latex, _) => format!("{base}^{{{plain}}}"),
            (_, "2") => base + "²",
            _ => format!("{base}^{}", self.within(exponent, Tightness::Atom)),
        }
    }

    fn total(&self, axis: &Axis, conditions: &[Node], body: &Node) -> String {
        let (index, indices) = self.indices.inside(axis, &self.open);
        let inner = Printer { indices, open: self.open.join(&Shape::along(axis)), whole: false, ..self.clone() };
        let (tests, body) = (inner.tests(conditions), inner.within(body, Tightness::Product));
        match (self.notation, tests.is_empty()) {
            (Notation::Text, true) if index == self.indices.sample => format!("Σ {body}"),
            (Notation::Text, true) => format!("Σ_{index} {body}"),
            (Notation::Text, false) => format!("Σ({tests}) {body}"),
            (Notation::Latex, true) => format!("\\sum_{{{}}} {body}", self.name(&index)),
            (Notation::Latex, false) => format!("\\sum_{{{} :\\, {tests}}} {body}", self.name(&index)),
        }
    }

    fn node(&self, node: &Node) -> String {
        let (notation, Indices { sample, coordinate, .. }) = (self.notation, &self.indices);
        self.matrix_form(node).unwrap_or_else(|| match node {
            Node::Number(number) => match decimal(number).split_once('e') {
                Some((digits, power)) if notation == Notation::Latex => format!("{digits} \\cdot 10^{{{power}}}"),
                _ => decimal(number),
            },
            Node::Symbol(symbol) => self.symbol(symbol),
            Node::Point(space) => notation.name(space, &[sample], &self.declared),
            Node::Entry(space) => notation.name(space, &[sample, coordinate], &self.declared),
            Node::Count => "n".into(),
            Node::Dimension(space) => notation.pick("dim", "\\dim").to_string() + &notation.brackets(&self.name(space)),
            Node::Sum(terms) => signed(terms, notation.pick("−", "-"), |term| self.within(term, Tightness::Product)),
            Node::Product { top, rest, bottom } => self.product(top, rest, bottom),
            Node::Power(base, exponent) => self.power(base, exponent),
            Node::Quotient(top, bottom) => self.fraction(
                &self.within(top, notation.pick(Tightness::Product, Tightness::Sum)),
                std::slice::from_ref(bottom),
            ),
            Node::Total(axis, conditions, body) => self.total(axis, conditions, body),
            Node::Function(name, args, _) => self.function(name, args),
            Node::Compare(..) => {
                notation.pick("𝟙", "\\mathbf{1}").to_string()
                    + &notation.brackets(&self.tests(std::slice::from_ref(node)))
            }
        })
    }
}
