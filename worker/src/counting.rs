//! The counting threads.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use nqueens_proto::machine;
use nqueens_search::{Counter, Method, Pool};
use tracing::{Span, debug};

use crate::Error;
use crate::buffer::JobBuffer;

/// A guard for the threads that work on a buffer. Dropping the guard closes the buffer, which ends
/// the threads. They are never joined.
pub struct Threads(Arc<JobBuffer>);

impl Threads {
    /// Makes a guard with no threads. [`spawn`](Self::spawn) adds them.
    pub fn new(buffer: &Arc<JobBuffer>) -> Self {
        Self(Arc::clone(buffer))
    }

    /// Starts the pool's counting threads.
    pub fn start(buffer: &Arc<JobBuffer>, pool: Pool) -> Result<Self, Error> {
        let threads = Self::new(buffer);
        for number in 0..pool.threads() {
            threads.spawn(format!("count-{number}"), move |buffer| count(buffer, pool))?;
        }
        Ok(threads)
    }

    /// Starts a thread. If the thread returns or panics, the buffer closes, which stops the session.
    pub fn spawn(
        &self,
        name: String,
        work: impl FnOnce(&JobBuffer) + Send + 'static,
    ) -> Result<(), Error> {
        let guard = Self::new(&self.0);
        let span = Span::current();
        thread::Builder::new()
            .name(name)
            .spawn(move || span.in_scope(|| work(&guard.0)))
            .map_err(Error::Thread)?;
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Counts jobs until the buffer closes.
fn count(buffer: &JobBuffer, pool: Pool) {
    // A counter owns large buffers, so it is reused until the method changes.
    let mut cached: Option<(Method, Counter)> = None;
    while let Some(task) = buffer.take() {
        let method = task.job.method();
        cached.take_if(|(last, _)| *last != method);
        let (_, counter) = cached.get_or_insert_with(|| {
            let counter = pool
                .counter(method)
                .expect("the self-check has run on this kernel");
            (method, counter)
        });

        let start = Instant::now();
        let cpu_start = machine::thread_time();
        let tally = counter.tally(&task.job, &task.control).ok();
        let time = start.elapsed();

        let run = &task.lease.run;
        let job = task.lease.job;
        match tally {
            Some(tally) => {
                debug!(run, job, count = %tally.count, seconds = time.as_secs_f64(), "counted")
            }
            None => debug!(run, job, "stopped"),
        }
        buffer.finish(task, tally, time, machine::thread_time() - cpu_start);
    }
}
