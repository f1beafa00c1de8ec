//! Ten thousand connected workers, through a restart of their coordinator.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::{JoinSet, block_in_place};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

use crate::rig::{Coordinator, Faker};
use crate::{Target, millis, show};

const ROUND: Duration = Duration::from_secs(10);
/// The first round is for connecting, and the next three are measured.
const KILL_AT: Duration = Duration::from_secs(40);
const OUTAGE: Duration = Duration::from_secs(5);
/// Long enough for a lease that nobody renews after the restart to lapse.
const AFTER_RESTART: Duration = Duration::from_secs(70);

#[derive(Default)]
struct Tally {
    /// When each call was made, and how long it took.
    calls: Vec<(Instant, Duration)>,
    cancelled: u64,
}

impl Tally {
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
    let (start, tally, mut tasks) = (Instant::now(), Arc::new(Mutex::default()), JoinSet::new());
    for number in 0..workers {
        let first = start + ROUND * number as u32 / workers as u32;
        tasks.spawn(work(
            Faker::new(&coordinator, number),
            first,
            Arc::clone(&tally),
        ));
    }
    sleep_until(start + KILL_AT).await;
    let slow = tally
        .lock()
        .unwrap()
        .percentile_99(start + ROUND, start + KILL_AT);
    show(
        &format!("99% of the calls of {workers} workers, within"),
        slow,
        "ms",
        Target::AtMost(100.0),
    );
    let (memory, connects) = (coordinator.peak_megabytes(), tcp_connects());

    coordinator.kill();
    sleep_until(start + KILL_AT + OUTAGE).await;
    block_in_place(|| coordinator.restart());
    let restarted = Instant::now();
    sleep_until(restarted + AFTER_RESTART).await;
    let status = block_in_place(|| coordinator.status());
    assert!(tasks.try_join_next().is_none(), "a worker has ended");

    let tally = tally.lock().unwrap();
    let back = status
        .workers
        .iter()
        .filter(|worker| worker.trouble.is_none())
        .count();
    let lost = status
        .workers
        .iter()
        .map(|worker| worker.lapses)
        .sum::<u64>()
        + tally.cancelled;
    let tries = (tcp_connects() - connects) as f64 / workers as f64;
    show(
        "peak memory",
        memory.max(coordinator.peak_megabytes()),
        "MB",
        Target::AtMost(1000.0),
    );
    show(
        "after SIGKILL and 5 s of outage, back and well",
        back as f64,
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
    let slow = tally.percentile_99(restarted, restarted + ROUND);
    show(
        "99% of the calls in the first 10 s, within",
        slow,
        "ms",
        Target::None,
    );
}

/// Holds one job throughout, by heartbeats, and leases and reports another every round.
async fn work(faker: Faker, first: Instant, tally: Arc<Mutex<Tally>>) {
    let mut rounds = interval_at(first, ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Skip);
    rounds.tick().await;
    faker.greet().await;
    let long = faker.lease(1).await.remove(0);
    for round in 0.. {
        rounds.tick().await;
        let leases = timed(&tally, faker.lease(1)).await;
        timed(&tally, faker.report(&leases)).await;
        if round % 2 == 0 && timed(&tally, faker.heartbeat(&long, round)).await {
            tally.lock().unwrap().cancelled += 1;
        }
    }
}

async fn timed<T>(tally: &Mutex<Tally>, call: impl Future<Output = T>) -> T {
    let at = Instant::now();
    let reply = call.await;
    tally.lock().unwrap().calls.push((at, at.elapsed()));
    reply
}

/// The TCP connections that this machine has tried to open, refused ones included.
fn tcp_connects() -> u64 {
    let table = fs::read_to_string("/proc/net/snmp").expect("Linux");
    let mut rows = table
        .lines()
        .filter(|line| line.starts_with("Tcp:"))
        .map(str::split_whitespace);
    let mut columns = rows
        .next()
        .zip(rows.next())
        .into_iter()
        .flat_map(|(names, values)| names.zip(values));
    columns
        .find(|&(name, _)| name == "ActiveOpens")
        .and_then(|(_, value)| value.parse().ok())
        .expect("a count")
}
