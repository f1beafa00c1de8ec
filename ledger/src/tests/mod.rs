//! The sample runs and the helpers that the tests share. Each submodule tests one subject.

use std::io::Cursor;
use std::sync::Arc;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};

use super::*;

mod belief;
mod damage;
mod format;
mod merge;
mod recount;
mod survey;

/// Written by program version 0.1.0. Every later version must read it, and it is never regenerated.
const FIXTURE: &str = include_str!("../../../coordinator/tests/fixtures/ledger-1.csv");

/// The number of columns in a ledger without balances.
const COLUMNS: usize = 18;
/// A worker name that every [`header`] shuts out.
const SHUT_OUT: &str = "=liar, 2";

/// Names that a spreadsheet would change if they were written as they are.
const AWKWARD_NAMES: [&str; 10] = [
    "=1+1",
    "-x",
    "@SUM(A1)",
    "007",
    "dec-1",
    "a;=b,\"c\"|d",
    " 'é/ü%41 ",
    "1e5",
    "#",
    "TRUE",
];

/// A line of a ledger without balances, in a form that is short to write and to compare.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    job: u64,
    count: u128,
    micros: u64,
    source: Arc<Source>,
    confirmed_by: Option<Arc<Source>>,
    audit_due: bool,
    rival: Option<(u128, Arc<Source>)>,
}

impl Entry {
    fn of(job: u64, record: &Record) -> Self {
        let Brief {
            tally,
            micros,
            source,
            confirmed_by,
            audit_due,
            rival,
        } = line::brief(record, record.verdict().unwrap());
        let rival = rival.map(|(tally, by)| (tally.count, by));
        Self {
            job,
            count: tally.count,
            micros,
            source,
            confirmed_by,
            audit_due,
            rival,
        }
    }

    fn record(&self) -> Record {
        let Self {
            job,
            count,
            micros,
            source,
            confirmed_by,
            audit_due,
            rival,
        } = self.clone();
        let rival = rival.map(|(count, by)| (plain(count), by));
        Brief {
            tally: plain(count),
            micros,
            source,
            confirmed_by,
            audit_due,
            rival,
        }
        .into_record(job, Method::Dfs)
    }
}

fn plain(count: u128) -> Tally {
    Tally {
        count,
        balance: None,
    }
}

fn source(name: &str) -> Arc<Source> {
    on_host(name, "node7")
}

fn on_host(name: &str, host: &str) -> Arc<Source> {
    Arc::new(Source {
        worker: name.into(),
        host: host.into(),
        kernel: "avx2".into(),
        program_version: "0.1.0".into(),
        ..Source::default()
    })
}

fn header(board: Board, jobs: u64) -> RunHeader {
    let mut policy = Policy::with_audit(0.01);
    policy.shut_out(SHUT_OUT);
    let plan = Plan::with_jobs(board, Method::Dfs, 1).unwrap();
    RunHeader {
        jobs,
        policy,
        priority: -2,
        ..RunHeader::new(format!("q{}-3fa9c0112b", board.n()), &plan)
    }
}

fn entry(job: u64, count: u128) -> Entry {
    let source = source(AWKWARD_NAMES[job as usize % AWKWARD_NAMES.len()]);
    Entry {
        job,
        count,
        micros: 1500 + job,
        source,
        confirmed_by: None,
        audit_due: false,
        rival: None,
    }
}

/// An unfinished run with every kind of line.
fn troubled_run() -> (RunHeader, Vec<Entry>) {
    let board = Board::full(28).unwrap().with_blocked(1, 2).unwrap();
    let mut entries: Vec<Entry> = (0..11)
        .map(|job| entry(job, 7u128.pow(2 * job as u32)))
        .collect();
    entries[1].confirmed_by = Some(source(AWKWARD_NAMES[6]));
    entries[2].audit_due = true;
    entries[3].rival = Some((1 << 70, source("ann")));
    entries.remove(4);
    (header(board, 12), entries)
}

/// Q(10), really counted.
fn finished_run() -> (RunHeader, Vec<Entry>) {
    let run = header(Board::full(10).unwrap(), 12);
    let plan = run.plan().unwrap();
    let mut counter = Counter::new(Kernel::best()).unwrap();

    let mut entries = Vec::new();
    for (id, job) in (0..).zip(plan.jobs()) {
        entries.push(entry(id, counter.count(&job, &Control::default()).unwrap()));
    }
    (run, entries)
}

fn csv((run, entries): &(RunHeader, Vec<Entry>)) -> String {
    csv_of_records(run, entries.iter().map(|entry| (entry.job, entry.record())))
}

/// A ledger with no counts.
fn header_only(run: RunHeader) -> String {
    csv(&(run, Vec::new()))
}

fn csv_of_records(run: &RunHeader, records: impl IntoIterator<Item = (u64, Record)>) -> String {
    chunks::<LedgerError, _>(run, records.into_iter().map(Ok))
        .map(Result::unwrap)
        .collect()
}

fn read(file: impl Into<Vec<u8>>) -> Result<Ledger<Cursor<Vec<u8>>>, LedgerError> {
    Ledger::read(Cursor::new(file.into()))
}

fn records(file: impl Into<Vec<u8>>) -> (RunHeader, Vec<(u64, Record)>) {
    let mut ledger = read(file).unwrap();
    let mut records = Vec::from_iter(ledger.records().unwrap().map(Result::unwrap));
    records.sort_by_key(|(job, _)| *job);
    (ledger.header().clone(), records)
}

fn contents(file: impl Into<Vec<u8>>) -> (RunHeader, Vec<Entry>) {
    let (run, records) = records(file);
    (
        run,
        records
            .iter()
            .map(|(job, record)| Entry::of(*job, record))
            .collect(),
    )
}

/// A ledger of the current format with every kind of evidence, under awkward names.
fn eventful_ledger() -> String {
    let (mut run, entries) = troubled_run();
    let odd = Some(AWKWARD_NAMES[5].to_owned());
    let subjects = [
        Subject::Source {
            host: odd.clone(),
            kernel: odd.clone(),
            program_version: odd.clone(),
        },
        Subject::Jobs([5, 6].into()),
        Subject::Miscount {
            host: AWKWARD_NAMES[6].into(),
            run: "q9-other".into(),
        },
    ];
    let doubts = subjects.map(|about| Doubt {
        about,
        at: Some(1 << 30),
        pardoned_at: None,
    });
    run.policy.doubts.extend((1..).zip(doubts));
    run.policy.doubts.get_mut(&1).unwrap().pardoned_at = Some(1 << 31);
    run.policy
        .old_miscounts
        .insert((3, AWKWARD_NAMES[0].into()));
    let records = entries.iter().map(|entry| {
        let name = AWKWARD_NAMES[entry.job as usize % AWKWARD_NAMES.len()];
        let source = Arc::new(Source {
            processor: name.into(),
            commit: name.into(),
            ..Source::clone(&on_host(name, name))
        });
        let count = JobCount::new(entry.job, plain(entry.count), 9, source);
        let mut record = entry.record();
        record.add(JobCount {
            at: Some(1 << 30),
            marks: Marks::FIRST | Marks::PARDONED,
            after: [2].into(),
            ..count
        });
        (entry.job, record)
    });
    csv_of_records(&run, records)
}

/// Counts a sample of the ledger's jobs again, and judges the ledger by the results.
fn spot_check(ledger: &mut Ledger<Cursor<Vec<u8>>>, sample: usize) -> Check {
    let choice = Choice {
        sample,
        ..Choice::default()
    };
    let mut recount = ledger.choose(&choice).unwrap();

    let mut counter = Counter::new(Kernel::Portable).unwrap();
    for id in recount.jobs_left() {
        let job = ledger.plan().job(id).unwrap();
        recount.take(id, counter.tally(&job, &Control::default()).unwrap());
    }
    ledger.judge(&recount)
}

/// A fault's kind, line and job.
type FaultKey = (FaultKind, Option<u64>, Option<u64>);

fn fault_keys(survey: &Survey) -> Vec<FaultKey> {
    let faults = survey.faults.named.iter();
    faults
        .map(|fault| (fault.kind, fault.line, fault.job))
        .collect()
}

fn faults(file: &str) -> Vec<FaultKey> {
    fault_keys(read(file).unwrap().survey())
}

fn fault_message(file: &str, index: usize) -> String {
    read(file).unwrap().survey().faults.named[index]
        .message
        .clone()
}

fn outcomes(checks: &[Check]) -> Vec<CheckOutcome> {
    checks.iter().map(|check| check.outcome).collect()
}

fn refusal(file: impl Into<Vec<u8>>) -> String {
    read(file).err().expect("a refusal").to_string()
}

fn each_line(file: &str, change: impl Fn(&str) -> String) -> String {
    file.lines().map(|line| change(line) + "\n").collect()
}

/// Changes the cells of every line but the header's.
fn each_row(file: &str, change: impl Fn(&mut Vec<String>)) -> String {
    each_line(file, |line| {
        let mut cells = line.split(',').map(String::from).collect();
        if !line.starts_with('#') {
            change(&mut cells);
        }
        cells.join(",")
    })
}

fn with_cell(file: &str, job: u64, column: usize, value: &str) -> String {
    each_row(file, |cells| {
        if cells[0] == job.to_string() {
            cells[column] = value.into();
        }
    })
}

/// A ledger of Q(10), really counted by `stars` so that it has balances, and then changed.
fn stars_csv(change: impl FnOnce(&mut Vec<Brief>)) -> String {
    let plan = Plan::with_jobs(Board::full(10).unwrap(), Method::Stars, 12).unwrap();
    let run = RunHeader {
        method: Method::Stars,
        ..header(*plan.board(), plan.len())
    };

    let mut counter = Counter::new(Kernel::Portable).unwrap();
    let mut briefs = Vec::new();
    for job in plan.jobs() {
        briefs.push(Brief {
            tally: counter.tally(&job, &Control::default()).unwrap(),
            micros: 1500,
            source: source("ann"),
            confirmed_by: None,
            audit_due: false,
            rival: None,
        });
    }
    change(&mut briefs);

    let records = (0..)
        .zip(briefs)
        .map(|(job, brief)| (job, brief.into_record(job, Method::Stars)));
    csv_of_records(&run, records)
}

/// The same ledger with one bit of job 0's balance flipped.
fn unbalanced_stars_csv() -> String {
    stars_csv(|briefs| *briefs[0].tally.balance.as_mut().unwrap() ^= 1)
}
