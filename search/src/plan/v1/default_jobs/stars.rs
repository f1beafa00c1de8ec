//! The default job count of `stars`, which counts full boards only.

use crate::plan::v1::stars::Prefixes;

/// From n = 1. Every balance class has at least one job. From n = 26 the average job takes 20 seconds,
/// and the longest take three times that.
#[rustfmt::skip]
const JOBS_BY_SIZE: [u64; 32] = [
    1, 1, 1, 1, 2, 1, 2, 2,
    3, 1, 3, 5, 11, 18, 46, 113,
    347, 1109, 4096, 4096, 4096, 4096, 4096, 4096,
    4096, 11_433, 50_601, 341_332, 1_719_490, 14_600_521, 93_861_186, 765_248_978,
];

pub(crate) fn jobs(prefixes: &Prefixes) -> u64 {
    JOBS_BY_SIZE[prefixes.lines.n - 1]
}
