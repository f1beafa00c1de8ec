//! Counts a block: fills its tables within the memory allowed, and multiplies them.

use super::passes::Lister;
use super::product::{Product, transpose};
use super::reference;
use super::simd::{LANES, Lanes, Simd};
use super::subsets::SUBSETS;
use super::sums::Sums;
use super::table::Filler;
use crate::plan::v1::stars::{BLACK, Block, EVEN, Half, Prefixes, Star, WHITE};
use crate::{Control, Stopped};

/// The most that the lists take, in bytes, where memory allows.
const LISTS_BYTES: usize = 32 << 20;

/// The tables and lists that a thread reuses between jobs. Call [`Workspace::count`] for the blocks of
/// each pivot.
pub(crate) struct Workspace {
    /// The most that the tables may take, in bytes.
    tables_bytes: usize,
    /// A block is left to the reference if a cell might reach this.
    pub(super) cell_limit: u64,
    /// All tables of the *kept* colour (see [`super::product`]), followed by one table of the other colour.
    tables: Vec<Lanes>,
    pub(super) lister: Lister,
    /// A bit flip to plant in a table.
    #[cfg(test)]
    pub(super) fault: Option<super::flip::Flip>,
}

impl Workspace {
    /// A workspace that takes at most `memory` bytes: half for tables and up to a quarter for lists.
    /// The rest is left for covers and other small things.
    pub(crate) fn new(memory: usize) -> Self {
        Self {
            tables_bytes: memory / 2,
            cell_limit: 1 << 31,
            tables: vec![],
            lister: Lister::new((memory / 4).min(LISTS_BYTES)),
            #[cfg(test)]
            fault: None,
        }
    }

    /// Counts blocks that all have these pivots.
    pub(super) fn count<'a, S: Simd>(
        &mut self,
        simd: S,
        prefixes: &Prefixes,
        pivots: &[Half],
        blocks: impl Iterator<Item = Block<'a>>,
        control: &Control,
    ) -> Result<Sums, Stopped> {
        let kept_colour = prefixes.shared_colour(pivots[0]);
        let products: Vec<Product<'_>> = pivots
            .iter()
            .map(|&pivot| Product::new(prefixes, kept_colour, pivot, pivot != pivots[0]))
            .collect();

        let mut sums = Sums::default();
        for block in blocks {
            let tables_that_fit =
                self.tables_bytes / (height(prefixes, block) * size_of::<Lanes>());
            let most_members = if tables_that_fit > LANES {
                LANES
            } else {
                tables_that_fit.saturating_sub(1).clamp(1, LANES / 2)
            };
            for white in parts(block.stars[WHITE], most_members) {
                for black in parts(block.stars[BLACK], most_members) {
                    let part = Block {
                        stars: [&white, &black],
                        ..block
                    };
                    sums += match self.count_block(simd, prefixes, &products, part, control)? {
                        Some(sums) => sums,
                        None => reference::count(prefixes, part, control)?,
                    };
                }
            }
        }
        Ok(sums)
    }

    /// Counts one block whose tables fit in memory.
    ///
    /// Gives `None` for a block that the kernel cannot count: one without tails, as on the smallest
    /// boards, or one whose numbers might overflow.
    pub(super) fn count_block<S: Simd>(
        &mut self,
        simd: S,
        prefixes: &Prefixes,
        products: &[Product<'_>],
        block: Block<'_>,
        control: &Control,
    ) -> Result<Option<Sums>, Stopped> {
        if block
            .stars
            .iter()
            .any(|star| star.members[0].count_ones() < 2)
        {
            return Ok(None);
        }

        let lines = prefixes.lines;
        let height = height(prefixes, block);
        let kept_colour = prefixes.shared_colour(block.pivots[0]);
        let kept_star = block.stars[kept_colour];
        let other_star = block.stars[1 - kept_colour];
        let members = [other_star, kept_star].map(|star| star.members.len());
        let len = (members[0].max(members[1]) + 1) * height;
        self.tables
            .reserve_exact(len.saturating_sub(self.tables.len()));
        self.tables
            .resize(len.max(self.tables.len()), Lanes::default());
        let (kept, other) = self.tables[..len].split_at_mut(len - height);

        // Fill and keep one table of the kept colour for each member of the other star.
        let mut filler = Filler::new(simd, lines, kept_colour, kept_star);
        let mut kept_bound = 0;
        for (member, table) in other_star.members.iter().zip(kept.chunks_mut(height)) {
            let fixed = [
                lines.all(1 - kept_colour) ^ member,
                products[0].odd_columns()[0],
            ];
            kept_bound = kept_bound.max(filler.fill(fixed, table, &mut self.lister, control)?);
            #[cfg(test)]
            super::flip::Flip::in_table(&mut self.fault, table);
        }

        simd.run(
            #[inline(always)]
            || transpose(kept, height, members),
        );

        // Fill the other colour's tables one at a time, and multiply each at once.
        let mut filler = Filler::new(simd, lines, 1 - kept_colour, other_star);
        let mut sums = Sums::default();
        for product in products {
            for (&member, kept) in kept_star.members.iter().zip(kept.chunks(height)) {
                let fixed = [lines.all(kept_colour) ^ member, product.odd_columns()[1]];
                let bound = filler.fill(fixed, other, &mut self.lister, control)?;
                #[cfg(test)]
                super::flip::Flip::in_table(&mut self.fault, other);
                let lane_sum = kept_bound
                    .checked_mul(bound)
                    .and_then(|cell| cell.checked_mul(height as u64));
                if kept_bound.max(bound) >= self.cell_limit || lane_sum.is_none() {
                    return Ok(None);
                }
                sums += simd.run(
                    #[inline(always)]
                    || product.multiply(member, other_star, [kept, other]),
                );
            }
        }
        Ok(Some(sums))
    }
}

/// The number of rows in each table: one for each set of even columns.
fn height(prefixes: &Prefixes, block: Block<'_>) -> usize {
    SUBSETS
        .of(
            prefixes.lines.width(EVEN),
            block.stars[WHITE].members[0].count_ones() as usize,
        )
        .len()
}

/// Cuts a star into stars of at most `most_members` members.
fn parts(star: &Star, most_members: usize) -> impl Iterator<Item = Star> {
    star.members.chunks(most_members).map(|members| Star {
        stem: star.stem,
        members: members.to_vec(),
    })
}
