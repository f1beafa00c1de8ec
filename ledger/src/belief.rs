//! Decides which counts are believed, and whether a run has a total.
//!
//! The queue, `import`, `merge` and `verify` all get from evidence to a total in three steps.
//! Each step depends on the evidence alone: not on its order, nor on who is connected.
//!
//! 1. [`Policy::mark`] marks the counts that are doubted or audited.
//! 2. [`Record::verdict`] lets the counts that are not doubted *vote*.
//! 3. [`Summary::suspects`] and [`Summary::total`] judge the sum of the verdicts.
//!
//! A count's *value* is its [`Tally`]. A *deciding* count is a tie-break, or a count that arrived
//! when the job's counts already differed. In these examples, `a7` means that host `a` counted 7:
//!
//! | votes | standing | believed |
//! | --- | --- | --- |
//! | none | `Doubted` | |
//! | `a7` | `Counted` | 7 |
//! | `a7`, and the job is audited | `AuditDue` | |
//! | `a7 a7` | `SelfConfirmed` | 7 |
//! | `a7 b7` | `Confirmed` | 7 |
//! | `a7 b8` | `Conflict` | |
//! | `a7 b7 c8` | `Conflict`, since no deciding count has joined the majority | |
//! | `a7 b8`, then a deciding `c8` | `Confirmed` | 8 |
//! | `a7 b8`, then the tie-break `a7` | `TieBroken` | 7 |

use std::collections::{BTreeMap, BTreeSet};

use nqueens_search::Tally;
use serde::{Deserialize, Serialize};

use crate::cell::hash_of;
use crate::evidence::{JobCount, Marks, Policy, Record, Source, Subject};

impl Subject {
    /// Whether the subject includes a count of `job` that `source` made.
    pub fn includes(&self, job: u64, source: &Source) -> bool {
        match self {
            Self::Jobs(jobs) => jobs.contains(&job),
            _ => self.includes_source(source),
        }
    }

    /// Whether the subject includes every count that `source` made, of any job.
    pub fn includes_source(&self, source: &Source) -> bool {
        match self {
            Self::Source {
                host,
                kernel,
                program_version,
            } => {
                host.as_ref().is_none_or(|host| *host == source.host)
                    && kernel
                        .as_ref()
                        .is_none_or(|kernel| *kernel == source.kernel)
                    && program_version
                        .as_ref()
                        .is_none_or(|version| *version == source.program_version)
            }
            Self::Name(name) => *name == source.worker,
            Self::Jobs(_) | Self::Miscount { .. } => false,
        }
    }

    /// Whether a doubt with this subject also covers counts that are made later. A doubt about a kernel,
    /// a version or a job does not, since a fixed program may keep its kernel's name and its version.
    pub fn covers_later_counts(&self) -> bool {
        matches!(self, Self::Source { host: Some(_), .. } | Self::Name(_))
    }
}

impl Policy {
    /// Sets the [derived](Marks::DERIVED) marks of a job's counts. Call this before
    /// [`Record::verdict`], and again whenever the record or the policy changes.
    pub fn mark(&self, plan_hash: u128, job: u64, record: &mut Record) {
        let is_sampled = self.audit > 0.0 && audit_draw(plan_hash, job) < self.audit;
        // The whole job stays audited, so that a host cannot escape by replacing its doubted first count.
        let tests_new_host = self.audit > 0.0
            && record
                .0
                .iter()
                .any(|count| count.marks.contains(Marks::FIRST));

        for count in &mut record.0 {
            let is_doubted = self.doubts_covering(job, count).next().is_some();
            let has_doubted_source = self
                .doubts_covering(job, count)
                .any(|subject| subject.includes_source(&count.source));
            let is_audited = tests_new_host || self.needs_audit(count.marks, is_sampled);

            count.marks.set(Marks::DOUBTED, is_doubted);
            count.marks.set(Marks::SOURCE_DOUBTED, has_doubted_source);
            count.marks.set(Marks::AUDITED, is_audited);
        }
    }

    /// The subjects of the open doubts that cover `count`. A count is exempt from the doubts that it
    /// lists as [`after`](JobCount::after).
    fn doubts_covering(&self, job: u64, count: &JobCount) -> impl Iterator<Item = &Subject> {
        self.open_doubts()
            .filter(|(id, _)| !count.after.contains(id))
            .map(|(_, subject)| subject)
            .filter(move |subject| subject.includes(job, &count.source))
    }

    /// Whether a count with these marks needs a second count. `is_sampled` says that its job is in the
    /// audit share.
    fn needs_audit(&self, marks: Marks, is_sampled: bool) -> bool {
        let audits_every_job = self.audit >= 1.0;
        let sample_applies = self.audits_old_counts || !marks.contains(Marks::OLD);
        let chosen_by_old_release = marks.contains(Marks::DUE);

        audits_every_job || (is_sampled && sample_applies) || chosen_by_old_release
    }
}

/// A pseudo-random number in `0.0..1.0`, which is the same for a job in every run of the plan. Audits
/// look for faulty machines and not for cheats, so a predictable choice does no harm.
fn audit_draw(plan_hash: u128, job: u64) -> f64 {
    let top_32_bits = hash_of(&plan_hash.to_be_bytes(), job.into()) >> 96;
    top_32_bits as f64 / 2f64.powi(32)
}

/// The result of the vote among a job's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Every count is doubted, so there are no votes.
    Doubted,
    /// The votes agree, but the job needs another count. Either it is audited, or these votes lost
    /// a conflict whose winners are now doubted.
    AuditDue,
    /// The votes differ, and no value has won.
    Conflict,
    /// There is one vote, and it is believed.
    Counted,
    /// The votes agree, but all come from one host. A host that is always wrong agrees with itself.
    SelfConfirmed,
    /// The votes differ and no majority wins, but a tie-break has repeated one of the leading values.
    TieBroken,
    /// At least two hosts agree. If votes differ, this value has the most hosts and a deciding count.
    Confirmed,
}

impl Standing {
    /// Whether a job with this standing has a believed value.
    pub fn is_believed(self) -> bool {
        !matches!(self, Self::Doubted | Self::AuditDue | Self::Conflict)
    }
}

/// What a job's counts amount to. [`Record::verdict`] computes it, and it is never stored.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    /// The result of the vote.
    pub standing: Standing,
    /// The count that represents the job in sums and in a ledger: the oldest vote for the believed
    /// value. With no believed value it is the oldest vote, and with no vote the oldest count.
    pub shown: &'a JobCount,
    pub(crate) record: &'a Record,
}

impl Record {
    /// Holds the vote among the counts, which must have been [marked](crate::Policy::mark).
    /// Returns `None` if the job has no count.
    pub fn verdict(&self) -> Option<Verdict<'_>> {
        let (standing, shown) = match self.votes().next() {
            None => (Standing::Doubted, self.0.first()?),
            Some(oldest) if self.votes().all(|vote| vote.tally == oldest.tally) => {
                (self.standing_of_unanimous_votes(oldest), oldest)
            }
            Some(oldest) => self
                .conflict_winner()
                .unwrap_or((Standing::Conflict, oldest)),
        };

        Some(Verdict {
            standing,
            shown,
            record: self,
        })
    }

    /// The counts that no doubt covers, the oldest first.
    pub fn votes(&self) -> impl Iterator<Item = &JobCount> + Clone {
        self.0
            .iter()
            .filter(|count| !count.marks.contains(Marks::DOUBTED))
    }

    /// The job's standing when every vote agrees with the `oldest`.
    fn standing_of_unanimous_votes(&self, oldest: &JobCount) -> Standing {
        if self.lost_to_doubted_counts(oldest.tally) {
            // Doubting the winners of a conflict must not make the loser's value believed.
            Standing::AuditDue
        } else if self.votes().any(|vote| vote.host() != oldest.host()) {
            Standing::Confirmed
        } else if self.votes().count() > 1 {
            Standing::SelfConfirmed
        } else if oldest.marks.contains(Marks::AUDITED) {
            Standing::AuditDue
        } else {
            Standing::Counted
        }
    }

    /// Whether a deciding count went against the unanimous `value`, and no deciding vote supports it.
    fn lost_to_doubted_counts(&self, value: Tally) -> bool {
        let is_against = |count: &JobCount| count.is_deciding() && count.tally != value;
        self.0.iter().any(is_against) && !self.has_deciding_vote(value)
    }

    /// When votes differ: the standing and the oldest vote of the winning value, if a value wins.
    fn conflict_winner(&self) -> Option<(Standing, &JobCount)> {
        let most_hosts = self.votes().map(|vote| self.hosts_for(vote.tally)).max()?;
        let leading = self
            .votes()
            .filter(|vote| self.hosts_for(vote.tally) == most_hosts);

        // Two hosts may share a fault, so a majority wins only if a deciding count has joined it.
        if most_hosts >= 2
            && let Some(winner) = first_if_unanimous(leading.clone())
            && self.has_deciding_vote(winner.tally)
        {
            return Some((Standing::Confirmed, winner));
        }

        let repeated = leading.filter(|vote| self.is_repeated_by_tie_break(vote.tally));
        let winner = first_if_unanimous(repeated)?;
        Some((Standing::TieBroken, winner))
    }

    fn votes_for(&self, value: Tally) -> impl Iterator<Item = &JobCount> {
        self.votes().filter(move |vote| vote.tally == value)
    }

    /// How many different hosts vote for `value`.
    fn hosts_for(&self, value: Tally) -> usize {
        let hosts: BTreeSet<&str> = self.votes_for(value).map(JobCount::host).collect();
        hosts.len()
    }

    fn has_deciding_vote(&self, value: Tally) -> bool {
        self.votes_for(value).any(JobCount::is_deciding)
    }

    fn is_repeated_by_tie_break(&self, value: Tally) -> bool {
        let is_tie_break = |vote: &JobCount| vote.marks.contains(Marks::TIE_BREAK);
        self.votes_for(value).any(is_tie_break) && self.votes_for(value).count() >= 2
    }

    /// Whether any counts differ, doubted or not. The next count is then [deciding](Marks::DECIDING).
    pub fn has_differing_counts(&self) -> bool {
        self.0.iter().any(|count| count.tally != self.0[0].tally)
    }

    /// Pardons each count of `host` that differs from the believed value.
    pub fn pardon(&mut self, host: &str) {
        let Some(believed) = self.verdict().and_then(Verdict::believed) else {
            return;
        };

        for count in &mut self.0 {
            if count.host() == host && count.tally != believed {
                count.marks.insert(Marks::PARDONED);
            }
        }
    }
}

/// The first of the votes, if they all have the same value.
fn first_if_unanimous<'a>(mut votes: impl Iterator<Item = &'a JobCount>) -> Option<&'a JobCount> {
    let first = votes.next()?;
    votes.all(|vote| vote.tally == first.tally).then_some(first)
}

/// The hosts that have a vote on a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Voters {
    /// The hosts' names.
    pub hosts: BTreeSet<String>,
    /// Whether the votes differ.
    pub differ: bool,
}

impl<'a> Verdict<'a> {
    /// The believed value, if the job has one.
    pub fn believed(self) -> Option<Tally> {
        self.standing.is_believed().then_some(self.shown.tally)
    }

    /// Every count that differs from the believed value, doubted or not. Empty if no value is believed.
    pub fn miscounts(self) -> impl Iterator<Item = &'a JobCount> {
        let believed = self.believed();
        let counts = self.record.counts().iter();
        counts.filter(move |count| believed.is_some_and(|value| value != count.tally))
    }

    /// The host behind the shown value, if no other host votes for that value. `None` too for a job
    /// that is doubted or in conflict.
    pub fn only_host(self) -> Option<&'a str> {
        if matches!(self.standing, Standing::Doubted | Standing::Conflict) {
            return None;
        }

        let host = self.shown.host();
        let mut agreeing = self.record.votes_for(self.shown.tally);
        agreeing.all(|vote| vote.host() == host).then_some(host)
    }

    /// The hosts that have a vote on the job, and whether they disagree.
    pub fn voters(self) -> Voters {
        let mut voters = Voters::default();
        for vote in self.record.votes() {
            voters.hosts.insert(vote.host().to_owned());
            voters.differ |= vote.tally != self.shown.tally;
        }
        voters
    }
}

/// Running sums over the verdicts of a run's jobs.
///
/// Start with [`new`](Self::new), and [`add`](Self::add) each counted job. To change a job's record,
/// [`remove`](Self::remove) the old verdict and add the new one. At any time,
/// [`suspects`](Self::suspects) and then [`total`](Self::total) say whether the run has a total.
///
/// A store holds this type, so a change to its fields is a new store format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The jobs that have a count.
    pub counted: u64,
    /// The number of counts, audits and recounts included.
    pub counts: u64,
    /// The processor time of all counts, in microseconds.
    pub micros: u128,
    /// The GPU time of all counts, in microseconds.
    pub gpu_micros: u128,
    /// The sum of each job's shown count.
    pub sum: u128,
    /// The sum of the shown balances in each class of jobs. Empty for a method that has no balance.
    pub balances: Vec<u64>,
    /// The jobs that are [`Standing::Doubted`].
    pub doubted: u64,
    /// The jobs that are [`Standing::AuditDue`].
    pub audits_due: u64,
    /// The jobs that are [`Standing::Conflict`].
    pub conflicts: u64,
    /// The jobs that are [`Standing::Confirmed`].
    pub confirmed: u64,
    /// The jobs that are [`Standing::SelfConfirmed`] or [`Standing::TieBroken`], grouped by their voters.
    pub decided_by_one_host: BTreeMap<Voters, u64>,
    /// The believed jobs that have a miscount.
    pub replaced: u64,
    /// The hosts that have a miscount. Miscounts that are pardoned, or whose source is already doubted,
    /// are left out.
    pub losers: BTreeMap<String, Losses>,
    /// Every host that has counted. There may be thousands, so a store keeps a row for each.
    #[serde(skip)]
    pub hosts: BTreeMap<String, HostSummary>,
}

/// The jobs in which a host's count differs from the believed value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    /// The number of jobs that the host has lost.
    pub jobs: u64,
    /// The lost jobs in which at least two hosts agree on the believed value.
    pub outvoted: u64,
    /// The lost jobs that were counted again because their class did not balance, each with that class.
    pub found_by_balance: BTreeMap<u64, u32>,
}

/// How far others have checked one host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostSummary {
    /// The jobs that the host has counted.
    pub jobs: u64,
    /// The host's jobs whose shown value no other host votes for.
    pub alone: u64,
    /// The host's jobs in which another host has a vote.
    pub checked: u64,
    /// The host's jobs in which its count differs from some vote and is not believed.
    pub differ: u64,
}

impl Summary {
    /// The hosts that have miscounted, in this run or in another.
    pub fn suspects(&self, policy: &Policy, plan_jobs: u64) -> BTreeSet<String> {
        let mut suspects: BTreeSet<String> = self.own_suspects(plan_jobs).cloned().collect();
        for (_, subject) in policy.open_doubts() {
            if let Subject::Miscount { host, .. } = subject {
                suspects.insert(host.clone());
            }
        }
        suspects
    }

    /// The hosts that are suspect because of a miscount in this run.
    pub fn own_suspects(&self, plan_jobs: u64) -> impl Iterator<Item = &String> {
        self.losers
            .iter()
            .filter(move |(_, losses)| !self.is_cleared_by_balance(losses, plan_jobs))
            .map(|(host, _)| host)
    }

    /// Whether the balance found a host's only miscount, and that class now sums to 0. Further
    /// miscounts would have shown in the balance too, so the host is not suspect.
    fn is_cleared_by_balance(&self, losses: &Losses, plan_jobs: u64) -> bool {
        let mut classes = losses.found_by_balance.values();
        losses.jobs == 1
            && self.counted == plan_jobs
            && classes.any(|&class| self.balances[class as usize] == 0)
    }

    /// How many jobs rest on this host alone.
    pub fn resting_on(&self, host: &str) -> u64 {
        self.hosts.get(host).map_or(0, |host| host.alone)
    }

    /// Whether exactly `jobs` jobs are counted, each has a believed value, and none rests on a suspect alone.
    pub fn believes(&self, jobs: u64, suspects: &BTreeSet<String>) -> bool {
        self.counted == jobs
            && self.doubted + self.audits_due + self.conflicts == 0
            && suspects.iter().all(|host| self.resting_on(host) == 0)
    }

    /// Whether every class of jobs sums to 0.
    pub fn is_balanced(&self) -> bool {
        self.balances.iter().all(|&sum| sum == 0)
    }

    /// The total of a plan of this many jobs, if the evidence gives one.
    pub fn total(&self, plan_jobs: u64, suspects: &BTreeSet<String>) -> Option<u128> {
        (self.believes(plan_jobs, suspects) && self.is_balanced()).then_some(self.sum)
    }
}
