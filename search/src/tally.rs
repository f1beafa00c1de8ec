//! What counting a job gives.

/// The result of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tally {
    /// The solutions that the job stands for, symmetry weight included.
    pub count: u128,
    /// The job's share of a checksum, which only `stars` has. See [`Plan::balance_classes`](crate::Plan::balance_classes).
    pub balance: Option<u64>,
}
