//! The jobs of a run that have been issued and still need something, indexed so that no request
//! has to look through them all.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::ids::{JobId, LeaseId, RunKey, WorkerId};
use super::rows::{Rows, Scan};
use super::stored::{Author, Lease, Need, OpenBlock, OpenJob, Table};
use crate::Error;

/// A job is flagged once this many of its leases have lapsed.
pub const FLAGGED_LAPSES: u32 = 3;

/// Queues of jobs, each sorted by a time such as the start of the lease. Jobs that need a second count
/// have a queue for each author of the first, so that a worker can skip its own without reading them.
#[derive(Default)]
pub struct JobQueues(BTreeMap<Option<Author>, BTreeSet<(Duration, JobId)>>);

impl JobQueues {
    /// The jobs whose time is no later than `until`, of the authors that `suits` accepts.
    pub fn due(&self, until: Duration, suits: impl Fn(&Author) -> bool) -> impl Iterator<Item = JobId> {
        let lines = self.0.iter().filter(move |(author, _)| author.as_ref().is_none_or(&suits));
        lines.flat_map(move |(_, line)| line.range(..=(until, JobId(u64::MAX))).map(|&(_, job)| job))
    }
}

#[derive(Default)]
pub struct OpenJobs {
    jobs: BTreeMap<JobId, OpenJob>,
    /// Those without a lease, by the time from which they may have one.
    pub free: JobQueues,
    /// Those that may get a copy, by the time at which they were leased.
    pub single: JobQueues,
    pub held: BTreeMap<WorkerId, BTreeSet<JobId>>,
    pub audits: BTreeSet<JobId>,
    pub rechecks: BTreeSet<JobId>,
    pub conflicts: BTreeSet<JobId>,
    pub flagged: BTreeSet<JobId>,
    /// The blocks that have changed. Neighbouring jobs are leased together, so they share a row.
    pub unsaved: BTreeSet<u64>,
}

impl OpenJobs {
    pub fn load(rows: &Rows, run: RunKey) -> Result<Self, Error> {
        let mut open = Self::default();
        let mut scan = Scan::new(&rows.store, Table::Open.of_run(run));
        while let Some((_, block)) = scan.next::<OpenBlock>()? {
            block.into_iter().for_each(|(id, job)| open.insert(id, job));
        }
        open.unsaved.clear();
        Ok(open)
    }

    pub fn save(&mut self, rows: &mut Rows, run: RunKey) {
        for number in std::mem::take(&mut self.unsaved) {
            let key = Table::Open.of_run(run).number(number);
            let block: Vec<_> =
                self.jobs.range(JobId::in_block(number, 0)..JobId::in_block(number + 1, 0)).collect();
            if block.is_empty() { rows.remove(key) } else { rows.put(key, &block) }
        }
    }

    pub fn jobs(&self) -> &BTreeMap<JobId, OpenJob> {
        &self.jobs
    }

    /// A lease, for the sake of `renewed` and `steps`, which no index depends on.
    pub fn lease_mut(&mut self, job: JobId, lease: LeaseId) -> Option<&mut Lease> {
        self.jobs.get_mut(&job)?.leases.iter_mut().find(|held| held.id == lease)
    }

    pub fn insert(&mut self, id: JobId, job: OpenJob) {
        self.index(id, &job, true);
        self.jobs.insert(id, job);
    }

    pub fn remove(&mut self, id: JobId) -> Option<OpenJob> {
        let job = self.jobs.remove(&id)?;
        self.index(id, &job, false);
        Some(job)
    }

    fn index(&mut self, id: JobId, job: &OpenJob, present: bool) {
        self.unsaved.insert(id.block());
        let flagged = job.lapses >= FLAGGED_LAPSES;
        if flagged {
            set(&mut self.flagged, id, present);
        }
        let author = match &job.need {
            Need::Count => None,
            Need::Audit(author) => {
                set(&mut self.audits, id, present);
                Some(author)
            }
            Need::Recheck(author) => {
                set(&mut self.rechecks, id, present);
                Some(author)
            }
            Need::Referee => return set(&mut self.conflicts, id, present),
        };
        // A second count that the other workers keep dropping may go to anyone.
        let author = author.filter(|_| !flagged).cloned();
        match job.leases[..] {
            [] => set_within(&mut self.free.0, author, (job.not_before, id), present),
            [lease] if !flagged => set_within(&mut self.single.0, author, (lease.granted, id), present),
            _ => {}
        }
        for lease in &job.leases {
            set_within(&mut self.held, lease.worker, id, present);
        }
    }
}

fn set<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    if present {
        set.insert(item)
    } else {
        set.remove(&item)
    };
}

/// Adds an item to one of the sets or removes it, and keeps no empty set.
pub fn set_within<K: Ord, T: Ord>(sets: &mut BTreeMap<K, BTreeSet<T>>, key: K, item: T, present: bool) {
    if present {
        sets.entry(key).or_default().insert(item);
    } else if sets.get_mut(&key).is_some_and(|set| set.remove(&item) && set.is_empty()) {
        sets.remove(&key);
    }
}
