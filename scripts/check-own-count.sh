#!/usr/bin/env bash
# Whom a command reaches if nothing names a coordinator. It asks the default port, so this takes a network
# of its own. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/../deploy/tests/lib.sh"
isolate

# has_runs SIZES: these are the n in the status that no option names.
has_runs() {
    [[ $("$NQUEENS" status --json | jq --compact-output '[.runs[].n]') == "$1" ]]
}

step "the user's one count"
expect_failure "127.0.0.1:7092" "$NQUEENS" status
background first.log "$NQUEENS" count 24 --method dfs --threads 1 --checkpoint-after 0s
await 60 "the first count" has_runs '[24]'
"$NQUEENS" pause 24
[[ $("$NQUEENS" export) == *"# n: 24"* ]] || fail "export did not give its ledger"
expect_failure "nobody" "$NQUEENS" readmit nobody
expect_failure "127.0.0.1:7092" "$NQUEENS" submit 8

step "among two, the one whose run is named"
background second.log "$NQUEENS" count 9 --threads 0 --listen 127.0.0.1:0 --state "second count"
await 60 "the second count" "$NQUEENS" pause 9
expect_failure "--state '$SCRATCH/second count' or --state" "$NQUEENS" status
expect_failure "127.0.0.1:7092" "$NQUEENS" cancel 10

step "a coordinator on the default port comes first"
background coordinator.log "$NQUEENS" coordinator 8 --state state
await 60 "the coordinator" has_runs '[8]'
expect_failure "for your count of n = 24, give --state" "$NQUEENS" cancel 24
step "ok"
