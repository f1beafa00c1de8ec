#!/usr/bin/env bash
# Measures how often the 95% interval of `nqueens estimate` holds the published total.
#
#   bench/estimate.sh [N...]   default: 22 23
#
# SAMPLES is the number of estimates for each N (default 80), and SAMPLE_SECONDS their length
# (default 1). NQUEENS_METHOD chooses the method. NQUEENS_BIN names a build to use.
# The exit status is 3 if the target is missed.

# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

(($#)) || set -- 22 23

missed=0
for n; do
    total=$(published_total "$n")
    for ((seed = 1; seed <= ${SAMPLES:-80}; seed++)); do
        "$NQUEENS" estimate "$n" --seconds "${SAMPLE_SECONDS:-1}" --seed "$seed" --json
    done >"$SCRATCH/estimates"

    jq -r '"\(.sampled_jobs) \(.total.low // "") \(.total.high // "")"' "$SCRATCH/estimates" |
        awk -v n="$n" -v total="$total" '
            { jobs += $1 }
            NF == 3 { given++; held += $2 <= total && total <= $3; width += ($3 - $2) / total / 2 }
            END {
                printf "n = %d: %d samples of %.0f jobs on average, %d too small to say\n", n, NR, jobs / NR, NR - given
                if (!given) exit 1
                # Chance alone moves the share by up to two standard errors.
                ok = given >= NR / 2 && held / given >= 0.95 - 2 * sqrt(0.95 * 0.05 / given)
                printf "  %d of %d intervals (%.1f%%, on average ±%.1f%% wide) hold the total: the target %s\n",
                    held, given, 100 * held / given, 100 * width / given, ok ? "held" : "was MISSED"
                exit !ok
            }' || missed=3
done
exit "$missed"
