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

/// The header's lines, with a check value over them. `commit` is that of the program that writes it.
pub fn head(run: &RunHeader, commit: &str) -> String {
    let Policy {
        audit,
        audits_old_counts,
        doubts,
        old_miscounts,
    } = &run.policy;
    let mut fields = Fields::default();
    run.plan_lines()
        .lines()
        .for_each(|line| fields.add(&line[1..]));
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
    let lines = fields.checked_lines();
    let shard = run
        .shard
        .as_ref()
        .map(|shard| format!("# shard: {shard}\n"))
        .unwrap_or_default();
    format!("{lines}# check: {}\n{shard}", cell::check_value(&[&lines]))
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

/// The header's lines as they are read, in any order. Other comments are ignored.
#[derive(Default)]
pub struct Fields(HashMap<String, Vec<String>>);

impl Fields {
    /// Takes a line without its `#`.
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

    /// Comes before all else, since another format may have other lines and columns.
    pub fn format(&self) -> Result<u32, LedgerError> {
        match self.value(FORMAT_KEY)? {
            format @ 1..=FORMAT => Ok(format),
            format => Err(LedgerError::Invalid(format!(
                "the ledger has format {format}, and this program reads formats 1 to {FORMAT}: upgrade nqueens"
            ))),
        }
    }

    fn checked_lines(&self) -> String {
        let mut lines = String::new();
        for key in CHECKED_KEYS {
            let quote = if matches!(key, "commit" | "shut out") {
                "'"
            } else {
                ""
            };
            lines.extend(
                self.values(key)
                    .map(|value| format!("# {key}: {quote}{value}\n")),
            );
        }
        lines
    }

    /// The run, its plan, and the commit if the format has one.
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
        // Format 2 is format 1 with balances.
        if self.format()? == if run.method == Method::Stars { 1 } else { 2 } {
            return Err(altered(FORMAT_KEY));
        }
        if !cell::check_value(&[&self.checked_lines()])
            .eq_ignore_ascii_case(&self.value::<String>("check")?)
        {
            return Err(damaged(
                "its lines do not match its check value, so one was altered",
            ));
        }
        if run.plan_version > *PLAN_VERSIONS.end() {
            let unknown = PlanError::Version(run.plan_version);
            return Err(LedgerError::Invalid(format!("{unknown}: upgrade nqueens")));
        }
        let plan = run.check().map_err(damaged)?;
        Ok((run, plan, self.values("commit").last().map(cell::unescape)))
    }

    fn policy(&self) -> Result<Policy, LedgerError> {
        let mut policy = Policy::with_audit(self.value("audit share")?);
        policy.audits_old_counts = self.0.contains_key("audits old counts");
        for text in self.values("doubt") {
            policy
                .doubts
                .extend([doubt_text::read(text).ok_or_else(|| altered("doubt"))?]);
        }
        for text in self.values("old miscount") {
            policy
                .old_miscounts
                .insert(read_old_miscount(text).ok_or_else(|| altered("old miscount"))?);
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
        let row = |mask: &str| u32::from_str_radix(mask.strip_prefix("0x")?, 16).ok();
        let rows: Option<Vec<u32>> = squares.split_whitespace().map(row).collect();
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
