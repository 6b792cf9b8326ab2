//! `solve`.

use crate::args::{Problem, SolverOptions};
use crate::{Outcome, emit, note, table};
use clap::Args;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;
use svmfp::{Error, Fitted, HullPoint, Kernel, Output, significant};

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model solve c_svm train.csv --set C=10 --set x.gamma=0.5 -o fitted
  svmfp-model solve svm_plus train.csv --bind y=diagnosis --bind 'xs=worst_*' --scale standard --set nu=0.4")]
pub struct Solve {
    /// Write the fitted model to this file
    #[arg(short, long, value_name = "FITTED")]
    output: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    solver: SolverOptions,
}

fn assignments(values: &BTreeMap<String, f64>) -> Vec<String> {
    let parts: Vec<_> = values.iter().map(|(name, value)| format!("{name} = {}", significant(*value, 6))).collect();
    (!parts.is_empty()).then(|| parts.join(", ")).into_iter().collect()
}

/// A kernel as the settings that give it.
fn kernel_settings(input: &str, kernel: Kernel) -> Vec<(String, serde_json::Value)> {
    let settings = match kernel {
        Kernel::Linear => vec![("kernel", json!("linear"))],
        Kernel::Precomputed => vec![("kernel", json!("precomputed"))],
        Kernel::Rbf { gamma } => vec![("kernel", json!("rbf")), ("gamma", json!(gamma))],
        Kernel::Laplacian { gamma } => vec![("kernel", json!("laplacian")), ("gamma", json!(gamma))],
        Kernel::Poly { gamma, degree, coef0 } => {
            vec![("kernel", json!("poly")), ("gamma", json!(gamma)), ("degree", json!(degree)), ("coef0", json!(coef0))]
        }
    };
    settings.into_iter().map(|(name, value)| (format!("{input}.{name}"), value)).collect()
}

fn hull_point(side: &str, point: &HullPoint) -> String {
    let short = |parts: Vec<String>, separator| {
        parts[..parts.len().min(6)].join(separator) + if parts.len() > 6 { ", …" } else { "" }
    };
    let rows =
        short(point.rows.iter().map(|(row, share)| format!("{} × row {row}", significant(*share, 3))).collect(), " + ");
    let coordinates = point
        .coordinates
        .as_ref()
        .map(|own| format!("({}) = ", short(own.iter().map(|value| significant(*value, 6)).collect(), ", ")));
    format!("{side}: {}{rows}", coordinates.unwrap_or_default())
}

/// What was solved, on what, and how well.
pub fn summary(fitted: &Fitted) -> String {
    let report = fitted.report();
    let show = |value: serde_json::Value| {
        value.as_f64().map_or(value.as_str().unwrap_or_default().into(), |number| significant(number, 6))
    };
    let kernel = |(input, space): (&String, &svmfp::StoredSpace)| {
        kernel_settings(input, space.kernel)
            .into_iter()
            .map(|(name, value)| format!("{name} = {}", show(value)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let pairs = if fitted.machines().len() > 1 {
        format!(", added over {} pairs of classes", fitted.machines().len())
    } else {
        String::new()
    };
    let closest = report.closest_points.iter().flat_map(|own| {
        [
            format!("distance {}", significant(own.distance, 6)),
            hull_point("+1", &own.positive),
            hull_point("−1", &own.negative),
        ]
    });
    let certificate = format!(
        "dual {}, gap {}, violation {}",
        significant(report.dual_objective, 8),
        significant(report.gap, 2),
        significant(report.violation, 2)
    );
    table::labelled(&[
        (
            "status",
            vec![format!(
                "{}: {} on the {} form of {}",
                report.status.name(),
                report.solver,
                report.form,
                fitted.name()
            )],
        ),
        ("objective", vec![format!("{}{pairs} ({certificate})", significant(report.objective, 8))]),
        ("parameters", assignments(&report.parameters)),
        ("kernels", fitted.spaces().iter().map(kernel).collect()),
        ("variables", assignments(&report.variables)),
        ("closest", closest.collect()),
        ("data", fitted.recipe().describe()),
        ("support", vec![format!("{} of {} rows", report.support_vectors, report.rows)]),
    ])
}

/// The report with the kernels, and with each pair's own report if there are several.
pub fn report_json(fitted: &Fitted) -> serde_json::Value {
    let mut object = json!(fitted.report());
    object["kernels"] =
        fitted.spaces().iter().flat_map(|(input, space)| kernel_settings(input, space.kernel)).collect();
    object["classes"] = json!(fitted.classes());
    if let (Some(classes), [_, _, ..]) = (fitted.classes(), fitted.machines()) {
        let pair = |machine: &svmfp::Machine| json!({ "classes": machine.pair.map(|(a, b)| [&classes[a as usize], &classes[b as usize]]), "report": machine.report });
        object["pairs"] = fitted.machines().iter().map(pair).collect();
    }
    object
}

impl Solve {
    pub fn run(self) -> Outcome {
        let job = self.problem.job(&self.problem.settings(Some(&self.solver)))?;
        let source = self.problem.source(&job)?;
        let inputs = source.files().iter().chain([&self.problem.model]).map(PathBuf::as_path);
        let output = self.output.as_deref().map(|path| Output::new(path, inputs)).transpose()?;
        let fitted = match job.fit(source) {
            Err(Error::Unsolved(report)) if self.json => {
                emit(&format!("{:#}\n", json!(report)))?;
                return Err(Error::Unsolved(report).into());
            }
            result => result?,
        };
        output.map(|output| output.write(&fitted.to_bytes())).transpose()?;
        if self.json {
            return emit(&format!("{:#}\n", report_json(&fitted)));
        }
        emit(&summary(&fitted))?;
        note(&format!("{} steps in {} s", fitted.report().iterations, significant(fitted.report().seconds, 3)));
        Ok(())
    }
}
