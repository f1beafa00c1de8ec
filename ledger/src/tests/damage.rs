//! Files that were changed after their export: each change is a fault or a refusal.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::FaultKind::{Altered, Missing, Repeated};

fn assert_is_altered(file: &str, job: u64, column: usize, value: &str) {
    let faults = faults(&with_cell(file, job, column, value));
    assert!(
        faults
            .iter()
            .any(|&(kind, _, named)| kind == Altered && named == Some(job)),
        "job {job}, column {column}: {faults:?}"
    );
}

#[test]
fn a_change_to_any_cell_is_named() {
    for (file, columns) in [(FIXTURE, 12), (&eventful_ledger(), COLUMNS)] {
        for column in 1..columns {
            assert_is_altered(file, 1, column, "8");
            assert_is_altered(file, 3, column, "8");
        }
    }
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
        assert_is_altered(&file, job, column, value);
    }
    assert!(refusal(file.replace("# commit: '", "# commit: '1")).contains("check value"));
    assert!(refusal(file.replace("format: 3", "format: 2")).contains("check value"));
}

#[test]
fn a_lost_doubt_or_a_second_header_is_refused() {
    let file = eventful_ledger();
    let doubt = file
        .lines()
        .find(|line| line.starts_with("# doubt"))
        .unwrap();
    assert!(refusal(file.replace(doubt, "")).contains("check value"));
    assert!(refusal(file.repeat(2)).contains("second header"));
    assert!(refusal(format!("{file}{doubt}\n")).contains("second header"));
}

#[test]
fn rounded_counts_are_named_as_such() {
    for (cell, is_rounded) in [
        ("7.97923E+16", true),
        ("\"7,98E+016\"", true),
        ("79792266297612000", true),
        ("#VALUE!", false),
    ] {
        let file = with_cell(FIXTURE, 10, 1, cell);
        assert_eq!(faults(&file)[2], (Altered, Some(23), Some(10)));

        let message = fault_message(&file, 2);
        assert!(message.contains(cell.trim_matches('"')), "{message}");
        assert_eq!(message.contains("rounded"), is_rounded, "{message}");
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
    let last = lines.pop().unwrap();
    lines.push(&last[..20]);

    for end in ["\n", "\r\n", "\r"] {
        let file = lines.join(end);
        assert_eq!(
            faults(&file),
            [
                (Altered, Some(16), Some(1)),
                (Repeated, Some(18), Some(0)),
                (Altered, Some(20), None),
                (Altered, Some(26), Some(11)),
                (Missing, None, Some(3)),
            ]
        );
        assert!(fault_message(&file, 2).contains("Total"));
        assert!(fault_message(&file, 3).contains("cut short"));
        assert!(fault_message(&file, 4).contains("3 to 5"));
    }
}

#[test]
fn well_formed_lines_that_cannot_be_true_are_named() {
    let (run, mut entries) = finished_run();
    entries[0].count = u128::MAX;
    entries[11].job = 12;

    let file = csv(&(run, entries));
    assert_eq!(
        faults(&file),
        [
            (Altered, Some(15), Some(0)),
            (Altered, Some(26), None),
            (Missing, None, Some(11))
        ]
    );
    assert!(fault_message(&file, 0).contains("3628800"));
    assert!(fault_message(&file, 1).contains("12"));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let (run, _) = finished_run();
    for (file, cause) in [
        (String::new(), "empty"),
        (
            FIXTURE[FIXTURE.find("job,").unwrap()..].into(),
            header::FORMAT_KEY,
        ),
        (
            FIXTURE.replace("# check", &("# shut out: 'a\n".repeat(100_000) + "# check")),
            "100000",
        ),
        (
            FIXTURE.replace(
                "# check",
                &(format!("#{}\n", "x".repeat(60_000)).repeat(300) + "# check"),
            ),
            "16 MiB",
        ),
        ("x".repeat(2 << 20), "1048576"),
        (
            "# nqueens ledger format: 4\nall,else,differs\n".into(),
            "upgrade",
        ),
        (
            header_only(RunHeader {
                plan_version: 999,
                ..run.clone()
            }),
            "999",
        ),
        (
            header_only(RunHeader {
                jobs: 1 << 32,
                ..run.clone()
            }),
            "4294967296",
        ),
        (
            header_only(RunHeader {
                id: "../q10".into(),
                ..run
            }),
            "../q10",
        ),
        (FIXTURE.replace("# jobs: 12", "# jobs: 11"), "check value"),
        (FIXTURE.replace("# method: dfs\n", ""), "`# method:`"),
        (each_row(FIXTURE, |cells| drop(cells.pop())), "`check`"),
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
