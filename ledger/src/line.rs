//! The line that a ledger has for each counted job.
//!
//! The columns up to `rival_balance` are those of format 2, and show the job's verdict as a [`Brief`].
//! Format 3 adds the rest of the shown count, and every other count of the job.

use std::fmt::Write;
use std::sync::Arc;

use nqueens_search::{Method, Tally};

use crate::belief::{Standing, Verdict};
use crate::cell::{self, escape, unescape};
use crate::evidence::{JobCount, Marks, Record, Source};
use crate::model::{RunHeader, max_count};
use crate::old::Brief;

/// The format that this program writes. It reads every older one.
pub const FORMAT: u32 = 3;

pub const COLUMNS: [&str; 20] = [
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
    "date",
    "processor",
    "commit",
    "count_id",
    "marks",
    "other_counts",
    "check",
];

/// The line's cells, in the order of [`COLUMNS`]. A column that the ledger lacks is empty.
pub type Cells<'a> = [&'a str; COLUMNS.len()];

const AUDIT_DUE: &str = "audit-due";
/// The prefix of a mark that holds one of the doubt ids in [`JobCount::after`].
const AFTER: &str = "after-";

/// Reads and writes the lines of one ledger.
pub struct LineCodec {
    run: RunHeader,
    format: u32,
    /// The run's id and plan. Each line's check value covers this, so a line from another run fails its check.
    check_prefix: String,
    plan_hash: u128,
    max_count: u128,
}

impl LineCodec {
    pub fn new(run: RunHeader, format: u32) -> Self {
        let check_prefix = format!("# run: {}\n{}", run.id, run.plan_lines());
        Self {
            format,
            check_prefix,
            plan_hash: run.plan_hash(),
            max_count: max_count(&run.board),
            run,
        }
    }

    fn has_balances(&self) -> bool {
        self.run.method == Method::Stars
    }

    /// Whether the ledger has this one of the [`COLUMNS`].
    pub fn has_column(&self, column: &str) -> bool {
        match column {
            "balance" | "rival_balance" => self.has_balances(),
            "date" | "processor" | "commit" | "count_id" | "marks" | "other_counts" => {
                self.format >= 3
            }
            _ => true,
        }
    }

    /// The row that names the columns.
    pub fn column_names(&self) -> String {
        Vec::from_iter(COLUMNS.into_iter().filter(|column| self.has_column(column))).join(",")
    }

    /// Marks the record by the header's policy, and appends its line.
    pub fn write(&self, out: &mut String, job: u64, record: &mut Record) {
        self.run.policy.mark(self.plan_hash, job, record);
        let Some(verdict) = record.verdict() else {
            return;
        };
        let start = out.len();
        write_brief(out, job, verdict.standing.status(), &brief(record, verdict));
        let others = record
            .counts()
            .iter()
            .filter(|count| !std::ptr::eq(*count, verdict.shown));
        write_evidence(out, verdict.shown, others);
        let check = cell::check_value(&[&self.check_prefix, &out[start..]]);
        out.extend([&check, "\n"]);
    }

    /// Parses and verifies a line. Returns the job and its marked record, or how the line is damaged.
    pub fn read(&self, cells: Cells) -> Result<(u64, Record), String> {
        let [job, _, status, .., check] = cells;
        let job = cell::number("job", job)?;
        if check.is_empty() {
            return Err("it has no check value, so it may be cut short".into());
        }
        let brief = self.read_brief(cells)?;
        let shown = brief.tally;

        // The check value covers the values as we would write them, so a spreadsheet's reformatting is harmless.
        let mut values = String::with_capacity(256);
        write_brief(&mut values, job, &status.to_ascii_lowercase(), &brief);
        let mut record = if self.format < 3 {
            brief.into_record(job, self.run.method)
        } else {
            let counts = self.read_evidence(brief, cells)?;
            write_evidence(&mut values, &counts[0], counts[1..].iter());
            Record::from_iter(counts)
        };
        let check_value = cell::check_value(&[&self.check_prefix, &values]);
        if !check_value.eq_ignore_ascii_case(cell::text(check)) {
            return Err(explain_failed_check(cells));
        }

        if record
            .counts()
            .iter()
            .any(|count| count.tally.count > self.max_count)
        {
            return Err(format!(
                "its count exceeds {}, which no job of this board can",
                self.max_count
            ));
        }

        self.run.policy.mark(self.plan_hash, job, &mut record);
        let shows_verdict = record.verdict().is_some_and(|verdict| {
            verdict.shown.tally == shown && verdict.standing.status().eq_ignore_ascii_case(status)
        });
        if self.format >= 3 && !shows_verdict {
            return Err(
                "its status does not fit the header's audit share and doubts, so the header may be from another export".into(),
            );
        }
        Ok((job, record))
    }

    fn read_brief(&self, cells: Cells) -> Result<Brief, String> {
        let [
            _,
            count,
            status,
            micros,
            worker,
            host,
            kernel,
            version,
            confirmed_by,
            rival_count,
            rival,
            ..,
        ] = cells;
        let [.., balance, rival_balance, _, processor, commit, _, _, _, _] = cells;
        Ok(Brief {
            tally: self.read_tally("", count, balance)?,
            micros: cell::number("time", micros)?,
            source: read_source([worker, host, kernel, version, processor, commit].map(cell::text)),
            confirmed_by: read_second_source(confirmed_by),
            audit_due: status.eq_ignore_ascii_case(AUDIT_DUE),
            rival: match read_second_source(rival) {
                Some(source) => Some((
                    self.read_tally("rival ", rival_count, rival_balance)?,
                    source,
                )),
                None if rival_count.is_empty() && rival_balance.is_empty() => None,
                None => return Err("it has a rival's figures but no rival".into()),
            },
        })
    }

    /// `prefix` goes before the columns' names in errors, as in "rival count".
    fn read_tally(&self, prefix: &str, count: &str, balance: &str) -> Result<Tally, String> {
        let count = cell::number("count", count).map_err(|cause| prefix_column(prefix, &cause))?;
        if !self.has_balances() {
            return Ok(Tally {
                count,
                balance: None,
            });
        }

        let balance = cell::read_hex("balance", 'b', balance)
            .map_err(|cause| prefix_column(prefix, &cause))?;
        Ok(Tally {
            count,
            balance: Some(balance),
        })
    }

    /// Reads every count of a line of format 3: the shown count, and then the others in the line's order.
    fn read_evidence(&self, shown: Brief, cells: Cells) -> Result<Vec<JobCount>, String> {
        let [.., date, _, _, id, marks, others, _] = cells;
        let first = JobCount::new(
            cell::read_hex("id", 'c', id)?,
            shown.tally,
            shown.micros,
            shown.source,
        );
        let mut counts = vec![with_date_and_marks(first, date, marks)?];
        for other in cell::text(others).split_terminator('&') {
            let fields = Vec::from_iter(other.split('/'));
            let [id, count, balance, micros, date, marks, ref names @ ..] = fields[..] else {
                return Err("one of its other counts is cut short".into());
            };
            let other = JobCount::new(
                cell::read_hex("other id", 'c', id)?,
                self.read_tally("other ", count, balance)?,
                cell::number("other time", micros)?,
                read_source(names.iter().copied()),
            );
            counts.push(with_date_and_marks(other, date, marks)?);
        }
        Ok(counts)
    }
}

impl Standing {
    /// The standing's word in a ledger's `status` column.
    pub fn status(self) -> &'static str {
        match self {
            Self::Doubted => "doubted",
            Self::AuditDue => AUDIT_DUE,
            Self::Conflict => "conflict",
            Self::Counted => "counted",
            Self::SelfConfirmed | Self::TieBroken | Self::Confirmed => "confirmed",
        }
    }
}

/// The shown count, a second that agrees (another host's if there is one), and a rival in an open conflict.
pub fn brief(record: &Record, verdict: Verdict) -> Brief {
    let shown = verdict.shown;
    let agreeing = record
        .votes()
        .filter(|count| count.tally == shown.tally && !std::ptr::eq(*count, shown));
    let second = agreeing.min_by_key(|count| count.host() == shown.host());
    let rival = record
        .votes()
        .find(|count| count.tally != shown.tally && verdict.standing == Standing::Conflict);
    Brief {
        tally: shown.tally,
        micros: shown.micros,
        source: Arc::clone(&shown.source),
        confirmed_by: second.map(|count| Arc::clone(&count.source)),
        audit_due: verdict.standing == Standing::AuditDue,
        rival: rival.map(|count| (count.tally, Arc::clone(&count.source))),
    }
}

/// Appends the cells of format 2 except the check value, each followed by a comma.
fn write_brief(out: &mut String, job: u64, status: &str, brief: &Brief) {
    let _ = write!(
        out,
        "{job},{},{status},{},'",
        brief.tally.count, brief.micros
    );
    write_names(out, &brief.source, ",'");
    out.push(',');
    write_second_source(out, brief.confirmed_by.as_deref());
    if let Some((rival, _)) = brief.rival {
        let _ = write!(out, "{}", rival.count);
    }
    out.push(',');
    write_second_source(out, brief.rival.as_ref().map(|(_, source)| &**source));
    if brief.tally.balance.is_some() {
        let rival = brief.rival.as_ref().and_then(|(rival, _)| rival.balance);
        let _ = write!(
            out,
            "{},{},",
            cell::balance(brief.tally.balance),
            cell::balance(rival)
        );
    }
}

fn write_second_source(out: &mut String, source: Option<&Source>) {
    if let Some(source) = source {
        out.push('\'');
        write_names(out, source, "/");
    }
    out.push(',');
}

/// Appends the worker, host, kernel and program version.
fn write_names(out: &mut String, source: &Source, separator: &str) {
    let _ = write!(
        out,
        "{}{separator}{}{separator}{}{separator}{}",
        escape(&source.worker),
        escape(&source.host),
        escape(&source.kernel),
        escape(&source.program_version)
    );
}

/// Appends the cells that format 3 adds, each followed by a comma.
fn write_evidence<'a>(
    out: &mut String,
    shown: &JobCount,
    others: impl Iterator<Item = &'a JobCount>,
) {
    write_text(out, &cell::date(shown.at));
    write_text(out, &escape(&shown.source.processor).to_string());
    write_text(out, &escape(&shown.source.commit).to_string());
    let _ = write!(out, "c{:016x},", shown.id);
    write_text(out, &marks_text(shown));
    write_text(out, &Vec::from_iter(others.map(other_count_text)).join("&"));
}

/// Appends a text cell, with the apostrophe that [`cell::text`] removes, and a comma.
fn write_text(out: &mut String, text: &str) {
    if !text.is_empty() {
        out.push('\'');
        out.push_str(text);
    }
    out.push(',');
}

/// One entry of the `other_counts` cell, with `/` between its fields.
fn other_count_text(count: &JobCount) -> String {
    let JobCount {
        id,
        tally,
        micros,
        at,
        source,
        ..
    } = count;
    let balance = cell::balance(tally.balance);
    let mut text = format!(
        "c{id:016x}/{}/{balance}/{micros}/{}/{}/",
        tally.count,
        cell::date(*at),
        marks_text(count)
    );
    write_names(&mut text, source, "/");
    let _ = write!(
        text,
        "/{}/{}",
        escape(&source.processor),
        escape(&source.commit)
    );
    text
}

fn marks_text(count: &JobCount) -> String {
    let own = count
        .marks
        .difference(Marks::DERIVED)
        .iter_names()
        .map(|(name, _)| name.to_ascii_lowercase());
    let after = count
        .after
        .iter()
        .map(|doubt| format!("{AFTER}d{doubt:016x}"));
    Vec::from_iter(own.chain(after)).join("+")
}

fn with_date_and_marks(mut count: JobCount, date: &str, marks: &str) -> Result<JobCount, String> {
    count.at = cell::read_date(date)?;
    for mark in cell::text(marks).split_terminator('+') {
        if let Some(doubt) = mark.strip_prefix(AFTER) {
            count.after.insert(cell::read_hex("doubt", 'd', doubt)?);
        } else {
            let known = Marks::from_name(&mark.to_ascii_uppercase())
                .filter(|known| !Marks::DERIVED.contains(*known));
            count.marks |=
                known.ok_or_else(|| format!("its mark {:?} is unknown", cell::excerpt(mark)))?;
        }
    }
    Ok(count)
}

/// Turns an error such as "its count is…" into "its rival count is…".
fn prefix_column(prefix: &str, cause: &str) -> String {
    cause.replacen("its ", &format!("its {prefix}"), 1)
}

/// The likely reason why a line does not match its check value.
fn explain_failed_check(cells: Cells) -> String {
    let [_, count, _, micros, _, _, _, _, _, rival_count, ..] = cells;
    for (column, cell) in [
        ("count", count),
        ("rival count", rival_count),
        ("time", micros),
    ] {
        if looks_rounded(cell) {
            return format!("its {column} {cell:.48} looks rounded, as by a spreadsheet");
        }
    }
    "it does not match its check value".into()
}

/// Whether a spreadsheet may have rounded the number. Spreadsheets keep 15 digits, and often save fewer.
fn looks_rounded(number: &str) -> bool {
    cell::scientific(number).is_some() || (number.len() > 15 && number.ends_with('0'))
}

fn read_second_source(cell: &str) -> Option<Arc<Source>> {
    (!cell.is_empty()).then(|| read_source(cell::text(cell).splitn(4, '/')))
}

fn read_source<'a>(names: impl IntoIterator<Item = &'a str>) -> Arc<Source> {
    let mut names = names.into_iter();
    let [worker, host, kernel, program_version, processor, commit] =
        std::array::from_fn(|_| unescape(names.next().unwrap_or_default()));
    Arc::new(Source {
        worker,
        host,
        kernel,
        program_version,
        processor,
        commit,
    })
}
