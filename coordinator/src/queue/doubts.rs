//! `recount` and `readmit`: raising a doubt, and ending it.

use std::collections::BTreeSet;

use nqueens_ledger::{Policy, Subject};
use nqueens_proto::limits::MAX_BATCH;

use super::fleet::{Fleet, check_text};
use super::review::release_barred;
use super::run::Run;
use super::runs::Runs;
use crate::error::Error;
use crate::report::problems::some_of;
use crate::store::ids::JobId;
use crate::store::rows::Rows;

/// Keeps a ledger's header short, and the judging of a count quick.
const MAX_DOUBTS: usize = 1000;

/// Says why the run cannot have this doubt.
pub fn check(run: &Run, fleet: &Fleet, about: &Subject) -> Result<(), Error> {
    let id = &run.row.id;
    if run.policy.doubts.len() >= MAX_DOUBTS {
        return Err(Error::Full(format!(
            "run {id} has {MAX_DOUBTS} doubts, which is its limit"
        )));
    }
    match about {
        Subject::Jobs(jobs) if jobs.len() > MAX_BATCH => Err(Error::Invalid(format!(
            "name at most {MAX_BATCH} jobs at a time"
        ))),
        Subject::Jobs(jobs) => match jobs.iter().find(|job| !run.ids.contains(job)) {
            Some(job) => {
                let (first, last) = (run.first_job(), run.end_of_jobs().saturating_sub(1));
                Err(Error::Invalid(format!(
                    "run {id} has no job {job}: they go from {first} to {last}"
                )))
            }
            None => Ok(()),
        },
        Subject::Source {
            host,
            kernel,
            program_version,
        } if [host, kernel, program_version] != [&None; 3] => {
            for text in [host, kernel, program_version].into_iter().flatten() {
                check_text("what is to be counted again", text)?;
            }
            host.as_ref()
                .map_or(Ok(()), |host| check_host(run, fleet, host))
        }
        _ => Err(Error::Invalid(
            "name the host, kernel, program version or jobs to count again".into(),
        )),
    }
}

/// A host that the run has never seen is a typing error, and the real one would go unchecked.
fn check_host(run: &Run, fleet: &Fleet, host: &String) -> Result<(), Error> {
    let workers = fleet
        .workers
        .values()
        .filter(|worker| worker.run == Some(run.key));
    let seen = BTreeSet::from_iter(
        run.row
            .summary
            .hosts
            .keys()
            .chain(workers.map(|worker| &worker.row.source.host)),
    );
    if seen.contains(host) {
        return Ok(());
    }
    let listed = if seen.is_empty() {
        "none".into()
    } else {
        some_of(seen.iter().copied(), 100)
    };
    Err(Error::NotFound(format!(
        "run {} has never seen the host {host:?}; its hosts: {listed}",
        run.row.id
    )))
}

/// Takes in the doubts, pardons and audit share that the run lacks.
pub fn merge_policy(run: &mut Run, fleet: &Fleet, rows: &mut Rows, added: Policy) {
    let mut merged = Policy::clone(&run.policy);
    merged.merge(added);
    if merged == *run.policy {
        return;
    }
    // Only a count that is leased from now on is outside a new doubt, so the leases that it is about end.
    for (_, about) in merged
        .open_doubts()
        .filter(|(id, _)| !run.policy.doubts.contains_key(id))
        .collect::<Vec<_>>()
    {
        end_leases(run, fleet, rows, about);
    }
    *run.edit_policy() = merged;
    release_barred(run, fleet, rows);
    run.start_sweep();
}

fn end_leases(run: &mut Run, fleet: &Fleet, rows: &mut Rows, about: &Subject) {
    for (id, jobs) in run.open.held.clone() {
        let source = fleet
            .workers
            .get(&id)
            .map(|worker| worker.row.source.clone().for_method(run.method));
        let is_meant = |job: &JobId| {
            source
                .as_ref()
                .is_none_or(|source| about.includes(job.0, source))
        };
        for job in jobs.into_iter().filter(is_meant) {
            run.change_job(rows, job, |open| {
                open.leases.retain(|lease| lease.worker != id)
            });
        }
    }
}

/// Ends every doubt that has this name, and pardons the miscounts of the host that has it.
pub fn readmit(runs: &mut Runs, rows: &Rows, name: &str, now: u64) -> Result<(), Error> {
    check_text("a name", name)?;
    let is_known = |name: &str| {
        runs.iter()
            .any(|run| run.suspects.contains_key(name) || !doubts_named(run, name).is_empty())
    };
    let mut names = BTreeSet::from([name.to_owned()]);
    if !is_known(name) {
        // A worker's name stands for its host.
        let sources = rows
            .sources()
            .all()
            .iter()
            .filter(|source| source.worker == name);
        names = sources
            .map(|source| source.host.clone())
            .filter(|host| is_known(host))
            .collect();
    }
    let name = match Vec::from_iter(names).as_slice() {
        [] => {
            return Err(Error::NotFound(format!(
                "{name:?} is not shut out: `nqueens status` lists who is"
            )));
        }
        [only] => only.clone(),
        hosts => {
            return Err(Error::Invalid(format!(
                "{name:?} is on several hosts: give {}",
                hosts.join(" or ")
            )));
        }
    };
    tracing::info!(name, "readmitted");
    runs.iter_mut().for_each(|run| pardon(run, &name, now));
    Ok(())
}

fn pardon(run: &mut Run, name: &str, now: u64) {
    doubts_named(run, name)
        .into_iter()
        .for_each(|id| run.end_doubt(id, now));
    if run
        .row
        .summary
        .hosts
        .get(name)
        .is_some_and(|host| host.differ > 0)
    {
        run.row.edit().pending.pardons.insert(name.into());
        run.start_sweep();
    }
}

/// The ids of the open doubts that `readmit` ends, given this name.
fn doubts_named(run: &Run, name: &str) -> Vec<u64> {
    let has_name = |about: &Subject| match about {
        Subject::Source {
            host: Some(own), ..
        }
        | Subject::Miscount { host: own, .. }
        | Subject::Name(own) => own == name,
        Subject::Source {
            kernel,
            program_version,
            ..
        } => [kernel, program_version]
            .into_iter()
            .flatten()
            .any(|own| own == name),
        Subject::Jobs(_) => false,
    };
    run.policy
        .open_doubts()
        .filter(|(_, about)| has_name(about))
        .map(|(id, _)| id)
        .collect()
}
