//! From the syntax tree to a checked [`Problem`]: declarations here, expressions and convexity beside.

mod blame;
mod calls;
mod constraints;
mod expression;

use crate::syntax::{Declaration, Ends, Kind, Label, Node, Span, Statement, Word};
use crate::{Diagnostic, Expr, Factor, Input, InputKind, KernelChoice, Name, Parameter, Prediction, Problem, Range};
use crate::{Rational, Role, Shape, Symbol, names};
use expression::Value;
use std::collections::BTreeMap;

type Checked<T> = Result<T, Diagnostic>;

/// What a declared name stands for.
#[derive(Clone)]
struct Binding<'a> {
    /// `None` for the name of a multiplier, which expressions cannot use.
    expr: Option<Expr>,
    /// Whether every use needs an index.
    indexed: bool,
    /// The body of a `let`.
    body: Option<&'a Node>,
}

#[derive(Default)]
struct Lowerer<'a> {
    problem: Problem,
    scope: BTreeMap<Name, Binding<'a>>,
    objective: Option<&'a Node>,
    /// The two sides of each constraint as written; a declared bound has no left one.
    sides: Vec<(Option<&'a Node>, &'a Node)>,
    /// The names that `as` gives, which are declared once their statement is read.
    labels: std::cell::RefCell<Vec<Word>>,
    /// The symbols of the constraints and definitions so far.
    size: usize,
    /// The symbols of every part of every expression so far, even where they cancel.
    effort: std::cell::Cell<usize>,
}

/// The most names, and the most symbols in all constraints and definitions together when they are written out.
const MAX_NAMES: usize = 2000;
const MAX_TOTAL: usize = 50_000;
/// Nesting repeats each symbol in many parts, but not in more than this allows.
const MAX_EFFORT: usize = 64 * MAX_TOTAL;

fn too_many_symbols(span: &Span) -> Diagnostic {
    Diagnostic::new(span, format!("written out, the model has more than {MAX_TOTAL} symbols"))
        .help("make a repeated part a variable, or state many constraints as one with a free index")
}

/// Checks the statements of `source`.
pub fn lower(source: &str, statements: &[Statement], optimises: bool) -> Checked<Problem> {
    let mut lowerer = Lowerer::default();
    lowerer.problem.description = crate::lines::description(source);
    for statement in statements {
        lowerer.statement(statement)?;
        for label in lowerer.labels.take() {
            lowerer.declare(&label, None, false)?;
        }
    }
    if !optimises {
        return Ok(lowerer.problem);
    }
    let Some(objective) = lowerer.objective else {
        let end = source.trim_end().len();
        return Err(
            Diagnostic::new(&(end..end), "the model has no objective").help("add a `minimize` or a `maximize` line")
        );
    };
    if !lowerer.problem.expressions().any(Expr::is_variable) {
        return Err(
            Diagnostic::new(&objective.span, "the model has no unknowns").help("declare one with `var`, and use it")
        );
    }
    lowerer.check_convexity(objective)?;
    Ok(lowerer.problem)
}

impl<'a> Lowerer<'a> {
    fn statement(&mut self, statement: &'a Statement) -> Checked<()> {
        match statement {
            Statement::Data { names, kind } => names.iter().try_for_each(|name| self.input(name, kind)),
            Statement::Kernel { input, kind, settings } => self.kernel(input, kind, settings),
            Statement::Parameter { name, default, range } => self.parameter(name, default.as_ref(), range.as_ref()),
            Statement::Variables(declarations) => declarations.iter().try_for_each(|own| self.variable(own)),
            Statement::Definition { label, body } => self.definition(label, body),
            Statement::Objective { body, .. } if self.objective.is_some() => {
                Err(Diagnostic::new(&body.span, "a second objective").help("add the two, or make one a constraint"))
            }
            Statement::Objective { sense, body } => {
                let value = self.number(body)?;
                if let Some(index) = value.indices().next() {
                    return Err(Diagnostic::new(
                        &index.span,
                        format!("the index `{}` is free in the objective", index.text),
                    )
                    .help(format!("add over it: `sum({}, …)`", index.text)));
                }
                (self.problem.sense, self.problem.objective, self.objective) = (*sense, value.expr, Some(body));
                Ok(())
            }
            Statement::Constraint { label, sides, relations, conditions } => {
                self.constraint(label.as_ref(), sides, relations, conditions)
            }
            Statement::Predict(body) => self.prediction(body),
        }
    }

    fn declare(&mut self, name: &Word, expr: Option<Expr>, indexed: bool) -> Checked<()> {
        let reserved = ["n", "sum", "where", "as", "in", "and", "data", "kernel", "param", "var", "let", "predict"];
        if reserved.contains(&&*name.text) || name.text.ends_with("imize") {
            let meaning = if &*name.text == "n" { "the number of samples" } else { "a keyword" };
            return Err(
                Diagnostic::new(&name.span, format!("`{}` is {meaning}", name.text)).help("choose another name")
            );
        }
        if self.scope.len() >= MAX_NAMES {
            return Err(Diagnostic::new(&name.span, format!("a model may declare {MAX_NAMES} names"))
                .help("keep values in `data` inputs, and unknowns in vectors or per-sample variables"));
        }
        match self.scope.insert(name.text.clone(), Binding { expr, indexed, body: None }) {
            Some(_) => {
                Err(Diagnostic::new(&name.span, format!("`{}` is already declared", name.text))
                    .help("choose another name"))
            }
            None => Ok(()),
        }
    }

    /// Counts the symbols of a constraint or a definition towards the limit of the whole model.
    fn count(&mut self, size: usize, span: &Span) -> Checked<()> {
        self.size += size;
        if self.size > MAX_TOTAL { Err(too_many_symbols(span)) } else { Ok(()) }
    }

    fn input(&mut self, name: &Word, kind: &Word) -> Checked<()> {
        let Some(kind) = InputKind::ALL.into_iter().find(|own| own.word() == &*kind.text) else {
            return Err(Diagnostic::new(&kind.span, format!("unknown kind of data `{}`", kind.text)).suggest(
                &kind.text,
                InputKind::ALL.map(InputKind::word),
                "the kinds are `features`, `labels` and `values`",
            ));
        };
        let column =
            |role| Factor::Symbol(Symbol { role, name: name.text.clone(), shape: Shape::along(&crate::Axis::Sample) });
        let factor = match kind {
            InputKind::Features => Factor::Point(name.text.clone()),
            InputKind::Labels => column(Role::Labels),
            InputKind::Values => column(Role::Values),
        };
        self.problem.inputs.push(Input { name: name.text.clone(), kind, kernel: None });
        self.declare(name, Some(factor.into()), true)
    }

    /// The position of the `features` input that a word names.
    fn space(&self, name: &Word) -> Checked<usize> {
        let spaces = || self.problem.inputs.iter().enumerate().filter(|(_, own)| own.kind == InputKind::Features);
        spaces().find(|(_, own)| own.name == name.text).map(|found| found.0).ok_or_else(|| {
            let advice = format!("declare it first: `data {}: features`", name.text);
            Diagnostic::new(&name.span, format!("`{}` is not a `features` input", name.text)).suggest(
                &name.text,
                spaces().map(|(_, own)| &*own.name),
                &advice,
            )
        })
    }

    fn literal(&self, node: &Node) -> Checked<Rational> {
        let error = || Diagnostic::new(&node.span, "this must be a plain number");
        self.number(node)?.expr.as_number().ok_or_else(error)
    }

    fn kernel(&mut self, input: &Word, kind: &Word, settings: &[(Word, Node)]) -> Checked<()> {
        let (at, kinds) = (self.space(input)?, KernelChoice::KINDS.iter().map(|own| own.0).collect::<Vec<_>>());
        let Some((_, allowed)) = KernelChoice::KINDS.iter().find(|own| own.0 == &*kind.text) else {
            return Err(Diagnostic::new(&kind.span, format!("unknown kernel `{}`", kind.text)).suggest(
                &kind.text,
                kinds.iter().copied(),
                &format!("the kernels are {}", kinds.join(", ")),
            ));
        };
        let mut choice = KernelChoice { kind: kind.text.clone(), settings: Vec::new() };
        for (name, value) in settings {
            if !allowed.contains(&&*name.text) {
                let advice =
                    if allowed.is_empty() { "it has none".into() } else { format!("it takes {}", allowed.join(", ")) };
                return Err(Diagnostic::new(
                    &name.span,
                    format!("the {} kernel has no setting `{}`", kind.text, name.text),
                )
                .suggest(&name.text, allowed.iter().copied(), &advice));
            }
            choice.settings.push((name.text.clone(), self.literal(value)?));
        }
        match self.problem.inputs[at].kernel.replace(choice) {
            Some(_) => {
                Err(Diagnostic::new(&input.span, format!("`{}` already has a kernel", input.text))
                    .help("keep one line"))
            }
            None => Ok(()),
        }
    }

    fn parameter(&mut self, name: &Word, default: Option<&Node>, ends: Option<&Ends>) -> Checked<()> {
        let mut range = Range::positive();
        if let Some(Ends { span, ends }) = ends {
            let end = |end: &Option<(Node, bool)>| {
                end.as_ref().map(|(node, closed)| Ok((self.literal(node)?, *closed))).transpose()
            };
            range = Range { low: end(&ends[0])?, high: end(&ends[1])? };
            if range.closure().low >= range.closure().high {
                return Err(Diagnostic::new(span, "this range is empty").help("the lower end comes first"));
            }
        }
        let parameter =
            Parameter { name: name.text.clone(), default: default.map(|node| self.literal(node)).transpose()?, range };
        if let Some(node) =
            default.filter(|_| parameter.default_value().is_none_or(|value| !parameter.range.contains(value)))
        {
            return Err(Diagnostic::new(
                &node.span,
                format!("the default of `{}` is outside its range {}", name.text, parameter.range),
            )
            .help("a parameter is positive unless a range follows, such as `in [0, inf)` or `in (-inf, inf)`"));
        }
        self.declare(name, Some((&parameter.symbol()).into()), false)?;
        self.problem.parameters.push(parameter);
        Ok(())
    }

    fn variable(&mut self, declaration: &'a Declaration) -> Checked<()> {
        let Label { name, index } = &declaration.label;
        let vector =
            declaration.space.as_ref().map(|space| self.space(space).map(|_| space.text.clone())).transpose()?;
        if let Some(index) = index.as_ref().filter(|_| vector.is_some()) {
            return Err(Diagnostic::new(&index.span, "there are no per-sample vector variables").help(format!(
                "declare one vector, `{} in space(…)`; its coordinates are `{}[j]`",
                name.text, name.text
            )));
        }
        let symbol = Symbol::variable(name.text.clone(), Shape { sample: index.is_some(), coordinate: None, vector });
        self.declare(name, Some((&symbol).into()), index.is_some())?;
        self.problem.variables.push(symbol.clone());
        let own = Value { expr: Expr::from(&symbol).coordinate(), sample: index.clone(), coordinate: None };
        for (relation, node) in &declaration.bounds {
            let bound = self.number(node)?;
            if bound.expr.is_variable()
                || bound.indices().any(|used| index.as_ref().is_none_or(|own| own.text != used.text))
            {
                return Err(Diagnostic::new(
                    &node.span,
                    "a declared bound is a constant with the variable's own index",
                )
                .help("write this as a constraint"));
            }
            self.push_constraint(None, &own.expr, relation, &bound.expr, Expr::one())?;
            self.sides.push((None, node));
        }
        Ok(())
    }

    fn definition(&mut self, label: &Label, body: &'a Node) -> Checked<()> {
        let value = self.value(body)?;
        if let Some(free) = value.indices().find(|free| label.index.as_ref().is_none_or(|own| own.text != free.text)) {
            return Err(Diagnostic::new(&free.span, format!("the index `{}` is free in this definition", free.text))
                .help(format!(
                    "write `let {}[{1}] = …`, or add over it with `sum({1}, …)`",
                    label.name.text, free.text
                )));
        }
        self.count(value.expr.size(), &body.span)?;
        self.declare(&label.name, Some(value.expr.clone()), label.index.is_some())?;
        self.scope.entry(label.name.text.clone()).and_modify(|binding| binding.body = Some(body));
        self.problem.definitions.push((label.name.text.clone(), value.expr.algebraic()));
        Ok(())
    }

    fn prediction(&mut self, body: &Node) -> Checked<()> {
        let (node, classifies) = match &body.kind {
            Kind::Call(name, args, None) if &*name.text == "sign" && args.len() == 1 => (&args[0], true),
            _ => (body, false),
        };
        let value = self.number(node)?;
        let error = |message: String, help: &str| Err(Diagnostic::new(&node.span, message).help(help));
        if let Some(variable) = value.expr.training_variable() {
            return error(
                format!("`{}` exists only for the training rows", variable.name),
                "predict from vectors, scalars and sums",
            );
        } else if value.coordinate.is_some() || !value.expr.shape().sample {
            return error(
                "a prediction is one number for each sample".into(),
                "leave the sample index free, as in `predict sign(f[i])`",
            );
        }
        match self.problem.prediction.replace(Prediction { value: value.expr.algebraic(), classifies }) {
            Some(_) => error("a second `predict` line".into(), "keep one; the `let` values can be predicted by name"),
            None => Ok(()),
        }
    }

    /// A name for the multiplier of the next constraint, which nobody named.
    fn hidden_name(&self) -> Name {
        names::hidden("c", self.problem.constraints.len())
    }
}
