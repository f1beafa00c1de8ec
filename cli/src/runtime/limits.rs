//! Fits the process into its limits on threads and address space, as login nodes set them.
//!
//! When either runs out, the libraries panic or abort, or the store waits for ever for a thread that did not
//! start. So this module measures what is available first, and counting uses only what is left.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::RwLock;
use std::{env, panic, thread};

use anyhow::ensure;
use nqueens_search::Pool;
use rustix::process::{Resource, getrlimit};

use crate::term::logging;

/// Threads needed besides the runtime's and the counting ones: seven for the store, the engine, and a few blocking tasks.
const OTHER_THREADS: usize = 13;
const MAX_RUNTIME_THREADS: usize = 8;
const TRIAL_STACK_BYTES: usize = 64 << 10;
const TOO_FEW_THREADS: &str = "the system allows too few threads: end other processes, or raise `ulimit -u` or the cgroup's pids.max";
/// What the standard library and tokio panic with when the system refuses them a thread.
const SPAWN_PANICS: [&str; 2] = ["failed to spawn thread", "OS can't spawn worker thread"];

/// Adapts the process to its limits. Call this first in `main`, since it may re-execute the program.
pub fn prepare() {
    share_one_heap();
    // The user's other processes can use up the thread limit at any time. Exit with a clear error then:
    // stored runs survive a sudden exit.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let message = panic.payload_as_str().unwrap_or_default();
        if SPAWN_PANICS.iter().any(|start| message.starts_with(start)) {
            logging::fatal(TOO_FEW_THREADS);
            process::exit(1);
        }
        usual_hook(panic);
    }));
}

/// Under `ulimit -v`, re-executes the program with one malloc arena. Otherwise glibc reserves 64 MiB of address
/// space for each thread, until none is left for the count. It reads the variable only when a program starts.
fn share_one_heap() {
    const VARIABLE: &str = "MALLOC_ARENA_MAX";
    let is_limited = getrlimit(Resource::As).current.is_some();
    if !is_limited || env::var_os(VARIABLE).is_some_and(|heaps| heaps == "1") {
        return;
    }

    let mut arguments = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) {
        // `exec` returns only if it fails. Continue then, since the limit may be high enough anyway.
        let _ = Command::new(program)
            .arg0(name)
            .args(arguments)
            .env(VARIABLE, "1")
            .exec();
    }
}

/// The number of threads for the async runtime. Fails if the limits are too low to run at all.
pub fn runtime_threads() -> anyhow::Result<usize> {
    ensure!(
        Pool::new(1, None).is_ok(),
        "the system allows too little memory: raise `ulimit -v` and `ulimit -d`"
    );

    let wanted = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_RUNTIME_THREADS);
    // Reserve one counting thread for each runtime thread.
    let threads = spare_threads(2 * wanted) / 2;
    ensure!(threads > 0, TOO_FEW_THREADS);
    Ok(threads)
}

/// Reduces `wanted` counting threads to what the process limit allows, but to no fewer than one.
pub fn counting_threads(wanted: usize) -> usize {
    // Try only as many threads as fit in memory. If that is fewer than `wanted`, the pool reduces them anyway.
    let tried = Pool::new(wanted, None)
        .map_or(0, |pool| pool.threads())
        .min(wanted);
    if tried == 0 {
        return wanted;
    }

    let threads = spare_threads(tried).max(1);
    if threads == tried {
        return wanted;
    }
    tracing::warn!("the limit on processes allows only {threads} of {wanted} threads");
    threads
}

/// How many of `wanted` threads can start beside [`OTHER_THREADS`]. Only a trial shows it, since the limits
/// are shared with other processes.
fn spare_threads(wanted: usize) -> usize {
    // The trial threads block on the gate, so that all of them exist at the same time.
    let gate = RwLock::new(());
    let started = thread::scope(|scope| {
        let closed = gate.write();
        let mut threads = Vec::new();
        while threads.len() < wanted + OTHER_THREADS {
            let builder = thread::Builder::new().stack_size(TRIAL_STACK_BYTES);
            let Ok(thread) = builder.spawn_scoped(scope, || drop(gate.read())) else {
                break;
            };
            threads.push(thread);
        }

        drop(closed);
        // Join explicitly: a scope alone does not wait until the OS thread has exited.
        threads
            .into_iter()
            .filter_map(|thread| thread.join().ok())
            .count()
    });

    started.saturating_sub(OTHER_THREADS)
}
