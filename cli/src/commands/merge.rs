//! `nqueens merge`: one ledger from several, to stdout.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use nqueens_ledger::{CheckOutcome, FaultKind, Merged, Merger, Survey, UnfinishedShards};
use nqueens_proto::status::Jobs;

use crate::ledger_file::LedgerFile;
use crate::outcome::note_checks;
use crate::term::text::{self, printable};
use crate::term::{exit, logging};

const CARRY_ON: &str = "`nqueens import MERGED --state DIR`, and then the command that it prints";
const CANNOT_WRITE: &str = "cannot write the merged ledger";

/// Faults that only mean that a job needs another count. Any unfinished run has them, so they do not fail the merge.
const NEEDS_ANOTHER_COUNT: [FaultKind; 5] = [
    FaultKind::Missing,
    FaultKind::AuditDue,
    FaultKind::Doubted,
    FaultKind::ShutOut,
    FaultKind::Suspect,
];

/// Join ledgers of one plan into one: shards, partial runs, or whole runs to compare.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nqueens merge shard-*.csv > q26.csv")]
pub struct Args {
    /// Files that `nqueens export` wrote, gzipped or not, state directories, running or stopped, or - for stdin.
    #[arg(value_name = "LEDGER", required = true)]
    ledgers: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let files: Vec<_> = args.ledgers.into_iter().map(LedgerFile::from).collect();
    if files.iter().filter(|file| file.is_stdin()).count() > 1 {
        return Err(exit::usage(
            "stdin can be read only once: give - at most once",
        ));
    }

    let mut merger = Merger::default();
    for file in &files {
        file.stream()
            .map_err(Into::into)
            .and_then(|input| merger.add(input))
            .with_context(|| format!("cannot merge {file}"))?;
    }

    let mut out = Stdout(Some(BufWriter::new(io::stdout().lock())));
    let merged = merger
        .write(|lines| out.with(|out| out.write_all(lines.as_bytes())))
        .context(CANNOT_WRITE)?;
    out.with(Write::flush).context(CANNOT_WRITE)?;
    report(&merged)
}

/// Stdout that discards writes once the pipe closes, so that the merge still finds a later conflict and fails.
struct Stdout<W>(Option<W>);

impl<W> Stdout<W> {
    fn with(&mut self, write: impl FnOnce(&mut W) -> io::Result<()>) -> io::Result<()> {
        match self.0.as_mut().map_or(Ok(()), write) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.0 = None,
            outcome => outcome?,
        }
        Ok(())
    }
}

/// Describes the merged ledger on stderr. Fails if it has a conflict or a wrong count.
fn report(merged: &Merged) -> anyhow::Result<()> {
    let Merged {
        header,
        survey,
        checks,
        unfinished_shards,
        ..
    } = merged;

    logging::note(format_args!(
        "merged as run {}: {} of {} jobs, {} confirmed by a second count",
        header.id, survey.counted, header.jobs, survey.confirmed
    ));
    logging::note(progress(survey, header.jobs));
    for incident in &survey.incidents {
        logging::note(printable(incident));
    }
    for fault in survey.faults.lines() {
        logging::warn(printable(&fault));
    }
    if let Some(shards) = unfinished_shards
        && !shards.indices.is_empty()
    {
        logging::note(format_args!(
            "shards of {} that are absent or unfinished: {}",
            shards.of,
            list(shards)
        ));
    }
    note_checks(checks);

    let faults = &survey.faults.counts;
    if let Some(jobs) = faults.get(&FaultKind::Conflict) {
        bail!(
            "the ledgers differ on {jobs} of the jobs. Every count is kept; to settle them, run {CARRY_ON}"
        );
    }
    if let Some(fault) = survey
        .faults
        .named
        .iter()
        .find(|fault| !NEEDS_ANOTHER_COUNT.contains(&fault.kind))
    {
        bail!("{fault}. To count those jobs again, run {CARRY_ON}");
    }
    if let Some(failed) = checks
        .iter()
        .find(|check| check.outcome == CheckOutcome::Failed)
    {
        bail!(
            "{}: find the wrong counts with `nqueens verify --recount`",
            failed.detail
        );
    }
    logging::note(match survey.total {
        Some(_) => "it is complete: `nqueens verify MERGED` checks and prints its total".into(),
        None if survey.counted == header.jobs => {
            format!("it has no total while jobs wait for another count: run {CARRY_ON}")
        }
        None => format!(
            "it has no total yet. Merge it with the ledgers that are missing, or run {CARRY_ON}"
        ),
    });
    Ok(())
}

/// How far the whole count is, and what the rest will cost at the same rate.
fn progress(survey: &Survey, plan_jobs: u64) -> String {
    let share = text::percent(&Jobs {
        total: plan_jobs,
        done: survey.counted,
        ..Jobs::default()
    });
    let so_far = format!("the whole count is at {share}, after {}", cost(survey, 1.0));
    if survey.counted == 0 || survey.counted == plan_jobs {
        return so_far;
    }
    let rest = (plan_jobs - survey.counted) as f64 / survey.counted as f64;
    format!("{so_far}; the rest will take about {}", cost(survey, rest))
}

/// The time that the counts took, times `factor`.
fn cost(survey: &Survey, factor: f64) -> String {
    let on_cores = format!("{} core-hours", text::hours(survey.core_seconds * factor));
    if survey.gpu_seconds > 0.0 {
        let gpu_hours = text::hours(survey.gpu_seconds * factor);
        format!("{on_cores} and {gpu_hours} GPU-hours")
    } else {
        on_cores
    }
}

/// Formats shard numbers as in `2,5-9`, which `sbatch --array` takes.
fn list(shards: &UnfinishedShards) -> String {
    let ranges = shards
        .indices
        .iter()
        .map(|range| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
    ranges.collect::<Vec<_>>().join(",")
}
