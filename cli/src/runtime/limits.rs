//! Fits the process into its limits on threads and address space, as login nodes set them.
//!
//! The libraries cannot report either running out. They panic or abort, and the store waits for ever for a
//! thread that did not start. So the room is measured first, and counting takes only what is left.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::RwLock;
use std::{env, panic, thread};

use anyhow::ensure;
use nqueens_search::Pool;
use rustix::process::{Resource, getrlimit};

use crate::term::logging;

/// The threads beside the runtime's and those that count: the store's seven, the engine, and a few that block.
const OTHER_THREADS: usize = 13;
const MAX_RUNTIME_THREADS: usize = 8;
const TRIAL_STACK_BYTES: usize = 64 << 10;
const TOO_FEW_THREADS: &str = "the system allows too few threads: end other processes, or raise `ulimit -u` or the cgroup's pids.max";
/// What the standard library and tokio panic with when the system refuses them a thread.
const SPAWN_PANICS: [&str; 2] = ["failed to spawn thread", "OS can't spawn worker thread"];

/// Call it first in `main`, since it may start the program afresh.
pub fn prepare() {
    share_one_heap();
    // The user's other processes can use up the limit at any time. Stored runs survive a sudden end.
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

/// glibc reserves 64 MiB of address space for each thread's heap, until none is left for the count. It
/// reads the variable that prevents this only when a program starts.
fn share_one_heap() {
    const VARIABLE: &str = "MALLOC_ARENA_MAX";
    let is_limited = getrlimit(Resource::As).current.is_some();
    if !is_limited || env::var_os(VARIABLE).is_some_and(|heaps| heaps == "1") {
        return;
    }
    let mut arguments = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) {
        // This returns only if it fails, and a generous limit does no harm.
        let _ = Command::new(program)
            .arg0(name)
            .args(arguments)
            .env(VARIABLE, "1")
            .exec();
    }
}

/// The threads for the async runtime, if a command has room to run at all.
pub fn runtime_threads() -> anyhow::Result<usize> {
    ensure!(
        Pool::new(1, None).is_ok(),
        "the system allows too little memory: raise `ulimit -v` and `ulimit -d`"
    );
    let wanted = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_RUNTIME_THREADS);
    // One for the runtime comes with one that counts.
    let threads = spare_threads(2 * wanted) / 2;
    ensure!(threads > 0, TOO_FEW_THREADS);
    Ok(threads)
}

/// As many of `wanted` counting threads as leave room for the others, but at least one.
pub fn counting_threads(wanted: usize) -> usize {
    // Without room for the trial's stacks, the pool's limit on memory is the tighter one.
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
    tracing::warn!("the limit on processes holds only {threads} of {wanted} threads");
    threads
}

/// How many of `wanted` threads can start beside [`OTHER_THREADS`]. Only a trial shows it, since the limits
/// are shared with other processes.
fn spare_threads(wanted: usize) -> usize {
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
        // A scope alone does not wait until the system's thread has ended.
        threads
            .into_iter()
            .filter_map(|thread| thread.join().ok())
            .count()
    });
    started.saturating_sub(OTHER_THREADS)
}
