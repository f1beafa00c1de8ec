//! The line that a ledger has for each counted job.

use std::fmt::Write;

use nqueens_search::{Method, Tally};

use super::Record;
use super::cell::{self, escape, unescape};
use crate::{RunHeader, Source};

/// A ledger has the oldest format that holds its run, so that older programs read all that they can.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Plain = 1,
    /// It also has the columns `balance` and `rival_balance`, and the line `# commit:`.
    WithBalances = 2,
}

impl Format {
    pub fn of(run: &RunHeader) -> Self {
        if run.method == Method::Stars { Self::WithBalances } else { Self::Plain }
    }
}

pub const COLUMNS: [&str; 14] = [
    "job",
    "count",
    "status",
    "microseconds",
    "worker",
    "host",
    "kernel",
    "program_version",
    "confirmed_by",
    "rival_count",
    "rival",
    "balance",
    "rival_balance",
    "check",
];

/// Whether ledgers of this format have the column.
pub fn has_column(format: Format, column: &str) -> bool {
    format == Format::WithBalances || !column.ends_with("balance")
}

/// The row that names the columns.
pub fn column_names(format: Format) -> String {
    COLUMNS.into_iter().filter(|column| has_column(format, column)).collect::<Vec<_>>().join(",")
}

const AUDIT_DUE: &str = "audit-due";

/// Appends the job's line. `identity` is that of the run's header.
pub fn write(out: &mut String, identity: &str, job: u64, record: &Record) {
    let start = out.len();
    write_values(out, job, record);
    let check = cell::check_value(&[identity, &out[start..]]);
    out.extend([&check, "\n"]);
}

/// Every cell but the last, each with its comma.
fn write_values(out: &mut String, job: u64, record: &Record) {
    let status = match record {
        Record { rival: Some(_), .. } => "conflict",
        Record { audit_due: true, .. } => AUDIT_DUE,
        Record { confirmed_by: Some(_), .. } => "confirmed",
        _ => "counted",
    };
    let _ = write!(out, "{},{},{status},{},", job, record.tally.count, record.micros);
    write_source(out, Some(&record.source), ",'");
    write_source(out, record.confirmed_by.as_ref(), "/");
    if let Some((rival, _)) = record.rival {
        let _ = write!(out, "{}", rival.count);
    }
    out.push(',');
    write_source(out, record.rival.as_ref().map(|(_, source)| source), "/");
    if record.tally.balance.is_some() {
        let rival = record.rival.as_ref().and_then(|(rival, _)| rival.balance);
        let _ = write!(out, "{},{},", cell::balance(record.tally.balance), cell::balance(rival));
    }
}

fn write_source(out: &mut String, source: Option<&Source>, between: &str) {
    if let Some(Source { worker, host, kernel, program_version }) = source {
        let [worker, host, kernel, version] =
            [worker, host, kernel, program_version].map(|name| escape(name));
        let _ = write!(out, "'{worker}{between}{host}{between}{kernel}{between}{version}");
    }
    out.push(',');
}

/// The job and the record that the cells hold, in the order of [`COLUMNS`], or else what happened to them.
pub fn read(cells: [&str; COLUMNS.len()], identity: &str, format: Format) -> Result<(u64, Record), String> {
    let [job, count, status, micros, worker, host, kernel, version, confirmed_by, rival_count, rival, ..] =
        cells;
    let [.., balance, rival_balance, check] = cells;
    let job = cell::number("job", job)?;
    if check.is_empty() {
        return Err("it has no check value, so it may be cut short".into());
    }
    let tally = |[count_column, balance_column]: [&str; 2], count, balance| -> Result<Tally, String> {
        let balance = (format == Format::WithBalances).then(|| cell::read_balance(balance_column, balance));
        Ok(Tally { count: cell::number(count_column, count)?, balance: balance.transpose()? })
    };
    let record = Record {
        tally: tally(["count", "balance"], count, balance)?,
        micros: cell::number("time", micros)?,
        source: source([worker, host, kernel, version].map(cell::text).into_iter()),
        confirmed_by: second_source(confirmed_by),
        audit_due: status.eq_ignore_ascii_case(AUDIT_DUE),
        rival: match (rival_count, second_source(rival)) {
            ("", None) if rival_balance.is_empty() => None,
            (count, Some(source)) => {
                Some((tally(["rival count", "rival balance"], count, rival_balance)?, source))
            }
            (_, None) => return Err("it has a rival's figures but no rival".into()),
        },
    };
    // Writing the record again undoes whatever a spreadsheet changed in form alone.
    let mut values = String::with_capacity(128);
    write_values(&mut values, job, &record);
    let numbers = [("count", count), ("rival count", rival_count), ("time", micros)];
    let has_its_status = values.split(',').nth(2).is_some_and(|own| own.eq_ignore_ascii_case(status));
    if has_its_status && cell::check_value(&[identity, &values]).eq_ignore_ascii_case(cell::text(check)) {
        Ok((job, record))
    } else if let Some((column, cell)) = numbers.into_iter().find(|(_, cell)| looks_rounded(cell)) {
        Err(format!("its {column} {cell:.48} looks rounded, as by a spreadsheet"))
    } else {
        Err("it does not match its check value".into())
    }
}

/// A spreadsheet keeps 15 digits, and often saves fewer.
fn looks_rounded(number: &str) -> bool {
    cell::scientific(number).is_some() || (number.len() > 15 && number.ends_with('0'))
}

fn second_source(cell: &str) -> Option<Source> {
    (!cell.is_empty()).then(|| source(cell::text(cell).splitn(4, '/')))
}

fn source<'a>(mut names: impl Iterator<Item = &'a str>) -> Source {
    let mut next = || unescape(names.next().unwrap_or_default());
    Source { worker: next(), host: next(), kernel: next(), program_version: next() }
}
