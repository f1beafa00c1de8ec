//! Compiles the kernels in `kernels/`, and launches them on a block's tables.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use nqueens_search::offload;
use opencl3::context::Context;
use opencl3::device::Device as ClDevice;
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS, ClError};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem};
use opencl3::program::Program;

use crate::error::Fault;
use crate::part::Part;
use crate::profile::Kind;
use crate::queue::{Argument, Queue};
use crate::tables::{BLACK, EVEN, LANES, ODD, TableSet, Tables, WHITE, all_lines, bits, width};
use crate::workspace::{Workspace, first_set};

const COMMON: &str = include_str!("kernels/common.cl");
const EXTEND: &str = include_str!("kernels/extend.cl");
const COUNT_TAILS: &str = include_str!("kernels/count_tails.cl");
const MULTIPLY: &str = include_str!("kernels/multiply.cl");

/// `count_tails` is compiled once for each number of columns that a stem leaves free. Smaller numbers
/// share the copy for this number. That is rare on large boards, and saves compile time on small ones.
const MIN_COLUMNS_LEFT: usize = 7;

/// The kernels' settings that depend on the device's vendor. They affect only the speed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    /// The work-items of a group: 32 or 64.
    pub(crate) group_size: usize,
    /// Whether to use carry-save addition, which halves the popcounts but adds other instructions.
    pub(crate) carry_save: bool,
}

impl Tuning {
    pub(crate) fn for_device(device: ClDevice) -> Self {
        // Only AMD's GPUs answer this query. Their popcount is as fast as an addition.
        match device.wavefront_width_amd() {
            Ok(64) => Self {
                group_size: 64,
                carry_save: false,
            },
            Ok(_) => Self {
                group_size: 32,
                carry_save: false,
            },
            Err(_) => Self {
                group_size: 32,
                carry_save: true,
            },
        }
    }
}

/// The compiled kernels. For each block, call `fill` for every part of its tables, and then `multiply`.
pub(crate) struct Kernels {
    tuning: Tuning,
    extend: Kernel,
    multiply: Kernel,
    /// Keyed by the number of columns that a stem leaves free. Each copy is compiled when it is first needed.
    count_tails: BTreeMap<usize, Kernel>,
}

/// One launch of `extend`, which adds a queen in one more row.
struct ExtendLaunch {
    /// The row to add for each table, as line / 2, packed by [`nibbles`].
    rows: u64,
    row_parity: usize,
    /// The columns that the sets are drawn from.
    columns: u32,
    column_parity: usize,
    /// Which of those columns may take the queen, counted from the lowest.
    choices: u32,
    /// The number of columns in each set, with the new queen.
    size: usize,
}

impl Kernels {
    pub(crate) fn new(context: &Context, tuning: Tuning) -> Result<Self, Fault> {
        let program = compile(
            context,
            &[COMMON, EXTEND, MULTIPLY],
            &format!("-DGROUP={}", tuning.group_size),
        )?;
        let extend = Kernel::create(&program, "extend")?;
        let multiply = Kernel::create(&program, "multiply")?;
        Ok(Self {
            tuning,
            extend,
            multiply,
            count_tails: BTreeMap::new(),
        })
    }

    /// Queues the launches that add a part to its tables. If a level needs more than `capacity`
    /// placements, they change no table, and the report says so.
    pub(crate) fn fill(
        &mut self,
        context: &Context,
        queue: &mut Queue,
        workspace: &Workspace,
        (tables, set, part): (&Tables, &TableSet, &Part),
        capacity: u32,
    ) -> Result<(), Fault> {
        assert!(capacity <= workspace.capacity && part.tables.end <= set.tables);
        let n = workspace.n;
        let group_size = self.tuning.group_size;
        let launches = extend_launches(n, tables, set, part);

        // Build the lists, a row at a time. The two levels take turns as parent and child.
        let mut parents = &workspace.root;
        let mut parent_sets = 0;
        for (level, launch) in launches.iter().enumerate() {
            let children = &workspace.levels[level % 2];
            let sets = offload::sets(launch.columns.count_ones() as usize, launch.size).len();
            let arguments = [
                buffer(&parents.placements),
                buffer(&parents.spans),
                uint(parent_sets),
                buffer(&children.placements),
                buffer(&children.spans),
                buffer(&workspace.sets),
                uint(first_set(launch.size)),
                buffer(&workspace.ranks),
                Argument::Ulong(launch.rows),
                uint(launch.row_parity),
                Argument::Ulong(nibbles(bits(launch.columns))),
                uint(launch.column_parity),
                Argument::Uint(launch.choices),
                queue.report(),
                uint(level),
                Argument::Uint(capacity),
            ];
            // SAFETY: the arguments follow extend.cl. A level has a span for each set of 16 tables, the
            // kernel writes no placement past `capacity`, and the report has a word for each queen.
            unsafe {
                queue.launch(
                    Kind::Extend,
                    &self.extend,
                    group_size,
                    [sets, part.tables.len()],
                    &arguments,
                )?
            };
            parents = children;
            parent_sets = sets;
        }

        // Add each member's last two queens to the last lists, and count them into the tables.
        let stem = tables.block.stems[set.colour];
        let stem_rows = stem.count_ones() as usize;
        assert_eq!(stem_rows + 2, tables.queens[set.colour]);
        let tails = tables.block.members[set.colour]
            .iter()
            .map(|member| member ^ stem);
        let lower_rows = nibbles(tails.clone().map(|tail| tail.trailing_zeros() as usize));
        let upper_rows = nibbles(tails.clone().map(|tail| tail.ilog2() as usize));
        let arguments = [
            buffer(&parents.placements),
            buffer(&parents.spans),
            buffer(&workspace.sets),
            uint(first_set(stem_rows)),
            buffer(&workspace.ranks),
            Argument::Uint(all_lines(n, EVEN)),
            Argument::Ulong(lower_rows),
            Argument::Ulong(upper_rows),
            uint(set.colour),
            uint(tails.len()),
            buffer(&workspace.tables),
            uint(set.first_cell + part.tables.start * tables.height * LANES),
            uint(tables.height),
            queue.report(),
            uint(launches.len() - 1),
            Argument::Uint(capacity),
        ];
        let kernel = self.count_tails(context, width(n, EVEN) - stem_rows)?;
        // SAFETY: the arguments follow count_tails.cl. The lists have slack for what it reads past their
        // end, and a stem's set with two more columns has a rank below the tables' height.
        unsafe {
            queue.launch(
                Kind::CountTails,
                kernel,
                group_size,
                [parent_sets, part.tables.len()],
                &arguments,
            )?
        };
        Ok(())
    }

    /// Queues the launches that add a block's count and balance to the report. Its tables must be filled.
    pub(crate) fn multiply(
        &self,
        queue: &mut Queue,
        workspace: &Workspace,
        tables: &Tables,
    ) -> Result<(), Fault> {
        let block = &tables.block;
        let group_size = self.tuning.group_size;
        let groups = [
            tables.height.div_ceil(group_size),
            block.members[BLACK].len(),
        ];
        for (&pivot, unshared) in block.pivots.iter().zip(&tables.sets[1..]) {
            let mut first_cells = [unshared.first_cell; 2];
            first_cells[block.shared_colour] = tables.sets[0].first_cell;
            let is_partner = pivot != block.pivots[0];
            let arguments = [
                buffer(&workspace.tables),
                uint(first_cells[WHITE]),
                uint(first_cells[BLACK]),
                Argument::Uint(u32::from(is_partner) << block.shared_colour),
                uint(tables.height),
                buffer(&workspace.sets),
                uint(first_set(tables.queens[WHITE])),
                buffer(&workspace.ranks),
                buffer(&workspace.places),
                uint(workspace.n),
                Argument::Uint(pivot),
                star(&block.members[WHITE]),
                uint(block.members[WHITE].len()),
                star(&block.members[BLACK]),
                queue.report(),
            ];
            // SAFETY: the arguments follow multiply.cl. It reads a table of each colour for each member of
            // the other, as `Tables` lays them out, and `places` has every set of odd lines.
            unsafe {
                queue.launch(
                    Kind::Multiply,
                    &self.multiply,
                    group_size,
                    groups,
                    &arguments,
                )?
            };
        }
        Ok(())
    }

    fn count_tails(&mut self, context: &Context, columns_left: usize) -> Result<&Kernel, Fault> {
        match self.count_tails.entry(columns_left.max(MIN_COLUMNS_LEFT)) {
            Entry::Occupied(compiled) => Ok(compiled.into_mut()),
            Entry::Vacant(missing) => {
                let Tuning {
                    group_size,
                    carry_save,
                } = self.tuning;
                let macros = format!(
                    "-DGROUP={group_size} -DCARRY_SAVE={} -DLEFT={}",
                    u8::from(carry_save),
                    missing.key()
                );
                let program = compile(context, &[COMMON, COUNT_TAILS], &macros)?;
                Ok(missing.insert(Kernel::create(&program, "count_tails")?))
            }
        }
    }
}

fn compile(context: &Context, sources: &[&str], macros: &str) -> Result<Program, Fault> {
    let mut program = Program::create_from_source(context, &sources.concat())?;
    match program.build(context.devices(), &format!("-cl-std=CL1.2 {macros}")) {
        Ok(()) => Ok(program),
        Err(ClError(CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BUILD_OPTIONS)) => {
            Err(Fault::Compile(program.get_build_log(context.devices()[0])?))
        }
        Err(error) => Err(error.into()),
    }
}

/// The launches of `extend` for a part: first the fixed quarter's rows, which differ between the tables,
/// and then the stem's rows.
fn extend_launches(n: usize, tables: &Tables, set: &TableSet, part: &Part) -> Vec<ExtendLaunch> {
    let other_colour = 1 - set.colour;
    let others = &tables.block.members[other_colour][part.tables.clone()];
    let fixed: Vec<Vec<usize>> = others
        .iter()
        .map(|member| central_first(n, all_lines(n, other_colour) ^ member, other_colour))
        .collect();

    let mut launches = Vec::new();
    for (placed, &choices) in part.choices.iter().enumerate() {
        launches.push(ExtendLaunch {
            rows: nibbles(fixed.iter().map(|of_table| of_table[placed])),
            row_parity: other_colour,
            columns: set.odd_columns,
            column_parity: ODD,
            choices,
            size: placed + 1,
        });
    }

    let stem_rows = central_first(n, tables.block.stems[set.colour], set.colour);
    for (placed, row) in stem_rows.into_iter().enumerate() {
        launches.push(ExtendLaunch {
            rows: nibbles([row; LANES].into_iter()),
            row_parity: set.colour,
            columns: all_lines(n, EVEN),
            column_parity: EVEN,
            choices: all_lines(n, EVEN),
            size: placed + 1,
        });
    }
    launches
}

/// Central rows attack the most squares, so placing them first keeps the lists short.
fn central_first(n: usize, rows: u32, parity: usize) -> Vec<usize> {
    let mut rows: Vec<usize> = bits(rows).collect();
    rows.sort_by_key(|row| (2 * (2 * row + parity)).abs_diff(n - 1));
    rows
}

/// Packs up to 16 numbers of four bits each, with the first in the lowest bits.
fn nibbles(numbers: impl Iterator<Item = usize>) -> u64 {
    numbers
        .enumerate()
        .map(|(index, number)| (number as u64) << (4 * index))
        .sum()
}

/// Packs a star's members, in 16 bits each.
fn star(members: &[u32]) -> Argument {
    let mut packed = [0; 4];
    for (index, &member) in members.iter().enumerate() {
        packed[index / 4] |= u64::from(member) << (index % 4 * 16);
    }
    Argument::Ulong4(packed)
}

fn buffer<T>(buffer: &Buffer<T>) -> Argument {
    Argument::Buffer(buffer.get())
}

fn uint(value: usize) -> Argument {
    Argument::Uint(value.try_into().expect("a workspace has under 2^32 cells"))
}
