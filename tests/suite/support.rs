//! Small data sets and the checks that many tests share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use svmfp::data::{Column, Kind, Labels, Matrix, Options, Source};
use svmfp::{Fitted, Form, Format, Model, Settings, Solver};

pub fn path(relative: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}

/// The seeds that `SVMFP_SEEDS` lists, as in `0..10000 12345`, or else the usual ones.
pub fn seeds(usual: &str) -> Vec<u64> {
    let range = |text: &str| match text.split_once("..") {
        Some((first, last)) => first.parse().unwrap()..=last.parse::<u64>().unwrap() - 1,
        None => text.parse().unwrap()..=text.parse().unwrap(),
    };
    std::env::var("SVMFP_SEEDS").unwrap_or(usual.into()).split_whitespace().flat_map(range).collect()
}

/// Rows with every input that the test models use.
#[derive(Clone, Debug)]
pub struct Table {
    pub x: Vec<Vec<f64>>,
    pub xs: Vec<Vec<f64>>,
    pub positive: Vec<bool>,
    pub target: Vec<f64>,
    pub weights: Option<Vec<f64>>,
}

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

impl Table {
    /// Two overlapping classes, three rows in five of them negative, and a noisy target. The privileged features show
    /// how hard each row is.
    pub fn new(seed: u64, rows: usize, width: usize) -> Table {
        let mut random = fastrand::Rng::with_seed(seed);
        let positive: Vec<_> = (0..rows).map(|row| row % 5 < 2).collect();
        let x: Vec<Vec<_>> = positive
            .iter()
            .map(|&own| (0..width).map(|j| normal(&mut random) + f64::from(own) * 1.5 / (1.0 + j as f64)).collect())
            .collect();
        let xs =
            x.iter().map(|row| vec![(row[0] - 0.75).abs() + 0.3 * normal(&mut random), normal(&mut random)]).collect();
        let target = x.iter().map(|row| row[0].sin() + 0.5 * row[width - 1] + 0.3 * normal(&mut random)).collect();
        Table { x, xs, positive, target, weights: None }
    }

    pub fn select(&self, rows: &[usize]) -> Table {
        fn pick<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| values[row].clone()).collect()
        }
        let weights = self.weights.as_ref().map(|weights| pick(weights, rows));
        Table {
            x: pick(&self.x, rows),
            xs: pick(&self.xs, rows),
            positive: pick(&self.positive, rows),
            target: pick(&self.target, rows),
            weights,
        }
    }

    /// The inputs of a model. Besides `x`, `xs` and `y` there are a positive cost `s` and a flag `g`.
    pub fn columns(&self, model: &Model) -> BTreeMap<String, Column> {
        let dense = |rows: &[Vec<f64>]| {
            Column::Features(Matrix::Dense { rows: rows.len(), width: rows[0].len(), values: rows.concat() })
        };
        let column = |name: &str, kind| match (kind, name) {
            (Kind::Features, "xs") => dense(&self.xs),
            (Kind::Features, _) => dense(&self.x),
            (Kind::Labels, _) => Column::Labels(Labels {
                classes: vec!["-1".into(), "1".into()],
                codes: self.positive.iter().map(|&own| own.into()).collect(),
            }),
            (_, "s") => Column::Values(self.xs.iter().map(|row| 0.5 + row[1].abs()).collect()),
            (_, "g") => Column::Values(self.xs.iter().map(|row| f64::from(row[1] > 0.3)).collect()),
            _ => Column::Values(self.target.clone()),
        };
        let inputs = model.job(&Settings::default()).unwrap().inputs();
        inputs.into_iter().map(|input| (input.name.clone(), column(&input.name, input.kind))).collect()
    }

    pub fn source(&self, model: &Model) -> Source {
        Source::from_columns(self.columns(model), self.weights.clone(), &Options::default()).unwrap()
    }

    pub fn fit(&self, model: &Model, settings: &Settings) -> svmfp::Result<Fitted> {
        model.job(settings)?.fit(self.source(model))
    }

    /// The decision values of a fitted model on these rows.
    pub fn decisions(&self, model: &Model, fitted: &Fitted) -> Vec<f64> {
        let data = fitted.recipe().apply_owned(fitted.recipe().source(self.columns(model)).unwrap()).unwrap();
        fitted.predict(data).unwrap().decisions.remove(0)
    }
}

/// Settings from words such as `C=2`, at a tolerance of 1e-6.
pub fn tight(words: &str) -> Settings {
    let settings = Settings { tolerance: 1e-6, ..Settings::default() };
    words
        .split_whitespace()
        .filter_map(|word| word.split_once('='))
        .fold(settings, |settings, (name, value)| settings.with(name, value))
}

pub fn using(settings: &Settings, form: Form, solver: Solver) -> Settings {
    Settings { form: Some(form), solver, ..settings.clone() }
}

pub fn is_close(got: f64, wanted: f64, relative: f64) -> bool {
    (got - wanted).abs() <= relative * wanted.abs() + 1e-8
}

/// A form printed as a model and read again. Printing what was read must give the same text and the same problem.
pub fn reprinted(model: &Model, form: Form, over: Option<&str>) -> Result<Model, String> {
    let text = model.compile(form, over, Format::Fp, false).map_err(|error| error.to_string())?;
    let read = Model::parse("printed", &text)
        .map_err(|error| format!("the printed {form:?} form does not parse:\n{text}\n{error}"))?;
    let again = read.compile(Form::Primal, None, Format::Fp, false).map_err(|error| error.to_string())?;
    let (given, found) = (model.derive(form, over).unwrap().problem, read.problem());
    let bodies = |problem: &svmfp_lang::Problem| {
        problem
            .constraints
            .iter()
            .map(|own| (own.body(problem.sense), own.mask.clone()))
            .collect::<std::collections::BTreeSet<_>>()
    };
    match again == text
        && given.objective == found.objective
        && given.variables == found.variables
        && bodies(&given) == bodies(found)
    {
        true => Ok(read),
        false => Err(format!("the printed {form:?} form reads back as another problem:\n{text}\n{again}")),
    }
}
