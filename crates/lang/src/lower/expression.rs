//! Names, indices and arithmetic.

use super::{Checked, Lowerer, MAX_EFFORT, too_many_symbols};
use crate::syntax::{Kind, Node, Span, Test, Word};
use crate::{Axis, Comparison, Diagnostic, Expr, Factor, Name, atoms};

/// The largest expression after its definitions and products are written out, in symbols.
const MAX_SIZE: usize = 10_000;
/// The deepest nesting of atoms and sums after definitions are written out.
const MAX_DEPTH: usize = 32;

/// An expression with the names of its free indices.
#[derive(Clone, Default)]
pub struct Value {
    pub expr: Expr,
    pub sample: Option<Word>,
    pub coordinate: Option<Word>,
}

impl From<Expr> for Value {
    fn from(expr: Expr) -> Value {
        Value { expr, ..Value::default() }
    }
}

impl Value {
    pub fn indices(&self) -> impl Iterator<Item = &Word> {
        self.sample.iter().chain(&self.coordinate)
    }

    /// `expr`, which is made of this value and another, with the indices of both.
    pub fn with(&self, other: &Value, expr: Expr) -> Checked<Value> {
        let merge = |first: &Option<Word>, second: &Option<Word>, what: &str, help: &str| match (first, second) {
            (Some(first), Some(second)) if first.text != second.text => Err(Diagnostic::new(
                &second.span,
                format!("two {what} indices, `{}` and `{}`, meet in one term", first.text, second.text),
            )
            .help(help)),
            _ => Ok(first.clone().or(second.clone())),
        };
        let help = "pairs of samples are not supported; a kernel expansion is `dot(sum(k, a[k] * x[k]), x[i])`";
        let sample = merge(&self.sample, &other.sample, "sample", help)?;
        let coordinate =
            merge(&self.coordinate, &other.coordinate, "coordinate", "use one index, or close one with `sum`")?;
        let spaces = self.expr.shape().coordinate.as_ref().zip(other.expr.shape().coordinate.as_ref());
        match (&sample, &coordinate) {
            (Some(first), Some(second)) if first.text == second.text => {
                Err(Diagnostic::new(&second.span, format!("`{}` runs over both samples and coordinates", second.text))
                    .help("use one name for each: `x[i][j]`"))
            }
            (_, Some(index)) if spaces.is_some_and(|(first, second)| first != second) => {
                Err(Diagnostic::new(&index.span, format!("`{}` runs over the coordinates of two spaces", index.text))
                    .help("add over each space on its own"))
            }
            _ => Ok(Value { expr, sample, coordinate }),
        }
    }
}

pub fn too_large(span: &Span) -> Diagnostic {
    Diagnostic::new(
        span,
        format!("written out, this has more than {MAX_SIZE} symbols or nests more than {MAX_DEPTH} deep"),
    )
    .help("make a repeated part a variable, and tie it down with a constraint")
}

/// Refuses a product before it is multiplied out beyond the limit.
pub fn check_product(left: &Expr, right: &Expr, span: &Span) -> Checked<()> {
    let size = left.terms().len() * right.size() + right.terms().len() * left.size();
    if size > 2 * MAX_SIZE { Err(too_large(span)) } else { Ok(()) }
}

impl Lowerer<'_> {
    pub(super) fn value(&self, node: &Node) -> Checked<Value> {
        let value = match &node.kind {
            Kind::Number(number) => Expr::from(number.clone()).into(),
            Kind::Name(name) => self.named(name, &node.span, None)?,
            Kind::Index(base, index) => self.indexed(base, index)?,
            Kind::Sum(terms) => self.sum(terms)?,
            Kind::Product(factors) => self.product(factors)?,
            Kind::Power(base, exponent) => self.power(base, &self.number(exponent)?, &exponent.span)?,
            Kind::Call(name, args, label) => self.call(name, args, label.as_ref(), &node.span)?,
            Kind::Total(index, conditions, body) => self.total(index, conditions, body)?,
            Kind::Test(test) => self.conditions(std::slice::from_ref(test))?,
        };
        self.effort.update(|effort| effort.saturating_add(value.expr.size()));
        if value.expr.size() > MAX_SIZE || value.expr.depth() > MAX_DEPTH {
            Err(too_large(&node.span))
        } else if self.effort.get() > MAX_EFFORT {
            Err(too_many_symbols(&node.span))
        } else {
            Ok(value)
        }
    }

    pub(super) fn number(&self, node: &Node) -> Checked<Value> {
        let value = self.value(node)?;
        match value.expr.shape().vector {
            Some(_) => Err(Diagnostic::new(&node.span, "this is a vector, where a number is needed")
                .help("make a number of it with `dot(u, v)`, `sqnorm(v)` or `norm(v)`")),
            None => Ok(value),
        }
    }

    fn named(&self, name: &Name, span: &Span, index: Option<&Word>) -> Checked<Value> {
        let Some(binding) = self.scope.get(name) else {
            if &**name == "n" && index.is_none() {
                return Ok(Expr::count().into());
            }
            let declared = self.scope.iter().filter(|(_, own)| own.expr.is_some()).map(|(name, _)| &**name);
            let advice = "declare it above this line with `data`, `param`, `var` or `let`";
            return Err(Diagnostic::new(span, format!("unknown name `{name}`")).suggest(name, declared, advice));
        };
        let Some(expr) = binding.expr.clone() else {
            return Err(Diagnostic::new(span, format!("`{name}` names a multiplier"))
                .help("a multiplier belongs to the dual; declare a variable with `var`"));
        };
        match (index.cloned(), binding.indexed) {
            (None, true) => {
                Err(Diagnostic::new(span, format!("`{name}` needs an index")).help(format!("write `{name}[i]`")))
            }
            (coordinate, _) if expr.shape().coordinate.is_some() => Ok(Value { expr, sample: None, coordinate }),
            (sample, _) => Ok(Value { expr, sample, coordinate: None }),
        }
    }

    fn check_index(&self, index: &Word) -> Checked<()> {
        if !self.scope.contains_key(&index.text) && &*index.text != "n" {
            return Ok(());
        }
        Err(Diagnostic::new(&index.span, format!("`{}` is declared, so it cannot be an index", index.text))
            .help("use an undeclared name, such as `i` or `j`"))
    }

    fn indexed(&self, base: &Node, index: &Word) -> Checked<Value> {
        self.check_index(index)?;
        if let Kind::Name(name) = &base.kind
            && self.scope.get(name).is_some_and(|binding| binding.indexed)
        {
            return self.named(name, &base.span, Some(index));
        }
        let vector = self.value(base)?;
        if vector.expr.shape().vector.is_none() {
            return Err(Diagnostic::new(&base.span, "this is a single number, which takes no index")
                .help("declare one value for each sample as `var xi[i]`, or drop the index"));
        }
        let entry = Value { coordinate: Some(index.clone()), ..Value::default() };
        vector.with(&entry, vector.expr.coordinate())
    }

    pub(super) fn check_addable(&self, left: &Expr, right: &Expr, span: &Span) -> Checked<()> {
        match (&left.shape().vector, &right.shape().vector) {
            (first, second) if first == second || left.is_zero() || right.is_zero() => Ok(()),
            (Some(first), Some(second)) => {
                Err(Diagnostic::new(span, format!("this mixes vectors of space({first}) and space({second})"))
                    .help(format!("a vector that meets `{second}[i]` is declared `in space({second})`")))
            }
            _ => Err(Diagnostic::new(span, "this mixes a vector and a number")
                .help("make a number of the vector with `dot(u, v)` or `norm(v)`")),
        }
    }

    fn sum(&self, terms: &[(bool, Node)]) -> Checked<Value> {
        let (mut all, mut parts, mut size) = (Value::default(), Vec::new(), 0);
        for (subtracted, node) in terms {
            let (term, span) = (self.value(node)?, terms[0].1.span.start..node.span.end);
            self.check_addable(&all.expr, &term.expr, &span)?;
            // Until the end, `all` holds one term that has the widest shape so far.
            let widest = if term.expr.is_zero() || all.expr.shape().space().is_some() { &all.expr } else { &term.expr };
            all = all.with(&term, widest.clone())?;
            size += term.expr.size();
            if size > 4 * MAX_SIZE {
                return Err(too_large(&span));
            }
            parts.push(if *subtracted { -term.expr } else { term.expr });
        }
        Ok(Value { expr: parts.into_iter().sum(), ..all })
    }

    fn product(&self, factors: &[(bool, Node)]) -> Checked<Value> {
        factors.iter().try_fold(Value::from(Expr::one()), |all, (divides, node)| {
            let span = factors[0].1.span.start..node.span.end;
            let next = if *divides { self.number(node)? } else { self.value(node)? };
            check_product(&all.expr, &next.expr, &span)?;
            let (left, right) = (&all.expr, &next.expr);
            let expr = match (divides, left.shape().vector.is_some()) {
                (true, _) if right.is_zero() => return Err(Diagnostic::new(&node.span, "division by zero")),
                (true, false) if right.is_variable() => self.quotient(left, right),
                (true, _) => left / right,
                (false, true) if right.shape().vector.is_some() => {
                    return Err(
                        Diagnostic::new(&span, "two vectors are multiplied").help("their inner product is `dot(u, v)`")
                    );
                }
                (false, _) => as_square(left, right).unwrap_or_else(|| left * right),
            };
            all.with(&next, expr)
        })
    }

    pub(super) fn conditions(&self, tests: &[Test]) -> Checked<Value> {
        tests.iter().try_fold(Value::from(Expr::one()), |all, test| {
            let (left, right) = (self.number(&test.left)?, self.number(&test.right)?);
            if left.expr.is_variable() || right.expr.is_variable() {
                return Err(Diagnostic::new(&test.span, "a condition compares data and parameters, not unknowns")
                    .help("to pay only for the positive part of an expression, use `pos(e)`"));
            }
            let is_no_label = |label: &Expr, other: &Expr| {
                label.as_factor().is_some_and(Factor::is_label)
                    && other.as_f64().is_some_and(|value| value.abs() != 1.0)
            };
            if test.comparison == Comparison::Equal
                && (is_no_label(&left.expr, &right.expr) || is_no_label(&right.expr, &left.expr))
            {
                return Err(Diagnostic::new(&test.span, "this condition never holds")
                    .help("in a model, labels are -1 and 1, whatever the data calls them"));
            }
            let indicator =
                left.with(&right, Expr::indicator(left.expr.clone(), test.comparison, right.expr.clone()))?;
            all.with(&indicator, &all.expr * &indicator.expr)
        })
    }

    fn total(&self, index: &Word, conditions: &[Test], body: &Node) -> Checked<Value> {
        self.check_index(index)?;
        let (mask, body) = (self.conditions(conditions)?, self.value(body)?);
        let mut value = mask.with(&body, &mask.expr * with_whole_costs(&body.expr))?;
        let is_summed = |own: &mut Word| own.text == index.text;
        let expr = match (value.coordinate.take_if(is_summed), value.expr.shape().coordinate.clone()) {
            (Some(_), Some(space)) => value.expr.sum(&Axis::Coordinate(space)),
            (Some(_), None) if value.expr.is_zero() => Expr::zero(),
            (Some(used), None) => {
                return Err(Diagnostic::new(&used.span, "the coordinates cancel in this sum")
                    .help("the number of coordinates is `dim(x)`"));
            }
            _ if value.sample.take_if(is_summed).is_some() => value.expr.sum(&Axis::Sample),
            _ => match &value.sample {
                Some(free) => {
                    return Err(Diagnostic::new(
                        &free.span,
                        format!("this sum runs over `{}`, but its terms use `{}`", index.text, free.text),
                    )
                    .help("use the same index in both places"));
                }
                None => &value.expr * Expr::count(),
            },
        };
        Ok(Value { expr, ..value })
    }
}

/// Keeps a cost such as 1 − g[i] whole in front of a curved term. Multiplied out, a sum over it would fall into
/// parts of which some are subtracted, and so would not look convex.
fn with_whole_costs(expr: &Expr) -> Expr {
    let term = |(part, cost): (Expr, Expr)| match cost.factored() {
        (content, rest) if rest.terms().len() > 1 && !rest.shape().is_scalar() && !part.is_affine() => {
            let sign = if content.leads_with_minus() { -1 } else { 1 };
            content * sign * atoms::BRACKET.of([&(rest * sign)]) * part
        }
        _ => cost * part,
    };
    expr.parts().into_iter().map(term).sum()
}

/// `e * e` or `dot(v, v)` as a square, also when constants scale the two.
pub fn as_square(left: &Expr, right: &Expr) -> Option<Expr> {
    let ((a, first), (b, second)) = (left.is_variable().then(|| left.factored())?, right.factored());
    (first == second).then(|| a * b * atoms::square(&first))
}
