//! A form on the page: the problem, its notation, the way back, the solver and, on request, the derivation.

use crate::{BoxForm, Derived, Form, Step, WayBack};
use serde_json::{Value, json};
use svmfp_lang::print::{self, Notation, Printer, escape_latex};
use svmfp_lang::{Expr, Factor, Problem, Symbol, atoms, names};

/// How a form is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Unicode text.
    Text,
    /// LaTeX that needs only amsmath.
    Latex,
    /// A model that parses and solves.
    Fp,
    /// JSON.
    Json,
}

/// A form of a named model.
pub struct Sheet<'a> {
    /// The model's name.
    pub name: &'a str,
    /// The model as written.
    pub model: &'a Problem,
    /// The form.
    pub derived: &'a Derived,
}

/// The narrowest class of problems that holds this one.
fn class(problem: &Problem) -> &'static str {
    let uses = |test: &dyn Fn(&atoms::Atom) -> bool| {
        problem
            .expressions()
            .any(|expr| expr.any(|own| matches!(own, Factor::Call(call) if own.is_variable() && test(call.atom))))
    };
    let linear_rows = problem.constraints.iter().all(|own| own.body(problem.sense).is_affine());
    match () {
        _ if problem.ratio().is_some() => "a fractional program",
        _ if !uses(&|_| true) => "a linear program",
        _ if !uses(&|atom| *atom != atoms::SQUARE) && linear_rows => "a quadratic program",
        _ if !uses(&|atom| ![&atoms::SQUARE, &atoms::NORM, &atoms::OVER].contains(&atom)) => {
            "a second-order cone program"
        }
        _ => "a convex program",
    }
}

fn list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

impl Sheet<'_> {
    /// The form in a format, with its derivation if `explain` is set.
    pub fn print(&self, format: Format, explain: bool) -> String {
        let steps = if explain { &self.derived.steps[..] } else { &[] };
        match format {
            Format::Text => self.text(steps),
            Format::Latex => self.latex(steps),
            Format::Json => format!("{:#}\n", self.json(steps)),
            Format::Fp => {
                let description =
                    if self.derived.form == Form::Primal { self.model.description.clone() } else { self.title() };
                let comments: String = self
                    .text_steps(steps)
                    .lines()
                    .map(|line| format!("# {line}").trim_end().to_string() + "\n")
                    .collect();
                print::model(&Problem { description, ..self.derived.problem.clone() })
                    + if explain { "\n" } else { "" }
                    + &comments
            }
        }
    }

    fn printer(&self, notation: Notation) -> Printer {
        let is_primal = self
            .derived
            .problem
            .variables
            .iter()
            .any(|own| own.shape.vector.is_some() && self.model.variables.contains(own));
        Printer::new(notation, &[self.model, &self.derived.problem]).with_matrices(!is_primal)
    }

    /// One line that says what the form is.
    pub fn title(&self) -> String {
        format!("{} of {}: {}", self.derived.form.facts().title, self.name, self.class())
    }

    /// The class of problems that the form belongs to, and the parameter that it trades.
    pub fn class(&self) -> String {
        let printer = self.printer(Notation::Text);
        let trade = self
            .derived
            .trade
            .as_ref()
            .map(|(old, new)| format!(" in which {} replaces {}", printer.name(new), printer.name(old)));
        format!("{}{}", class(&self.derived.problem), trade.unwrap_or_default())
    }

    /// The solver that the form would get, and why.
    pub fn solver(&self) -> String {
        match BoxForm::of(&self.derived.problem) {
            Ok(form) => form.describe(),
            Err(_) if self.derived.form == Form::Fractional && self.derived.trade.is_some() => {
                "a search over the normalized dual, or Clarabel on the transformed form".into()
            }
            Err(_) if self.derived.problem.ratio().is_some() => "Clarabel on the transformed form".into(),
            Err(reason) => format!("Clarabel: {reason}"),
        }
    }

    /// The whole way back, split into the formulas worth showing and the names that are read off multipliers.
    fn recovery(&self) -> (Vec<(Symbol, Expr)>, Vec<Expr>) {
        let Derived { to_dual, to_model, problem, trade, .. } = self.derived;
        let whole = [to_dual.clone().unwrap_or_default().0, to_model.0.clone()].concat();
        if whole.is_empty() || self.derived.form == Form::Fractional {
            return Default::default();
        }
        let is_multiplier = |name: &str| problem.constraints.iter().any(|own| *own.name == *name);
        let is_reciprocal = |value: &Expr| value.powi(-1).as_symbol().is_some_and(|own| is_multiplier(&own.name));
        let (kept, rest): (Vec<_>, Vec<_>) = whole
            .into_iter()
            .partition(|step| step.target.role != svmfp_lang::Role::Variable && is_reciprocal(&step.value));
        let (mut formulas, mut read): (Vec<_>, Vec<_>) =
            (Vec::new(), kept.iter().map(|step| Expr::from(&step.target).powi(-1)).collect());
        let traded = trade.iter().filter_map(|(old, _)| self.model.parameter(old)).map(|own| own.symbol());
        let (rest, total) = (WayBack(rest), self.derived.total().map(|own| own.multiplier()));
        read.extend(
            total
                .iter()
                .filter(|own| {
                    kept.is_empty() && !self.model.names().contains(&own.name) && !names::is_hidden(&own.name)
                })
                .map(Expr::from),
        );
        for target in
            self.model.variables.iter().cloned().chain(traded).filter(|own| kept.iter().all(|step| step.target != *own))
        {
            let target =
                rest.0.iter().rfind(|step| step.target.name == target.name).map_or(target, |step| step.target.clone());
            let value = rest.resolve(&(&target).into());
            if value
                .variables()
                .iter()
                .any(|own| is_multiplier(&own.name) && Some(own) != total.as_ref() || names::is_hidden(&own.name))
            {
                read.push((&target).into());
            } else if value.as_symbol() != Some(&target) {
                formulas.push((target, value));
            }
        }
        (formulas, read)
    }

    /// The labelled lines of the form. `words` sets prose among formulas.
    fn blocks(&self, notation: Notation, words: fn(&str) -> String) -> Vec<(&'static str, Vec<String>)> {
        let (printer, problem, (formulas, read)) = (self.printer(notation), &self.derived.problem, self.recovery());
        let mut blocks = vec![
            (problem.sense.word(), vec![printer.expr(&problem.objective)]),
            ("subject to", printer.constraints(&problem.constraints)),
        ];
        let indexed = printer.with_matrices(false);
        let formula = |(target, value): &(Symbol, Expr)| {
            let printer = if value.shape().space().is_some() && !value.any(|own| matches!(own, Factor::Call(_))) {
                &indexed
            } else {
                &printer
            };
            format!("{} = {}", printer.expr(&target.into()), printer.expr(value))
        };
        let side_by_side = |parts: Vec<String>| match parts.iter().map(|part| part.chars().count()).sum::<usize>() {
            length if notation == Notation::Text && (1..90).contains(&length) => vec![parts.join(",  ")],
            _ => parts,
        };
        let mut recover = side_by_side(formulas.iter().map(formula).collect());
        if !read.is_empty() {
            let names = list(read.iter().map(|own| printer.expr(own)).collect()).replace(" and ", &words(" and "));
            recover.push(
                names
                    + &words(if read.len() == 1 {
                        " comes from the multipliers of the constraints"
                    } else {
                        " come from the multipliers of the constraints"
                    }),
            );
        }
        blocks.extend([("where", side_by_side(printer.legend())), ("recover", recover)]);
        if let Some(prediction) = &problem.prediction {
            let value = printer.expr(&prediction.value);
            blocks.push(("predict", vec![if prediction.classifies { words("the sign of ") + &value } else { value }]));
        }
        blocks.retain(|(_, lines)| !lines.is_empty());
        blocks
    }

    fn text(&self, steps: &[Step]) -> String {
        let mut blocks = self.blocks(Notation::Text, str::to_string);
        blocks.push(("solver", vec![self.solver()]));
        let lines = blocks.iter().flat_map(|(label, lines)| {
            lines.iter().enumerate().map(move |(at, line)| format!("{:12}{line}\n", if at == 0 { label } else { "" }))
        });
        format!("{}\n\n{}{}", self.title(), self.text_steps(steps), lines.collect::<String>())
    }

    /// The sentence of a step and the formulas under it, which define any matrix that `known` has not printed yet.
    fn step(&self, step: &Step, notation: Notation, known: &Printer) -> (String, Vec<String>) {
        let (printer, defined) =
            (known.with_matrices(step.rule != "Lagrangian" && step.rule != "Conjugate"), known.legend());
        let inline =
            step.about.iter().map(|expr| notation.pick(printer.expr(expr), format!("${}$", printer.expr(expr))));
        let sentence = step
            .text
            .split("{}")
            .zip(inline.chain([String::new()]))
            .map(|(words, formula)| format!("{words}{formula}"))
            .collect();
        let (chained, bounds): (Vec<_>, Vec<_>) =
            step.yields.iter().cloned().partition(|own| own.relation == svmfp_lang::Relation::Equal);
        let equations = chained.iter().flat_map(|own| printer.constraints(std::slice::from_ref(own)));
        let mut formulas: Vec<_> = equations.chain(printer.constraints(&bounds)).collect();
        let new = known.legend().into_iter().filter(|line| !defined.contains(line));
        formulas.extend(new.map(|line| notation.pick("with ", "\\text{with } ").to_string() + &line));
        (sentence, formulas)
    }

    fn text_steps(&self, steps: &[Step]) -> String {
        let printer = self.printer(Notation::Text);
        let one = |(at, step): (usize, &Step)| {
            let (sentence, formulas) = self.step(step, Notation::Text, &printer);
            format!(
                "{}. {}. {sentence}\n{}\n",
                at + 1,
                step.rule,
                formulas.iter().map(|line| format!("     {line}\n")).collect::<String>()
            )
        };
        steps.iter().enumerate().map(one).collect()
    }

    /// The form as the body of an `aligned` environment.
    pub fn aligned(&self) -> String {
        let blocks = self.blocks(Notation::Latex, |words| format!("\\text{{{words}}}"));
        let label = |at: usize, label: &str| if at == 0 { format!("\\text{{{label}}} \\quad ") } else { String::new() };
        let lines = blocks.iter().flat_map(|(own, lines)| {
            lines
                .iter()
                .enumerate()
                .map(move |(at, line)| format!("  {}& {}", label(at, own), print::break_latex(line)))
        });
        lines.collect::<Vec<_>>().join(" \\\\\n")
    }

    fn latex(&self, steps: &[Step]) -> String {
        let printer = self.printer(Notation::Latex);
        let display = |body: String| format!("\\[\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n\\]\n");
        let one = |step: &Step| {
            let (sentence, formulas) = self.step(step, Notation::Latex, &printer);
            let lines: Vec<_> = formulas.iter().map(|line| format!("  & {}", print::break_latex(line))).collect();
            format!(
                "\\item \\emph{{{}.}} {sentence}\n{}",
                escape_latex(step.rule),
                if lines.is_empty() { String::new() } else { display(lines.join(" \\\\\n")) }
            )
        };
        let items: String = steps.iter().map(one).collect();
        let derivation =
            if items.is_empty() { items } else { format!("\\begin{{enumerate}}\n{items}\\end{{enumerate}}\n") };
        format!("% {}\n{derivation}{}", self.title().replace(['\n', '\r'], " "), display(self.aligned()))
    }

    fn json(&self, steps: &[Step]) -> Value {
        let assignments = |way: &WayBack| {
            Value::from_iter(
                way.0
                    .iter()
                    .map(|step| json!({ "target": step.target.name, "value": print::expression_json(&step.value) })),
            )
        };
        let printer = self.printer(Notation::Text);
        let step = |step: &Step| {
            let (text, formulas) = self.step(step, Notation::Text, &printer);
            json!({ "rule": step.rule, "text": text, "formulas": formulas })
        };
        json!({
            "model": self.name,
            "form": self.derived.form.name(),
            "title": self.title(),
            "trade": self.derived.trade.as_ref().map(|(old, new)| json!({ "old": old, "new": new })),
            "solver": self.solver(),
            "problem": print::problem_json(&self.derived.problem),
            "fp": self.print(Format::Fp, false),
            "latex": self.latex(&[]),
            "to_dual": self.derived.to_dual.as_ref().map(assignments),
            "to_model": assignments(&self.derived.to_model),
            "steps": Value::from_iter(steps.iter().map(step)),
        })
    }
}
