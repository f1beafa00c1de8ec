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
/// [Open](Self::open) the device, give it a thread of its own, and call [`tally`](Self::tally) for each job.
/// That thread mostly sleeps. To find a faulty device before taking a job, call
/// [`self_check`](Self::self_check) first.
pub struct Device {
    info: DeviceInfo,
    /// Once the device is lost, this is the error that every call gives.
    pub(crate) engine: Result<Engine, Error>,
    /// Each n for which the self-check has passed.
    pub(crate) checked_sizes: BTreeSet<usize>,
}

impl Device {
    /// Opens one of the [`devices`](crate::devices). Its buffers take at most half of its memory.
    pub fn open(index: usize) -> Result<Self, Error> {
        Self::open_with_memory(index, u64::MAX)
    }

    /// Like [`Device::open`], but takes at most `bytes` of the device's memory.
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
            .map_err(|fault| fault.into_error(&info))?;
        Ok(Self {
            info,
            engine: Ok(engine),
            checked_sizes: BTreeSet::new(),
        })
    }

    /// Which device this is.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Counts the given blocks, which must be of the job's board but need not be of the job.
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
            .map_err(|fault| self.handle_fault(fault))
    }

    /// Turns a fault into an error, and remembers it if the device is lost.
    fn handle_fault(&mut self, fault: Fault) -> Error {
        let error = fault.into_error(&self.info);
        if let Error::Lost { .. } = error {
            // The bindings panic if the driver cannot release an object, so leak a lost device's objects.
            let lost_engine = mem::replace(&mut self.engine, Err(error.clone()));
            mem::forget(lost_engine);
        }
        error
    }
}

impl Drop for Device {
    /// Waits for the commands that a stopped job left queued. If the device is lost meanwhile, the
    /// engine must be leaked and not dropped.
    fn drop(&mut self) {
        if let Ok(engine) = &self.engine
            && let Err(error) = engine.queue.finish()
        {
            self.handle_fault(error.into());
        }
    }
}
