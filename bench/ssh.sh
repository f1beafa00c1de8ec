#!/usr/bin/env bash
# Times `count --ssh` on many hosts, which are real sshd in network namespaces of this machine. Needs root.
#   HOSTS=50 N=18 NQUEENS_BIN=target/release/nqueens bench/ssh.sh
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/../deploy/tests/lib.sh"
# shellcheck source=deploy/tests/hosts.sh
source "$ROOT/deploy/tests/hosts.sh"
isolate

hosts=${HOSTS:-50} n=${N:-18}
((hosts >= 1 && hosts <= 250)) || fail "HOSTS is from 1 to 250"
make_hosts "$hosts"
seq --format 'host%.0f' "$hosts" >list
export NQUEENS_SSH="ssh -F $SCRATCH/ssh.conf"
fleet=(--threads 0 --ssh-hosts list --ssh-worker '--threads 1')

# timed WHAT COMMAND...
timed() {
    local TIMEFORMAT="%3R s  $1"
    time "${@:2}"
}

have_all_joined() {
    (($(grep ': joined' count.log | sort -u | wc -l) == hosts))
}

# Starts a count whose jobs are too few to keep the hosts busy, and leaves its process id in $count.
gather_hosts() {
    : >count.log
    background count.log "$NQUEENS" count 30 --method dfs --jobs 1 "${fleet[@]}"
    count=$!
    await 600 "every host" have_all_joined
}

end_count() {
    kill "-$1" "$count"
    wait "$count" 2>/dev/null || true
    await 60 "the workers to end" has_no_worker
}

timed "until all $hosts hosts have joined, with the program to copy" gather_hosts
timed "from SIGTERM until no worker is left" end_count TERM
timed "until all $hosts hosts have joined, with the program there" gather_hosts
echo "the command's peak memory: $(awk '/VmHWM/ { print $2, $3 }' "/proc/$count/status")"
timed "from SIGKILL until no worker is left" end_count KILL

timed "count $n --method dfs on the hosts" "$NQUEENS" count "$n" --method dfs --audit 1% --state state "${fleet[@]}" >total 2>hosts.log
tail -n 1 hosts.log
expect "the total" "$(<total)" "$(published_total "$n")"
timed "count $n --method dfs on this machine alone" "$NQUEENS" count "$n" --method dfs >total 2>alone.log
tail -n 1 alone.log
echo "ok: $("$NQUEENS" export --state state | grep -o 'host[0-9][0-9]*' | sort -u | wc -l) hosts are in the ledger"
