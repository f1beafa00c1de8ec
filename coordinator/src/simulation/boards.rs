//! The plans that runs are made of. Each is really counted once, and the machines look the tallies up.

use std::sync::LazyLock;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};

pub struct Known {
    pub plan: Plan,
    pub tallies: Vec<Tally>,
}

/// One job, part of a ledger's block, and more than a block. No two plans have the same n.
pub static SHORT: LazyLock<[Known; 5]> = LazyLock::new(|| {
    [
        (8, Method::Dfs, 1),
        (9, Method::Dfs, 6),
        (10, Method::Stars, 5),
        (11, Method::Stars, 14),
        (12, Method::Join, 35),
    ]
    .map(Known::new)
});

/// More jobs than one step of a review goes through.
pub static LONG: LazyLock<[Known; 2]> =
    LazyLock::new(|| [(13, Method::Join, 1100), (18, Method::Stars, 1100)].map(Known::new));

impl Known {
    fn new((n, method, jobs): (usize, Method, u64)) -> Self {
        let plan = Plan::with_jobs(Board::full(n).unwrap(), method, jobs).unwrap();
        let mut counter = Counter::new(Kernel::best()).unwrap();
        let tallies = plan.jobs().map(|job| counter.tally(&job, &Control::default()).unwrap()).collect();
        Self { plan, tallies }
    }

    /// The plan of the run with this id, such as `q12-3fa9c0112b`.
    pub fn of_run(id: &str) -> &'static Self {
        let n = id[1..].split('-').next().unwrap().parse();
        SHORT.iter().chain(&*LONG).find(|known| Ok(known.plan.board().n()) == n).unwrap()
    }

    /// A job's tally, off by an amount that `error` picks. Its balance is always off, as in a real miscount.
    pub fn miscount(&self, job: u64, error: u64) -> Tally {
        let Tally { count, balance } = self.tallies[job as usize];
        let excess = error % 1000 + u64::from(balance.is_none());
        Tally { count: count + u128::from(excess), balance: balance.map(|sum| sum.wrapping_add(error | 1)) }
    }

    /// What the host that is always wrong makes of a job, every time.
    pub fn wrong(&self, job: u64) -> Tally {
        self.miscount(job, job + 1)
    }
}
