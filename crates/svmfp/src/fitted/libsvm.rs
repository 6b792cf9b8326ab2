//! LIBSVM's model file. It holds any decision function that is a kernel expansion plus a constant, whatever was solved.

use super::{Fitted, Machine};
use crate::{Error, Kernel, Result};
use std::collections::BTreeMap;
use svmfp_data::{Column, Points, SparseRows};
use svmfp_instance::{Instance, Values};
use svmfp_lang::{Expr, Factor};

/// A model in another program's format.
#[derive(Clone, Debug, PartialEq)]
pub struct Export {
    /// The file.
    pub text: String,
    /// What its user must know to get the same predictions.
    pub remarks: Vec<String>,
}

/// One machine's decision function: a stored vector's entries, and a constant.
#[derive(Default)]
struct Decision {
    entries: BTreeMap<u32, f64>,
    constant: f64,
}

/// A line of the file: a vector, and its coefficient in each machine that uses it.
struct Support {
    features: Vec<(u64, f64)>,
    uses: Vec<(usize, f64)>,
}

fn cannot(reason: impl std::fmt::Display) -> Error {
    Error::Usage(format!("LIBSVM's format cannot hold this model: {reason}"))
}

fn kernel_lines(kernel: Kernel) -> Result<String> {
    Ok(match kernel {
        Kernel::Linear => "linear".into(),
        Kernel::Precomputed => "precomputed".into(),
        Kernel::Rbf { gamma } => format!("rbf\ngamma {gamma:?}"),
        Kernel::Poly { gamma, degree, coef0 } => {
            format!("polynomial\ndegree {degree}\ngamma {gamma:?}\ncoef0 {coef0:?}")
        }
        other => return Err(cannot(format!("it has no {} kernel", other.describe().0))),
    })
}

/// Whole numbers for the classes, and what to say if they are not the classes' own.
fn label_numbers(classes: &[String]) -> Result<(Vec<i32>, Option<String>)> {
    if let Ok(own) = classes.iter().map(|class| class.parse()).collect() {
        return Ok((own, None));
    } else if classes.iter().all(|class| class.parse::<f64>().is_ok()) {
        return Err(cannot("it cuts labels to 32-bit whole numbers, and this model's labels are other numbers"));
    }
    let numbers: Vec<_> = if classes.len() == 2 { vec![-1, 1] } else { (1..=classes.len() as i32).collect() };
    let key: Vec<_> =
        numbers.iter().zip(classes).map(|(number, class)| format!("{number} is {}", class.escape_debug())).collect();
    Ok((numbers, Some(format!("LIBSVM's labels are whole numbers: {}", key.join(", ")))))
}

fn line(key: &str, values: impl Iterator<Item = impl std::fmt::Debug>) -> String {
    values.fold(key.to_string(), |line, value| line + &format!(" {value:?}")) + "\n"
}

impl Support {
    fn line(&self, coefficients: &[f64]) -> String {
        let coefficients = coefficients.iter().map(|value| format!("{value:?}"));
        let features = self.features.iter().map(|(index, value)| format!("{index}:{value}"));
        coefficients.chain(features).collect::<Vec<_>>().join(" ") + "\n"
    }
}

impl Fitted {
    fn decision(&self, expr: &Expr, machine: &Machine, kernel: Kernel) -> Result<Decision> {
        let (mut values, mut decision) = (Values::default(), Decision::default());
        machine.numbers.iter().for_each(|(name, value)| values.set_numbers(&name.as_str().into(), *value));
        let is_point = |expr: &Expr| matches!(expr.as_factor(), Some(Factor::Point(_)));
        let other = || cannot("its `predict` line is not a kernel expansion plus a constant");
        for (part, factor) in expr.collect(|factor| factor.shape().sample) {
            let factor = Instance::default().with(&values).number(&factor);
            match part.as_factor() {
                _ if part.is_one() => decision.constant += factor,
                Some(Factor::Dot(u, v)) if is_point(u) && is_point(v) && matches!(kernel, Kernel::Rbf { .. }) => {
                    decision.constant += factor
                }
                Some(Factor::Dot(u, v)) => {
                    let symbol = if is_point(u) { v.as_symbol() } else { u.as_symbol().filter(|_| is_point(v)) };
                    let vector = symbol.and_then(|own| machine.vectors.get(&*own.name)).ok_or_else(other)?;
                    vector.entries.iter().for_each(|&(j, c)| *decision.entries.entry(j).or_default() += factor * c);
                }
                _ => return Err(other()),
            }
        }
        Ok(decision)
    }

    /// Rewrites a linear function of scaled features as one of the features themselves. Scaling is affine in each
    /// feature, so a row of zeros and a row of ones reveal it.
    fn unscale(&self, input: &str, decision: &mut Decision) -> Result<()> {
        let (width, used) = (self.recipe().width(input).unwrap_or(0), decision.entries.len());
        let indices = decision.entries.keys().copied().collect();
        let rows =
            SparseRows::try_new((2, width), vec![0, 0, used], indices, vec![1.0; used]).map_err(|own| cannot(own.3))?;
        let probe = self.recipe().source([(input.into(), Column::Features(Points::Sparse(rows)))].into())?;
        let Some(Column::Features(scaled)) =
            self.recipe().apply_owned(probe).ok().and_then(|mut own| own.columns.remove(input))
        else {
            return Err(cannot("it has no one-hot columns"));
        };
        for (&j, weight) in &mut decision.entries {
            let [zero, one] = [0, 1].map(|row| scaled.row(row).get(j as usize));
            decision.constant += *weight * zero;
            *weight *= one - zero;
        }
        Ok(())
    }

    fn supports(&self, input: &str, decisions: &[Decision]) -> Vec<Support> {
        let (space, first) = (&self.spaces()[input], u64::from(self.recipe().first_index(input)));
        if space.kernel == Kernel::Linear {
            let features =
                |own: &Decision| own.entries.iter().map(|(&j, &value)| (u64::from(j) + first, value)).collect();
            return decisions
                .iter()
                .enumerate()
                .map(|(at, own)| Support { features: features(own), uses: vec![(at, 1.0)] })
                .collect();
        }
        let mut uses = BTreeMap::<u32, Vec<_>>::new();
        for (at, decision) in decisions.iter().enumerate() {
            decision
                .entries
                .iter()
                .for_each(|(&row, &coefficient)| uses.entry(row).or_default().push((at, coefficient)));
        }
        let features = |row: u32| match space.kernel {
            Kernel::Precomputed => vec![(0, f64::from(row) + 1.0)],
            _ => {
                let entries = space.support.row(row as usize).entries().filter(|own| own.1 != 0.0);
                entries.map(|(j, value)| (j as u64 + first, value)).collect()
            }
        };
        uses.into_iter().map(|(row, uses)| Support { features: features(row), uses }).collect()
    }

    /// The rest of a classifier's file. LIBSVM counts the earlier class of a pair as positive, so the classes go in
    /// falling order. A vector is listed under a class that is in every pair that uses it.
    fn classifier_lines(&self, numbers: &[i32], decisions: &[Decision], supports: &[Support]) -> String {
        let last = numbers.len() - 1;
        let place =
            |at: usize| self.machines()[at].pair.map_or([0, 1], |own| [own.1, own.0].map(|code| last - code as usize));
        let mut order: Vec<_> = (0..decisions.len()).collect();
        order.sort_by_key(|&at| place(at));
        let mut lines = vec![Vec::new(); numbers.len()];
        for support in supports {
            let [first, second] = place(support.uses[0].0);
            let class = if support.uses.iter().all(|own| place(own.0).contains(&first)) { first } else { second };
            let mut coefficients = vec![0.0; last];
            for &(at, coefficient) in &support.uses {
                let [i, j] = place(at);
                coefficients[if class == i { j - 1 } else { i }] = coefficient;
            }
            lines[class].push(support.line(&coefficients));
        }
        let mut text =
            line("rho", order.iter().map(|&at| -decisions[at].constant)) + &line("label", numbers.iter().rev());
        if self.is_calibrated() {
            text += &line("probA", order.iter().map(|&at| -self.stored.sigmoids[at].slope));
            text += &line("probB", order.iter().map(|&at| -self.stored.sigmoids[at].offset));
        }
        text + &line("nr_sv", lines.iter().map(Vec::len)) + "SV\n" + &lines.concat().concat()
    }

    /// A model file that LIBSVM's `svm-predict` reads, or why there can be none.
    pub fn to_libsvm(&self) -> Result<Export> {
        let (expr, needs) = (self.expression(None)?, self.needs(None)?);
        let Some((input, space)) =
            needs.first().filter(|_| needs.len() == 1).and_then(|own| self.spaces().get_key_value(*own))
        else {
            return Err(cannot(format!(
                "it predicts from one `features` input, and this model needs: {}",
                needs.join(", ")
            )));
        };
        let kernel = kernel_lines(space.kernel)?;
        let mut decisions =
            self.machines().iter().map(|own| self.decision(expr, own, space.kernel)).collect::<Result<Vec<_>>>()?;
        match (self.recipe().is_identity(input), space.kernel) {
            (true, _) => {}
            (false, Kernel::Linear) => decisions.iter_mut().try_for_each(|own| self.unscale(input, own))?,
            (false, _) => {
                return Err(cannot(
                    "it has no place for `--scale` or `--one-hot`; prepare the data first, and fit that",
                ));
            }
        }
        let (supports, mut remarks) = (self.supports(input, &decisions), Vec::new());
        let (kind, count, rest) = match self.classes().filter(|_| self.classifies() || decisions.len() > 1) {
            Some(classes) => {
                let (numbers, key) = label_numbers(classes)?;
                remarks.extend(key);
                remarks.extend(
                    (classes.len() > 2)
                        .then(|| "where votes tie, LIBSVM takes the last class, not the most confident".into()),
                );
                ("c_svc", classes.len(), self.classifier_lines(&numbers, &decisions, &supports))
            }
            None => {
                let lines: String = supports.iter().map(|own| own.line(&[own.uses[0].1])).collect();
                let kind = if self.classifies() { "one_class" } else { "epsilon_svr" };
                (kind, 2, format!("rho {:?}\nSV\n{lines}", -decisions[0].constant))
            }
        };
        let text =
            format!("svm_type {kind}\nkernel_type {kernel}\nnr_class {count}\ntotal_sv {}\n{rest}", supports.len());
        Ok(Export { text, remarks })
    }
}
