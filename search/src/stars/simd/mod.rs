//! The few vector operations that the star method needs, once for each instruction set.
//! [`Simd`] says what each does, and `avx512` is the shortest to read.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod avx512bw;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod vector;

#[cfg(target_arch = "aarch64")]
pub(super) use neon::Neon;
pub(super) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(super) use {avx2::Avx2, avx512::Avx512, avx512bw::Avx512Bw};

pub(super) use self::vector::{Chunk, GROUP, LANES, Lanes, MAX_WORDS, PADDING, Simd, Tails};

/// Evaluates the expression with the instruction set of a kernel that the processor runs.
macro_rules! with_simd {
    ($kernel:expr, |$simd:ident| $body:expr) => {{
        use $crate::stars::simd;
        let checked = "the processor runs the kernel";
        match $kernel {
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx512 => match simd::Avx512::new() {
                Some($simd) => $body,
                None => {
                    let $simd = simd::Avx512Bw::new().expect(checked);
                    $body
                }
            },
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx2 => {
                let $simd = simd::Avx2::new().expect(checked);
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Kernel::Neon => {
                let $simd = simd::Neon::new().expect(checked);
                $body
            }
            $crate::Kernel::Portable => {
                let $simd = simd::Portable;
                $body
            }
            other => unreachable!("{checked}: {other}"),
        }
    }};
}
pub(super) use with_simd;
