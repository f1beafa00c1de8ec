//! What a run keeps: every count, every doubt and every pardon.
//!
//! Evidence is never deleted, and merging takes the union. `belief` decides what follows from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nqueens_search::{Method, Tally};
use serde::{Deserialize, Serialize};

/// The kernel of every count that a GPU or another OpenCL device has made.
pub const GPU_KERNEL: &str = "opencl";

/// Who made a count, and with what. Fields that releases before 0.3.0 did not record are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The worker's name.
    pub worker: String,
    /// The worker's host.
    pub host: String,
    /// The kernel that counted.
    pub kernel: String,
    /// The version of the worker's program.
    pub program_version: String,
    /// The name of the host's processor.
    pub processor: String,
    /// The commit of the worker's program.
    pub commit: String,
}

impl Source {
    /// Whether the source is a GPU, whose time is kept apart from processor time.
    pub fn is_gpu(&self) -> bool {
        self.kernel == GPU_KERNEL
    }

    /// Narrows `kernel` to the kernel that runs `method`. A worker describes its kernels as in
    /// `avx2 dfs=avx512`: the usual kernel, and then each method that runs on another.
    pub fn for_method(mut self, method: Method) -> Self {
        if let Some((usual, exceptions)) = self.kernel.split_once(' ')
            && exceptions.contains('=')
        {
            let exception = exceptions
                .split(' ')
                .find_map(|pair| pair.strip_prefix(method.name())?.strip_prefix('='));
            self.kernel = exception.unwrap_or(usual).to_owned();
        }
        self
    }
}

bitflags::bitflags! {
    /// Flags on a count. A store holds the bits and a ledger the names, so neither may change.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u16 {
        /// The first count that its host made in the run.
        const FIRST = 1;
        /// A coordinator's own count of a job in conflict.
        const TIE_BREAK = 1 << 1;
        /// The count arrived when the job's counts already differed.
        const DECIDING = 1 << 8;
        /// The job was counted again because its class did not balance.
        const FOR_BALANCE = 1 << 2;
        /// A miscount whose host `readmit` has since let back in.
        const PARDONED = 1 << 3;
        /// A release before 0.3.0 recorded the count. Those releases chose audits at random.
        const OLD = 1 << 4;
        /// A release before 0.3.0 chose the count for an audit.
        const DUE = 1 << 5;
        /// Derived from the run's [`Policy`]: a doubt covers the count.
        const DOUBTED = 1 << 6;
        /// Derived from the run's [`Policy`]: the count is not believed without a second one.
        const AUDITED = 1 << 7;
        /// Derived from the run's [`Policy`]: a doubt about the count's source, and not only its job, covers it.
        const SOURCE_DOUBTED = 1 << 9;
    }
}

impl Marks {
    /// The marks that [`Policy::mark`] computes. They are not evidence, so no ledger holds them.
    pub const DERIVED: Self = Self::DOUBTED
        .union(Self::AUDITED)
        .union(Self::SOURCE_DOUBTED);
}

/// One time that somebody counted a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobCount {
    /// Identifies the count within its job. A count that is reported or merged twice keeps its id.
    pub id: u64,
    /// The solutions that the job stands for, and its balance. Two counts agree only if both do.
    pub tally: Tally,
    /// The count's processor time, or a GPU's device time, in microseconds.
    pub micros: u64,
    /// When the count reached the coordinator, in seconds since the Unix epoch.
    pub at: Option<u64>,
    /// Who made the count.
    pub source: Arc<Source>,
    /// The count's flags.
    pub marks: Marks,
    /// The ids of doubts that were raised before the job was leased, and so do not cover this count.
    pub after: BTreeSet<u64>,
}

impl JobCount {
    /// A count with no date and no marks.
    pub fn new(id: u64, tally: Tally, micros: u64, source: Arc<Source>) -> Self {
        Self {
            id,
            tally,
            micros,
            at: None,
            source,
            marks: Marks::empty(),
            after: BTreeSet::new(),
        }
    }

    /// The host that made the count.
    pub fn host(&self) -> &str {
        &self.source.host
    }

    /// Whether the count is a tie-break, or arrived when the job's counts already differed.
    pub fn is_deciding(&self) -> bool {
        self.marks.intersects(Marks::DECIDING | Marks::TIE_BREAK)
    }

    /// Equal for two copies of the same count.
    fn identity(&self) -> impl Ord {
        (self.id, self.tally.count, self.tally.balance, &self.source)
    }
}

/// Every count of one job, the oldest first. The order does not depend on how the counts were merged.
///
/// [`add`](Self::add) the counts, have [`Policy::mark`] mark them, and then ask for the
/// [`verdict`](Self::verdict).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record(pub(crate) Vec<JobCount>);

impl Record {
    /// Every count, doubted or not, the oldest first.
    pub fn counts(&self) -> &[JobCount] {
        &self.0
    }

    /// Adds a count, or merges it into an existing copy. Returns whether the count is new.
    pub fn add(&mut self, count: JobCount) -> bool {
        let place = self
            .0
            .iter()
            .position(|known| known.identity() == count.identity());
        match place.map(|place| &mut self.0[place]) {
            // Copies can differ if two coordinators received the same report.
            Some(known) => {
                known.at = earliest(known.at, count.at);
                known.micros = known.micros.max(count.micros);
                known.marks |= count.marks;
                known.after.extend(count.after);
            }
            None => self.0.push(count),
        }
        self.0
            .sort_by(|one, other| (one.at, one.identity()).cmp(&(other.at, other.identity())));
        place.is_none()
    }
}

impl Extend<JobCount> for Record {
    fn extend<I: IntoIterator<Item = JobCount>>(&mut self, counts: I) {
        for count in counts {
            self.add(count);
        }
    }
}

impl FromIterator<JobCount> for Record {
    fn from_iter<I: IntoIterator<Item = JobCount>>(counts: I) -> Self {
        let mut record = Self(Vec::with_capacity(1));
        record.extend(counts);
        record
    }
}

impl IntoIterator for Record {
    type Item = JobCount;
    type IntoIter = std::vec::IntoIter<JobCount>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// An order to stop believing some counts, so that their jobs are counted again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// The counts that are doubted.
    pub about: Subject,
    /// When the doubt was raised, in seconds since the Unix epoch.
    pub at: Option<u64>,
    /// When the doubt was pardoned. A pardoned doubt covers no count.
    pub pardoned_at: Option<u64>,
}

/// What a [`Doubt`] is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    /// `recount`: the counts whose source has all the fields that are given.
    Source {
        /// The host.
        host: Option<String>,
        /// The kernel.
        kernel: Option<String>,
        /// The version of the program.
        program_version: Option<String>,
    },
    /// `recount --job`: the counts of these jobs.
    Jobs(BTreeSet<u64>),
    /// The counts of a worker name that a release before 0.3.0 shut out.
    Name(String),
    /// A host that miscounted in another run. Such a doubt covers no count, but makes the host suspect here too.
    Miscount {
        /// The host.
        host: String,
        /// The id of the other run.
        run: String,
    },
}

/// A run's evidence apart from its counts: the audit share and the doubts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The share of jobs that is counted twice.
    pub audit: f64,
    /// Whether the audit share also applies to [`OLD`](Marks::OLD) counts.
    pub audits_old_counts: bool,
    /// Every doubt, by its id.
    pub doubts: BTreeMap<u64, Doubt>,
    /// The job and the worker of each miscount that 0.2.0 replaced. That release did not keep the value.
    pub old_miscounts: BTreeSet<(u64, String)>,
}

impl Policy {
    /// A policy with this audit share and no doubts.
    pub fn with_audit(audit: f64) -> Self {
        Self {
            audit,
            ..Self::default()
        }
    }

    /// Adds the doubts and pardons of `other`, and keeps the higher audit share.
    pub fn merge(&mut self, other: Self) {
        self.audit = self.audit.max(other.audit);
        self.audits_old_counts |= other.audits_old_counts;
        self.old_miscounts.extend(other.old_miscounts);
        for (id, doubt) in other.doubts {
            let pardoned_at = doubt.pardoned_at;
            let known = self.doubts.entry(id).or_insert(doubt);
            known.pardoned_at = earliest(known.pardoned_at, pardoned_at);
        }
    }

    /// The doubts that have not been pardoned, with their ids.
    pub fn open_doubts(&self) -> impl Iterator<Item = (u64, &Subject)> {
        self.doubts
            .iter()
            .filter(|(_, doubt)| doubt.pardoned_at.is_none())
            .map(|(&id, doubt)| (id, &doubt.about))
    }
}

fn earliest(one: Option<u64>, other: Option<u64>) -> Option<u64> {
    one.into_iter().chain(other).min()
}
