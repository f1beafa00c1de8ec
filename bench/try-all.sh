#!/usr/bin/env bash
# Runs each benchmark briefly, so that none breaks unnoticed. The figures mean nothing. Needs root.
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"
export NQUEENS_BIN=$NQUEENS OLD_BIN=$NQUEENS ROUNDS=1 SAMPLE_SECONDS=1

# try COMMAND...: a benchmark exits with status 3 if it misses a target, which is no fault here.
try() {
    echo "==> $*"
    "$@" || (($? == 3))
}

try bench/against.sh time HEAD 16 23
try bench/against.sh misses HEAD 23
for comparison in methods kernels threads costs; do
    try bench/speed.sh "$comparison" 16
done
try bench/plot.sh
SAMPLES=3 try bench/estimate.sh 21
try bench/time-left.sh 20
HOSTS=3 N=14 try bench/ssh.sh
try cargo bench --locked --bench scale --bench ledger -- --small

need_apt clang-15 python3
try bench/gpu-instructions.py gfx90a --left 9
