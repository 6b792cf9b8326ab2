//! Changes to the data that must not change the answer.

use crate::support::{Table, is_close, tight};
use svmfp::data::{Column, Labels, Matrix, Options, Source, SparseRows};
use svmfp::{Fitted, Model, Settings};

const MODELS: [(&str, &str); 9] = [
    ("c_svm", ""),
    ("c_svm", "x.kernel=linear"),
    ("nu_svm", "nu=0.6"),
    ("svm_plus", "nu=0.7"),
    ("c_svm_plus", ""),
    ("svr", ""),
    ("logistic", ""),
    ("svdd", "nu=0.3"),
    ("lasso", ""),
];

/// Calls `check` with each model, on a few seeded tables, with its fit and its decisions on the table's own rows.
fn for_all(check: impl Fn(&Model, &Settings, &Table, &dyn Fn(&Fitted, Vec<f64>))) {
    for (seed, (name, words)) in (0..3).flat_map(|seed| MODELS.map(|own| (seed, own))) {
        let (model, settings, table) =
            (Model::load(name).unwrap(), Settings { tolerance: 1e-8, ..tight(words) }, Table::new(seed, 37, 3));
        let reference = table.fit(&model, &settings).unwrap();
        let wanted = table.decisions(&model, &reference);
        check(&model, &settings, &table, &|fitted, got| {
            assert!(
                is_close(fitted.report().objective, reference.report().objective, 1e-5),
                "{name} {words}: {:?} and {:?}",
                fitted.report(),
                reference.report()
            );
            assert!(
                got.iter().zip(&wanted).all(|(got, wanted)| (got - wanted).abs() <= 1e-3),
                "{name} {words}: {got:?} and {wanted:?}"
            );
        });
    }
}

fn fit_columns(model: &Model, settings: &Settings, table: &Table, change: impl Fn(&mut Column)) -> Fitted {
    let mut columns = table.columns(model);
    columns.values_mut().for_each(change);
    model.job(settings).unwrap().fit(Source::from_columns(columns, None, &Options::default()).unwrap()).unwrap()
}

#[test]
fn row_order() {
    for_all(|model, settings, table, same| {
        let mut rows: Vec<_> = (0..table.x.len()).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        let fitted = table.select(&rows).fit(model, settings).unwrap();
        same(&fitted, table.decisions(model, &fitted));
    });
}

#[test]
fn column_order() {
    for_all(|model, settings, table, same| {
        let mut turned = table.clone();
        turned.x.iter_mut().chain(&mut turned.xs).for_each(|row| row.reverse());
        let fitted = turned.fit(model, settings).unwrap();
        same(&fitted, turned.decisions(model, &fitted));
    });
}

#[test]
fn label_names() {
    for_all(|model, settings, table, same| {
        let rename = |column: &mut Column| {
            if let Column::Labels(labels) = column {
                *labels = Labels { classes: vec!["ham".into(), "spam".into()], codes: labels.codes.clone() };
            }
        };
        let fitted = fit_columns(model, settings, table, rename);
        same(&fitted, table.decisions(model, &fitted));
    });
}

#[test]
fn translation() {
    for_all(|model, settings, table, same| {
        let mut moved = table.clone();
        moved.x.iter_mut().chain(&mut moved.xs).flatten().for_each(|value| *value += 1e4);
        let fitted = moved.fit(model, settings).unwrap_or_else(|error| panic!("{}: {error}", model.name()));
        same(&fitted, moved.decisions(model, &fitted));
    });
}

#[test]
fn a_weight_is_a_number_of_copies() {
    for_all(|model, settings, table, _| {
        let copies: Vec<_> = (0..table.x.len()).map(|row| [1, 2, 0, 1, 3, 1, 1][row % 7]).collect();
        let weighted = Table { weights: Some(copies.iter().map(|&count| count as f64).collect()), ..table.clone() };
        let repeated =
            table.select(&copies.iter().enumerate().flat_map(|(row, &count)| vec![row; count]).collect::<Vec<_>>());
        let [first, second] = [weighted, repeated].map(|own| own.fit(model, settings).unwrap());
        assert!(is_close(first.report().objective, second.report().objective, 1e-5), "{}", model.name());
        assert!(
            table
                .decisions(model, &first)
                .iter()
                .zip(table.decisions(model, &second))
                .all(|(a, b)| (a - b).abs() <= 1e-3),
            "{}",
            model.name()
        );
    });
}

#[test]
fn sparse_input() {
    for_all(|model, settings, table, same| {
        let sparsen = |column: &mut Column| {
            if let Column::Features(Matrix::Dense { rows, width, values }) = column.clone() {
                let (ends, indices) =
                    ((0..=rows).map(|row| row * width).collect(), (0..rows).flat_map(|_| 0..width as u32).collect());
                *column = Column::Features(Matrix::Sparse(SparseRows::new((rows, width), ends, indices, values)));
            }
        };
        let fitted = fit_columns(model, settings, table, sparsen);
        same(&fitted, table.decisions(model, &fitted));
    });
}

#[test]
fn saving_and_loading_is_exact() {
    for_all(|model, settings, table, _| {
        let fitted = table.fit(model, settings).unwrap();
        assert_eq!(
            table.decisions(model, &Fitted::from_bytes(&fitted.to_bytes()).unwrap()),
            table.decisions(model, &fitted)
        );
    });
}

#[test]
fn the_thread_count_changes_no_byte() {
    let table = Table::new(1, 2500, 6);
    for (name, words) in &MODELS[..8] {
        let (model, settings) = (Model::load(name).unwrap(), Settings { tolerance: 1e-3, ..tight(words) });
        let bytes = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| table.fit(&model, &settings).unwrap().to_bytes())
        };
        assert!(bytes(1) == bytes(3), "{name} {words}");
    }
}
