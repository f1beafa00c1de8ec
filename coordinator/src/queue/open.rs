//! The jobs of a run that have been issued and still need a count, indexed so that no request
//! has to look through them all.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::error::Error;
use crate::store::ids::{JobId, LeaseId, RunKey, WorkerId};
use crate::store::rows::{Rows, Scan};
use crate::store::stored::{Lease, Need, OpenJob, OpenPage, Reason, Table};

/// A job is flagged once this many of its leases have lapsed.
pub const FLAGGED_LAPSES: u32 = 3;

/// A queue of jobs for each need, so that a worker can skip a whole queue that it may not take
/// from. Each queue is sorted by a time, such as the start of the lease.
#[derive(Default)]
pub struct JobQueues(BTreeMap<Need, BTreeSet<(Duration, JobId)>>);

impl JobQueues {
    /// The jobs whose time is no later than `until`, from the queues whose need `suits` accepts.
    pub fn due(
        &self,
        until: Duration,
        suits: impl Fn(&Need) -> bool,
    ) -> impl Iterator<Item = JobId> {
        let queues = self.0.iter().filter(move |(need, _)| suits(need));
        queues.flat_map(move |(_, queue)| {
            queue
                .range(..=(until, JobId(u64::MAX)))
                .map(|&(_, job)| job)
        })
    }
}

/// A run's open jobs, and indexes into them. To change a job, [`remove`](Self::remove) it and
/// [`insert`](Self::insert) it again, which keeps the indexes right.
#[derive(Default)]
pub struct OpenJobs {
    jobs: BTreeMap<JobId, OpenJob>,
    /// The jobs without a lease, by the earliest time at which they may be leased.
    pub free: JobQueues,
    /// The jobs that a second worker may take if they are slow: they have one lease, and are not
    /// flagged. Sorted by the start of that lease.
    pub copyable: JobQueues,
    /// The jobs that each worker has leased.
    pub held: BTreeMap<WorkerId, BTreeSet<JobId>>,
    /// The jobs that have a count and need an extra one.
    pub by_need: BTreeMap<Need, BTreeSet<JobId>>,
    /// The number of jobs in `by_need`.
    pub extra_counts: usize,
    /// The jobs that have lapsed at least [`FLAGGED_LAPSES`] times.
    pub flagged: BTreeSet<JobId>,
    /// The pages that have changed. Neighbouring jobs are leased together, so they share a row.
    pub unsaved: BTreeSet<u64>,
}

impl OpenJobs {
    pub fn load(rows: &Rows, run: RunKey) -> Result<Self, Error> {
        let mut open = Self::default();
        let mut scan = Scan::new(&rows.store, Table::Open.of_run(run));
        while let Some((_, page)) = scan.next::<OpenPage>()? {
            for (id, job) in page {
                open.insert(id, job);
            }
        }

        open.unsaved.clear();
        Ok(open)
    }

    pub fn save(&mut self, rows: &mut Rows, run: RunKey) {
        for number in std::mem::take(&mut self.unsaved) {
            let key = Table::Open.of_run(run).number(number);
            let ids = JobId::in_page(number, 0)..JobId::in_page(number + 1, 0);
            let page = Vec::from_iter(self.jobs.range(ids));
            if page.is_empty() {
                rows.remove(key)
            } else {
                rows.put(key, &page)
            }
        }
    }

    pub fn jobs(&self) -> &BTreeMap<JobId, OpenJob> {
        &self.jobs
    }

    /// The jobs that want another count for this reason, grouped by who has counted them.
    pub fn with_reason(&self, reason: Reason) -> impl Iterator<Item = (&Need, &BTreeSet<JobId>)> {
        let first = Need {
            reason,
            ..Need::default()
        };

        self.by_need
            .range(first..)
            .take_while(move |(need, _)| need.reason == reason)
    }

    /// How many jobs want another count for this reason.
    pub fn count(&self, reason: Reason) -> u64 {
        self.with_reason(reason)
            .map(|(_, jobs)| jobs.len() as u64)
            .sum()
    }

    /// Finds a lease. Change only its `renewed` and `steps`, since no index depends on those.
    pub fn lease_mut(&mut self, job: JobId, lease: LeaseId) -> Option<&mut Lease> {
        self.jobs
            .get_mut(&job)?
            .leases
            .iter_mut()
            .find(|held| held.id == lease)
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

    /// Adds the job to every index that it belongs in, or removes it if not `present`.
    fn index(&mut self, id: JobId, job: &OpenJob, present: bool) {
        self.unsaved.insert(id.page());
        let flagged = job.lapses >= FLAGGED_LAPSES;
        if flagged && present {
            self.flagged.insert(id);
        } else {
            self.flagged.remove(&id);
        }

        if job.need.reason != Reason::FirstCount {
            set_membership(&mut self.by_need, job.need.clone(), id, present);
            if present {
                self.extra_counts += 1;
            } else {
                self.extra_counts -= 1;
            }
        }

        match job.leases[..] {
            [] => set_membership(
                &mut self.free.0,
                job.need.clone(),
                (job.not_before, id),
                present,
            ),
            [lease] if !flagged => set_membership(
                &mut self.copyable.0,
                job.need.clone(),
                (lease.granted, id),
                present,
            ),
            _ => {}
        }

        for lease in &job.leases {
            set_membership(&mut self.held, lease.worker, id, present);
        }
    }
}

/// Adds `item` to the set at `key`, or removes it if not `present`. A set that becomes empty is
/// dropped.
pub fn set_membership<K: Ord, T: Ord>(
    sets: &mut BTreeMap<K, BTreeSet<T>>,
    key: K,
    item: T,
    present: bool,
) {
    if present {
        sets.entry(key).or_default().insert(item);
    } else if let Some(set) = sets.get_mut(&key) {
        set.remove(&item);
        if set.is_empty() {
            sets.remove(&key);
        }
    }
}
