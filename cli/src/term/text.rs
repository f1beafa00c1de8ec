//! Figures and names as people read them.

use std::time::{Duration, UNIX_EPOCH};

use nqueens_proto::status::Jobs;
use nqueens_proto::status::Run;

/// A run's n, with its shard and its board if they are not the whole.
pub fn run_name(run: &Run) -> String {
    let mut name = format!("n = {}", run.n);
    if let Some(shard) = &run.shard {
        name += &format!(", shard {}", shard.name);
    }
    if !run.full_board {
        name += &format!(", {}", run.board.as_deref().unwrap_or("restricted board"));
    }
    name
}

/// A length of time in its two largest units, such as `3h 05m`.
pub fn duration(seconds: f64) -> String {
    let all = seconds.round() as u64;
    let days = all / 86_400;
    let hours = all / 3600 % 24;
    let minutes = all / 60 % 60;
    let seconds = all % 60;

    match all {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {seconds:02}s"),
        3600..86_400 => format!("{hours}h {minutes:02}m"),
        _ if days < 730 => format!("{days}d {hours}h"),
        _ => format!("{} years", (days + 182) / 365),
    }
}

/// Seconds as a number of hours.
pub fn hours(seconds: f64) -> String {
    let hours = seconds / 3600.0;
    format!("{hours:.*}", if hours < 1.0 { 4 } else { 1 })
}

/// A time such as `2026-12-30 01:23:24 UTC`.
pub fn moment(unix_seconds: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs(unix_seconds.min(END_OF_9999));
    humantime::format_rfc3339_seconds(time)
        .to_string()
        .replace('T', " ")
        .replace('Z', " UTC")
}

/// A pace, in a unit that keeps it at 1 or more.
pub fn pace(jobs_per_second: f64) -> String {
    let (jobs, unit) = match jobs_per_second {
        1.0.. => (jobs_per_second, "s"),
        _ if jobs_per_second * 60.0 >= 1.0 => (jobs_per_second * 60.0, "min"),
        _ => (jobs_per_second * 3600.0, "h"),
    };
    format!("{jobs:.*} jobs/{unit}", usize::from(jobs < 100.0))
}

/// The share of jobs that are done, rounded down so that 100% means all.
pub fn percent(jobs: &Jobs) -> String {
    let tenths = u128::from(jobs.done) * 1000 / u128::from(jobs.total.max(1));
    format!("{}.{}%", tenths / 10, tenths % 10)
}

/// Escapes control and text-direction characters, so that untrusted text cannot control a terminal or reverse a line.
pub fn printable(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_control() || sets_direction(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn sets_direction(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_before_they_split() {
        let said = [0.2, 59.6, 3599.6, 11_100.0, 2_700_000.0, 4e8].map(duration);
        assert_eq!(
            said,
            ["0s", "1m 00s", "1h 00m", "3h 05m", "31d 6h", "13 years"]
        );
    }

    #[test]
    fn slow_paces_get_a_longer_unit() {
        assert_eq!(
            [1234.4, 2.0, 0.5, 0.001].map(pace),
            ["1234 jobs/s", "2.0 jobs/s", "30.0 jobs/min", "3.6 jobs/h"]
        );
    }

    #[test]
    fn one_job_short_is_not_100_percent() {
        assert_eq!(
            percent(&Jobs {
                total: 1_000_000,
                done: 999_999,
                ..Jobs::default()
            }),
            "99.9%"
        );
    }
}
