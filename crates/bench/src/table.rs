//! Measurements as Markdown.

use crate::workloads::{Group, Target};
use std::fmt::{self, Display};

/// A quotient of two times.
#[derive(Clone, Copy)]
pub struct Ratio {
    pub value: f64,
    /// Whether the true ratio is larger, because a peer was stopped.
    pub lower_bound: bool,
}

impl Ratio {
    pub fn exact(value: f64) -> Self {
        Ratio { value, lower_bound: false }
    }
}

impl Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}x", if self.lower_bound { "≥ " } else { "" }, digits(self.value, 3))
    }
}

/// One row of a table: cells and ratios by heading, and what was found wrong.
#[derive(Default)]
pub struct Line {
    name: String,
    cells: Vec<(String, String)>,
    ratios: Vec<(String, Ratio)>,
    faults: Vec<String>,
}

impl Line {
    pub fn new(name: &str) -> Self {
        let mut line = Line { name: name.into(), ..Line::default() };
        line.cell("Workload", name);
        line
    }

    pub fn failed(name: &str, fault: impl Display) -> Self {
        Line { faults: vec![fault.to_string()], ..Line::new(name) }
    }

    pub fn is_right(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn cell(&mut self, heading: &str, value: impl Display) {
        self.cells.push((heading.into(), value.to_string()));
    }

    pub fn seconds(&mut self, heading: &str, seconds: f64) {
        self.cell(heading, format!("{} s", digits(seconds, 3)));
    }

    pub fn megabytes(&mut self, heading: &str, bytes: u64) {
        self.cell(heading, format!("{:.0} MB", bytes as f64 / 1e6));
    }

    /// Adds a ratio that is held against the group's target.
    pub fn ratio(&mut self, heading: &str, ratio: Ratio) {
        self.cell(heading, ratio);
        self.ratios.push((heading.into(), ratio));
    }

    /// Records a fault unless `ours` is within a relative tolerance of `reference`.
    pub fn agree(&mut self, what: &str, ours: f64, reference: f64, tolerance: f64) {
        let close = (ours - reference).abs() <= tolerance * reference.abs();
        if !close {
            self.faults.push(format!("{ours} differs from {what}, {reference}"));
        }
    }

    /// Shows our figure beside the peer's, with which it must agree.
    pub fn pair(&mut self, what: &str, ours: f64, peer: Option<f64>, tolerance: f64) {
        self.cell(&format!("Our {what}"), digits(ours, 6));
        if let Some(peer) = peer {
            self.cell(&format!("Peer's {what}"), digits(peer, 6));
            self.agree(&format!("the peer's {what}"), ours, peer, tolerance);
        }
    }
}

/// A number with at least `count` significant digits and no exponent.
pub fn digits(value: f64, count: i32) -> String {
    let magnitude = if value.is_normal() { value.abs().log10().floor() as i32 } else { 0 };
    format!("{value:.*}", (count - 1 - magnitude).max(0) as usize)
}

/// A group's section: its table, its ratios against the target, and its faults.
pub fn render(group: &Group, lines: &[Line]) -> String {
    let mut text = format!("## {}\n\n{}\n\n", group.title, group.note);
    if lines.is_empty() {
        return text + "Skipped.\n";
    }
    let columns = headings(lines.iter().flat_map(|line| &line.cells));
    text += &format!("| {} |\n|{}\n", columns.join(" | "), "---|".repeat(columns.len()));
    for line in lines {
        let cells: Vec<_> =
            columns.iter().map(|column| under(&line.cells, column).map_or("", String::as_str)).collect();
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text += "\n";
    for heading in headings(lines.iter().flat_map(|line| &line.ratios)) {
        let ratios: Vec<_> = lines.iter().filter_map(|line| under(&line.ratios, heading).copied()).collect();
        text += &format!("- {heading}: {}.\n", summary(&ratios, group.target));
    }
    for line in lines {
        text.extend(line.faults.iter().map(|fault| format!("- **Failed**, {}: {fault}\n", line.name)));
    }
    text
}

/// The distinct headings, in order of appearance.
fn headings<'a, T: 'a>(entries: impl Iterator<Item = &'a (String, T)>) -> Vec<&'a str> {
    let mut headings = Vec::new();
    for (heading, _) in entries {
        if !headings.contains(&heading.as_str()) {
            headings.push(heading.as_str());
        }
    }
    headings
}

fn under<'a, T>(entries: &'a [(String, T)], heading: &str) -> Option<&'a T> {
    entries.iter().find(|entry| entry.0 == heading).map(|entry| &entry.1)
}

/// The geometric mean and the worst of some ratios, each against its target.
fn summary(ratios: &[Ratio], target: Target) -> String {
    let mean = Ratio {
        value: (ratios.iter().map(|ratio| ratio.value.ln()).sum::<f64>() / ratios.len() as f64).exp(),
        lower_bound: ratios.iter().any(|ratio| ratio.lower_bound),
    };
    let mut sorted = ratios.to_vec();
    sorted.sort_by(|a, b| a.value.total_cmp(&b.value));
    let worst = match target.most {
        Some(most) => {
            let largest = sorted[sorted.len() - 1];
            format!("maximum {largest} (target at most {most}x: {})", verdict(largest.value <= most, largest))
        }
        None => format!("minimum {}", at_least(sorted[0], target.least)),
    };
    format!("geometric mean {}, {worst}", at_least(mean, target.mean))
}

fn at_least(ratio: Ratio, target: Option<f64>) -> String {
    match target {
        Some(target) => format!("{ratio} (target {target}x: {})", verdict(ratio.value >= target, ratio)),
        None => ratio.to_string(),
    }
}

fn verdict(met: bool, ratio: Ratio) -> &'static str {
    match (met, ratio.lower_bound) {
        (true, _) => "met",
        (false, true) => "undecided, raise `--cap`",
        (false, false) => "**missed**",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_peer_makes_the_mean_a_lower_bound() {
        let ratios = [Ratio::exact(2.0), Ratio { value: 8.0, lower_bound: true }];
        assert_eq!(
            summary(&ratios, Target { mean: Some(6.0), least: Some(3.0), most: None }),
            "geometric mean ≥ 4.00x (target 6x: undecided, raise `--cap`), minimum 2.00x (target 3x: **missed**)"
        );
    }

    #[test]
    fn a_cost_is_held_against_its_maximum() {
        assert_eq!(
            summary(&[Ratio::exact(3.0), Ratio::exact(0.75)], Target { most: Some(2.0), ..Target::default() }),
            "geometric mean 1.50x, maximum 3.00x (target at most 2x: **missed**)"
        );
    }

    #[test]
    fn a_wrong_or_undefined_objective_is_a_fault() {
        for (ours, right) in [(100.1, true), (101.0, false), (f64::NAN, false)] {
            let mut line = Line::new("row");
            line.pair("objective", ours, Some(100.0), 2e-3);
            assert_eq!(line.is_right(), right, "{ours}");
        }
    }
}
