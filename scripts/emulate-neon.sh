#!/usr/bin/env bash
# Lints the search crate for 64-bit Arm, and runs its tests on the NEON kernel under qemu.
#
#   scripts/emulate-neon.sh [TEST FILTER...]
#
# search/tests/processor.rs always runs. The filters choose among the crate's other tests.

# shellcheck source=scripts/emulate-common.sh
source "$(dirname "$0")/emulate-common.sh"

target=aarch64-unknown-linux-gnu
need_apt qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

# Without the target's standard library, take a toolchain that has it: the oldest that we support.
if [[ ! -d $(rustc --print target-libdir --target $target) ]]; then
    use_oldest_rust
fi

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/neon
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
search=(--package nqueens-search --target "$target")

# Not `cargo clippy`, which would prefer rustup's clippy to the one on PATH.
cargo-clippy clippy "${search[@]}" -- -D warnings
cargo test "${search[@]}" --test processor -- --nocapture | tee "$SCRATCH/output"
expect_kernel neon "$SCRATCH/output"
if (($#)); then
    cargo test "${search[@]}" --lib --tests -- "$@" | tee "$SCRATCH/output"
    grep -q 'test result: ok. [1-9]' "$SCRATCH/output" || fail "no test matches $*"
fi
