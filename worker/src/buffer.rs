//! The leases that a worker holds: waiting for a thread, running, or finished and not yet acknowledged.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nqueens_proto::limits::{MAX_BATCH, MAX_HELD};
use nqueens_proto::rpc::{JobResult, Lease, Progress};
use nqueens_search::{Control, Job, Tally};
use tokio::sync::watch;

use crate::prefetch::Prefetch;

/// Shared by the counting threads and the session.
pub struct JobBuffer {
    held: Mutex<Held>,
    has_waiting: Condvar,
    /// Wakes the session only when it has something to do, not after every job.
    needs: watch::Sender<Needs>,
}

/// What the session waits for.
#[derive(Clone, Copy, PartialEq)]
pub struct Needs {
    pub wants_jobs: bool,
    pub has_results: bool,
    pub has_full_batch: bool,
    /// Nothing runs and nothing waits.
    pub is_idle: bool,
    pub is_closed: bool,
}

/// A job as a thread takes it.
#[doc(hidden)]
pub struct Task {
    pub lease: Lease,
    pub job: Arc<Job>,
    pub control: Arc<Control>,
}

#[derive(Default)]
struct Held {
    threads: usize,
    waiting: VecDeque<(Lease, Arc<Job>)>,
    running: Vec<(Lease, Arc<Control>)>,
    finished: Vec<JobResult>,
    prefetch: Prefetch,
    is_closed: bool,
}

#[doc(hidden)]
impl JobBuffer {
    pub fn new(threads: usize) -> Self {
        let held = Held {
            threads,
            ..Held::default()
        };
        Self {
            needs: watch::Sender::new(held.needs()),
            held: Mutex::new(held),
            has_waiting: Condvar::new(),
        }
    }

    /// Waits until `holds` is true.
    pub async fn until(&self, holds: impl Fn(&Needs) -> bool) {
        let _ = self.needs.subscribe().wait_for(holds).await;
    }

    /// How many jobs to ask for, and the run that this number suits.
    pub fn order(&self) -> (u32, String) {
        let held = self.lock();
        let jobs = held.room().clamp(1, MAX_BATCH) as u32;
        (
            jobs,
            if held.reserve() > 1 {
                held.prefetch.run().to_owned()
            } else {
                String::new()
            },
        )
    }

    /// Adds jobs of one run. `round_trip` is how long they took to come, if that says anything.
    pub fn add(&self, run: &str, jobs: Vec<(Lease, Job)>, round_trip: Option<Duration>) {
        self.change(|held| {
            held.prefetch.leased_from(run);
            held.prefetch.call_took(round_trip.unwrap_or_default());
            held.waiting
                .extend(jobs.into_iter().map(|(lease, job)| (lease, Arc::new(job))));
        });
        self.has_waiting.notify_all();
    }

    /// Blocks until there is a job to count. `None` once the buffer is closed.
    pub fn take(&self) -> Option<Task> {
        let waited = self.has_waiting.wait_while(self.lock(), |held| {
            held.waiting.is_empty() && !held.is_closed
        });
        self.start(waited.ok()?)
    }

    /// As [`take`](Self::take), and wakes a thread that waits in [`peek`](Self::peek).
    pub(crate) fn take_and_wake(&self) -> Option<Task> {
        self.take().inspect(|_| self.has_waiting.notify_all())
    }

    /// Blocks until another job than `last` is next in line, and leaves it there. `None` once the buffer is closed.
    pub(crate) fn peek(&self, last: Option<&Arc<Job>>) -> Option<Arc<Job>> {
        let is_known = |job: &Arc<Job>| last.is_some_and(|last| Arc::ptr_eq(last, job));
        let waited = self.has_waiting.wait_while(self.lock(), |held| {
            held.waiting.front().is_none_or(|(_, job)| is_known(job)) && !held.is_closed
        });
        let held = waited.ok().filter(|held| !held.is_closed)?;
        held.waiting.front().map(|(_, job)| Arc::clone(job))
    }

    /// A job to count, if one is waiting.
    pub fn try_take(&self) -> Option<Task> {
        self.start(self.lock())
    }

    fn start(&self, mut held: MutexGuard<'_, Held>) -> Option<Task> {
        if held.is_closed {
            return None;
        }
        let (lease, job) = held.waiting.pop_front()?;
        let control = Arc::<Control>::default();
        held.running.push((lease.clone(), Arc::clone(&control)));
        self.publish(&held);
        Some(Task {
            lease,
            job,
            control,
        })
    }

    /// Ends a task, with its count unless it was stopped.
    pub fn finish(
        &self,
        task: Task,
        tally: Option<Tally>,
        wall_time: Duration,
        cpu_time: Duration,
    ) {
        let tally = tally.map(|tally| (tally.count.to_string(), tally.balance));
        self.change(|held| {
            held.running
                .retain(|(_, control)| !Arc::ptr_eq(control, &task.control));
            if let Some((count, balance)) = tally {
                held.prefetch.job_took(&task.lease.run, wall_time);
                let [wall_micros, cpu_micros] =
                    [wall_time, cpu_time].map(|time| time.as_micros() as u64);
                held.finished.push(JobResult {
                    lease: Some(task.lease),
                    count,
                    balance,
                    cpu_micros,
                    wall_micros,
                });
            }
        });
    }

    /// The oldest results. They stay in the buffer until they are [`acknowledged`](Self::acknowledged).
    pub fn results(&self) -> Vec<JobResult> {
        self.lock()
            .finished
            .iter()
            .take(MAX_BATCH)
            .cloned()
            .collect()
    }

    pub fn acknowledged(&self, results: usize) {
        self.change(|held| drop(held.finished.drain(..results)));
    }

    /// Every lease, as a heartbeat lists it.
    pub fn progress(&self) -> Vec<Progress> {
        let held = self.lock();
        let running = held
            .running
            .iter()
            .map(|(lease, control)| (Some(lease.clone()), Some(control.steps())));
        let waiting = held
            .waiting
            .iter()
            .map(|(lease, _)| (Some(lease.clone()), None));
        let finished = held
            .finished
            .iter()
            .map(|result| (result.lease.clone(), None));
        running
            .chain(waiting)
            .chain(finished)
            .map(|(lease, steps)| Progress { lease, steps })
            .collect()
    }

    /// Drops or stops the jobs of these leases.
    pub fn cancel(&self, leases: &[u64]) {
        let cancelled: HashSet<_> = leases.iter().collect();
        self.change(|held| {
            held.waiting
                .retain(|(lease, _)| !cancelled.contains(&lease.id));
            let running = held
                .running
                .iter()
                .filter(|(lease, _)| cancelled.contains(&lease.id));
            running.for_each(|(_, control)| control.stop());
        });
    }

    /// Stops every job and lets the threads end. The results stay.
    pub fn close(&self) {
        self.change(|held| {
            held.is_closed = true;
            held.running.iter().for_each(|(_, control)| control.stop());
        });
        self.has_waiting.notify_all();
    }

    fn change(&self, change: impl FnOnce(&mut Held)) {
        let mut held = self.lock();
        change(&mut held);
        self.publish(&held);
    }

    fn publish(&self, held: &Held) {
        let now = held.needs();
        self.needs
            .send_if_modified(|needs| std::mem::replace(needs, now) != now);
    }

    fn lock(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Held {
    fn unfinished(&self) -> usize {
        self.running.len() + self.waiting.len()
    }

    fn reserve(&self) -> usize {
        self.prefetch.reserve(self.threads)
    }

    fn room(&self) -> usize {
        let most =
            (self.threads + self.reserve()).min(MAX_HELD.saturating_sub(self.finished.len()));
        most.saturating_sub(self.unfinished())
    }

    fn needs(&self) -> Needs {
        Needs {
            // Waiting for half the reserve to go makes calls few and large.
            wants_jobs: self.room() >= self.reserve().div_ceil(2),
            has_results: !self.finished.is_empty(),
            has_full_batch: self.finished.len() >= MAX_BATCH,
            is_idle: self.unfinished() == 0,
            is_closed: self.is_closed,
        }
    }
}

#[cfg(test)]
mod tests {
    use nqueens_search::{Board, Counter, Kernel, Method, Plan, Stopped};

    use super::*;

    fn holding(jobs: u64) -> JobBuffer {
        let job = Plan::with_jobs(Board::full(24).unwrap(), Method::Dfs, 1)
            .unwrap()
            .job(0)
            .unwrap();
        let buffer = JobBuffer::new(1);
        buffer.add(
            "a",
            (0..jobs)
                .map(|id| {
                    (
                        Lease {
                            id,
                            run: "a".into(),
                            job: 0,
                        },
                        job.clone(),
                    )
                })
                .collect(),
            None,
        );
        buffer
    }

    fn counted(count: u128) -> Option<Tally> {
        Some(Tally {
            count,
            balance: None,
        })
    }

    fn listed(buffer: &JobBuffer) -> Vec<(u64, bool)> {
        buffer
            .progress()
            .into_iter()
            .map(|held| (held.lease.unwrap().id, held.steps.is_some()))
            .collect()
    }

    #[test]
    fn a_result_is_held_until_it_is_acknowledged() {
        let buffer = holding(3);
        buffer.finish(
            buffer.take().unwrap(),
            counted(7),
            Duration::ZERO,
            Duration::ZERO,
        );
        let sent = buffer.results();
        buffer.finish(
            buffer.take().unwrap(),
            counted(u128::MAX),
            Duration::ZERO,
            Duration::ZERO,
        );
        let _running = buffer.take();
        assert_eq!(listed(&buffer), [(2, true), (0, false), (1, false)]);
        buffer.acknowledged(sent.len());
        buffer.close();
        let left: Vec<_> = buffer
            .results()
            .into_iter()
            .map(|result| result.count)
            .collect();
        assert_eq!(left, [u128::MAX.to_string()]);
    }

    #[test]
    fn a_peek_shows_each_job_before_it_is_taken() {
        let buffer = holding(2);
        let first = buffer.peek(None).unwrap();
        std::thread::scope(|scope| {
            let second = scope.spawn(|| buffer.peek(Some(&first)).unwrap());
            assert!(Arc::ptr_eq(&first, &buffer.take_and_wake().unwrap().job));
            assert!(Arc::ptr_eq(
                &second.join().unwrap(),
                &buffer.take().unwrap().job
            ));
        });
        buffer.close();
        assert!(buffer.peek(None).is_none());
    }

    #[test]
    fn a_cancelled_job_stops_and_leaves_no_result() {
        let buffer = holding(3);
        let task = buffer.take().unwrap();
        buffer.cancel(&[0, 1]);
        assert_eq!(
            Counter::new(Kernel::best())
                .unwrap()
                .count(&task.job, &task.control),
            Err(Stopped)
        );
        buffer.finish(task, None, Duration::ZERO, Duration::ZERO);
        assert_eq!(listed(&buffer), [(2, false)]);
    }

    #[test]
    fn no_more_is_asked_for_while_unacknowledged_results_fill_the_buffer() {
        let buffer = holding(MAX_HELD as u64);
        (0..MAX_HELD).for_each(|_| {
            buffer.finish(
                buffer.take().unwrap(),
                counted(0),
                Duration::ZERO,
                Duration::ZERO,
            )
        });
        assert!(!buffer.needs.borrow().wants_jobs);
        buffer.acknowledged(buffer.results().len());
        assert!(buffer.needs.borrow().wants_jobs);
        assert_eq!(buffer.order(), (1024, "a".to_owned()));
    }
}
