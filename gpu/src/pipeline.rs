//! Counts blocks, with several on the device at once.
//!
//! A block takes a slot for its tables, and each set of tables is filled in one step or, where its lists
//! do not fit, in several. Once all their reports are in, one more step multiplies the tables. Meanwhile
//! the steps of later blocks keep the device busy.

use std::collections::VecDeque;
use std::time::Duration;

use nqueens_search::offload::{self, Block, StarsJob};
use nqueens_search::{Control, Tally};
use opencl3::context::Context;

use crate::error::Fault;
use crate::kernels::Kernels;
use crate::part::Part;
use crate::queue::{MAX_STEPS, Queue};
use crate::report::Report;
use crate::tables::{LANES, Tables, has_tails};
use crate::workspace::{SLOTS, Workspace};
use crate::{Counted, Profile};

/// About the most work that is queued. After a stop, the device is busy with it for this long.
const MAX_QUEUED_TIME: Duration = Duration::from_millis(250);
/// However slow the steps are, one waits while another runs, so that the device is not idle.
const MIN_STEPS: usize = 2;

/// When to split a part, and when to fall back to the processor. Tests and the self-check lower
/// these limits, so that small boards reach the code that large boards need.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// A part is halved, if it can be, when a level of its lists needs more placements than this.
    pub(crate) max_placements: u32,
    /// A block goes to the processor if a cell might reach this.
    pub(crate) cell_limit: u64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            max_placements: u32::MAX,
            cell_limit: 1 << 31,
        }
    }
}

/// The OpenCL objects that a pipeline borrows from the engine.
pub(crate) struct Hardware<'a> {
    pub(crate) context: &'a Context,
    pub(crate) kernels: &'a mut Kernels,
    pub(crate) queue: &'a mut Queue,
    pub(crate) workspace: &'a mut Workspace,
}

/// A block whose tables are being filled, in one of the workspace's slots.
struct OpenBlock {
    tables: Tables,
    /// The number of fills that have not reported success yet.
    fills_left: usize,
    /// The sizes of the lists so far, for each set of tables.
    sizes: Vec<ListSizes>,
}

/// What the fills of one set of tables have reported.
#[derive(Clone, Default)]
struct ListSizes {
    /// For each table, an upper bound on the length of a list of the last level: the sum, over the
    /// table's parts, of their longest lists.
    longest: [u64; LANES],
    /// The placements in the largest level of any part.
    room_needed: u32,
}

/// The work of adding one part to a block's tables.
struct Fill {
    slot: usize,
    /// An index into the block's sets of tables.
    set: usize,
    part: Part,
}

enum Step {
    Fill(Fill),
    Multiply,
}

/// Schedules the steps of one job. Make it with [`new`](Self::new), and call [`count`](Self::count) once.
///
/// Each block goes through `open_block`, then `queue_fill` and `finish_fill` for each part, then `close_block`.
pub(crate) struct Pipeline<'a> {
    hardware: Hardware<'a>,
    job: StarsJob<'a>,
    bounds: Bounds,
    control: &'a Control,
    slots: [Option<OpenBlock>; SLOTS],
    /// The fills that are still to be queued.
    waiting: VecDeque<Fill>,
    /// The steps that are on the device, oldest first.
    queued: VecDeque<Step>,
    slowest_step: Duration,
    count: u128,
    balance: u64,
    profile: Profile,
}

impl<'a> Pipeline<'a> {
    /// The workspace must be for the job's board.
    pub(crate) fn new(
        hardware: Hardware<'a>,
        job: StarsJob<'a>,
        bounds: Bounds,
        control: &'a Control,
    ) -> Self {
        assert_eq!(hardware.workspace.n, job.n());
        let max_placements = bounds.max_placements.min(hardware.workspace.capacity);
        Self {
            hardware,
            job,
            bounds: Bounds {
                max_placements,
                ..bounds
            },
            control,
            slots: Default::default(),
            waiting: VecDeque::new(),
            queued: VecDeque::new(),
            slowest_step: Duration::ZERO,
            count: 0,
            balance: 0,
            profile: Profile::default(),
        }
    }

    /// Counts blocks of the job's board. The device's queue must be empty.
    pub(crate) fn count(mut self, blocks: impl Iterator<Item = Block>) -> Result<Counted, Fault> {
        let mut blocks = blocks.fuse();
        loop {
            offload::check(self.control)?;
            if self.queued.len() < self.steps_to_queue() {
                if let Some(fill) = self.waiting.pop_front() {
                    self.queue_fill(fill)?;
                    continue;
                }
                if let Some(slot) = self.slots.iter().position(Option::is_none)
                    && let Some(block) = blocks.next()
                {
                    self.open_block(slot, block)?;
                    continue;
                }
            }

            // The queue is full or there is nothing to add, so wait for the device.
            let Some(step) = self.queued.pop_front() else {
                break;
            };
            self.finish_step(step)?;
        }

        let tally = Tally {
            count: self.count,
            balance: Some(self.balance),
        };
        Ok(Counted {
            tally,
            time: self.profile.time(),
            profile: self.profile,
        })
    }

    /// How many steps to keep queued. The limit grows by one with each finished step, so that a few
    /// quick steps at the start do not let many slow steps in.
    fn steps_to_queue(&self) -> usize {
        let by_time = MAX_QUEUED_TIME.as_nanos() / self.slowest_step.as_nanos().max(1);
        let by_steps = MIN_STEPS as u128 + u128::from(self.profile.waits);
        by_time
            .min(by_steps)
            .clamp(MIN_STEPS as u128, MAX_STEPS as u128) as usize
    }

    /// Clears a slot for the block's tables, and adds a waiting fill for each set of them.
    fn open_block(&mut self, slot: usize, block: Block) -> Result<(), Fault> {
        if !has_tails(&block) {
            return self.count_on_cpu(&block);
        }

        let first_cell = slot * Tables::max_cells(self.job.n());
        let tables = Tables::new(self.job.n(), block, first_cell);
        self.hardware.queue.clear(
            &mut self.hardware.workspace.tables,
            first_cell,
            tables.cells,
        )?;

        for (index, set) in tables.sets.iter().enumerate() {
            self.waiting.push_back(Fill {
                slot,
                set: index,
                part: Part::whole(set),
            });
        }
        let sets = tables.sets.len();
        self.slots[slot] = Some(OpenBlock {
            tables,
            fills_left: sets,
            sizes: vec![ListSizes::default(); sets],
        });
        Ok(())
    }

    /// Queues a fill, or halves it first if similar parts of earlier blocks did not fit.
    fn queue_fill(&mut self, fill: Fill) -> Result<(), Fault> {
        if fill.part.halvings < *self.halvings_for(&fill) && fill.part.halves().is_some() {
            return self.halve(fill);
        }

        let capacity = self.capacity_for(&fill.part);
        let Hardware {
            context,
            kernels,
            queue,
            workspace,
        } = &mut self.hardware;
        let tables = &open_block_of(&mut self.slots, &fill).tables;

        queue.begin_step()?;
        kernels.fill(
            context,
            queue,
            workspace,
            (tables, &tables.sets[fill.set], &fill.part),
            capacity,
        )?;
        queue.end_step()?;
        self.queued.push_back(Step::Fill(fill));
        Ok(())
    }

    /// Replaces a fill by its two halves, at the front of the waiting fills.
    fn halve(&mut self, fill: Fill) -> Result<(), Fault> {
        for part in fill.part.halves().ok_or(Fault::OutOfMemory)? {
            self.waiting.push_front(Fill { part, ..fill });
        }
        open_block_of(&mut self.slots, &fill).fills_left += 1;
        Ok(())
    }

    /// The placements that a level of this part may take. A part that cannot be halved gets the whole buffer.
    fn capacity_for(&self, part: &Part) -> u32 {
        if part.halves().is_some() {
            self.bounds.max_placements
        } else {
            self.hardware.workspace.capacity
        }
    }

    /// The workspace's estimate of how many times to halve parts like this one.
    fn halvings_for(&mut self, fill: &Fill) -> &mut u32 {
        let tables = &open_block_of(&mut self.slots, fill).tables;
        let colour = tables.sets[fill.set].colour;
        &mut self.hardware.workspace.halvings[colour][tables.queens[colour]]
    }

    /// Waits for the oldest queued step, and acts on its report.
    fn finish_step(&mut self, step: Step) -> Result<(), Fault> {
        let mut step_profile = Profile::default();
        let report = self
            .hardware
            .queue
            .wait_for_step(self.control, &mut step_profile)?;
        self.slowest_step = self
            .slowest_step
            .max(step_profile.time() - step_profile.idle);
        self.profile += step_profile;

        match step {
            Step::Fill(fill) => self.finish_fill(fill, &report),
            Step::Multiply => {
                self.profile.blocks += 1;
                self.add_to_total(report.count(), report.balance());
                Ok(())
            }
        }
    }

    /// Retries a fill in halves if its lists did not fit. Closes the block after its last fill.
    fn finish_fill(&mut self, fill: Fill, report: &Report) -> Result<(), Fault> {
        if report.room_needed() > self.capacity_for(&fill.part) {
            self.profile.retries += 1;
            let halvings = self.halvings_for(&fill);
            *halvings = (*halvings).max(fill.part.halvings + 1);
            return self.halve(fill);
        }

        let block = open_block_of(&mut self.slots, &fill);
        let sizes = &mut block.sizes[fill.set];
        sizes.room_needed = sizes.room_needed.max(report.room_needed());
        for longest in &mut sizes.longest[fill.part.tables] {
            *longest += u64::from(report.longest_list);
        }

        block.fills_left -= 1;
        match self.slots[fill.slot].take_if(|block| block.fills_left == 0) {
            Some(block) => self.close_block(&block),
            None => Ok(()),
        }
    }

    /// Queues the multiplication of a filled block, or counts it on the processor if a cell may have overflowed.
    ///
    /// The slot can be reused at once, because the device multiplies before the next block clears the tables.
    fn close_block(&mut self, block: &OpenBlock) -> Result<(), Fault> {
        let Hardware {
            kernels,
            queue,
            workspace,
            ..
        } = &mut self.hardware;

        let mut largest_cell = 0;
        for (set, sizes) in block.tables.sets.iter().zip(&block.sizes) {
            let queens = block.tables.queens[set.colour];
            // Parts twice as large would have fitted easily, so halve later blocks once less.
            if sizes.room_needed < self.bounds.max_placements / 4 {
                let halvings = &mut workspace.halvings[set.colour][queens];
                *halvings = halvings.saturating_sub(1);
            }
            // A cell gets two counts for each placement, from one list for each pair of its columns.
            let longest = sizes.longest.into_iter().fold(0, u64::max);
            largest_cell = largest_cell.max((queens * (queens - 1)) as u64 * longest);
        }
        if largest_cell >= self.bounds.cell_limit {
            return self.count_on_cpu(&block.tables.block);
        }

        queue.begin_step()?;
        kernels.multiply(queue, workspace, &block.tables)?;
        queue.end_step()?;
        self.queued.push_back(Step::Multiply);
        Ok(())
    }

    fn count_on_cpu(&mut self, block: &Block) -> Result<(), Fault> {
        let tally = self.job.tally_on_cpu(block, self.control)?;
        self.profile.blocks_on_cpu += 1;
        self.add_to_total(tally.count, tally.balance.expect("stars has a balance"));
        Ok(())
    }

    fn add_to_total(&mut self, count: u128, balance: u64) {
        self.count += count;
        self.balance = self.balance.wrapping_add(balance);
    }
}

fn open_block_of<'a>(slots: &'a mut [Option<OpenBlock>], fill: &Fill) -> &'a mut OpenBlock {
    slots[fill.slot]
        .as_mut()
        .expect("a block keeps its slot until its last fill has reported")
}
