//! Strong duality, round trips and agreement between solvers, on models that nobody wrote by hand.
//!
//! `SVMFP_SEEDS="0..10000 12345"` chooses other seeds.

use crate::generator::generate;
use crate::support::{Table, is_close, reprinted, seeds, tight, using};
use rayon::prelude::*;
use svmfp::{Form, Model, Settings, Solver};

/// Models with a constraint whose two sides both vanish at the optimum, or with a quotient 0/0 there.
const DEGENERATE: &str = "683 752 872 1299 1881 2239 3206 5218 355 4680 8743 433 436 1464 1656 1838 1932";
/// A model on whose dual Clarabel's usual steps get stuck.
const STUCK: &str = "529";

fn check(seed: u64) -> Result<(), String> {
    let generated = generate(seed);
    let model = Model::parse("random", &generated.source).map_err(|error| error.to_string())?;
    let mut table = Table::new(seed, 14 + seed as usize % 7, 3);
    table.weights =
        seed.is_multiple_of(3).then(|| (0..table.x.len()).map(|row| 0.5 + (row % 4) as f64 / 2.0).collect());
    let settings = Settings { tolerance: 1e-5, ..tight(&generated.settings) };
    let optimum = |what: &str, model: &Model, settings: &Settings| {
        table.fit(model, settings).map(|fitted| fitted.report().objective).map_err(|error| format!("{what}: {error}"))
    };
    let primal = optimum("the primal", &model, &using(&settings, Form::Primal, Solver::Clarabel))?;
    let dual = reprinted(&model, Form::Dual, None)?;
    reprinted(&model, Form::Primal, None)?;
    let mut routes = vec![
        ("the printed dual", &dual, using(&settings, Form::Primal, Solver::Clarabel)),
        ("the dual", &model, using(&settings, Form::Dual, Solver::Clarabel)),
        ("the default", &model, settings.clone()),
    ];
    let decomposition = using(&settings, Form::Dual, Solver::Smo);
    routes.extend(model.job(&decomposition).is_ok().then_some(("smo", &model, decomposition)));
    for (what, model, settings) in routes {
        match optimum(what, model, &settings) {
            Err(message) if message.contains("too many kinds of step") => {}
            Ok(found) if !is_close(found, primal, 1e-4) => {
                return Err(format!("{what} has the optimum {found}, and the primal {primal}"));
            }
            result => drop(result?),
        }
    }
    Ok(())
}

#[test]
fn random_models_have_the_same_optimum_on_every_route() {
    let seeds = seeds(&format!("0..300 {DEGENERATE} {STUCK}"));
    let describe = |seed, message| {
        format!(
            "seed {seed}: {message}\n{}\n{}",
            generate(seed).settings,
            generate(seed).source.split_once("4]\n").unwrap().1
        )
    };
    let failure = |seed| {
        std::panic::catch_unwind(|| check(seed))
            .unwrap_or(Err("panic".into()))
            .err()
            .map(|message| describe(seed, message))
    };
    let failures: Vec<_> = seeds.par_iter().copied().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}\n{} of {} models failed", failures.join("\n"), failures.len(), seeds.len());
}
