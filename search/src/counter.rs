//! Counts jobs, one thread to a counter.

use crate::plan::Prefixes;
use crate::{Control, Job, Kernel, KernelError, Method, Stopped, Tally, dfs, join, stars};

/// One thread's kernel and working memory. Keep it between jobs: what it holds saves time and never
/// changes a count.
pub struct Counter {
    kernel: Kernel,
    bytes: usize,
    /// Only one of the two is kept, so that the counter stays within its memory.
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

    /// As [`Counter::with_memory`], for the jobs of one method, which may run on more kernels. A job
    /// of a method for which the processor lacks the kernel makes it panic.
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
        let (kernel, bytes, range) = (self.kernel, self.bytes, job.range.clone());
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
                let first = job.first_pivot.get().and_then(Option::as_ref);
                return stars::tally(kernel, prefixes, first, range, workspace, control);
            }
        };
        Ok(Tally {
            count,
            balance: None,
        })
    }

    /// As [`Counter::tally`], but a job of `stars` takes its lists and tables in many parts. That is
    /// slow. It lets a small board test the code that large ones need when memory is short.
    pub fn tally_in_parts(&mut self, job: &Job, control: &Control) -> Result<Tally, Stopped> {
        const FEW_BYTES: usize = 16 << 10;
        self.stars = Some(stars::Workspace::new(FEW_BYTES));
        let tally = self.tally(job, control);
        self.stars = None;
        tally
    }
}
