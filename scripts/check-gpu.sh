#!/usr/bin/env bash
# Runs the GPU crate's tests on PoCL, a software device, and one job under Oclgrind's race detector.

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_apt ocl-icd-libopencl1 pocl-opencl-icd oclgrind
cd "$ROOT"

# The test program of `cargo test --workspace`: the crate alone has other features, and would be built once more.
tests=$(
    cargo test --workspace --lib --locked --no-run --message-format json-render-diagnostics |
        sed -n '/"manifest_path":"[^"]*\/gpu\/Cargo.toml"/s/.*"executable":"\([^"]*\)".*/\1/p'
)
[[ -x $tests ]] || fail "cargo built no test program for nqueens-gpu"

# Each run sees one driver. With the device named, a test that finds none fails and is not skipped.
mkdir "$SCRATCH/pocl" "$SCRATCH/oclgrind"
cp /etc/OpenCL/vendors/pocl.icd "$SCRATCH/pocl/"
dpkg-query --listfiles oclgrind | grep '/liboclgrind-rt-icd.so$' >"$SCRATCH/oclgrind/oclgrind.icd"
export NQUEENS_TEST_DEVICE=0

OCL_ICD_VENDORS=$SCRATCH/pocl "$tests"

# Oclgrind writes what it finds to its log, and lets the program go on.
OCL_ICD_VENDORS=$SCRATCH/oclgrind OCLGRIND_DATA_RACES=1 OCLGRIND_LOG=$SCRATCH/oclgrind.log \
    "$tests" a_job_whose_lists_do_not_fit | tee "$SCRATCH/oclgrind.out"
grep -q 'ok. 1 passed' "$SCRATCH/oclgrind.out" || fail "no job ran under Oclgrind"
[[ -e $SCRATCH/oclgrind.log && ! -s $SCRATCH/oclgrind.log ]] || fail "Oclgrind found a race or a bad access"

echo "ok: the GPU's kernels are exact on PoCL, and Oclgrind finds no race"
