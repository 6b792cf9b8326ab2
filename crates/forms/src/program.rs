//! A problem while a pass works on it: a cost to minimise, and rows that are zero or at least zero.

use crate::{Pass, Step, WayBack};
use svmfp_lang::names::Namer;
use svmfp_lang::{Constraint, Expr, Factor, Name, Problem, Ranges, Relation, Sense, Shape, Symbol};

/// `body ≥ 0` or `body = 0` where the mask is 1. The Lagrangian holds `− multiplier · mask · body`.
#[derive(Clone, Debug)]
pub struct Row {
    pub multiplier: Symbol,
    pub body: Expr,
    pub equal: bool,
    pub mask: Expr,
    pub strict: bool,
}

impl Row {
    pub fn new(name: Name, body: Expr, equal: bool) -> Row {
        Row { multiplier: Symbol::variable(name, body.shape().clone()), body, equal, mask: Expr::one(), strict: false }
    }

    pub fn under(mut self, mask: &Expr) -> Row {
        self.multiplier.shape = self.multiplier.shape.join(mask.shape());
        Row { mask: self.mask * mask, ..self }
    }

    /// The row as a person would write it, and the constant that its body was divided by.
    ///
    /// The per-sample unknowns stand on the left with a leading coefficient of 1; curved terms stand apart.
    pub fn arranged(&self, sense: Sense) -> (Constraint, Expr) {
        let is_long = |term: &Expr| term.variables().iter().any(|variable| !variable.shape.is_scalar());
        let sides = [
            self.body.filter(|term| is_long(term) && !term.is_affine()),
            self.body.filter(is_long),
            &self.body - self.body.constant(),
        ];
        let left = sides.into_iter().find(|side| !side.is_zero()).unwrap_or_else(|| self.body.clone());
        let mut scale = left.content().keep(Factor::is_positive);
        if self.equal && (&left / &scale).as_symbol().is_none() && ((&left - &self.body) / &scale).leads_with_minus() {
            scale = -scale;
        }
        let sign = if scale.leads_with_minus() { -1 } else { 1 };
        let (relation, divisor) = match self.equal {
            true => (Relation::Equal, &scale * sense.sign()),
            false => (if sign > 0 { Relation::AtLeast } else { Relation::AtMost }, &scale * sign),
        };
        let constraint =
            Constraint::new(self.multiplier.name.clone(), &left / &scale, relation, (left - &self.body) / scale);
        (Constraint { mask: self.mask.clone(), strict: self.strict, ..constraint }, divisor)
    }

    pub fn shown(&self) -> Constraint {
        self.arranged(Sense::Minimize).0
    }
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The inputs and parameters.
    pub header: Problem,
    pub variables: Vec<Symbol>,
    pub cost: Expr,
    pub rows: Vec<Row>,
    pub namer: Namer,
    pub way_back: WayBack,
    pub steps: Vec<Step>,
}

impl Program {
    pub fn of(problem: &Problem) -> Program {
        let row = |own: &Constraint| Row {
            multiplier: own.multiplier(),
            body: own.body(problem.sense),
            equal: own.relation == Relation::Equal,
            mask: own.mask.clone(),
            strict: own.strict,
        };
        Program {
            header: Problem {
                inputs: problem.inputs.clone(),
                parameters: problem.parameters.clone(),
                ..Problem::default()
            },
            variables: problem.variables.clone(),
            cost: problem.cost(),
            rows: problem.constraints.iter().map(row).collect(),
            namer: Namer(problem.names()),
            way_back: WayBack::default(),
            steps: Vec::new(),
        }
    }

    pub fn ranges(&self) -> Ranges {
        let mut ranges = self.header.ranges();
        self.rows.iter().filter(|row| !row.equal && row.mask.is_one()).for_each(|row| ranges.learn(&row.body));
        ranges
    }

    /// Changes the cost and every body.
    pub fn map(&mut self, mut change: impl FnMut(&Expr) -> Expr) {
        self.cost = change(&self.cost);
        self.rows.iter_mut().for_each(|row| row.body = change(&row.body));
    }

    /// Records that every variable of the problem before is `factor` times the one of this problem.
    pub fn undo_scaling(&mut self, factor: &Expr) {
        let scaled: Vec<_> = self.variables.iter().map(|own| (own.clone(), factor * Expr::from(own))).collect();
        self.way_back.undo(scaled);
    }

    /// Records that every multiplier of the problem before is `factor` times the one of this problem.
    pub fn undo_pricing(&mut self, factor: &Expr) {
        let priced: Vec<_> =
            self.rows.iter().map(|row| (row.multiplier.clone(), factor * Expr::from(&row.multiplier))).collect();
        self.way_back.undo(priced);
    }

    /// The problem, with its rows arranged for reading.
    pub fn finish(self, sense: Sense) -> Pass {
        self.finish_with(sense, |row| row.arranged(sense))
    }

    /// The problem, to be minimised, with every row as `body ≥ 0` or `body = 0`.
    pub fn finish_plain(self) -> Pass {
        self.finish_with(Sense::Minimize, |row| {
            let relation = if row.equal { Relation::Equal } else { Relation::AtLeast };
            (
                Constraint {
                    mask: row.mask.clone(),
                    ..Constraint::new(row.multiplier.name.clone(), row.body.clone(), relation, Expr::zero())
                },
                Expr::one(),
            )
        })
    }

    fn finish_with(mut self, sense: Sense, write: impl Fn(&Row) -> (Constraint, Expr)) -> Pass {
        let mut constraints = Vec::new();
        for row in &self.rows {
            let (mut constraint, divisor) = write(row);
            // A row that no longer changes along an axis stands for that many equal rows, which share its multiplier.
            let divisor = divisor * Expr::one().reduce(&row.multiplier.shape, &constraint.shape());
            if !divisor.is_one() || constraint.shape() != row.multiplier.shape {
                constraint.name = self.namer.hidden();
                let value =
                    if row.body.is_zero() { Expr::zero() } else { Expr::from(&constraint.multiplier()) / divisor };
                self.way_back.undo([(row.multiplier.clone(), value)]);
            }
            constraints.push(constraint);
        }
        constraints.sort_by_key(|own| (own.left.as_symbol().is_some(), own.shape() != Shape::default()));
        let variables = self.variables.iter().map(Symbol::declared).collect();
        let problem = Problem { variables, sense, objective: self.cost * sense.sign(), constraints, ..self.header };
        Pass { problem, way_back: self.way_back, steps: self.steps }
    }
}
