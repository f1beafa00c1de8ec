//! Progress on stderr: a bar on a terminal, an occasional plain line anywhere else.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use nqueens_proto::status::Run;

use crate::term::{logging, stderr, text};

/// How often the progress is worth updating.
pub const REFRESH: Duration = Duration::from_millis(250);
/// A count that ends sooner than this shows no bar.
const FIRST_BAR: Duration = Duration::from_millis(500);
/// Plain lines start this far apart. The gap doubles, so that a month's log stays short.
const FIRST_GAP: Duration = Duration::from_secs(5);
const LONGEST_GAP: Duration = Duration::from_secs(600);

/// Shows how one run or task is going. Dropping it clears the bar.
pub struct Progress {
    on_terminal: bool,
    /// Nothing is shown before this time.
    due: Instant,
    /// The current interval between plain lines.
    gap: Duration,
}

impl Progress {
    pub fn new() -> Self {
        let on_terminal = !logging::is_json() && !ProgressDrawTarget::stderr().is_hidden();
        let delay = if on_terminal { FIRST_BAR } else { FIRST_GAP };
        Self {
            on_terminal,
            due: Instant::now() + delay,
            gap: FIRST_GAP,
        }
    }

    /// Shows a run's progress, if an update is due.
    pub fn update(&mut self, run: &Run) {
        // The padding keeps the bar from changing its width as the figures change.
        let message = format!("{:>6}  {:<29}", text::percent(&run.jobs), outlook(run));
        self.show(line(run), || {
            draw(
                format!("n = {}", run.n),
                run.jobs.done,
                run.jobs.total,
                message,
            )
        });
    }

    /// Shows the progress of other work, such as "sampling: 5 of 60 seconds", if an update is due.
    pub fn update_task(&mut self, task: &str, done: u64, total: u64, unit: &str) {
        let message = format!("{done} of {total} {unit}");
        self.show(format!("{task}: {message}"), || {
            draw(task.to_owned(), done, total, message)
        });
    }

    fn show(&mut self, line: String, draw: impl FnOnce()) {
        if Instant::now() < self.due || logging::is_quiet() {
            return;
        }
        if self.on_terminal {
            draw();
        } else {
            logging::note(line);
            self.gap = (self.gap * 2).min(LONGEST_GAP);
            self.due = Instant::now() + self.gap;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        stderr::clear_bar();
    }
}

fn draw(prefix: String, done: u64, total: u64, message: String) {
    let bar = stderr::bar(|| {
        let style = ProgressStyle::with_template("{prefix:.bold} {wide_bar:.cyan/dim} {msg}");
        ProgressBar::no_length().with_style(style.expect("a valid template").progress_chars("█▌░"))
    });

    bar.set_prefix(prefix);
    bar.set_message(message);
    bar.update(|state| {
        state.set_len(total);
        state.set_pos(done);
    });
}

/// The run's progress in plain words.
pub fn line(run: &Run) -> String {
    let jobs = &run.jobs;
    format!(
        "n = {}: {} ({} of {} jobs), {}",
        run.n,
        text::percent(jobs),
        jobs.done,
        jobs.total,
        outlook(run)
    )
}

/// The speed and the time left, or else what the run is doing.
pub fn outlook(run: &Run) -> String {
    let activity = run
        .activity
        .as_deref()
        .map_or_else(|| run.state.to_string(), text::printable);

    let Some((pace, eta)) = run.jobs_per_second.zip(run.eta_seconds) else {
        return activity;
    };

    let lead = if run.jobs.done == run.jobs.total {
        activity
    } else {
        text::pace(pace)
    };
    let roughly = if run.eta_is_rough { "roughly " } else { "" };
    format!("{lead}, {roughly}{} left", text::duration(eta))
}
