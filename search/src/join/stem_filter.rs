//! Filters placements by one stem after another. Neighbouring stems share their first queens' work.

use super::batch::Path;
use super::list::List;
use super::scan::Placements;
use super::simd::{CHUNK, Simd};

/// Keeps the placements that fit a stem. Call [`StemFilter::reset`] for each new list, then
/// [`StemFilter::apply`] for each stem in depth-first order.
#[derive(Default)]
pub(super) struct StemFilter {
    /// For each queen of the last stem: the placements that fit that queen and the earlier ones.
    levels: Vec<Level>,
    /// The last stem.
    path: Option<Path>,
    /// By chunk of the last filter: where its first survivor went, times 256, plus which survived.
    survivors: Vec<u32>,
}

/// The placements that fit the first queens of a stem.
#[derive(Default)]
struct Level {
    list: List<1>,
    bounds: Vec<u32>,
}

impl Level {
    fn placements(&self) -> Placements<'_> {
        Placements {
            list: &self.list,
            bounds: &self.bounds,
        }
    }
}

impl StemFilter {
    /// Drops the cached levels. Call this before filtering a different list of placements.
    pub(super) fn reset(&mut self) {
        self.path = None;
    }

    /// The placements of `whole` that fit the stem `path`. `keys[i][column]` has the diagonals that
    /// the stem's `i`-th queen takes on that column.
    pub(super) fn apply<'a, S: Simd>(
        &'a mut self,
        simd: S,
        whole: Placements<'a>,
        keys: &[[u64; 16]],
        path: Path,
    ) -> Placements<'a> {
        self.levels
            .resize_with(self.levels.len().max(keys.len()), Default::default);
        assert!(
            whole.range().len() < 1 << 24,
            "`survivors` has 24 bits for an index"
        );
        let shared = self
            .path
            .replace(path)
            .map_or(0, |last| last.common_len(path));
        for depth in shared..keys.len() {
            let (above, below) = self.levels.split_at_mut(depth);
            let source = above.last().map_or(whole, Level::placements);
            let taken = keys[depth][path.column(depth)];
            let range = source.range();
            let Level { list, bounds } = &mut below[0];
            self.survivors
                .resize(self.survivors.len().max(range.len() / CHUNK + 1), 0);
            bounds.resize(source.bounds.len(), 0);
            list.clear();
            let survivors = &mut self.survivors[..=range.len() / CHUNK];
            simd.run(
                #[inline(always)]
                move || {
                    // Filter all sets in one loop, since the end of a loop for each set would be
                    // mispredicted. A set's new start is the number of survivors before its old start.
                    list.extend_disjoint(
                        simd,
                        source.list,
                        range.clone(),
                        taken,
                        [0],
                        |chunk, first_survivor, kept| {
                            survivors[chunk] = (first_survivor as u32) << 8 | u32::from(kept);
                        },
                    );
                    for (bound, &old) in bounds.iter_mut().zip(source.bounds) {
                        let index = old as usize - range.start;
                        let chunk = survivors[index / CHUNK];
                        *bound = (chunk >> 8) + (chunk & ((1 << (index % CHUNK)) - 1)).count_ones();
                    }
                },
            );
        }

        self.levels[..keys.len()]
            .last()
            .map_or(whole, Level::placements)
    }
}
