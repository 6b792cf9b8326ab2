//! Functions, powers and quotients: the places where an atom is chosen.

use super::expression::{Value, as_square, check_product};
use super::{Checked, Lowerer};
use crate::atoms::{self, Atom, Monotone, Squares};
use crate::syntax::{Kind, Label, Node, Span, Word};
use crate::{Axis, Curvature, Diagnostic, Expr, Factor, Name};

/// The functions that are not a single atom, with their numbers of arguments.
const BUILT_IN: [(&str, usize); 7] =
    [("dot", 2), ("sqnorm", 1), ("norm", 1), ("norm1", 1), ("norminf", 1), ("sqrt", 1), ("dim", 1)];

/// Names from other languages, with ours.
const ELSEWHERE: [(&str, &str); 10] = [
    ("hinge", "pos(1 - e)"),
    ("relu", "pos(e)"),
    ("square", "e^2"),
    ("pow", "e^p"),
    ("power", "e^p"),
    ("norm2", "norm(v)"),
    ("sum_squares", "sqnorm(v)"),
    ("softplus", "logistic(e)"),
    ("ln", "log(e)"),
    ("mean", "sum(i, e) / n"),
];

fn unknown_function(name: &Word) -> Diagnostic {
    if &*name.text == "sign" {
        return Diagnostic::new(&name.span, "`sign` may only enclose a whole prediction")
            .help("it is not convex; the hinge `pos(1 - y[i] * f[i])` is the usual stand-in for an error count");
    }
    let diagnostic = Diagnostic::new(&name.span, format!("unknown function `{}`", name.text));
    let known: Vec<_> =
        atoms::NAMED.iter().map(|atom| atom.name).chain(BUILT_IN.map(|own| own.0)).chain(["sum"]).collect();
    match ELSEWHERE.iter().find(|own| own.0 == &*name.text) {
        Some((_, ours)) => diagnostic.help(format!("write `{ours}`")),
        None => {
            diagnostic.suggest(&name.text, known.iter().copied(), &format!("the functions are {}", known.join(", ")))
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn call(&self, name: &Word, args: &[Node], label: Option<&Label>, span: &Span) -> Checked<Value> {
        let atom = atoms::NAMED.iter().find(|atom| atom.name == &*name.text);
        let built_in = BUILT_IN.iter().find(|own| own.0 == &*name.text).map(|own| own.1);
        let wanted = atom.map(|atom| atom.monotone.len()).or(built_in).ok_or_else(|| unknown_function(name))?;
        let variadic = atom.is_some_and(|atom| atom.variadic);
        if args.len() < wanted || args.len() > wanted && !variadic {
            let (more, plural) = (if variadic { " or more" } else { "" }, if wanted == 1 { "" } else { "s" });
            let diagnostic = Diagnostic::new(
                span,
                format!("`{}` takes {wanted}{more} argument{plural}, not {}", name.text, args.len()),
            );
            return Err(if variadic {
                diagnostic.help("for the largest over the samples, declare `var t` and require `t >= e[i]`")
            } else {
                diagnostic
            });
        }
        let value = match atom {
            Some(atom) => self.atom(atom, args)?,
            None => self.built_in(name, args, span)?,
        };
        label.map_or(Ok(value.clone()), |label| self.labelled(value, label))
    }

    fn labelled(&self, value: Value, label: &Label) -> Checked<Value> {
        if let Some(index) = label.index.as_ref().filter(|own| value.indices().all(|free| free.text != own.text)) {
            return Err(Diagnostic::new(&index.span, format!("`{}` is not free in this atom", index.text))
                .help("a label takes the atom's free index, or none"));
        }
        self.labels.borrow_mut().push(label.name.clone());
        let name = Some(label.name.text.clone());
        let expr = value.expr.rewrite(&mut |factor| match factor {
            Factor::Call(call) => Some(call.atom.labelled(call.args.clone(), name.clone())),
            _ => None,
        });
        Ok(Value { expr, ..value })
    }

    fn atom(&self, atom: &'static Atom, nodes: &[Node]) -> Checked<Value> {
        let (mut all, mut args) = (Value::default(), Vec::new());
        for (k, node) in nodes.iter().enumerate() {
            let arg = self.number(node)?;
            if let Monotone::Fixed(low, high) = atom.monotone_in(k) {
                let range = self.problem.ranges().of(&arg.expr);
                if arg.expr.is_variable() || !arg.expr.shape().is_scalar() || range.low < low || range.high > high {
                    return Err(Diagnostic::new(
                        &node.span,
                        format!("this argument of `{}` must be a constant from {low} to {high}", atom.name),
                    )
                    .help("use a number, or a parameter whose range lies within those ends"));
                }
            }
            all = all
                .with(&arg, if all.expr.shape().coordinate.is_some() { all.expr.clone() } else { arg.expr.clone() })?;
            args.push(arg.expr);
        }
        Ok(Value { expr: atom.labelled(args, None), ..all })
    }

    fn vector(&self, node: &Node, function: &str) -> Checked<(Value, Option<Name>)> {
        let value = self.value(node)?;
        let space = value.expr.shape().vector.clone();
        if space.is_none() && !value.expr.is_zero() {
            return Err(Diagnostic::new(&node.span, format!("`{function}` takes a vector, and this is a number"))
                .help("for numbers, write `a * b`, `e^2`, `abs(e)` or `sqrt(sum(i, e[i]^2))`"));
        }
        match &value.coordinate {
            Some(index) => Err(Diagnostic::new(
                &index.span,
                format!("the coordinate index `{}` is free inside `{function}`", index.text),
            )
            .help("take the inner product first, as in `sum(i, x[i][j] * dot(w, x[i]))`")),
            None => Ok((value, space)),
        }
    }

    fn built_in(&self, name: &Word, args: &[Node], span: &Span) -> Checked<Value> {
        match (&*name.text, &args[0].kind) {
            ("sqrt", _) => return self.power(&args[0], &Expr::fraction(1, 2).into(), span),
            ("dim", Kind::Name(text)) => {
                self.space(&Word { text: text.clone(), span: args[0].span.clone() })?;
                return Ok(Expr::one().sum(&Axis::Coordinate(text.clone())).into());
            }
            ("dim", _) => {
                return Err(Diagnostic::new(span, "`dim` takes the name of a `features` input").help("write `dim(x)`"));
            }
            _ => {}
        }
        let (first, space) = self.vector(&args[0], &name.text)?;
        let expr = match (&*name.text, space) {
            ("dot", _) => {
                let second = self.vector(&args[1], "dot")?.0;
                self.check_addable(&first.expr, &second.expr, span)?;
                check_product(&first.expr, &second.expr, span)?;
                return first.with(
                    &second,
                    as_square(&first.expr, &second.expr).unwrap_or_else(|| first.expr.dot(&second.expr)),
                );
            }
            (_, None) => Expr::zero(),
            ("sqnorm", _) => atoms::square(&first.expr),
            ("norm", _) => atoms::norm(&atoms::square(&first.expr)),
            ("norm1", Some(space)) => atoms::ABS.of([&first.expr.coordinate()]).sum(&Axis::Coordinate(space)),
            _ => atoms::NORM_INF.of([&first.expr]),
        };
        Ok(Value { expr, ..first })
    }

    pub(super) fn power(&self, base: &Node, exponent: &Value, span: &Span) -> Checked<Value> {
        let value = self.number(base)?;
        let (e, p, ranges) = (&value.expr, &exponent.expr, self.problem.ranges());
        let (range, number) = (ranges.of(p), p.as_f64());
        let undefined = e.as_f64().zip(number).is_some_and(|(e, p)| !e.powf(p).is_finite())
            || number.is_some_and(|p| p.fract() != 0.0) && (-e).is_positive();
        let expr = match number {
            _ if undefined => return Err(Diagnostic::new(&base.span, "this power is not a finite real number")),
            _ if p.is_variable() && !e.is_variable() => atoms::EXP.of([&(p * atoms::LOG.of([e]))]),
            Some(0.0) => Expr::one(),
            Some(1.0) => e.clone(),
            _ if !e.is_variable() || p.is_variable() => atoms::CONSTANT_POWER.of([e, p]),
            Some(0.5) if Squares::of(e).is_some() => atoms::norm(e),
            Some(even) if even > 2.0 && even % 2.0 == 0.0 && ranges.of(e).low < 0.0 => {
                atoms::CONVEX_POWER.of([&atoms::ABS.of([e]), p])
            }
            _ if range.low >= 1.0 && p.as_symbol().is_some() && ranges.of(e).low < 0.0 => {
                return Err(Diagnostic::new(
                    &base.span,
                    "under a parameter as the exponent this would be confined to zero and above",
                )
                .help("write `abs(e)^p` or `pos(e)^p`, or declare the variable `>= 0`"));
            }
            _ if range.low >= 1.0 && p.shape().is_scalar() => atoms::CONVEX_POWER.of([e, p]),
            _ if range.high <= 0.0 && p.shape().is_scalar() => atoms::NEGATIVE_POWER.of([e, p]),
            _ if range.low >= 0.0 && range.high <= 1.0 && p.shape().is_scalar() => atoms::CONCAVE_POWER.of([e, p]),
            _ => {
                return Err(Diagnostic::new(span, "whether this power is convex depends on the value of the exponent")
                    .help(
                        "give the parameter a range on one side of 0 and of 1, such as `param p = 1.5 in (1, inf)`",
                    ));
            }
        };
        value.with(exponent, expr)
    }

    /// A number over an expression with unknowns.
    pub(super) fn quotient(&self, top: &Expr, bottom: &Expr) -> Expr {
        let ranges = self.problem.ranges();
        let ((scale, squares), (size, rest)) = (top.factored(), bottom.factored());
        let power =
            rest.as_call().filter(|call| call.args[0].shape().vector.is_none() && ranges.of(&call.args[0]).low >= 0.0);
        match power {
            Some(call) if !top.is_variable() && *call.atom == atoms::SQUARE => {
                top / size * atoms::NEGATIVE_POWER.of([&call.args[0], &Expr::from(-2)])
            }
            Some(call) if !top.is_variable() && *call.atom == atoms::CONVEX_POWER => {
                top / size * atoms::NEGATIVE_POWER.of([&call.args[0], &-&call.args[1]])
            }
            _ if !top.is_variable() => top * atoms::NEGATIVE_POWER.of([bottom, &Expr::from(-1)]),
            _ if Squares::of(&squares).is_some() && ranges.is(bottom, Curvature::Concave) => {
                scale * atoms::over(&squares, bottom)
            }
            _ => atoms::RATIO.of([top, bottom]),
        }
    }
}
