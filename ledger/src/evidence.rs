//! What a run keeps: every count, every doubt and every pardon.
//!
//! Nothing here is ever deleted, and merging is the union. `belief` says what follows from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nqueens_search::{Method, Tally};
use serde::{Deserialize, Serialize};

/// The kernel of every count that a GPU or another OpenCL device has made.
pub const GPU_KERNEL: &str = "opencl";

/// Who made a count, and with what. A text is empty where a release before 0.3.0 did not record it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The worker's name.
    pub worker: String,
    /// Its host.
    pub host: String,
    /// The kernel that counted.
    pub kernel: String,
    /// The version of its program.
    pub program_version: String,
    /// Its processor.
    pub processor: String,
    /// The commit of its program.
    pub commit: String,
}

impl Source {
    /// Whether it is a GPU, which counts only by `stars` and whose time is no processor time.
    pub fn is_gpu(&self) -> bool {
        self.kernel == GPU_KERNEL
    }

    /// The source of a count by this method. A worker describes its kernels as `avx2 dfs=avx512`: the
    /// usual one, and then each method that runs on another.
    pub fn for_method(mut self, method: Method) -> Self {
        if let Some((usual, others)) = self
            .kernel
            .split_once(' ')
            .filter(|(_, others)| others.contains('='))
        {
            let own = others
                .split(' ')
                .find_map(|other| other.strip_prefix(method.name())?.strip_prefix('='));
            self.kernel = own.unwrap_or(usual).to_owned();
        }
        self
    }
}

bitflags::bitflags! {
    /// What else is known of a count. The bits are stored, and the names are in the ledger.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u16 {
        /// It is its host's first count in the run.
        const FIRST = 1;
        /// A coordinator made it, to settle a conflict.
        const TIE_BREAK = 1 << 1;
        /// It came when the job's counts already differed.
        const DECIDING = 1 << 8;
        /// It was made because its class of jobs did not balance.
        const FOR_BALANCE = 1 << 2;
        /// It lost to another value, and `readmit` has since let its host back in.
        const PARDONED = 1 << 3;
        /// A release before 0.3.0 recorded it. Those chose their audits at random.
        const OLD = 1 << 4;
        /// That release chose it for an audit.
        const DUE = 1 << 5;
        /// Derived from the run's [`Policy`]: a doubt covers it.
        const DOUBTED = 1 << 6;
        /// Derived from the run's [`Policy`]: it is not believed without a second count.
        const AUDITED = 1 << 7;
        /// Derived from the run's [`Policy`]: a doubt covers it together with the other counts of its source.
        const SOURCE_DOUBTED = 1 << 9;
    }
}

impl Marks {
    /// The marks that are no evidence, and so are in no ledger.
    pub const DERIVED: Self = Self::DOUBTED
        .union(Self::AUDITED)
        .union(Self::SOURCE_DOUBTED);
}

/// One time that somebody counted a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobCount {
    /// Tells it from other counts of the job. A count that is reported or merged twice has one id.
    pub id: u64,
    /// The solutions that the job stands for, and its balance. Two counts agree only if both do.
    pub tally: Tally,
    /// The processor time that it took, or for a GPU the device's time.
    pub micros: u64,
    /// When it reached the coordinator, in seconds since the Unix epoch.
    pub at: Option<u64>,
    /// Who made it.
    pub source: Arc<Source>,
    /// What else is known of it.
    pub marks: Marks,
    /// The ids of the doubts that it was leased after, and that therefore do not cover it.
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

    /// The host that made it.
    pub fn host(&self) -> &str {
        &self.source.host
    }

    /// Whether it was made to settle a conflict.
    pub fn is_deciding(&self) -> bool {
        self.marks.intersects(Marks::DECIDING | Marks::TIE_BREAK)
    }

    fn identity(&self) -> impl Ord {
        (self.id, self.tally.count, self.tally.balance, &self.source)
    }
}

/// Every count of one job, the oldest first. The order does not depend on how they were merged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record(pub(crate) Vec<JobCount>);

impl Record {
    /// The counts.
    pub fn counts(&self) -> &[JobCount] {
        &self.0
    }

    /// Adds a count, or joins it with the copy that is there. Returns whether it is new.
    pub fn add(&mut self, count: JobCount) -> bool {
        let place = self
            .0
            .iter()
            .position(|known| known.identity() == count.identity());
        match place.map(|place| &mut self.0[place]) {
            // Two coordinators have had the same report.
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

/// A statement that some counts are not enough.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// Which counts.
    pub about: Subject,
    /// When it was raised, in seconds since the Unix epoch.
    pub at: Option<u64>,
    /// When it was ended. It then covers nothing.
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
    /// A host that miscounted in another run. It covers no count, but makes the host suspect here too.
    Miscount {
        /// The host.
        host: String,
        /// The id of the other run.
        run: String,
    },
}

/// What a run knows beside its counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The share of jobs that is counted twice.
    pub audit: f64,
    /// Whether that share also chooses among the [`OLD`](Marks::OLD) counts.
    pub audits_old_counts: bool,
    /// Every doubt, by its id.
    pub doubts: BTreeMap<u64, Doubt>,
    /// The job and the worker of each miscount that 0.2.0 replaced. That release did not keep the value.
    pub old_miscounts: BTreeSet<(u64, String)>,
}

impl Policy {
    /// No doubts, and this audit share.
    pub fn with_audit(audit: f64) -> Self {
        Self {
            audit,
            ..Self::default()
        }
    }

    /// The union, with the higher audit share.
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
