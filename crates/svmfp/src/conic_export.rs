//! The numeric conic form of a model, for other solvers.

use crate::error::refuse;
use crate::{Error, Form, Result, Training};
use svmfp_conic::StandardForm;
use svmfp_forms::Ratio;
use svmfp_lang::{Problem, Sense, names, print};

/// How a numeric conic form is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConicFormat {
    /// Its sizes and cones, with the source of each block of rows and columns.
    Text,
    /// The JSON that Clarabel loads.
    Clarabel,
    /// The Conic Benchmark Format.
    Cbf,
}

/// Names with the constraint itself in the place of a name that nobody chose.
fn readable(names: Vec<String>, problems: [&Problem; 2]) -> Vec<String> {
    let mut statements = std::collections::BTreeMap::new();
    for constraint in problems.iter().flat_map(|own| &own.constraints).filter(|own| names::is_hidden(&own.name)) {
        statements.entry(&*constraint.name).or_insert_with(|| format!("({})", print::statement(constraint)));
    }
    let rename = |name: String| {
        let (stem, index) = name.split_at(name.find('[').unwrap_or(name.len()));
        statements.get(stem).map_or(name.clone(), |statement| format!("{statement}{index}"))
    };
    names.into_iter().map(rename).collect()
}

/// Each run of names that differ only in their last index, with its length.
fn blocks(names: &[String]) -> String {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for name in names {
        let stem = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).map_or(&**name, |split| split.0);
        match counts.iter_mut().find(|own| own.0 == stem) {
            Some(own) => own.1 += 1,
            None => counts.push((stem, 1)),
        }
    }
    counts.iter().map(|(stem, count)| format!("{count:>10}  {stem}\n")).collect()
}

impl Training {
    /// The standard form, with its rows' and columns' source names, of the model or of the form that the job names.
    pub fn standard_form(&self, quadratic: bool) -> Result<(StandardForm, [Vec<String>; 2], bool)> {
        self.job.check_complete()?;
        let [subproblem] = &self.subproblems[..] else {
            refuse!("a conic form is that of two classes; choose one against the rest with `--positive`")
        };
        let (plan, instance) = (&self.job.plan, self.samples.instance(&self.job, subproblem)?);
        let route = if plan.request.form.is_none_or(|form| form == Form::Conic) {
            &plan.primal
        } else {
            plan.fractional.as_ref().map_or(&plan.route, |own| &own[1])
        };
        let problem = Ratio::of(&route.derived.problem)
            .map_or_else(|| route.derived.problem.clone(), |ratio| ratio.transformed().problem);
        let lowered = svmfp_forms::standard_form(&problem, quadratic).problem;
        let form = StandardForm::new(&lowered, &instance, &self.parameters(), self.job.settings().budget())
            .map_err(|error| Error::Usage(error.to_string()))?;
        let names = [form.row_names(), form.column_names()].map(|names| readable(names, [&problem, &lowered]));
        Ok((form, names, problem.sense == Sense::Maximize))
    }

    /// The standard form in print.
    pub fn conic(&self, format: ConicFormat) -> Result<String> {
        let (form, [rows, columns], maximizes) = self.standard_form(format != ConicFormat::Cbf)?;
        Ok(match format {
            ConicFormat::Clarabel => form.to_clarabel(&rows, &columns, maximizes),
            ConicFormat::Cbf => form.to_cbf(&rows, &columns, maximizes),
            ConicFormat::Text => format!(
                "conic form of {}: minimize ½ xᵀPx + qᵀx subject to Ax + s = b, s in the cones\n\n{}\ncolumns\n{}rows\n{}",
                self.job.model().name(),
                form.outline(),
                blocks(&columns),
                blocks(&rows)
            ),
        })
    }
}
