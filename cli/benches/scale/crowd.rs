//! Ten thousand connected workers, through a restart of their coordinator.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::{JoinSet, block_in_place};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

use crate::rig::{Coordinator, FakeWorker};
use crate::{Target, millis, show};

const ROUND: Duration = Duration::from_secs(10);
/// The first round is for connecting, and the next three are measured.
const KILL_AT: Duration = Duration::from_secs(40);
const OUTAGE: Duration = Duration::from_secs(5);
/// Long enough for a lease that nobody renews after the restart to lapse.
const AFTER_RESTART: Duration = Duration::from_secs(70);

#[derive(Default)]
struct Measurements {
    /// When each call was made, and how long it took.
    calls: Vec<(Instant, Duration)>,
    /// The heartbeats whose reply cancelled the lease.
    cancelled: u64,
}

impl Measurements {
    /// The 99th percentile, in milliseconds, of the calls that began and ended in this period.
    fn percentile_99(&self, from: Instant, to: Instant) -> f64 {
        let within = self
            .calls
            .iter()
            .filter(|(at, took)| *at >= from && *at + *took < to);
        let mut times: Vec<_> = within.map(|&(_, took)| took).collect();
        times.sort();
        millis(times[times.len() * 99 / 100])
    }
}

pub async fn run(shrink: u64) {
    let workers = 10_000 / shrink;
    let mut coordinator = Coordinator::with_long_run();
    let start = Instant::now();
    let measurements = Arc::new(Mutex::default());
    let mut tasks = JoinSet::new();
    for number in 0..workers {
        let first = start + ROUND * number as u32 / workers as u32;
        tasks.spawn(work(
            FakeWorker::new(&coordinator, number),
            first,
            Arc::clone(&measurements),
        ));
    }

    sleep_until(start + KILL_AT).await;
    let latency = measurements
        .lock()
        .unwrap()
        .percentile_99(start + ROUND, start + KILL_AT);
    show(
        &format!("99% of the calls of {workers} workers, within"),
        latency,
        "ms",
        Target::AtMost(100.0),
    );
    let memory = coordinator.peak_megabytes();
    let connects = tcp_connects();

    coordinator.kill();
    sleep_until(start + KILL_AT + OUTAGE).await;
    block_in_place(|| coordinator.restart());
    let restarted = Instant::now();
    sleep_until(restarted + AFTER_RESTART).await;
    let status = block_in_place(|| coordinator.status());
    assert!(tasks.try_join_next().is_none(), "a worker has ended");

    let measurements = measurements.lock().unwrap();
    let healthy = status
        .workers
        .iter()
        .filter(|worker| worker.trouble.is_none())
        .count();
    let lapses: u64 = status.workers.iter().map(|worker| worker.lapses).sum();
    let lost = lapses + measurements.cancelled;
    let tries = (tcp_connects() - connects) as f64 / workers as f64;
    show(
        "peak memory",
        memory.max(coordinator.peak_megabytes()),
        "MB",
        Target::AtMost(1000.0),
    );
    show(
        "after SIGKILL and 5 s of outage, reconnected and healthy",
        healthy as f64,
        "workers",
        Target::AtLeast(workers as f64),
    );
    show("lost", lost as f64, "leases", Target::AtMost(0.0));
    show(
        "attempts to connect",
        tries,
        "for each worker",
        Target::AtMost(10.0),
    );
    let latency = measurements.percentile_99(restarted, restarted + ROUND);
    show(
        "99% of the calls in the first 10 s, within",
        latency,
        "ms",
        Target::None,
    );
}

/// Holds one job throughout, by heartbeats, and leases and reports another every round.
async fn work(worker: FakeWorker, first: Instant, measurements: Arc<Mutex<Measurements>>) {
    let mut rounds = interval_at(first, ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Skip);
    rounds.tick().await;
    worker.greet().await;
    let long_lease = worker.lease(1).await.remove(0);

    for round in 0.. {
        rounds.tick().await;
        let leases = timed(&measurements, worker.lease(1)).await;
        timed(&measurements, worker.report(&leases)).await;
        if round % 2 == 0 && timed(&measurements, worker.heartbeat(&long_lease, round)).await {
            measurements.lock().unwrap().cancelled += 1;
        }
    }
}

async fn timed<T>(measurements: &Mutex<Measurements>, call: impl Future<Output = T>) -> T {
    let at = Instant::now();
    let reply = call.await;
    measurements.lock().unwrap().calls.push((at, at.elapsed()));
    reply
}

/// The TCP connections that this machine has tried to open, refused ones included.
fn tcp_connects() -> u64 {
    let table = fs::read_to_string("/proc/net/snmp").expect("Linux");
    let mut rows = table
        .lines()
        .filter(|line| line.starts_with("Tcp:"))
        .map(str::split_whitespace);
    let names = rows.next().expect("a row of names");
    let values = rows.next().expect("a row of values");
    let (_, opens) = names
        .zip(values)
        .find(|&(name, _)| name == "ActiveOpens")
        .expect("a column");
    opens.parse().expect("a count")
}
