#!/usr/bin/env bash
# Whom a command reaches if nothing names a coordinator, and what another user may do. It asks the default
# port, so this takes a network of its own. Needs root.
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

step "a count on the default port is no second choice, and takes no other run"
background third.log "$NQUEENS" count 10 --threads 0 --listen 7092
third=$!
await 60 "the third count" "$NQUEENS" pause 10
expect_failure "takes no other runs" "$NQUEENS" submit 8
expect_failure "takes no other runs" "$NQUEENS" submit 10 --shard 1/2
stop_child "$third"

step "beside another user's coordinator on the default port, a command asks which is meant"
install -m 755 "$NQUEENS" /run/nqueens
install -d -o nobody /run/nobody
as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups env XDG_STATE_HOME=/run/nobody /run/nqueens)
background theirs.log "${as_nobody[@]}" coordinator 24 --method dfs --state /run/nobody/state
theirs=$!
await 60 "their coordinator" test -s /run/nobody/state/address
for command in "cancel 24" "pause 24" "resume 24" "wait 24" "export 24" "recount 24 --job 0" "readmit a" status; do
    # shellcheck disable=SC2086
    expect_failure "choose one with --state" "$NQUEENS" $command
done
expect_failure "admin token" "$NQUEENS" cancel 24 --coordinator 127.0.0.1
expect "their run" "$(status_of /run/nobody/state '.runs[0].state')" running
stop_child "$theirs"

step "only its own user works for a coordinator and steers it"
install -d /run/shared
background ours.log "$NQUEENS" coordinator --state /run/shared/state
await 60 "our coordinator" test -s /run/shared/state/address
"$NQUEENS" submit 8
expect_failure "admin token" "${as_nobody[@]}" cancel 8
expect_failure "admin token" "${as_nobody[@]}" cancel 8 --state /run/shared/state
expect_failure "a token is needed" "${as_nobody[@]}" worker
expect_failure "a token is needed" "${as_nobody[@]}" worker --coordinator-file /run/shared/state/address
"$NQUEENS" worker --threads 1 --exit-when-done 2>worker.log
expect "the total" "$("${as_nobody[@]}" wait 8)" "$(published_total 8)"
step "ok"
