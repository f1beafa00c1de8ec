//! Counts many jobs on several threads, within a memory limit.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::memory::{self, Budget};
use crate::{Control, Counter, Kernel, KernelError, Method, Plan, Stopped, Tally};

/// The threads, memory and kernel that counting may use on this machine.
///
/// Make one with [`Pool::new`]. Then call [`Pool::total`] for a whole plan, [`Pool::count`] for chosen
/// jobs, or [`Pool::counter`] to run your own threads. A pool keeps no threads between calls.
///
/// ```
/// use nqueens_search::{Board, Control, Method, Plan, Pool};
///
/// let plan = Plan::new(Board::full(12)?, Method::Dfs);
/// let pool = Pool::new(2, Some(64 << 20))?;
/// let progress = |done| eprintln!("{done} of {} jobs", plan.len());
/// assert_eq!(pool.total(&plan, &Control::default(), progress)?, 14_200);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    budget: Budget,
    kernel: Option<Kernel>,
}

/// A job that a [`Pool`] has finished.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Counted {
    /// The job's id.
    pub job: u64,
    /// Its count and balance.
    pub tally: Tally,
    /// How long one thread took to count the job, without the time to [prepare](crate::Job::prepare) it.
    pub time: Duration,
}

/// Why a [`Pool`] gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// The processor does not run the kernel.
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// The memory limit is too low for even one thread.
    #[error("too little memory: allow at least {} MiB", Pool::MIN_MEMORY >> 20)]
    Memory,
    /// The system would not start a thread.
    #[error("cannot start a counting thread ({0}): ask for fewer threads")]
    Thread(io::Error),
    /// The plan has no job with this id.
    #[error("the plan has no job {0}")]
    NoJob(u64),
    /// A counting thread panicked.
    #[error("a counting thread crashed, which is a bug or faulty hardware")]
    Crashed,
    /// The [`Control`] was stopped.
    #[error(transparent)]
    Stopped(#[from] Stopped),
    /// The balances of some class do not add up to 0, so a count is wrong.
    #[error(
        "the count does not balance, so part of it is wrong: suspect this machine or this build"
    )]
    Unbalanced,
}

impl Pool {
    /// The bytes that a process with one counting thread needs.
    pub const MIN_MEMORY: u64 = memory::MIN_MEMORY;

    /// A pool that keeps the whole process to `memory` bytes and to three quarters of its cgroup's
    /// limit, and within `ulimit -v` and `ulimit -d`. It has fewer threads than asked for if the memory does
    /// not hold them all.
    pub fn new(threads: usize, memory: Option<u64>) -> Result<Self, PoolError> {
        Ok(Self {
            budget: Budget::new(threads, memory).ok_or(PoolError::Memory)?,
            kernel: None,
        })
    }

    /// This pool with one kernel for every method, in place of each method's fastest.
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self {
            kernel: Some(kernel),
            ..self
        }
    }

    /// How many threads count.
    pub fn threads(&self) -> usize {
        self.budget.threads
    }

    /// The kernel that counts this method's jobs.
    pub fn kernel(&self, method: Method) -> Kernel {
        self.kernel.unwrap_or_else(|| Kernel::best_for(method))
    }

    /// A counter with one thread's share of the memory.
    pub fn counter(&self, method: Method) -> Result<Counter, KernelError> {
        Counter::for_method(method, self.kernel(method), self.budget.bytes)
    }

    /// Counts every job of the plan, checks the balance, and returns the total. After each job,
    /// `progress` is given how many are done.
    pub fn total(
        &self,
        plan: &Plan,
        control: &Control,
        mut progress: impl FnMut(u64),
    ) -> Result<u128, PoolError> {
        let mut sum = Sum::default();
        self.count(plan, 0..plan.len(), control, |counted| {
            sum.add(plan, counted.job, counted.tally);
            progress(sum.jobs);
        })?;
        sum.total()
    }

    /// Starts the jobs in this order, and calls `finished` on the calling thread as each ends. An error
    /// stops `control`, so that the other threads end too.
    pub fn count(
        &self,
        plan: &Plan,
        jobs: impl Iterator<Item = u64> + Send,
        control: &Control,
        finished: impl FnMut(Counted),
    ) -> Result<(), PoolError> {
        let threads = self.threads().min(jobs.size_hint().1.unwrap_or(usize::MAX));
        let jobs = Mutex::new(jobs);
        let jobs = &jobs;

        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let mut handles = Vec::new();
            // `repeat_n` uses up `sender`, so the channel closes when the last thread ends.
            for sender in std::iter::repeat_n(sender, threads) {
                let handle = stop_on_failure(control, || {
                    thread::Builder::new()
                        .spawn_scoped(scope, move || {
                            stop_on_failure(control, || {
                                self.count_jobs(plan, jobs, control, sender)
                            })
                        })
                        .map_err(PoolError::Thread)
                })?;
                handles.push(handle);
            }

            receiver.into_iter().for_each(finished);

            let mut errors = Vec::new();
            for handle in handles {
                let result = handle.join().unwrap_or(Err(PoolError::Crashed));
                errors.extend(result.err());
            }
            // One failure stops the other threads, so prefer the error that is not `Stopped`.
            errors
                .into_iter()
                .min_by_key(|error| matches!(error, PoolError::Stopped(_)))
                .map_or(Ok(()), Err)
        })
    }

    /// One thread's loop: counts jobs from the shared iterator until none is left.
    fn count_jobs(
        &self,
        plan: &Plan,
        jobs: &Mutex<impl Iterator<Item = u64>>,
        control: &Control,
        results: mpsc::Sender<Counted>,
    ) -> Result<(), PoolError> {
        let mut counter = self.counter(plan.method())?;
        while let Some(id) = next_job(jobs) {
            control.step()?;
            let job = plan.job(id).ok_or(PoolError::NoJob(id))?;
            job.prepare();

            let started = Instant::now();
            let tally = counter.tally(&job, control)?;
            let counted = Counted {
                job: id,
                tally,
                time: started.elapsed(),
            };
            results.send(counted).map_err(|_| Stopped)?;
        }
        Ok(())
    }
}

/// Takes the next job id. The lock is released before the job is counted.
fn next_job(jobs: &Mutex<impl Iterator<Item = u64>>) -> Option<u64> {
    jobs.lock().unwrap_or_else(PoisonError::into_inner).next()
}

/// Runs `work`, and stops `control` if it fails or panics.
fn stop_on_failure<T>(
    control: &Control,
    work: impl FnOnce() -> Result<T, PoolError>,
) -> Result<T, PoolError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or(Err(PoolError::Crashed))
        .inspect_err(|_| control.stop())
}

/// The tallies of a whole plan.
#[derive(Default)]
struct Sum {
    jobs: u64,
    count: u128,
    /// The sum of the balances in each class, modulo 2^64.
    balances: BTreeMap<u32, u64>,
}

impl Sum {
    fn add(&mut self, plan: &Plan, job: u64, tally: Tally) {
        self.jobs += 1;
        self.count += tally.count;
        if let Some((class, balance)) = plan.balance_class(job).zip(tally.balance) {
            let sum = self.balances.entry(class).or_default();
            *sum = sum.wrapping_add(balance);
        }
    }

    fn total(&self) -> Result<u128, PoolError> {
        if self.balances.values().all(|&sum| sum == 0) {
            Ok(self.count)
        } else {
            Err(PoolError::Unbalanced)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Board;

    fn plan(n: usize, method: Method, jobs: u64) -> Plan {
        Plan::with_jobs(Board::full(n).unwrap(), method, jobs).unwrap()
    }

    #[test]
    fn every_method_gives_the_total_and_shows_each_job() {
        for &method in Method::ALL {
            let plan = plan(13, method, 50);
            let mut shown = Vec::new();
            let total = Pool::new(3, None)
                .unwrap()
                .total(&plan, &Control::default(), |done| shown.push(done));
            assert_eq!(total.unwrap(), 73_712, "{method}");
            assert!(shown.into_iter().eq(1..=plan.len()), "{method}");
        }
    }

    #[test]
    fn a_flipped_bit_in_any_balance_leaves_no_total() {
        let plan = plan(13, Method::Stars, 20);
        let mut all = Vec::new();
        let pool = Pool::new(2, None).unwrap();
        pool.count(&plan, 0..plan.len(), &Control::default(), |counted| {
            all.push(counted)
        })
        .unwrap();
        for wrong in 0..plan.len() {
            let mut sum = Sum::default();
            for &Counted { job, tally, .. } in &all {
                let balance = tally
                    .balance
                    .map(|balance| balance ^ u64::from(job == wrong));
                sum.add(&plan, job, Tally { balance, ..tally });
            }
            assert!(
                matches!(sum.total(), Err(PoolError::Unbalanced)),
                "job {wrong}"
            );
        }
    }

    #[test]
    fn a_stop_ends_a_count_that_would_take_years() {
        let plan = plan(26, Method::Dfs, crate::MAX_JOBS);
        let control = Control::default();
        let total = Pool::new(2, None)
            .unwrap()
            .total(&plan, &control, |_| control.stop());
        assert!(matches!(total, Err(PoolError::Stopped(_))), "{total:?}");
    }

    #[test]
    fn a_thread_that_fails_ends_the_others_and_is_named() {
        let pool = Pool::new(2, None).unwrap();
        let endless = plan(30, Method::Dfs, 1);
        let missing = pool.count(&endless, 0..2, &Control::default(), drop);
        assert!(matches!(missing, Err(PoolError::NoJob(1))), "{missing:?}");
        let panicking = (0..2).inspect(|&job| assert_eq!(job, 0, "a planted fault"));
        let crashed = pool.count(&endless, panicking, &Control::default(), drop);
        assert!(matches!(crashed, Err(PoolError::Crashed)), "{crashed:?}");
    }
}
