//! Lists a quarter's placements, grouped by their set of columns, and filters such lists.
//!
//! The placements of k rows on a set of columns are those of k - 1 rows on the set less one
//! column, plus a queen on that column. So each row is a series of vector filters, and the groups
//! need no sorting.

use std::ops::Range;

use super::quarter::{Quarter, Row};
use super::simd::{CHUNK, Simd};
use crate::board::bits;
use crate::plan::v1::join::lines::Half;
use crate::{Control, Stopped};

/// Placements, with an array for each field. The first field is the key.
///
/// Every array runs at least [`CHUNK`] values past `len`, so that whole chunks can be read and written.
pub(super) struct List<const FIELDS: usize> {
    fields: [Vec<u64>; FIELDS],
    len: usize,
}

impl<const FIELDS: usize> Default for List<FIELDS> {
    fn default() -> Self {
        Self { fields: std::array::from_fn(|_| vec![0; 2 * CHUNK]), len: 0 }
    }
}

impl<const FIELDS: usize> List<FIELDS> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn field(&self, field: usize) -> &[u64] {
        &self.fields[field][..self.len]
    }

    /// The chunk of a field that starts at `index`, or at the end if that comes sooner.
    #[inline(always)]
    pub(super) fn chunk(&self, field: usize, index: usize) -> &[u64; CHUNK] {
        // SAFETY: the array runs a chunk past `len`.
        unsafe { &*self.fields[field].as_ptr().add(index.min(self.len)).cast() }
    }

    /// Appends those of `source[range]` whose key shares no bit with `taken`: their last fields, each
    /// plus `add`. `note` hears of each chunk: its number, where its first survivor lands, and which
    /// survive.
    #[inline(always)]
    pub(super) fn extend_disjoint<S: Simd, const SOURCE_FIELDS: usize>(
        &mut self,
        simd: S,
        (source, range): (&List<SOURCE_FIELDS>, Range<usize>),
        taken: u64,
        add: [u64; FIELDS],
        mut note: impl FnMut(usize, usize, u8),
    ) {
        assert!(range.start <= range.end && range.end <= source.len);
        let room = self.len + range.len() + CHUNK;
        if room > self.fields[0].len() {
            self.grow(room);
        }
        let (mut from, mut to) = ([std::ptr::null(); SOURCE_FIELDS], [std::ptr::null_mut(); FIELDS]);
        from.iter_mut().zip(&source.fields).for_each(|(from, field)| *from = field.as_ptr());
        to.iter_mut().zip(&mut self.fields).for_each(|(to, field)| *to = field.as_mut_ptr());
        let mut len = self.len;
        let (whole_chunks, rest) = (range.len() / CHUNK, range.len() % CHUNK);
        for chunk in 0..whole_chunks {
            // SAFETY: the chunk is in `range`. At most `range.len()` survive, for which `to` has room.
            let keep = unsafe {
                filter_chunk(simd, (from, range.start + CHUNK * chunk), (to, len), taken, add, u8::MAX)
            };
            note(chunk, len, keep);
            len += keep.count_ones() as usize;
        }
        // SAFETY: as above, since the arrays run a chunk past their ends.
        let keep =
            unsafe { filter_chunk(simd, (from, range.end - rest), (to, len), taken, add, (1 << rest) - 1) };
        note(whole_chunks, len, keep);
        len += keep.count_ones() as usize;
        self.len = len;
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        self.fields.iter_mut().for_each(|field| field.resize(room + 1024, 0));
    }
}

/// Copies those of a chunk that `keep` marks and whose key shares no bit with `taken`, and returns which.
///
/// # Safety
///
/// Each pointer must be good for a chunk at its index, and the two sides must not overlap.
#[inline(always)]
unsafe fn filter_chunk<S: Simd, const SOURCE_FIELDS: usize, const FIELDS: usize>(
    simd: S,
    (from, from_index): ([*const u64; SOURCE_FIELDS], usize),
    (to, to_index): ([*mut u64; FIELDS], usize),
    taken: u64,
    add: [u64; FIELDS],
    mut keep: u8,
) -> u8 {
    // SAFETY: the caller's promise.
    keep &= simd.disjoint(unsafe { &*from[0].add(from_index).cast() }, taken);
    for field in 0..FIELDS {
        let from = from[SOURCE_FIELDS - FIELDS + field];
        // SAFETY: the caller's promise.
        let (values, out) = unsafe { (&*from.add(from_index).cast(), &mut *to[field].add(to_index).cast()) };
        simd.compress(values, keep, add[field], out);
    }
    keep
}

/// The column sets that lead to some wanted ones: by size, all their subsets.
#[derive(Default)]
pub(super) struct Ladder(Vec<Vec<Half>>);

impl Ladder {
    /// The wanted sets have one size, and keep their order.
    pub(super) fn new(wanted: &[Half]) -> Self {
        let columns = wanted.iter().fold(0, |all, set| all | set);
        let mut marks = vec![0u64; usize::from(columns) / 64 + 1];
        wanted.iter().for_each(|&set| marks[usize::from(set) / 64] |= 1 << (set % 64));
        for column in bits(columns) {
            for word in 0..marks.len() {
                match column.checked_sub(6) {
                    Some(high) => marks[word & !(1 << high)] |= marks[word],
                    None => {
                        marks[word] |= marks[word] >> (1 << column) & (u64::MAX / ((1 << (1 << column)) + 1))
                    }
                }
            }
        }
        let size = wanted[0].count_ones() as usize;
        let mut rungs = vec![vec![]; size + 1];
        for (word, &marks) in marks.iter().enumerate() {
            for set in bits(marks).map(|bit| (64 * word + bit) as Half) {
                rungs[set.count_ones() as usize].push(set);
            }
        }
        rungs[size] = wanted.to_vec();
        Self(rungs)
    }

    pub(super) fn rung(&self, size: usize) -> &[Half] {
        &self.0[size]
    }
}

/// Why work on a panel ended early.
pub(super) enum Interrupted {
    Stopped,
    OutOfMemory,
}

impl From<Stopped> for Interrupted {
    fn from(Stopped: Stopped) -> Self {
        Self::Stopped
    }
}

/// The memory that listing works in.
pub(super) struct Lister<const FIELDS: usize> {
    shorter: List<FIELDS>,
    /// By column set: where its placements are.
    spans: Vec<[u32; 2]>,
    /// The most placements that a list may hold.
    pub(super) limit: usize,
}

impl<const FIELDS: usize> Default for Lister<FIELDS> {
    fn default() -> Self {
        Self { shorter: List::default(), spans: vec![], limit: usize::MAX }
    }
}

impl<const FIELDS: usize> Lister<FIELDS> {
    /// Lists the placements of `rows` on each of the ladder's sets of that size, in order.
    /// `fields(i, column)` is what a queen in the `i`-th of the rows adds to a placement.
    pub(super) fn list<S: Simd>(
        &mut self,
        simd: S,
        (quarter, rows): (&Quarter, &[Row]),
        ladder: &Ladder,
        fields: impl Fn(usize, usize) -> [u64; FIELDS],
        out: &mut List<FIELDS>,
        control: &Control,
    ) -> Result<(), Interrupted> {
        self.spans.resize(1 << quarter.width, [0; 2]);
        self.spans[0] = [0, 1];
        out.fields.iter_mut().for_each(|field| field[0] = 0);
        out.len = 1;
        for (i, row) in rows.iter().enumerate() {
            let mut queens = [[0; FIELDS]; Half::BITS as usize];
            bits(row.allowed).for_each(|column| queens[column] = fields(i, column));
            std::mem::swap(&mut self.shorter, out);
            out.clear();
            for sets in ladder.rung(i + 1).chunks(256) {
                control.step()?;
                simd.run(
                    #[inline(always)]
                    || self.add_row(simd, sets, row.allowed, &queens, out),
                )?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_row<S: Simd>(
        &mut self,
        simd: S,
        sets: &[Half],
        allowed: Half,
        queens: &[[u64; FIELDS]],
        out: &mut List<FIELDS>,
    ) -> Result<(), Interrupted> {
        for &set in sets {
            let start = out.len;
            for column in bits(set & allowed) {
                out.extend_disjoint(
                    simd,
                    (&self.shorter, self.span(set ^ 1 << column)),
                    queens[column][0],
                    queens[column],
                    |_, _, _| (),
                );
            }
            self.spans[usize::from(set)] = [start as u32, out.len as u32];
            if out.len > self.limit {
                return Err(Interrupted::OutOfMemory);
            }
        }
        Ok(())
    }

    /// Where the last listing put the placements on this set of columns.
    #[inline(always)]
    pub(super) fn span(&self, set: Half) -> Range<usize> {
        let [start, end] = self.spans[usize::from(set)];
        start as usize..end as usize
    }
}
