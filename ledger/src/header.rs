//! The `# key: value` lines that open a ledger.

use std::collections::HashMap;
use std::fmt::Write;
use std::str::FromStr;

use nqueens_search::{Board, PLAN_VERSIONS, Plan, PlanError};

use super::{LedgerError, cell};
use crate::line::{self, Format};
use crate::{RunHeader, RunState, Shard};

pub const FORMAT_KEY: &str = "nqueens ledger format";

/// The program that writes a ledger.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub version: &'a str,
    pub commit: &'a str,
}

/// The header's lines, with a check value over them all, and the row that names the columns.
/// The check leaves out the shard, so that a program that knows of none takes it for a comment.
pub fn head(run: &RunHeader, shard: Option<Shard>, writer: Writer) -> String {
    let shard = shard.map(|shard| format!("# shard: {shard}\n")).unwrap_or_default();
    let lines = unchecked(run, writer);
    format!(
        "{lines}# check: {}\n{shard}{}\n",
        cell::check_value(&[&lines]),
        line::column_names(Format::of(run))
    )
}

/// The lines that say what a job's number means. Every line's check value covers them too, so that a
/// line from another run does not pass.
pub fn identity(run: &RunHeader) -> String {
    let RunHeader { id, board, method, plan_version, jobs, .. } = run;
    let squares = squares(board);
    format!(
        "# run: {id}\n# n: {}\n# board: {squares}\n# method: {method}\n# plan version: {plan_version}\n\
         # jobs: {jobs}\n",
        board.n()
    )
}

pub fn squares(board: &Board) -> String {
    if board.is_full() {
        return "full".to_owned();
    }
    board.rows().iter().map(|row| format!("{row:#x}")).collect::<Vec<_>>().join(" ")
}

fn unchecked(run: &RunHeader, writer: Writer) -> String {
    let (RunHeader { audit, priority, .. }, Writer { version, commit }) = (run, writer);
    let format = Format::of(run);
    let mut lines = format!(
        "# {FORMAT_KEY}: {}\n{}# program version: {version}\n# audit share: {audit}\n\
         # priority: {priority}\n",
        format as u32,
        identity(run)
    );
    if format == Format::WithBalances {
        let _ = writeln!(lines, "# commit: '{}", cell::escape(commit));
    }
    for name in &run.shut_out {
        let _ = writeln!(lines, "# shut out: '{}", cell::escape(name));
    }
    lines
}

/// The header's lines as they are read, in any order. Other comments are ignored.
#[derive(Default)]
pub struct Fields(HashMap<String, Vec<String>>);

impl Fields {
    /// Takes a line without its `#`.
    pub fn add(&mut self, comment: &str) {
        if let Some((key, value)) = comment.split_once(':') {
            self.0.entry(key.trim().to_lowercase()).or_default().push(value.trim().to_owned());
        }
    }

    pub fn is_a_ledger(&self) -> bool {
        self.0.contains_key(FORMAT_KEY)
    }

    /// Comes before all else, since another format may have other lines and columns.
    pub fn format(&self) -> Result<Format, LedgerError> {
        match self.value::<u32>(FORMAT_KEY)? {
            1 => Ok(Format::Plain),
            2 => Ok(Format::WithBalances),
            format => Err(LedgerError::Invalid(format!(
                "the ledger has format {format}, and this program reads formats 1 and 2: upgrade nqueens"
            ))),
        }
    }

    pub fn shard(&self) -> Result<Option<Shard>, LedgerError> {
        self.0.contains_key("shard").then(|| self.value("shard")).transpose()
    }

    /// The run, its plan, and the commit if the format has one.
    pub fn into_header(self) -> Result<(RunHeader, Plan, Option<String>), LedgerError> {
        let shut_out = self.0.get("shut out").into_iter().flatten();
        let run = RunHeader {
            id: self.value("run")?,
            board: self.board()?,
            method: self.value("method")?,
            jobs: self.value("jobs")?,
            plan_version: self.value("plan version")?,
            audit: self.value("audit share")?,
            priority: self.value("priority")?,
            state: RunState::Running,
            symmetric: None,
            shut_out: shut_out.map(|name| cell::unescape(cell::text(name))).collect(),
        };
        if self.format()? != Format::of(&run) {
            return Err(altered(FORMAT_KEY));
        }
        let version: String = self.value("program version")?;
        let commit = match Format::of(&run) {
            Format::Plain => None,
            Format::WithBalances => Some(cell::unescape(cell::text(&self.value::<String>("commit")?))),
        };
        let lines =
            unchecked(&run, Writer { version: &version, commit: commit.as_deref().unwrap_or_default() });
        if !cell::check_value(&[&lines]).eq_ignore_ascii_case(&self.value::<String>("check")?) {
            return Err(damaged("its lines do not match its check value, so one was altered"));
        }
        if run.plan_version > *PLAN_VERSIONS.end() {
            let unknown = PlanError::Version(run.plan_version);
            return Err(LedgerError::Invalid(format!("{unknown}: upgrade nqueens")));
        }
        let plan = run.check().map_err(damaged)?;
        Ok((run, plan, commit))
    }

    fn board(&self) -> Result<Board, LedgerError> {
        let (n, squares) = (self.value("n")?, self.value::<String>("board")?);
        if squares == "full" {
            return Board::full(n).map_err(damaged);
        }
        let row = |mask: &str| u32::from_str_radix(mask.strip_prefix("0x")?, 16).ok();
        let rows: Option<Vec<u32>> = squares.split_whitespace().map(row).collect();
        let rows = rows.filter(|rows| rows.len() == n).ok_or_else(|| altered("board"))?;
        Board::from_rows(&rows).map_err(damaged)
    }

    fn value<T: FromStr>(&self, key: &str) -> Result<T, LedgerError> {
        let text = self.0.get(key).and_then(|values| values.last());
        let text = text.ok_or_else(|| damaged(format_args!("the line `# {key}:` is missing")))?;
        text.parse().map_err(|_| altered(key))
    }
}

fn altered(key: &str) -> LedgerError {
    damaged(format_args!("the line `# {key}:` was altered"))
}

fn damaged(cause: impl std::fmt::Display) -> LedgerError {
    LedgerError::Invalid(format!("the header is damaged: {cause}. Copy it from another export of the run"))
}
