//! The rules for which count a job needs next, and which hosts may make that count.
//!
//! The ledger's [verdict](nqueens_ledger::Verdict) depends on the counts alone. The queue also
//! knows which hosts are active, so it may ask for more counts than the verdict needs, but never
//! for fewer. These functions are pure.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_ledger::{Marks, Policy, Record, Source, Standing, Summary, Verdict, Voters};
use nqueens_search::Method;

use crate::store::stored::{Need, Reason};

/// Which of a run's jobs a worker may not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bar {
    /// The worker may take any job.
    None,
    /// The worker may only help to decide other hosts' conflicts. Its host lost a conflict to a
    /// single host, which may itself be the faulty one. This lets two sound hosts outvote a faulty
    /// coordinator.
    AllButConflicts,
    /// The worker may take no job, and its results are refused.
    All,
}

/// The suspect hosts of a run, each with the jobs that it may not take.
pub type Suspects = BTreeMap<String, Bar>;

/// The run's suspects. `outvoted` are the hosts that have lost a conflict to two hosts, in any run.
pub fn suspects(
    summary: &Summary,
    policy: &Policy,
    plan_jobs: u64,
    outvoted: &BTreeSet<String>,
) -> Suspects {
    let mut suspects = Suspects::new();
    for host in summary.suspects(policy, plan_jobs) {
        let bar = if outvoted.contains(&host) {
            Bar::All
        } else {
            Bar::AllButConflicts
        };
        suspects.insert(host, bar);
    }
    suspects
}

/// Which jobs a worker may not take, because of a lasting doubt about it or because its host is
/// suspect.
pub fn bar(policy: &Policy, suspects: &Suspects, worker: &Source, method: Method) -> Bar {
    let mut lasting = policy
        .open_doubts()
        .filter(|(_, about)| about.covers_later_counts());
    if lasting.any(|(_, about)| about.includes_source(&worker.clone().for_method(method))) {
        return Bar::All;
    }

    suspects.get(&worker.host).copied().unwrap_or(Bar::None)
}

/// The extra count that a job needs, if any. `is_searched` says that the job's class does not
/// balance, and is being searched for the miscount.
pub fn need(
    record: &Record,
    verdict: Verdict,
    suspects: &Suspects,
    is_searched: bool,
) -> Option<Need> {
    let rests_on_suspect = verdict
        .only_host()
        .is_some_and(|host| suspects.contains_key(host));
    let reason = match verdict.standing {
        Standing::Doubted => Reason::Doubted,
        Standing::Conflict if has_tie_break(record) => Reason::Deadlock,
        Standing::Conflict => Reason::Conflict,
        _ if rests_on_suspect => Reason::Suspect,
        Standing::AuditDue => Reason::Audit,
        Standing::SelfConfirmed | Standing::TieBroken => Reason::OtherHost,
        Standing::Counted if is_searched => Reason::Balance,
        Standing::Counted | Standing::Confirmed => return None,
    };

    let is_audit = matches!(reason, Reason::Audit | Reason::OtherHost);
    let prefers_cpu = is_audit && record.votes().all(|count| count.source.is_gpu());
    Some(Need {
        reason,
        voters: verdict.voters(),
        prefers_cpu,
    })
}

fn has_tie_break(record: &Record) -> bool {
    record
        .votes()
        .any(|count| count.marks.contains(Marks::TIE_BREAK))
}

/// Whether `host` may add a count to a job that the `voters` have counted. A host votes only once.
pub fn may_vote(voters: &Voters, host: &str, bar: Bar) -> bool {
    let is_allowed = match bar {
        Bar::None => true,
        Bar::AllButConflicts => voters.differ,
        Bar::All => false,
    };
    is_allowed && !voters.hosts.contains(host)
}

/// Whether a host may count a job with this need. A host audits itself only if it `is_alone`, so
/// that its run can finish.
pub fn may_take(need: &Need, host: &str, bar: Bar, is_alone: bool) -> bool {
    let may_repeat =
        matches!(need.reason, Reason::Audit | Reason::Balance) && bar == Bar::None && is_alone;
    may_repeat || may_vote(&need.voters, host, bar)
}

/// The ids of the open doubts that do not cover a count which starts now, although they are about
/// its job and source. A lasting doubt covers later counts too, so it is never among them.
pub fn earlier_doubts(policy: &Policy, job: u64, source: &Source) -> BTreeSet<u64> {
    policy
        .open_doubts()
        .filter(|(_, about)| !about.covers_later_counts() && about.includes(job, source))
        .map(|(id, _)| id)
        .collect()
}
