//! Measures one row: times both sides, and checks that their answers agree.

use crate::ours::{self, Run};
use crate::peers::{self, Peer, TOLERANCE};
use crate::table::{Line, Ratio, digits};
use crate::workloads::{Group, Method, Row};
use crate::{Bench, Result};

/// Two scores agree within this share.
const SCORE_TOLERANCE: f64 = 0.01;
/// A form recovers the C-form's ν and Δ within this share.
const PARAMETER_TOLERANCE: f64 = 0.02;
const PATH_STEPS: usize = 20;

/// Measures a row by its group's method.
pub fn row(bench: &Bench, group: &Group, row: &Row) -> Result<Line> {
    let mut job = Job { bench, group, row, line: Line::new(&row.name) };
    match group.method {
        Method::Solve => job.solve(),
        Method::Linear => job.linear(),
        Method::Forms => job.forms(),
        Method::Path => job.path(),
        Method::Predict => job.predict(),
        Method::Read => job.read(),
        Method::Tune => job.tune(),
        Method::Python => Err("the Python package has its own rows".into()),
    }?;
    Ok(job.line)
}

/// Measures the Python package.
pub fn python(bench: &Bench) -> Result<Vec<Line>> {
    let lines = peers::interface(bench)?.into_iter().map(|timing| {
        let mut line = Line::new(&timing.workload);
        line.seconds("Ours", timing.ours);
        line.cell("Peer", timing.peer);
        line.seconds("Peer's time", timing.peer_seconds);
        line.ratio("Ratio", Ratio::exact(timing.peer_seconds / timing.ours));
        line
    });
    Ok(lines.collect())
}

struct Job<'a> {
    bench: &'a Bench,
    group: &'a Group,
    row: &'a Row,
    line: Line,
}

impl Job<'_> {
    fn solve(&mut self) -> Result<()> {
        let run = self.timed_solve(self.row)?;
        let objective = run.number("/objective")?;
        let peer = self.compare(&run, Some(self.row.optimum.unwrap_or(objective)))?;
        if let Some(optimum) = self.row.optimum {
            self.line.agree("the known optimum", objective, optimum, TOLERANCE);
        }
        self.line.pair("objective", objective, peer.as_ref().and_then(|peer| peer.objective), TOLERANCE);
        if let Some(test) = &self.row.test {
            self.score(&ours::once(self.bench, &mut ours::predict(self.bench, test))?, test, peer.as_ref())?;
        }
        if self.group.variants {
            self.variants(&run)?;
        }
        if peer.is_none() {
            self.line.cell("Support vectors", run.number("/support_vectors")?);
            self.line.cell("Steps", run.number("/iterations")?);
        }
        Ok(())
    }

    fn variants(&mut self, run: &Run) -> Result<()> {
        let solve = || ours::solve(self.bench, self.row, self.group.cap);
        let avx2 = ours::best(self.bench, solve().env("SVMFP_SIMD", "avx2"))?;
        let serial = ours::best(self.bench, solve().arg("--threads=1"))?;
        let objective = run.number("/objective")?;
        self.line.agree("the objective with AVX2", objective, avx2.number("/objective")?, TOLERANCE);
        self.line.agree("the objective on one thread", objective, serial.number("/objective")?, 0.0);
        self.line.seconds("AVX2", avx2.seconds);
        self.line.seconds("One thread", serial.seconds);
        self.line.cell("Gain from threads", Ratio::exact(serial.seconds / run.seconds));
        Ok(())
    }

    fn linear(&mut self) -> Result<()> {
        let run = self.timed_solve(self.row)?;
        let peer = self.compare(&run, None)?.ok_or("the group has no peer")?;
        let (reading, theirs) = peer.reading.zip(peer.objective).ok_or("the peer did not finish")?;
        let (solving, objective) = (run.number("/seconds")?, run.number("/objective")?);
        self.line.seconds("Our solve alone", solving);
        self.line.ratio("Ratio, neither reads", Ratio::exact(peer.seconds / solving));
        self.line.seconds("Peer with reading", reading + peer.seconds);
        self.line.ratio("Ratio, both read", Ratio::exact((reading + peer.seconds) / run.seconds));
        self.line.cell("Our objective", digits(objective, 7));
        self.line.cell("Peer's objective", digits(theirs, 7));
        self.line.agree("the peer's better objective", objective, theirs.min(objective), TOLERANCE / 2.0);
        Ok(())
    }

    fn forms(&mut self) -> Result<()> {
        let (model, parameter) = self.row.form.clone().ok_or("the row names no form")?;
        let base = self.timed_solve(self.row)?;
        let value = base.number(&format!("/parameters/{parameter}"))?;
        let mut row = Row { model, ..self.row.clone() };
        row.set.remove("C");
        row.set.insert(parameter.clone(), value.into());
        let run = self.timed_solve(&row)?;
        for pointer in ["/parameters/nu", "/parameters/Delta"] {
            let what = format!("the C-form's {pointer}");
            self.line.agree(&what, run.number(pointer)?, base.number(pointer)?, PARAMETER_TOLERANCE);
        }
        let (steps, base_steps) = (run.number("/iterations")?, base.number("/iterations")?);
        self.line.cell("At", format!("{parameter} = {}", digits(value, 4)));
        self.cost(&run, "C-form", &base);
        self.line.cell("Steps", steps);
        self.line.cell("C-form's steps", base_steps);
        self.line.cell("Ratio of steps", Ratio::exact(steps / base_steps));
        self.line.cell("Recovered C", digits(run.number("/parameters/C")?, 4));
        Ok(())
    }

    fn path(&mut self) -> Result<()> {
        let mut command = ours::command(self.bench, "path", self.row);
        command.args(["--json", "--over=nu", &format!("--steps={PATH_STEPS}")]);
        let path = ours::best(self.bench, command.arg(format!("--time-limit={}", self.group.cap)))?;
        let middle = |key: &str| path.number(&format!("/points/{}/{key}", PATH_STEPS / 2));
        let mut row = self.row.clone();
        row.set.insert("nu".into(), middle("value")?.into());
        let single = self.timed_solve(&row)?;
        let (warm, cold) = (middle("parameters/Delta")?, single.number("/parameters/Delta")?);
        self.line.agree("the single solve's Delta", warm, cold, PARAMETER_TOLERANCE);
        self.cost(&path, "One solve", &single);
        self.line.cell("Its ν", digits(middle("value")?, 4));
        Ok(())
    }

    fn predict(&mut self) -> Result<()> {
        let test = self.row.test.as_ref().ok_or("the row has no test file")?;
        ours::once(self.bench, &mut ours::solve(self.bench, self.row, self.group.cap))?;
        let run = ours::best(self.bench, &mut ours::predict(self.bench, test))?;
        let peer = self.compare(&run, None)?;
        self.score(&run, test, peer.as_ref())
    }

    fn read(&mut self) -> Result<()> {
        let run = ours::best(self.bench, &mut ours::command(self.bench, "compile", self.row))?;
        let peer = self.compare(&run, None)?.ok_or("the group has no peer")?;
        let mut no_data = std::process::Command::new(&self.bench.binary);
        let start_up = ours::best(self.bench, no_data.args(["compile", &self.row.model, "--set=C=1"]))?.seconds;
        self.line.seconds("Start-up", start_up);
        self.line.ratio("Ratio, reading alone", Ratio::exact(peer.seconds / (run.seconds - start_up)));
        self.line.megabytes("File", self.bench.data.join(&self.row.train).metadata()?.len());
        Ok(())
    }

    fn tune(&mut self) -> Result<()> {
        let run = ours::best(self.bench, ours::command(self.bench, "tune", self.row).args(["--folds=5", "--json"]))?;
        let peer = self.compare(&run, None)?;
        self.line.pair("score", run.number("/best/score")?, peer.and_then(|peer| peer.score), SCORE_TOLERANCE);
        Ok(())
    }

    fn timed_solve(&self, row: &Row) -> Result<Run> {
        ours::best(self.bench, &mut ours::solve(self.bench, row, self.group.cap))
    }

    fn record(&mut self, run: &Run) {
        self.line.seconds("Ours", run.seconds);
        self.line.megabytes("Peak memory", run.bytes);
    }

    /// Records our run, and how many times faster than the peer it is.
    fn compare(&mut self, run: &Run, optimum: Option<f64>) -> Result<Option<Peer>> {
        self.record(run);
        let peer = peers::fastest(self.bench, self.group, self.row, optimum)?;
        if let Some(peer) = &peer {
            self.line.cell("Fastest peer", format!("{}{}", peer.name, if peer.finished { "" } else { ", stopped" }));
            self.line.seconds("Peer's time", peer.seconds);
            self.line.ratio("Ratio", Ratio { value: peer.seconds / run.seconds, lower_bound: !peer.finished });
        }
        Ok(peer)
    }

    /// Records our run, and how many times longer than another of ours it takes.
    fn cost(&mut self, run: &Run, heading: &str, base: &Run) {
        self.record(run);
        self.line.seconds(heading, base.seconds);
        self.line.ratio("Cost", Ratio::exact(run.seconds / base.seconds));
    }

    fn score(&mut self, predictions: &Run, test: &str, peer: Option<&Peer>) -> Result<()> {
        let test = std::fs::read_to_string(self.bench.data.join(test))?;
        let score = ours::score(&predictions.output, &test, self.row.regression)?;
        self.line.pair("score", score, peer.and_then(|peer| peer.score), SCORE_TOLERANCE);
        Ok(())
    }
}
