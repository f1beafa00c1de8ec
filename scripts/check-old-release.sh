#!/usr/bin/env bash
# Tries this program with release 70a7012 in both directions: workers, state directories and ledgers.
#
#   scripts/check-old-release.sh [OLD_PROGRAM]    by default it builds that release from the git history
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
find_nqueens
need_apt jq

RELEASE=70a7012
NEW=$NQUEENS
if (($#)); then
    OLD=$(realpath -e "$1")
else
    build=${CARGO_TARGET_DIR:-$ROOT/target}/release-$RELEASE
    mkdir -p "$build"
    git -C "$ROOT" archive "$RELEASE" | tar -x -C "$build"
    (cd "$build" && NQUEENS_COMMIT=$RELEASE cargo build --quiet --locked --bins --target-dir target)
    OLD=$build/target/debug/nqueens
fi
cd "$SCRATCH"

# serve PROGRAM DIR ARGUMENT...: starts a coordinator, with its process id in $coordinator.
serve() {
    rm -f "$2/address"
    background "$2.log" "$1" coordinator --state "$2" --listen 127.0.0.1:0 "${@:3}"
    coordinator=$!
    await 30 "the coordinator of $2" test -s "$2/address"
}

# work PROGRAM DIR NAME: starts a worker, with its process id in $worker.
work() {
    background "$2-$3.log" "$1" worker --coordinator-file "$2/address" --threads 1 --name "$3"
    worker=$!
}

# status_says DIR FILTER
status_says() {
    "$NEW" status --coordinator-file "$1/address" --json | jq -e "$2"
}

# ends_right PROGRAM DIR N
ends_right() {
    local total
    total=$(timeout 120 "$1" wait "$3" --coordinator-file "$2/address" 2>>wait.log)
    [[ $total == "$(published_total "$3")" ]] || fail "$2: Q($3) is not $total"
}

# refuses TEXT COMMAND...
refuses() {
    local said
    if said=$("${@:2}" 2>&1) || [[ $said != *"$1"* ]]; then
        fail "${*:2} should have refused with \"$1\", but said: $said"
    fi
}

# across COORDINATOR WORKER DIR: each reads the ledgers of the other, too.
across() {
    local method n=12 program
    serve "$1" "$3" --audit 50%
    work "$2" "$3" other
    for method in join dfs; do
        ((++n))
        "$2" submit $n --method $method --coordinator-file "$3/address" >/dev/null
        ends_right "$2" "$3" $n
        "$1" export $n --coordinator-file "$3/address" >"$3-$method.csv"
        grep -qx '# nqueens ledger format: 1' "$3-$method.csv" || fail "the ledger of $method is not of format 1"
        for program in "$OLD" "$NEW"; do
            "$program" verify "$3-$method.csv" --recount 3 >>verify.log
        done
        "$2" import "$3-$method.csv" --state "$3-imported" &>>import.log
    done
    stop_child "$worker"
    stop_child "$coordinator"
}

echo "an old worker counts join and dfs for a new coordinator, and the other way round"
across "$NEW" "$OLD" new
across "$OLD" "$NEW" old

echo "an old worker sits out a run of stars, is named, and counts the next run"
serve "$NEW" stars 12 --method stars
work "$OLD" stars veteran
veteran=$worker
await 30 "the status to name the old worker" status_says stars \
    '.problems[] | select((.what | contains("veteran")) and (.advice | contains("--method join")))'
"$NEW" submit 11 --method join --coordinator-file stars/address >/dev/null
ends_right "$NEW" stars 11
status_says stars '.runs[0].jobs | .done + .leased == 0' >/dev/null || fail "the old worker got a job of stars"
work "$NEW" stars recruit
ends_right "$OLD" stars 12
is_child "$veteran" || fail "the old worker has ended"

echo "the old program asks for an upgrade when it meets a newer format"
"$NEW" export 12 --coordinator-file stars/address >stars.csv
for process in "$veteran" "$worker" "$coordinator"; do stop_child "$process"; done
refuses "upgrade nqueens" "$OLD" verify stars.csv
refuses "upgrade nqueens" "$OLD" status --state stars

echo "what the old program let pass is doubted once its directory is migrated"
"$NEW" status --state old --json 2>>status.log | jq -e '.runs[0].checks[-1].name == "second host"' >/dev/null ||
    fail "the audits of a lone host are not known as such"
header=$(sed '/^# check:/,$d' old-dfs.csv && echo "# shut out: 'other")
{
    echo "$header"
    echo "# check: k$(sha256sum <<<"$header" | head -c 12)"
    grep -v '^#' old-dfs.csv
} >struck.csv
"$OLD" import struck.csv --state struck &>>import.log
serve "$NEW" struck
await 30 "the results of a name that is shut out to be struck" status_says struck '.runs[0].jobs.done == 0'
stop_child "$coordinator"

echo "a run that the old program began, and was killed in, resumes as join with every result"
serve "$OLD" upgraded 23 --jobs 100000
work "$OLD" upgraded veteran
await 120 "some results" status_says upgraded '.runs[0].jobs.done >= 20'
kill -KILL "$coordinator" "$worker"
wait "$coordinator" "$worker" 2>/dev/null || true
"$OLD" export --state upgraded >before.csv
serve "$NEW" upgraded 23
"$NEW" export --coordinator-file upgraded/address >after.csv
# The header names the program that exported it, and its check value covers that.
diff -I '^# program version:' -I '^# check:' before.csv after.csv || fail "the ledger has changed"
status_says upgraded '[.runs[].method] == ["join"]' >/dev/null || fail "the count was started over"
work "$NEW" upgraded recruit
await 120 "more results" status_says upgraded ".runs[0].jobs.done > $(wc -l <before.csv)"
stop_child "$worker"
stop_child "$coordinator"

echo "and so does its automatic checkpoint"
export XDG_STATE_HOME=$SCRATCH/home
background count.log "$OLD" count 23 --threads 1
counter=$!
await 60 "the checkpoint" test -s home/nqueens/q23/format
stop_child "$counter"
background count.log "$NEW" count 23 --threads 1
counter=$!
await 60 "the count to resume" grep -q 'resuming run' count.log
stop_child "$counter"
"$NEW" status --state home/nqueens/q23 --json 2>>status.log | jq -e '[.runs[].method] == ["join"]' >/dev/null ||
    fail "the checkpoint has changed its method"
echo "all passed"
