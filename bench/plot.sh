#!/usr/bin/env bash
# Draws docs/cost.svg from the table "The cost of each n" in docs/performance.md.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../scripts/lib.sh"
need_apt gnuplot-nox

# A cell is a number, `s` or `h`, and perhaps a margin. Each becomes seconds, or NaN if it is empty.
sed -n '/^## The cost of each n/,/^## /p' "$ROOT/docs/performance.md" | tr -d , | awk -F'|' '
    $2 ~ /^ [0-9]+ $/ {
        printf "%d", $2
        for (column = 3; column <= 5; column++)
            printf " %s", split($column, cell, " ") ? cell[1] * (cell[2] == "h" ? 3600 : 1) : "NaN"
        print ""
    }' >"$SCRATCH/costs"
[[ -s $SCRATCH/costs ]] || fail "docs/performance.md has no table of costs"

gnuplot >"$ROOT/docs/cost.svg" <<PLOT
set terminal svg size 720,340 font "sans-serif,13" background "white"
set xlabel "n"
set ylabel "time on one core"
set logscale y
set xrange [15.5:30.5]
set xtics 1 nomirror
set ytics ("1 s" 1, "1 min" 60, "1 hour" 3600, "1 day" 86400, "1 month" 2629800, "1 year" 31557600, "10 years" 315576000) nomirror
set border 3
set grid ytics linecolor "#d0d0d0" dashtype 1
set key top left reverse Left
set style data linespoints
plot "$SCRATCH/costs" using 1:4 title "dfs" linecolor "#777777" pointtype 9 pointsize 0.6 linewidth 2, \
    "" using 1:3 title "join" linecolor "#e69f00" pointtype 5 pointsize 0.5 linewidth 2, \
    "" using 1:2 title "stars" linecolor "#0072b2" pointtype 7 pointsize 0.6 linewidth 2
PLOT
