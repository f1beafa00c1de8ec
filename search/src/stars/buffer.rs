//! Stores placements end to end, and appends to them by filtering ([`Writer::add_queen`]) or by copying
//! ([`Writer::copy`]).
//!
//! A *chunk* is 16 placements, and a *group* is two chunks.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::simd::{Chunk, GROUP, LANES, Lanes, PADDING, Simd};

/// How many placements ahead of a store the memory is prefetched.
const AHEAD_OF_STORE: usize = 3 * LANES;
/// How many placements ahead of a load the memory is prefetched.
const AHEAD_OF_LOAD: usize = 8 * LANES;

/// The buffers would exceed their memory limit.
pub(super) struct OutOfMemory;

/// Lengthens a vector, and subtracts the added bytes from `spare`. After an error the caller must free
/// all buffers, because the arrays of one buffer may then differ in length.
#[cold]
pub(super) fn grow_within<T: Clone + Default>(
    vector: &mut Vec<T>,
    len: usize,
    spare: &mut usize,
) -> Result<(), OutOfMemory> {
    let added = len - vector.len();
    *spare = spare
        .checked_sub(added * size_of::<T>())
        .ok_or(OutOfMemory)?;
    vector.reserve_exact(added);
    vector.resize(len, T::default());
    Ok(())
}

/// The placements on one set of columns, padded to whole chunks.
#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    rising: &'a [Lanes],
    falling: &'a [Lanes],
}

impl<'a> List<'a> {
    /// The length in chunks.
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.rising.len()
    }

    /// The `index`-th chunk, or a chunk of padding if `index` is past the end.
    #[inline(always)]
    pub(super) fn chunk(self, index: usize) -> Chunk<'a> {
        [self.rising, self.falling].map(|diagonals| diagonals.get(index).unwrap_or(&PADDING))
    }

    #[inline(always)]
    pub(super) fn split_at(self, chunks: usize) -> [Self; 2] {
        let rising = self.rising.split_at(chunks);
        let falling = self.falling.split_at(chunks);
        [
            Self {
                rising: rising.0,
                falling: falling.0,
            },
            Self {
                rising: rising.1,
                falling: falling.1,
            },
        ]
    }
}

/// A list in whole groups, with the columns that each placement leaves free in the next row.
/// All three have one length.
#[derive(Clone, Copy)]
pub(super) struct Parent<'a> {
    pub(super) rising: &'a [[Lanes; 2]],
    pub(super) falling: &'a [[Lanes; 2]],
    pub(super) free: &'a [Lanes],
}

impl Parent<'_> {
    /// # Safety
    ///
    /// The groups must lie within this parent.
    #[inline(always)]
    pub(super) unsafe fn part(self, groups: Range<usize>) -> Self {
        // SAFETY: the caller's promise, and all three have one length.
        unsafe {
            Self {
                rising: self.rising.get_unchecked(groups.clone()),
                falling: self.falling.get_unchecked(groups.clone()),
                free: self.free.get_unchecked(groups),
            }
        }
    }
}

/// A square of a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Square {
    /// Its number among the row's free columns.
    pub(super) column: u8,
    /// The bits of its rising and its falling diagonal.
    pub(super) diagonals: [u32; 2],
}

/// The rising and the falling diagonals of some placements. Both have the same length.
#[derive(Default)]
pub(super) struct Buffer {
    pub(super) rising: Vec<[Lanes; 2]>,
    pub(super) falling: Vec<[Lanes; 2]>,
}

impl Buffer {
    /// Makes room for `placements` and one more group. Any growth is subtracted from the `spare` bytes.
    #[inline(always)]
    pub(super) fn reserve(
        &mut self,
        placements: usize,
        spare: &mut usize,
    ) -> Result<(), OutOfMemory> {
        if placements + GROUP > self.rising.len() * GROUP {
            self.grow(placements, spare)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn grow(&mut self, placements: usize, spare: &mut usize) -> Result<(), OutOfMemory> {
        let groups = (placements + placements / 4).div_ceil(GROUP) + 1;
        assert!(
            u32::try_from(groups * GROUP).is_ok(),
            "positions have 32 bits"
        );
        grow_within(&mut self.rising, groups, spare)?;
        grow_within(&mut self.falling, groups, spare)
    }

    /// The `len` placements that start at `first_group`.
    #[inline(always)]
    pub(super) fn list(&self, first_group: usize, len: usize) -> List<'_> {
        let chunks = 2 * first_group..2 * first_group + len.div_ceil(LANES);
        List {
            rising: &self.rising.as_flattened()[chunks.clone()],
            falling: &self.falling.as_flattened()[chunks],
        }
    }

    /// The rising and the falling diagonals of each placement from `position` on.
    #[inline(always)]
    pub(super) fn starting_at(&self, position: usize) -> [&[u32]; 2] {
        [
            &cast_slice(&self.rising)[position..],
            &cast_slice(&self.falling)[position..],
        ]
    }

    /// A writer that appends from `position` on.
    #[inline(always)]
    pub(super) fn writer(&mut self, position: usize) -> Writer<'_> {
        assert_eq!(self.rising.len(), self.falling.len());
        Writer {
            rising: cast_slice_mut(&mut self.rising),
            falling: cast_slice_mut(&mut self.falling),
            end: position,
        }
    }
}

/// Appends placements to a buffer. It may also overwrite up to a group after them.
pub(super) struct Writer<'a> {
    /// Both have the same length.
    rising: &'a mut [u32],
    falling: &'a mut [u32],
    /// The position of the next placement to write.
    pub(super) end: usize,
}

impl Writer<'_> {
    /// Appends the placements that leave a square free, each with a queen on it.
    ///
    /// # Safety
    ///
    /// There must be room for all of the parent's groups.
    #[inline(always)]
    pub(super) unsafe fn add_queen<S: Simd>(
        &mut self,
        simd: S,
        parent: Parent<'_>,
        square: Square,
    ) {
        for ((rising, falling), free) in parent.rising.iter().zip(parent.falling).zip(parent.free) {
            let chosen = simd.with_column(free, square.column);
            // SAFETY: each group of the parent adds at most a group, and the caller leaves room for all.
            let out = unsafe { self.group_at(self.end) };
            simd.prefetch(out[0].as_ptr().wrapping_add(AHEAD_OF_STORE));
            simd.prefetch(out[1].as_ptr().wrapping_add(AHEAD_OF_STORE));
            simd.select([rising, falling], chosen, square.diagonals, out);
            self.end += chosen.count_ones() as usize;
        }
    }

    /// Appends the first `len` placements of `source`, which must be at least a group longer than that.
    #[inline(always)]
    pub(super) fn copy<S: Simd>(&mut self, simd: S, source: [&[u32]; 2], len: usize) {
        let groups = len / GROUP + 1;
        assert!(self.end + groups * GROUP <= self.rising.len());
        let rising = &source[0].as_chunks::<GROUP>().0[..groups];
        let falling = &source[1].as_chunks::<GROUP>().0[..groups];
        for index in 0..groups {
            // SAFETY: the assertion leaves room for all groups.
            let out = unsafe { self.group_at(self.end + index * GROUP) };
            for (out, values) in out.into_iter().zip([&rising[index], &falling[index]]) {
                simd.prefetch(values.as_ptr().wrapping_add(AHEAD_OF_LOAD));
                simd.prefetch(values.as_ptr().wrapping_add(AHEAD_OF_LOAD + LANES));
                *out = *values;
            }
        }
        self.end += len;
    }

    /// The memory for one group at the end.
    #[inline(always)]
    pub(super) fn group(&mut self) -> [&mut [u32; GROUP]; 2] {
        let room = "a buffer has a group more than it holds";
        [
            self.rising[self.end..].first_chunk_mut().expect(room),
            self.falling[self.end..].first_chunk_mut().expect(room),
        ]
    }

    /// Fills the rest of the last group with padding.
    #[inline(always)]
    pub(super) fn pad(&mut self) {
        self.rising[self.end..][..GROUP].fill(PADDING.0[0]);
    }

    /// # Safety
    ///
    /// A whole group must fit from `position` on.
    #[inline(always)]
    unsafe fn group_at(&mut self, position: usize) -> [&mut [u32; GROUP]; 2] {
        debug_assert!(position + GROUP <= self.rising.len());
        // SAFETY: the caller's promise, and both directions have one length.
        unsafe {
            [
                &mut *self.rising.as_mut_ptr().add(position).cast(),
                &mut *self.falling.as_mut_ptr().add(position).cast(),
            ]
        }
    }
}
