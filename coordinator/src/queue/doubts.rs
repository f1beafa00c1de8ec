//! `recount` and `readmit`: raising a doubt, and ending it.

use std::collections::BTreeSet;

use nqueens_ledger::{Policy, Subject};
use nqueens_proto::limits::MAX_BATCH;

use super::fleet::{Fleet, check_text};
use super::review::release_barred;
use super::run::Run;
use super::runs::Runs;
use crate::error::Error;
use crate::report::problems::list_first;
use crate::store::rows::Rows;

/// The most doubts in one run. The limit keeps a ledger's header short, and judging a count fast.
const MAX_DOUBTS: usize = 1000;

/// Validates the subject of a new doubt.
pub fn check(run: &Run, fleet: &Fleet, about: &Subject) -> Result<(), Error> {
    let id = &run.row.id;
    if run.policy.doubts.len() >= MAX_DOUBTS {
        return Err(Error::Full(format!(
            "run {id} has {MAX_DOUBTS} doubts, which is its limit"
        )));
    }

    match about {
        Subject::Jobs(jobs) => check_jobs(run, jobs),
        Subject::Source {
            host,
            kernel,
            program_version,
        } if [host, kernel, program_version] != [&None; 3] => {
            for text in [host, kernel, program_version].into_iter().flatten() {
                check_text("a host, kernel or program version", text)?;
            }
            if let Some(host) = host {
                check_host(run, fleet, host)?;
            }
            Ok(())
        }
        _ => Err(Error::Invalid(
            "name the host, kernel, program version or jobs to count again".into(),
        )),
    }
}

fn check_jobs(run: &Run, jobs: &BTreeSet<u64>) -> Result<(), Error> {
    if jobs.len() > MAX_BATCH {
        return Err(Error::Invalid(format!(
            "name at most {MAX_BATCH} jobs at a time"
        )));
    }

    if let Some(job) = jobs.iter().find(|job| !run.ids.contains(job)) {
        let id = &run.row.id;
        let first = run.first_job();
        let last = run.end_of_jobs().saturating_sub(1);
        return Err(Error::Invalid(format!(
            "run {id} has no job {job}: they go from {first} to {last}"
        )));
    }
    Ok(())
}

/// Refuses a host that the run has never seen. That is probably a typo, and accepting it would
/// leave the intended host unchecked.
fn check_host(run: &Run, fleet: &Fleet, host: &String) -> Result<(), Error> {
    let workers = fleet
        .workers
        .values()
        .filter(|worker| worker.run == Some(run.key));
    let mut seen = BTreeSet::from_iter(run.row.summary.hosts.keys());
    seen.extend(workers.map(|worker| &worker.row.source.host));
    if seen.contains(host) {
        return Ok(());
    }

    let listed = if seen.is_empty() {
        "none".into()
    } else {
        list_first(seen.iter().copied(), 100)
    };

    Err(Error::NotFound(format!(
        "run {} has never seen the host {host:?}; its hosts: {listed}",
        run.row.id
    )))
}

/// Merges the doubts, pardons and audit share of `added` into the run's policy, and starts a sweep
/// if that changes anything.
pub fn merge_policy(run: &mut Run, fleet: &Fleet, rows: &mut Rows, added: Policy) {
    let mut merged = Policy::clone(&run.policy);
    merged.merge(added);
    if merged == *run.policy {
        return;
    }

    // A new doubt covers every count that was leased before it, so end the leases that it is about.
    for (id, about) in merged.open_doubts() {
        if !run.policy.doubts.contains_key(&id) {
            end_leases(run, fleet, rows, about);
        }
    }

    *run.edit_policy() = merged;
    release_barred(run, fleet, rows);
    run.start_sweep();
}

/// Ends the leases whose counts a doubt about this subject would cover. If the holder is not in the
/// fleet, its source is unknown, so all of its leases end.
fn end_leases(run: &mut Run, fleet: &Fleet, rows: &mut Rows, about: &Subject) {
    for (id, jobs) in run.open.held.clone() {
        let source = fleet
            .workers
            .get(&id)
            .map(|worker| worker.row.source.clone().for_method(run.method));
        for job in jobs {
            let is_covered = source
                .as_ref()
                .is_none_or(|source| about.includes(job.0, source));
            if is_covered {
                run.change_job(rows, job, |open| {
                    open.leases.retain(|lease| lease.worker != id)
                });
            }
        }
    }
}

/// In every run, ends the doubts about this name, and pardons the miscounts of the host with this
/// name.
pub fn readmit(runs: &mut Runs, rows: &Rows, name: &str, now: u64) -> Result<(), Error> {
    check_text("a name", name)?;
    let name = if is_distrusted(runs, name) {
        name.to_owned()
    } else {
        distrusted_host_of(runs, rows, name)?
    };

    tracing::info!(name, "readmitted");
    for run in runs.iter_mut() {
        pardon(run, &name, now);
    }
    Ok(())
}

/// Whether any run has a suspect or an open doubt with this name.
fn is_distrusted(runs: &Runs, name: &str) -> bool {
    runs.iter()
        .any(|run| run.suspects.contains_key(name) || !doubts_named(run, name).is_empty())
}

/// The one distrusted host that has had a worker called `name`, so that `readmit` takes a worker's
/// name too.
fn distrusted_host_of(runs: &Runs, rows: &Rows, name: &str) -> Result<String, Error> {
    let mut hosts = BTreeSet::new();
    for source in rows.sources().all() {
        if source.worker == name && is_distrusted(runs, &source.host) {
            hosts.insert(source.host.clone());
        }
    }

    match Vec::from_iter(hosts).as_slice() {
        [] => Err(Error::NotFound(format!(
            "{name:?} is not shut out: `nqueens status` lists who is"
        ))),
        [only] => Ok(only.clone()),
        hosts => Err(Error::Invalid(format!(
            "{name:?} is on several hosts: give {}",
            hosts.join(" or ")
        ))),
    }
}

fn pardon(run: &mut Run, name: &str, now: u64) {
    for id in doubts_named(run, name) {
        run.end_doubt(id, now);
    }

    let host = run.row.summary.hosts.get(name);
    if host.is_some_and(|host| host.differ > 0) {
        run.row.edit().pending.pardons.insert(name.into());
        run.start_sweep();
    }
}

/// The ids of the open doubts that `readmit` ends, given this name.
fn doubts_named(run: &Run, name: &str) -> Vec<u64> {
    run.policy
        .open_doubts()
        .filter(|(_, about)| has_name(about, name))
        .map(|(id, _)| id)
        .collect()
}

/// A subject is named by its host or worker if it has one, and otherwise by its kernel or version.
fn has_name(about: &Subject, name: &str) -> bool {
    match about {
        Subject::Source {
            host: Some(own), ..
        }
        | Subject::Miscount { host: own, .. }
        | Subject::Name(own) => own == name,
        Subject::Source {
            kernel,
            program_version,
            ..
        } => kernel.as_deref() == Some(name) || program_version.as_deref() == Some(name),
        Subject::Jobs(_) => false,
    }
}
