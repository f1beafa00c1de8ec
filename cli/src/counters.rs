//! Counts chosen jobs on this machine's threads and GPUs together, with no coordinator.

use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use nqueens_gpu::{Device, DeviceInfo};
use nqueens_ledger::GPU_KERNEL;
use nqueens_proto::machine;
use nqueens_search::{Control, Job, Method, Plan, Pool, PoolError, Tally};

/// What counts one method's jobs: threads, GPUs or both.
pub struct Counters {
    method: Method,
    pool: Option<Pool>,
    gpus: Vec<Device>,
}

/// A finished job.
#[derive(Clone, Copy)]
pub struct Counted {
    pub job: u64,
    pub tally: Tally,
    /// By the wall clock.
    pub time: Duration,
    /// Processor time, as a worker reports it. This or `gpu_time` is 0.
    pub core_time: Duration,
    pub gpu_time: Duration,
}

impl Counters {
    pub fn open(method: Method, pool: Option<Pool>, gpus: &[DeviceInfo]) -> anyhow::Result<Self> {
        let gpus = gpus
            .iter()
            .map(|device| Device::open(device.index))
            .collect::<Result<_, _>>()?;
        Ok(Self { method, pool, gpus })
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn threads(&self) -> usize {
        self.pool.map_or(0, |pool| pool.threads())
    }

    pub fn gpus(&self) -> usize {
        self.gpus.len()
    }

    /// The kernels that count, such as `avx2` or `avx2+opencl`.
    pub fn kernel(&self) -> String {
        let on_cpu = self.pool.map(|pool| pool.kernel(self.method).name());
        let on_gpus = (!self.gpus.is_empty()).then_some(GPU_KERNEL);
        Vec::from_iter(on_cpu.into_iter().chain(on_gpus)).join("+")
    }

    /// Runs the GPUs' self-checks now, and not as part of their first jobs.
    pub fn self_check(&mut self, plan: &Plan) -> anyhow::Result<()> {
        Ok(self
            .gpus
            .iter_mut()
            .try_for_each(|gpu| gpu.self_check(plan, &Control::default()))?)
    }

    /// Starts the jobs in this order, and hands each to `finished` as it ends. A stop of `control` is no error.
    pub fn count(
        &mut self,
        plan: &Plan,
        jobs: impl Iterator<Item = u64> + Send,
        control: &Control,
        finished: impl FnMut(Counted),
    ) -> anyhow::Result<()> {
        let most_jobs = jobs.size_hint().1.unwrap_or(usize::MAX);
        let jobs = Mutex::new(jobs);
        let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let share = || std::iter::from_fn(&next_job).take(most_jobs);
        thread::scope(|scope| {
            let (results, inbox) = mpsc::channel();
            let mut threads = Vec::new();
            for gpu in &mut self.gpus {
                // The next job is prepared while the device counts.
                let (prepared, ready) = mpsc::sync_channel(0);
                let results = results.clone();
                threads.push(spawn(scope, control, move || {
                    prepare(plan, share(), &prepared)
                })?);
                threads.push(spawn(scope, control, move || {
                    count_on_gpu(gpu, ready, control, &results)
                })?);
            }
            if let Some(pool) = self.pool {
                for _ in 0..pool.threads().min(most_jobs) {
                    let results = results.clone();
                    threads.push(spawn(scope, control, move || {
                        count_on_cpu(pool, plan, share(), control, &results)
                    })?);
                }
            }
            drop(results);
            inbox.into_iter().for_each(finished);
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| PoolError::Crashed)?)
        })
    }
}

/// Starts a thread. Its failure stops the others.
fn spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    control: &'scope Control,
    work: impl FnOnce() -> anyhow::Result<()> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, anyhow::Result<()>>, PoolError> {
    let thread =
        thread::Builder::new().spawn_scoped(scope, || work().inspect_err(|_| control.stop()));
    thread
        .map_err(PoolError::Thread)
        .inspect_err(|_| control.stop())
}

fn count_on_cpu(
    pool: Pool,
    plan: &Plan,
    jobs: impl Iterator<Item = u64> + Send,
    control: &Control,
    results: &mpsc::Sender<Counted>,
) -> anyhow::Result<()> {
    let mut counter = pool.counter(plan.method())?;
    for id in jobs {
        let job = plan.job(id).ok_or(PoolError::NoJob(id))?;
        job.prepare();
        let start = Instant::now();
        let cpu_start = machine::thread_time();
        let Ok(tally) = counter.tally(&job, control) else {
            break;
        };
        let core_time = machine::thread_time() - cpu_start;
        let _ = results.send(Counted {
            job: id,
            tally,
            time: start.elapsed(),
            core_time,
            gpu_time: Duration::ZERO,
        });
    }
    Ok(())
}

fn prepare(
    plan: &Plan,
    ids: impl Iterator<Item = u64>,
    prepared: &mpsc::SyncSender<(u64, Job)>,
) -> anyhow::Result<()> {
    for id in ids {
        let job = plan.job(id).ok_or(PoolError::NoJob(id))?;
        job.prepare();
        if prepared.send((id, job)).is_err() {
            break;
        }
    }
    Ok(())
}

fn count_on_gpu(
    gpu: &mut Device,
    jobs: mpsc::Receiver<(u64, Job)>,
    control: &Control,
    results: &mpsc::Sender<Counted>,
) -> anyhow::Result<()> {
    for (id, job) in jobs {
        let counted = match gpu.tally(&job, control) {
            Err(nqueens_gpu::Error::Stopped(_)) => break,
            counted => counted?,
        };
        let _ = results.send(Counted {
            job: id,
            tally: counted.tally,
            time: counted.time,
            core_time: Duration::ZERO,
            gpu_time: counted.time,
        });
    }
    Ok(())
}
