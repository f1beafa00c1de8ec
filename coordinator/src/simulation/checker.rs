//! The invariants. The checker records what each machine has counted and what the coordinator has
//! acknowledged. It checks the status and the ledgers against that, and against the rules of
//! `docs/reliability.md`.
//!
//! It asks the product only which count of a job is shown, and decides independently whether that count may be
//! believed.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_ledger::{JobCount, Marks, Policy, Record, RunState, Subject};
use nqueens_proto::rpc;
use nqueens_proto::status::{self, Status};
use nqueens_search::Tally;

use super::boards::KnownPlan;
use super::machine::WRONG_HOST;
use crate::queue::Queue;

/// The hosts that join one by one in the last phase, after the faults have stopped and a sound host has joined.
pub const LATE_HOSTS: [&str; 3] = ["late1", "late2", "late3"];
/// The host that joins as the faults stop, before the late ones. It never miscounts.
pub const SOUND_HOST: &str = "sound";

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

/// The situations that must each occur in at least one fixed seed. This guards the simulation's coverage.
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

/// A logical timestamp, which orders requests.
type Moment = u64;

/// What has really happened to one plan, in any run.
#[derive(Default, PartialEq)]
struct History {
    /// For each job, the host and the tally of each time that it was counted.
    countings: BTreeMap<u64, Vec<(String, Tally)>>,
    /// Whether a ledger of this plan was made by another coordinator.
    has_foreign_ledger: bool,
    last_import: Moment,
}

/// What the coordinator has shown or acknowledged about one run, and so must never lose.
#[derive(Default, PartialEq)]
struct Promises {
    /// The job and the id of each count that was shown or imported.
    counts: BTreeSet<(u64, u64)>,
    /// For each job and host, the leases whose results were acknowledged.
    acknowledged: BTreeMap<(u64, String), BTreeSet<u64>>,
    doubted_hosts: BTreeMap<String, Moment>,
    cancelled_at: Moment,
}

/// Checks the invariants. The simulation tells it of each event as that happens, and calls
/// [`check`](Self::check) between the engine's turns.
#[derive(Default, PartialEq)]
pub struct Checker {
    /// By the plan's n.
    histories: BTreeMap<usize, History>,
    /// By the run's id. Cleared when the store is lost.
    promises: BTreeMap<String, Promises>,
    now: Moment,
    store_lost_at: Moment,
    /// The hosts that have miscounted.
    faulty: BTreeSet<String>,
    last_readmit: BTreeMap<String, Moment>,
    /// The [`LATE_HOSTS`] whose request for jobs has been answered.
    pub late_hosts: BTreeSet<String>,
    /// Whether [`SOUND_HOST`] has asked for jobs.
    has_sound_host: bool,
    pub situations_seen: BTreeSet<&'static str>,
}

/// The events that the checker records. `asked` is the moment at which the request was sent.
impl Checker {
    /// Records that one of the [`SITUATIONS`] has occurred.
    pub fn note(&mut self, situation: &'static str) {
        self.situations_seen.insert(situation);
    }

    pub fn note_if(&mut self, has_happened: bool, situation: &'static str) {
        if has_happened {
            self.note(situation);
        }
    }

    pub fn next_moment(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    fn history(&mut self, run: &str) -> &mut History {
        self.histories
            .entry(KnownPlan::of_run(run).plan.board().n())
            .or_default()
    }

    /// The promises about a run, or `None` if the store was lost after the moment `asked`.
    fn promises(&mut self, run: &str, asked: Moment) -> Option<&mut Promises> {
        (asked > self.store_lost_at).then(|| self.promises.entry(run.into()).or_default())
    }

    pub fn offered(&mut self, worker: &rpc::Worker) {
        if LATE_HOSTS.contains(&worker.host.as_str()) {
            self.late_hosts.insert(worker.host.clone());
        }
        self.has_sound_host |= worker.host == SOUND_HOST;
    }

    pub fn counted(&mut self, run: &str, job: u64, host: &str, tally: Tally) {
        if tally != KnownPlan::of_run(run).tallies[job as usize] {
            self.faulty.insert(host.into());
        }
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
        self.note(CANCELLED);
        if let Some(run) = self.promises(run, asked) {
            run.cancelled_at = asked;
        }
    }

    pub fn doubted(&mut self, run: &str, host: &str, asked: Moment) {
        self.note(RECOUNT);
        if let Some(run) = self.promises(run, asked) {
            run.doubted_hosts.insert(host.into(), asked);
        }
    }

    pub fn may_be_readmitted(&mut self, host: &str) {
        let now = self.next_moment();
        self.last_readmit.insert(host.into(), now);
    }

    pub fn store_is_lost(&mut self) {
        self.note(STORE_LOST);
        self.store_lost_at = self.next_moment();
        self.promises.clear();
    }

    pub fn foreign_ledger_made(&mut self, run: &str) {
        self.history(run).has_foreign_ledger = true;
    }

    pub fn import_begins(&mut self, run: &str) -> Moment {
        let now = self.next_moment();
        self.history(run).last_import = now;
        now
    }

    pub fn imported(&mut self, run: &str, records: &[(u64, Record)], is_new: bool, asked: Moment) {
        self.note_if(!is_new, MERGE);
        if let Some(run) = self.promises(run, asked) {
            run.counts.extend(count_ids(records));
        }
    }
}

/// The invariants. They hold whenever the queue has no uncommitted write.
impl Checker {
    /// Panics if any invariant is broken. Returns the queue's status.
    pub fn check(&mut self, queue: &Queue) -> Status {
        let status = queue.status();
        assert!(
            self.promises
                .keys()
                .all(|id| status.runs.iter().any(|run| run.id == *id)),
            "a run is lost"
        );
        self.note_if(!status.shut_out.is_empty(), SHUT_OUT);

        for run in &status.runs {
            let (header, records) = queue.ledger(&run.id).unwrap();
            let ledger = Vec::from_iter(records.map(Result::unwrap));
            self.check_counts(run, &ledger);
            self.check_operator_commands(run, &header.policy);
            self.note_if(run.blocked.is_some(), BLOCKED);
            self.note_if(run.state == RunState::Failed, NEVER_BALANCES);

            if run.total.is_some() {
                let jobs = Vec::from_iter(
                    ledger
                        .iter()
                        .map(|(job, record)| JobEvidence::new(*job, record, &header.policy)),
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

    /// No count is lost or invented, each job is added to the sum once, and no host is pardoned without a `readmit`.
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
        let stored = BTreeSet::from_iter(count_ids(ledger));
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
                let kept = record
                    .counts()
                    .iter()
                    .filter(|other| other.host() == count.host() && other.tally == count.tally)
                    .count();
                let made = countings[job]
                    .iter()
                    .filter(|(host, tally)| host == count.host() && *tally == count.tally)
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
                    self.situations_seen.insert(PARDON);
                }
            }
        }
    }

    /// A cancellation lasts until an import, and a doubt until a `readmit`.
    fn check_operator_commands(&self, run: &status::Run, policy: &Policy) {
        let promises = &self.promises[&run.id];
        if promises.cancelled_at > self.histories[&(run.n as usize)].last_import {
            assert_eq!(
                (run.state, run.total),
                (RunState::Cancelled, None),
                "a cancellation is lost"
            );
        }

        for (host, doubted_at) in &promises.doubted_hosts {
            if self.last_readmit.get(host) >= Some(doubted_at) {
                continue;
            }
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

    /// Every job of a run that shows a total is backed by enough trusted counts.
    fn check_rules(&mut self, run: &status::Run, jobs: &[JobEvidence], shut_out: &[String]) {
        assert_eq!(
            (run.total, run.jobs.done),
            (Some(run.solutions), run.jobs.total)
        );
        let losses = Vec::from_iter(jobs.iter().flat_map(|job| job.losers()));
        // A host whose one miscount the balance has found is not yet suspect.
        let allowed_losses = usize::from(run.method == "stars");
        let mut suspects = BTreeSet::from_iter(shut_out.iter().map(String::as_str));
        for &host in &losses {
            if losses.iter().filter(|&&loser| loser == host).count() > allowed_losses {
                suspects.insert(host);
            }
        }

        for job in jobs {
            let hosts = job.hosts_for(job.shown);
            if hosts.is_empty() {
                job.fail_rule(run, "whose counts are doubted");
            }
            if hosts.len() == 1 && hosts.iter().any(|host| suspects.contains(host)) {
                job.fail_rule(run, "which only a suspect host has counted");
            }
            if job.agreeing().count() < 2 && (run.audits.share == 1.0 || job.votes.len() > 1) {
                job.fail_rule(run, "which no second count has confirmed");
            }
            if job
                .votes
                .iter()
                .any(|vote| job.hosts_for(vote.tally).len() > hosts.len())
            {
                job.fail_rule(run, "in which more hosts have another value");
            }
            if job.votes.len() > 1 && hosts.len() == 1 {
                let is_disclosed = run
                    .checks
                    .iter()
                    .any(|check| ["second host", "tie-break"].contains(&&*check.name));
                assert!(
                    is_disclosed,
                    "the status does not say that a single host has decided job {}",
                    job.id
                );
            }
        }

        let has_allowed_loss = losses.iter().any(|host| !suspects.contains(host));
        self.note_if(has_allowed_loss, MENDED_BY_BALANCE);
    }

    /// The total is the true one in every case where the rules promise that.
    fn check_truth(&mut self, run: &status::Run, jobs: &[JobEvidence], shut_out: &[String]) {
        let known = KnownPlan::of_run(&run.id);
        let has_two_sound_hosts = self.late_hosts.len() + usize::from(self.has_sound_host) >= 2;
        for job in jobs {
            let truth = known.tallies[job.id as usize];
            let has_wrong_tie_break = job
                .votes
                .iter()
                .any(|vote| vote.marks.contains(Marks::TIE_BREAK) && vote.tally != truth);
            if job.shown == truth {
                self.note_if(has_wrong_tie_break, WRONG_TIE_BREAK_OUTVOTED);
                continue;
            }

            // The shown count is wrong. Fail unless the rules allow for that.
            if job.shown.balance.is_some() {
                job.fail_truth(run, "though it has a balance");
            }
            if !has_wrong_tie_break && job.votes.iter().any(|vote| vote.tally == truth) {
                job.fail_truth(run, "though a right count votes");
            }
            if has_two_sound_hosts && self.faulty.len() == 1 && run.audits.share == 1.0 {
                job.fail_truth(
                    run,
                    "though every job is audited, and only one host is faulty",
                );
            }
            // A host's first count is audited, and that exposes one that is always wrong.
            let is_wrong_host = job.hosts_for(job.shown).contains(WRONG_HOST);
            let may_escape = self.last_readmit.contains_key(WRONG_HOST)
                || self.histories[&(run.n as usize)].has_foreign_ledger
                || self.late_hosts.iter().any(|host| shut_out.contains(host));
            if is_wrong_host && has_two_sound_hosts && run.audits.share > 0.0 && !may_escape {
                job.fail_truth(run, "though its host is always wrong");
            }
            self.note_if(is_wrong_host, WRONG_HOST_ALONE);
        }
    }
}

/// The counts of one job, grouped by how the open doubts affect them.
struct JobEvidence<'a> {
    id: u64,
    shown: Tally,
    /// The counts that no doubt covers.
    votes: Vec<&'a JobCount>,
    /// The counts that are covered only by a doubt about this job. They do not vote, but a wrong one still counts
    /// against its host.
    recounted: Vec<&'a JobCount>,
}

impl<'a> JobEvidence<'a> {
    fn new(id: u64, record: &'a Record, policy: &Policy) -> Self {
        let (recounted, votes) = record
            .counts()
            .iter()
            .filter(|count| !has_doubted_source(count, policy))
            .partition(|count| predates_job_doubt(id, count, policy));
        Self {
            id,
            shown: record.verdict().unwrap().shown.tally,
            votes,
            recounted,
        }
    }

    fn fail_rule(&self, run: &status::Run, why: &str) -> ! {
        panic!(
            "the total of {} rests on job {}, {why}: {:#?}",
            run.id, self.id, self.votes
        )
    }

    fn fail_truth(&self, run: &status::Run, why: &str) -> ! {
        panic!(
            "the total of {} is wrong in job {}, {why}: {:#?}",
            run.id, self.id, self.votes
        )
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

    /// The hosts that have an unpardoned count which differs from the shown one.
    fn losers(&self) -> BTreeSet<&'a str> {
        let lost = self
            .votes
            .iter()
            .chain(&self.recounted)
            .filter(|vote| vote.tally != self.shown && !vote.marks.contains(Marks::PARDONED));
        lost.map(|vote| vote.host()).collect()
    }
}

fn has_doubted_source(count: &JobCount, policy: &Policy) -> bool {
    policy.open_doubts().any(|(_, about)| match about {
        Subject::Source { host, .. } => host.as_deref() == Some(count.host()),
        Subject::Name(name) => *name == count.source.worker,
        Subject::Jobs(_) | Subject::Miscount { .. } => false,
    })
}

/// Whether the count was made before an open doubt about its job.
fn predates_job_doubt(job: u64, count: &JobCount, policy: &Policy) -> bool {
    policy.open_doubts().any(|(doubt, about)| {
        matches!(about, Subject::Jobs(jobs) if jobs.contains(&job)) && !count.after.contains(&doubt)
    })
}

/// The job and the id of each count in a ledger.
fn count_ids(ledger: &[(u64, Record)]) -> impl Iterator<Item = (u64, u64)> {
    ledger
        .iter()
        .flat_map(|(job, record)| record.counts().iter().map(|count| (*job, count.id)))
}
