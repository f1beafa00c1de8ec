//! Draws the consequences of an event: who is suspect, and which jobs are wanted again.
//!
//! The queue calls [`review`] at the end of every event that may change the evidence or who is there. It
//! reads only the runs' summaries, and leaves any reading of records to the sweep.

use std::collections::BTreeSet;

use nqueens_ledger::{Doubt, Subject};
use rand::Rng;

use super::fleet::Fleet;
use super::run::Run;
use super::runs::Runs;
use super::trust::{self, Bar};
use crate::store::ids::JobId;
use crate::store::rows::Rows;
use crate::store::stored::{Pending, Reason};

/// Returns whether any run's suspects or open jobs have changed.
pub fn review(
    runs: &mut Runs,
    fleet: &Fleet,
    rows: &mut Rows,
    rng: &mut impl Rng,
    now: u64,
) -> bool {
    share_suspicion(runs, rng, now);
    let losers = runs.iter().flat_map(|run| &run.row.summary.losers);
    let outvoted = losers
        .filter(|(_, losses)| losses.outvoted > 0)
        .map(|(host, _)| host.clone())
        .collect();
    let mut has_changed = false;
    for run in runs.iter_mut() {
        has_changed |= update_suspects(run, fleet, rows, &outvoted);
        if !run.is_cancelled() {
            has_changed |= follow_hosts(run, fleet);
            has_changed |= follow_balance(run);
            log_checks(run);
        }
    }
    has_changed
}

/// A host that miscounts in one run is suspect in all. Each run keeps that as a doubt of its own, so that its
/// ledger says so.
fn share_suspicion(runs: &mut Runs, rng: &mut impl Rng, now: u64) {
    let mut shared = BTreeSet::new();
    let mut cleared = BTreeSet::new();
    for run in runs.iter() {
        let open = run.policy.open_doubts().map(|(_, about)| about);
        shared.extend(
            open.filter(|about| matches!(about, Subject::Miscount { .. } | Subject::Name(_)))
                .cloned(),
        );
        shared.extend(own_miscounts(run).filter(|about| !is_being_pardoned(run, about)));
        cleared.extend(cleared_hosts(run).map(|host| miscount(run, host)));
    }
    for run in runs.iter_mut() {
        for about in shared.union(&cleared) {
            let open = Vec::from_iter(
                run.policy
                    .open_doubts()
                    .filter(|(_, open)| *open == about)
                    .map(|(id, _)| id),
            );
            if cleared.contains(about) {
                open.into_iter().for_each(|id| run.end_doubt(id, now));
            } else if open.is_empty() && own_miscounts(run).all(|own| own != *about) {
                let doubt = Doubt {
                    about: about.clone(),
                    at: Some(now),
                    pardoned_at: None,
                };
                run.edit_policy().doubts.insert(rng.random(), doubt);
                if matches!(about, Subject::Name(_)) {
                    run.start_sweep();
                }
            }
        }
    }
}

/// What other runs must be told. The run itself needs no doubt, since its counts show the miscount.
fn own_miscounts(run: &Run) -> impl Iterator<Item = Subject> {
    run.row
        .summary
        .own_suspects(run.row.jobs)
        .map(|host| miscount(run, host))
}

fn miscount(run: &Run, host: &str) -> Subject {
    Subject::Miscount {
        host: host.into(),
        run: run.row.id.clone(),
    }
}

fn is_being_pardoned(run: &Run, about: &Subject) -> bool {
    matches!(about, Subject::Miscount { host, .. } if run.row.pending.pardons.contains(host))
}

/// The hosts that were suspect for a loss in this run, until its verdict turned just now. A loss also ends
/// when a recount covers it, and that clears nobody.
fn cleared_hosts(run: &Run) -> impl Iterator<Item = &String> {
    let has_recount = || {
        run.policy
            .open_doubts()
            .any(|(_, about)| !matches!(about, Subject::Miscount { .. }))
    };
    let has_lost = |host: &String| {
        run.row
            .summary
            .own_suspects(run.row.jobs)
            .any(|suspect| suspect == host)
    };
    run.own_suspects
        .iter()
        .filter(move |host| !has_lost(host) && !has_recount())
}

fn update_suspects(
    run: &mut Run,
    fleet: &Fleet,
    rows: &mut Rows,
    outvoted: &BTreeSet<String>,
) -> bool {
    run.own_suspects = run
        .row
        .summary
        .own_suspects(run.row.jobs)
        .cloned()
        .collect();
    let suspects = trust::suspects(&run.row.summary, &run.policy, run.row.jobs, outvoted);
    if suspects == run.suspects {
        return false;
    }
    let before = std::mem::replace(&mut run.suspects, suspects);
    let added = Vec::from_iter(
        run.suspects
            .keys()
            .filter(|host| !before.contains_key(*host)),
    );
    for host in &added {
        tracing::error!(
            run = run.row.id,
            host,
            "a host has miscounted: it gets no jobs, and others check its results"
        );
    }
    let removed = before
        .keys()
        .filter(|host| !run.suspects.contains_key(*host));
    if added
        .into_iter()
        .chain(removed)
        .any(|host| run.row.summary.resting_on(host) > 0)
    {
        run.start_sweep();
        run.note_urgent_change();
    }
    // Its state may have changed with its suspects alone, and a save announces that.
    run.row.edit();
    release_barred(run, fleet, rows);
    true
}

/// Ends the leases that their workers may no longer take.
pub fn release_barred(run: &mut Run, fleet: &Fleet, rows: &mut Rows) {
    for id in Vec::from_iter(run.open.held.keys().copied()) {
        match fleet
            .workers
            .get(&id)
            .map_or(Bar::None, |worker| run.bar(&worker.row.source))
        {
            Bar::None => {}
            Bar::AllButConflicts => run.release(rows, id, |need| !need.voters.differ),
            Bar::All => run.release(rows, id, |_| true),
        }
    }
}

/// A job that one host's word has decided is open for just as long as another host is there to count it.
fn follow_hosts(run: &mut Run, fleet: &Fleet) -> bool {
    let unwanted = run
        .open
        .with_reason(Reason::OtherHost)
        .filter(|(need, _)| !fleet.has_host_for(run, &need.voters));
    let unwanted = Vec::from_iter(unwanted.flat_map(|(_, jobs)| jobs).copied());
    unwanted.iter().for_each(|&job| drop(run.open.remove(job)));

    let is_idle = run.open.checks == 0 && run.row.pending == Pending::default();
    let reopens = is_idle
        && run
            .row
            .summary
            .on_one_word
            .keys()
            .any(|voters| fleet.has_host_for(run, voters));
    if reopens {
        tracing::info!(
            run = run.row.id,
            "another host has come, and counts what only one host has checked"
        );
        run.look_again_from(JobId(run.first_job()).page());
    }
    reopens || !unwanted.is_empty()
}

/// Once every job is believed, the single counts of each class that does not balance are made again, until it does.
fn follow_balance(run: &mut Run) -> bool {
    let mut searched = BTreeSet::from_iter(run.unbalanced_classes());
    if !run.is_counted() {
        searched.retain(|class| run.row.searched_classes.contains(class));
    }
    if searched == run.row.searched_classes {
        return false;
    }
    if !searched.is_subset(&run.row.searched_classes) {
        tracing::error!(run = run.row.id, classes = ?searched, "the run does not balance, so jobs are counted again");
        run.look_again_from(0);
    }
    let is_needless = |job: &JobId| {
        run.class_of(*job)
            .is_none_or(|class| !searched.contains(&class))
    };
    let open = run
        .open
        .with_reason(Reason::Balance)
        .flat_map(|(_, jobs)| jobs)
        .copied();
    for job in Vec::from_iter(open.filter(is_needless)) {
        run.open.remove(job);
    }
    run.row.edit().searched_classes = searched;
    true
}

/// Says how the check of each barred host goes: whenever twice as many are checked, and at its end.
fn log_checks(run: &mut Run) {
    for (host, figures) in Vec::from_iter(
        run.checked_hosts()
            .map(|(host, figures)| (host.clone(), figures)),
    ) {
        let logged = run.logged_checks.get(&host).copied();
        let is_finished = figures.checked == figures.jobs;
        if logged.is_none_or(|logged| {
            figures.checked > 2 * logged || is_finished && figures.checked > logged
        }) {
            let (checked, jobs, differ) = (figures.checked, figures.jobs, figures.differ);
            tracing::warn!(
                run = run.row.id,
                host,
                "results of the host: {checked} of {jobs} checked, {differ} differ"
            );
            run.logged_checks.insert(host, checked);
        }
    }
}
