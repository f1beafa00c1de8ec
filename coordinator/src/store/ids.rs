//! A newtype for each kind of id, so that they cannot be mixed up.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How many neighbouring jobs share one row, called a *page*. With a row for each job, sled's
/// overhead would exceed the record itself. This is part of the stored format.
pub const PAGE_JOBS: u64 = 32;

/// A run's number in the store, in order of submission.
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
    pub fn in_page(page: u64, offset: u8) -> Self {
        Self(page * PAGE_JOBS + u64::from(offset))
    }

    /// The number of the job's page.
    pub fn page(self) -> u64 {
        self.0 / PAGE_JOBS
    }

    /// The job's offset in its page.
    pub fn offset(self) -> u8 {
        (self.0 % PAGE_JOBS) as u8
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
