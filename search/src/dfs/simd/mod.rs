//! The vector operations of the search. [`vector`] defines them, each other module implements them
//! for one instruction set, and [`run`] picks the module for a kernel.

#![expect(unsafe_code, reason = "vector instructions")]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
mod vector;

pub(super) use self::vector::{MAX_LANES, Task, Vector};
use crate::{Kernel, Stopped};

/// Runs the task with the kernel's vectors.
pub(super) fn run(kernel: Kernel, task: &mut impl Task) -> Result<(), Stopped> {
    match kernel {
        #[cfg(target_arch = "x86_64")]
        Kernel::Avx512 => avx512::run(task),
        #[cfg(target_arch = "x86_64")]
        Kernel::Avx2 => avx2::run(task),
        #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
        Kernel::Neon => task.run::<neon::Neon>(),
        Kernel::Portable => portable::run(task),
        lacking => panic!("this processor lacks the {lacking} kernel of dfs"),
    }
}
