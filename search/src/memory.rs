//! Budget the memory that the process may use among its counting threads.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::Counter;

/// The bytes set aside for the program itself, its connection and its plan.
const OVERHEAD: u64 = 16 << 20;
/// The bytes that a process with one counting thread needs.
pub(crate) const MIN_MEMORY: u64 = OVERHEAD + Counter::MIN_MEMORY as u64;
/// The address space of a thread's stack.
const STACK: u64 = 2 << 20;
/// The address space that the store and the threads that do not count have yet to reserve.
const RESERVED_LATER: u64 = 64 << 20;

/// The bytes that `ulimit -v` and `ulimit -d` still allow. Read once, before any counter allocates.
static ADDRESS_SPACE: LazyLock<Option<u64>> = LazyLock::new(|| {
    let limits = fs::read_to_string("/proc/self/limits").ok()?;
    let status = fs::read_to_string("/proc/self/status").ok()?;
    address_space_left(&limits, &status)
});

/// How many threads count, and in how much memory each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub(crate) threads: usize,
    pub(crate) bytes: usize,
}

impl Budget {
    /// The budget under the lowest of the `asked` limit, the cgroup's and the ulimits. `None` if not
    /// even one thread fits.
    pub(crate) fn new(threads: usize, asked: Option<u64>) -> Option<Self> {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        // Leave a quarter spare: exceeding the cgroup's limit is fatal, and other processes may share it.
        let allowed =
            cgroup_limit(&membership, Path::new("/sys/fs/cgroup")).map(|limit| limit / 4 * 3);
        let allowed = allowed.map(|bytes| bytes.max(MIN_MEMORY));
        let addressable = ADDRESS_SPACE.map(|left| usable_address_space(left, threads));

        let limit = [asked, allowed, addressable].into_iter().flatten().min();
        Self::within(threads.max(1), limit.unwrap_or(u64::MAX))
    }

    fn within(threads: usize, limit: u64) -> Option<Self> {
        let spare = usize::try_from(limit.saturating_sub(OVERHEAD)).unwrap_or(usize::MAX);
        let threads = threads.min(spare / Counter::MIN_MEMORY);
        Some(Self {
            threads,
            bytes: spare.checked_div(threads)?,
        })
    }
}

/// The bytes that may still be mapped, from `/proc/self/limits` and `/proc/self/status`.
fn address_space_left(limits: &str, status: &str) -> Option<u64> {
    let address_space = bytes_left(limits, "Max address space", status, "VmSize:");
    let data = bytes_left(limits, "Max data size", status, "VmData:");
    address_space.into_iter().chain(data).min()
}

/// One limit less its current use, or `None` if it is unlimited.
fn bytes_left(limits: &str, limit_label: &str, status: &str, used_label: &str) -> Option<u64> {
    let limit = number_after(limit_label, limits)?;
    let used_kib = number_after(used_label, status)?;
    Some(limit.saturating_sub(used_kib << 10))
}

fn number_after(label: &str, text: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(label))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// The part of the remaining address space that counting may plan to fill. It is about half, because
/// a `Vec` reserves up to twice what it fills, and a failed allocation aborts the process.
fn usable_address_space(left: u64, threads: usize) -> u64 {
    let left = left.saturating_sub(RESERVED_LATER);
    let most_threads = left / Counter::MIN_MEMORY as u64;
    (left - STACK * most_threads.min(threads as u64)) / 2
}

/// The lowest limit on the process's cgroup or one above it. Slurm and systemd set theirs on a parent.
fn cgroup_limit(membership: &str, mount: &Path) -> Option<u64> {
    membership
        .lines()
        .filter_map(|line| hierarchy_limit(line, mount))
        .min()
}

/// The lowest memory limit in the hierarchy that one line of `/proc/self/cgroup` names.
fn hierarchy_limit(line: &str, mount: &Path) -> Option<u64> {
    let (_id, rest) = line.split_once(':')?;
    let (controllers, group) = rest.split_once(":/")?;

    // The line of cgroup version 2 names no controller.
    let (root, files): (_, &[&str]) = if controllers.is_empty() {
        (mount.to_owned(), &["memory.max", "memory.high"])
    } else if controllers.split(',').any(|name| name == "memory") {
        (mount.join(controllers), &["memory.limit_in_bytes"])
    } else {
        return None;
    };

    let mut limits = Vec::new();
    for ancestor in Path::new(group).ancestors() {
        for file in files {
            limits.extend(read_limit(&root.join(ancestor).join(file)));
        }
    }
    limits.into_iter().min()
}

/// The number in a cgroup's file, or `None` if the file is missing or says `max`.
fn read_limit(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_share_the_limit_and_a_small_limit_allows_fewer() {
        assert_eq!(
            Budget::within(4, 416 << 20).unwrap(),
            Budget {
                threads: 4,
                bytes: 100 << 20
            }
        );
        assert_eq!(
            Budget::within(64, 56 << 20).unwrap(),
            Budget {
                threads: 2,
                bytes: 20 << 20
            }
        );
        assert_eq!(Budget::within(1, MIN_MEMORY - 1), None);
    }

    #[test]
    fn the_tighter_of_the_two_limits_on_address_space_counts() {
        let status = "VmSize:\t 300 kB\nVmData:\t 100 kB\n";
        for (data, all, left) in [
            ("unlimited", "unlimited", None),
            ("unlimited", "409600", Some(100 << 10)),
            ("153600", "409600", Some(50 << 10)),
        ] {
            let limits = format!(
                "Max data size  {data}  unlimited  bytes\nMax address space  {all}  unlimited  bytes"
            );
            assert_eq!(address_space_left(&limits, status), left);
        }
    }

    #[test]
    fn the_lowest_limit_above_the_process_counts_in_both_cgroup_versions() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("job/memory.max", "3000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.high", "4000\n"),
            ("other/memory.max", "10\n"),
            ("memory/memory.limit_in_bytes", "2000\n"),
        ] {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }

        assert_eq!(cgroup_limit("0::/job/step\n", mount.path()), Some(3000));
        assert_eq!(
            cgroup_limit("5:cpu:/other\n4:memory:/docker/abc\n0::/\n", mount.path()),
            Some(2000)
        );
        assert_eq!(cgroup_limit("0::/\n", mount.path()), None);
    }
}
