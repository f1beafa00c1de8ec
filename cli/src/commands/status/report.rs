//! The status as text. Every string in it comes from another machine, so each is made printable.

use std::cmp::Reverse;
use std::collections::HashMap;

use console::{Style, style};
use nqueens_ledger::{CheckOutcome, RunState};
use nqueens_proto::status::{Connection, Run, Status, Worker, shortened};
use nqueens_proto::status::{Problem, Throughput, Trouble};

use crate::term::table::table;
use crate::term::text::{hours, moment, printable};
use crate::term::{progress, text};

/// The width of the bar and of the chart.
const WIDTH: usize = 40;
/// The chart's bars, from no jobs to the peak.
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The report for a running coordinator: problems, runs and workers.
pub fn live(status: &Status) -> String {
    format!(
        "{}{}\n\n{}",
        problems(status.problems.iter()),
        runs(status),
        workers(&status.workers)
    )
}

/// The report for a stopped directory: only the serious problems, and the runs.
pub fn stopped(status: &Status) -> String {
    problems(status.problems.iter().filter(|problem| problem.serious)) + &runs(status)
}

/// Open runs come first, so that a small screen shows them. If there are several runs, a summary table precedes them.
fn runs(status: &Status) -> String {
    let mut runs: Vec<&Run> = status.runs.iter().collect();
    runs.sort_by_key(|run| {
        (
            run.state != RunState::Running,
            run.ended_at.map(Reverse),
            Reverse(run.priority),
        )
    });

    let mut parts = Vec::new();
    if runs.len() > 1 {
        let rows = Vec::from_iter(runs.iter().map(|run| summary_row(run)));
        parts.push(table(&rows, 4));
    }
    parts.extend(runs.iter().map(|run| self::run(run, status.taken_at)));
    if parts.is_empty() {
        "No runs. Add one with `nqueens submit N`.".into()
    } else {
        parts.join("\n\n")
    }
}

fn summary_row(run: &Run) -> [String; 4] {
    let figure = match run.total {
        Some(total) if run.state == RunState::Done => total.to_string(),
        _ if run.state == RunState::Running => {
            format!("{}, {}", text::percent(&run.jobs), progress::outlook(run))
        }
        _ => text::percent(&run.jobs),
    };
    [
        printable(&text::run_name(run)),
        colour(run).apply_to(run.state_name()).to_string(),
        printable(&run.id),
        figure,
    ]
}

fn colour(run: &Run) -> Style {
    match run.state {
        RunState::Running => Style::new().cyan(),
        RunState::Done => Style::new().green(),
        RunState::Failed => Style::new().red(),
        RunState::Paused | RunState::Cancelled => Style::new().yellow(),
    }
}

fn problems<'a>(problems: impl Iterator<Item = &'a Problem>) -> String {
    problems.map(problem).collect()
}

fn problem(problem: &Problem) -> String {
    let colour = if problem.serious {
        Style::new().red()
    } else {
        Style::new().yellow()
    };
    let what = colour
        .bold()
        .apply_to(format!("! {}", printable(&problem.what)));
    format!("{what}\n  {}\n\n", printable(&problem.advice))
}

fn run(run: &Run, now: u64) -> String {
    let name = style(printable(&text::run_name(run))).bold();
    let colour = colour(run);
    let priority = if run.priority == 0 {
        String::new()
    } else {
        format!(", priority {}", run.priority)
    };
    let about = printable(&format!("run {}, {}{priority}", run.id, run.method));
    let mut text = format!("{name}  {}  {about}", colour.apply_to(run.state_name()));

    let is_counted = matches!(run.state, RunState::Done | RunState::Failed);
    let facts = if is_counted {
        result(run)
    } else {
        under_way(run, now, &colour)
    };
    for (label, value) in facts.into_iter().chain(checks(run)).chain(costs(run, now)) {
        text += &format!("\n  {} {value}", style(format!("{label:<11}")).dim());
    }
    text
}

/// The lines of a run's report, each a label and a value.
type Facts = Vec<(&'static str, String)>;

fn under_way(run: &Run, now: u64, colour: &Style) -> Facts {
    let jobs = run.jobs;
    let filled = (WIDTH as f64 * jobs.done.min(jobs.total) as f64 / jobs.total as f64) as usize;
    let bar = format!(
        "{}{}",
        colour.apply_to("█".repeat(filled)),
        style("░".repeat(WIDTH - filled)).dim()
    );
    let pending = if run.state == RunState::Cancelled {
        "not counted"
    } else {
        "waiting"
    };
    let places = format!(
        "{} done, {} being counted, {} {pending}",
        jobs.done, jobs.leased, jobs.pending
    );
    let mut facts = vec![
        ("progress", format!("{bar} {}", text::percent(&jobs))),
        ("jobs", format!("{}: {places}", jobs.total)),
    ];

    if run.state == RunState::Running {
        facts.push(("now", progress::outlook(run)));
    }
    let eta = run.eta_seconds.filter(|_| !run.eta_is_rough);
    facts.extend(eta.map(|eta| ("ends about", expected_end(now, eta))));
    facts.extend(
        run.waits_for
            .iter()
            .map(|count| ("waits for", printable(count))),
    );

    facts.push(("sum so far", run.solutions.to_string()));
    if let Some(projected) = run.projected {
        let scope = if run.shard.is_some() {
            ", for all shards together"
        } else {
            ""
        };
        facts.push(("projected", format!("{}{scope}", projected.total)));
        facts.push((
            "95% within",
            format!("{} to {}", projected.low, projected.high),
        ));
    }
    facts
}

fn result(run: &Run) -> Facts {
    let figure = match (run.state, run.total) {
        (RunState::Failed, _) => (
            "sum",
            format!("{}, which fails a check and is no total", run.solutions),
        ),
        (_, Some(total)) => ("total", style(total).bold().to_string()),
        (_, None) => (
            "total",
            "none, as this is a shard: `nqueens merge` joins the ledgers of all".into(),
        ),
    };
    let mut facts = vec![figure, ("jobs", run.jobs.total.to_string())];
    facts.extend(run.ended_at.map(|at| ("ended", moment(at))));
    facts
}

fn checks(run: &Run) -> impl Iterator<Item = (&'static str, String)> {
    run.checks.iter().map(|check| {
        let (label, colour) = match check.outcome {
            CheckOutcome::Passed => ("checked", Style::new()),
            CheckOutcome::Failed => ("FAILED", Style::new().red()),
            CheckOutcome::Differs => ("differs", Style::new().yellow()),
            CheckOutcome::Pending | CheckOutcome::Skipped => ("note", Style::new()),
        };
        let has_figures = matches!(check.outcome, CheckOutcome::Failed | CheckOutcome::Differs);
        let figures = if has_figures {
            format!(" ({})", check.detail)
        } else {
            String::new()
        };
        (
            label,
            colour
                .apply_to(printable(&format!("{}{figures}", check.summary)))
                .to_string(),
        )
    })
}

fn costs(run: &Run, now: u64) -> Facts {
    let mut facts = Facts::new();
    let end = run
        .ended_at
        .unwrap_or(now)
        .max(run.last_result_at.unwrap_or(0));
    if let Some(chart) = chart(&run.history, end) {
        facts.push(("throughput", chart));
    }

    facts.push(("core-hours", hours(run.core_seconds)));
    if run.gpu_seconds > 0.0 {
        facts.push(("GPU-hours", hours(run.gpu_seconds)));
    }

    let share = (run.audits.share * 100.0) as f32;
    let twice = run.audits.confirmed;
    let by_two = run.confirmed_by_other_host;
    facts.push((
        "audits",
        format!("{share}% of jobs: {twice} counted twice, {by_two} of them by two machines"),
    ));
    facts.push((
        "conflicts",
        format!(
            "{} open, {} settled",
            run.conflicts.open, run.conflicts.settled
        ),
    ));
    facts
}

/// The history up to `end` as a row of bars, each for the same number of whole periods.
fn chart(history: &Throughput, end: u64) -> Option<String> {
    let span = end.saturating_sub(history.start_at);
    let periods = span
        .checked_div(history.step_seconds)?
        .max(history.jobs.len() as u64)
        .max(1);
    let merged = periods.div_ceil(WIDTH as u64);
    let mut bars: Vec<u64> = history
        .jobs
        .chunks(merged as usize)
        .map(|jobs| jobs.iter().sum())
        .collect();
    bars.resize((periods / merged) as usize, 0);
    let peak = *bars.iter().max().filter(|&&peak| peak > 0)?;

    let row: String = bars
        .iter()
        .map(|jobs| BARS[(jobs * 8).div_ceil(peak) as usize])
        .collect();
    Some(format!("{row} over {}", text::duration(span as f64)))
}

/// The expected end of a run. If it is more than two days away, only the date.
fn expected_end(now: u64, eta_seconds: f64) -> String {
    let mut end = moment(now.saturating_add(eta_seconds as u64));
    if eta_seconds > 2.0 * 86_400.0 {
        end.truncate("YYYY-MM-DD".len());
    }
    end
}

/// A table, with the workers in trouble first.
fn workers(workers: &[Worker]) -> String {
    if workers.is_empty() {
        return "No workers. Add one with `nqueens worker --coordinator URL`.".into();
    }
    let mut workers: Vec<&Worker> = workers.iter().collect();
    workers.sort_by_key(|worker| (Reverse(worker.trouble), &worker.name));
    let head = [
        "WORKER",
        "CONDITION",
        "HOST",
        "KERNEL",
        "THREADS",
        "SPEED",
        "DONE",
        "HEARD",
    ];
    let head = head.map(|title| style(title).dim().to_string());

    let mut name_counts = HashMap::<&str, usize>::new();
    for worker in &workers {
        *name_counts.entry(&worker.name).or_default() += 1;
    }
    let rows = workers
        .iter()
        .map(|worker| row(worker, name_counts[worker.name.as_str()] > 1));
    table(&Vec::from_iter([head].into_iter().chain(rows)), 4)
}

fn row(worker: &Worker, shares_name: bool) -> [String; 8] {
    let trouble = worker
        .trouble
        .map(|trouble| match (trouble, worker.connection) {
            (Trouble::Silent, Connection::Dropped) => "disconnected".into(),
            (Trouble::Silent, Connection::None) => "awaited".into(),
            _ => trouble.to_string().replace('_', " "),
        });
    let condition = match trouble {
        Some(trouble) => style(trouble).red().to_string(),
        None if worker.jobs_leased > 0 => "counting".into(),
        None => "idle".into(),
    };
    let heard = match worker.connection {
        Connection::None => "-".into(),
        _ => format!("{} ago", text::duration(worker.last_contact_seconds)),
    };
    [
        printable(&worker.label(shares_name)),
        condition,
        printable(&shortened(&worker.host)),
        printable(&shortened(&worker.kernel)),
        worker.threads.to_string(),
        worker.jobs_per_second.map_or("-".into(), text::pace),
        worker.jobs_done.to_string(),
        heard,
    ]
}

#[cfg(test)]
mod tests {
    use nqueens_ledger::{Check, Count};

    use super::*;

    fn evil() -> String {
        "a\x1b]0;b\x07\r\u{9b}2J\x08\u{202e}".to_owned()
    }

    #[test]
    fn no_string_of_the_status_can_steer_a_terminal() {
        let checks = vec![Check {
            outcome: CheckOutcome::Failed,
            summary: evil(),
            detail: evil(),
            ..Check::default()
        }];
        let problem = Problem {
            serious: true,
            what: evil(),
            advice: evil(),
        };
        let mut status = Status {
            problems: vec![problem],
            ..Status::default()
        };
        status.runs = vec![Run {
            id: evil(),
            method: evil(),
            state: RunState::Done,
            total: Some(Count(1)),
            checks,
            ..Run::default()
        }];
        status.runs[0].board = Some(evil());
        status.runs.push(Run {
            activity: Some(evil()),
            waits_for: vec![evil()],
            ..Run::default()
        });
        status.workers = vec![Worker {
            name: evil(),
            host: evil(),
            kernel: evil(),
            ..Worker::default()
        }];
        console::set_colors_enabled(false);
        let text = live(&status);
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{text:?}"
        );
        assert_eq!(text.matches(r"a\u{1b}]0;b").count(), 15);
    }

    #[test]
    fn the_chart_shows_downtime_up_to_now() {
        let history = Throughput {
            start_at: 100,
            step_seconds: 2,
            jobs: vec![8, 4, 0, 1],
        };
        assert_eq!(chart(&history, 112).unwrap(), "█▄ ▁   over 12s");
        assert_eq!(chart(&Throughput::default(), 112), None);
    }

    #[test]
    fn an_end_beyond_the_calendar_is_still_printed() {
        let run = Run {
            eta_seconds: Some(1e30),
            ..Run::default()
        };
        assert!(self::run(&run, 1).contains("9999-12-31\n"));
    }
}
