//! One harness for every form of every model: the snapshot holds, the printed `.fp` reads back as the same problem,
//! and all forms and solvers reach the same optimum and the same predictions.

use crate::support::{Table, is_close, path, reprinted, tight, using};
use rayon::prelude::*;
use svmfp::{CATALOGUE, Fitted, Form, Format, Model, Settings, Solver};

fn examples() -> Vec<Model> {
    let mut files: Vec<_> =
        std::fs::read_dir(path("models/examples")).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files.iter().map(|file| Model::load(file).unwrap()).collect()
}

fn catalogue() -> Vec<Model> {
    CATALOGUE.iter().map(|(name, _)| Model::load(name).unwrap()).collect()
}

fn printed(model: &Model, forms: &[Form], over: Option<&str>) -> String {
    let one =
        |form: &Form| model.compile(*form, over, Format::Text, false).unwrap_or_else(|error| format!("{error}\n"));
    forms.iter().map(one).collect::<Vec<_>>().join("\n────────\n")
}

#[test]
fn the_catalogue_is_the_models_folder() {
    let files = std::fs::read_dir(path("models")).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = files
        .filter(|file| file.is_file())
        .map(|file| file.file_stem().unwrap().to_str().unwrap().to_string())
        .collect();
    names.sort();
    assert_eq!(names, CATALOGUE.iter().map(|own| own.0).collect::<Vec<_>>());
}

#[test]
fn every_form_has_its_snapshot() {
    for model in catalogue() {
        insta::assert_snapshot!(model.name(), printed(&model, &Form::ALL, None), model.source());
    }
    for model in examples() {
        insta::assert_snapshot!(model.name(), printed(&model, &[Form::Dual], None), model.source());
    }
    insta::assert_snapshot!(
        "svr_over_epsilon",
        printed(&Model::load("svr").unwrap(), &[Form::Normalized, Form::Nu, Form::Mu], Some("epsilon"))
    );
}

#[test]
fn derivations_have_their_snapshots() {
    let compile = |name: &str, form, format| Model::load(name).unwrap().compile(form, None, format, true).unwrap();
    insta::assert_snapshot!("explain_svm_plus", compile("svm_plus", Form::Nu, Format::Text));
    insta::assert_snapshot!("explain_max_margin", compile("max_margin", Form::Transformed, Format::Text));
    insta::assert_snapshot!("latex_svm_plus", compile("svm_plus", Form::Nu, Format::Latex));
    insta::assert_snapshot!(
        "fp_svm_plus",
        Model::load("svm_plus").unwrap().compile(Form::Nu, None, Format::Fp, false).unwrap()
    );
    let json: serde_json::Value = serde_json::from_str(&compile("c_svm", Form::Nu, Format::Json)).unwrap();
    assert_eq!(json["trade"], serde_json::json!({ "old": "C", "new": "nu" }));
    assert_eq!(json["problem"]["objective"]["fp"], "sqnorm(sum(i, alpha[i] * y[i] * x[i])) / 2");
    assert_eq!(json["steps"][0]["rule"], "Lagrangian");
}

/// Solves one form with one solver, at the parameter that is equivalent to the reference solution.
fn agrees(model: &Model, table: &Table, reference: &Fitted, settings: &Settings) -> Result<(), String> {
    let (form, wanted) = (settings.form.unwrap(), reference.report());
    let trade = model.derive(form, settings.over.as_deref()).unwrap().trade;
    let settings = trade
        .iter()
        .fold(settings.clone(), |settings, (_, new)| settings.with(new, wanted.parameters[new.trim_end_matches("_2")]));
    // Where the rest of the objective is piecewise linear, one ν covers a whole interval of the parameter.
    let is_flat = matches!(form, Form::Nu | Form::Mu)
        && !model.compile(form, settings.over.as_deref(), Format::Text, false).unwrap().contains("quadratic");
    let (Ok(job), false) = (model.job(&settings), is_flat) else { return Ok(()) };
    let fitted = match job.fit(table.source(model)) {
        Err(error) if error.to_string().contains("too many kinds of step") => return Ok(()),
        result => result.map_err(|error| error.to_string())?,
    };
    let found = fitted.report();
    let same_parameter =
        trade.iter().all(|(old, _)| is_close(found.parameters[&**old], wanted.parameters[&**old], 2e-3));
    if found.solver != settings.solver.name()
        || found.form != form.name()
        || !is_close(found.objective, wanted.objective, 1e-3)
        || !same_parameter
    {
        return Err(format!("{found:?}\ndiffers from\n{wanted:?}"));
    }
    if model.problem().prediction.is_some() {
        let test = Table::new(99, 12, 3);
        let (got, wanted) = (test.decisions(model, &fitted), test.decisions(model, reference));
        let size = wanted.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        if got.iter().zip(&wanted).any(|(got, wanted)| (got - wanted).abs() > 1e-2 * size) {
            return Err(format!("the decisions {got:?} differ from {wanted:?}"));
        }
    }
    Ok(())
}

fn check_routes(model: &Model, over: Option<&str>) -> Vec<String> {
    let kernel = if model.problem().coordinate_spaces().is_empty() && model.name() != "minimax_probability" {
        "x.kernel=rbf"
    } else {
        ""
    };
    let (table, settings) = (Table::new(7, 43, 3), Settings { over: over.map(String::from), ..tight(kernel) });
    let form = model.derive(Form::Normalized, over).is_ok().then_some(Form::Normalized);
    let reference = match table.fit(model, &Settings { form, ..settings.clone() }) {
        Ok(reference) => reference,
        Err(error) => return vec![format!("{}: {error}", model.name())],
    };
    let mut failures = Vec::new();
    for form in Form::ALL.into_iter().filter(|form| model.derive(*form, over).is_ok()) {
        failures.extend(reprinted(model, form, over).err());
        for solver in [Solver::Clarabel, Solver::Smo] {
            let result = agrees(model, &table, &reference, &using(&settings, form, solver));
            failures.extend(result.err().map(|message| format!("{} {form:?} {solver:?}: {message}", model.name())));
        }
    }
    if let Ok(dual) = reprinted(model, Form::Dual, None) {
        let objective = table.fit(&dual, &tight(kernel)).map(|fitted| fitted.report().objective);
        failures.extend(
            (!objective.as_ref().is_ok_and(|own| is_close(*own, reference.report().objective, 1e-5)))
                .then(|| format!("{}: the printed dual gives {objective:?}", model.name())),
        );
    }
    failures
}

#[test]
fn all_forms_and_solvers_agree() {
    let mut models: Vec<_> = catalogue().into_iter().chain(examples()).map(|model| (model, None)).collect();
    models.push((Model::load("svr").unwrap(), Some("epsilon")));
    let failures: Vec<_> = models.par_iter().flat_map(|(model, over)| check_routes(model, *over)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn the_linear_solver_agrees_with_clarabel() {
    let table = Table::new(3, 60, 3);
    for model in catalogue().into_iter().filter(|model| !["hard_margin", "one_class"].contains(&model.name())) {
        let inputs = model.problem().inputs.iter().filter(|input| input.name.starts_with('x'));
        let nu = if model.name() == "nu_svm" { " nu=0.7" } else { "" };
        let settings = tight(&(inputs.map(|input| format!("{}.kernel=linear ", input.name)).collect::<String>() + nu));
        let linear = Settings { solver: Solver::Linear, ..settings.clone() };
        if model.job(&linear).is_ok() {
            let [ours, theirs] = [linear, using(&settings, Form::Primal, Solver::Clarabel)].map(|settings| {
                table
                    .fit(&model, &settings)
                    .map(|fitted| fitted.report().objective)
                    .map_err(|error| format!("{}: {error}", model.name()))
                    .unwrap()
            });
            assert!(is_close(ours, theirs, 1e-5), "{}: {ours} and {theirs}", model.name());
        }
    }
}

#[test]
fn every_dual_that_is_a_box_problem_is_recognised() {
    let others: Vec<_> = catalogue()
        .into_iter()
        .filter(|model| !model.overview().unwrap().solver.starts_with("smo"))
        .map(|model| model.name().to_string())
        .collect();
    assert_eq!(others, ["l1_svm", "lasso", "sharpe"]);
    insta::assert_snapshot!(
        "solvers",
        catalogue()
            .into_iter()
            .chain(examples())
            .map(|model| format!("{}: {}\n", model.name(), model.overview().unwrap().solver))
            .collect::<String>()
    );
}

/// SVM+ with other names, another order, a maximised and scaled objective, scaled constraints and explicit slacks.
const DISGUISED: &str = "
data t: labels
data x: features
data xs: features
param gamma = 1
param Delta = 0.2
var c0, q in space(xs), spare[k] >= 0, offset, v in space(x)
maximize -3 * sum(k, spare[k])
2 / Delta^2 >= 2 * gamma * dot(q, q) + 2 * norm(v)^2
alpha[k]: 5 - 5 * (dot(xs[k], q) + c0) - 5 * t[k] * (offset + dot(v, x[k])) <= 0
delta[k]: 0.25 * spare[k] >= (c0 + dot(q, xs[k])) / 4
";

#[test]
fn a_disguised_model_has_the_same_forms() {
    let (model, disguised) = (
        Model::load("svm_plus").unwrap(),
        Model::parse("disguised", &DISGUISED.replace("t[k]", "y[k]").replace("data t", "data y")).unwrap(),
    );
    for form in [Form::Normalized, Form::Fractional, Form::Transformed, Form::Mu, Form::Nu] {
        let outline = |model: &Model| {
            let problem = model.derive(form, None).unwrap().problem;
            (
                problem.objective,
                problem
                    .constraints
                    .iter()
                    .map(|own| (own.left.clone(), own.relation, own.right.clone()))
                    .collect::<std::collections::BTreeSet<_>>(),
            )
        };
        assert_eq!(outline(&disguised), outline(&model), "{form:?}");
    }
    let table = Table::new(1, 40, 3);
    let settings = tight("x.kernel=rbf xs.kernel=rbf nu=0.6");
    let [plain, other] = [model, Model::parse("disguised", DISGUISED).unwrap()]
        .map(|model| table.fit(&model, &settings).unwrap().report().clone());
    assert!(
        is_close(other.objective, -3.0 * plain.objective, 1e-4)
            && is_close(other.parameters["Delta"], plain.parameters["Delta"], 1e-4)
    );
    assert_eq!(other.solver, "smo");
}

#[test]
fn generated_names_avoid_the_users() {
    let source = Model::load("c_svm")
        .unwrap()
        .source()
        .replace("alpha[i]:", "")
        .replace("xi", "alpha")
        .replace(" b", " nu")
        .replace("w ", "rho ")
        .replace("(w", "(rho");
    let model = Model::parse("crowded", &source).unwrap();
    let nu = reprinted(&model, Form::Nu, None).unwrap();
    assert_eq!((&*nu.problem().parameters[0].name, &*nu.problem().variables[0].name), ("nu_2", "beta"));
}
