//! What `nqueens-gpu` needs to count the jobs of `stars` on another device. Internal: any release may change it.
//!
//! Every set here holds lines of one parity: bit `i` is line `2 * i + parity`. Colours are 0 for white
//! and 1 for black, which is also the parity of the rows of a colour's star.

use super::Workspace;
use super::simd::with_simd;
use super::subsets::SUBSETS;
use crate::plan::Prefixes as AnyPrefixes;
use crate::plan::v1::stars::{self, ODD, PivotBlocks, Prefixes, Star};
use crate::{Control, Counter, Job, Kernel, Method, Stopped, Tally};

/// A job of `stars`, and the plan that it belongs to.
#[derive(Clone, Copy)]
pub struct StarsJob<'a> {
    job: &'a Job,
    prefixes: &'a Prefixes,
}

/// One star of each colour, with one or two pivots.
#[derive(Clone, Debug)]
pub struct Block {
    /// The pivot and, for even n, its partner if that differs.
    pub pivots: Vec<u32>,
    /// The colour whose tables for the pivot serve its partner too, with the even columns mirrored.
    pub shared_colour: usize,
    /// By colour: the rows that all members have. That is all but two, if a member has two or more.
    pub stems: [u32; 2],
    /// By colour: the row sets of the star.
    pub members: [Vec<u32>; 2],
}

impl<'a> StarsJob<'a> {
    /// Gives `None` for a job of another method.
    pub fn new(job: &'a Job) -> Option<Self> {
        let AnyPrefixes::Stars(prefixes) = &*job.prefixes else {
            return None;
        };
        Some(Self { job, prefixes })
    }

    /// The size of the board.
    pub fn n(self) -> usize {
        self.prefixes.lines.n
    }

    /// By set of odd lines: its place in the order from which the weights follow.
    pub fn places(self) -> Vec<u16> {
        (0..=self.prefixes.lines.all(ODD))
            .map(|set| self.prefixes.symmetry.place(set) as u16)
            .collect()
    }

    /// The job's blocks. A pivot's stars are chosen when its first block is asked for.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        let first = self.job.first_pivot.get().and_then(Option::clone);
        let mut numbers = self.job.range.clone();
        if first.is_some() {
            numbers.start = self.prefixes.end_of_pivot(numbers.start);
        }
        let pivots = first.into_iter().chain(self.prefixes.by_pivot(numbers));
        pivots.flat_map(move |of_pivot| self.blocks_of(&of_pivot).collect::<Vec<_>>())
    }

    /// A block from the middle of each class of the whole board.
    pub fn block_of_each_class(self) -> impl Iterator<Item = Block> {
        let classes = u64::from(self.prefixes.balance_classes(u64::MAX));
        (0..classes).filter_map(move |class| {
            let (numbers, _) = self.prefixes.job_numbers(class, classes);
            let middle = numbers.start.midpoint(numbers.end);
            let mut pivots = self
                .prefixes
                .by_pivot(middle..numbers.end)
                .chain(self.prefixes.by_pivot(numbers));
            pivots.find_map(|of_pivot| self.blocks_of(&of_pivot).next())
        })
    }

    fn blocks_of(self, of_pivot: &PivotBlocks) -> impl Iterator<Item = Block> {
        let shared_colour = self.prefixes.shared_colour(of_pivot.pivots[0]);
        of_pivot.blocks().map(move |block| Block {
            pivots: block.pivots.to_vec(),
            shared_colour,
            stems: block.stars.map(|star| star.stem),
            members: block.stars.map(|star| star.members.clone()),
        })
    }

    /// Counts a block of this board on the processor. Some of its members may have been left out.
    pub fn tally_on_cpu(self, block: &Block, control: &Control) -> Result<Tally, Stopped> {
        let stars = [0, 1].map(|colour| Star {
            stem: block.stems[colour],
            members: block.members[colour].clone(),
        });
        let blocks = std::iter::once(stars::Block {
            pivots: &block.pivots,
            stars: stars.each_ref(),
        });
        let mut workspace = Workspace::new(Counter::MIN_MEMORY);
        let kernel = Kernel::best_for(Method::Stars);
        let sums = with_simd!(kernel, |simd| workspace.count(
            simd,
            self.prefixes,
            &block.pivots,
            blocks,
            control
        ))?;
        Ok(Tally {
            count: sums.count,
            balance: Some(sums.balance),
        })
    }
}

/// The sets of `size` out of `width` lines, in ascending order. `width` is at most 16.
pub fn sets(width: usize, size: usize) -> &'static [u16] {
    SUBSETS.of(width, size)
}

/// By set: its index among the [`sets`] of its size, which is the same for every width.
pub fn ranks() -> &'static [u16] {
    SUBSETS.ranks()
}

/// Records that a count has made progress, and fails if the count was stopped.
pub fn step(control: &Control) -> Result<(), Stopped> {
    control.step()
}

/// Gives an error if the count was stopped.
pub fn check(control: &Control) -> Result<(), Stopped> {
    control.check()
}
