//! The report: one HTML page with no scripts, which loads nothing else.

mod boundary;
mod chart;
mod figures;
mod html;

use crate::{Fitted, Form, Format, Metric, Model, Path, Predictions, Result, Scores, Tuning, significant};
use html::{element, folded, section};
use svmfp_data::{Column, Source};

/// The most classes of a confusion matrix, and the most rows of a ranking.
const CLASSES: usize = 40;
const RANKED: usize = 10;

fn gallery(figures: &str) -> String {
    if figures.is_empty() { String::new() } else { format!("<div class=\"gallery\">\n{figures}</div>\n") }
}

/// The primal, the dual and the ν-form, each with its derivation.
fn forms(model: &Model) -> String {
    let typeset = |form: Form| {
        let derived = model.derive(form, None).ok()?;
        let sheet = model.sheet(&derived);
        let steps = match form {
            Form::Primal => folded("Source", &element("pre", model.source())),
            _ => folded("Derivation", &element("pre", &sheet.print(Format::Text, true))),
        };
        Some(element("h3", &format!("The {}", sheet.title())) + &html::formulas(&sheet.aligned()) + &steps)
    };
    [Form::Primal, Form::Dual, Form::Nu].into_iter().filter_map(typeset).collect()
}

fn confusion(predictions: &Predictions) -> Option<String> {
    let (Scores::Classes { confusion, .. }, Column::Labels(labels)) =
        (predictions.scores()?, predictions.target.as_ref()?)
    else {
        return None;
    };
    let header = ["true \\ predicted".to_string()].into_iter().chain(predictions.classes.iter().cloned()).collect();
    let row = |(name, counts): (&String, &Vec<f64>)| {
        let counts = counts.iter().map(|count| significant(*count, 8));
        [name.clone()].into_iter().chain(counts).collect()
    };
    let rows: Vec<_> = [header].into_iter().chain(labels.classes.iter().zip(confusion).map(row)).collect();
    (labels.classes.len() <= CLASSES).then(|| element("h3", "Confusion matrix") + &html::table(&rows))
}

fn scores(predictions: &Predictions) -> String {
    let figure = |metric: Metric| Some((metric.name().to_string(), significant(predictions.metric(metric)?, 4)));
    let rows = [("rows".into(), predictions.origin.len().to_string())];
    let (names, values) = rows.into_iter().chain(Metric::ALL.into_iter().filter_map(figure)).unzip();
    html::table(&[names, values]) + &confusion(predictions).unwrap_or_default()
}

fn search(tuning: &Tuning) -> String {
    let figures: String = tuning.names().into_iter().filter_map(|name| figures::tuning(tuning, name)).collect();
    let remark = format!(
        "{} settings were tried on {} folds. The best score chose the model, so it overstates the score on new rows.",
        tuning.trials.len(),
        tuning.folds
    );
    let rows = tuning.table();
    element("p", &remark) + &gallery(&figures) + &html::table(&rows[..rows.len().min(RANKED + 1)])
}

impl Fitted {
    fn results(&self, model: &Model, data: Option<(&str, Source)>) -> Result<String> {
        let Some((name, source)) = data else {
            let figures = [figures::training(self, model.problem()), boundary::figure(self, None)];
            return Ok(section("Training rows", &gallery(&figures.into_iter().flatten().collect::<String>())));
        };
        let (rows, mut warnings) = (source.rows(), self.warnings(&source));
        let data = self.recipe().apply_owned(source)?;
        if data.rows < rows {
            warnings.push(format!("rows with a missing cell are left out: {} of {rows}", rows - data.rows));
        }
        let warnings: String = warnings.iter().map(|own| element("p", &format!("Warning: {own}."))).collect();
        let points = match boundary::plane(self).and_then(|input| data.columns.get(input)) {
            Some(Column::Features(points)) => Some(points.clone()),
            _ => None,
        };
        let predictions = self.predict(data)?;
        let boundary = points.and_then(|points| boundary::figure(self, Some((&points, &predictions))));
        let figures = figures::predictions(&predictions) + &boundary.unwrap_or_default();
        Ok(section(&format!("On {name}"), &(warnings + &scores(&predictions) + &gallery(&figures))))
    }

    /// The report as one HTML page: the certificate, the forms, the search or a path, and the scores and plots on
    /// some named rows.
    pub fn page(&self, data: Option<(&str, Source)>, path: Option<&Path>) -> Result<String> {
        let (model, mut summary) = (self.model()?, self.summary());
        let errors = self.training_errors().filter(|_| self.machines().len() == 1);
        summary.push(("errors", errors.map(|count| format!("{count} of the training rows")).into_iter().collect()));
        let parts = [
            element("h1", self.name()) + &element("p", &model.problem().description),
            section("Certificate", &html::definitions(&summary)),
            self.results(&model, data)?,
            section("Tuning", &self.tuning().map(search).unwrap_or_default()),
            section("Path", &gallery(&path.map(|path| figures::path(path, self)).unwrap_or_default())),
            section("The model", &forms(&model)),
        ];
        Ok(format!(
            r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}<style>
{}</style></head><body><main>
{}</main></body></html>
"#,
            element("title", self.name()),
            include_str!("style.css"),
            parts.concat()
        ))
    }
}
