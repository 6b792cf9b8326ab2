//! A model as it is written, with the place of every part.
#![allow(missing_docs)]

use crate::{Comparison, Name, Rational, Sense};

/// Bytes of the source.
pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug)]
pub struct Word {
    pub text: Name,
    pub span: Span,
}

/// `name` or `name[index]`.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: Word,
    pub index: Option<Word>,
}

/// A comparison in a condition.
#[derive(Clone, Debug)]
pub struct Test {
    pub left: Node,
    pub comparison: Comparison,
    pub right: Node,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Number(Rational),
    Name(Name),
    Index(Box<Node>, Word),
    /// Each term with whether it is subtracted.
    Sum(Vec<(bool, Node)>),
    /// Each factor with whether it divides.
    Product(Vec<(bool, Node)>),
    Power(Box<Node>, Box<Node>),
    Call(Word, Vec<Node>, Option<Label>),
    /// `sum(index where conditions, body)`.
    Total(Word, Vec<Test>, Box<Node>),
    /// A bracketed comparison, which is 0 or 1.
    Test(Box<Test>),
}

/// A parameter's range. An end is its value and whether it is included, or `None` if it is infinite.
#[derive(Debug)]
pub struct Ends {
    pub span: Span,
    pub ends: Box<[Option<(Node, bool)>; 2]>,
}

/// One variable of a `var` line.
#[derive(Debug)]
pub struct Declaration {
    pub label: Label,
    pub space: Option<Word>,
    pub bounds: Vec<((Comparison, Span), Node)>,
}

#[derive(Debug)]
pub enum Statement {
    Data { names: Vec<Word>, kind: Word },
    Kernel { input: Word, kind: Word, settings: Vec<(Word, Node)> },

    Parameter { name: Word, default: Option<Node>, range: Option<Ends> },
    Variables(Vec<Declaration>),
    Definition { label: Label, body: Node },
    Objective { sense: Sense, body: Node },
    Constraint { label: Option<Label>, sides: Vec<Node>, relations: Vec<(Comparison, Span)>, conditions: Vec<Test> },
    Predict(Node),
}
