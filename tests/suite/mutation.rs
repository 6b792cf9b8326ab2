//! Models with random edits: none may panic, and one that is accepted has a dual that parses and has the same optimum.
//! Its fitted files must load.
//!
//! `SVMFP_MUTANTS=100000` tries more.

use crate::generator::generate;
use crate::support::{Table, is_close};
use rayon::prelude::*;
use svmfp::{CATALOGUE, Form, Format, Model, Settings, Solver};

const WORDS: &str = "0 1 2 0.5 -1 n i j b w C x[i] y[i] w[j] x[i][j] f[i] + - * / ^ ( ) , <= >= == sum pos abs max min sqrt log exp norm sqnorm norm1 norminf dot where";

fn tokens(line: &str) -> Vec<String> {
    let mut tokens: Vec<String> = Vec::new();
    let is_word = |symbol: char| symbol.is_alphanumeric() || "_.[]<>=".contains(symbol);
    for symbol in line.chars() {
        match tokens.last_mut() {
            Some(last) if is_word(symbol) && last.chars().all(is_word) => last.push(symbol),
            _ => tokens.push(symbol.into()),
        }
    }
    tokens
}

fn mutant(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let source =
        if random.u32(..4) == 0 { generate(seed).source } else { CATALOGUE[random.usize(..CATALOGUE.len())].1.into() };
    let (head, body) = source.split_at(source.find("var ").unwrap());
    let (mut tokens, words): (_, Vec<_>) = (tokens(body), WORDS.split(' ').collect());
    for _ in 0..random.usize(1..3) {
        let places: Vec<_> = (0..tokens.len()).filter(|&at| !tokens[at].trim().is_empty()).collect();
        let [at, other] = [0; 2].map(|_| places[random.usize(..places.len())]);
        let word = words[random.usize(..words.len())];
        tokens[at] = match random.u32(..6) {
            0 => tokens[other].clone(),
            1 => format!("{word}({})", tokens[at]),
            2 => format!("({} {} {word})", tokens[at], ["+", "-", "*", "/", "^"][random.usize(..5)]),
            3 => String::new(),
            _ => word.into(),
        };
    }
    head.to_string() + &tokens.concat()
}

fn check(source: &str) -> Result<(), String> {
    let Ok(model) = Model::parse("mutant", source) else { return Ok(()) };
    model.overview().map_err(|error| error.to_string())?;
    for form in Form::ALL {
        let _ = [Format::Text, Format::Latex].map(|format| model.compile(form, None, format, true));
    }
    let (table, settings) = (Table::new(1, 12, 2), Settings::default());
    let solve = |model: &Model, form| {
        table.fit(
            model,
            &Settings {
                form,
                solver: if form.is_some() { Solver::Clarabel } else { Solver::Auto },
                ..settings.clone()
            },
        )
    };
    let printed = model.compile(Form::Dual, None, Format::Fp, false).ok();
    let dual = printed.map(|text| Model::parse("dual", &text)).transpose().map_err(|error| error.to_string())?;
    let results = [
        Some((&model, None)),
        Some((&model, Some(Form::Primal))),
        dual.as_ref().map(|dual| (dual, Some(Form::Primal))),
    ];
    let optima: Vec<_> = results
        .into_iter()
        .flatten()
        .filter_map(|(model, form)| solve(model, form).ok())
        .map(|fitted| svmfp::Fitted::from_bytes(&fitted.to_bytes()).unwrap().report().objective)
        .collect();
    match optima.iter().all(|own| is_close(*own, optima[0], 5e-3) || (own - optima[0]).abs() < 1e-5) {
        true => Ok(()),
        false => Err(format!("the optima {optima:?} differ")),
    }
}

#[test]
fn no_mutant_panics_or_gets_a_wrong_dual() {
    let count = std::env::var("SVMFP_MUTANTS").map_or(5000, |count| count.parse().unwrap());
    let failure = |source: String| {
        std::panic::catch_unwind(|| check(&source))
            .unwrap_or(Err("panic".into()))
            .err()
            .map(|message| format!("FAULT {message}\n{}", &source[source.find("var ").unwrap_or(0)..]))
    };
    let failures: Vec<_> = (0..count).into_par_iter().map(mutant).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}\n{} mutants failed", failures.join("\n"), failures.len());
}
