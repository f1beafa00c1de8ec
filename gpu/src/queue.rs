//! The device's command queue, which runs *steps* in order and gives back a report for each.
//!
//! A step is some commands between [`Queue::begin_step`] and [`Queue::end_step`]. Waiting for a step does
//! not block in the driver, so a stop is seen at once.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{mem, ptr, slice, thread};

use nqueens_search::{Control, offload};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::Kernel;
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_mem};

use crate::Profile;
use crate::error::Fault;
use crate::profile::Kind;
use crate::report::Report;

/// The most steps that may be queued.
pub(crate) const MAX_STEPS: usize = 32;

const REPORT_WORDS: usize = size_of::<Report>() / size_of::<u32>();
const MIN_SLEEP: Duration = Duration::from_micros(50);
const MAX_SLEEP: Duration = Duration::from_millis(5);

/// A kernel's argument, by its type in OpenCL C.
pub(crate) enum Argument {
    Buffer(cl_mem),
    Uint(u32),
    Ulong(u64),
    Ulong4([u64; 4]),
}

/// An in-order OpenCL queue, with a ring of reports in host memory.
///
/// Call `begin_job` once for each job. For each step call `begin_step`, then `launch` for each kernel, then
/// `end_step`. Up to [`MAX_STEPS`] steps may be queued, and `wait_for_step` returns their reports in order.
pub(crate) struct Queue {
    queue: CommandQueue,
    /// The report that the running step writes.
    report: Buffer<u32>,
    /// Holds [`MAX_STEPS`] reports in pinned host memory. A copy to other memory may block the host.
    pinned: Buffer<Report>,
    /// Where `pinned` is mapped.
    host_reports: *mut Report,
    /// The index in `host_reports` of the oldest step's report.
    oldest: usize,
    /// The commands of each queued step, oldest first. A step's last command copies its report.
    steps: VecDeque<Vec<(Kind, Event)>>,
    /// The commands of the step that has not been ended yet.
    commands: Vec<(Kind, Event)>,
    /// When the last command that was profiled ended, in the device's nanoseconds.
    last_end: Option<u64>,
}

// SAFETY: OpenCL's objects may be used from any thread, and only this queue points to `host_reports`.
unsafe impl Send for Queue {}

impl Queue {
    pub(crate) fn new(context: &Context) -> Result<Self, ClError> {
        let queue = CommandQueue::create_default(context, CL_QUEUE_PROFILING_ENABLE)?;
        // SAFETY: no host memory is passed.
        let report =
            unsafe { Buffer::create(context, CL_MEM_READ_WRITE, REPORT_WORDS, ptr::null_mut())? };
        // SAFETY: no host memory is passed.
        let pinned =
            unsafe { Buffer::create(context, CL_MEM_ALLOC_HOST_PTR, MAX_STEPS, ptr::null_mut())? };

        let mut host_reports = ptr::null_mut();
        let bytes = MAX_STEPS * size_of::<Report>();
        // SAFETY: the range is the whole buffer, and the call returns once it is mapped.
        unsafe {
            queue.enqueue_map_buffer(
                &pinned,
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                bytes,
                &mut host_reports,
                &[],
            )?
        };
        let host_reports = host_reports.cast();
        Ok(Self {
            queue,
            report,
            pinned,
            host_reports,
            oldest: 0,
            steps: VecDeque::new(),
            commands: Vec::new(),
            last_end: None,
        })
    }

    /// The report, as an argument of a kernel.
    pub(crate) fn report(&self) -> Argument {
        Argument::Buffer(self.report.get())
    }

    /// Waits for the steps that a stopped job left, and starts a new profile.
    pub(crate) fn begin_job(&mut self, control: &Control) -> Result<(), Fault> {
        while !self.steps.is_empty() {
            self.wait_for_step(control, &mut Profile::default())?;
        }
        self.commands.clear();
        self.last_end = None;
        Ok(())
    }

    /// Starts a step by zeroing the report.
    pub(crate) fn begin_step(&mut self) -> Result<(), ClError> {
        // SAFETY: the range is the whole buffer, and the pattern is copied before the call returns.
        let event = unsafe {
            self.queue
                .enqueue_fill_buffer(&mut self.report, &[0], 0, size_of::<Report>(), &[])?
        };
        self.commands.push((Kind::Transfer, event));
        Ok(())
    }

    /// Sets `len` cells to 0.
    pub(crate) fn clear(
        &mut self,
        buffer: &mut Buffer<u32>,
        first: usize,
        len: usize,
    ) -> Result<(), ClError> {
        let cell = size_of::<u32>();
        // SAFETY: the driver checks the range, and the pattern is copied before the call returns.
        let event = unsafe {
            self.queue
                .enqueue_fill_buffer(buffer, &[0], first * cell, len * cell, &[])?
        };
        self.commands.push((Kind::Transfer, event));
        Ok(())
    }

    /// Launches `groups[0]` by `groups[1]` groups of `group_size` work-items.
    ///
    /// # Safety
    ///
    /// The arguments must have the kernel's types, and must keep it within its buffers.
    pub(crate) unsafe fn launch(
        &mut self,
        kind: Kind,
        kernel: &Kernel,
        group_size: usize,
        groups: [usize; 2],
        arguments: &[Argument],
    ) -> Result<(), ClError> {
        for (index, argument) in (0..).zip(arguments) {
            // SAFETY: the caller's promise. The value is copied before the call returns.
            unsafe {
                match argument {
                    Argument::Buffer(value) => kernel.set_arg(index, value)?,
                    Argument::Uint(value) => kernel.set_arg(index, value)?,
                    Argument::Ulong(value) => kernel.set_arg(index, value)?,
                    Argument::Ulong4(value) => kernel.set_arg(index, value)?,
                }
            }
        }

        let global_size = [groups[0] * group_size, groups[1]];
        let local_size = [group_size, 1];
        // SAFETY: the caller's promise, and both sizes have two dimensions.
        let event = unsafe {
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                2,
                ptr::null(),
                global_size.as_ptr(),
                local_size.as_ptr(),
                &[],
            )?
        };
        self.commands.push((kind, event));
        Ok(())
    }

    /// Sends the step to the device.
    pub(crate) fn end_step(&mut self) -> Result<(), ClError> {
        assert!(self.steps.len() < MAX_STEPS);
        let index = (self.oldest + self.steps.len()) % MAX_STEPS;
        // SAFETY: no queued step has this index in `host_reports`, which stays mapped until the queue has finished.
        let event = unsafe {
            let destination =
                slice::from_raw_parts_mut(self.host_reports.add(index).cast(), REPORT_WORDS);
            self.queue
                .enqueue_read_buffer(&self.report, CL_NON_BLOCKING, 0, destination, &[])?
        };
        self.commands.push((Kind::Transfer, event));
        self.steps.push_back(mem::take(&mut self.commands));
        self.queue.flush()
    }

    /// Waits for the oldest step, and adds its commands to `profile`. A step must be queued.
    pub(crate) fn wait_for_step(
        &mut self,
        control: &Control,
        profile: &mut Profile,
    ) -> Result<Report, Fault> {
        let started = Instant::now();
        while !is_complete(&self.steps[0])? {
            // Check for a stop without showing progress, so that a hung device loses its lease.
            offload::check(control)?;
            let pause = (started.elapsed() / 8).clamp(MIN_SLEEP, MAX_SLEEP);
            thread::sleep(pause);
        }

        // SAFETY: the copy to this index has ended, and any bits are a valid report.
        let report = unsafe { self.host_reports.add(self.oldest).read() };
        for (kind, event) in &self.steps[0] {
            let start = event.profiling_command_start()?;
            let end = event.profiling_command_end()?;
            let gap = start.saturating_sub(self.last_end.unwrap_or(start));
            profile.idle += Duration::from_nanos(gap);
            profile.record(*kind, Duration::from_nanos(end.saturating_sub(start)));
            self.last_end = Some(end);
        }

        self.steps.pop_front();
        self.oldest = (self.oldest + 1) % MAX_STEPS;
        profile.waits += 1;
        profile.bytes_copied += size_of::<Report>() as u64;
        offload::step(control)?;
        Ok(report)
    }

    /// Blocks until every command has ended.
    pub(crate) fn finish(&self) -> Result<(), ClError> {
        self.queue.finish()
    }

    /// Queues a step that ends with this error, as the steps of a lost device do.
    #[cfg(test)]
    pub(crate) fn plant_failed_step(&mut self, context: &Context, error: i32) {
        let event = Event::new(opencl3::event::create_user_event(context.get()).unwrap());
        opencl3::event::set_user_event_status(event.get(), error).unwrap();
        self.steps.push_back(vec![(Kind::Extend, event)]);
    }
}

/// Whether all the commands have ended. Checks each of them, since a driver may carry on after one has failed.
fn is_complete(commands: &[(Kind, Event)]) -> Result<bool, ClError> {
    for (_, event) in commands {
        match event.command_execution_status()?.0 {
            CL_COMPLETE => {}
            status if status < 0 => return Err(ClError(status)),
            _ => return Ok(false),
        }
    }
    Ok(true)
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: `host_reports` is this buffer's mapping, and the queue runs the copies to it first.
        // Errors are dropped: they mean that the device is lost, and then it writes nothing more.
        let _ = unsafe {
            self.queue
                .enqueue_unmap_mem_object(self.pinned.get(), self.host_reports.cast(), &[])
        };
        let _ = self.queue.finish();
    }
}
