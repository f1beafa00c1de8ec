//! The device's buffers for one size of board. They are allocated once and reused by every block.

use std::ptr;

use nqueens_search::offload::{self, StarsJob};
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE};

use crate::error::Fault;
use crate::tables::{LANES, Tables, max_column_sets};

/// The number of blocks whose tables are on the device at one time.
pub(crate) const SLOTS: usize = 4;

/// The most placements in a level. The next level then needs at most 2^30, which its counter can hold.
pub(crate) const MAX_CAPACITY: u32 = 1 << 26;

/// The most lines of one parity.
const MAX_WIDTH: usize = 16;
/// `count_tails` reads up to this many placements past the end of a list.
const SLACK: usize = 31;

/// A placement's rising and falling diagonals, or a list's start and length.
type Pair = [u32; 2];

/// The lists of a part's tables, after some number of rows have a queen.
pub(crate) struct Level {
    pub(crate) placements: Buffer<Pair>,
    /// Each list's start and length in `placements`, by table and then by set of columns.
    pub(crate) spans: Buffer<Pair>,
}

/// Upper limits on the size of a workspace.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The bytes of all buffers together.
    pub(crate) memory: u64,
    /// The placements in a level. This also bounds the work of a launch, and so its time.
    pub(crate) capacity: u32,
}

/// The buffers that the kernels work on. The levels get the memory that the other buffers leave.
pub(crate) struct Workspace {
    pub(crate) n: usize,
    /// The placements that each of `levels` holds.
    pub(crate) capacity: u32,
    /// The level that every fill starts from: one list, which holds the empty placement.
    pub(crate) root: Level,
    /// Each launch of `extend` reads one of these levels and writes the other.
    pub(crate) levels: [Level; 2],
    /// [`Tables::max_cells`] for each of the [`SLOTS`].
    pub(crate) tables: Buffer<u32>,
    /// All sets of columns, by size and then by rank.
    pub(crate) sets: Buffer<u16>,
    /// A copy of [`offload::ranks`].
    pub(crate) ranks: Buffer<u16>,
    /// A copy of [`StarsJob::places`].
    pub(crate) places: Buffer<u16>,
    /// How many times to halve a set of tables so that its lists are likely to fit, as learned from
    /// earlier blocks. Indexed by colour, and then by the number of queens in a member.
    pub(crate) halvings: [[u32; MAX_WIDTH + 1]; 2],
}

impl Workspace {
    pub(crate) fn new(context: &Context, job: StarsJob<'_>, limits: Limits) -> Result<Self, Fault> {
        let n = job.n();
        let sets: Vec<u16> = (0..=MAX_WIDTH)
            .flat_map(|size| offload::sets(MAX_WIDTH, size))
            .copied()
            .collect();
        let places = job.places();
        let cells = SLOTS * Tables::max_cells(n);
        let spans = LANES * max_column_sets(n);

        let numbering_bytes =
            (sets.len() + offload::ranks().len() + places.len()) * size_of::<u16>();
        let other_bytes =
            numbering_bytes + cells * size_of::<u32>() + 2 * (spans + SLACK) * size_of::<Pair>();
        let list_bytes = limits
            .memory
            .checked_sub(other_bytes as u64)
            .ok_or(Fault::OutOfMemory)?;
        let placements_that_fit = list_bytes / (2 * size_of::<Pair>()) as u64;
        let capacity = placements_that_fit.min(limits.capacity.min(MAX_CAPACITY).into()) as u32;

        Ok(Self {
            n,
            capacity,
            root: Level {
                placements: upload(context, &[[0, 0], [!0, !0]])?,
                spans: upload(context, &[[0, 1]])?,
            },
            levels: [
                Level::new(context, capacity, spans)?,
                Level::new(context, capacity, spans)?,
            ],
            tables: allocate(context, cells)?,
            sets: upload(context, &sets)?,
            ranks: upload(context, offload::ranks())?,
            places: upload(context, &places)?,
            halvings: Default::default(),
        })
    }
}

/// Where the sets of this size start in [`Workspace::sets`].
pub(crate) fn first_set(size: usize) -> usize {
    (0..size)
        .map(|smaller| offload::sets(MAX_WIDTH, smaller).len())
        .sum()
}

impl Level {
    fn new(context: &Context, capacity: u32, spans: usize) -> Result<Self, ClError> {
        Ok(Self {
            placements: allocate(context, capacity as usize + SLACK)?,
            spans: allocate(context, spans)?,
        })
    }
}

fn allocate<T>(context: &Context, len: usize) -> Result<Buffer<T>, ClError> {
    // SAFETY: no host memory is passed.
    unsafe { Buffer::create(context, CL_MEM_READ_WRITE, len, ptr::null_mut()) }
}

fn upload<T>(context: &Context, values: &[T]) -> Result<Buffer<T>, ClError> {
    let flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    // SAFETY: the driver only reads the slice, and does so before the call returns.
    unsafe {
        Buffer::create(
            context,
            flags,
            values.len(),
            values.as_ptr().cast_mut().cast(),
        )
    }
}
