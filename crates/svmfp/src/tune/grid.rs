//! Grids of settings.

use super::Point;
use crate::error::refuse;
use crate::{Job, Result, significant};
use svmfp_lang::{KernelChoice, names};

/// The most combinations in a grid.
const MOST: usize = 100_000;

/// The values to try for one setting.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// A parameter or a kernel setting, such as `C` or `x.gamma`.
    pub name: String,
    /// Its values, as `--set` takes them.
    pub values: Vec<String>,
}

/// The values of `LOW..HIGH:COUNT`.
fn spaced(range: &str, geometric: bool) -> Option<Vec<String>> {
    let ((low, high), count) =
        range.rsplit_once(':').and_then(|(ends, count)| Some((ends.split_once("..")?, count)))?;
    let [low, high] = [low, high].map(|end| end.trim().parse::<f64>().ok().filter(|end| end.is_finite()));
    let (low, high, count) = (low?, high?, count.trim().parse::<usize>().ok()?);
    let value = |at: usize| {
        let share = at as f64 / (count - 1) as f64;
        let between = |low: f64, high: f64| low * (1.0 - share) + high * share;
        significant(if geometric { between(low.ln(), high.ln()).exp() } else { between(low, high) }, 12)
    };
    let is_sound = (2..=MOST).contains(&count) && (!geometric || low.min(high) > 0.0);
    is_sound.then(|| (0..count).map(value).collect())
}

impl Axis {
    /// Reads a list, `1,10,100`, or a range with a count: `log:0.01..100:9` or `lin:0.1..0.9:5`.
    pub fn parse(name: &str, values: &str) -> Result<Axis> {
        let parsed = match values.trim().split_once(':') {
            Some((scale @ ("log" | "lin"), range)) => spaced(range, scale == "log"),
            Some(_) => None,
            None => values.split(',').map(|own| (!own.trim().is_empty()).then(|| own.trim().into())).collect(),
        };
        match parsed {
            Some(values) => Ok(Axis { name: name.into(), values }),
            None => refuse!(
                "`{values}` is no grid for `{name}`; write `1,10,100`, `lin:0.1..0.9:5`, or `log:0.01..100:9` with positive ends"
            ),
        }
    }
}

/// Leaves out the kernel settings that the point's own kernel lacks, so that one grid can compare kernels.
fn applicable(point: &Point) -> Point {
    let applies = |name: &str| {
        let (input, setting) = name.split_once('.').filter(|own| own.1 != "kernel")?;
        let kind = point.iter().find(|own| own.0 == format!("{input}.kernel"))?.1.to_lowercase();
        let (_, settings) = KernelChoice::KINDS.iter().find(|own| own.0 == kind)?;
        Some(settings.iter().any(|own| names::same(own, setting)))
    };
    point.iter().filter(|own| applies(&own.0).unwrap_or(true)).cloned().collect()
}

/// Every distinct combination, with the last axis changing fastest; none without axes.
pub fn points(job: &Job, axes: &[Axis]) -> Result<Vec<Point>> {
    let mut points = vec![Point::new(); usize::from(!axes.is_empty())];
    for (at, Axis { name, values }) in axes.iter().enumerate() {
        if job.is_set(name) || axes[..at].iter().any(|own| names::same(&own.name, name)) {
            refuse!("`{name}` is given twice; give it one value or one grid");
        } else if !(1..=MOST).contains(&(points.len() * values.len())) {
            refuse!("a grid takes from 1 to {MOST} combinations");
        }
        let longer = |point: &Point, value: &String| [&point[..], &[(name.clone(), value.clone())]].concat();
        points = points.iter().flat_map(|point| values.iter().map(|value| longer(point, value))).collect();
    }
    let mut seen = std::collections::BTreeSet::new();
    let points: Vec<_> = points.iter().map(applicable).filter(|point| seen.insert(point.clone())).collect();
    if let Some(Axis { name, .. }) =
        axes.iter().find(|axis| points.iter().flatten().all(|setting| setting.0 != axis.name))
    {
        refuse!("`{name}` is not used: no kernel of the grid has it");
    }
    points.iter().try_for_each(|point| job.with(point, |_| {})?.check_complete())?;
    Ok(points)
}
