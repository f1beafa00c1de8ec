//! The plans that runs are made of. Each is really counted once, and the machines look the tallies up.

use std::sync::LazyLock;

use nqueens_search::{Board, Control, Counter, Kernel, Method, Plan, Tally};

pub struct Known {
    pub plan: Plan,
    pub tallies: Vec<Tally>,
}

/// One job, part of a ledger's page, and more than a page. No two plans have the same n.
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

/// More jobs than one step of a sweep goes through.
pub static LONG: LazyLock<[Known; 2]> =
    LazyLock::new(|| [(13, Method::Join, 1100), (18, Method::Stars, 1100)].map(Known::new));

impl Known {
    fn new((n, method, jobs): (usize, Method, u64)) -> Self {
        // On a full board the published value would hide a wrong total. `stars` takes no other.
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

    /// What a flaky host makes of a job. `error` picks how far off it is, which is never as far as `wrong`.
    pub fn miscount(&self, job: u64, error: u64) -> Tally {
        self.off_by(
            job,
            error % 1000 + u64::from(self.plan.balance_classes() == 0),
            error,
        )
    }

    /// What the host that is always wrong makes of a job, every time.
    pub fn wrong(&self, job: u64) -> Tally {
        self.off_by(job, 2000 + job, job)
    }

    /// Its balance is always off, as in a real miscount.
    fn off_by(&self, job: u64, excess: u64, imbalance: u64) -> Tally {
        let Tally { count, balance } = self.tallies[job as usize];
        Tally {
            count: count + u128::from(excess),
            balance: balance.map(|sum| sum.wrapping_add(imbalance | 1)),
        }
    }
}
