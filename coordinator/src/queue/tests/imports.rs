//! Importing ledgers into a run.

use nqueens_ledger::RunState;

use super::*;

/// A site that has counted the first `jobs` jobs of its shard. The plan has 12 jobs.
fn site(shard: &str, jobs: u32) -> Rig {
    let mut rig = Rig::empty();

    // The time seeds the queue, so each site gets its own ids.
    rig.wall += Duration::from_secs(shard.bytes().map(u64::from).sum());
    rig.restart();
    rig.submit(Submission {
        shard: Some(shard.parse().unwrap()),
        ..submission(12, 12)
    });
    rig.work(&worker(9, shard, shard), jobs, 1);
    rig
}

#[test]
fn a_shard_that_takes_in_others_grows_until_it_is_the_whole_plan() {
    let mut rig = site("3/3", 4);
    let id = rig.run().id;
    assert_eq!(
        rig.import(&site("1/3", 3).export("")),
        Ok((id.clone(), false))
    );
    rig.restart();
    assert_eq!(
        (rig.run().shard.unwrap().name, rig.run().jobs.pending),
        ("1+3/3".into(), 1)
    );
    assert_eq!(
        (
            rig.work(&three_workers()[0], 9, 1),
            rig.run().state,
            rig.total()
        ),
        (vec![3], RunState::Done, None)
    );

    rig.import(&site("2/3", 2).export("")).unwrap();
    let wanted = Submission {
        shard: "3/3".parse().ok(),
        ..submission(12, 12)
    };
    assert_eq!((rig.submit(wanted), rig.run().shard), ((id, false), None));
    assert_eq!(
        (rig.work(&three_workers()[0], 9, 1), rig.total()),
        (vec![7, 6], Some(12))
    );
}

#[test]
fn a_job_that_a_ledger_brings_is_taken_from_its_worker() {
    let mut rig = Rig::new(12, 0.0);
    let [a, ..] = three_workers();
    let held = rig.lease(&a, 5);
    rig.import(&site("1/3", 4).export("")).unwrap();
    let progress = Vec::from_iter(held.iter().map(|lease| (lease, None)));
    assert_eq!(
        rig.heartbeat(&a, &progress),
        Vec::from_iter(held[..4].iter().map(|lease| lease.id))
    );
}

#[test]
fn an_import_that_is_cut_short_leaves_no_total_until_it_is_repeated() {
    let mut rig = Rig::new(1, 0.0);
    rig.work(&three_workers()[0], 1, 7);
    let header = rig.queue.header("").unwrap();
    let plan = header.plan().unwrap();
    rig.event(|queue| queue.begin_import(header, &plan, true))
        .unwrap();
    rig.restart();
    assert_eq!(rig.total(), None);
    let run = rig.run();
    assert!(run.blocked.unwrap().contains(&run.id));
    let mut other = Rig::empty();
    other.wall += TERM;
    other.restart();
    other.submit(submission(12, 1));
    rig.import(&other.export("")).unwrap();
    assert_eq!(
        rig.total(),
        None,
        "another ledger does not bring what is missing"
    );
    rig.import(&rig.export("")).unwrap();
    assert_eq!(rig.total(), Some(7));
}

#[test]
fn a_ledger_does_not_make_two_runs_count_the_same_jobs() {
    let mut rig = site("1/3", 1);
    rig.submit(Submission {
        shard: "2/3".parse().ok(),
        ..submission(12, 12)
    });
    let refusal = rig.import(&Rig::new(12, 0.0).export("")).unwrap_err();
    assert!(matches!(refusal, Error::Refused(_)), "{refusal}");

    for run in rig.queue.headers() {
        assert!(refusal.to_string().contains(&run.id), "{refusal}");
    }
}

#[test]
fn a_host_that_has_miscounted_in_an_imported_run_is_suspect_in_the_others() {
    let mut elsewhere = Rig::new(1, 1.0);
    let [liar, _, b] = three_workers();
    elsewhere.work(&liar, 1, 8);
    elsewhere.work(&b, 1, 7);
    elsewhere.break_tie(7);

    let mut rig = Rig::empty();
    rig.submit(submission(13, 2));
    rig.work(&liar, 2, 8);
    rig.import(&elsewhere.export("")).unwrap();
    assert_eq!(
        (rig.queue.run_status("13").unwrap().total, rig.shut_out()),
        (None, vec!["a".into()])
    );
}

#[test]
fn the_jobs_of_another_site_are_taken_over_last_and_from_the_top() {
    let mut rig = site("2/3", 1);
    rig.import(&site("1+3/3", 2).export("")).unwrap();
    rig.restart();
    let other = worker(1, "a", "a");
    assert_eq!(rig.work(&other, 4, 1), [5, 6, 7, 11]);
    assert_eq!(rig.work(&other, 12, 1), [10, 9, 8, 3, 2]);
    assert_eq!(rig.total(), Some(12));
}
