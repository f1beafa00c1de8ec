# shellcheck shell=bash
# What the test scripts share: installing programs, waiting, and cleaning up. Source it first.
#
#   ROOT     the checkout
#   SCRATCH  a directory that is removed at exit; after a failure, its *.log files are shown first

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
SCRATCH=$(mktemp -d)
exit_actions=()
declare -A task_pids=()

# fail MESSAGE
fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# on_exit COMMAND...: runs it at exit, latest first. Its failure is ignored.
on_exit() {
    exit_actions=("$(printf '%q ' "$@")" "${exit_actions[@]}")
}

clean_up() {
    local status=$? action
    set +e
    if ((status != 0)); then
        find "$SCRATCH" -name '*.log' -type f -exec tail --verbose --lines=20 {} + >&2
    fi
    for action in "${exit_actions[@]}"; do
        eval "$action" >/dev/null 2>&1
    done
    rm -rf --one-file-system "$SCRATCH"
    exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# background LOG COMMAND...: starts it, with its process id in $!, and stops it at exit.
background() {
    local log=$1
    shift
    "$@" >>"$log" 2>&1 &
    on_exit stop_child $!
}

# start_task NAME COMMAND...: runs it in the background, and keeps its output for `finish_tasks`.
start_task() {
    background "$SCRATCH/$1.out" "${@:2}"
    task_pids[$1]=$!
}

# Waits for every task, shows its output, and fails the script if any failed.
finish_tasks() {
    local name failed=()
    for name in "${!task_pids[@]}"; do
        wait "${task_pids[$name]}" || failed+=("$name")
        echo "== $name"
        cat "$SCRATCH/$name.out"
    done
    ((${#failed[@]} == 0)) || fail "${failed[*]}"
}

# stop_child PID: ends a process that `background` started, by force if it takes over 5 s.
stop_child() {
    # Once a child has ended, its id may be another process's.
    is_child "$1" || return 0
    kill -TERM "$1"
    kill -CONT "$1" 2>/dev/null || true
    timeout 5 tail --pid="$1" --sleep-interval=0.05 -f /dev/null || kill -KILL "$1"
    wait "$1" || true
}

is_child() {
    grep -qsx "PPid:[[:space:]]*$$" "/proc/$1/status"
}

# await SECONDS WHAT COMMAND...: repeats the command until it succeeds, or fails the script.
await() {
    local seconds=$1 what=$2 start=$SECONDS
    shift 2
    until "$@" >/dev/null 2>&1; do
        ((SECONDS - start < seconds)) || fail "waited $seconds s for $what"
        sleep 0.1
    done
}

need_root() {
    ((EUID == 0)) || fail "$0 needs root; run it with sudo"
}

# need_apt PACKAGE...: installs the Debian packages that are missing, and starts none of their daemons.
need_apt() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "installing ${missing[*]}" >&2
    # apt waits for its lock when it installs, but not when it updates, so scripts take turns.
    "${as_root[@]}" flock /var/lib/apt bash -c "$(declare -f apt_install); apt_install \"\$@\"" bash "${missing[@]}" \
        >"$SCRATCH/apt.log" 2>&1 || fail "cannot install ${missing[*]}"
    rm "$SCRATCH/apt.log"
}

apt_install() {
    local install=(apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=600)
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
    fi
    export DEBIAN_FRONTEND=noninteractive
    "${install[@]}" "$@" || { apt-get update && "${install[@]}" "$@"; }
}

# need_conda PACKAGE...: installs conda-forge packages under the user's cache, once, and puts them on PATH.
need_conda() {
    local tools=${XDG_CACHE_HOME:-$HOME/.cache}/nqueens-tools prefix
    prefix=$tools/$(cksum <<<"$*" | cut -d' ' -f1)
    if [[ ! -e $prefix/complete ]]; then
        command -v micromamba >/dev/null || fail "install micromamba, which fetches $*"
        echo "installing $*" >&2
        mkdir -p "$tools"
        flock "$tools" micromamba create --yes --prefix "$prefix" --channel conda-forge "$@" \
            >"$SCRATCH/conda.log" 2>&1 || fail "cannot install $*"
        rm "$SCRATCH/conda.log"
        touch "$prefix/complete"
    fi
    PATH=$prefix/bin:$PATH
}

# Puts the oldest Rust that Cargo.toml claims on PATH, with the standard library for 64-bit Arm.
use_oldest_rust() {
    local version
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' "$ROOT/Cargo.toml")
    need_conda "rust=$version" "rust-std-aarch64-unknown-linux-gnu=$version"
    # conda's Rust would look for conda's C compilers.
    export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=x86_64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
}

# Sets NQUEENS to the program in $NQUEENS_BIN, or else to a dev build of this checkout.
find_nqueens() {
    if [[ -z ${NQUEENS_BIN:-} ]]; then
        (cd "$ROOT" && cargo build --quiet --locked --workspace --bins)
    fi
    NQUEENS=$(realpath -e "${NQUEENS_BIN:-${CARGO_TARGET_DIR:-$ROOT/target}/debug/nqueens}")
    [[ -x $NQUEENS ]] || fail "$NQUEENS is not a program"
}

# published_total N
published_total() {
    awk -F'\t' -v n="$1" '$1 == n { print $2; found = 1 } END { exit !found }' "$ROOT/search/tests/data/totals.tsv"
}
