//! The few vector operations that the join needs. [`vector`] defines them, and `with_simd!` picks the
//! module that implements them for a kernel. All but AVX-512 share [`transpose`].

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod transpose;
mod vector;

#[cfg(target_arch = "aarch64")]
pub(super) use neon::Neon;
pub(super) use portable::Portable;
pub(super) use vector::{CHUNK, CacheLine, MAX_LANES, NO_LANE, Simd};
#[cfg(target_arch = "x86_64")]
pub(super) use {avx2::Avx2, avx512::Avx512};

/// Evaluates the expression with the instruction set of a kernel that the processor runs.
macro_rules! with_simd {
    ($kernel:expr, |$simd:ident| $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($simd) = simd::Avx512::select($kernel) {
                break 'chosen $body;
            } else if let Some($simd) = simd::Avx2::select($kernel) {
                break 'chosen $body;
            }
            #[cfg(target_arch = "aarch64")]
            if let Some($simd) = simd::Neon::select($kernel) {
                break 'chosen $body;
            }
            assert_eq!(
                $kernel,
                Kernel::Portable,
                "this processor lacks that kernel of join"
            );
            let $simd = simd::Portable::<1>;
            break 'chosen $body;
        }
    };
}
pub(super) use with_simd;
