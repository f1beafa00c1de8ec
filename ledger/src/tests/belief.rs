//! The rules of belief, one at a time.

use std::collections::BTreeSet;

use super::*;

/// Parses counts such as `a7`: host `a` has counted 7. `!` marks a tie-break, and `+` a deciding count.
fn record(counts: &str) -> Record {
    let mut record = Record::default();
    for (id, word) in (0..).zip(counts.split(' ')) {
        let host = &word[..1];
        let value = word[1..2].parse().unwrap();

        let mut count = JobCount::new(id, plain(value), 1, on_host("ubuntu", host));
        count.marks = match &word[2..] {
            "!" => Marks::TIE_BREAK,
            "+" => Marks::DECIDING,
            _ => Marks::empty(),
        };
        record.add(count);
    }
    record
}

/// The total of a run of two jobs with these records.
fn total(jobs: [Record; 2]) -> Option<Count> {
    let run = RunHeader {
        policy: Policy::default(),
        ..header(Board::full(10).unwrap(), 2)
    };
    let file = csv_of_records(&run, (0..).zip(jobs));
    read(file).unwrap().survey().total
}

/// Which of 1,000 jobs wait for an audit, if each has one count with these marks.
fn audits_due(policy: Policy, marks: Marks) -> BTreeSet<u64> {
    let mut due = BTreeSet::new();
    for job in 0..1000 {
        let count = JobCount {
            marks,
            ..JobCount::new(0, plain(1), 1, source("a"))
        };
        let mut record = Record::from_iter([count]);
        policy.mark(7, job, &mut record);
        if record.verdict().unwrap().standing == Standing::AuditDue {
            due.insert(job);
        }
    }
    due
}

fn doubting(host: &str) -> Policy {
    let about = Subject::Source {
        host: Some(host.into()),
        kernel: None,
        program_version: None,
    };
    Policy {
        doubts: [(
            1,
            Doubt {
                about,
                at: None,
                pardoned_at: None,
            },
        )]
        .into(),
        ..Policy::default()
    }
}

#[test]
fn the_value_with_the_most_hosts_wins_and_failing_that_one_that_a_tie_break_repeats() {
    for (counts, standing, believed) in [
        ("a7", Standing::Counted, Some(7)),
        ("a7 a7", Standing::SelfConfirmed, Some(7)),
        ("a7 b7", Standing::Confirmed, Some(7)),
        ("a7 b8", Standing::Conflict, None),
        ("a7 a7 a7+ b8", Standing::Conflict, None),
        ("a7 b7 c8", Standing::Conflict, None),
        ("a7 b8 c8+", Standing::Confirmed, Some(8)),
        ("a7 b8 c8!", Standing::Confirmed, Some(8)),
        ("a7 b8 a7!", Standing::TieBroken, Some(7)),
        ("a7 b8 c9!", Standing::Conflict, None),
        ("a7 b8 a7! b8!", Standing::Conflict, None),
        ("a7 b8 a7! c8+", Standing::Confirmed, Some(8)),
        ("a7 b7 c8 d8+", Standing::Conflict, None),
        ("x7", Standing::Doubted, None),
        ("x7 a8", Standing::Counted, Some(8)),
        ("x7 a8 x7!", Standing::AuditDue, None),
        ("x7 a8 x7! a8+", Standing::SelfConfirmed, Some(8)),
        ("x7 a8 x7! b7+", Standing::Conflict, None),
    ] {
        let mut record = record(counts);
        doubting("x").mark(0, 0, &mut record);
        let verdict = record.verdict().unwrap();
        assert_eq!(
            (verdict.standing, verdict.believed()),
            (standing, believed.map(plain)),
            "{counts}"
        );
    }
}

#[test]
fn a_host_that_has_lost_leaves_no_total_while_a_job_rests_on_it_alone() {
    let mut lost = record("a7 b8 c8+");
    assert_eq!(total([lost.clone(), record("a1")]), None);
    assert_eq!(total([lost.clone(), record("a1 a1")]), None);
    assert_eq!(total([lost.clone(), record("a1 b1")]), Some(Count(9)));
    assert_eq!(
        total([lost.clone(), record("b1")]),
        Some(Count(9)),
        "suspicion goes by host, not by name"
    );
    lost.pardon("a");
    assert_eq!(total([lost, record("a1")]), Some(Count(9)));
}

#[test]
fn a_higher_share_audits_the_same_jobs_and_more_but_leaves_old_counts_alone() {
    let few = audits_due(Policy::with_audit(0.1), Marks::empty());
    let many = audits_due(Policy::with_audit(0.5), Marks::empty());
    assert!(few.is_subset(&many));
    assert!((70..130).contains(&few.len()));
    assert!((450..550).contains(&many.len()));

    for (share, marks, due) in [
        (0.0, Marks::FIRST, 0),
        (0.1, Marks::FIRST, 1000),
        (0.5, Marks::OLD, 0),
        (1.0, Marks::OLD, 1000),
    ] {
        assert_eq!(
            audits_due(Policy::with_audit(share), marks).len(),
            due,
            "{share}, {marks:?}"
        );
    }

    let policy = Policy {
        audits_old_counts: true,
        ..Policy::with_audit(0.5)
    };
    assert_eq!(audits_due(policy, Marks::OLD), many);
}
