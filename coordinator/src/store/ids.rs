//! The numbers that name things, each of its own type so that none is taken for another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A row for each job would cost sled more than the job's record does, so this many share a *page*. It is part
/// of the stored format.
pub const PAGE_JOBS: u64 = 32;

/// A run's place in the order of submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunKey(pub u64);

/// One worker process, by the random number that it chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerId(#[serde(with = "postcard::fixint::le")] pub u64);

/// A job's number in its run's plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobId(pub u64);

/// The random number of one lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseId(pub u64);

impl JobId {
    pub fn in_page(page: u64, place: u8) -> Self {
        Self(page * PAGE_JOBS + u64::from(place))
    }

    /// The number of the page that it shares with its neighbours.
    pub fn page(self) -> u64 {
        self.0 / PAGE_JOBS
    }

    /// Where it stands in that page.
    pub fn place(self) -> u8 {
        (self.0 % PAGE_JOBS) as u8
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
