//! One open device.

use std::collections::BTreeSet;
use std::mem;

use nqueens_search::Control;
use nqueens_search::offload::{Block, StarsJob};
use opencl3::device::Device as ClDevice;

use crate::engine::Engine;
use crate::error::Fault;
use crate::kernels::Tuning;
use crate::pipeline::Bounds;
use crate::{Counted, DeviceInfo, Error, listing};

/// A GPU or a software device, which counts the jobs of `stars` one after another.
///
/// [Open](Self::open) it, give it a thread of its own, and call [`tally`](Self::tally) for each job. That
/// thread mostly sleeps. Call [`self_check`](Self::self_check) first to learn of a fault before taking a job.
pub struct Device {
    info: DeviceInfo,
    /// Once the device is lost, this is the error that every call gives.
    pub(crate) engine: Result<Engine, Error>,
    /// The sizes of board whose self-check has passed.
    pub(crate) checked: BTreeSet<usize>,
}

impl Device {
    /// Opens one of the [`devices`](crate::devices). It takes at most half of the device's memory.
    pub fn open(index: usize) -> Result<Self, Error> {
        Self::open_with_memory(index, u64::MAX)
    }

    /// As [`Device::open`], but takes at most `bytes` of the device's memory.
    pub fn open_with_memory(index: usize, bytes: u64) -> Result<Self, Error> {
        let (info, device) = listing::find(index)?;
        Self::new(info, device, Tuning::for_device(device), bytes)
    }

    pub(crate) fn new(
        info: DeviceInfo,
        device: ClDevice,
        tuning: Tuning,
        bytes: u64,
    ) -> Result<Self, Error> {
        let engine = Engine::new(device, tuning, bytes.min(info.memory / 2))
            .map_err(|fault| fault.on(&info))?;
        Ok(Self {
            info,
            engine: Ok(engine),
            checked: BTreeSet::new(),
        })
    }

    /// Which device this is.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Counts any blocks of the job's board.
    pub(crate) fn count_blocks(
        &mut self,
        job: StarsJob<'_>,
        blocks: impl Iterator<Item = Block>,
        bounds: Bounds,
        control: &Control,
    ) -> Result<Counted, Error> {
        let engine = self.engine.as_mut().map_err(|error| error.clone())?;
        engine
            .count_blocks(job, blocks, bounds, control)
            .map_err(|fault| self.handle(fault))
    }

    fn handle(&mut self, fault: Fault) -> Error {
        let error = fault.on(&self.info);
        if let Error::Lost { .. } = error {
            // The bindings panic if the driver cannot release an object, so a lost device keeps its objects.
            mem::forget(mem::replace(&mut self.engine, Err(error.clone())));
        }
        error
    }
}

impl Drop for Device {
    /// Waits for what a stopped job left in the queue, during which the device may still be lost.
    fn drop(&mut self) {
        if let Ok(engine) = &self.engine
            && let Err(error) = engine.queue.finish()
        {
            self.handle(error.into());
        }
    }
}
