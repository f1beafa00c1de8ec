use std::io::{Cursor, Read};
use std::sync::Arc;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

mod belief;
mod merge;

/// Written by program version 0.1.0. Every later version must read it, and it is never regenerated.
const FIXTURE: &str = include_str!("../../../coordinator/tests/fixtures/ledger-1.csv");

/// Those of a ledger without balances.
const COLUMNS: usize = 18;
const SHUT_OUT: &str = "=liar, 2";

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
    let (kernel, program_version) = ("avx2".into(), "0.1.0".into());
    Arc::new(Source {
        worker: name.into(),
        host: host.into(),
        kernel,
        program_version,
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
    let (plan, mut counter) = (run.plan().unwrap(), Counter::new(Kernel::best()).unwrap());
    let counts = plan
        .jobs()
        .map(|job| counter.count(&job, &Control::default()).unwrap());
    (
        run,
        (0..)
            .zip(counts)
            .map(|(job, count)| entry(job, count))
            .collect(),
    )
}

fn csv((run, entries): &(RunHeader, Vec<Entry>)) -> String {
    csv_of_records(run, entries.iter().map(|entry| (entry.job, entry.record())))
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

/// A ledger of today's format with every kind of evidence, under awkward names.
fn eventful_ledger() -> String {
    let (mut run, entries) = troubled_run();
    let odd = || Some(AWKWARD_NAMES[5].to_owned());
    let subjects = [
        Subject::Source {
            host: odd(),
            kernel: odd(),
            program_version: odd(),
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

fn recount(ledger: &mut Ledger<Cursor<Vec<u8>>>, sample: usize) -> Check {
    let mut recount = ledger
        .choose(&Choice {
            sample,
            ..Choice::default()
        })
        .unwrap();
    let mut counter = Counter::new(Kernel::Portable).unwrap();
    for job in recount.jobs_left() {
        recount.take(
            job,
            counter
                .tally(&ledger.plan().job(job).unwrap(), &Control::default())
                .unwrap(),
        );
    }
    ledger.judge(&recount)
}

fn faults(file: &str) -> Vec<String> {
    read(file)
        .unwrap()
        .survey()
        .faults
        .named
        .iter()
        .map(Fault::to_string)
        .collect()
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

#[test]
fn format_1_is_read_and_nothing_of_it_is_lost_in_today_s() {
    assert_eq!(contents(FIXTURE), troubled_run());
    assert_eq!(records(csv(&troubled_run())), records(FIXTURE));
}

#[test]
fn open_business_is_named_and_leaves_no_total() {
    assert_eq!(
        faults(FIXTURE),
        [
            "line 16: job 2 waits for its second count",
            "line 17: job 3 has an open conflict: 117649 or 1180591620717411303424",
            "job 4 is missing",
            "job 11 is missing",
        ]
    );
    let ledger = read(FIXTURE).unwrap();
    let survey = ledger.survey();
    assert_eq!(
        (survey.counted, survey.confirmed, survey.total),
        (10, 1, None)
    );
}

#[test]
fn no_cell_is_anything_but_a_number_or_text_to_a_spreadsheet() {
    let file = eventful_ledger();
    for line in file.lines().filter(|line| !line.starts_with('#')).skip(1) {
        let cells: Vec<&str> = line.split([',', ';', '\t', ' ']).collect();
        assert!(
            line.is_ascii() && !line.contains('"') && cells.len() == COLUMNS,
            "{line}"
        );
        let texts = cells[4..9]
            .iter()
            .chain(&cells[10..14])
            .chain(&cells[15..17]);
        assert!(
            texts
                .into_iter()
                .all(|text| text.is_empty() || text.starts_with('\'')),
            "{line}"
        );
    }
    assert!(
        file.lines()
            .filter(|line| line.starts_with('#'))
            .all(|line| !line.contains([',', ';', '"'])),
        "{file}"
    );
}

#[test]
fn a_ledger_that_changed_only_in_form_reads_the_same() {
    let quoted = |line: &str| {
        line.split(',')
            .map(|cell| format!("\"{cell}\""))
            .collect::<Vec<_>>()
            .join(",")
    };
    for file in [FIXTURE, &eventful_ledger()] {
        let (head, rows) = file.split_at(file.find("\n0,").unwrap() + 1);
        let forms = [
            format!("\u{feff}{}", file.replace('\n', "\r\n")),
            file.replace('\n', "\r"),
            file.trim_end().into(),
            file.replace(',', ";"),
            file.replace(',', "\t"),
            file.replace(',', " , ").replace('\'', ""),
            file.replace(",5764801,", ",\"5,764,801\",")
                .replace(",2401,", ",2401.00,"),
            file.replace(",117649,", ",1.17649E+05,"),
            format!(
                "sep=,\nMy record run,,\n\n{}",
                file.replace('\n', ",,,\n,,,\n")
            ),
            format!(
                "{head}{}",
                rows.lines()
                    .rev()
                    .map(|row| format!("{row}\n"))
                    .collect::<String>()
            ),
            each_line(file, quoted),
            each_row(file, |cells| cells.reverse()),
            each_row(file, |cells| cells.insert(1, "note".into())),
        ];
        let hash = read(file).unwrap().survey().hash.clone();
        for form in forms {
            assert_eq!(records(form.as_str()), records(file), "{form}");
            assert_eq!(read(form).unwrap().survey().hash, hash);
        }
        let utf_16: Vec<u8> = format!("\u{feff}{file}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(records(utf_16), records(file));
    }
}

#[test]
fn every_kind_of_evidence_is_written_as_it_was_read() {
    let file = eventful_ledger();
    let (run, records) = records(file.as_str());
    assert_eq!(
        (run.policy.doubts.len(), records[3].1.counts().len()),
        (4, 3)
    );
    assert_eq!(csv_of_records(&run, records), file);
}

#[test]
fn a_change_to_any_cell_is_named() {
    for (file, columns) in [(FIXTURE, 12), (&eventful_ledger(), COLUMNS)] {
        for (job, column) in [1, 3]
            .into_iter()
            .flat_map(|job| (1..columns).map(move |column| (job, column)))
        {
            let faults = faults(&with_cell(file, job, column, "8"));
            assert!(
                faults
                    .iter()
                    .any(|fault| fault.contains(&format!("job {job} is altered"))),
                "{faults:?}"
            );
        }
    }
}

#[test]
fn a_lost_doubt_or_a_second_header_is_refused() {
    let file = eventful_ledger();
    let doubt = file
        .lines()
        .find(|line| line.starts_with("# doubt"))
        .unwrap();
    assert!(refusal(file.replace(doubt, "")).contains("do not match its check value"));
    assert!(refusal(file.repeat(2)).contains("a second header begins at line"));
    assert!(refusal(format!("{file}{doubt}\n")).contains("a second header begins at line"));
}

#[test]
fn rounded_counts_are_named_as_such() {
    for (count, cause) in [
        (
            "7.97923E+16",
            "its count 7.97923E+16 looks rounded, as by a spreadsheet",
        ),
        (
            "\"7,98E+016\"",
            "its count 7,98E+016 looks rounded, as by a spreadsheet",
        ),
        (
            "79792266297612000",
            "its count 79792266297612000 looks rounded, as by a spreadsheet",
        ),
        (
            "#VALUE!",
            "its count is \"#VALUE!\", which is no whole number",
        ),
    ] {
        let expected = format!("line 23: job 10 is altered: {cause}");
        assert_eq!(faults(&with_cell(FIXTURE, 10, 1, count))[2], expected);
    }
}

#[test]
fn lost_repeated_and_foreign_lines_are_named_whatever_ends_the_lines() {
    let (run, entries) = finished_run();
    let foreign = csv(&(
        RunHeader {
            id: "other".into(),
            ..run.clone()
        },
        entries.clone(),
    ));
    let file = csv(&(run, entries));
    let mut lines: Vec<&str> = file.lines().collect();
    lines[15] = foreign.lines().nth(15).unwrap();
    lines.splice(17..20, [lines[14], "", "Total,724"]);
    lines.last_mut().map(|last| *last = &last[..20]).unwrap();
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            faults(&lines.join(end)),
            [
                "line 16: job 1 is altered: it does not match its check value",
                "line 18: job 0 is repeated",
                "line 20: the line is altered: its job is \"Total\", which is no whole number",
                "line 26: job 11 is altered: it has no check value, so it may be cut short",
                "jobs 3 to 5 are missing",
            ]
        );
    }
}

#[test]
fn well_formed_lines_that_cannot_be_true_are_named() {
    let (run, mut entries) = finished_run();
    entries[0].count = u128::MAX;
    entries[11].job = 12;
    assert_eq!(
        faults(&csv(&(run, entries))),
        [
            "line 15: job 0 is altered: its count exceeds 3628800, which no job of this board can",
            "line 26: the line is altered: the plan has no job 12",
            "job 11 is missing",
        ]
    );
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let (run, _) = finished_run();
    let only = |run| csv(&(run, Vec::new()));
    for (file, cause) in [
        (String::new(), "this is no ledger"),
        (
            FIXTURE[FIXTURE.find("job,").unwrap()..].into(),
            "its header was removed",
        ),
        (
            FIXTURE.replace("# check", &("# shut out: 'a\n".repeat(100_000) + "# check")),
            "header is over 100000 lines",
        ),
        (
            FIXTURE.replace(
                "# check",
                &(format!("#{}\n", "x".repeat(60_000)).repeat(300) + "# check"),
            ),
            "or 16 MiB long",
        ),
        ("x".repeat(2 << 20), "line 1 is over 1048576 bytes long"),
        (
            "# nqueens ledger format: 4\nall,else,differs\n".into(),
            "reads formats 1 to 3: upgrade nqueens",
        ),
        (
            only(RunHeader {
                plan_version: 999,
                ..run.clone()
            }),
            "plan version 999 is unknown",
        ),
        (
            only(RunHeader {
                jobs: 1 << 32,
                ..run.clone()
            }),
            "jobs, not 4294967296",
        ),
        (
            only(RunHeader {
                id: "../q10".into(),
                ..run
            }),
            "is not a run's id",
        ),
        (
            FIXTURE.replace("# jobs: 12", "# jobs: 11"),
            "do not match its check value",
        ),
        (
            FIXTURE.replace("# method: dfs\n", ""),
            "the line `# method:` is missing",
        ),
        (
            each_row(FIXTURE, |cells| drop(cells.pop())),
            "the column `check` is missing",
        ),
    ] {
        let refusal = refusal(file);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn random_damage_never_panics_and_never_gives_another_total() {
    let file = csv(&finished_run()).into_bytes();
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..1500 {
        let mut damaged = file.clone();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..damaged.len() - 2);
            let likely = b"0123456789,\"'\n\r#%\xff\0";
            let added = random
                .random_bool(0.7)
                .then(|| likely[random.random_range(0..likely.len())]);
            damaged.splice(at..at + random.random_range(0..3), added);
        }
        let total = read(damaged).ok().and_then(|ledger| ledger.survey().total);
        assert!(matches!(total, None | Some(Count(724))), "{total:?}");
    }
}

#[test]
fn only_a_recount_finds_two_errors_that_cancel() {
    let (run, mut entries) = finished_run();
    let rich = entries.iter().position(|entry| entry.count >= 8).unwrap();
    entries[rich].count -= 8;
    entries[(rich + 1) % 12].count += 8;
    let mut ledger = read(csv(&(run, entries))).unwrap();
    assert_eq!(
        ledger
            .check()
            .iter()
            .map(|check| check.outcome)
            .collect::<Vec<_>>(),
        [CheckOutcome::Passed; 2]
    );

    let check = recount(&mut ledger, 100);
    assert_eq!(
        check.detail,
        "12 of 12 jobs counted again: 10 agree, 2 differ"
    );
    assert_eq!(
        (check.outcome, ledger.survey().total),
        (CheckOutcome::Failed, None)
    );
    assert!(
        ledger
            .survey()
            .faults
            .named
            .iter()
            .any(|fault| fault.job == Some(rich as u64))
    );
}

#[test]
fn the_sample_follows_from_the_counts_and_reaches_every_job() {
    // With every count wrong, the faults show which jobs were chosen.
    let sample = |count: u128, reversed: bool| {
        let mut entries: Vec<Entry> = (0..12).map(|job| entry(job, count)).collect();
        if reversed {
            entries.reverse();
        }
        let mut ledger = read(csv(&(header(Board::full(10).unwrap(), 12), entries))).unwrap();
        recount(&mut ledger, 3);
        ledger
            .survey()
            .faults
            .named
            .iter()
            .filter_map(|fault| fault.job)
            .collect::<Vec<_>>()
    };
    assert_eq!(sample(1000, false).len(), 3);
    assert_eq!(sample(1000, false), sample(1000, true));
    let reached: std::collections::BTreeSet<u64> = (1000..1030)
        .flat_map(|count| sample(count, false))
        .collect();
    assert_eq!(reached.len(), 12);
}

/// Q(10), really counted by the method that has a balance, and then changed.
fn stars_csv(change: impl FnOnce(&mut Vec<Brief>)) -> String {
    let plan = Plan::with_jobs(Board::full(10).unwrap(), Method::Stars, 12).unwrap();
    let run = RunHeader {
        method: Method::Stars,
        ..header(*plan.board(), plan.len())
    };
    let mut counter = Counter::new(Kernel::Portable).unwrap();
    let tallies = plan
        .jobs()
        .map(|job| counter.tally(&job, &Control::default()).unwrap());
    let brief = |tally| Brief {
        tally,
        micros: 1500,
        source: source("ann"),
        confirmed_by: None,
        audit_due: false,
        rival: None,
    };
    let mut briefs: Vec<_> = tallies.map(brief).collect();
    change(&mut briefs);
    csv_of_records(
        &run,
        (0..)
            .zip(briefs)
            .map(|(job, brief)| (job, brief.into_record(job, Method::Stars))),
    )
}

#[test]
fn a_ledger_that_does_not_balance_has_no_total() {
    let verdict = |file: String| {
        let ledger = read(file).unwrap();
        (
            ledger.survey().total,
            ledger
                .check()
                .pop()
                .map(|check| (check.name, check.outcome)),
        )
    };
    assert_eq!(
        verdict(stars_csv(|_| ())),
        (
            Some(Count(724)),
            Some(("balance".into(), CheckOutcome::Passed))
        )
    );
    assert_eq!(
        verdict(stars_csv(|records| drop(records.pop()))),
        (None, None)
    );

    let flipped =
        stars_csv(|records| records[0].tally.balance = records[0].tally.balance.map(|it| it ^ 1));
    assert_eq!(
        verdict(flipped.clone()),
        (None, Some(("balance".into(), CheckOutcome::Failed)))
    );
    let mut ledger = read(flipped).unwrap();
    recount(&mut ledger, 12);
    assert!(
        ledger
            .survey()
            .faults
            .summary()
            .unwrap()
            .contains("job 0 is wrong: the ledger says the balance b")
    );
}

#[test]
fn a_ledger_of_stars_keeps_both_balances_and_guards_every_cell() {
    let rival = (
        Tally {
            count: 1,
            balance: Some(u64::MAX),
        },
        source("bob"),
    );
    let file = stars_csv(|records| records[0].rival = Some(rival.clone()));
    assert_eq!(records(file.as_str()).1[0].1.counts()[1].tally, rival.0);
    for (job, column, value) in [
        (0, 11, "b1"),
        (0, 12, "b1"),
        (0, 12, ""),
        (1, 11, ""),
        (1, 12, "b1"),
    ] {
        let faults = faults(&with_cell(&file, job, column, value));
        assert!(
            faults
                .iter()
                .any(|fault| fault.contains(&format!("job {job} is altered"))),
            "{faults:?}"
        );
    }
    assert!(refusal(file.replace("# commit: '", "# commit: '1")).contains("check value"));
    assert!(refusal(file.replace("format: 3", "format: 2")).contains("was altered"));
}

#[test]
fn a_count_that_rests_on_a_name_that_is_shut_out_is_named() {
    let (run, mut entries) = finished_run();
    entries[0].source = source(SHUT_OUT);
    entries[1].confirmed_by = Some(std::mem::replace(&mut entries[1].source, source(SHUT_OUT)));
    assert_eq!(
        faults(&csv(&(run, entries))),
        ["line 15: job 0 was counted only by a name that is shut out"]
    );
}

#[test]
fn a_count_that_only_its_own_host_confirmed_is_said_to_be_so() {
    let (run, mut entries) = finished_run();
    entries[0].confirmed_by = Some(source("neighbour"));
    entries[1].confirmed_by = Some(on_host("ann", "elsewhere"));
    let ledger = read(csv(&(run, entries))).unwrap();
    let detail = ledger.check().pop().unwrap().detail;
    assert!(
        detail.starts_with("1 of 2 second counts") && detail.contains("nobody else checked"),
        "{detail}"
    );
    assert_eq!(ledger.survey().total, Some(Count(724)));
}

#[test]
fn a_seed_draws_another_sample_and_named_jobs_prove_nothing_of_the_rest() {
    let (run, entries) = finished_run();
    let mut ledger = read(csv(&(run, entries.clone()))).unwrap();
    let mut sample = |seed: Option<&str>| {
        ledger
            .choose(&Choice {
                sample: 4,
                seed: seed.map(Into::into),
                ..Choice::default()
            })
            .unwrap()
            .jobs_left()
    };
    let samples = [None, Some(""), Some("ann"), Some("bob")].map(&mut sample);
    assert_eq!(std::collections::BTreeSet::from(samples.clone()).len(), 4);
    assert_eq!(sample(Some("ann")), samples[2]);

    let mut recount = ledger
        .choose(&Choice {
            jobs: [3, 7].into(),
            ..Choice::default()
        })
        .unwrap();
    let mut judge_with = |job: u64| {
        recount.take(job, plain(entries[job as usize].count));
        ledger.judge(&recount)
    };
    assert_eq!(judge_with(0).detail, "no count was tested");
    assert_eq!(judge_with(3).outcome, CheckOutcome::Pending);
    let check = judge_with(7);
    assert!(
        check.outcome == CheckOutcome::Passed && check.proves.contains("No other"),
        "{check:?}"
    );
}

#[test]
fn a_gzipped_ledger_reads_the_same_unless_it_is_cut() {
    let gzip = |text: &str| {
        let mut bytes = Vec::new();
        flate2::read::GzEncoder::new(text.as_bytes(), Default::default())
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    };
    let whole = gzip(FIXTURE);
    assert_eq!(contents(whole.clone()), troubled_run());
    assert_eq!(
        contents([gzip(&FIXTURE[..500]), gzip(&FIXTURE[500..])].concat()),
        troubled_run()
    );
    assert!(refusal(&whole[..whole.len() - 4]).contains("cannot be unzipped"));
}
