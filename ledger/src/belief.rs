//! Which counts are believed, and whether a run has a total.
//!
//! These are pure functions of the evidence. They depend neither on its order nor on who is connected.
//! The queue, `import`, `merge` and `verify` all ask them, in three steps:
//!
//! 1. [`Policy::mark`] notes which of a job's counts are doubted, and whether the job is audited.
//! 2. [`Record::verdict`] lets the other counts vote.
//! 3. A [`Summary`] adds the verdicts up. It names the hosts that are suspect, and says if the sum stands.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_search::Tally;
use serde::{Deserialize, Serialize};

use crate::cell::hash_of;
use crate::evidence::{JobCount, Marks, Policy, Record, Source, Subject};

impl Subject {
    /// Whether it is about a count of this job from this source.
    pub fn includes(&self, job: u64, source: &Source) -> bool {
        match self {
            Self::Jobs(jobs) => jobs.contains(&job),
            _ => self.includes_source(source),
        }
    }

    /// Whether it is about every count from this source.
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

    /// Whether it covers later counts too. A doubt about a kernel, a version or a job does not, since a
    /// mended program may keep its kernel's name and its version.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Source { host: Some(_), .. } | Self::Name(_))
    }
}

impl Policy {
    /// Sets the [derived](Marks::DERIVED) marks of a job's counts. `plan` is the plan's hash.
    pub fn mark(&self, plan: u128, job: u64, record: &mut Record) {
        let is_drawn = self.audit > 0.0 && draw(plan, job) < self.audit;
        for count in &mut record.0 {
            let is_doubted = self.doubts_over(job, count).next().is_some();
            let has_doubted_source = self
                .doubts_over(job, count)
                .any(|about| about.includes_source(&count.source));
            count.marks.set(Marks::DOUBTED, is_doubted);
            count.marks.set(Marks::SOURCE_DOUBTED, has_doubted_source);
            count
                .marks
                .set(Marks::AUDITED, self.audits(count.marks, is_drawn));
        }
    }

    /// What each doubt that covers this count is about.
    fn doubts_over(&self, job: u64, count: &JobCount) -> impl Iterator<Item = &Subject> {
        let earlier = self
            .open_doubts()
            .filter(|(id, _)| !count.after.contains(id));
        earlier
            .map(|(_, about)| about)
            .filter(move |about| about.includes(job, &count.source))
    }

    fn audits(&self, marks: Marks, is_drawn: bool) -> bool {
        let follows_draw = self.audits_old_counts || !marks.contains(Marks::OLD);
        self.audit >= 1.0
            || is_drawn && follows_draw
            || self.audit > 0.0 && marks.contains(Marks::FIRST)
            || marks.contains(Marks::DUE)
    }
}

/// A number from 0 up to 1 that is the same for a job everywhere. Audits are against faulty machines, so it
/// does no harm that the choice can be foreseen.
fn draw(plan: u128, job: u64) -> f64 {
    (hash_of(&plan.to_be_bytes(), job.into()) >> 96) as f64 / 2f64.powi(32)
}

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A doubt covers every count.
    Doubted,
    /// Its counts agree, but it waits for another: it is audited, or they had lost before a doubt.
    AuditDue,
    /// Its counts differ, and no value has won.
    Conflict,
    /// Its one count is believed.
    Counted,
    /// One host has counted the same twice. A host that is always wrong agrees with itself.
    SelfConfirmed,
    /// No value has the most hosts, but a coordinator's tie-break has repeated one.
    TieBroken,
    /// At least two hosts agree. If counts differ, this value has the most hosts and a deciding count.
    Confirmed,
}

impl Standing {
    /// Whether a value is believed.
    pub fn is_believed(self) -> bool {
        !matches!(self, Self::Doubted | Self::AuditDue | Self::Conflict)
    }
}

/// What a job's counts amount to.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    /// Where the job stands.
    pub standing: Standing,
    /// The oldest count of the believed value. If none is believed, the oldest that votes, or else the oldest.
    pub shown: &'a JobCount,
    record: &'a Record,
}

impl Record {
    /// `None` if the job has no count. The record must have been [marked](Policy::mark).
    pub fn verdict(&self) -> Option<Verdict<'_>> {
        let (standing, shown) = match self.votes().next() {
            None => (Standing::Doubted, self.0.first()?),
            Some(first) if of_one_value(self.votes()).is_some() => {
                (self.standing_in_agreement(first), first)
            }
            Some(first) => self.winner().unwrap_or((Standing::Conflict, first)),
        };
        Some(Verdict {
            standing,
            shown,
            record: self,
        })
    }

    /// Where the job stands if all votes are the same as the `first`.
    fn standing_in_agreement(&self, first: &JobCount) -> Standing {
        // A doubt about the winners of a conflict must not make the loser's value believed.
        let has_lost = !self.votes().any(JobCount::is_deciding)
            && self
                .0
                .iter()
                .any(|count| count.is_deciding() && count.tally != first.tally);
        if has_lost {
            Standing::AuditDue
        } else if self.votes().any(|count| count.host() != first.host()) {
            Standing::Confirmed
        } else if self.votes().count() > 1 {
            Standing::SelfConfirmed
        } else if first.marks.contains(Marks::AUDITED) {
            Standing::AuditDue
        } else {
            Standing::Counted
        }
    }

    /// The oldest count of the value that wins among votes that differ, if one does.
    fn winner(&self) -> Option<(Standing, &JobCount)> {
        let most_hosts = self
            .votes()
            .map(|count| self.hosts_for(count.tally))
            .max()?;
        let leading = self
            .votes()
            .filter(|count| self.hosts_for(count.tally) == most_hosts);
        // Two hosts may share a fault, so a majority wins only if a deciding count has joined it.
        let majority =
            of_one_value(leading.clone()).filter(|count| self.has_deciding_count(count.tally));
        if let Some(winner) = majority.filter(|_| most_hosts >= 2) {
            return Some((Standing::Confirmed, winner));
        }
        let repeated =
            of_one_value(leading.filter(|count| self.has_tie_break_that_repeats(count.tally)));
        repeated.map(|winner| (Standing::TieBroken, winner))
    }

    /// The counts that no doubt covers.
    pub fn votes(&self) -> impl Iterator<Item = &JobCount> + Clone {
        self.0
            .iter()
            .filter(|count| !count.marks.contains(Marks::DOUBTED))
    }

    /// How many hosts vote for this value.
    fn hosts_for(&self, tally: Tally) -> usize {
        BTreeSet::from_iter(
            self.votes()
                .filter(|count| count.tally == tally)
                .map(JobCount::host),
        )
        .len()
    }

    /// Whether it has different values, so that a further count is [deciding](Marks::DECIDING).
    pub fn has_differing_counts(&self) -> bool {
        self.0.iter().any(|count| count.tally != self.0[0].tally)
    }

    fn has_deciding_count(&self, tally: Tally) -> bool {
        self.votes()
            .any(|count| count.tally == tally && count.is_deciding())
    }

    fn has_tie_break_that_repeats(&self, tally: Tally) -> bool {
        let mut agreeing = self.votes().filter(|count| count.tally == tally);
        agreeing.clone().count() >= 2
            && agreeing.any(|count| count.marks.contains(Marks::TIE_BREAK))
    }

    /// Pardons each count of this host that differs from the believed value.
    pub fn pardon(&mut self, host: &str) {
        let Some(believed) = self.verdict().and_then(Verdict::believed) else {
            return;
        };
        for count in self
            .0
            .iter_mut()
            .filter(|count| count.host() == host && count.tally != believed)
        {
            count.marks.insert(Marks::PARDONED);
        }
    }
}

/// The first of these counts, if they all have one value.
fn of_one_value<'a>(mut counts: impl Iterator<Item = &'a JobCount>) -> Option<&'a JobCount> {
    let first = counts.next()?;
    counts
        .all(|count| count.tally == first.tally)
        .then_some(first)
}

/// The hosts whose counts of a job vote.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Voters {
    /// Their names.
    pub hosts: BTreeSet<String>,
    /// Whether their counts differ.
    pub differ: bool,
}

impl<'a> Verdict<'a> {
    /// The value that is believed, if one is.
    pub fn believed(self) -> Option<Tally> {
        self.standing.is_believed().then_some(self.shown.tally)
    }

    /// Every count that differs from the believed value, doubted or not.
    pub fn miscounts(self) -> impl Iterator<Item = &'a JobCount> {
        self.record
            .0
            .iter()
            .filter(move |count| self.believed().is_some_and(|tally| tally != count.tally))
    }

    /// The host on which the shown value rests, if it rests on only one.
    pub fn only_host(self) -> Option<&'a str> {
        let host = self.shown.host();
        let mut agreeing = self
            .record
            .votes()
            .filter(|count| count.tally == self.shown.tally);
        let has_value = !matches!(self.standing, Standing::Doubted | Standing::Conflict);
        (has_value && agreeing.all(|count| count.host() == host)).then_some(host)
    }

    /// The hosts that have had their say.
    pub fn voters(self) -> Voters {
        Voters {
            hosts: self
                .record
                .votes()
                .map(|count| count.host().to_owned())
                .collect(),
            differ: self
                .record
                .votes()
                .any(|count| count.tally != self.shown.tally),
        }
    }

    /// Whether it has been counted again, but one host's word has decided it.
    pub fn is_on_one_word(self) -> bool {
        matches!(self.standing, Standing::SelfConfirmed | Standing::TieBroken)
    }
}

/// The sum of a run's verdicts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The jobs that have a count.
    pub counted: u64,
    /// The counts of all jobs.
    pub counts: u64,
    /// The processor time that they took.
    pub micros: u128,
    /// The time that they took on GPUs.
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
    /// The jobs that are [on one host's word](Verdict::is_on_one_word), by who has counted them.
    pub on_one_word: BTreeMap<Voters, u64>,
    /// The believed jobs that have a miscount.
    pub replaced: u64,
    /// The hosts that have a miscount, unless it is pardoned or its source is doubted already.
    pub losers: BTreeMap<String, Losses>,
    /// Every host that has counted. There may be thousands, so a store keeps a row for each.
    #[serde(skip)]
    pub hosts: BTreeMap<String, HostSummary>,
}

/// The jobs in which one host's count has lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    /// How many there are.
    pub jobs: u64,
    /// Those that it lost to two hosts, and not only to one host's word.
    pub outvoted: u64,
    /// Those that the balance led to, each with its class.
    pub found_by_balance: BTreeMap<u64, u32>,
}

/// How far others have checked one host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostSummary {
    /// The jobs that it has counted.
    pub jobs: u64,
    /// Those that rest on it alone.
    pub alone: u64,
    /// Those in which another host's count votes.
    pub checked: u64,
    /// Those in which its count differs from a count that votes, and has not won.
    pub differ: u64,
}

impl Summary {
    /// The summary of no jobs, for a plan with this many balance classes.
    pub fn new(classes: u32) -> Self {
        Self {
            balances: vec![0; classes as usize],
            ..Self::default()
        }
    }

    /// The suspect hosts: those that have lost here, and those that have miscounted in another run.
    pub fn suspects(&self, policy: &Policy, plan_jobs: u64) -> BTreeSet<String> {
        let elsewhere = policy.open_doubts().filter_map(|(_, about)| match about {
            Subject::Miscount { host, .. } => Some(host),
            _ => None,
        });
        self.own_suspects(plan_jobs)
            .chain(elsewhere)
            .cloned()
            .collect()
    }

    /// The hosts that have lost in this run. One miscount is excused if the balance found it, and its class
    /// balances without it: the balance then vouches for the host's other counts.
    pub fn own_suspects(&self, plan_jobs: u64) -> impl Iterator<Item = &String> {
        let is_mended =
            move |&class: &u32| self.counted == plan_jobs && self.balances[class as usize] == 0;
        let is_excused =
            move |lost: &Losses| lost.jobs == 1 && lost.found_by_balance.values().any(is_mended);
        self.losers
            .iter()
            .filter(move |(_, lost)| !is_excused(lost))
            .map(|(host, _)| host)
    }

    /// How many jobs rest on this host alone.
    pub fn resting_on(&self, host: &str) -> u64 {
        self.hosts.get(host).map_or(0, |host| host.alone)
    }

    /// Whether this many jobs have a believed value, and none of them rests on a suspect alone.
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

    /// Takes in a job of this balance class.
    pub fn add(&mut self, job: u64, class: Option<u32>, verdict: Verdict) {
        self.change(job, class, verdict, 1);
    }

    /// Undoes [`add`](Self::add), before a job's record changes.
    pub fn remove(&mut self, job: u64, class: Option<u32>, verdict: Verdict) {
        self.change(job, class, verdict, -1);
    }

    fn change(&mut self, job: u64, class: Option<u32>, verdict: Verdict, sign: i64) {
        let Verdict {
            standing,
            shown,
            record,
        } = verdict;
        step(&mut self.counted, sign, true);
        for count in &record.0 {
            step(&mut self.counts, sign, true);
            let micros = if count.source.is_gpu() {
                &mut self.gpu_micros
            } else {
                &mut self.micros
            };
            *micros = micros.wrapping_add(u128::from(count.micros).wrapping_mul(sign as u128));
        }
        self.sum = self
            .sum
            .wrapping_add(shown.tally.count.wrapping_mul(sign as u128));
        if let Some((class, balance)) = class.zip(shown.tally.balance) {
            let sum = &mut self.balances[class as usize];
            *sum = sum.wrapping_add(balance.wrapping_mul(sign as u64));
        }
        step(&mut self.doubted, sign, standing == Standing::Doubted);
        step(&mut self.audits_due, sign, standing == Standing::AuditDue);
        step(&mut self.conflicts, sign, standing == Standing::Conflict);
        step(&mut self.confirmed, sign, standing == Standing::Confirmed);
        step(
            &mut self.replaced,
            sign,
            verdict.miscounts().next().is_some(),
        );
        if verdict.is_on_one_word() {
            let jobs = self.on_one_word.entry(verdict.voters()).or_default();
            step(jobs, sign, true);
            if *jobs == 0 {
                self.on_one_word.remove(&verdict.voters());
            }
        }
        for host in BTreeSet::from_iter(record.0.iter().map(JobCount::host)) {
            self.change_host(host, verdict, sign);
            self.change_losses(host, job, class, verdict, sign);
        }
    }

    fn change_host(&mut self, host: &str, verdict: Verdict, sign: i64) {
        let record = verdict.record;
        let mut own = record.0.iter().filter(|count| count.host() == host);
        let differs = own.any(|own| {
            verdict.believed() != Some(own.tally)
                && record.votes().any(|other| other.tally != own.tally)
        });
        let figures = self.hosts.entry(host.to_owned()).or_default();
        step(&mut figures.jobs, sign, true);
        step(&mut figures.alone, sign, verdict.only_host() == Some(host));
        step(
            &mut figures.checked,
            sign,
            record.votes().any(|count| count.host() != host),
        );
        step(&mut figures.differ, sign, differs);
    }

    fn change_losses(
        &mut self,
        host: &str,
        job: u64,
        class: Option<u32>,
        verdict: Verdict,
        sign: i64,
    ) {
        let is_covered = |count: &JobCount| {
            count
                .marks
                .intersects(Marks::SOURCE_DOUBTED | Marks::PARDONED)
        };
        let Some(lost) = verdict
            .miscounts()
            .find(|count| count.host() == host && !is_covered(count))
        else {
            return;
        };
        let losses = self.losers.entry(host.to_owned()).or_default();
        step(&mut losses.jobs, sign, true);
        step(
            &mut losses.outvoted,
            sign,
            verdict.standing == Standing::Confirmed,
        );
        let was_sought = verdict
            .record
            .votes()
            .any(|count| count.marks.contains(Marks::FOR_BALANCE));
        let upsets_balance = lost.tally.balance != verdict.shown.tally.balance;
        match class.filter(|_| was_sought && upsets_balance && sign > 0) {
            Some(class) => losses.found_by_balance.insert(job, class),
            None => losses.found_by_balance.remove(&job),
        };
        if losses.jobs == 0 {
            self.losers.remove(host);
        }
    }
}

fn step(figure: &mut u64, sign: i64, applies: bool) {
    if applies {
        *figure = figure.wrapping_add_signed(sign);
    }
}
