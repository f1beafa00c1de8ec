//! Properties 1 to 4 of `CONTRIBUTING.md`, on random histories of several sites. The simulation has
//! the fifth.

use std::collections::BTreeSet;

use nqueens_ledger::Standing;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::*;

const SEEDS: u64 = 60;
const HOSTS: [&str; 4] = ["a", "b", "c", "faulty"];

/// Each job's standing and shown value.
fn verdicts(rig: &Rig) -> Vec<(Standing, Tally)> {
    rig.ledger()
        .iter()
        .filter_map(Record::verdict)
        .map(|verdict| (verdict.standing, verdict.shown.tally))
        .collect()
}

/// Everything that is derived from the counts and doubts: the verdicts, the total and the suspects.
fn belief(rig: &Rig) -> impl PartialEq + std::fmt::Debug + use<> {
    (verdicts(rig), rig.total(), rig.shut_out())
}

fn count_ids(rig: &Rig) -> BTreeSet<u64> {
    rig.ledger()
        .iter()
        .flat_map(Record::counts)
        .map(|count| count.id)
        .collect()
}

fn imported(ledgers: &[&str]) -> Rig {
    let mut rig = Rig::empty();
    for ledger in ledgers {
        rig.import(ledger).unwrap();
    }
    rig
}

/// Three sites that count one plan, and now and then import each other's ledgers. `watch` sees each
/// event.
fn history(seed: u64, mut watch: impl FnMut(usize, &Rig)) -> [Rig; 3] {
    let mut rng = SmallRng::seed_from_u64(seed);
    let mut sites = [1, 2, 3].map(|site| {
        let mut rig = Rig::empty();
        rig.wall += Duration::from_secs(site * 1000);
        rig.restart_with(&Config {
            host: HOSTS.choose(&mut rng).unwrap().to_string(),
            ..Config::default()
        });
        rig.submit(Submission {
            audit: [0.0, 0.3, 1.0].choose(&mut rng).copied(),
            ..submission(12, 6)
        });
        rig
    });
    for _ in 0..rng.random_range(10..50) {
        let site = rng.random_range(0..sites.len());
        if rng.random_bool(0.1) {
            let ledger = sites.choose(&mut rng).unwrap().export("");
            sites[site].import(&ledger).unwrap();
        } else {
            random_event(&mut sites[site], &mut rng);
        }
        sites[site].sweep();
        watch(site, &sites[site]);
    }
    sites
}

/// Applies a random recount, readmit, tie-break or spell of work. The worker leaves afterwards, so
/// that the total depends on the counts alone and not on who is active.
fn random_event(rig: &mut Rig, rng: &mut SmallRng) {
    let host = *HOSTS.choose(rng).unwrap();
    let count = if host == "faulty" {
        rng.random_range(7..10)
    } else {
        7
    };
    match rng.random_range(0..12) {
        // The queue may refuse these three, such as for a host that it has never seen.
        0 => {
            rig.event(|queue| queue.recount("", on_host(host))).ok();
        }
        1 => {
            let job = Subject::Jobs([rng.random_range(0..6)].into());
            rig.event(|queue| queue.recount("", job)).ok();
        }
        2 => {
            rig.event(|queue| queue.readmit(host)).ok();
        }
        3..5 if rig.queue.next_tie_break().is_some() => rig.break_tie(count),
        _ => {
            let worker = worker(rng.random(), "ubuntu", host);
            for _ in 0..2 {
                let leases = rig.lease(&worker, rng.random_range(1..4));
                rig.report(&worker, &leases, count);
                rig.sweep();
            }
            rig.leave(&worker);
        }
    }

    rig.pass(Duration::from_secs(1));
}

#[test]
fn merging_is_commutative_associative_and_idempotent() {
    for seed in 0..SEEDS {
        let [a, b, c] = history(seed, |_, _| {}).map(|site| site.export(""));
        let expected = belief(&imported(&[&a, &b, &c]));
        let mut twice_each = [&*a, &b, &c, &a, &b, &c];
        twice_each.shuffle(&mut SmallRng::seed_from_u64(seed));
        assert_eq!(belief(&imported(&twice_each)), expected, "seed {seed}");
        assert_eq!(
            belief(&imported(&[&imported(&[&c, &b]).export(""), &a])),
            expected,
            "seed {seed}"
        );
        assert_eq!(
            belief(&imported(&[&[&*b, &a, &c].concat()])),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn export_and_import_change_no_verdict_and_pardon_nobody() {
    for seed in 0..SEEDS {
        for site in history(seed, |_, _| {}) {
            let moved = imported(&[&site.export("")]);
            assert_eq!(
                (belief(&moved), moved.export("")),
                (belief(&site), site.export("")),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn no_event_makes_the_set_of_counts_smaller() {
    for seed in 0..SEEDS {
        let mut known: [BTreeSet<u64>; 3] = Default::default();
        history(seed, |site, rig| {
            let counts = count_ids(rig);
            assert!(counts.is_superset(&known[site]), "seed {seed}");
            known[site] = counts;
        });
    }
}

#[test]
fn a_doubt_and_then_its_pardon_give_the_verdicts_from_before() {
    let mut changed_by_doubt = 0;
    for (seed, host) in (0..SEEDS).zip(HOSTS.iter().cycle()) {
        for mut site in history(seed, |_, _| {}) {
            // End any older doubt first, since the `readmit` below would end that too.
            site.event(|queue| queue.readmit(host)).ok();
            site.sweep();
            let before = belief(&site);
            if site.event(|queue| queue.recount("", on_host(host))).is_ok() {
                site.sweep();
                changed_by_doubt += u64::from(belief(&site) != before);
                site.readmit(host);
                assert_eq!(belief(&site), before, "seed {seed}");
            }
        }
    }

    assert!(changed_by_doubt > SEEDS);
}
