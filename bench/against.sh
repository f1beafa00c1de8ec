#!/usr/bin/env bash
# Compares this checkout with an older commit, on the same jobs.
#
#   bench/against.sh time COMMIT [N...]     processor time, start-up included
#   bench/against.sh misses COMMIT [N...]   misses of a 4 MiB last-level cache, by cachegrind
#
# For `time`, both programs run at once on one core (CORE, default 0), so that a noisy machine slows both alike.
# Up to n = 21 they run a plain `count`, and at 22 a part of it. Above that they count the same sample of `stars`.
# NQUEENS_KERNEL chooses the kernel. NQUEENS_BIN and OLD_BIN name builds to use.
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
shopt -s inherit_errexit

# build_old COMMIT: sets OLD_BIN.
build_old() {
    mkdir "$SCRATCH/old"
    git -C "$ROOT" archive "$1" | tar -x -C "$SCRATCH/old"
    (cd "$SCRATCH/old" && cargo build --quiet --locked --release --target-dir target)
    OLD_BIN=$SCRATCH/old/target/release/nqueens
}

# sample_options N SECONDS: the options of `count` for about that much of one core's work in the finest plan.
sample_options() {
    # Q(23) takes about 1,300 s, and each further n 5.5 times as long.
    awk -v n="$1" -v seconds="$2" \
        'BEGIN { printf "--method stars --jobs 4294967296 --shard 1/%d", 1300 * 5.5 ^ (n - 23) / seconds }'
}

# count SIDE N OPTIONS PROGRAM...: counts on one thread, in a new state directory.
count() {
    rm -rf "$SCRATCH/state-$1"
    # shellcheck disable=SC2086 # a list of words
    "${@:4}" count "$2" $3 --threads 1 --json --state "$SCRATCH/state-$1" >"$SCRATCH/$1.json" 2>"$SCRATCH/$1.log"
}

# timed_count SIDE PROGRAM N OPTIONS: adds a line with its user and system seconds to SIDE.times.
# A subshell, since `time` adds every child that its shell reaps meanwhile.
timed_count() (
    local TIMEFORMAT='%3U %3S'
    { time count "$1" "$3" "$4" taskset --cpu-list "${CORE:-0}" "$2"; } 2>>"$SCRATCH/$1.times"
)

# Fails unless both sides have the same sum, so that no ratio is of different work.
check_sums() {
    local side sums=()
    for side in old new; do
        sums+=("$("$NQUEENS" status --quiet --json --state "$SCRATCH/state-$side" | jq -r '.runs[0].solutions')")
    done
    [[ ${sums[0]} == "${sums[1]}" ]] || fail "the old program counted ${sums[0]}, and the new one ${sums[1]}"
}

seconds_of() {
    awk '{ seconds += $1 + $2 } END { print seconds }' "$SCRATCH/$1.times"
}

compare_time() {
    local n=$1 options='' round
    ((n != 22)) || options='--shard 1/16'
    ((n <= 22)) || options=$(sample_options "$n" "${SAMPLE_SECONDS:-15}")
    rm -f "$SCRATCH"/*.times
    # The smallest boards take a fraction of a second.
    for ((round = 0; round < (n <= 18 ? 10 : 1); round++)); do
        timed_count old "$OLD_BIN" "$n" "$options" &
        timed_count new "$NQUEENS" "$n" "$options"
        wait $!
    done
    check_sums
    awk -v n="$n" -v old="$(seconds_of old)" -v new="$(seconds_of new)" \
        'BEGIN { printf "n = %d  old %7.2f s  new %7.2f s  %.2f times as fast\n", n, old, new, old / new }'
}

# misses SIDE PROGRAM N OPTIONS. Valgrind hides AVX-512, so this is the AVX2 kernel.
misses() {
    count "$1" "$3" "$4" valgrind --tool=cachegrind --cache-sim=yes --cachegrind-out-file=/dev/null \
        --I1=32768,8,64 --D1=32768,8,64 --LL=4194304,16,64 "$2"
    awk '/ LL misses:/ { gsub(",", "", $4); print $4 }' "$SCRATCH/$1.log"
}

compare_misses() {
    local n=$1 options old new
    options=$(sample_options "$n" "${SAMPLE_SECONDS:-4}")
    old=$(misses old "$OLD_BIN" "$n" "$options")
    new=$(misses new "$NQUEENS" "$n" "$options")
    check_sums
    awk -v n="$n" -v old="$old" -v new="$new" \
        'BEGIN { printf "n = %d  old %.0f million  new %.0f million  %.0f%% fewer\n", n, old / 1e6, new / 1e6, 100 - 100 * new / old }'
}

[[ $# -ge 2 && $1 =~ ^(time|misses)$ ]] || fail "give time or misses, and a commit; the top of $0 says more"
measure=$1
[[ ${OLD_BIN:-} ]] || build_old "$2"
shift 2
if [[ $measure == time ]]; then
    (($#)) || set -- {16..30}
else
    need_apt valgrind
    (($#)) || set -- 29 30
fi
for n; do
    "compare_$measure" "$n"
done
