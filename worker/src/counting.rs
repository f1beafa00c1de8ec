//! The counting threads.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use nqueens_search::{Counter, Kernel};
use tracing::{Span, debug};

use crate::Error;
use crate::hand::Hand;
use crate::memory::Shares;

/// Closes the hand when dropped, which ends the threads. Nothing waits for them.
pub struct Threads(Arc<Hand>);

impl Threads {
    pub fn start(hand: &Arc<Hand>, kernel: Kernel, shares: Shares) -> Result<Self, Error> {
        let all = Self(Arc::clone(hand));
        for number in 0..shares.threads {
            let counter = Counter::with_memory(kernel, shares.bytes)?;
            // A thread that panics closes the hand too, and the dialogue sees that.
            let (own, span) = (Self(Arc::clone(hand)), Span::current());
            let thread = thread::Builder::new().name(format!("count-{number}"));
            thread.spawn(move || span.in_scope(|| count(&own.0, counter))).map_err(Error::Thread)?;
        }
        Ok(all)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn count(hand: &Hand, mut counter: Counter) {
    while let Some(task) = hand.take() {
        let start = Instant::now();
        let tally = counter.tally(&task.job, &task.control).ok();
        let time = start.elapsed();
        let (run, job) = (&task.lease.run, task.lease.job);
        match tally {
            Some(tally) => debug!(run, job, count = %tally.count, seconds = time.as_secs_f64(), "counted"),
            None => debug!(run, job, "stopped"),
        }
        hand.finish(task, tally, time);
    }
}
