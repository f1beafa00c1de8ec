//! The `# key: value` lines that open a ledger.

use std::collections::HashMap;
use std::str::FromStr;

use nqueens_search::{Board, Method, PLAN_VERSIONS, Plan, PlanError};

use crate::error::LedgerError;
use crate::evidence::Policy;
use crate::line::FORMAT;
use crate::model::{RunHeader, RunState};
use crate::{cell, doubt_text};

pub const FORMAT_KEY: &str = "nqueens ledger format";

/// The keys that the header's check value covers, in their order. It leaves out `shard`, so that deleting
/// that line makes the file a ledger of the whole plan.
const CHECKED_KEYS: [&str; 15] = [
    FORMAT_KEY,
    "run",
    "n",
    "board",
    "method",
    "plan version",
    "jobs",
    "program version",
    "audit share",
    "priority",
    "commit",
    "shut out",
    "audits old counts",
    "doubt",
    "old miscount",
];

/// Formats a header, with its check value. `commit` is that of the program that writes the ledger.
pub fn write(run: &RunHeader, commit: &str) -> String {
    let Policy {
        audit,
        audits_old_counts,
        doubts,
        old_miscounts,
    } = &run.policy;
    let mut fields = Fields::default();
    for line in run.plan_lines().lines() {
        fields.add(line.trim_start_matches('#'));
    }
    fields.put(FORMAT_KEY, FORMAT);
    fields.put("run", &run.id);
    fields.put("program version", env!("CARGO_PKG_VERSION"));
    fields.put("audit share", audit);
    fields.put("priority", run.priority);
    fields.put("commit", cell::escape(commit));
    if *audits_old_counts {
        fields.put("audits old counts", true);
    }
    for (&id, doubt) in doubts {
        fields.put("doubt", doubt_text::write(id, doubt));
    }
    for (job, worker) in old_miscounts {
        fields.put(
            "old miscount",
            format_args!("job={job} worker={}", cell::escape(worker)),
        );
    }

    let checked = fields.checked_lines();
    let mut header = format!("{checked}# check: {}\n", cell::check_value(&[&checked]));
    if let Some(shard) = &run.shard {
        header += &format!("# shard: {shard}\n");
    }
    header
}

/// Whether a comment, given without its `#`, is a line of a header.
pub fn is_header_line(comment: &str) -> bool {
    key_and_value(comment).is_some_and(|(key, _)| CHECKED_KEYS.contains(&key.as_str()))
}

fn key_and_value(comment: &str) -> Option<(String, &str)> {
    comment
        .split_once(':')
        .map(|(key, value)| (key.trim().to_lowercase(), value.trim()))
}

/// The values of a header's lines, by key. [`add`](Self::add) the lines in any order, ask for the
/// [`format`](Self::format), and then call [`into_header`](Self::into_header).
#[derive(Default)]
pub struct Fields(HashMap<String, Vec<String>>);

impl Fields {
    /// Adds a comment line, given without its `#`. A comment that is not `key: value` is ignored.
    pub fn add(&mut self, comment: &str) {
        if let Some((key, value)) = key_and_value(comment) {
            self.put(&key, cell::text(value));
        }
    }

    fn put(&mut self, key: &str, value: impl ToString) {
        self.0
            .entry(key.into())
            .or_default()
            .push(value.to_string());
    }

    pub fn is_a_ledger(&self) -> bool {
        self.0.contains_key(FORMAT_KEY)
    }

    /// The ledger's format number. Check this first, since a newer format may have other lines and columns.
    pub fn format(&self) -> Result<u32, LedgerError> {
        match self.value(FORMAT_KEY)? {
            format @ 1..=FORMAT => Ok(format),
            format => Err(LedgerError::Invalid(format!(
                "the ledger has format {format}, and this program reads formats 1 to {FORMAT}: upgrade nqueens"
            ))),
        }
    }

    /// The text that the check value covers: the lines of [`CHECKED_KEYS`], in their canonical form.
    fn checked_lines(&self) -> String {
        let mut lines = String::new();
        for key in CHECKED_KEYS {
            let quote = if matches!(key, "commit" | "shut out") {
                "'"
            } else {
                ""
            };
            for value in self.values(key) {
                lines += &format!("# {key}: {quote}{value}\n");
            }
        }
        lines
    }

    /// Validates the header. Returns the run, its plan, and the commit if the format records one.
    pub fn into_header(self) -> Result<(RunHeader, Plan, Option<String>), LedgerError> {
        let run = RunHeader {
            id: self.value("run")?,
            board: self.board()?,
            method: self.value("method")?,
            jobs: self.value("jobs")?,
            plan_version: self.value("plan version")?,
            shard: self
                .0
                .contains_key("shard")
                .then(|| self.value("shard"))
                .transpose()?,
            first_shard: None,
            policy: self.policy()?,
            priority: self.value("priority")?,
            state: RunState::Running,
            symmetric: None,
        };

        // Format 2 is format 1 with balances, which only `stars` has.
        let impossible_format = if run.method == Method::Stars { 1 } else { 2 };
        if self.format()? == impossible_format {
            return Err(altered(FORMAT_KEY));
        }

        let stated_check: String = self.value("check")?;
        if !cell::check_value(&[&self.checked_lines()]).eq_ignore_ascii_case(&stated_check) {
            return Err(damaged(
                "its lines do not match its check value, so one was altered",
            ));
        }
        if run.plan_version > *PLAN_VERSIONS.end() {
            let unknown = PlanError::Version(run.plan_version);
            return Err(LedgerError::Invalid(format!("{unknown}: upgrade nqueens")));
        }

        let plan = run.check().map_err(damaged)?;
        let commit = self.values("commit").last().map(cell::unescape);
        Ok((run, plan, commit))
    }

    fn policy(&self) -> Result<Policy, LedgerError> {
        let mut policy = Policy::with_audit(self.value("audit share")?);
        policy.audits_old_counts = self.0.contains_key("audits old counts");
        for text in self.values("doubt") {
            let (id, doubt) = doubt_text::read(text).ok_or_else(|| altered("doubt"))?;
            policy.doubts.insert(id, doubt);
        }
        for text in self.values("old miscount") {
            let miscount = read_old_miscount(text).ok_or_else(|| altered("old miscount"))?;
            policy.old_miscounts.insert(miscount);
        }
        for name in self.values("shut out") {
            policy.shut_out(&cell::unescape(name));
        }
        Ok(policy)
    }

    fn board(&self) -> Result<Board, LedgerError> {
        let n = self.value("n")?;
        let squares: String = self.value("board")?;
        if squares == "full" {
            return Board::full(n).map_err(damaged);
        }

        let rows: Option<Vec<u32>> = squares.split_whitespace().map(read_row_mask).collect();
        let rows = rows
            .filter(|rows| rows.len() == n)
            .ok_or_else(|| altered("board"))?;
        Board::from_rows(&rows).map_err(damaged)
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.get(key).into_iter().flatten().map(String::as_str)
    }

    fn value<T: FromStr>(&self, key: &str) -> Result<T, LedgerError> {
        let text = self
            .values(key)
            .last()
            .ok_or_else(|| damaged(format_args!("the line `# {key}:` is missing")))?;
        text.parse().map_err(|_| altered(key))
    }
}

fn read_row_mask(text: &str) -> Option<u32> {
    u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn read_old_miscount(text: &str) -> Option<(u64, String)> {
    let (job, worker) = text.strip_prefix("job=")?.split_once(" worker=")?;
    Some((job.parse().ok()?, cell::unescape(worker)))
}

fn altered(key: &str) -> LedgerError {
    damaged(format_args!("the line `# {key}:` was altered"))
}

fn damaged(cause: impl std::fmt::Display) -> LedgerError {
    LedgerError::Invalid(format!(
        "the header is damaged: {cause}. Export the ledger again"
    ))
}
