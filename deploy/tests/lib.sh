# shellcheck shell=bash
# What the tests of deploy/ share, beyond scripts/lib.sh.

# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

need_root
need_apt curl iproute2 jq procps

# Runs the script again with a network, processes, host name and /run of its own. Nothing outside can be
# reached or disturbed from there, every port is free, and whatever the script started ends with it.
# Call it once everything is installed.
isolate() {
    find_nqueens
    if [[ -z ${NQUEENS_TEST_IS_ISOLATED:-} ]]; then
        NQUEENS_TEST_IS_ISOLATED=1 NQUEENS_BIN=$NQUEENS \
            unshare --net --mount --uts --pid --fork --kill-child --mount-proc bash "$0"
        exit
    fi
    unset "${!NQUEENS_@}" "${!SLURM_@}" "${!SBATCH_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
    export XDG_STATE_HOME=$SCRATCH TMPDIR=$SCRATCH
    mount -t tmpfs tmpfs /run
    ip link set lo up
    hostname head
    echo "127.0.0.1 localhost head coordinator" >"$SCRATCH/etc-hosts"
    mount --bind "$SCRATCH/etc-hosts" /etc/hosts
    cd "$SCRATCH" || exit
}

step() {
    printf '%3d s  %s\n' "$SECONDS" "$*"
}

# expect WHAT ACTUAL WANTED
expect() {
    [[ $2 == "$3" ]] || fail "$1 is '$2', not '$3'"
}

# expect_failure TEXT COMMAND...: the command fails, and says TEXT.
expect_failure() {
    local said
    ! said=$("${@:2}" 2>&1) || fail "this should have failed: ${*:2}"
    [[ $said == *"$1"* ]] || fail "'${*:2}' did not say '$1': $said"
}

# expect_licences PREFIX: what is installed there has the texts of each kind of licence that it owes.
expect_licences() {
    local file
    for file in LICENSE glibc/LGPL-2.1 rust/COPYRIGHT-library.html 'crates/ring-*/LICENSE*' 'crates/prost-*/LICENSE'; do
        compgen -G "$1/share/doc/nqueens/licences/$file" >/dev/null || fail "$1 lacks the licence $file"
    done
}

# status_of STATE FILTER: jq on /status. Fails if that gives false or null.
status_of() {
    curl --silent --fail --max-time 10 "$(cat "$1/address")/status" | jq --exit-status --raw-output "$2"
}

# An n that takes one thread of this machine from about 2 to 12 s: long enough to interrupt several times.
interruptible_n() {
    local n=11 TIMEFORMAT=%3U spent=0
    while ((10#${spent//[.,]/} < 300)); do
        n=$((n + 1))
        spent=$({ time "$NQUEENS" count "$n" --threads 1 --fresh >/dev/null 2>&1; } 2>&1) || fail "cannot count $n"
    done
    echo $((n + 1))
}

# advance STATE FILTER PID...: lets stopped workers count a twentieth of a second at a time until /status
# passes the filter. However fast they are, that leaves the count midway and the workers stopped.
advance() {
    local state=$1 filter=$2 start=$SECONDS
    shift 2
    until status_of "$state" "$filter" >/dev/null 2>&1; do
        ((SECONDS - start < 120)) || fail "waited 120 s for $filter"
        kill -CONT "$@"
        sleep 0.05
        kill -STOP "$@"
    done
    status_of "$state" '.runs[0].jobs | .done < .total' >/dev/null || fail "the count ended too soon"
}

# count_through COMMAND...: submits a count by this way of running nqueens, and checks its total.
count_through() {
    local run
    run=$("$@" submit 12)
    expect "the total" "$(timeout 120 "$@" wait "$run" 2>>wait.log)" "$(published_total 12)"
}
