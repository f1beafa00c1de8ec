//! Counts chosen jobs on this machine's threads and GPUs together, with no coordinator.

use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use nqueens_gpu::{Device, DeviceInfo};
use nqueens_ledger::GPU_KERNEL;
use nqueens_proto::machine;
use nqueens_search::{Control, Job, Method, Plan, Pool, PoolError, Tally};

/// The threads, GPUs or both that count one method's jobs. Call [`open`](Self::open) once, then
/// [`count`](Self::count) for each set of jobs.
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
    /// Wall-clock time.
    pub time: Duration,
    /// Processor time, as a worker reports it. 0 if a GPU counted the job.
    pub core_time: Duration,
    /// Device time. 0 if a thread counted the job.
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

    /// Starts the jobs in order, and calls `finished` as each one ends. Returns `Ok` early if `control` is stopped.
    pub fn count(
        &mut self,
        plan: &Plan,
        jobs: impl Iterator<Item = u64> + Send,
        control: &Control,
        mut finished: impl FnMut(Counted),
    ) -> anyhow::Result<()> {
        let most_jobs = jobs.size_hint().1.unwrap_or(usize::MAX);
        let queue = Mutex::new(jobs);

        let queue = &queue;
        thread::scope(|scope| {
            let (results, inbox) = mpsc::channel();
            let mut threads = Vec::new();
            for gpu in &mut self.gpus {
                // The next job is prepared while the device counts.
                let (prepared, ready) = mpsc::sync_channel(0);
                let results = results.clone();
                threads.push(spawn(scope, control, move || {
                    prepare(plan, take_jobs(queue, most_jobs), &prepared)
                })?);
                threads.push(spawn(scope, control, move || {
                    count_on_gpu(gpu, ready, control, &results)
                })?);
            }
            if let Some(pool) = self.pool {
                for _ in 0..pool.threads().min(most_jobs) {
                    let results = results.clone();
                    threads.push(spawn(scope, control, move || {
                        count_on_cpu(pool, plan, take_jobs(queue, most_jobs), control, &results)
                    })?);
                }
            }

            drop(results);
            for counted in inbox {
                finished(counted);
            }

            for thread in threads {
                thread.join().map_err(|_| PoolError::Crashed)??;
            }
            Ok(())
        })
    }
}

/// Takes up to `limit` job ids, one at a time, from a queue that several threads share.
fn take_jobs(
    queue: &Mutex<impl Iterator<Item = u64> + Send>,
    limit: usize,
) -> impl Iterator<Item = u64> + Send {
    std::iter::from_fn(move || queue.lock().unwrap_or_else(PoisonError::into_inner).next())
        .take(limit)
}

/// Starts a thread. If it fails or cannot start, `control` is stopped, which ends the other threads.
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
