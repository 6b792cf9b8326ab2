//! Greek names, generated names and spelling suggestions.

use crate::Name;
use std::collections::BTreeSet;

#[rustfmt::skip]
const GREEK: [(&str, &str); 34] = [
    ("alpha", "α"), ("beta", "β"), ("gamma", "γ"), ("delta", "δ"), ("epsilon", "ε"), ("zeta", "ζ"), ("eta", "η"),
    ("theta", "θ"), ("iota", "ι"), ("kappa", "κ"), ("lambda", "λ"), ("mu", "μ"), ("nu", "ν"), ("xi", "ξ"), ("pi", "π"),
    ("rho", "ρ"), ("sigma", "σ"), ("tau", "τ"), ("upsilon", "υ"), ("phi", "φ"), ("chi", "χ"), ("psi", "ψ"),
    ("omega", "ω"), ("Gamma", "Γ"), ("Delta", "Δ"), ("Theta", "Θ"), ("Lambda", "Λ"), ("Xi", "Ξ"), ("Pi", "Π"),
    ("Sigma", "Σ"), ("Upsilon", "Υ"), ("Phi", "Φ"), ("Psi", "Ψ"), ("Omega", "Ω"),
];

/// The spelling and the letter of a Greek name given either way.
pub fn greek(name: &str) -> Option<(&'static str, &'static str)> {
    GREEK.into_iter().find(|(spelled, letter)| *spelled == name || *letter == name)
}

/// Whether two names print alike.
pub fn same(first: &str, second: &str) -> bool {
    first == second || greek(first).is_some_and(|own| Some(own) == greek(second))
}

/// A name for internal use.
pub fn hidden(family: &str, number: usize) -> Name {
    format!("#{family}{number:04}").into()
}

/// Whether a name was made for internal use. No model can spell such a name.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('#')
}

/// The candidate that `name` is most likely a misspelling of.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |candidate: &str| match same(name, candidate) {
        true => 0,
        false => strsim::damerau_levenshtein(&name.to_lowercase(), &candidate.to_lowercase()),
    };
    let near = |(distance, candidate): &(usize, &str)| {
        *distance <= name.chars().count().max(candidate.len()).div_ceil(3).min(name.chars().count() - 1)
    };
    candidates
        .into_iter()
        .map(|candidate| (distance(candidate), candidate))
        .filter(|_| !name.is_empty())
        .filter(near)
        .min()
        .map(|best| best.1)
}

/// Hands out names that collide with none in use.
#[derive(Clone, Debug, Default)]
pub struct Namer(pub BTreeSet<Name>);

impl Namer {
    fn is_free(&self, name: &str) -> bool {
        let spellings = greek(name).map_or([name, name], |(spelled, letter)| [spelled, letter]);
        spellings.iter().all(|spelling| !self.0.contains(*spelling))
    }

    /// The first free one of the wishes, or else the first wish with a suffix.
    pub fn fresh(&mut self, wishes: &[&str]) -> Name {
        let suffixed = (2..).map(|suffix| format!("{}_{suffix}", wishes[0]));
        let mut candidates = wishes.iter().map(|wish| wish.to_string()).chain(suffixed);
        let name = Name::from(candidates.find(|name| self.is_free(name)).unwrap_or_default());
        self.0.insert(name.clone());
        name
    }

    /// A name for internal use.
    pub fn hidden(&mut self) -> Name {
        self.fresh(&[&hidden("", self.0.len())])
    }
}
