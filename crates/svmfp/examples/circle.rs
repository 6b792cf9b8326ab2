//! Writes a model, prints its ν-form, fits it to data in memory, and predicts: `cargo run --release --example circle`.

use svmfp::data::{Column, Labels, Options, Points, Source};
use svmfp::{Fitted, Form, Format, Model, Settings};

const SOURCE: &str = "
data x: features
data y: labels
kernel x = rbf
param C = 1
var w in space(x), b
let f[i] = dot(w, x[i]) + b
minimize sqnorm(w) / 2 + C * sum(i, pos(1 - y[i] * f[i]))
predict sign(f[i])
";

fn features(points: &[[f64; 2]]) -> (String, Column) {
    ("x".into(), Column::Features(Points::Dense { rows: points.len(), width: 2, values: points.concat() }))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::parse("hinge", SOURCE)?;
    println!("{}", model.compile(Form::Nu, None, Format::Text, false)?);

    let grid: Vec<_> = (0..400).map(|k| [k / 20, k % 20].map(|step| f64::from(step - 10) / 5.0)).collect();
    let sides = Labels::from_text(grid.iter().map(|[a, b]| if a.hypot(*b) < 1.3 { "inside" } else { "outside" }));
    let columns = [features(&grid), ("y".into(), Column::Labels(sides))];
    let job = model.job(&Settings::default().with("nu", 0.1))?;
    let fitted = job.fit(Source::from_columns(columns.into(), None, &Options::default())?)?;
    println!("ν = 0.1 is C = {:.2}, with a gap of {:.0e}", fitted.report().parameters["C"], fitted.report().gap);

    let (saved, points) = (Fitted::from_bytes(&fitted.to_bytes())?, [[0.2, -0.4], [1.5, 1.1]]);
    let rows = saved.recipe().source([features(&points)].into())?;
    let predictions = saved.predict(saved.recipe().apply_owned(rows)?)?;
    let labels: Vec<_> = predictions.codes.iter().flatten().map(|&code| &predictions.classes[code as usize]).collect();
    println!("{points:?} are {labels:?}");
    assert_eq!(labels, ["inside", "outside"]);
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
