//! Times whole `svmfp-model` commands against its peers, and prints Markdown tables.

mod measure;
mod ours;
mod peers;
mod table;
mod workloads;

use clap::Parser;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use table::Line;
use workloads::{Group, Method};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Time svmfp-model against its peers. The exit status is 1 if an answer is wrong or a command fails.
#[derive(Parser)]
struct Bench {
    /// The folder of data sets; missing derived ones are generated into it
    data: PathBuf,
    /// The groups of workloads.json to run [default: all but scale]
    groups: Vec<String>,
    /// A Python that has the packages of peers/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The svm-train of Pechyony's aSMO; without it SVM+ has no peer
    #[arg(long)]
    asmo: Option<PathBuf>,
    /// The program to time
    #[arg(long, default_value = "target/release/svmfp-model")]
    binary: PathBuf,
    /// Run only the rows with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Stop a peer after this long, and report the ratio as a lower bound [default: set by each group]
    #[arg(long, value_name = "SECONDS")]
    cap: Option<f64>,
}

impl Bench {
    /// The groups that were asked for, each with only the rows that were asked for.
    fn selection(&self) -> Result<Vec<Group>> {
        let mut groups = workloads::load()?;
        let names: Vec<_> = groups.iter().map(|group| group.name.as_str()).collect();
        if let Some(unknown) = self.groups.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(format!("there is no group `{unknown}`; the groups are {}", names.join(", ")).into());
        }
        groups.retain(|group| if self.groups.is_empty() { !group.optional } else { self.groups.contains(&group.name) });
        if !self.only.is_empty() {
            groups.iter_mut().for_each(|group| group.rows.retain(|row| self.only.contains(&row.name)));
            groups.retain(|group| !group.rows.is_empty());
        }
        if groups.is_empty() { Err("no row has that name".into()) } else { Ok(groups) }
    }

    /// Measures a group. A row that cannot be measured becomes a failed line, and the rest still run.
    fn lines(&self, group: &Group) -> Vec<Line> {
        if group.method == Method::Python {
            return measure::python(self).unwrap_or_else(|error| vec![Line::failed(&group.name, error)]);
        }
        let lines = group.rows.iter().map(|row| {
            eprintln!("{}: {}", group.name, row.name);
            measure::row(self, group, row).unwrap_or_else(|error| Line::failed(&row.name, error))
        });
        lines.collect()
    }

    /// Runs the selected groups, and says whether every answer was right.
    fn run(&self) -> Result<bool> {
        let groups = self.selection()?;
        std::fs::create_dir_all(self.scratch(""))?;
        peers::prepare(self, &groups)?;
        println!("# Benchmark\n\n{}\n", peers::machine(self)?);
        let mut right = true;
        for group in &groups {
            let start = Instant::now();
            let lines = self.lines(group);
            println!("{}", table::render(group, &lines));
            eprintln!("{} took {:.0} s", group.name, start.elapsed().as_secs_f64());
            right &= lines.iter().all(Line::is_right);
        }
        Ok(right)
    }

    /// A file in the folder for intermediate results.
    fn scratch(&self, name: &str) -> PathBuf {
        self.data.join("cache").join(name)
    }
}

/// A file of this crate.
fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn main() -> ExitCode {
    match Bench::parse().run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
