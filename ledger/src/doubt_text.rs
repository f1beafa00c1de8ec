//! A doubt as a line of a ledger's header, and in words.

use std::collections::BTreeMap;
use std::fmt;

use crate::cell::{self, escape, unescape};
use crate::evidence::{Doubt, Subject};

/// A doubt's text in a header, as in `d00c0ffee00c0ffee host=node7 date=2026-12-30T01:23:24Z`.
pub fn write(id: u64, doubt: &Doubt) -> String {
    let mut fields = subject_fields(&doubt.about);
    if doubt.at.is_some() {
        fields.push(format!("date={}", cell::date(doubt.at)));
    }
    if doubt.pardoned_at.is_some() {
        fields.push(format!("pardoned={}", cell::date(doubt.pardoned_at)));
    }

    format!("d{id:016x} {}", fields.join(" "))
}

fn subject_fields(subject: &Subject) -> Vec<String> {
    match subject {
        Subject::Source {
            host,
            kernel,
            program_version,
        } => {
            let names = [
                ("host", host),
                ("kernel", kernel),
                ("version", program_version),
            ];
            let mut fields = Vec::new();
            for (key, name) in names {
                if let Some(name) = name {
                    fields.push(name_field(key, name));
                }
            }
            fields
        }
        Subject::Jobs(jobs) => {
            let ids: Vec<String> = jobs.iter().map(u64::to_string).collect();
            vec![format!("jobs={}", ids.join("+"))]
        }
        Subject::Name(worker) => vec![name_field("worker", worker)],
        Subject::Miscount { host, run } => {
            vec![name_field("host", host), name_field("miscounted_in", run)]
        }
    }
}

fn name_field(key: &str, name: &str) -> String {
    format!("{key}={}", escape(name))
}

/// Parses the text that [`write`] gives. Returns the doubt's id too.
pub fn read(text: &str) -> Option<(u64, Doubt)> {
    let (id, fields) = text.split_once(' ')?;
    let id = cell::read_hex("id", 'd', id).ok()?;
    let fields = Fields::parse(fields)?;

    let doubt = Doubt {
        about: fields.subject()?,
        at: fields.date("date").ok()?,
        pardoned_at: fields.date("pardoned").ok()?,
    };
    Some((id, doubt))
}

/// The `key=value` words of a doubt's text.
struct Fields<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Fields<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let pairs = text.split(' ').map(|field| field.split_once('='));
        pairs.collect::<Option<_>>().map(Self)
    }

    fn subject(&self) -> Option<Subject> {
        if let Some(jobs) = self.0.get("jobs") {
            let ids = jobs.split('+').map(|job| job.parse().ok());
            return ids.collect::<Option<_>>().map(Subject::Jobs);
        }
        if let Some(worker) = self.name("worker") {
            return Some(Subject::Name(worker));
        }
        if let Some(run) = self.name("miscounted_in") {
            let host = self.name("host")?;
            return Some(Subject::Miscount { host, run });
        }

        Some(Subject::Source {
            host: self.name("host"),
            kernel: self.name("kernel"),
            program_version: self.name("version"),
        })
    }

    fn name(&self, key: &str) -> Option<String> {
        self.0.get(key).map(|value| unescape(value))
    }

    fn date(&self, key: &str) -> Result<Option<u64>, String> {
        cell::read_date(self.0.get(key).unwrap_or(&""))
    }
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
