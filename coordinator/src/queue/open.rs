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

/// A queue of jobs for each need, so that a worker can skip those that it may not take without reading
/// them. Each is sorted by a time, such as the start of the lease.
#[derive(Default)]
pub struct JobQueues(BTreeMap<Need, BTreeSet<(Duration, JobId)>>);

impl JobQueues {
    /// The jobs whose time is no later than `until`, of the needs that `suits` accepts.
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

#[derive(Default)]
pub struct OpenJobs {
    jobs: BTreeMap<JobId, OpenJob>,
    /// Those without a lease, by the time from which they may have one.
    pub free: JobQueues,
    /// Those that may get a copy, by the time at which they were leased.
    pub single: JobQueues,
    pub held: BTreeMap<WorkerId, BTreeSet<JobId>>,
    /// Those that have a count and want another.
    pub by_need: BTreeMap<Need, BTreeSet<JobId>>,
    /// How many those are.
    pub checks: usize,
    pub flagged: BTreeSet<JobId>,
    /// The pages that have changed. Neighbouring jobs are leased together, so they share a row.
    pub unsaved: BTreeSet<u64>,
}

impl OpenJobs {
    pub fn load(rows: &Rows, run: RunKey) -> Result<Self, Error> {
        let mut open = Self::default();
        let mut scan = Scan::new(&rows.store, Table::Open.of_run(run));
        while let Some((_, page)) = scan.next::<OpenPage>()? {
            page.into_iter().for_each(|(id, job)| open.insert(id, job));
        }
        open.unsaved.clear();
        Ok(open)
    }

    pub fn save(&mut self, rows: &mut Rows, run: RunKey) {
        for number in std::mem::take(&mut self.unsaved) {
            let key = Table::Open.of_run(run).number(number);
            let page = Vec::from_iter(
                self.jobs
                    .range(JobId::in_page(number, 0)..JobId::in_page(number + 1, 0)),
            );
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

    /// A lease, for the sake of `renewed` and `steps`, which no index depends on.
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

    fn index(&mut self, id: JobId, job: &OpenJob, present: bool) {
        self.unsaved.insert(id.page());
        let flagged = job.lapses >= FLAGGED_LAPSES;
        if flagged && present {
            self.flagged.insert(id);
        } else {
            self.flagged.remove(&id);
        }
        if job.need.reason != Reason::FirstCount {
            set_within(&mut self.by_need, job.need.clone(), id, present);
            self.checks = if present {
                self.checks + 1
            } else {
                self.checks - 1
            };
        }
        match job.leases[..] {
            [] => set_within(
                &mut self.free.0,
                job.need.clone(),
                (job.not_before, id),
                present,
            ),
            [lease] if !flagged => set_within(
                &mut self.single.0,
                job.need.clone(),
                (lease.granted, id),
                present,
            ),
            _ => {}
        }
        for lease in &job.leases {
            set_within(&mut self.held, lease.worker, id, present);
        }
    }
}

/// Adds an item to one of the sets or removes it, and keeps no empty set.
pub fn set_within<K: Ord, T: Ord>(
    sets: &mut BTreeMap<K, BTreeSet<T>>,
    key: K,
    item: T,
    present: bool,
) {
    if present {
        sets.entry(key).or_default().insert(item);
    } else if sets
        .get_mut(&key)
        .is_some_and(|set| set.remove(&item) && set.is_empty())
    {
        sets.remove(&key);
    }
}
