//! A worker's `kernel` text. It is a kernel's name, such as `avx2`, followed by any method that runs on
//! another: `avx2 dfs=avx512`.

use nqueens_search::{Kernel, Method};

/// The text for a worker whose methods run on these kernels.
pub fn describe(usual: Kernel, kernel_of: impl Fn(Method) -> Kernel) -> String {
    let others = Method::ALL
        .iter()
        .filter(|&&method| kernel_of(method) != usual);
    others.fold(usual.to_string(), |text, &method| {
        format!("{text} {method}={}", kernel_of(method))
    })
}

/// The kernel that such a text names first.
pub fn usual(text: &str) -> &str {
    text.split_once(' ')
        .filter(|(_, others)| others.contains('='))
        .map_or(text, |(usual, _)| usual)
}

#[cfg(test)]
mod tests {
    use nqueens_ledger::Source;

    use super::*;

    fn of_method(text: &str, method: Method) -> String {
        Source {
            kernel: text.into(),
            ..Source::default()
        }
        .for_method(method)
        .kernel
    }

    #[test]
    fn each_method_gets_its_own_kernel_back() {
        let on_skylake_x = |method| {
            if method == Method::Join {
                Kernel::Avx2
            } else {
                Kernel::Avx512
            }
        };
        let text = describe(Kernel::Avx2, on_skylake_x);
        assert_eq!(text, "avx2 dfs=avx512 stars=avx512");
        for &method in Method::ALL {
            assert_eq!(of_method(&text, method), on_skylake_x(method).name());
            assert_eq!(of_method("my own kernel", method), "my own kernel");
        }
        assert_eq!(describe(Kernel::Neon, |_| Kernel::Neon), "neon");
    }
}
