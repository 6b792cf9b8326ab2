//! `models` and `check`.

use crate::console::emit;
use crate::{Outcome, table};
use clap::Args;
use svmfp::{CATALOGUE, Model};

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model models
  svmfp-model models c_svm > mine.fp")]
pub struct Models {
    /// The model whose source to print
    name: Option<String>,
}

impl Models {
    pub fn run(self) -> Outcome {
        match &self.name {
            Some(name) => match CATALOGUE.iter().find(|own| own.0 == name) {
                Some((_, source)) => emit(source),
                None => emit(Model::load(name)?.source()),
            },
            None => {
                let row = |(name, source): &(&str, &str)| {
                    Ok(vec![name.to_string(), Model::parse(name, source)?.problem().description.clone()])
                };
                emit(&table::aligned(&CATALOGUE.iter().map(row).collect::<svmfp::Result<Vec<_>>>()?))
            }
        }
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model check mine.fp
  svmfp-model check l1_svm --set x.kernel=rbf")]
pub struct Check {
    /// A .fp file, or the name of a catalogue model
    model: std::path::PathBuf,
    /// Also check a setting, such as x.kernel=rbf
    #[arg(long, value_name = "NAME=VALUE", value_parser = crate::args::assignment)]
    set: Vec<(String, String)>,
}

impl Check {
    pub fn run(self) -> Outcome {
        let model = Model::load(&self.model)?;
        model.job(&svmfp::Settings { set: self.set, ..Default::default() })?;
        let overview = model.overview()?;
        let mut blocks: Vec<_> = overview
            .forms
            .into_iter()
            .map(|(form, class)| (form.name(), vec![class.unwrap_or_else(|reason| format!("none: {reason}"))]))
            .collect();
        blocks.push(("solver", vec![overview.solver]));
        emit(&format!("{} is well formed\n\n{}", model.name(), table::labelled(&blocks)))
    }
}
