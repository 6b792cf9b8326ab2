//! The one representation of an optimisation problem, shared by models and all their derived forms.

use crate::{Curvature, Expr, Factor, Interval, Name, Ranges, Rational, Role, Shape, Symbol, atoms, names};
use num_traits::ToPrimitive;
use std::collections::BTreeSet;

/// What an input holds for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// A vector.
    Features,
    /// −1 or +1.
    Labels,
    /// A real number.
    Values,
}

impl InputKind {
    /// Every kind.
    pub const ALL: [InputKind; 3] = [InputKind::Features, InputKind::Labels, InputKind::Values];

    /// Its keyword.
    pub fn word(self) -> &'static str {
        match self {
            InputKind::Features => "features",
            InputKind::Labels => "labels",
            InputKind::Values => "values",
        }
    }
}

/// A `kernel` line.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelChoice {
    /// `rbf`, `poly` and so on.
    pub kind: Name,
    /// The settings in its brackets.
    pub settings: Vec<(Name, Rational)>,
}

impl KernelChoice {
    /// Each kernel with the settings that it takes.
    pub const KINDS: &[(&str, &[&str])] = &[
        ("linear", &[]),
        ("rbf", &["gamma"]),
        ("poly", &["gamma", "degree", "coef0"]),
        ("laplacian", &["gamma"]),
        ("precomputed", &[]),
    ];
}

/// A `data` line, with its kernel.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Input {
    pub name: Name,
    pub kind: InputKind,
    pub kernel: Option<KernelChoice>,
}

/// The values that a parameter may take. An end is a number and whether it is included; `None` is infinite.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Range {
    pub low: Option<(Rational, bool)>,
    pub high: Option<(Rational, bool)>,
}

impl Range {
    /// The numbers above zero.
    pub fn positive() -> Range {
        Range { low: Some((Rational::default(), false)), high: None }
    }

    /// The range with its ends.
    pub fn closure(&self) -> Interval {
        let end = |end: &Option<(Rational, bool)>| end.as_ref().and_then(|(number, _)| number.to_f64());
        Interval { low: end(&self.low).unwrap_or(f64::NEG_INFINITY), high: end(&self.high).unwrap_or(f64::INFINITY) }
    }

    /// Whether a value is allowed.
    pub fn contains(&self, value: f64) -> bool {
        let Interval { low, high } = self.closure();
        let included = |end: &Option<(Rational, bool)>| end.as_ref().is_some_and(|end| end.1);
        (low < value || low == value && included(&self.low)) && (value < high || value == high && included(&self.high))
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.low {
            Some((low, included)) => {
                write!(formatter, "{}{}, ", if *included { '[' } else { '(' }, crate::print::literal(low))
            }
            None => write!(formatter, "(-inf, "),
        }?;
        match &self.high {
            Some((high, included)) => {
                write!(formatter, "{}{}", crate::print::literal(high), if *included { ']' } else { ')' })
            }
            None => write!(formatter, "inf)"),
        }
    }
}

/// A `param` line.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Parameter {
    pub name: Name,
    pub default: Option<Rational>,
    pub range: Range,
}

impl Parameter {
    /// The symbol that stands for it.
    pub fn symbol(&self) -> Symbol {
        let positive = self.range.closure().low >= 0.0 && !self.range.contains(0.0);
        Symbol { role: if positive { Role::Positive } else { Role::Parameter }, ..Symbol::positive(self.name.clone()) }
    }

    /// Its default, rounded.
    pub fn default_value(&self) -> Option<f64> {
        self.default.as_ref()?.to_f64()
    }
}

/// Which way the objective is optimised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Sense {
    #[default]
    Minimize,
    Maximize,
}

impl Sense {
    /// The factor that turns the objective into one to minimise.
    pub fn sign(self) -> i64 {
        if self == Sense::Minimize { 1 } else { -1 }
    }

    /// The other sense.
    pub fn opposite(self) -> Sense {
        if self == Sense::Minimize { Sense::Maximize } else { Sense::Minimize }
    }

    /// Its keyword.
    pub fn word(self) -> &'static str {
        if self == Sense::Minimize { "minimize" } else { "maximize" }
    }
}

/// How the sides of a constraint compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Relation {
    Equal,
    AtLeast,
    AtMost,
}

/// One constraint, for all values of its free index.
///
/// The multiplier of an inequality is at least zero. That of an equality is the rate at which the optimum grows with
/// the right side.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    /// The name of its multiplier; a [`names::is_hidden`] one if nobody chose it.
    pub name: Name,
    /// The left side.
    pub left: Expr,
    /// How the sides compare.
    pub relation: Relation,
    /// The right side.
    pub right: Expr,
    /// The product of its `where` conditions, or 1.
    pub mask: Expr,
    /// Written with `>` or `<`, to declare a domain. It is solved as if the end were included.
    pub strict: bool,
}

impl Constraint {
    /// A constraint without conditions.
    pub fn new(name: impl Into<Name>, left: Expr, relation: Relation, right: Expr) -> Constraint {
        Constraint { name: name.into(), left, relation, right, mask: Expr::one(), strict: false }
    }

    /// What must be at least zero, or zero. The Lagrangian of the minimised objective is `f − multiplier · body`.
    pub fn body(&self, sense: Sense) -> Expr {
        let sign = match self.relation {
            Relation::AtLeast => 1,
            Relation::AtMost => -1,
            Relation::Equal => sense.sign(),
        };
        (&self.left - &self.right) * sign
    }

    /// Its free index and space.
    pub fn shape(&self) -> Shape {
        self.left.shape().join(self.right.shape()).join(self.mask.shape())
    }

    /// The symbol of its multiplier.
    pub fn multiplier(&self) -> Symbol {
        Symbol::variable(self.name.clone(), self.shape())
    }

    /// The same constraint with both sides changed.
    pub fn map(&self, mut change: impl FnMut(&Expr) -> Expr) -> Constraint {
        Constraint { left: change(&self.left), right: change(&self.right), ..self.clone() }
    }
}

/// A `predict` line.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The decision value.
    pub value: Expr,
    /// Whether the prediction is its sign.
    pub classifies: bool,
}

/// A model, or a form derived from one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problem {
    /// The leading comment.
    pub description: String,
    /// The `data` and `kernel` lines.
    pub inputs: Vec<Input>,
    /// The `param` lines.
    pub parameters: Vec<Parameter>,
    /// The unknowns. Their bounds are among the constraints.
    pub variables: Vec<Symbol>,
    /// The `let` lines, which are already written out wherever they are used.
    pub definitions: Vec<(Name, Expr)>,
    /// Which way the objective goes.
    pub sense: Sense,
    /// The objective.
    pub objective: Expr,
    /// The constraints.
    pub constraints: Vec<Constraint>,
    /// The `predict` line.
    pub prediction: Option<Prediction>,
}

impl Problem {
    /// The objective to minimise.
    pub fn cost(&self) -> Expr {
        &self.objective * self.sense.sign()
    }

    /// The objective, and every side and condition of the constraints.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let sides = self.constraints.iter().flat_map(|own| [&own.left, &own.right, &own.mask]);
        std::iter::once(&self.objective).chain(sides)
    }

    /// The same problem with the objective and the sides of the constraints changed.
    pub fn map(&self, mut change: impl FnMut(&Expr) -> Expr) -> Problem {
        let constraints = self.constraints.iter().map(|constraint| constraint.map(&mut change)).collect();
        Problem { objective: change(&self.objective), constraints, ..self.clone() }
    }

    /// The parameter with a name, typed in Greek or spelled out.
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        let exact = self.parameters.iter().find(|own| *own.name == *name);
        exact.or_else(|| self.parameters.iter().find(|own| names::same(&own.name, name)))
    }

    /// The ranges of the parameters, and of the variables that have constant bounds.
    pub fn ranges(&self) -> Ranges {
        let mut ranges = Ranges(self.parameters.iter().map(|own| (own.name.clone(), own.range.closure())).collect());
        for bound in self.constraints.iter().filter(|own| own.relation != Relation::Equal && own.mask.is_one()) {
            ranges.learn(&bound.body(self.sense));
        }
        ranges
    }

    /// The constants of unknown sign that must be at least zero for the problem to be convex; `None` if it is not.
    pub fn convexity(&self) -> Option<Vec<Expr>> {
        let (ranges, mut assumed) = (self.ranges(), Vec::new());
        let cost = if self.ratio().is_some() { Expr::zero() } else { self.cost() };
        let convex = ranges.prove(&cost, Curvature::Convex, &Expr::one(), &mut assumed)
            && self.constraints.iter().all(|own| match own.relation {
                Relation::Equal => own.body(self.sense).is_affine(),
                _ => ranges.prove(&own.body(self.sense), Curvature::Concave, &own.mask, &mut assumed),
            });
        convex.then_some(assumed)
    }

    /// The numerator and denominator, if the objective is one ratio of unknowns plus a constant.
    pub fn ratio(&self) -> Option<(Expr, Expr)> {
        let mut parts = (&self.objective - self.objective.constant()).parts();
        let (part, coefficient) = parts.pop_first().filter(|_| parts.is_empty())?;
        let call = part.as_call().filter(|call| *call.atom == atoms::RATIO)?;
        Some((coefficient * &call.args[0], call.args[1].clone()))
    }

    /// The feature spaces whose coordinates are used, which therefore need the linear kernel.
    pub fn coordinate_spaces(&self) -> BTreeSet<Name> {
        let mut spaces = BTreeSet::new();
        for expr in self
            .expressions()
            .chain(self.prediction.iter().map(|own| &own.value))
            .chain(self.definitions.iter().map(|own| &own.1))
        {
            expr.walk(&mut |factor| match factor {
                Factor::Call(call) if *call.atom == atoms::NORM_INF => {
                    spaces.extend(call.args[0].shape().space().cloned())
                }
                Factor::Sum(crate::Axis::Coordinate(space), _) => drop(spaces.insert(space.clone())),
                _ => spaces.extend(factor.shape().coordinate),
            });
        }
        spaces
    }

    /// Every name that it declares.
    pub fn names(&self) -> BTreeSet<Name> {
        let mut all: BTreeSet<Name> = self.inputs.iter().map(|own| own.name.clone()).collect();
        all.extend(self.parameters.iter().map(|own| own.name.clone()));
        all.extend(self.variables.iter().map(|own| own.name.clone()));
        all.extend(self.definitions.iter().map(|own| own.0.clone()));
        all.extend(self.constraints.iter().map(|own| own.name.clone()));
        for expr in self.expressions() {
            expr.walk(&mut |factor| {
                if let Factor::Call(call) = factor {
                    all.extend(call.label.clone());
                }
            });
        }
        all
    }
}
