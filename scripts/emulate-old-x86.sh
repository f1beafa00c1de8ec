#!/usr/bin/env bash
# Checks the run-time choice of kernel on older x86 processors, under qemu: the kernel chosen, its
# counts, and the error for a kernel that the processor lacks.

# shellcheck source=scripts/emulate-common.sh
source "$(dirname "$0")/emulate-common.sh"

need_apt qemu-user
program=$(test_programs | grep '/processor-[^/]*$')

for expected in Nehalem:portable Haswell:avx2; do
    echo "== ${expected%:*}"
    qemu-x86_64 -cpu "${expected%:*},check=off" "$program" --nocapture | tee "$SCRATCH/output"
    expect_kernel "${expected#*:}" "$SCRATCH/output"
done
