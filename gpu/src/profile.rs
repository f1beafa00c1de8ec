//! Where a device's time went.

use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use nqueens_search::Tally;

/// A job that a [`Device`](crate::Device) has finished.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Counted {
    /// The job's count and balance.
    pub tally: Tally,
    /// Device time: from the start of the job's first command to the end of its last, by the device's clock.
    pub time: Duration,
    /// The device time, by kind of command.
    pub profile: Profile,
}

/// What a device did for a job, by its own clock. Add the profiles of several jobs with `+=`, and print
/// a profile to get a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The kernel that adds a row to the lists.
    pub extend: Commands,
    /// The kernel that fills the tables from the last lists.
    pub count_tails: Commands,
    /// The kernel that takes the product and the balance.
    pub multiply: Commands,
    /// Clearing tables and reports, and copying reports to the host.
    pub transfers: Commands,
    /// The gaps between the job's first command and its last.
    pub idle: Duration,
    /// The blocks that the device counted.
    pub blocks: u64,
    /// The blocks that went to the processor: those of the smallest boards, and any that might overflow.
    pub blocks_on_cpu: u64,
    /// The reports that the host waited for, while later steps were queued.
    pub waits: u64,
    /// The steps whose lists did not fit, and which were done again in two parts.
    pub retries: u64,
    /// The bytes copied between the host and the device, apart from the kernels' arguments.
    pub bytes_copied: u64,
}

/// The commands of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commands {
    /// How many commands ran.
    pub count: u64,
    /// The total time of the commands.
    pub time: Duration,
    /// The time of the longest command.
    pub longest: Duration,
}

/// Which of a profile's [`Commands`] a command belongs to.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Extend,
    CountTails,
    Multiply,
    Transfer,
}

impl Profile {
    /// The time from the start of the first command to the end of the last.
    pub fn time(&self) -> Duration {
        self.extend.time
            + self.count_tails.time
            + self.multiply.time
            + self.transfers.time
            + self.idle
    }

    pub(crate) fn record(&mut self, kind: Kind, time: Duration) {
        let commands = match kind {
            Kind::Extend => &mut self.extend,
            Kind::CountTails => &mut self.count_tails,
            Kind::Multiply => &mut self.multiply,
            Kind::Transfer => &mut self.transfers,
        };
        *commands += Commands {
            count: 1,
            time,
            longest: time,
        };
    }
}

impl AddAssign for Commands {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.time += other.time;
        self.longest = self.longest.max(other.longest);
    }
}

impl AddAssign for Profile {
    fn add_assign(&mut self, other: Self) {
        self.extend += other.extend;
        self.count_tails += other.count_tails;
        self.multiply += other.multiply;
        self.transfers += other.transfers;
        self.idle += other.idle;
        self.blocks += other.blocks;
        self.blocks_on_cpu += other.blocks_on_cpu;
        self.waits += other.waits;
        self.retries += other.retries;
        self.bytes_copied += other.bytes_copied;
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "{:12}{:>10}{:>12}{:>12}",
            "", "commands", "time", "longest"
        )?;
        let kinds = [
            ("extend", self.extend),
            ("count_tails", self.count_tails),
            ("multiply", self.multiply),
            ("transfers", self.transfers),
        ];
        for (name, commands) in kinds {
            let Commands {
                count,
                time,
                longest,
            } = commands;
            writeln!(
                formatter,
                "{name:12}{count:>10}{time:>12.2?}{longest:>12.2?}"
            )?;
        }
        writeln!(formatter, "{:22}{:>12.2?}", "idle", self.idle)?;
        write!(
            formatter,
            "blocks: {} (and {} on the CPU), waits: {}, retries: {}, bytes copied: {}",
            self.blocks, self.blocks_on_cpu, self.waits, self.retries, self.bytes_copied
        )
    }
}
