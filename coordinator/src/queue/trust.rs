//! What the queue adds to [belief](nqueens_ledger::Verdict): which count a job wants, and who may make it.
//!
//! Only the queue knows who is there, and it only ever asks for more counts. These functions are pure.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_ledger::{Marks, Policy, Record, Source, Standing, Summary, Verdict, Voters};
use nqueens_search::Method;

use crate::store::stored::{Need, Reason};

/// Which of a run's jobs a worker may not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bar {
    None,
    /// All but the conflicts of others. Its host has lost only to one host's word, which may be the faulty
    /// one, and in this way two sound hosts can outvote a faulty coordinator.
    AllButConflicts,
    All,
}

/// The suspect hosts of a run.
pub type Suspects = BTreeMap<String, Bar>;

/// `outvoted` are the hosts that have lost to two hosts, in any run.
pub fn suspects(
    summary: &Summary,
    policy: &Policy,
    plan_jobs: u64,
    outvoted: &BTreeSet<String>,
) -> Suspects {
    let with_bar = |host| {
        let bar = if outvoted.contains(&host) {
            Bar::All
        } else {
            Bar::AllButConflicts
        };
        (host, bar)
    };
    summary
        .suspects(policy, plan_jobs)
        .into_iter()
        .map(with_bar)
        .collect()
}

pub fn bar(policy: &Policy, suspects: &Suspects, worker: &Source, method: Method) -> Bar {
    let mut lasting = policy.open_doubts().filter(|(_, about)| about.is_lasting());
    if lasting.any(|(_, about)| about.includes_source(&worker.clone().for_method(method))) {
        return Bar::All;
    }
    suspects.get(&worker.host).copied().unwrap_or(Bar::None)
}

/// The count that a job wants, if any. `is_searched` says that its class does not balance.
pub fn need(
    record: &Record,
    verdict: Verdict,
    suspects: &Suspects,
    is_searched: bool,
) -> Option<Need> {
    let has_tie_break = || {
        record
            .votes()
            .any(|count| count.marks.contains(Marks::TIE_BREAK))
    };
    let reason = match verdict.standing {
        Standing::Doubted => Reason::Doubted,
        Standing::Conflict if has_tie_break() => Reason::Deadlock,
        Standing::Conflict => Reason::Conflict,
        _ if verdict
            .only_host()
            .is_some_and(|host| suspects.contains_key(host)) =>
        {
            Reason::Suspect
        }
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

/// Whether a host may add its vote to those of these hosts.
pub fn may_join(voters: &Voters, host: &str, bar: Bar) -> bool {
    let is_allowed = bar == Bar::None || bar == Bar::AllButConflicts && voters.differ;
    is_allowed && !voters.hosts.contains(host)
}

/// Whether a host may count a job with this need. A host audits itself only if it `is_alone`, so that its
/// run can finish.
pub fn may_take(need: &Need, host: &str, bar: Bar, is_alone: bool) -> bool {
    let may_repeat =
        matches!(need.reason, Reason::Audit | Reason::Balance) && bar == Bar::None && is_alone;
    may_repeat || may_join(&need.voters, host, bar)
}

/// The doubts that a count of this job is outside of, if it was leased or begun under this policy.
pub fn known_doubts(policy: &Policy, job: u64, source: &Source) -> BTreeSet<u64> {
    let passing = policy
        .open_doubts()
        .filter(|(_, about)| !about.is_lasting() && about.includes(job, source));
    passing.map(|(id, _)| id).collect()
}
