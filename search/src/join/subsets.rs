//! The subsets of some wanted sets of columns. Listing builds each set's placements from its subsets'.

use crate::board::bits;
use crate::plan::v1::join::lines::Half;

/// All subsets of the wanted sets, by size.
#[derive(Default)]
pub(super) struct Subsets(Vec<Vec<Half>>);

impl Subsets {
    /// The subsets of `wanted`, whose sets must all have one size. The wanted sets keep their order.
    pub(super) fn new(wanted: &[Half]) -> Self {
        // Bit `set % 64` of word `set / 64` marks a set.
        let columns = wanted.iter().fold(0, |all, set| all | set);
        let mut marks = vec![0u64; usize::from(columns) / 64 + 1];
        wanted
            .iter()
            .for_each(|&set| marks[usize::from(set) / 64] |= 1 << (set % 64));
        // For each column in turn, every marked set also marks itself without that column.
        for column in bits(columns) {
            for word in 0..marks.len() {
                match column.checked_sub(6) {
                    Some(word_bit) => marks[word & !(1 << word_bit)] |= marks[word],
                    None => marks[word] |= marks[word] >> (1 << column) & WITHOUT_COLUMN[column],
                }
            }
        }

        let size = wanted[0].count_ones() as usize;
        let mut by_size = vec![vec![]; size + 1];
        for (word, &marks) in marks.iter().enumerate() {
            for set in bits(marks).map(|bit| (64 * word + bit) as Half) {
                by_size[set.count_ones() as usize].push(set);
            }
        }

        by_size[size] = wanted.to_vec();
        Self(by_size)
    }

    pub(super) fn of_size(&self, size: usize) -> &[Half] {
        &self.0[size]
    }
}

/// For each of the first six columns: the bits of a word whose sets lack it.
const WITHOUT_COLUMN: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];
