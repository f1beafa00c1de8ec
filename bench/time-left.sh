#!/usr/bin/env bash
# Measures how far the time left is from the truth, between 10% and 90% of a real run.
#
#   bench/time-left.sh N [WORKERS]   counts N with one-thread workers (default 2)
#   bench/time-left.sh URL           watches the first running run there, to its end
#
# The truth is the time in which something worked on the run, from each sample to its last job.
# INTERVAL is the seconds between samples (default 0.5). NQUEENS_BIN names a build to use.
# The exit status is 3 if the target is missed.

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

(($# >= 1)) || fail "usage: $0 N [WORKERS] | URL"

url=$1
if [[ $1 =~ ^[0-9]+$ ]]; then
    background "$SCRATCH/coordinator.log" "$NQUEENS" coordinator "$1" --state "$SCRATCH/state" --listen 127.0.0.1:0
    await 60 "the coordinator" test -s "$SCRATCH/state/address"
    url=$(<"$SCRATCH/state/address")
    for ((i = 0; i < ${2:-2}; i++)); do
        background "$SCRATCH/worker-$i.log" "$NQUEENS" worker --coordinator "$url" --threads 1
    done
fi

status() { "$NQUEENS" status --coordinator "$url" --json; }
run=$(status | jq -er 'first(.runs[] | select(.state == "running") | .id)') || fail "no run is running at $url"

# Prints the status with its time, or null in its place, until the coordinator is gone for good.
sample() {
    local json heard=$SECONDS
    while ((SECONDS - heard < 120)); do
        if json=$(status 2>/dev/null); then heard=$SECONDS; else json=null; fi
        echo "[${EPOCHREALTIME/,/.}, $json]" || return 0
        sleep "${INTERVAL:-0.5}"
    done
}

# One line a sample: time, share done, time left or "null". One jq reads all, to disturb the run little.
jq -nr --arg run "$run" '
    label $over | inputs | .[0] as $time | (first(.[1].runs[]? | select(.id == $run)) // null)
    | if . == null then "\($time) 0 null"
      else "\($time) \(.jobs.done / .jobs.total) \(.eta_seconds)",
           (select(.jobs.done == .jobs.total or .ended_at) | break $over) end' < <(sample) >"$SCRATCH/samples"

# A missed target needs no logs to explain it.
rm -f "$SCRATCH"/*.log
awk -v run="$run" '
    NR > 1 && eta != "null" { gap = $1 - time; worked += gap }
    { time = $1; eta = $3 }
    $3 != "null" && $2 < 1 { rest = $3 }
    $2 > reached { reached = $2 }
    $2 >= 0.1 && $2 <= 0.9 && $3 == "null" { unknown++ }
    $2 >= 0.1 && $2 <= 0.9 && $3 != "null" { n++; share[n] = $2; said[n] = $3; at[n] = worked }
    END {
        if (reached < 0.95 || !n) { print "the run gave too few samples, or did not end"; exit 1 }
        # The last job ended between two samples: the one before says when.
        end = worked - gap + (rest < gap ? rest : gap)
        print "done    said (s)   true (s)   error"
        for (i = 1; i <= n; i++) {
            error = 100 * (said[i] / (end - at[i]) - 1)
            size = error < 0 ? -error : error
            sum += size
            if (size > worst) worst = size
            if (int(share[i] * 10) > tenth || i == n) {
                tenth = int(share[i] * 10)
                printf "%3.0f%%  %10.1f %10.1f  %+5.1f%%\n", 100 * share[i], said[i], end - at[i], error
            }
        }
        printf "%s: %d samples (and %d with nothing working), mean error %.1f%%, worst %.1f%%: the target of 15%% %s\n",
            run, n, unknown, sum / n, worst, worst <= 15 ? "held" : "was MISSED"
        exit worst > 15 ? 3 : 0
    }' "$SCRATCH/samples"
