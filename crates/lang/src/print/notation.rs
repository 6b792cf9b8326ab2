//! The pieces in which plain text and LaTeX differ.

use crate::{Comparison, Name, names};
use std::collections::BTreeSet;

/// A way to write mathematics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// Unicode text for a terminal.
    Text,
    /// LaTeX that needs only amsmath.
    Latex,
}

/// Text that LaTeX prints as it stands, with Greek letters set as mathematics.
pub fn escape_latex(text: &str) -> String {
    let escape = |symbol: char| match (symbol, names::greek(symbol.encode_utf8(&mut [0; 4]))) {
        (_, Some((spelled, _))) => format!("\\ensuremath{{\\{spelled}}}"),
        ('\\', _) => "\\textbackslash{}".into(),
        ('^', _) => "\\textasciicircum{}".into(),
        ('~', _) => "\\textasciitilde{}".into(),
        ('<' | '>' | '|', _) => format!("\\ensuremath{{{symbol}}}"),
        ('&' | '%' | '$' | '#' | '_' | '{' | '}', _) => format!("\\{symbol}"),
        _ => symbol.to_string(),
    };
    text.chars().map(escape).collect()
}

impl Notation {
    /// The text or the LaTeX.
    pub fn pick<T>(self, text: T, latex: T) -> T {
        if self == Notation::Text { text } else { latex }
    }

    pub(super) fn comparison(self, comparison: Comparison) -> &'static str {
        self.pick(["<", "≤", "=", "≠", "≥", ">"], ["<", "\\le", "=", "\\ne", "\\ge", ">"])[comparison as usize]
    }

    /// Brackets that, in LaTeX, grow only around something tall.
    pub(super) fn fence(self, text: [&str; 2], latex: [&str; 2], inside: &str) -> String {
        let tall = ["\\frac", "\\sum", "\\sqrt"].iter().any(|command| inside.contains(command));
        let gap = |fence: &str| if fence.ends_with(char::is_alphabetic) { " " } else { "" };
        match self {
            Notation::Text => format!("{}{inside}{}", text[0], text[1]),
            Notation::Latex if tall => format!("\\left{} {inside} \\right{}", latex[0], latex[1]),
            Notation::Latex => format!("{}{}{inside}{}{}", latex[0], gap(latex[0]), gap(latex[1]), latex[1]),
        }
    }

    pub(super) fn brackets(self, inside: &str) -> String {
        self.fence(["(", ")"], ["(", ")"], inside)
    }

    /// A name with its indices. In LaTeX, `ws` is w* where `w` is declared too, and `u_2` or `u2` has a subscript.
    pub(super) fn name(self, name: &str, indices: &[&str], declared: &BTreeSet<Name>) -> String {
        let is_letter = |stem: &str| stem.chars().count() == 1 || names::greek(stem).is_some();
        let digits = name.trim_end_matches(|symbol: char| symbol.is_ascii_digit()).len();
        let (stem, suffix) = name.split_once('_').unwrap_or(name.split_at(digits));
        let (stem, suffix) = if is_letter(stem) { (stem, suffix) } else { (name, "") };
        if self == Notation::Text {
            let letter = names::greek(stem).map_or(stem, |greek| greek.1);
            return indices.iter().fold(name.replacen(stem, letter, 1), |text, index| format!("{text}[{index}]"));
        }
        let starred = name.strip_suffix('s').filter(|base| is_letter(base) && declared.contains(*base));
        let starred = starred.or((suffix == "star").then_some(stem));
        let word = |word: &str| match names::greek(word) {
            Some((spelled, _)) => format!("\\{spelled}"),
            None if word.len() == 1 && word != "_" || word.chars().all(|symbol| symbol.is_ascii_digit()) => word.into(),
            None if word.chars().all(|symbol| symbol.is_ascii_alphanumeric()) => format!("\\mathit{{{word}}}"),
            None => format!("\\textit{{{}}}", escape_latex(word)),
        };
        let below: Vec<_> = [suffix]
            .iter()
            .filter(|own| !own.is_empty() && starred.is_none())
            .chain(indices)
            .map(|own| word(own))
            .collect();
        let below = if below.is_empty() {
            String::new()
        } else {
            format!("_{{{}}}", below.join(if suffix.is_empty() { "" } else { "," }))
        };
        format!("{}{}{below}", word(starred.unwrap_or(stem)), if starred.is_some() { "^{*}" } else { "" })
    }
}

/// Roughly how many characters wide a piece of LaTeX is set.
fn width(latex: &str) -> usize {
    let plain = |piece: &str| {
        piece.trim_start_matches(char::is_alphabetic).chars().filter(|own| !"{}^_ ".contains(*own)).count()
    };
    let commands = latex.split('\\').skip(1).map(|piece| {
        plain(piece) + usize::from(!["left", "right", "frac", "math"].iter().any(|own| piece.starts_with(own)))
    });
    commands.sum::<usize>()
        + latex.split('\\').next().map_or(0, |first| first.chars().filter(|own| !"{}^_ ".contains(*own)).count())
}

/// The terms of a formula, cut at the signs outside all brackets, or else outside all but square ones.
fn terms(formula: &str, within_square: bool) -> Vec<String> {
    let (mut terms, mut depth) = (vec![String::new()], 0);
    for word in formula.split(' ') {
        if depth == 0 && matches!(word, "+" | "-") {
            terms.push(String::new());
        }
        let count = |marks: &[&str]| {
            marks[usize::from(within_square)..].iter().map(|mark| word.matches(mark).count() as i64).sum::<i64>()
        };
        depth += count(&["[", "{", "(", "\\langle", "\\lVert", "\\lvert"])
            - count(&["]", "}", ")", "\\rangle", "\\rVert", "\\rvert"]);
        terms.last_mut().into_iter().for_each(|term| *term += &format!("{word} "));
    }
    terms
}

/// Breaks a long formula inside an `aligned` environment at its outermost signs, and a term that is still too long inside
/// its square brackets, which then get a fixed size.
pub fn break_latex(formula: &str) -> String {
    const LINE: usize = 62;
    let parts = |term: String| match width(&term) > LINE {
        true => terms(&term.trim_end().replace("\\left[", "\\Bigl[").replace("\\right]", "\\Bigr]"), true),
        false => vec![term],
    };
    let terms = terms(formula, false).into_iter().flat_map(parts);
    let mut lines: Vec<String> = Vec::new();
    for term in terms {
        match lines.last_mut().filter(|line| width(line) + width(&term) <= LINE || width(line) < 8) {
            Some(line) => *line += &term,
            None => lines.push(term),
        }
    }
    lines.join("\\\\\n  & \\quad ").trim_end().into()
}
