//! Cuts the search of a board into numbered jobs.
//!
//! Each method numbers the *prefixes* of its search. A plan cuts those numbers into equal ranges,
//! and shuffles the ranges so that the first jobs are a fair sample of all.
//!
//! The numberings and the default job counts are frozen, each under its version: see [`v1`].
//! [`block`] and [`listing`] show the jobs of `stars` in a form that an independent program can check.

mod block;
mod listing;
pub(crate) mod v1;

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

pub use self::block::Block;
use self::v1::default_jobs;
use self::v1::shuffle::shuffle;
use crate::{Board, Method};

/// The plan versions that this program counts. New plans get the last.
pub const PLAN_VERSIONS: RangeInclusive<u32> = 1..=1;

/// The most jobs that a plan may have.
pub const MAX_JOBS: u64 = 1 << 32;

/// The jobs of one count: a pure function of board, method, job count and version. Cheap to clone.
///
/// Start a count with [`Plan::new`] or [`Plan::with_jobs`], and rebuild its plan elsewhere with
/// [`Plan::with_version`]. [`Plan::job`] then gives any job, for a [`Counter`](crate::Counter) to count.
#[derive(Clone, Debug)]
pub struct Plan {
    board: Board,
    version: u32,
    len: u64,
    prefixes: Arc<Prefixes>,
}

/// The numbering of one board's search.
#[derive(Debug)]
pub(crate) enum Prefixes {
    Dfs(v1::dfs::Prefixes),
    Join(v1::join::Prefixes),
    Stars(v1::stars::Prefixes),
}

/// A slice of the search, complete in itself. A [`Counter`](crate::Counter) counts it.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) prefixes: Arc<Prefixes>,
    pub(crate) range: Range<u64>,
    /// For `stars`: the blocks of the first pivot, once [`Job::prepare`] has found them.
    pub(crate) first_pivot: OnceLock<Option<v1::stars::PivotBlocks>>,
}

/// Why a plan cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The job count is out of range.
    #[error("the job count must be from 1 to {MAX_JOBS}, not {0}")]
    Jobs(u64),
    /// The version is not one of [`PLAN_VERSIONS`].
    #[error("plan version {0} is unknown to this program, whose newest is {newest}", newest = PLAN_VERSIONS.end())]
    Version(u32),
    /// The method does not count boards with fixed queens or blocked squares.
    #[error("the stars method counts full boards only: use join or dfs for this one")]
    NeedsFullBoard,
}

// These are here, and not beside `Method`, because which boards a method counts is a rule of its plans.
impl Method {
    /// Fails unless this method counts the board.
    pub fn check(self, board: &Board) -> Result<(), PlanError> {
        if self == Self::Stars && !board.is_full() {
            Err(PlanError::NeedsFullBoard)
        } else {
            Ok(())
        }
    }

    /// This method if it can count the board, and otherwise `join`, which counts any board.
    fn or_join(self, board: &Board) -> Self {
        if self.check(board).is_ok() {
            self
        } else {
            Self::Join
        }
    }
}

impl Plan {
    /// The plan with the default number of jobs, which is fixed for each plan version. It takes `join`
    /// where the method does not count the board; [`Plan::try_new`] refuses instead.
    pub fn new(board: Board, method: Method) -> Self {
        let prefixes = Prefixes::newest(&board, method);
        let jobs = prefixes.default_jobs(&board).min(MAX_JOBS);
        Self::from_prefixes(board, prefixes, jobs, *PLAN_VERSIONS.end())
    }

    /// The plan with the default number of jobs, if the method counts the board.
    pub fn try_new(board: Board, method: Method) -> Result<Self, PlanError> {
        method.check(&board).map(|()| Self::new(board, method))
    }

    /// The plan with `jobs` jobs, or with as many as there is work for if that is fewer. Like
    /// [`Plan::new`], it takes `join` where the method does not count the board.
    pub fn with_jobs(board: Board, method: Method, jobs: u64) -> Result<Self, PlanError> {
        Self::with_version(board, method.or_join(&board), jobs, *PLAN_VERSIONS.end())
    }

    /// Makes a plan again from its [`board`](Self::board), [`method`](Self::method),
    /// [`len`](Self::len) and [`version`](Self::version).
    pub fn with_version(
        board: Board,
        method: Method,
        jobs: u64,
        version: u32,
    ) -> Result<Self, PlanError> {
        let prefixes = Prefixes::new(&board, method, version)?;
        if !(1..=MAX_JOBS).contains(&jobs) {
            return Err(PlanError::Jobs(jobs));
        }
        Ok(Self::from_prefixes(board, prefixes, jobs, version))
    }

    fn from_prefixes(board: Board, prefixes: Prefixes, jobs: u64, version: u32) -> Self {
        Self {
            board,
            version,
            len: jobs.min(prefixes.len()).max(1),
            prefixes: Arc::new(prefixes),
        }
    }

    /// The board that is counted.
    pub fn board(&self) -> &Board {
        &self.board
    }

    /// The method that counts the board.
    pub fn method(&self) -> Method {
        self.prefixes.method()
    }

    /// The version of the job numbering and the weights.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The number of jobs.
    #[expect(clippy::len_without_is_empty, reason = "a plan has at least one job")]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// The job with this id, if it is below [`len`](Self::len).
    pub fn job(&self, id: u64) -> Option<Job> {
        let slot = self.slot(id)?;
        let range = match self.prefixes.stars() {
            Some(stars) => stars.job_numbers(slot, self.len).0,
            None => self.first_prefix(slot)..self.first_prefix(slot + 1),
        };
        Some(Job {
            prefixes: Arc::clone(&self.prefixes),
            range,
            first_pivot: OnceLock::new(),
        })
    }

    /// Into how many classes the jobs fall. In each, the jobs' [balances](crate::Tally::balance) add
    /// up to 0, modulo 2^64. It is 0 for a method without a balance.
    pub fn balance_classes(&self) -> u32 {
        self.prefixes
            .stars()
            .map_or(0, |stars| stars.balance_classes(self.len))
    }

    /// Which of the [`balance_classes`](Self::balance_classes) a job is in, from 0.
    pub fn balance_class(&self, id: u64) -> Option<u32> {
        let stars = self.prefixes.stars()?;
        let (_, class) = stars.job_numbers(self.slot(id)?, self.len);
        Some(class)
    }

    /// How many queens stand on the more crowded colour of squares, if the plan makes that the same
    /// in all of a job's solutions. Plans of `stars` do, unless they have very few jobs.
    pub fn crowded_colour_queens(&self, id: u64) -> Option<usize> {
        let stars = self.prefixes.stars()?;
        let (numbers, _) = stars.job_numbers(self.slot(id)?, self.len);
        stars.crowded_colour_queens(numbers)
    }

    /// Where the `slot`-th of the equal ranges of prefixes starts.
    fn first_prefix(&self, slot: u64) -> u64 {
        (u128::from(slot) * u128::from(self.prefixes.len()) / u128::from(self.len)) as u64
    }

    /// A job's index in the order of the prefixes. Job ids are a shuffle of these slots.
    fn slot(&self, id: u64) -> Option<u64> {
        (id < self.len).then(|| shuffle(id, self.len))
    }

    /// Every job, in the order of their ids.
    pub fn jobs(&self) -> impl Iterator<Item = Job> + '_ {
        (0..self.len).filter_map(|id| self.job(id))
    }
}

impl Job {
    /// The method that counts this job.
    pub fn method(&self) -> Method {
        self.prefixes.method()
    }

    /// Does the job's fixed setup now, so that counting can skip it. Call this before timing a job as
    /// a sample: the setup would make a very short job seem slower than its share of the plan.
    pub fn prepare(&self) {
        self.first_pivot
            .get_or_init(|| self.prefixes.stars()?.by_pivot(self.range.clone()).next());
    }

    /// What a job of `stars` counts, as plain sets of rows and columns. `None` for other methods.
    pub fn blocks(&self) -> Option<impl Iterator<Item = Block>> {
        let pivots = self.prefixes.stars()?.by_pivot(self.range.clone());
        Some(pivots.flat_map(|of_pivot| {
            of_pivot
                .blocks()
                .flat_map(Block::for_each_pivot)
                .collect::<Vec<_>>()
        }))
    }
}

impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        self.board == other.board
            && self.method() == other.method()
            && self.len == other.len
            && self.version == other.version
    }
}

impl Eq for Plan {}

impl Prefixes {
    fn new(board: &Board, method: Method, version: u32) -> Result<Self, PlanError> {
        match (method, version) {
            (Method::Dfs, 1) => Ok(Self::Dfs(v1::dfs::Prefixes::new(board))),
            (Method::Join, 1) => Ok(Self::Join(v1::join::Prefixes::new(board))),
            (Method::Stars, 1) => method
                .check(board)
                .map(|()| Self::Stars(v1::stars::Prefixes::new(board.n()))),
            (Method::Dfs | Method::Join | Method::Stars, 0 | 2..) => {
                Err(PlanError::Version(version))
            }
        }
    }

    /// The numbering that new plans get.
    pub(crate) fn newest(board: &Board, method: Method) -> Self {
        Self::new(board, method.or_join(board), *PLAN_VERSIONS.end())
            .expect("every method has the newest version")
    }

    fn default_jobs(&self, board: &Board) -> u64 {
        match self {
            Self::Dfs(prefixes) => default_jobs::dfs::jobs(prefixes),
            Self::Join(prefixes) => default_jobs::join::jobs(board, prefixes),
            Self::Stars(prefixes) => default_jobs::stars::jobs(prefixes),
        }
    }

    fn len(&self) -> u64 {
        match self {
            Self::Dfs(prefixes) => prefixes.len(),
            Self::Join(prefixes) => prefixes.len(),
            Self::Stars(prefixes) => prefixes.len(),
        }
    }

    fn method(&self) -> Method {
        match self {
            Self::Dfs(_) => Method::Dfs,
            Self::Join(_) => Method::Join,
            Self::Stars(_) => Method::Stars,
        }
    }

    fn stars(&self) -> Option<&v1::stars::Prefixes> {
        if let Self::Stars(prefixes) = self {
            Some(prefixes)
        } else {
            None
        }
    }
}
