//! Counts jobs. Each counting thread has its own [`Counter`].

use crate::plan::Prefixes;
use crate::{Control, Job, Kernel, KernelError, Method, Stopped, Tally, dfs, join, stars};

/// One thread's kernel and working memory.
///
/// Make one with [`Counter::new`], [`Counter::with_memory`] or [`Counter::for_method`], then call
/// [`Counter::tally`] or [`Counter::count`] for each job. Reuse it between jobs: its buffers save
/// time and never change a count.
pub struct Counter {
    kernel: Kernel,
    bytes: usize,
    /// At most one of the two workspaces exists at a time, to stay within the memory limit.
    join: Option<join::Workspace>,
    stars: Option<stars::Workspace>,
}

impl Counter {
    /// The least memory that a counter works in, in bytes.
    pub const MIN_MEMORY: usize = 16 << 20;

    /// A counter on this kernel, if the processor runs it for every method.
    pub fn new(kernel: Kernel) -> Result<Self, KernelError> {
        Self::with_memory(kernel, usize::MAX)
    }

    /// A counter that cuts its work into parts that fit `bytes` of memory (at least [`Counter::MIN_MEMORY`]).
    /// A part that cannot be cut further takes what it needs, so a very large board can exceed that.
    pub fn with_memory(kernel: Kernel, bytes: usize) -> Result<Self, KernelError> {
        kernel.check()?;
        Ok(Self::unchecked(kernel, bytes))
    }

    /// As [`Counter::with_memory`], but checks the kernel for one method only, so it accepts more
    /// kernels. The counter panics on a job of another method if the processor lacks that one's kernel.
    pub fn for_method(method: Method, kernel: Kernel, bytes: usize) -> Result<Self, KernelError> {
        kernel.check_for(method)?;
        Ok(Self::unchecked(kernel, bytes))
    }

    fn unchecked(kernel: Kernel, bytes: usize) -> Self {
        Self {
            kernel,
            bytes: bytes.max(Self::MIN_MEMORY),
            join: None,
            stars: None,
        }
    }

    /// The kernel that this counter runs.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// The solutions that the job stands for, symmetry weight included.
    pub fn count(&mut self, job: &Job, control: &Control) -> Result<u128, Stopped> {
        self.tally(job, control).map(|tally| tally.count)
    }

    /// The job's count, and its balance if the method has one.
    pub fn tally(&mut self, job: &Job, control: &Control) -> Result<Tally, Stopped> {
        let kernel = self.kernel;
        let bytes = self.bytes;
        let range = job.range.clone();
        let count = match &*job.prefixes {
            Prefixes::Dfs(prefixes) => dfs::count(kernel, prefixes, range, control)?,
            Prefixes::Join(prefixes) => {
                self.stars = None;
                let workspace = self.join.get_or_insert_with(|| join::Workspace::new(bytes));
                join::count(kernel, prefixes, range, workspace, control)?
            }
            Prefixes::Stars(prefixes) => {
                self.join = None;
                let workspace = self
                    .stars
                    .get_or_insert_with(|| stars::Workspace::new(bytes));
                let first_pivot = job.first_pivot.get().and_then(Option::as_ref);
                return stars::tally(kernel, prefixes, first_pivot, range, workspace, control);
            }
        };
        Ok(Tally {
            count,
            balance: None,
        })
    }

    /// As [`Counter::tally`], but with so little memory that a job of `stars` splits its lists and
    /// tables into many parts. This is slow. It lets a small board test the low-memory code paths.
    pub fn tally_in_parts(&mut self, job: &Job, control: &Control) -> Result<Tally, Stopped> {
        const FEW_BYTES: usize = 16 << 10;
        self.stars = Some(stars::Workspace::new(FEW_BYTES));
        let tally = self.tally(job, control);
        self.stars = None;
        tally
    }
}
