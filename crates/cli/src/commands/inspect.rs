//! `inspect`.

use crate::console::{emit, emit_json};
use crate::csv::Writer;
use crate::{Outcome, table};
use clap::Args;
use serde_json::{Value, json};
use std::path::PathBuf;
use svmfp::{Coordinates, Fitted, significant};

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model inspect fitted
  svmfp-model inspect fitted --rows > rows.csv")]
pub struct Inspect {
    /// A file that `solve -o` or `tune -o` wrote
    fitted: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print each training row's multipliers, variables and `let` values as CSV
    #[arg(long, conflicts_with = "json")]
    rows: bool,
}

fn rows(fitted: &Fitted) -> String {
    let (mut writer, first) = (Writer::new(), &fitted.machines()[0]);
    let names = first.columns.iter().map(|own| &*own.0).collect::<Vec<_>>();
    let sides = fitted.pair(first).map(|_| ["negative", "positive"]);
    writer.row(sides.iter().flatten().chain(&["row", "support"]).chain(&names));
    for machine in fitted.machines() {
        let (pair, support) = (fitted.pair(machine), std::collections::BTreeSet::from_iter(&machine.support));
        let columns: Vec<_> = names.iter().map(|name| machine.columns.iter().find(|own| own.0 == *name)).collect();
        for (at, row) in machine.rows.iter().enumerate() {
            pair.iter().flatten().for_each(|class| writer.text(class));
            writer.text(&(u64::from(*row) + 1).to_string());
            writer.text(if support.contains(row) { "1" } else { "0" });
            for column in &columns {
                match column {
                    Some((_, values)) => writer.number(values[at] + 0.0),
                    None => writer.text("NA"),
                }
            }
            writer.end_row();
        }
    }
    writer.finish()
}

fn weights(Coordinates { name, pair, weights }: &Coordinates) -> String {
    let sides = pair.as_ref().map(|[negative, positive]| format!(" ({positive} against {negative})"));
    let header = vec!["feature".into(), format!("{name}{}", sides.unwrap_or_default())];
    let rows = weights.iter().map(|(feature, weight)| vec![feature.clone(), significant(*weight, 6)]);
    format!("\n{}", table::aligned(&[header].into_iter().chain(rows).collect::<Vec<_>>()))
}

fn object(fitted: &Fitted, vectors: Vec<Coordinates>) -> Value {
    let vector =
        |own: Coordinates| json!({ "name": own.name, "classes": own.pair, "weights": Value::from_iter(own.weights) });
    let mut object = fitted.to_json();
    object["model"] = json!(fitted.name());
    object["source"] = json!(fitted.source());
    object["settings"] = fitted.settings().iter().cloned().collect();
    object["data"] = json!(fitted.recipe().describe());
    object["calibrated"] = json!(fitted.is_calibrated());
    object["vectors"] = vectors.into_iter().map(vector).collect();
    object["tuning"] = json!(fitted.tuning().map(svmfp::Tuning::to_json));
    object
}

impl Inspect {
    pub fn run(self) -> Outcome {
        let fitted = super::load_fitted(&self.fitted)?;
        if self.rows {
            return emit(&rows(&fitted));
        } else if self.json {
            return emit_json(&object(&fitted, fitted.coordinates()?));
        }
        let (mut summary, settings) = (fitted.summary(), fitted.settings().iter());
        let settings: Vec<_> = settings.map(|(name, value)| format!("--set {name}={value}")).collect();
        summary.push(("settings", (!settings.is_empty()).then(|| settings.join(" ")).into_iter().collect()));
        emit(&(table::labelled(&summary) + &fitted.coordinates()?.iter().map(weights).collect::<String>()))
    }
}
