//! Everything that the driver holds for an open device.

use nqueens_search::Control;
use nqueens_search::offload::{Block, StarsJob};
use opencl3::context::Context;
use opencl3::device::Device as ClDevice;

use crate::Counted;
use crate::error::Fault;
use crate::kernels::{Kernels, Tuning};
use crate::pipeline::{Bounds, Hardware, Pipeline};
use crate::queue::Queue;
use crate::workspace::{Limits, Workspace};

/// The capacity of a level grows with the device, so that a launch takes about as long on any device.
const PLACEMENTS_PER_COMPUTE_UNIT: u32 = 1 << 18;
/// Below this, the largest boards would be cut into parts with very short lists.
const MIN_PLACEMENTS: u32 = 1 << 22;

/// The OpenCL objects that last from job to job. Each call of `count_blocks` lends them to a new [`Pipeline`].
pub(crate) struct Engine {
    /// Declared first so that it is dropped first: its drop waits for the commands that use the other fields.
    pub(crate) queue: Queue,
    kernels: Kernels,
    /// The buffers for the latest size of board, which the next job is likely to reuse.
    workspace: Option<Workspace>,
    pub(crate) context: Context,
    limits: Limits,
}

impl Engine {
    /// Makes an engine whose buffers take at most `memory` bytes.
    pub(crate) fn new(device: ClDevice, tuning: Tuning, memory: u64) -> Result<Self, Fault> {
        let context = Context::from_device(&device)?;

        let by_compute_units = device
            .max_compute_units()?
            .saturating_mul(PLACEMENTS_PER_COMPUTE_UNIT);
        // A placement has 8 bytes, so a level stays within half of the largest buffer.
        let by_buffer = u32::try_from(device.max_mem_alloc_size()? / 16).unwrap_or(u32::MAX);
        let capacity = by_compute_units.max(MIN_PLACEMENTS).min(by_buffer);

        Ok(Self {
            queue: Queue::new(&context)?,
            kernels: Kernels::new(&context, tuning)?,
            workspace: None,
            context,
            limits: Limits { memory, capacity },
        })
    }

    pub(crate) fn count_blocks(
        &mut self,
        job: StarsJob<'_>,
        blocks: impl Iterator<Item = Block>,
        bounds: Bounds,
        control: &Control,
    ) -> Result<Counted, Fault> {
        self.queue.begin_job(control)?;

        // Free the old buffers first, so that the device never holds both.
        self.workspace.take_if(|workspace| workspace.n != job.n());
        let workspace = match &mut self.workspace {
            Some(workspace) => workspace,
            none => none.insert(Workspace::new(&self.context, job, self.limits)?),
        };

        let hardware = Hardware {
            context: &self.context,
            kernels: &mut self.kernels,
            queue: &mut self.queue,
            workspace,
        };
        Pipeline::new(hardware, job, bounds, control).count(blocks)
    }
}
