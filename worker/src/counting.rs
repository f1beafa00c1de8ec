//! The counting threads.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use nqueens_proto::machine;
use nqueens_search::{Counter, Method, Pool};
use tracing::{Span, debug};

use crate::Error;
use crate::buffer::JobBuffer;

/// Closes the buffer when dropped, which ends the threads. Nothing waits for them.
pub struct Threads(Arc<JobBuffer>);

impl Threads {
    /// None has started yet.
    pub fn new(buffer: &Arc<JobBuffer>) -> Self {
        Self(Arc::clone(buffer))
    }

    pub fn start(buffer: &Arc<JobBuffer>, pool: Pool) -> Result<Self, Error> {
        let all = Self::new(buffer);
        for number in 0..pool.threads() {
            all.spawn(format!("count-{number}"), move |buffer| count(buffer, pool))?;
        }
        Ok(all)
    }

    /// A thread that ends or panics closes the buffer too, and the session sees that.
    pub fn spawn(
        &self,
        name: String,
        work: impl FnOnce(&JobBuffer) + Send + 'static,
    ) -> Result<(), Error> {
        let own = Self::new(&self.0);
        let span = Span::current();
        let thread = thread::Builder::new().name(name);
        thread
            .spawn(move || span.in_scope(|| work(&own.0)))
            .map(drop)
            .map_err(Error::Thread)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn count(buffer: &JobBuffer, pool: Pool) {
    let mut kept: Option<(Method, Counter)> = None;
    while let Some(task) = buffer.take() {
        let method = task.job.method();
        kept.take_if(|(last, _)| *last != method);
        let new = || {
            (
                method,
                pool.counter(method)
                    .expect("the self-check has run on this kernel"),
            )
        };
        let (_, counter) = kept.get_or_insert_with(new);
        let start = Instant::now();
        let cpu_start = machine::thread_time();
        let tally = counter.tally(&task.job, &task.control).ok();
        let time = start.elapsed();
        let (run, job) = (&task.lease.run, task.lease.job);
        match tally {
            Some(tally) => {
                debug!(run, job, count = %tally.count, seconds = time.as_secs_f64(), "counted")
            }
            None => debug!(run, job, "stopped"),
        }
        buffer.finish(task, tally, time, machine::thread_time() - cpu_start);
    }
}
