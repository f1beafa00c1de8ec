#!/usr/bin/env bash
# Compares speeds as ratios, each from turns taken side by side. Use an idle machine.
#
#   bench/speed.sh methods [N...]    stars against join and dfs
#   bench/speed.sh kernels [N...]    each kernel against the fastest, for each method
#   bench/speed.sh threads [N...]    two threads against two separate processes
#   bench/speed.sh costs [N...]      the rows of the table in docs/performance.md
#
# Each side takes ROUNDS turns (default 3) of SAMPLE_SECONDS (default 5). A turn is `nqueens estimate`
# on one thread, which counts a small board whole and samples a large one. NQUEENS_METHOD and
# NQUEENS_KERNEL fix what is not being compared. NQUEENS_BIN names a build to use.
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

# sample N SEED OPTION...: one turn, as JSON.
sample() {
    "$NQUEENS" estimate "$1" --seed "$2" --seconds "${SAMPLE_SECONDS:-5}" --json "${@:3}"
}

# side WHAT N SEED: a turn of one side of a comparison.
side() {
    case $1 in
    threads) sample "$2" "$3" --threads 2 ;;
    processes) sample "$2" "$3" --threads 1 & sample "$2" "$3" --threads 1 && wait $! ;;
    */*) sample "$2" "$3" --threads 1 --method "${1%/*}" --kernel "${1#*/}" ;;
    *) sample "$2" "$3" --threads 1 --method "$1" ;;
    esac
}

# cost FILE: the core-seconds of the whole count, and their 95% margin as a share, from a side's turns.
cost() {
    jq -rs '(map(.sampled_core_seconds / ([.sampled_jobs, 1] | max) * .jobs) | add / length) as $seconds
        | map(.core_hours | if . then (.high - .low) / 2 / .estimate else 1 end | . * .)
        | "\($seconds) \(add | sqrt) \(length)"' "$1" | awk '{ print $1, $2 / $3 }'
}

# take_turns N SIDE...: prints a line for each side, with its name and its cost.
take_turns() {
    local n=$1 round index sides=("${@:2}")
    rm -f "$SCRATCH"/side-*
    for ((round = 1; round <= ${ROUNDS:-3}; round++)); do
        for index in "${!sides[@]}"; do
            side "${sides[index]}" "$n" "$round" >>"$SCRATCH/side-$index"
        done
    done
    for index in "${!sides[@]}"; do
        echo "${sides[index]} $(cost "$SCRATCH/side-$index")"
    done
}

# compare N FIRST OTHER...: how many times as fast the first side is as each other.
compare() {
    take_turns "$@" | awk -v n="$1" '
        NR == 1 { name = $1; first = $2 }
        { printf "n = %d  %-16s %10.4g core-%-7s ±%2.0f%%", n, $1, $2 < 3600 ? $2 : $2 / 3600, $2 < 3600 ? "seconds" : "hours", 100 * $3 }
        NR > 1 { printf "  %s is %.2f times as fast", name, $2 / first }
        { print "" }'
}

# table_row N METHOD...: their costs as a row of Markdown. A board that was counted whole has no margin.
table_row() {
    take_turns "$@" | awk -v n="$1" '
        BEGIN { printf "| %d |", n }
        { unit = $2 < 3600 ? "s" : "h"; cost = sprintf("%.2g", unit == "s" ? $2 : $2 / 3600) }
        { printf " %.10g %s%s |", cost, unit, $3 ? sprintf(" ±%.0f%%", 100 * $3) : "" }
        END { print "" }'
}

case ${1:-} in
methods)
    shift
    (($#)) || set -- 18 20 22 24 26 28
    for n; do
        compare "$n" stars join dfs
    done
    ;;
costs)
    shift
    (($#)) || set -- {16..30}
    for n; do
        # shellcheck disable=SC2086 # a list of words
        table_row "$n" ${NQUEENS_METHOD:-stars join dfs}
    done
    ;;
kernels)
    shift
    (($#)) || set -- 25
    for n; do
        for method in ${NQUEENS_METHOD:-stars join dfs}; do
            sides=()
            for kernel in avx512 avx2 neon portable; do
                if "$NQUEENS" estimate 1 --method "$method" --kernel "$kernel" >/dev/null 2>&1; then
                    sides+=("$method/$kernel")
                fi
            done
            compare "$n" "${sides[@]}"
        done
    done
    ;;
threads)
    shift
    (($#)) || set -- 25
    for n; do
        compare "$n" threads processes
    done
    ;;
*) fail "choose methods, kernels, threads or costs; the top of $0 says more" ;;
esac
