//! A fitted model in words and in JSON.

use super::{Fitted, Machine, StoredSpace, StoredVector};
use crate::{HullPoint, Kernel, Model, significant};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Up to this many features, a vector's coordinates are listed with their zeros.
const NARROW: usize = 1000;

/// A vector variable of a linear space, by feature name.
#[derive(Clone, Debug, PartialEq)]
pub struct Coordinates {
    /// The variable.
    pub name: String,
    /// The classes that are −1 and +1, if the model has more than two.
    pub pair: Option<[String; 2]>,
    /// The prepared features with their weights. Of very many, only those whose weight is not zero.
    pub weights: Vec<(String, f64)>,
}

fn assignments(values: &BTreeMap<String, f64>) -> Vec<String> {
    let parts: Vec<_> = values.iter().map(|(name, value)| format!("{name} = {}", significant(*value, 6))).collect();
    (!parts.is_empty()).then(|| parts.join(", ")).into_iter().collect()
}

/// A kernel as the settings that give it.
fn kernel_settings(input: &str, kernel: Kernel) -> Vec<(String, Value)> {
    let (kind, settings) = kernel.describe();
    let number = |(name, value): (_, f64)| (name, if name == "degree" { json!(value as u32) } else { json!(value) });
    let all = [("kernel", json!(kind))].into_iter().chain(settings.into_iter().map(number));
    all.map(|(name, value)| (format!("{input}.{name}"), value)).collect()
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

fn kernel_line((input, space): (&String, &StoredSpace)) -> String {
    let show =
        |value: Value| value.as_f64().map_or(value.as_str().unwrap_or_default().into(), |own| significant(own, 6));
    let settings = kernel_settings(input, space.kernel).into_iter();
    settings.map(|(name, value)| format!("{name} = {}", show(value))).collect::<Vec<_>>().join(", ")
}

impl Fitted {
    /// The model that it was fitted from.
    pub fn model(&self) -> crate::Result<Model> {
        Model::parse(&format!("{}.fp", self.name()), self.source())
    }

    /// The settings as they were given.
    pub fn settings(&self) -> &[(String, String)] {
        &self.stored.settings
    }

    /// The classes that are −1 and +1 for one of its machines, if there are several.
    pub fn pair(&self, machine: &Machine) -> Option<[String; 2]> {
        let (classes, pair) = self.classes().filter(|classes| classes.len() > 2).zip(machine.pair)?;
        Some([pair.0, pair.1].map(|code| classes[code as usize].clone()))
    }

    fn certificate_line(&self) -> String {
        let (report, pairs) = (self.report(), self.machines().len());
        format!(
            "{}{} (dual {}, gap {}, violation {})",
            significant(report.objective, 8),
            if pairs > 1 { format!(", added over {pairs} pairs of classes") } else { String::new() },
            significant(report.dual_objective, 8),
            significant(report.gap, 2),
            significant(report.violation, 2)
        )
    }

    /// What was solved, on what, and how well: labels with their lines, of which there may be none.
    pub fn summary(&self) -> Vec<(&'static str, Vec<String>)> {
        let report = self.report();
        let closest = report.closest_points.iter().flat_map(|own| {
            [
                format!("distance {}", significant(own.distance, 6)),
                hull_point("+1", &own.positive),
                hull_point("−1", &own.negative),
            ]
        });
        let status =
            format!("{}: {} on the {} form of {}", report.status.name(), report.solver, report.form, self.name());
        let tuned = self.tuning().and_then(|own| {
            let (metric, score, trials) = (own.metric.name(), significant(own.best().score()?, 4), own.trials.len());
            Some(format!("{metric} {score} on {} folds, the best of {trials}", own.folds))
        });
        let has_vector = self.machines().iter().any(|machine| !machine.vectors.is_empty());
        let support = has_vector.then(|| format!("{} of {} rows", report.support_vectors, report.rows));
        vec![
            ("status", vec![status]),
            ("objective", vec![self.certificate_line()]),
            ("parameters", assignments(&report.parameters)),
            ("kernels", self.spaces().iter().map(kernel_line).collect()),
            ("variables", assignments(&report.variables)),
            ("closest", closest.collect()),
            ("data", self.recipe().describe()),
            ("support", support.into_iter().collect()),
            ("tuned", tuned.into_iter().collect()),
            ("calibrated", self.is_calibrated().then(|| "it gives probabilities".into()).into_iter().collect()),
        ]
    }

    /// The report with the kernels, and with each pair's own report if there are several.
    pub fn to_json(&self) -> Value {
        let mut object = json!(self.report());
        object["kernels"] =
            self.spaces().iter().flat_map(|(input, space)| kernel_settings(input, space.kernel)).collect();
        object["classes"] = json!(self.classes());
        if self.machines().len() > 1 {
            let pair = |machine: &Machine| json!({ "classes": self.pair(machine), "report": machine.report });
            object["pairs"] = self.machines().iter().map(pair).collect();
        }
        object
    }

    fn named_weights(&self, vector: &StoredVector) -> Vec<(String, f64)> {
        let width = self.recipe().width(&vector.space).filter(|width| *width <= NARROW).unwrap_or(0);
        let all: BTreeMap<_, _> = (0..width as u32).map(|j| (j, 0.0)).chain(vector.entries.iter().copied()).collect();
        let named = |(j, weight): (u32, f64)| Some((self.recipe().feature_name(&vector.space, j as usize)?, weight));
        all.into_iter().filter_map(named).collect()
    }

    /// The model's vector variables under the linear kernel, for each machine in turn.
    pub fn coordinates(&self) -> crate::Result<Vec<Coordinates>> {
        let (model, mut all) = (self.model()?, Vec::new());
        for machine in self.machines() {
            let vectors = model.problem().variables.iter().filter_map(|own| machine.vectors.get_key_value(&*own.name));
            for (name, vector) in vectors.filter(|own| self.spaces()[&own.1.space].kernel == Kernel::Linear) {
                all.push(Coordinates {
                    name: name.clone(),
                    pair: self.pair(machine),
                    weights: self.named_weights(vector),
                });
            }
        }
        Ok(all)
    }
}
