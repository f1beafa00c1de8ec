//! A list of placements, and the vector filter that copies some of one list to another.

use std::ops::Range;

use super::simd::{CHUNK, Simd};

/// Placements, with an array for each field. The first field is the key: a bit for each diagonal.
///
/// Every array runs at least [`CHUNK`] values past `len`, so that whole chunks can be read and written.
pub(super) struct List<const FIELDS: usize> {
    fields: [Vec<u64>; FIELDS],
    len: usize,
}

impl<const FIELDS: usize> Default for List<FIELDS> {
    fn default() -> Self {
        Self {
            fields: std::array::from_fn(|_| vec![0; 2 * CHUNK]),
            len: 0,
        }
    }
}

impl<const FIELDS: usize> List<FIELDS> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    /// Leaves only the placement without queens.
    pub(super) fn reset(&mut self) {
        self.fields.iter_mut().for_each(|field| field[0] = 0);
        self.len = 1;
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

    /// Filters `source[range]`: appends each placement whose key shares no bit with `taken`. Only
    /// the last `FIELDS` fields are copied, each plus its entry of `add`.
    ///
    /// `on_chunk` is given each chunk's number, the index in `self` of its first survivor, and the
    /// mask of its survivors.
    #[inline(always)]
    pub(super) fn extend_disjoint<S: Simd, const SOURCE_FIELDS: usize>(
        &mut self,
        simd: S,
        source: &List<SOURCE_FIELDS>,
        range: Range<usize>,
        taken: u64,
        add: [u64; FIELDS],
        mut on_chunk: impl FnMut(usize, usize, u8),
    ) {
        assert!(range.start <= range.end && range.end <= source.len);
        let room = self.len + range.len() + CHUNK;
        if room > self.fields[0].len() {
            self.grow(room);
        }

        let mut from = [std::ptr::null(); SOURCE_FIELDS];
        let mut to = [std::ptr::null_mut(); FIELDS];
        from.iter_mut()
            .zip(&source.fields)
            .for_each(|(from, field)| *from = field.as_ptr());
        to.iter_mut()
            .zip(&mut self.fields)
            .for_each(|(to, field)| *to = field.as_mut_ptr());
        let filter = Filter {
            from,
            to,
            taken,
            add,
        };
        let mut len = self.len;
        let whole_chunks = range.len() / CHUNK;
        let rest = range.len() % CHUNK;
        for chunk in 0..whole_chunks {
            // SAFETY: the chunk is in `range`. At most `range.len()` survive, for which `to` has room.
            let keep = unsafe { filter.chunk(simd, range.start + CHUNK * chunk, len, u8::MAX) };
            on_chunk(chunk, len, keep);
            len += keep.count_ones() as usize;
        }

        // SAFETY: as above, since the arrays run a chunk past their ends.
        let keep = unsafe { filter.chunk(simd, range.end - rest, len, (1 << rest) - 1) };
        on_chunk(whole_chunks, len, keep);
        len += keep.count_ones() as usize;
        self.len = len;
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        self.fields
            .iter_mut()
            .for_each(|field| field.resize(room + 1024, 0));
    }
}

/// The arguments of one [`List::extend_disjoint`], with the arrays as pointers.
#[derive(Clone, Copy)]
struct Filter<const SOURCE_FIELDS: usize, const FIELDS: usize> {
    from: [*const u64; SOURCE_FIELDS],
    to: [*mut u64; FIELDS],
    taken: u64,
    add: [u64; FIELDS],
}

impl<const SOURCE_FIELDS: usize, const FIELDS: usize> Filter<SOURCE_FIELDS, FIELDS> {
    /// Copies the placements of a chunk that `keep` marks and whose key shares no bit with `taken`.
    /// Returns the mask of those placements.
    ///
    /// # Safety
    ///
    /// Each pointer must be good for a chunk at its index, and the two sides must not overlap.
    #[inline(always)]
    unsafe fn chunk<S: Simd>(
        self,
        simd: S,
        from_index: usize,
        to_index: usize,
        mut keep: u8,
    ) -> u8 {
        // SAFETY: the caller's promise.
        keep &= simd.disjoint(unsafe { &*self.from[0].add(from_index).cast() }, self.taken);
        for field in 0..FIELDS {
            let from = self.from[SOURCE_FIELDS - FIELDS + field];
            let to = self.to[field];
            // SAFETY: the caller's promise.
            let values = unsafe { &*from.add(from_index).cast() };
            // SAFETY: the caller's promise.
            let out = unsafe { &mut *to.add(to_index).cast() };
            simd.compress(values, keep, self.add[field], out);
        }
        keep
    }
}
