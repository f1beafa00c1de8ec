//! The leases that a worker holds: waiting for a thread, running, or finished and not yet acknowledged.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nqueens_proto::limits::{MAX_BATCH, MAX_HELD};
use nqueens_proto::rpc::{JobResult, Lease, Progress};
use nqueens_search::{Control, Job, Tally};
use tokio::sync::watch;

use crate::prefetch::Prefetch;

/// The jobs and results that the async session shares with the counting threads.
///
/// - The session calls [`next_request`](Self::next_request) and [`add`](Self::add) to fill the buffer.
/// - Each thread calls [`take`](Self::take), counts the job, and calls [`finish`](Self::finish).
/// - The session sends [`results`](Self::results), then calls [`acknowledge`](Self::acknowledge).
/// - Each heartbeat sends [`progress`](Self::progress), then calls [`cancel`](Self::cancel).
/// - Either side calls [`close`](Self::close) to shut down.
pub struct JobBuffer {
    state: Mutex<State>,
    /// Wakes the threads when `waiting` changes or the buffer closes.
    wake_threads: Condvar,
    /// Wakes the session only when it has something to do, not after every job.
    needs: watch::Sender<Needs>,
}

/// The conditions of the buffer that the session can wait for, with [`JobBuffer::until`].
#[derive(Clone, Copy, PartialEq)]
pub struct Needs {
    pub wants_jobs: bool,
    pub has_results: bool,
    pub has_full_batch: bool,
    /// No job is running or waiting. There may still be results.
    pub is_idle: bool,
    pub is_closed: bool,
}

/// A job that a thread has taken, and must give back to [`JobBuffer::finish`].
#[doc(hidden)]
pub struct Task {
    pub lease: Lease,
    pub job: Arc<Job>,
    pub control: Arc<Control>,
}

#[derive(Default)]
struct State {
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
        let state = State {
            threads,
            ..State::default()
        };
        Self {
            needs: watch::Sender::new(state.needs()),
            state: Mutex::new(state),
            wake_threads: Condvar::new(),
        }
    }

    /// Waits until `condition` is true.
    pub async fn until(&self, condition: impl Fn(&Needs) -> bool) {
        let _ = self.needs.subscribe().wait_for(condition).await;
    }

    /// How many jobs to ask for, and the run whose job times that number is based on.
    /// The run is empty if the number suits any run.
    pub fn next_request(&self) -> (u32, String) {
        let state = self.lock();
        let jobs = state.room().clamp(1, MAX_BATCH) as u32;
        let sized_for_run = if state.reserve() > 1 {
            state.prefetch.run().to_owned()
        } else {
            String::new()
        };
        (jobs, sized_for_run)
    }

    /// Adds jobs of one run. `round_trip` is how long the request for them took. It is `None` if the
    /// coordinator may have delayed its reply until there was work.
    pub fn add(&self, run: &str, jobs: Vec<(Lease, Job)>, round_trip: Option<Duration>) {
        self.change(|state| {
            state.prefetch.leased_from(run);
            state.prefetch.call_took(round_trip.unwrap_or_default());
            for (lease, job) in jobs {
                state.waiting.push_back((lease, Arc::new(job)));
            }
        });
        self.wake_threads.notify_all();
    }

    /// Blocks until there is a job to count. `None` once the buffer is closed.
    pub fn take(&self) -> Option<Task> {
        let waited = self.wake_threads.wait_while(self.lock(), |state| {
            state.waiting.is_empty() && !state.is_closed
        });
        self.start(waited.ok()?)
    }

    /// Like [`take`](Self::take), but also wakes a thread that waits in [`peek`](Self::peek).
    pub(crate) fn take_and_wake(&self) -> Option<Task> {
        let task = self.take()?;
        self.wake_threads.notify_all();
        Some(task)
    }

    /// Blocks until a job other than `last` is next in line, and returns that job without taking it.
    /// Returns `None` once the buffer is closed.
    pub(crate) fn peek(&self, last: Option<&Arc<Job>>) -> Option<Arc<Job>> {
        let waited = self.wake_threads.wait_while(self.lock(), |state| {
            !state.is_next_job_new(last) && !state.is_closed
        });
        let state = waited.ok()?;
        if state.is_closed {
            return None;
        }
        state.waiting.front().map(|(_, job)| Arc::clone(job))
    }

    /// Like [`take`](Self::take), but returns `None` instead of blocking.
    pub fn try_take(&self) -> Option<Task> {
        self.start(self.lock())
    }

    /// Moves the next waiting job to the running jobs.
    fn start(&self, mut state: MutexGuard<'_, State>) -> Option<Task> {
        if state.is_closed {
            return None;
        }
        let (lease, job) = state.waiting.pop_front()?;

        let control = Arc::<Control>::default();
        state.running.push((lease.clone(), Arc::clone(&control)));
        self.publish(&state);
        Some(Task {
            lease,
            job,
            control,
        })
    }

    /// Ends a task and keeps its result for the next report. `tally` is `None` if the job was stopped.
    pub fn finish(
        &self,
        task: Task,
        tally: Option<Tally>,
        wall_time: Duration,
        cpu_time: Duration,
    ) {
        let tally = tally.map(|tally| (tally.count.to_string(), tally.balance));
        self.change(|state| {
            state
                .running
                .retain(|(_, control)| !Arc::ptr_eq(control, &task.control));
            if let Some((count, balance)) = tally {
                state.prefetch.job_took(&task.lease.run, wall_time);

                state.finished.push(JobResult {
                    lease: Some(task.lease),
                    count,
                    balance,
                    cpu_micros: cpu_time.as_micros() as u64,
                    wall_micros: wall_time.as_micros() as u64,
                });
            }
        });
    }

    /// A batch of the oldest results. They stay in the buffer until [`acknowledge`](Self::acknowledge),
    /// so that a failed report can be retried.
    pub fn results(&self) -> Vec<JobResult> {
        self.lock()
            .finished
            .iter()
            .take(MAX_BATCH)
            .cloned()
            .collect()
    }

    /// Forgets the oldest `count` results, once the coordinator has replied to their report.
    pub fn acknowledge(&self, count: usize) {
        self.change(|state| {
            state.finished.drain(..count);
        });
    }

    /// Lists every lease for a heartbeat. Only running jobs have a number of steps.
    pub fn progress(&self) -> Vec<Progress> {
        let state = self.lock();
        let mut progress = Vec::new();
        for (lease, control) in &state.running {
            progress.push(Progress {
                lease: Some(lease.clone()),
                steps: Some(control.steps()),
            });
        }
        for (lease, _) in &state.waiting {
            progress.push(Progress {
                lease: Some(lease.clone()),
                steps: None,
            });
        }
        for result in &state.finished {
            progress.push(Progress {
                lease: result.lease.clone(),
                steps: None,
            });
        }
        progress
    }

    /// Drops the waiting jobs and stops the running jobs that have these lease ids.
    pub fn cancel(&self, leases: &[u64]) {
        let cancelled: HashSet<_> = leases.iter().collect();
        self.change(|state| {
            state
                .waiting
                .retain(|(lease, _)| !cancelled.contains(&lease.id));
            for (lease, control) in &state.running {
                if cancelled.contains(&lease.id) {
                    control.stop();
                }
            }
        });
    }

    /// Stops every job and lets the threads end. Results are kept for the last report.
    pub fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            for (_, control) in &state.running {
                control.stop();
            }
        });
        self.wake_threads.notify_all();
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        self.publish(&state);
    }

    /// Wakes the session if any of the [`Needs`] has changed.
    fn publish(&self, state: &State) {
        let current = state.needs();
        self.needs.send_if_modified(|published| {
            let has_changed = *published != current;
            *published = current;
            has_changed
        });
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Whether a job is next in line, and is not `last`.
    fn is_next_job_new(&self, last: Option<&Arc<Job>>) -> bool {
        let Some((_, next)) = self.waiting.front() else {
            return false;
        };
        last.is_none_or(|last| !Arc::ptr_eq(last, next))
    }

    fn unfinished(&self) -> usize {
        self.running.len() + self.waiting.len()
    }

    fn reserve(&self) -> usize {
        self.prefetch.reserve(self.threads)
    }

    /// How many more jobs to hold. Unacknowledged results count against the coordinator's limit too.
    fn room(&self) -> usize {
        let wanted = self.threads + self.reserve();
        let allowed = MAX_HELD.saturating_sub(self.finished.len());
        wanted.min(allowed).saturating_sub(self.unfinished())
    }

    fn needs(&self) -> Needs {
        Needs {
            // Refill only once half the reserve is used, so that requests are few and large.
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

    fn buffer_with_jobs(jobs: u64) -> JobBuffer {
        let job = Plan::with_jobs(Board::full(24).unwrap(), Method::Dfs, 1)
            .unwrap()
            .job(0)
            .unwrap();
        let mut leased = Vec::new();
        for id in 0..jobs {
            let lease = Lease {
                id,
                run: "a".into(),
                job: 0,
            };
            leased.push((lease, job.clone()));
        }

        let buffer = JobBuffer::new(1);
        buffer.add("a", leased, None);
        buffer
    }

    fn finish_next(buffer: &JobBuffer, count: u128) {
        let task = buffer.take().unwrap();
        let tally = Tally {
            count,
            balance: None,
        };
        buffer.finish(task, Some(tally), Duration::ZERO, Duration::ZERO);
    }

    /// Each lease's id, and whether its job is running.
    fn listed(buffer: &JobBuffer) -> Vec<(u64, bool)> {
        buffer
            .progress()
            .into_iter()
            .map(|held| (held.lease.unwrap().id, held.steps.is_some()))
            .collect()
    }

    #[test]
    fn a_result_is_held_until_it_is_acknowledged() {
        let buffer = buffer_with_jobs(3);
        finish_next(&buffer, 7);
        let sent = buffer.results();
        finish_next(&buffer, u128::MAX);
        let _running = buffer.take();
        assert_eq!(listed(&buffer), [(2, true), (0, false), (1, false)]);

        buffer.acknowledge(sent.len());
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
        let buffer = buffer_with_jobs(2);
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
        let buffer = buffer_with_jobs(3);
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
        let buffer = buffer_with_jobs(MAX_HELD as u64);
        for _ in 0..MAX_HELD {
            finish_next(&buffer, 0);
        }
        assert!(!buffer.needs.borrow().wants_jobs);

        buffer.acknowledge(buffer.results().len());
        assert!(buffer.needs.borrow().wants_jobs);
        assert_eq!(buffer.next_request(), (1024, "a".to_owned()));
    }
}
