//! `nqueens checkpoints`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use nqueens_coordinator::Snapshot;
use nqueens_coordinator::state_dir::{is_locked, remove_state};
use nqueens_ledger::RunState;
use nqueens_proto::status::Run;
use serde::Serialize;

use super::count::resume;
use super::status;
use crate::args::connect::{ControlOptions, Found};
use crate::term::output::Output;
use crate::term::text::printable;
use crate::term::{progress, text};
use crate::user_counts::{self, NO_HOME, UserCount};
use crate::{runtime, shell};

/// List your counts, running or stopped, with the command that watches or resumes each, or remove one.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  nqueens checkpoints\n  nqueens checkpoints --remove 24")]
pub struct Args {
    /// Delete the stopped count of this n, or in this directory, with its results. A count that was started
    /// with --state is only taken off the list.
    #[arg(long, value_name = "N|DIR")]
    remove: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Default, Serialize)]
struct Listed {
    n: usize,
    dir: String,
    /// Whether a process has the directory open.
    running: bool,
    run: Option<Run>,
    /// The command that watches a running count, resumes a stopped one, or prints a finished one's answer.
    command: Option<String>,
    /// Why there is no run to show.
    error: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let home = user_counts::home().context(NO_HOME)?;
    let counts =
        user_counts::list(&home).with_context(|| format!("cannot read {}", home.display()))?;
    if let Some(name) = &args.remove {
        return remove(&choose(counts, name)?, &home, args.output);
    }

    runtime::block_on(async {
        let mut all = Vec::new();
        for count in counts {
            let mut listed = Listed {
                n: count.n,
                dir: count.dir.display().to_string(),
                ..Listed::default()
            };
            if let Err(error) = listed.read(&count).await {
                listed.error = Some(format!("{error:#}"));
            }
            all.push(listed);
        }

        let paragraphs: Vec<_> = all.iter().map(Listed::paragraph).collect();
        let text = if all.is_empty() {
            "No counts are running or kept.".into()
        } else {
            paragraphs.join("\n\n")
        };
        args.output.print(text, &all)
    })
}

/// The one count that has this n or this directory.
fn choose(counts: BTreeSet<UserCount>, name: &Path) -> anyhow::Result<UserCount> {
    let n = name.to_str().and_then(|text| text.parse().ok());
    let dir = name.canonicalize().ok();
    let is_named = |count: &UserCount| Some(count.n) == n || Some(&count.dir) == dir.as_ref();
    let mut named = Vec::from_iter(counts.into_iter().filter(is_named));

    if named.len() > 1 {
        let options = Vec::from_iter(
            named
                .iter()
                .map(|count| format!("--remove {}", shell::quote(&count.dir.to_string_lossy()))),
        );
        bail!(
            "{} of your counts match; choose one with {}",
            named.len(),
            options.join(" or ")
        );
    }

    named.pop().with_context(|| {
        format!(
            "{} is none of the counts that `nqueens checkpoints` lists",
            name.display()
        )
    })
}

fn remove(count: &UserCount, home: &Path, output: Output) -> anyhow::Result<()> {
    let dir = count.dir.display().to_string();
    if is_locked(&count.dir) {
        bail!("the count in {dir} is running: stop it first");
    }

    // A directory that the user chose may hold other files of theirs.
    let is_automatic = count.dir.parent() == Some(&home.canonicalize()?);
    let text = if is_automatic {
        remove_state(&count.dir)?;
        format!("Removed {dir}.")
    } else {
        count
            .unlink()
            .with_context(|| format!("cannot take {dir} off the list"))?;
        format!("{dir} is off the list. You chose that directory, so it is yours to delete.")
    };

    output.print(
        printable(&text),
        &serde_json::json!({ "n": count.n, "dir": dir, "deleted": is_automatic }),
    )
}

impl Listed {
    async fn read(&mut self, count: &UserCount) -> anyhow::Result<()> {
        let found = ControlOptions::of_state(&count.dir).find().await;
        self.running = !matches!(found, Ok(Found::Stopped(_)));
        let (run, command) = match found? {
            Found::Live(remote) => {
                let runs = status::get(&remote).await?.runs;
                (
                    latest(runs)?,
                    format!("nqueens status --watch {}", count.option()),
                )
            }
            Found::Stopped(dir) => read_stopped(&dir)?,
        };
        self.run = Some(run);
        self.command = Some(command);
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

        let jobs = format!(
            "{} ({} of {} jobs)",
            text::percent(&run.jobs),
            run.jobs.done,
            run.jobs.total
        );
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
    let header = snapshot
        .runs()
        .into_iter()
        .find(|header| header.id == run.id)
        .context("it holds no run")?;
    Ok((run, resume::command(dir, &header)))
}

/// The newest run, preferring one that is not cancelled, since `--fresh` leaves cancelled runs behind.
fn latest(runs: Vec<Run>) -> anyhow::Result<Run> {
    runs.into_iter()
        .max_by_key(|run| (run.state != RunState::Cancelled, run.submitted_at))
        .context("it holds no run")
}
