//! `nqueens checkpoints`.

use std::path::Path;

use anyhow::Context;
use nqueens_coordinator::Snapshot;
use nqueens_ledger::RunState;
use nqueens_proto::status::Run;
use serde::Serialize;

use super::count::resume;
use super::status;
use crate::args::connect::{ControlOptions, Found};
use crate::runtime;
use crate::term::output::Output;
use crate::term::text::printable;
use crate::term::{progress, text};
use crate::user_counts::{self, NO_HOME, UserCount};

/// List your counts, running or stopped, with the command that watches or resumes each.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens checkpoints")]
pub struct Args {
    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Listed {
    n: usize,
    dir: String,
    /// Whether a process has the directory.
    running: bool,
    run: Option<Run>,
    /// What watches a running count, resumes a stopped one, or prints a finished one's answer.
    command: Option<String>,
    /// Why there is no run to show.
    error: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let home = user_counts::home().context(NO_HOME)?;
    let counts = user_counts::list(&home).with_context(|| format!("cannot read {}", home.display()))?;
    runtime::block_on(async {
        let mut all = Vec::new();
        for count in counts {
            let mut listed = Listed { n: count.n, dir: count.dir.display().to_string(), ..Listed::default() };
            listed.error = listed.read(&count).await.err().map(|error| format!("{error:#}"));
            all.push(listed);
        }
        let paragraphs: Vec<_> = all.iter().map(Listed::paragraph).collect();
        let text =
            if all.is_empty() { "No counts are running or kept.".into() } else { paragraphs.join("\n\n") };
        args.output.print(text, &all)
    })
}

impl Listed {
    async fn read(&mut self, count: &UserCount) -> anyhow::Result<()> {
        let found = ControlOptions::of_state(&count.dir).find().await;
        self.running = !matches!(found, Ok(Found::Stopped(_)));
        let (run, command) = match found? {
            Found::Live(remote) => {
                let runs = status::get(&remote).await?.runs;
                (latest(runs)?, format!("nqueens status --watch {}", count.option()))
            }
            Found::Stopped(dir) => read_stopped(&dir)?,
        };
        (self.run, self.command) = (Some(run), Some(command));
        Ok(())
    }

    fn paragraph(&self) -> String {
        let (Some(run), Some(command)) = (&self.run, &self.command) else {
            return printable(&format!(
                "n = {} in {}: {}",
                self.n,
                self.dir,
                self.error.as_deref().unwrap_or_default()
            ));
        };
        let (state, action) = match (run.state, self.running) {
            (RunState::Running, true) => (format!("running, {}", progress::outlook(run)), "watch"),
            (state, true) => (state.to_string(), "watch"),
            (RunState::Running | RunState::Paused, false) => ("stopped".into(), "resume"),
            (RunState::Cancelled, false) => (run.state.to_string(), "restart"),
            (state, false) => (state.to_string(), "show"),
        };

        let jobs = format!("{} ({} of {} jobs)", text::percent(&run.jobs), run.jobs.done, run.jobs.total);
        let lines = [
            format!("{}, {}: {jobs}, {state}", text::run_name(run), run.method),
            format!("  {:<8}{}", "in", self.dir),
            format!("  {action:<8}{command}"),
        ];
        lines.map(|line| printable(&line)).join("\n")
    }
}

fn read_stopped(dir: &Path) -> anyhow::Result<(Run, String)> {
    let snapshot = Snapshot::open(dir)?;
    let run = latest(snapshot.status().runs)?;
    let header = snapshot.runs().into_iter().find(|header| header.id == run.id).context("it holds no run")?;
    Ok((run, resume::command(dir, &header)))
}

/// `--fresh` leaves cancelled runs beside the one that counts.
fn latest(runs: Vec<Run>) -> anyhow::Result<Run> {
    let rank = |run: &Run| (run.state != RunState::Cancelled, run.submitted_at);
    runs.into_iter().max_by_key(rank).context("it holds no run")
}
