//! The invariants. The checker knows what each machine has counted and been told, and holds the status
//! and the ledgers to that and to the rules of `docs/reliability.md`.
//!
//! It asks the product only which count of a job is shown. Whether that may be believed, it works out itself.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_ledger::{JobCount, Marks, Policy, Record, RunState, Subject};
use nqueens_proto::rpc;
use nqueens_proto::status::{self, Status};
use nqueens_search::Tally;

use super::boards::Known;
use super::machine::WRONG_HOST;
use crate::queue::Queue;

/// They join one by one, when nothing fails any more and one sound host is there.
pub const LATE_HOSTS: [&str; 3] = ["late1", "late2", "late3"];

pub const STORE_FAULT: &str = "a fault of the store";
pub const RESTART_IN_LONG_SWEEP: &str = "a restart during the sweep of a long run";
const CANCELLED: &str = "a cancelled run";
const SHUT_OUT: &str = "a host that is shut out";
const RECOUNT: &str = "a recount";
const PARDON: &str = "a pardoned miscount";
const STORE_LOST: &str = "a lost store";
const MERGE: &str = "a ledger that joins a run";
const BLOCKED: &str = "a run that is blocked";
const WRONG_HOST_ALONE: &str = "a total that rests on the wrong host alone";
const WRONG_TIE_BREAK_OUTVOTED: &str = "a wrong tie-break that is outvoted";
const MENDED_BY_BALANCE: &str = "a miscount that the balance has found";
const NEVER_BALANCES: &str = "a run that fails its balance";

/// What the fixed seeds must meet between them, or else they prove less than they seem to.
pub const SITUATIONS: [&str; 13] = [
    STORE_FAULT,
    RESTART_IN_LONG_SWEEP,
    CANCELLED,
    SHUT_OUT,
    RECOUNT,
    PARDON,
    STORE_LOST,
    MERGE,
    BLOCKED,
    WRONG_HOST_ALONE,
    WRONG_TIE_BREAK_OUTVOTED,
    MENDED_BY_BALANCE,
    NEVER_BALANCES,
];

/// Orders requests.
type Moment = u64;

/// What has really happened to one plan, in any run.
#[derive(Default, PartialEq)]
struct History {
    /// For each job, the host and the tally of each time that it was counted.
    countings: BTreeMap<u64, Vec<(String, Tally)>>,
    comes_from_elsewhere: bool,
    last_import: Moment,
}

/// What the store has promised about one run.
#[derive(Default, PartialEq)]
struct Promises {
    /// The job and the id of each count that it has shown or imported.
    counts: BTreeSet<(u64, u64)>,
    /// For each job and host, the leases whose results it has acknowledged.
    acknowledged: BTreeMap<(u64, String), BTreeSet<u64>>,
    doubted_hosts: BTreeMap<String, Moment>,
    cancelled_at: Moment,
}

#[derive(Default, PartialEq)]
pub struct Checker {
    /// By the plan's n.
    histories: BTreeMap<usize, History>,
    /// By the run's id. They go when the store is lost.
    promises: BTreeMap<String, Promises>,
    now: Moment,
    store_lost_at: Moment,
    /// The hosts that have miscounted.
    faulty: BTreeSet<String>,
    last_readmit: BTreeMap<String, Moment>,
    pub late_hosts: BTreeSet<String>,
    pub met: BTreeSet<&'static str>,
}

/// What the checker is told.
impl Checker {
    pub fn meet(&mut self, is_met: bool, situation: &'static str) {
        self.met.extend(is_met.then_some(situation));
    }

    pub fn moment(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    fn history(&mut self, run: &str) -> &mut History {
        self.histories
            .entry(Known::of_run(run).plan.board().n())
            .or_default()
    }

    /// Nothing, if the store that was `asked` has been lost since.
    fn promises(&mut self, run: &str, asked: Moment) -> Option<&mut Promises> {
        (asked > self.store_lost_at).then(|| self.promises.entry(run.into()).or_default())
    }

    pub fn offered(&mut self, worker: &rpc::Worker) {
        self.late_hosts.extend(
            LATE_HOSTS
                .contains(&worker.host.as_str())
                .then(|| worker.host.clone()),
        );
    }

    pub fn counted(&mut self, run: &str, job: u64, host: &str, tally: Tally) {
        self.faulty
            .extend((tally != Known::of_run(run).tallies[job as usize]).then(|| host.into()));
        self.history(run)
            .countings
            .entry(job)
            .or_default()
            .push((host.into(), tally));
    }

    pub fn acknowledged(&mut self, lease: &rpc::Lease, host: &str, asked: Moment) {
        if let Some(run) = self.promises(&lease.run, asked) {
            run.acknowledged
                .entry((lease.job, host.into()))
                .or_default()
                .insert(lease.id);
        }
    }

    pub fn cancelled(&mut self, run: &str, asked: Moment) {
        self.meet(true, CANCELLED);
        self.promises(run, asked)
            .into_iter()
            .for_each(|run| run.cancelled_at = asked);
    }

    pub fn doubted(&mut self, run: &str, host: &str, asked: Moment) {
        self.meet(true, RECOUNT);
        self.promises(run, asked)
            .into_iter()
            .for_each(|run| _ = run.doubted_hosts.insert(host.into(), asked));
    }

    pub fn may_be_readmitted(&mut self, host: &str) {
        let now = self.moment();
        self.last_readmit.insert(host.into(), now);
    }

    pub fn store_is_lost(&mut self) {
        self.meet(true, STORE_LOST);
        self.store_lost_at = self.moment();
        self.promises.clear();
    }

    pub fn comes_from_elsewhere(&mut self, run: &str) {
        self.history(run).comes_from_elsewhere = true;
    }

    pub fn import_begins(&mut self, run: &str) -> Moment {
        let now = self.moment();
        self.history(run).last_import = now;
        now
    }

    pub fn imported(&mut self, run: &str, records: &[(u64, Record)], is_new: bool, asked: Moment) {
        self.meet(!is_new, MERGE);
        self.promises(run, asked)
            .into_iter()
            .for_each(|run| run.counts.extend(ids(records)));
    }
}

/// What it holds, whenever the queue has no uncommitted write.
impl Checker {
    pub fn check(&mut self, queue: &Queue) -> Status {
        let status = queue.status();
        assert!(
            self.promises
                .keys()
                .all(|id| status.runs.iter().any(|run| run.id == *id)),
            "a run is lost"
        );
        self.meet(!status.shut_out.is_empty(), SHUT_OUT);
        for run in &status.runs {
            let (header, records) = queue.ledger(&run.id).unwrap();
            let ledger = Vec::from_iter(records.map(Result::unwrap));
            self.check_counts(run, &ledger);
            self.check_orders(run, &header.policy);
            self.meet(run.blocked.is_some(), BLOCKED);
            self.meet(run.state == RunState::Failed, NEVER_BALANCES);
            if run.total.is_some() {
                let jobs = Vec::from_iter(
                    ledger
                        .iter()
                        .map(|(job, record)| Basis::new(*job, record, &header.policy)),
                );
                // While a pardon is carried out, the status may still list its host.
                let shut_out = if queue.is_sweeping() {
                    &[][..]
                } else {
                    &status.shut_out
                };
                self.check_rules(run, &jobs, shut_out);
                self.check_truth(run, &jobs, &status.shut_out);
            }
        }
        status
    }

    /// No count is lost or made up, each job is added once, and nobody is pardoned unasked.
    fn check_counts(&mut self, run: &status::Run, ledger: &[(u64, Record)]) {
        let sum: u128 = ledger
            .iter()
            .map(|(_, record)| record.verdict().unwrap().shown.tally.count)
            .sum();
        assert_eq!(
            (run.solutions.0, run.jobs.done),
            (sum, ledger.len() as u64),
            "a job is not added once"
        );

        let promises = self.promises.entry(run.id.clone()).or_default();
        let stored = BTreeSet::from_iter(ids(ledger));
        assert!(
            promises.counts.is_subset(&stored),
            "{} has lost a count",
            run.id
        );
        promises.counts = stored;
        for ((job, host), leases) in &promises.acknowledged {
            let record = ledger
                .binary_search_by_key(job, |(job, _)| *job)
                .map(|place| &ledger[place].1);
            let kept = record.map_or(0, |record| {
                record
                    .counts()
                    .iter()
                    .filter(|count| count.host() == host)
                    .count()
            });
            assert!(
                kept >= leases.len(),
                "an acknowledged count of job {job} of {} is lost",
                run.id
            );
        }

        let countings = &self.histories.entry(run.n as usize).or_default().countings;
        for (job, record) in ledger {
            for count in record.counts() {
                let is_same = |host: &str, tally| host == count.host() && tally == count.tally;
                let kept = record
                    .counts()
                    .iter()
                    .filter(|other| is_same(other.host(), other.tally))
                    .count();
                let made = countings[job]
                    .iter()
                    .filter(|(host, tally)| is_same(host, *tally))
                    .count();
                assert!(
                    kept <= made,
                    "job {job} of {} has a count that nobody made: {record:?}",
                    run.id
                );
                if count.marks.contains(Marks::PARDONED) {
                    assert!(
                        self.last_readmit.contains_key(count.host()),
                        "nobody asked for the pardon in {record:?}"
                    );
                    self.met.insert(PARDON);
                }
            }
        }
    }

    /// A cancellation lasts until an import, and a doubt until a `readmit`.
    fn check_orders(&self, run: &status::Run, policy: &Policy) {
        let promises = &self.promises[&run.id];
        if promises.cancelled_at > self.histories[&(run.n as usize)].last_import {
            assert_eq!(
                (run.state, run.total),
                (RunState::Cancelled, None),
                "a cancellation is lost"
            );
        }
        for (host, _) in promises
            .doubted_hosts
            .iter()
            .filter(|&(host, at)| self.last_readmit.get(host) < Some(at))
        {
            let about = Subject::Source {
                host: Some(host.clone()),
                kernel: None,
                program_version: None,
            };
            assert!(
                policy.open_doubts().any(|(_, open)| *open == about),
                "the doubt about {host} is lost"
            );
        }
    }

    /// No rule doubts any part of a total.
    fn check_rules(&mut self, run: &status::Run, jobs: &[Basis], shut_out: &[String]) {
        assert_eq!(
            (run.total, run.jobs.done),
            (Some(run.solutions), run.jobs.total)
        );
        let losses = Vec::from_iter(jobs.iter().flat_map(|job| job.losers()));
        // The balance may excuse one miscount.
        let excused = usize::from(run.method == "stars");
        let is_suspect = |host: &str| {
            losses.iter().filter(|&&loser| loser == host).count() > excused
                || shut_out.iter().any(|name| name == host)
        };
        for job in jobs {
            let fail = |why| {
                panic!(
                    "the total of {} rests on job {}, {why}: {:#?}",
                    run.id, job.id, job.votes
                )
            };
            let hosts = job.hosts_for(job.shown);
            if hosts.is_empty() {
                fail("whose counts are doubted");
            }
            if hosts.len() == 1 && hosts.iter().any(|host| is_suspect(host)) {
                fail("which only a suspect host has counted");
            }
            if job.agreeing().count() < 2 && (run.audits.share == 1.0 || job.votes.len() > 1) {
                fail("which no second count has confirmed");
            }
            if job
                .votes
                .iter()
                .any(|vote| job.hosts_for(vote.tally).len() > hosts.len())
            {
                fail("in which more hosts have another value");
            }
            if job.votes.len() > 1 && hosts.len() == 1 {
                let is_said = run
                    .checks
                    .iter()
                    .any(|check| ["second host", "tie-break"].contains(&&*check.name));
                assert!(
                    is_said,
                    "the status does not say that one host's word has decided job {}",
                    job.id
                );
            }
        }
        self.meet(
            losses.iter().any(|host| !is_suspect(host)),
            MENDED_BY_BALANCE,
        );
    }

    /// Where the rules promise an exact total, it is.
    fn check_truth(&mut self, run: &status::Run, jobs: &[Basis], shut_out: &[String]) {
        let known = Known::of_run(&run.id);
        let has_two_sound_hosts = !self.late_hosts.is_empty();
        for job in jobs {
            let is_wrong = |tally| tally != known.tallies[job.id as usize];
            let has_wrong_tie_break = job
                .votes
                .iter()
                .any(|it| it.marks.contains(Marks::TIE_BREAK) && is_wrong(it.tally));
            if !is_wrong(job.shown) {
                self.meet(has_wrong_tie_break, WRONG_TIE_BREAK_OUTVOTED);
                continue;
            }
            let fail = |why| {
                panic!(
                    "the total of {} is wrong in job {}, {why}: {:#?}",
                    run.id, job.id, job.votes
                )
            };
            if job.shown.balance.is_some() {
                fail("though it has a balance");
            }
            if !has_wrong_tie_break && job.votes.iter().any(|vote| !is_wrong(vote.tally)) {
                fail("though a right count votes");
            }
            if has_two_sound_hosts && self.faulty.len() == 1 && run.audits.share == 1.0 {
                fail("though every job is audited, and only one host is faulty");
            }
            // A host's first count is audited, and that exposes one that is always wrong.
            let is_wrong_host = job.hosts_for(job.shown).contains(WRONG_HOST);
            let may_escape = self.last_readmit.contains_key(WRONG_HOST)
                || self.histories[&(run.n as usize)].comes_from_elsewhere
                || self.late_hosts.iter().any(|host| shut_out.contains(host));
            if is_wrong_host && has_two_sound_hosts && run.audits.share > 0.0 && !may_escape {
                fail("though its host is always wrong");
            }
            self.meet(is_wrong_host, WRONG_HOST_ALONE);
        }
    }
}

/// What one job of a total rests on.
struct Basis<'a> {
    id: u64,
    shown: Tally,
    /// The counts that no doubt covers.
    votes: Vec<&'a JobCount>,
    /// Those that only a doubt about the job covers. They do not vote, but they can lose.
    recounted: Vec<&'a JobCount>,
}

impl<'a> Basis<'a> {
    fn new(id: u64, record: &'a Record, policy: &Policy) -> Self {
        let has_doubted_source = |count: &JobCount| {
            policy.open_doubts().any(|(_, about)| match about {
                Subject::Source { host, .. } => host.as_deref() == Some(count.host()),
                Subject::Name(name) => *name == count.source.worker,
                Subject::Jobs(_) | Subject::Miscount { .. } => false,
            })
        };
        let is_recounted = |count: &&JobCount| {
            policy.open_doubts().any(|(doubt, about)| {
                matches!(about, Subject::Jobs(jobs) if jobs.contains(&id))
                    && !count.after.contains(&doubt)
            })
        };
        let (recounted, votes) = record
            .counts()
            .iter()
            .filter(|count| !has_doubted_source(count))
            .partition(is_recounted);
        Self {
            id,
            shown: record.verdict().unwrap().shown.tally,
            votes,
            recounted,
        }
    }

    fn agreeing(&self) -> impl Iterator<Item = &&'a JobCount> {
        self.votes.iter().filter(|vote| vote.tally == self.shown)
    }

    fn hosts_for(&self, tally: Tally) -> BTreeSet<&'a str> {
        self.votes
            .iter()
            .filter(|vote| vote.tally == tally)
            .map(|vote| vote.host())
            .collect()
    }

    fn losers(&self) -> BTreeSet<&'a str> {
        let lost = self
            .votes
            .iter()
            .chain(&self.recounted)
            .filter(|vote| vote.tally != self.shown && !vote.marks.contains(Marks::PARDONED));
        lost.map(|vote| vote.host()).collect()
    }
}

fn ids(ledger: &[(u64, Record)]) -> impl Iterator<Item = (u64, u64)> {
    ledger
        .iter()
        .flat_map(|(job, record)| record.counts().iter().map(|count| (*job, count.id)))
}
