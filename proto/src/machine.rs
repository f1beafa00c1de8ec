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
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let architecture = std::env::consts::ARCH;
    match (
        cpuinfo_value(&cpuinfo, "model name"),
        cpuinfo_value(&cpuinfo, "CPU part"),
    ) {
        (Some(name), _) => format!("{name:.60}"),
        (None, Some(part)) => format!("{architecture} part {part:.10}"),
        (None, None) => architecture.into(),
    }
}

/// The value of the first line with this key, unless it is empty.
fn cpuinfo_value<'a>(cpuinfo: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
    Some(value.trim()).filter(|value| !value.is_empty())
}

/// This program's commit, abbreviated to 12 characters.
pub fn commit() -> String {
    format!("{:.12}", nqueens_ledger::commit())
}

/// The processor time that this thread has used. It does not advance while the thread waits.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}
