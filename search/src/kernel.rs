//! The instruction sets that the methods are compiled for, and the choice between them.

use std::fmt;
use std::str::FromStr;

use crate::Method;

/// An instruction set. Every kernel gives every job the same count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernel {
    /// 512-bit vectors: Intel from Skylake-X (for `join`, from Ice Lake), AMD from Zen 4. `stars` has
    /// two implementations under this name, and takes the faster from Ice Lake and on Zen.
    Avx512,
    /// 256-bit vectors: Intel from Haswell, and every AMD Zen.
    Avx2,
    /// The 128-bit vectors of 64-bit Arm.
    Neon,
    /// Plain Rust, for any processor.
    Portable,
}

/// Why a kernel cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KernelError {
    /// No kernel has this name.
    #[error("unknown kernel {0:?}: use avx512, avx2, neon or portable")]
    Unknown(String),
    /// The processor lacks a feature.
    #[error("the {kernel} kernel needs {feature}, which this processor lacks: use {best}")]
    Unsupported {
        /// The kernel that was asked for.
        kernel: Kernel,
        /// The first feature that is missing.
        feature: &'static str,
        /// The fastest kernel that does run here.
        best: Kernel,
    },
}

impl Kernel {
    /// Every kernel, fastest first.
    pub const ALL: &[Self] = &[Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    /// The kernels that this processor runs for every method, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(|kernel| kernel.check().is_ok())
    }

    /// The kernels that this processor runs for one method, fastest first.
    pub fn available_for(method: Method) -> impl Iterator<Item = Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(move |kernel| kernel.check_for(method).is_ok())
    }

    /// The fastest kernel that this processor runs for every method.
    pub fn best() -> Self {
        Self::best_with(Method::ALL, detected)
    }

    /// The fastest kernel that this processor runs for one method.
    pub fn best_for(method: Method) -> Self {
        Self::best_with(&[method], detected)
    }

    /// Fails unless this processor runs the kernel for every method.
    pub fn check(self) -> Result<(), KernelError> {
        self.check_with(Method::ALL, detected)
    }

    /// Fails unless this processor runs the kernel for one method.
    pub fn check_for(self, method: Method) -> Result<(), KernelError> {
        self.check_with(&[method], detected)
    }

    /// The name in flags, logs and ledgers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Portable => "portable",
        }
    }

    fn best_with(methods: &[Method], has: impl Fn(&str) -> bool) -> Self {
        let mut kernels = Self::ALL.iter().copied();
        kernels
            .find(|kernel| kernel.missing(methods, &has).is_none())
            .expect("the portable kernel needs nothing")
    }

    fn check_with(self, methods: &[Method], has: impl Fn(&str) -> bool) -> Result<(), KernelError> {
        match self.missing(methods, &has) {
            None => Ok(()),
            Some(feature) => Err(KernelError::Unsupported {
                kernel: self,
                feature,
                best: Self::best_with(methods, has),
            }),
        }
    }

    /// The first feature that the methods need on this kernel and for which `has` is false.
    fn missing(self, methods: &[Method], has: impl Fn(&str) -> bool) -> Option<&'static str> {
        let mut needed = methods
            .iter()
            .flat_map(|&method| self.features(method).split_whitespace());
        needed.find(|feature| !has(feature))
    }

    /// The features that a method needs on this kernel. Its `target_feature` attributes may name no others,
    /// unless its module checks for them itself, as the later AVX-512 of `stars` does.
    fn features(self, method: Method) -> &'static str {
        match (self, method) {
            (Self::Avx512, Method::Dfs) => "avx512f popcnt",
            // `join` uses neither vbmi2 nor vpopcntdq. With them listed, a processor that passes
            // `check` runs every implementation of every method.
            (Self::Avx512, Method::Join) => {
                "avx512f avx512bw avx512vl avx512vbmi avx512vbmi2 avx512bitalg avx512vpopcntdq gfni \
                 bmi1 bmi2 popcnt"
            }
            (Self::Avx512, Method::Stars) => "avx512f avx512bw avx512vl bmi1 bmi2 popcnt",
            (Self::Avx2, Method::Dfs) => "avx2 popcnt",
            (Self::Avx2, Method::Join | Method::Stars) => "avx2 bmi1 bmi2 popcnt",
            (Self::Neon, _) => "neon",
            (Self::Portable, _) => "",
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn detected(feature: &str) -> bool {
    macro_rules! any_of {
        ($($name:tt)*) => { $(feature == $name && is_x86_feature_detected!($name))||* };
    }
    any_of!("avx512f" "avx512bw" "avx512vl" "avx512vbmi" "avx512vbmi2" "avx512bitalg" "avx512vpopcntdq"
            "gfni" "avx2" "bmi1" "bmi2" "popcnt")
}

#[cfg(not(target_arch = "x86_64"))]
fn detected(feature: &str) -> bool {
    feature == "neon" && cfg!(all(target_arch = "aarch64", target_feature = "neon"))
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kernel {
    type Err = KernelError;

    fn from_str(name: &str) -> Result<Self, KernelError> {
        let known = Self::ALL
            .iter()
            .copied()
            .find(|kernel| kernel.name() == name);
        known.ok_or_else(|| KernelError::Unknown(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASWELL: &str = "popcnt avx2 bmi1 bmi2";
    const SKYLAKE_X: &str = "popcnt avx2 bmi1 bmi2 avx512f avx512cd avx512bw avx512dq avx512vl";

    fn having(features: &str) -> impl Fn(&str) -> bool {
        move |feature| features.split(' ').any(|has| has == feature)
    }

    #[test]
    fn each_processor_gets_the_fastest_kernel_that_it_can_run_for_each_method() {
        let ice_lake =
            format!("{SKYLAKE_X} avx512vbmi avx512vbmi2 avx512bitalg avx512vpopcntdq gfni");
        for (features, for_others, for_join) in [
            ("popcnt", Kernel::Portable, Kernel::Portable),
            (HASWELL, Kernel::Avx2, Kernel::Avx2),
            (SKYLAKE_X, Kernel::Avx512, Kernel::Avx2),
            (&ice_lake, Kernel::Avx512, Kernel::Avx512),
            ("neon", Kernel::Neon, Kernel::Neon),
        ] {
            for &method in Method::ALL {
                let expected = if method == Method::Join {
                    for_join
                } else {
                    for_others
                };
                assert_eq!(
                    Kernel::best_with(&[method], having(features)),
                    expected,
                    "{method}, {features}"
                );
            }
            assert_eq!(
                Kernel::best_with(Method::ALL, having(features)),
                for_join,
                "{features}"
            );
        }
    }

    #[test]
    fn a_kernel_is_refused_only_for_the_methods_that_need_more() {
        assert_eq!(
            Kernel::Avx512.check_with(&[Method::Dfs, Method::Stars], having(SKYLAKE_X)),
            Ok(())
        );
        assert_eq!(
            Kernel::Avx512.check_with(&[Method::Join], having(SKYLAKE_X)),
            Err(KernelError::Unsupported {
                kernel: Kernel::Avx512,
                feature: "avx512vbmi",
                best: Kernel::Avx2
            })
        );
    }
}
