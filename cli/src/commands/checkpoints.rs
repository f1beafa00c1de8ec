//! `nqueens checkpoints`.

use std::path::Path;

use anyhow::Context;
use nqueens_coordinator::Coordinator;
use nqueens_proto::detailed::Run;
use nqueens_proto::status::RunState;
use serde::Serialize;

use super::count::resume;
use super::status::Live;
use crate::connect::ControlOptions;
use crate::output::Output;
use crate::text::printable;
use crate::user_counts::{self, NO_HOME, UserCount};
use crate::{progress, runtime, text};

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
        let control = ControlOptions::of_state(&count.dir);
        self.running = !matches!(control.stopped().await, Ok(Some(_)));
        let (run, command) = if self.running {
            let runs = Live::new(control.remote()?).status().await?.runs;
            (latest(runs)?, format!("nqueens status --watch {}", count.option()))
        } else {
            let stopped = Coordinator::inspect(&count.dir)?;
            let read = read_stopped(&stopped, &count.dir).await;
            stopped.close().await?;
            read?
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
            (state, true) => (state.name().into(), "watch"),
            (RunState::Running | RunState::Paused, false) => ("stopped".into(), "resume"),
            (RunState::Cancelled, false) => (run.state.name().into(), "restart"),
            (state, false) => (state.name().into(), "show"),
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

async fn read_stopped(stopped: &Coordinator, dir: &Path) -> anyhow::Result<(Run, String)> {
    let run = latest(stopped.detailed_status().await?.runs)?;
    let header = stopped.header(&run.id).await?;
    Ok((run, resume::command(dir, &header)))
}

/// `--fresh` leaves cancelled runs beside the one that counts.
fn latest(runs: Vec<Run>) -> anyhow::Result<Run> {
    let rank = |run: &Run| (run.state != RunState::Cancelled, run.submitted_at);
    runs.into_iter().max_by_key(rank).context("it holds no run")
}
