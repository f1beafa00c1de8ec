# shellcheck shell=bash
# What the benchmarks share. Sets NQUEENS to the program in $NQUEENS_BIN, or else to a release build of this checkout.
# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib.sh"

need_apt jq
[[ ${NQUEENS_BIN:-} ]] || (cd "$ROOT" && cargo build --quiet --locked --release)
NQUEENS_BIN=${NQUEENS_BIN:-${CARGO_TARGET_DIR:-$ROOT/target}/release/nqueens} find_nqueens
