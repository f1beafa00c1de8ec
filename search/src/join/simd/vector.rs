//! What the join needs of an instruction set.

use bytemuck::{Pod, Zeroable};

/// The most lanes that a vector has.
pub(in crate::join) const MAX_LANES: usize = 64;

/// The bytes of the shortest vector. Longer ones are made of such pieces.
pub(super) const PIECE: usize = 16;

/// A shuffle index that gives 0. AVX-512 tests bit 6 for that, and the other kernels bit 7.
pub(in crate::join) const NO_LANE: u8 = 0xc0;

/// How many placements are filtered at a time. It is also how many a lane holds, one to a bit.
pub(in crate::join) const CHUNK: usize = 8;

/// The keys of the placements in each lane.
pub(super) type Chunks<'a> = [&'a [u64; CHUNK]; MAX_LANES];

/// A cache line, and the longest vector.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(in crate::join) struct CacheLine([u8; MAX_LANES]);

// SAFETY: it is an array of bytes, and as long as its alignment, so it has no padding.
unsafe impl Zeroable for CacheLine {}
// SAFETY: as above.
unsafe impl Pod for CacheLine {}

/// An instruction set. A value of the type proves that the processor runs it.
pub(in crate::join) trait Simd: Copy {
    /// [`Self::LANES`] bytes.
    type Vector: Pod;

    /// The bytes in a vector: 16, 32 or 64.
    const LANES: usize;

    /// [`Self::shuffle`] keeps bytes within each *stretch* of this many lanes.
    const STRETCH: usize = PIECE;

    /// The estimated cycles for one query on one block, without its lookups.
    const COUNT_CYCLES: f64;

    /// Whether [`Self::shuffle`] is quick enough for the inner loop.
    const SHUFFLES: bool = true;

    /// Calls `f` with the instruction set switched on. Only code that is inlined into `f` uses it.
    fn run<R>(self, f: impl FnOnce() -> R) -> R;

    fn splat(self, byte: u8) -> Self::Vector;

    /// The first bytes as a vector.
    #[inline(always)]
    fn load(self, bytes: &[u8]) -> Self::Vector {
        bytemuck::pod_read_unaligned(&bytes[..size_of::<Self::Vector>()])
    }

    /// Adds each byte, and wraps.
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// Interleaves the bytes of `a` and `b` within each piece: the lower halves, then the upper.
    fn zip(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    /// Each byte of `lanes` picks a byte from its own stretch of `a`, or is [`NO_LANE`].
    fn shuffle(self, a: Self::Vector, lanes: Self::Vector) -> Self::Vector;

    /// Adds to each byte of `sum` the number of bits set in that byte of `a`.
    fn add_ones(self, sum: Self::Vector, a: Self::Vector) -> Self::Vector;

    /// Adds each two neighbouring bytes to a cell. A cell saturates at `u16::MAX`.
    fn add_to_cells(self, pairs: Self::Vector, cells: &mut [u16]);

    /// Prefetches a row of cells. The address need not be valid.
    fn prefetch_cells(self, _row: *const u16) {}

    /// Bit `i` tells whether the `i`-th 64 bits of these vectors have any set.
    fn nonzero_words(self, vectors: [Self::Vector; 4]) -> u32;

    /// Calls `plane` for each bit of the first `key_bytes` bytes of a key, with the bit's number and a
    /// vector of the placements whose key has that bit.
    fn transpose(
        self,
        chunks: &Chunks<'_>,
        key_bytes: usize,
        plane: impl FnMut(usize, Self::Vector),
    );

    /// Bit `i` tells whether `values[i]` shares no bit with `taken`.
    fn disjoint(self, values: &[u64; CHUNK], taken: u64) -> u8;

    /// Writes the values that `keep` marks, each plus `add`, to the start of `out`. The rest of `out`
    /// may change too.
    fn compress(self, values: &[u64; CHUNK], keep: u8, add: u64, out: &mut [u64; CHUNK]);
}
