//! After an event, updates which hosts are suspect and which jobs need an extra count.
//!
//! The queue calls [`review`] at the end of every event that may change the counts, the doubts or
//! the active workers. It reads only the runs' summaries, and leaves any reading of records to the
//! sweep.

use std::collections::BTreeSet;

use nqueens_ledger::{Doubt, HostSummary, Subject};
use rand::Rng;

use super::fleet::Fleet;
use super::run::Run;
use super::runs::Runs;
use super::trust::{self, Bar};
use crate::store::ids::JobId;
use crate::store::rows::Rows;
use crate::store::stored::{Pending, Reason};

/// Reviews every run. Returns whether any run's suspects or open jobs have changed.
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
            has_changed |= update_single_host_jobs(run, fleet);
            has_changed |= update_balance_search(run);
            log_host_checks(run);
        }
    }
    has_changed
}

/// Makes a host that miscounts in one run suspect in all runs, and ends that if the host is
/// cleared. Each run stores the suspicion as a doubt, so that its ledger is complete by itself.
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
            if cleared.contains(about) {
                for id in doubts_about(run, about) {
                    run.end_doubt(id, now);
                }
            } else if !knows_of(run, about) {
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

/// The ids of the run's open doubts about exactly this subject.
fn doubts_about(run: &Run, about: &Subject) -> Vec<u64> {
    run.policy
        .open_doubts()
        .filter(|(_, open)| *open == about)
        .map(|(id, _)| id)
        .collect()
}

/// Whether the run has a doubt about this subject already, or the subject is a miscount in the run
/// itself.
fn knows_of(run: &Run, about: &Subject) -> bool {
    !doubts_about(run, about).is_empty() || own_miscounts(run).any(|own| own == *about)
}

/// The miscounts in this run, as doubts for the other runs. This run needs no such doubt, since its
/// own counts show the miscount.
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

/// The hosts that were suspect for a miscount in this run at the last review, and are not now
/// because a verdict has changed. A miscount also disappears when a recount covers it, which proves
/// nothing, so nobody is cleared while a recount is open.
fn cleared_hosts(run: &Run) -> impl Iterator<Item = &String> {
    run.own_suspects
        .iter()
        .filter(move |host| !has_miscounted(run, host) && !has_open_recount(run))
}

fn has_miscounted(run: &Run, host: &str) -> bool {
    run.row
        .summary
        .own_suspects(run.row.jobs)
        .any(|suspect| suspect == host)
}

fn has_open_recount(run: &Run) -> bool {
    run.policy
        .open_doubts()
        .any(|(_, about)| !matches!(about, Subject::Miscount { .. }))
}

/// Recomputes the run's suspects, and returns whether they have changed. A change ends the leases
/// of barred workers, and starts a sweep if any job rests on an affected host alone.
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
    let mut changed = added.into_iter().chain(removed);
    if changed.any(|host| run.row.summary.resting_on(host) > 0) {
        run.start_sweep();
        run.note_urgent_change();
    }

    // New suspects may change the run's state. Mark the row as unsaved, so that `take_writes`
    // announces it.
    run.row.edit();
    release_barred(run, fleet, rows);
    true
}

/// Ends the leases on jobs that their holders are now barred from.
pub fn release_barred(run: &mut Run, fleet: &Fleet, rows: &mut Rows) {
    for id in Vec::from_iter(run.open.held.keys().copied()) {
        let Some(worker) = fleet.workers.get(&id) else {
            continue;
        };
        match run.bar(&worker.row.source) {
            Bar::None => {}
            Bar::AllButConflicts => run.release(rows, id, |need| !need.voters.differ),
            Bar::All => run.release(rows, id, |_| true),
        }
    }
}

/// Keeps a job that a single host has decided open only while another host is active and may count
/// it. Returns whether any job was closed, or is to be opened.
fn update_single_host_jobs(run: &mut Run, fleet: &Fleet) -> bool {
    let unwanted = run
        .open
        .with_reason(Reason::OtherHost)
        .filter(|(need, _)| !fleet.has_host_for(run, &need.voters));
    let unwanted = Vec::from_iter(unwanted.flat_map(|(_, jobs)| jobs).copied());
    for &job in &unwanted {
        run.open.remove(job);
    }

    let is_idle = run.open.extra_counts == 0 && run.row.pending == Pending::default();
    let mut single_host_voters = run.row.summary.decided_by_one_host.keys();
    let reopens = is_idle && single_host_voters.any(|voters| fleet.has_host_for(run, voters));
    if reopens {
        tracing::info!(
            run = run.row.id,
            "another host has joined, so jobs that only one host has checked are counted again"
        );
        run.add_to_backlog(JobId(run.first_job()).page());
    }

    reopens || !unwanted.is_empty()
}

/// Updates the classes that are searched for a miscount, and returns whether they have changed. The
/// search starts once every job is believed: in each class that does not balance, the jobs with one
/// count are counted again, until the class balances.
fn update_balance_search(run: &mut Run) -> bool {
    let mut searched = BTreeSet::from_iter(run.unbalanced_classes());
    if !run.is_counted() {
        searched.retain(|class| run.row.searched_classes.contains(class));
    }

    if searched == run.row.searched_classes {
        return false;
    }

    if !searched.is_subset(&run.row.searched_classes) {
        tracing::error!(run = run.row.id, classes = ?searched, "the run does not balance, so jobs are counted again");
        run.add_to_backlog(0);
    }

    let open = run
        .open
        .with_reason(Reason::Balance)
        .flat_map(|(_, jobs)| jobs);
    for job in Vec::from_iter(open.copied()) {
        let is_searched = run
            .class_of(job)
            .is_some_and(|class| searched.contains(&class));
        if !is_searched {
            run.open.remove(job);
        }
    }

    run.row.edit().searched_classes = searched;
    true
}

/// Logs how many results of each distrusted host have been checked: at the start, whenever that
/// number has doubled, and at the end.
fn log_host_checks(run: &mut Run) {
    let hosts = Vec::from_iter(
        run.checked_hosts()
            .map(|(host, figures)| (host.clone(), figures)),
    );
    for (host, figures) in hosts {
        let HostSummary {
            checked,
            jobs,
            differ,
            ..
        } = figures;
        let is_due = match run.logged_checks.get(&host) {
            None => true,
            Some(&logged) if checked == jobs => checked > logged,
            Some(&logged) => checked > 2 * logged,
        };
        if is_due {
            tracing::warn!(
                run = run.row.id,
                host,
                "results of the host: {checked} of {jobs} checked, {differ} differ"
            );
            run.logged_checks.insert(host, checked);
        }
    }
}
