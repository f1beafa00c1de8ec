//! A worker's `kernel` text: the name of its usual kernel, and then each method that runs on another kernel,
//! as in `avx2 dfs=avx512`.

use nqueens_search::{Kernel, Method};

/// The text for a worker whose methods run on these kernels.
pub fn describe(usual: Kernel, kernel_of: impl Fn(Method) -> Kernel) -> String {
    let mut text = usual.to_string();
    for &method in Method::ALL {
        let kernel = kernel_of(method);
        if kernel != usual {
            text += &format!(" {method}={kernel}");
        }
    }
    text
}

/// The usual kernel in a worker's `kernel` text.
pub fn usual(text: &str) -> &str {
    match text.split_once(' ') {
        Some((usual, exceptions)) if exceptions.contains('=') => usual,
        _ => text,
    }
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

    fn on_skylake_x(method: Method) -> Kernel {
        if method == Method::Join {
            Kernel::Avx2
        } else {
            Kernel::Avx512
        }
    }

    #[test]
    fn each_method_gets_its_own_kernel_back() {
        let text = describe(Kernel::Avx2, on_skylake_x);
        assert_eq!(text, "avx2 dfs=avx512 stars=avx512");
        for &method in Method::ALL {
            assert_eq!(of_method(&text, method), on_skylake_x(method).name());
            assert_eq!(of_method("my own kernel", method), "my own kernel");
        }
        assert_eq!(describe(Kernel::Neon, |_| Kernel::Neon), "neon");
    }
}
