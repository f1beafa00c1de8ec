//! The table of who counted, as text.

use nqueens_ledger::{HostWork, Survey};

use crate::term::table::table;
use crate::term::text::{self, printable};

const TEXT_COLUMNS: usize = 6;

/// A row for each host and build, and one for the whole run. GPUs have a column only if one has counted.
pub fn text(survey: &Survey) -> String {
    let has_gpus = survey.gpu_seconds > 0.0;
    let gpu_heading = if has_gpus { "GPU-hours" } else { "" };
    let headings = [
        "host",
        "processor",
        "kernel",
        "commit",
        "from",
        "to",
        "jobs",
        "confirmed",
        "wrong",
        "core-hours",
        gpu_heading,
    ];
    let mut rows = vec![headings.map(String::from)];
    rows.extend(survey.work.rows().map(|work| row(work, has_gpus)));
    rows.push(row_of_run(survey, has_gpus));
    table(&rows, TEXT_COLUMNS)
}

fn row(work: &HostWork, has_gpus: bool) -> [String; 11] {
    [
        name(&work.host),
        name(&work.processor),
        name(&work.kernel),
        name(&work.commit),
        day(work.first_at),
        day(work.last_at),
        work.jobs.to_string(),
        work.confirmed.to_string(),
        work.wrong.to_string(),
        text::hours(work.core_seconds),
        if has_gpus {
            text::hours(work.gpu_seconds)
        } else {
            String::new()
        },
    ]
}

/// The row for the whole run, which has each job once, however many hosts counted it.
fn row_of_run(survey: &Survey, has_gpus: bool) -> [String; 11] {
    let whole = HostWork {
        host: "all hosts".into(),
        jobs: survey.counted,
        confirmed: survey.confirmed_by_other_host,
        wrong: survey.replaced,
        core_seconds: survey.core_seconds,
        gpu_seconds: survey.gpu_seconds,
        first_at: survey.work.rows().filter_map(|work| work.first_at).min(),
        last_at: survey.work.rows().filter_map(|work| work.last_at).max(),
        ..HostWork::default()
    };
    row(&whole, has_gpus)
}

fn name(recorded: &str) -> String {
    if recorded.is_empty() {
        "-".into()
    } else {
        printable(recorded)
    }
}

fn day(unix_seconds: Option<u64>) -> String {
    unix_seconds.map_or("-".into(), |seconds| {
        format!("{:.10}", text::moment(seconds))
    })
}
