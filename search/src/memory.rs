//! Budget the memory that the process may use among its counting threads.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::Counter;

/// For the program, its connection and its plan.
const OVERHEAD: u64 = 16 << 20;
/// For those and one counting thread.
pub(crate) const MIN_MEMORY: u64 = OVERHEAD + Counter::MIN_MEMORY as u64;
/// The address space of a thread's stack.
const STACK: u64 = 2 << 20;
/// The address space that the store and the threads that do not count have yet to reserve.
const RESERVED_LATER: u64 = 64 << 20;

/// What `ulimit -v` and `ulimit -d` leave. It is read once, before any counter has taken its share.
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
    /// The budget under the limit that was asked for and those of the system, if one thread fits.
    pub(crate) fn new(threads: usize, asked: Option<u64>) -> Option<Self> {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        // Passing the cgroup's limit is fatal, and other processes may share it.
        let allowed =
            cgroup_limit(&membership, Path::new("/sys/fs/cgroup")).map(|limit| limit / 4 * 3);
        let allowed = allowed.map(|bytes| bytes.max(MIN_MEMORY));
        let addressable = ADDRESS_SPACE.map(|left| usable_address_space(left, threads));
        Self::within(
            threads.max(1),
            [asked, allowed, addressable]
                .into_iter()
                .flatten()
                .min()
                .unwrap_or(u64::MAX),
        )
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
    let left = [
        ("Max address space", "VmSize:"),
        ("Max data size", "VmData:"),
    ]
    .map(|(limit, used)| {
        Some(number_after(limit, limits)?.saturating_sub(number_after(used, status)? << 10))
    });
    left.into_iter().flatten().min()
}

fn number_after(label: &str, text: &str) -> Option<u64> {
    text.lines()
        .find_map(|line| line.strip_prefix(label))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// A failed allocation aborts the process, and a vector reserves up to twice what it fills.
fn usable_address_space(left: u64, threads: usize) -> u64 {
    let left = left.saturating_sub(RESERVED_LATER);
    let most_threads = left / Counter::MIN_MEMORY as u64;
    (left - STACK * most_threads.min(threads as u64)) / 2
}

/// The lowest limit on the process's cgroup or one above it. Slurm and systemd set theirs on a parent.
fn cgroup_limit(membership: &str, mount: &Path) -> Option<u64> {
    let hierarchies = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, files): (_, &[&str]) = match controllers {
            "" => (mount.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join(controllers), &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let groups = Path::new(group)
            .ancestors()
            .map(move |group| root.join(group));
        Some(groups.flat_map(move |group| files.iter().map(move |file| group.join(file))))
    });
    hierarchies
        .flatten()
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_share_the_limit_and_thin_out_when_it_is_small() {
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
