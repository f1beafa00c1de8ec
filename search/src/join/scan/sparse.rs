//! Packs the placements of many sets of odd columns without gaps, and counts no bits. It notes which
//! *words* of 64 placements have any that fit a query, and then takes those pairs one at a time.
//!
//! A loop over the bits of a mask would be mispredicted. So each loop here takes one bit of every
//! mask in a list, and goes round again with the masks that have more.

use super::lanes::Lanes;
use super::lookup::Lookup;
use super::passes::{passes, unrolled};
use super::task::Task;
use crate::join::cells::Cells;
use crate::join::query::{BLOCKS_AT_ONCE, Query};
use crate::join::simd::{CHUNK, MAX_LANES, Simd};

/// The most sets of odd columns in one scan, so that a set's number fits a byte.
pub(super) const SETS: usize = 256;

/// Queries are tried this many at a time, so that their matches stay in the cache.
const QUERIES_AT_ONCE: usize = 256;

const MAX_WORDS: usize = QUERIES_AT_ONCE * BLOCKS_AT_ONCE * MAX_LANES / size_of::<u64>();

/// Sets are written this many placements at a time, and the next set overwrites the excess.
const WRITE_LEN: usize = 32;

/// The placements of a word that fit a query.
#[derive(Clone, Copy, Default)]
struct Word {
    fitting: u64,
    first_placement: u32,
    even_set: u32,
}

/// A query that some placements fit.
#[derive(Clone, Copy, Default)]
struct Hit {
    query: Query,
    /// A bit for each word that has such a placement.
    words: u32,
}

/// Scratch space for a sparse scan.
pub(super) struct Matches {
    /// By placement: its set of odd columns.
    sets: Vec<u8>,
    hits: Box<[Hit; QUERIES_AT_ONCE]>,
    words: Box<[Word]>,
}

impl Default for Matches {
    fn default() -> Self {
        Self {
            sets: vec![],
            hits: Box::new([Default::default(); QUERIES_AT_ONCE]),
            words: vec![Word::default(); MAX_WORDS].into(),
        }
    }
}

pub(super) fn scan<S: Simd>(
    simd: S,
    lookup: &mut Lookup,
    matches: &mut Matches,
    task: Task<'_>,
    cells: &mut Cells,
) {
    assert!(
        task.placements.bounds.len() <= SETS + 1,
        "a set's number has 8 bits"
    );
    let range = task.placements.range();
    let block_len = CHUNK * S::LANES;
    matches
        .sets
        .resize(matches.sets.len().max(range.len() + WRITE_LEN), 0);
    for (set, bounds) in task.placements.bounds.windows(2).enumerate() {
        let start = bounds[0] as usize - range.start;
        let end = bounds[1] as usize - range.start;
        for at in (start..=end).step_by(WRITE_LEN) {
            matches.sets[at..][..WRITE_LEN].fill(set as u8);
        }
    }

    for blocks in passes(range.len().div_ceil(block_len)) {
        lookup.fill(
            simd,
            task,
            blocks.clone(),
            #[inline(always)]
            |block| Lanes {
                starts: std::array::from_fn(|lane| {
                    (range.start + block * block_len + CHUNK * lane) as u32
                }),
                ends: [range.end as u32; MAX_LANES],
            },
        );
        let find = unrolled!(find_words, blocks.len(), task.geometry.lookups);
        for queries in task.batch.queries[task.stem.queries.clone()].chunks(QUERIES_AT_ONCE) {
            let len = find(simd, lookup, queries, matches);
            let words = &mut matches.words[..len];
            let sets = &matches.sets[blocks.start * block_len..];
            simd.run(
                #[inline(always)]
                || add_to_cells::<S>(words, sets, cells, task.first_tile),
            );
        }
    }
}

/// Fills `matches.words` with each word in which some placement fits a query. Returns how many.
fn find_words<S: Simd, const BLOCKS: usize, const LOOKUPS: usize>(
    simd: S,
    lookup: &Lookup,
    queries: &[Query],
    matches: &mut Matches,
) -> usize {
    let hits = &mut *matches.hits;
    let words = &mut *matches.words;
    simd.run(
        #[inline(always)]
        move || {
            let mut hits_len = 0;
            let mut words_len = 0;
            for &query in queries {
                let mut fitting = [simd.splat(0); BLOCKS_AT_ONCE];
                for (block, fitting) in fitting[..BLOCKS].iter_mut().enumerate() {
                    *fitting = lookup.fitting::<S, LOOKUPS>(simd, query, block);
                }
                let mask = simd.nonzero_words(fitting);
                hits[hits_len % QUERIES_AT_ONCE] = Hit { query, words: mask };
                hits_len += usize::from(mask != 0);
            }
            while hits_len > 0 {
                for i in 0..std::mem::take(&mut hits_len) {
                    let Hit { query, words: mask } = hits[i % QUERIES_AT_ONCE];
                    let word = mask.trailing_zeros();
                    let fitting = lookup.fitting_word::<LOOKUPS>(query, word as u8);
                    words[words_len] = Word {
                        fitting,
                        first_placement: u64::BITS * word,
                        even_set: query.set().into(),
                    };
                    words_len += 1;
                    let rest = mask & mask.wrapping_sub(1);
                    hits[hits_len % QUERIES_AT_ONCE] = Hit { query, words: rest };
                    hits_len += usize::from(rest != 0);
                }
            }
            words_len
        },
    )
}

/// Adds 1 to a cell for each bit of each word.
#[inline(always)]
fn add_to_cells<S: Simd>(
    mut words: &mut [Word],
    sets: &[u8],
    cells: &mut Cells,
    first_tile: usize,
) {
    let tile_len = cells.tile_len();
    let cells = cells.tiles_mut(first_tile);
    while !words.is_empty() {
        let mut len = 0;
        for i in 0..words.len() {
            let word = words[i];
            let set =
                usize::from(sets[(word.first_placement + word.fitting.trailing_zeros()) as usize]);
            let cell = &mut cells
                [set / S::LANES * tile_len + word.even_set as usize * S::LANES + set % S::LANES];
            *cell = cell.saturating_add(1);
            let fitting = word.fitting & word.fitting.wrapping_sub(1);
            words[len] = Word { fitting, ..word };
            len += usize::from(fitting != 0);
        }
        words = &mut words[..len];
    }
}
