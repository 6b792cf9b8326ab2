//! The standard form in other solvers' file formats.

use crate::StandardForm;
use crate::solve::clarabel_matrix;
use clarabel::solver::SupportedConeT as Cone;
use serde_json::json;
use std::fmt::Write;

/// A section of a CBF file: its keyword, its first line and its entries.
fn section(text: &mut String, keyword: &str, head: &str, entries: &[String]) {
    if !entries.is_empty() {
        let _ = write!(text, "\n{keyword}\n{head}{}\n{}\n", entries.len(), entries.join("\n"));
    }
}

/// The order in which CBF lists the rows, its line for each cone, and the exponents of the power cones.
fn cbf_cones(all: &[Cone<f64>]) -> (Vec<usize>, Vec<String>, Vec<f64>) {
    let (mut order, mut cones, mut powers) = (Vec::new(), Vec::new(), Vec::new());
    for cone in all {
        let (name, length) = match *cone {
            Cone::ZeroConeT(length) => ("L=".into(), length),
            Cone::NonnegativeConeT(length) => ("L+".into(), length),
            Cone::SecondOrderConeT(length) => ("Q".into(), length),
            Cone::PowerConeT(share) => {
                let at = powers.iter().position(|own| *own == share).unwrap_or(powers.len());
                powers.extend((at == powers.len()).then_some(share));
                (format!("@{at}:POW"), 3)
            }
            _ => ("EXP".into(), 3),
        };
        // CBF lists the entries of the exponential cone in the reverse of Clarabel's order.
        let start = order.len();
        order.extend((0..length).map(|k| start + if name == "EXP" { 2 - k } else { k }));
        cones.extend((length > 0).then(|| format!("{name} {length}")));
    }
    (order, cones, powers)
}

/// A name as it can stand in a CBF comment: short, and in ASCII.
fn plain(name: &str) -> String {
    let escaped =
        |own: char| if own.is_ascii_graphic() || own == ' ' { own.into() } else { own.escape_unicode().to_string() };
    name.chars().take(200).map(escaped).collect()
}

impl StandardForm {
    /// The sizes of its matrices and the number of cones of each kind.
    pub fn outline(&self) -> String {
        let mut counts = std::collections::BTreeMap::new();
        for cone in &self.cones {
            let (kind, count) = match *cone {
                Cone::ZeroConeT(length) => ("equalities", length),
                Cone::NonnegativeConeT(length) => ("inequalities", length),
                Cone::SecondOrderConeT(_) => ("second-order cones", 1),
                Cone::PowerConeT(_) => ("power cones", 1),
                _ => ("exponential cones", 1),
            };
            *counts.entry(kind).or_insert(0) += count;
        }
        let cones: Vec<_> =
            counts.iter().filter(|own| *own.1 > 0).map(|(kind, count)| format!("{kind}: {count}")).collect();
        let (rows, columns) = self.a.shape();
        format!(
            "A is {rows} × {columns} with {} entries, and P has {}; {}\n",
            self.a.nnz(),
            self.p.nnz(),
            cones.join(", ")
        )
    }

    /// The JSON that Clarabel loads, with the objective's constant and the given names of rows and columns beside it.
    pub fn to_clarabel(&self, rows: &[String], columns: &[String], maximizes: bool) -> String {
        let (p, a) = (clarabel_matrix(&self.p, 1.0), clarabel_matrix(&self.a, 1.0));
        let source = json!({ "constant": self.constant, "negated": maximizes, "rows": rows, "columns": columns });
        json!({ "P": p, "q": self.q, "A": a, "b": self.b, "cones": self.cones, "source": source }).to_string() + "\n"
    }

    /// The Conic Benchmark Format, version 3, with the names in comments. It has no quadratic objective, so P must be
    /// empty.
    pub fn to_cbf(&self, rows: &[String], columns: &[String], maximizes: bool) -> String {
        let (order, cones, powers) = cbf_cones(&self.cones);
        let sign = if maximizes { -1.0 } else { 1.0 };
        let mut text = String::new();
        text.extend(columns.iter().enumerate().map(|(at, name)| format!("# variable {at}: {}\n", plain(name))));
        text.extend(order.iter().enumerate().map(|(at, &row)| format!("# constraint {at}: {}\n", plain(&rows[row]))));
        text += "VER\n3\n";
        if !powers.is_empty() {
            let _ = writeln!(text, "\nPOWCONES\n{} {}", powers.len(), 2 * powers.len());
            text.extend(powers.iter().map(|share| format!("2\n{share:?}\n{:?}\n", 1.0 - share)));
        }
        let _ = writeln!(text, "\nOBJSENSE\n{}", if maximizes { "MAX" } else { "MIN" });
        section(&mut text, "VAR", &format!("{} ", self.q.len()), &[format!("F {}", self.q.len())]);
        section(&mut text, "CON", &format!("{} ", self.b.len()), &cones);
        let nonzero = |values: &[f64], at: &dyn Fn(usize) -> usize, sign: f64| -> Vec<_> {
            values
                .iter()
                .enumerate()
                .filter(|own| *own.1 != 0.0)
                .map(|(k, value)| format!("{} {:?}", at(k), sign * value))
                .collect()
        };
        section(&mut text, "OBJACOORD", "", &nonzero(&self.q, &|k| k, sign));
        let _ = writeln!(text, "\nOBJBCOORD\n{:?}", sign * self.constant);
        let entries: Vec<_> = self
            .a
            .iter()
            .filter(|own| *own.0 != 0.0)
            .map(|(value, (i, j))| format!("{} {j} {:?}", order[i], -value))
            .collect();
        section(&mut text, "ACOORD", "", &entries);
        section(&mut text, "BCOORD", "", &nonzero(&self.b, &|k| order[k], 1.0));
        text
    }
}
