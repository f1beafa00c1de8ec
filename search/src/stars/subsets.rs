//! Numbers the sets of columns of each size, so that lists and tables can be arrays.

use std::sync::LazyLock;

use crate::plan::v1::stars::Half;

/// The most lines of one parity.
pub(super) const MAX_WIDTH: usize = 16;

pub(super) static SUBSETS: LazyLock<Subsets> = LazyLock::new(Subsets::new);

/// A set's *rank* is its place among those of its size, in ascending order. The sets of a narrower
/// board come first, so one numbering serves every width.
pub(super) struct Subsets {
    by_size: [Vec<u16>; MAX_WIDTH + 1],
    ranks: Box<[u16; 1 << MAX_WIDTH]>,
}

impl Subsets {
    fn new() -> Self {
        let mut by_size: [Vec<u16>; MAX_WIDTH + 1] = Default::default();
        let mut ranks = Vec::with_capacity(1 << MAX_WIDTH);
        for set in 0..=u16::MAX {
            let same_size = &mut by_size[set.count_ones() as usize];
            ranks.push(same_size.len() as u16);
            same_size.push(set);
        }
        Self {
            by_size,
            ranks: ranks.try_into().expect("a rank for each set"),
        }
    }

    /// The sets of `size` out of `width` columns, by rank.
    pub(super) fn of(&self, width: usize, size: usize) -> &[u16] {
        let sets = &self.by_size[size];
        &sets[..sets.partition_point(|&set| Half::from(set) >> width == 0)]
    }

    /// The rank of every set, indexed by the set.
    #[inline(always)]
    pub(super) fn ranks(&self) -> &[u16; 1 << MAX_WIDTH] {
        &self.ranks
    }

    #[inline(always)]
    pub(super) fn rank(&self, set: u16) -> usize {
        self.ranks[usize::from(set)].into()
    }
}
