//! Counts many jobs on several threads, within a memory limit.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::memory::{self, Budget};
use crate::{Control, Counter, Kernel, KernelError, Method, Plan, Stopped, Tally};

/// What counting may use of this machine: threads, memory and a kernel.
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
    /// How long one thread took over it, once it was [prepared](crate::Job::prepare).
    pub time: Duration,
}

/// Why a [`Pool`] gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// The processor does not run the kernel.
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// The memory allowed does not hold one thread.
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

    /// The plan's total, if it balances. `progress` is told how many jobs are done.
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

    /// Starts the jobs in this order, and hands each to `finished`, on the calling thread, as it ends.
    /// An error stops `control`, to end the other threads.
    pub fn count(
        &self,
        plan: &Plan,
        jobs: impl Iterator<Item = u64> + Send,
        control: &Control,
        finished: impl FnMut(Counted),
    ) -> Result<(), PoolError> {
        let threads = self.threads().min(jobs.size_hint().1.unwrap_or(usize::MAX));
        let jobs = Mutex::new(jobs);
        let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = |results: mpsc::Sender<Counted>| {
            let mut counter = self.counter(plan.method())?;
            while let Some(id) = next_job() {
                control.step()?;
                let job = plan.job(id).ok_or(PoolError::NoJob(id))?;
                job.prepare();
                let started = Instant::now();
                let tally = counter.tally(&job, control)?;
                results
                    .send(Counted {
                        job: id,
                        tally,
                        time: started.elapsed(),
                    })
                    .map_err(|_| Stopped)?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let (results, inbox) = mpsc::channel();
            let start = |results| {
                let work = move || stop_on_failure(control, || work(results));
                let start = || {
                    thread::Builder::new()
                        .spawn_scoped(scope, work)
                        .map_err(PoolError::Thread)
                };
                stop_on_failure(control, start)
            };
            let started = std::iter::repeat_n(results, threads)
                .map(start)
                .collect::<Result<Vec<_>, _>>()?;
            inbox.into_iter().for_each(finished);
            let errors = started
                .into_iter()
                .filter_map(|thread| thread.join().unwrap_or(Err(PoolError::Crashed)).err());
            // The thread that failed says more than those that it stopped.
            errors
                .min_by_key(|error| matches!(error, PoolError::Stopped(_)))
                .map_or(Ok(()), Err)
        })
    }
}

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
    /// By class.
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
        self.balances
            .values()
            .all(|&sum| sum == 0)
            .then_some(self.count)
            .ok_or(PoolError::Unbalanced)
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
            let (plan, mut shown) = (plan(13, method, 50), Vec::new());
            let total = Pool::new(3, None)
                .unwrap()
                .total(&plan, &Control::default(), |done| shown.push(done));
            assert_eq!(total.unwrap(), 73_712, "{method}");
            assert!(shown.into_iter().eq(1..=plan.len()), "{method}");
        }
    }

    #[test]
    fn a_flipped_bit_in_any_balance_leaves_no_total() {
        let (plan, mut all) = (plan(13, Method::Stars, 20), Vec::new());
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
        let (plan, control) = (plan(26, Method::Dfs, crate::MAX_JOBS), Control::default());
        let total = Pool::new(2, None)
            .unwrap()
            .total(&plan, &control, |_| control.stop());
        assert!(matches!(total, Err(PoolError::Stopped(_))), "{total:?}");
    }

    #[test]
    fn a_thread_that_fails_ends_the_others_and_is_named() {
        let (pool, endless) = (Pool::new(2, None).unwrap(), plan(30, Method::Dfs, 1));
        let missing = pool.count(&endless, 0..2, &Control::default(), drop);
        assert!(matches!(missing, Err(PoolError::NoJob(1))), "{missing:?}");
        let panicking = (0..2).inspect(|&job| assert_eq!(job, 0, "a planted fault"));
        let crashed = pool.count(&endless, panicking, &Control::default(), drop);
        assert!(matches!(crashed, Err(PoolError::Crashed)), "{crashed:?}");
    }
}
