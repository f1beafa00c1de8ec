//! What a count records about the machine and the program that made it.

use std::fs;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The system's host name.
pub fn host() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// The processor's name. Linux gives none on ARM, so there it is the architecture and the part number.
pub fn processor() -> String {
    let facts = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let fact = |key: &str| {
        let mut pairs = facts.lines().filter_map(|line| line.split_once(':'));
        pairs
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    };
    let architecture = std::env::consts::ARCH;
    match (fact("model name"), fact("CPU part")) {
        (Some(name), _) => format!("{name:.60}"),
        (None, Some(part)) => format!("{architecture} part {part:.10}"),
        (None, None) => architecture.into(),
    }
}

/// The start of this program's commit, which is enough to find it.
pub fn commit() -> String {
    format!("{:.12}", nqueens_ledger::commit())
}

/// The processor time that this thread has used. Unlike the wall clock, it stands while the thread waits.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}
