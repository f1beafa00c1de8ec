#!/usr/bin/env bash
# Runs the tests of the GPU crate and of --gpu on PoCL, a software device, and one job under Oclgrind's race detector.
# With --long it runs the crate's ignored tests instead, which take over an hour.

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_apt ocl-icd-libopencl1 pocl-opencl-icd oclgrind
cd "$ROOT"

# The test programs of `cargo test --workspace`: a crate alone has other features, and would be built once more.
cargo test --workspace --lib --test cli --locked --no-run --message-format json-render-diagnostics >"$SCRATCH/built"

# test_program SOURCE
test_program() {
    sed -n '\|"src_path":"[^"]*/'"$1"'"|s/.*"executable":"\([^"]*\)".*/\1/p' "$SCRATCH/built"
}

tests=$(test_program gpu/src/lib.rs)
command_tests=$(test_program cli/tests/cli/main.rs)
[[ -x $tests && -x $command_tests ]] || fail "cargo built no test program for nqueens-gpu or for the commands"

# Each run sees one driver. With the device named, a test that finds none fails and is not skipped.
mkdir "$SCRATCH/pocl" "$SCRATCH/oclgrind"
cp /etc/OpenCL/vendors/pocl.icd "$SCRATCH/pocl/"
dpkg-query --listfiles oclgrind | grep '/liboclgrind-rt-icd.so$' >"$SCRATCH/oclgrind/oclgrind.icd"
export NQUEENS_TEST_DEVICE=0
# Both programs then share the kernels that PoCL has compiled.
export POCL_CACHE_DIR=${POCL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/pocl/kcache}

if [[ ${1:-} == --long ]]; then
    OCL_ICD_VENDORS=$SCRATCH/pocl "$tests" --ignored --nocapture
    exit
fi

OCL_ICD_VENDORS=$SCRATCH/pocl "$tests"
OCL_ICD_VENDORS=$SCRATCH/pocl "$command_tests" gpu:: | tee "$SCRATCH/commands.out"
grep -q 'ok. [1-9][0-9]* passed' "$SCRATCH/commands.out" || fail "no test of --gpu ran"

# Oclgrind writes what it finds to its log, and lets the program go on.
OCL_ICD_VENDORS=$SCRATCH/oclgrind OCLGRIND_DATA_RACES=1 OCLGRIND_LOG=$SCRATCH/oclgrind.log \
    "$tests" a_job_whose_lists_do_not_fit | tee "$SCRATCH/oclgrind.out"
grep -q 'ok. 1 passed' "$SCRATCH/oclgrind.out" || fail "no job ran under Oclgrind"
[[ -e $SCRATCH/oclgrind.log && ! -s $SCRATCH/oclgrind.log ]] || fail "Oclgrind found a race or a bad access"

echo "ok: the GPU's kernels and --gpu are exact on PoCL, and Oclgrind finds no race"
