//! A doubt as a line of a ledger's header, and in words.

use std::collections::BTreeMap;
use std::fmt;

use crate::cell::{self, escape, unescape};
use crate::evidence::{Doubt, Subject};

/// As in `d00c0ffee00c0ffee host=node7 date=2026-12-30T01:23:24Z`.
pub fn write(id: u64, doubt: &Doubt) -> String {
    let mut fields = match &doubt.about {
        Subject::Source {
            host,
            kernel,
            program_version,
        } => {
            vec![
                name("host", host),
                name("kernel", kernel),
                name("version", program_version),
            ]
        }
        Subject::Jobs(jobs) => {
            vec![Some(format!(
                "jobs={}",
                Vec::from_iter(jobs.iter().map(u64::to_string)).join("+")
            ))]
        }
        Subject::Name(worker) => vec![Some(format!("worker={}", escape(worker)))],
        Subject::Miscount { host, run } => {
            vec![Some(format!(
                "host={} miscounted_in={}",
                escape(host),
                escape(run)
            ))]
        }
    };
    fields.push(doubt.at.map(|_| format!("date={}", cell::date(doubt.at))));
    fields.push(
        doubt
            .pardoned_at
            .map(|_| format!("pardoned={}", cell::date(doubt.pardoned_at))),
    );
    format!(
        "d{id:016x} {}",
        Vec::from_iter(fields.into_iter().flatten()).join(" ")
    )
}

fn name(key: &str, value: &Option<String>) -> Option<String> {
    value
        .as_ref()
        .map(|value| format!("{key}={}", escape(value)))
}

/// Reads what [`write`] writes.
pub fn read(text: &str) -> Option<(u64, Doubt)> {
    let (id, fields) = text.split_once(' ')?;
    let fields: BTreeMap<_, _> = fields
        .split(' ')
        .map(|field| field.split_once('='))
        .collect::<Option<_>>()?;
    let name = |key| fields.get(key).map(|value| unescape(value));
    let date = |key| cell::read_date(fields.get(key).unwrap_or(&"")).ok();
    let about = if let Some(jobs) = fields.get("jobs") {
        Subject::Jobs(
            jobs.split('+')
                .map(|job| job.parse().ok())
                .collect::<Option<_>>()?,
        )
    } else if let Some(worker) = name("worker") {
        Subject::Name(worker)
    } else if let Some(run) = name("miscounted_in") {
        Subject::Miscount {
            host: name("host")?,
            run,
        }
    } else {
        Subject::Source {
            host: name("host"),
            kernel: name("kernel"),
            program_version: name("version"),
        }
    };
    let doubt = Doubt {
        about,
        at: date("date")?,
        pardoned_at: date("pardoned")?,
    };
    Some((cell::read_hex("id", 'd', id).ok()?, doubt))
}

/// As in "the counts of host node7".
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source {
                host,
                kernel,
                program_version,
            } => {
                let fields = [
                    ("host", host),
                    ("kernel", kernel),
                    ("version", program_version),
                ];
                let given = fields
                    .into_iter()
                    .filter_map(|(key, value)| Some(format!("{key} {}", value.as_ref()?)));
                write!(f, "the counts of {}", Vec::from_iter(given).join(" with "))
            }
            Self::Jobs(jobs) => match (jobs.first(), jobs.len()) {
                (Some(job), 1) => write!(f, "the counts of job {job}"),
                (_, jobs) => write!(f, "the counts of {jobs} jobs"),
            },
            Self::Name(name) => write!(f, "the counts of the name {name}, which was shut out"),
            Self::Miscount { host, run } => write!(f, "host {host}, which miscounted in run {run}"),
        }
    }
}
