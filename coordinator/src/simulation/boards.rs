//! The plans of the simulated runs. Each is really counted once, and the machines then look up its tallies.

use std::sync::LazyLock;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};

/// A plan, and the true tally of each of its jobs.
pub struct KnownPlan {
    pub plan: Plan,
    pub tallies: Vec<Tally>,
}

/// Small plans: of one job, of less than a page of stored records, and of more than a page. No two plans
/// have the same n, so n identifies a plan.
pub static SHORT: LazyLock<[KnownPlan; 5]> = LazyLock::new(|| {
    [
        (8, Method::Dfs, 1),
        (9, Method::Dfs, 6),
        (10, Method::Stars, 5),
        (11, Method::Stars, 14),
        (12, Method::Join, 35),
    ]
    .map(KnownPlan::new)
});

/// Plans with more jobs than one step of a sweep covers.
pub static LONG: LazyLock<[KnownPlan; 2]> =
    LazyLock::new(|| [(13, Method::Join, 1100), (18, Method::Stars, 1100)].map(KnownPlan::new));

impl KnownPlan {
    fn new((n, method, jobs): (usize, Method, u64)) -> Self {
        // Block a square: on a full board, the check against the published total would catch a wrong total
        // before the rules under test do. `stars` accepts only full boards.
        let full = Board::full(n).unwrap();
        let board = if method == Method::Stars {
            full
        } else {
            full.with_blocked(0, 0).unwrap()
        };
        let plan = Plan::with_jobs(board, method, jobs).unwrap();
        let mut counter = Counter::new(Kernel::best()).unwrap();
        let tallies = plan
            .jobs()
            .map(|job| counter.tally(&job, &Control::default()).unwrap())
            .collect();
        Self { plan, tallies }
    }

    /// The plan of the run with this id, such as `q12-3fa9c0112b`.
    pub fn of_run(id: &str) -> &'static Self {
        let n = id[1..].split('-').next().unwrap().parse();
        SHORT
            .iter()
            .chain(&*LONG)
            .find(|known| Ok(known.plan.board().n()) == n)
            .unwrap()
    }

    /// The flaky worker's wrong tally for a job. The random `error` picks how far off it is, which is always
    /// less than for [`wrong`](Self::wrong), so the two never agree.
    pub fn miscount(&self, job: u64, error: u64) -> Tally {
        // Without a balance, only the count can make the tally wrong.
        let least_excess = u64::from(self.plan.balance_classes() == 0);
        self.off_by(job, error % 1000 + least_excess, error)
    }

    /// The tally that the always-wrong host gives for a job. It is the same every time.
    pub fn wrong(&self, job: u64) -> Tally {
        self.off_by(job, 2000 + job, job)
    }

    /// The true tally with `excess` added to its count. The balance is always wrong, as in a real miscount.
    fn off_by(&self, job: u64, excess: u64, imbalance: u64) -> Tally {
        let Tally { count, balance } = self.tallies[job as usize];
        Tally {
            count: count + u128::from(excess),
            balance: balance.map(|sum| sum.wrapping_add(imbalance | 1)),
        }
    }
}
