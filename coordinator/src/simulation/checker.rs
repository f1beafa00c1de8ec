//! The invariants. The checker knows what each machine has counted and been told, and holds the status
//! and the ledgers to that and to the rules of `docs/reliability.md`. It shares no code with the queue.

use std::collections::{BTreeMap, BTreeSet};

use nqueens_proto::status::{self, RunState, Status};
use nqueens_proto::v1;
use nqueens_search::{Method, Tally};

use super::boards::Known;
use super::machine::{OLD_NAME, WRONG_HOST};
use crate::ledger::Record;
use crate::queue::Queue;
use crate::{RunHeader, Source};

/// It joins last, when nothing fails any more. No rule excuses it from an audit.
pub const LAST_HOST: &str = "last";

pub const STORE_FAULT: &str = "a fault of the store";
pub const RESTART_IN_LONG_REVIEW: &str = "a restart during the review of a long run";
const CANCELLED: &str = "a cancelled run";
const SHUT_OUT: &str = "a name that is shut out";
const RECOUNT: &str = "a recount";
const STORE_LOST: &str = "a lost store";
const IMPORT_OF_SHUT_OUT: &str = "an imported count by a name that is shut out";
const WRONG_HOST_ALONE: &str = "a total that the wrong host alone has confirmed";
const MENDED_BY_BALANCE: &str = "a miscount that the balance has found";
const NEVER_BALANCES: &str = "a run that never balances";

/// What the fixed seeds must meet between them, or else they prove less than they seem to.
pub const SITUATIONS: [&str; 10] = [
    STORE_FAULT,
    RESTART_IN_LONG_REVIEW,
    CANCELLED,
    SHUT_OUT,
    RECOUNT,
    STORE_LOST,
    IMPORT_OF_SHUT_OUT,
    WRONG_HOST_ALONE,
    MENDED_BY_BALANCE,
    NEVER_BALANCES,
];

pub fn referee() -> Source {
    let name = || "referee".to_owned();
    Source { worker: name(), host: name(), kernel: name(), program_version: name() }
}

/// Orders deliveries and doubts.
type Moment = u64;

/// One time that a machine has really counted a job.
#[derive(Clone, PartialEq)]
struct Counting {
    name: String,
    host: String,
    tally: Tally,
    /// When it last reached the coordinator.
    delivered: Option<Moment>,
}

#[derive(Clone, Default, PartialEq)]
struct Job {
    countings: Vec<Counting>,
    acknowledged: bool,
}

#[derive(Default, PartialEq)]
struct Run {
    jobs: Vec<Job>,
    is_cancelled: bool,
    is_imported: bool,
}

/// No total may rest on what a name or host delivered before this.
#[derive(PartialEq)]
pub struct Doubt {
    name_or_host: String,
    /// By default, every run.
    run: Option<String>,
    since: Moment,
}

#[derive(Default, PartialEq)]
pub struct Checker {
    runs: BTreeMap<String, Run>,
    now: Moment,
    last_check: Moment,
    doubts: Vec<Doubt>,
    shut_out: Vec<String>,
    /// The names that have miscounted, and the hosts whose recount was asked for. Their results may go.
    suspects: BTreeSet<String>,
    /// When the store was last lost. What was promised before went with it.
    store_lost_at: Moment,
    pub last_host_has_come: bool,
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

    fn job(&mut self, run: &str, job: u64) -> &mut Job {
        &mut self.runs.get_mut(run).unwrap().jobs[job as usize]
    }

    pub fn started(&mut self, run: &str) {
        let jobs = vec![Job::default(); Known::of_run(run).tallies.len()];
        self.runs.insert(run.into(), Run { jobs, ..Run::default() });
    }

    pub fn offered(&mut self, worker: &v1::Worker, offer: &v1::LeaseJobsResponse) {
        self.last_host_has_come |= worker.host == LAST_HOST;
        let is_stars = offer.plan.as_ref().is_some_and(|plan| plan.method == Method::Stars.name());
        assert!(!is_stars || worker.name != OLD_NAME, "a worker is leased a method that it lacks");
    }

    pub fn counted(&mut self, run: &str, job: u64, (name, host): (&str, &str), tally: Tally) {
        if tally != Known::of_run(run).tallies[job as usize] {
            self.suspects.insert(name.into());
        }
        self.job(run, job).countings.push(Counting {
            name: name.into(),
            host: host.into(),
            tally,
            delivered: None,
        });
    }

    pub fn delivered(&mut self, run: &str, job: u64, name: &str) {
        let now = self.moment();
        let countings = self.job(run, job).countings.iter_mut();
        countings
            .filter(|counting| counting.name == name)
            .for_each(|counting| counting.delivered = Some(now));
    }

    pub fn acknowledged(&mut self, run: &str, job: u64, asked: Moment) {
        self.job(run, job).acknowledged |= asked > self.store_lost_at;
    }

    pub fn cancelled(&mut self, run: &str, asked: Moment) {
        self.runs.get_mut(run).unwrap().is_cancelled |= asked > self.store_lost_at;
        self.meet(true, CANCELLED);
    }

    /// A recount is asked for. Give the result to [`doubt`](Self::doubt) if it is granted.
    pub fn suspect_host(&mut self, run: &str, host: &str) -> Doubt {
        self.suspects.insert(host.into());
        Doubt { name_or_host: host.into(), run: Some(run.into()), since: self.moment() }
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        self.meet(true, RECOUNT);
        self.doubts.push(doubt);
    }

    pub fn store_is_lost(&mut self) {
        self.meet(true, STORE_LOST);
        self.store_lost_at = self.moment();
        for run in self.runs.values_mut() {
            run.is_cancelled = false;
            run.jobs.iter_mut().for_each(|job| job.acknowledged = false);
        }
    }

    pub fn imported(&mut self, header: &RunHeader, records: &[(u64, Record)]) {
        self.runs.get_mut(&header.id).unwrap().is_imported = true;
        self.suspects.extend(header.shut_out.iter().cloned());
        for (job, record) in records {
            let rival = record.rival.as_ref().map(|(_, by)| by);
            for by in [&record.source].into_iter().chain(&record.confirmed_by).chain(rival) {
                self.delivered(&header.id, *job, &by.worker);
                self.meet(header.shut_out.contains(&by.worker), IMPORT_OF_SHUT_OUT);
            }
            self.job(&header.id, *job).acknowledged = true;
        }
    }
}

/// What it holds, whenever the queue has no uncommitted write.
impl Checker {
    pub fn check(&mut self, queue: &Queue) -> Status {
        let status: Status = queue.status().into();
        assert_eq!(status.runs.len(), self.runs.len(), "a run is lost");
        for name in status.shut_out.iter().filter(|name| !self.shut_out.contains(name)) {
            assert!(self.suspects.contains(name), "{name} is shut out, and has never miscounted");
            self.doubts.push(Doubt { name_or_host: name.clone(), run: None, since: self.last_check });
        }
        self.meet(!status.shut_out.is_empty(), SHUT_OUT);
        (self.shut_out, self.last_check) = (status.shut_out.clone(), self.moment());

        for run in &status.runs {
            if self.runs[&run.id].is_cancelled {
                assert_eq!((run.state, run.total), (RunState::Cancelled, None), "a cancellation is lost");
            }
            let Some((_, entries)) = queue.entries(&run.id).unwrap() else {
                assert_eq!(run.total, None, "a total is shown during a review");
                continue;
            };
            let ledger: BTreeMap<_, _> = entries.records().map(Result::unwrap).collect();
            self.check_ledger(run, &ledger);
            if run.total.is_some() {
                ledger.iter().for_each(|(&job, record)| self.check_basis(run, job, record));
                self.check_total(run, &ledger);
            } else if run.state == RunState::Failed {
                let is_sound = ledger.values().all(|record| record.source.host != WRONG_HOST);
                assert!(!is_sound, "{} has failed, though a second count would have mended it", run.id);
                self.meet(true, NEVER_BALANCES);
            }
        }
        status
    }

    /// Each job counts once, nothing acknowledged is lost, and nothing is made up.
    fn check_ledger(&self, run: &status::Run, ledger: &BTreeMap<u64, Record>) {
        let sum: u128 = ledger.values().map(|record| record.tally.count).sum();
        assert_eq!((run.solutions.0, run.jobs.done), (sum, ledger.len() as u64), "a job is not counted once");
        for (id, job) in (0..).zip(&self.runs[&run.id].jobs) {
            let Some(record) = ledger.get(&id) else {
                let is_suspect =
                    |it: &Counting| self.suspects.contains(&it.name) || self.suspects.contains(&it.host);
                assert!(
                    !job.acknowledged || job.countings.iter().any(is_suspect),
                    "job {id} of {} is lost",
                    run.id
                );
                continue;
            };
            for by in workers(record) {
                let named = workers(record).filter(|other| other.worker == by.worker).count();
                let made = job.countings_by(by, record.tally).count();
                assert!(
                    named <= made,
                    "job {id} of {} rests on a count that nobody made: {record:?}",
                    run.id
                );
            }
        }
    }

    /// No rule doubts this part of a total.
    fn check_basis(&self, run: &status::Run, id: u64, record: &Record) {
        let fail = |why| panic!("the total of {} rests on job {id}, {why}: {record:?}", run.id);
        if record.rival.is_some() || record.audit_due {
            fail("which waits for another count");
        }
        if run.audits.share == 1.0 && record.confirmed_by.is_none() && !is_referee(&record.source) {
            fail("which was never audited");
        }
        if self.last_host_has_come && is_self_confirmed(record) && record.source.host != LAST_HOST {
            fail("which no other host has confirmed, though there is one");
        }
        let job = &self.runs[&run.id].jobs[id as usize];
        for by in workers(record) {
            let delivered =
                job.countings_by(by, record.tally).filter_map(|counting| counting.delivered).max();
            let strikes = |doubt: &Doubt| {
                [&by.worker, &by.host].contains(&&doubt.name_or_host)
                    && doubt.run.as_ref().is_none_or(|doubted| *doubted == run.id)
                    && doubt.since > self.store_lost_at
                    && Some(doubt.since) > delivered
            };
            if self.shut_out.contains(&by.worker) || self.doubts.iter().any(strikes) {
                fail("which should have been struck");
            }
        }
    }

    /// Where the rules promise an exact total, it is.
    fn check_total(&mut self, run: &status::Run, ledger: &BTreeMap<u64, Record>) {
        assert_eq!((run.total, run.jobs.done), (Some(run.solutions), run.jobs.total));
        let says =
            |text| run.checks.iter().any(|check| check.name.contains(text) || check.detail.contains(text));
        assert!(
            says("second host") || !ledger.values().any(is_self_confirmed),
            "self-confirmation goes unsaid"
        );
        self.meet(says("was replaced"), MENDED_BY_BALANCE);

        let known = Known::of_run(&run.id);
        let is_wrong = |&(&job, record): &(&u64, &Record)| record.tally != known.tallies[job as usize];
        for (job, record) in ledger.iter().filter(is_wrong) {
            let is_alone = is_self_confirmed(record) && record.source.host == WRONG_HOST;
            self.meet(is_alone, WRONG_HOST_ALONE);
            let has_balance = record.tally.balance.is_some();
            // The first count of each name is audited, and that exposes a host that is always wrong.
            let is_exposed = record.source.host == WRONG_HOST
                && run.audits.share > 0.0
                && self.last_host_has_come
                && !self.runs[&run.id].is_imported;
            let has_escaped = !has_balance && !is_exposed && (is_alone || record.confirmed_by.is_none());
            assert!(has_escaped, "the total of {} rests on a wrong count of job {job}: {record:?}", run.id);
        }
    }
}

impl Job {
    fn countings_by(&self, by: &Source, tally: Tally) -> impl Iterator<Item = &Counting> {
        self.countings.iter().filter(move |counting| counting.name == by.worker && counting.tally == tally)
    }
}

fn is_referee(source: &Source) -> bool {
    source.worker == "referee"
}

/// The workers who stand behind a record's count.
fn workers(record: &Record) -> impl Iterator<Item = &Source> {
    [&record.source].into_iter().chain(&record.confirmed_by).filter(|source| !is_referee(source))
}

fn is_self_confirmed(record: &Record) -> bool {
    record.confirmed_by.as_ref().is_some_and(|by| by.host == record.source.host && !is_referee(by))
}
