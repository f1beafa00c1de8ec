#!/usr/bin/env bash
# `--ssh` and deploy/ssh against real sshd in three network namespaces on a bridge: exact counts with hosts
# that are dead, refuse, or are cut off midway. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=deploy/tests/hosts.sh
source "$ROOT/deploy/tests/hosts.sh"
need_apt openssl
isolate

fleet=$ROOT/deploy/ssh/fleet

worker_on() {
    cat "home/.local/state/nqueens-fleet/$1/pid"
}

# is_listed HOST PATTERN
is_listed() {
    "$fleet" list <(echo "$1") | grep "$2"
}

# expect_lines COUNT PATTERN TEXT
expect_lines() {
    [[ $(grep -c "$2" <<<"$3") == "$1" ]] || fail "expected $1 lines like '$2' in: $3"
}

check_hosts_files() {
    local text
    for text in 'host1\n' '\xef\xbb\xbfhost1\r\n\r\n' '# lab\n\n\t host1 # by the door\nhost1' '"host1",\r# end\r' \
        'host1 slots=4 max_slots=8' 'host1:16' '@lab/8/host1\n:' '[workers]\nhost1\n; old'; do
        printf '%b' "$text" >saved
        expect "the list for '$text'" "$("$fleet" list saved)" "host1: not running"
    done
    expect_failure "line 2" "$fleet" list <(printf 'host1\nhost2 host3\n')
    expect_failure "line 1" "$fleet" list <(echo -v)
    expect_failure "names no host" "$fleet" list <(echo '# none')
    expect_failure "UTF-8" "$fleet" list <(echo host1 | iconv -t UTF-16)
}

# own_count FILTER: jq on the status of the user's one count, which no option names.
own_count() {
    "$NQUEENS" status --json | jq --exit-status "$1"
}

# has_joined TIMES HOST LOG
has_joined() {
    (($(grep -c "^$2: joined" "$3") >= $1))
}

check_count_over_ssh() {
    local hosts=dead,host1,root@192.0.2.2,host3:2222,stranger@host1,unknown,host1:2223 count copy coordinator host
    local options=("$n" --jobs 500 --threads 0 --checkpoint-after 0s --ssh-worker '--threads 1')
    # A host that is cut off is noticed in 4 s.
    local -x NQUEENS_SSH="$NQUEENS_SSH -o ServerAliveInterval=1"

    step "count --ssh, paused from a second terminal: three hosts join, and four hold up nobody"
    background count.log "$NQUEENS" count "${options[@]}" --ssh "$hosts"
    count=$!
    await 60 "the pause" "$NQUEENS" pause "$n"
    await 120 "three workers" own_count '[.workers[].name] | sort == ["192.0.2.2", "host1", "host3:2222"]'
    await 60 "the refusal" grep '^stranger@host1: .*Permission denied.*without a prompt' count.log
    await 60 "the unknown key" grep '^unknown: Host key verification failed.*10 minutes' count.log
    await 60 "the host that cannot run it" grep '^host1:2223: left out.*XDG_CACHE_HOME' count.log
    expect "what listens here" "$(ss -Hltu)" ""
    expect "what else than sshd listens on a host" "$(ip netns exec host1 ss -Hltuxp | grep -v '"sshd"')" ""
    copy=$(stat --format='%i %n' home/.cache/nqueens/*)
    cmp "${copy#* }" "$NQUEENS"

    step "a killed worker is replaced, and the jobs of a host that is cut off are free before their lease ends"
    kill -KILL "$(tunnelled_worker host1)"
    await 60 "host1 to be back" has_joined 2 host1 count.log
    mapfile -t workers < <(tunnelled_worker)
    kill -STOP "${workers[@]}"
    "$NQUEENS" resume "$n" >/dev/null
    await 60 "host3 to hold jobs" own_count 'any(.workers[]; .name == "host3:2222" and .jobs_leased > 0)'
    "$NQUEENS" pause "$n" >/dev/null
    ip link set to-host3 nomaster
    kill -CONT "${workers[@]}"
    await 40 "its jobs" own_count '(.workers | length) == 2 and .runs[0].jobs.leased == 0'
    await 60 "the line about it" grep '^host3:2222: Timeout' count.log
    expect_lines 1 '^stranger@host1: ' "$(<count.log)"
    expect_lines 1 '^host1:2223: ' "$(<count.log)"

    step "no worker outlives SIGKILL, and the listed command resumes"
    kill -KILL "$count"
    wait "$count" 2>/dev/null || true
    for host in host1 192.0.2.2; do
        await 60 "the end of $host's worker" has_no_worker "$host"
    done
    expect "the total" "$(PATH=${NQUEENS%/*}:$PATH sh -c "$("$NQUEENS" checkpoints --json | jq -r '.[0].command')" 2>resumed.log)" \
        "$(published_total "$n")"
    grep -q 'resuming run' resumed.log || fail "the count started over"
    expect "the copy" "$(stat --format='%i %n' home/.cache/nqueens/*)" "$copy"

    step "the worker that is cut off ends by itself, and a coordinator takes its host when that is back"
    echo host3 >hosts
    background ssh-coordinator.log env NQUEENS_SSH="$NQUEENS_SSH -o ConnectTimeout=1" \
        "$NQUEENS" coordinator 12 --state ssh-state --exit-when-done --ssh-hosts hosts
    coordinator=$!
    await 60 "the outage" grep '^host3: .*still trying' ssh-coordinator.log
    await 60 "the end of host3's worker" has_no_worker
    ip link set to-host3 master lan
    await 120 "the total" grep -x "$(published_total 12)" ssh-coordinator.log
    wait "$coordinator"
    await 10 "the end of its worker" has_no_worker

    step "a coordinator that is to exit ends with the way out if its one host is shut out"
    "$NQUEENS" recount 12 --host host3 --state ssh-state >/dev/null
    expect_failure "nqueens readmit host3 --state ssh-state" \
        timeout 60 "$NQUEENS" coordinator 12 --state ssh-state --exit-when-done --ssh-hosts hosts
}

# with_settings SETTINGS COMMAND...: runs it with these lines before the usual ssh settings.
with_settings() {
    printf '%b\n' "$1" | cat - ssh.conf >own.conf
    HOME=$SCRATCH NQUEENS_SSH='ssh -F ~/own.conf' "${@:2}"
}

# expect_refusal TEXT HOST SETTINGS: a count on that host alone ends and says TEXT. One that retried would not end.
expect_refusal() {
    local status=0
    with_settings "$3" "${small_count[@]}" --ssh "$2" 2>refusal.log || status=$?
    expect "the status for $2 with '$3'" "$status" 1
    grep -qF "$1" refusal.log || fail "$2 with '$3' did not say '$1'"
}

check_ways_to_fail() {
    local small_count=(timeout 60 "$NQUEENS" count 9 --threads 0 --ssh-program small-program) count
    local jump='Host host2\nProxyJump stranger@host1'
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$NQUEENS" >small-program

    step "a count ends with the cause if its one host refuses, however ssh words that"
    ssh-keygen -q -t ed25519 -N '' -f other-key
    expect_refusal "Too many authentication failures" host1:2226 "IdentityFile $SCRATCH/other-key"
    expect_refusal "stranger@host1: Permission denied" host2 "LogLevel QUIET\nHost host1\nBatchMode yes\n$jump"
    expect_refusal "not available" host1:2225 ""
    expect_refusal "Bad configuration option" host1 "NoSuchOption yes"
    expect_failure "asks a question" with_settings "$jump" \
        script --quiet --return --command "${small_count[*]@Q} --ssh host2" /dev/null </dev/null

    step "a full home, a jump host and a RemoteCommand are no obstacle"
    expect "the total" "$(with_settings 'Host host2\nProxyJump host1:2226\nRemoteCommand tmux' \
        "${small_count[@]}" --ssh host2:2224 2>full.log)" "$(published_total 9)"
    cmp spare/nqueens-0/nqueens-* small-program

    step "the user's logins do not go through the count's ssh, and its worker yields to them"
    background shared.log with_settings "ControlMaster auto\nControlPath $SCRATCH/shared" \
        exec "$NQUEENS" count 30 --method dfs --jobs 1 --threads 0 --ssh-program small-program --ssh host1 --state endless
    count=$!
    await 60 "the host" has_joined 1 host1 shared.log
    [[ ! -e shared ]] || fail "the count's ssh is a master"
    expect "the worker's niceness" "$(ps -o nice= "$(pgrep -f 'worker --stdio --name host1')" | tr -d ' ')" 19
    stop_child "$count"
}

make_hosts 3
n=$(interruptible_n)
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=nqueens \
    -addext subjectAltName=IP:192.0.2.254 -addext basicConstraints=critical,CA:FALSE \
    -keyout tls.key -out tls.pem 2>openssl.log
export NQUEENS_BIN=$NQUEENS NQUEENS_SSH="ssh -F $SCRATCH/ssh.conf" CURL_CA_BUNDLE=$SCRATCH/tls.pem

check_count_over_ssh
check_ways_to_fail

step "deploy/ssh/fleet: hosts files as people save them"
check_hosts_files

background coordinator.log "$NQUEENS" coordinator --state state --listen 192.0.2.254 --lease 5s \
    --tls-cert tls.pem --tls-key tls.key
await 60 "the coordinator" status_of state .runs
read -ra join < <(sed -n 's/.*add a worker with: nqueens worker //p' coordinator.log)
join+=(--threads 1)
printf '%s\n' host1 root@192.0.2.2 host3:2222 >live
cat <(echo dead) live >all

step "starting workers with the printed options; the dead host, though first in the file, holds up no other"
# With this timeout the dead host hangs for as long as the test runs.
background start.log env NQUEENS_SSH="$NQUEENS_SSH -o ConnectTimeout=3600" "$fleet" start all "${join[@]}"
echo dead >gone
background dead.log "$fleet" list gone
list_of_dead=$!
await 120 "three hosts to report" awk 'END { exit NR < 3 }' start.log
expect_lines 3 ': started nqueens' "$(<start.log)"
await 60 "three workers" status_of state '[.workers[].name] | sort == ["host1", "host2", "host3"]'
expect "the token's mode" "$(stat --format=%a home/.local/state/nqueens-fleet/host1/current/token)" 600
! grep -qsaF -f state/token /proc/[0-9]*/cmdline || fail "the token is among a process's arguments"
expect_lines 3 ': already running' "$("$fleet" start live "${join[@]}")"

step "counting $n"
workers=("$(worker_on host1)" "$(worker_on host2)" "$(worker_on host3)")
kill -STOP "${workers[@]}"
control=(--state state --tls-ca tls.pem)
run=$("$NQUEENS" submit "$n" --jobs 500 "${control[@]}")
advance state '.runs[0].jobs.leased > 0 and any(.workers[]; .name == "host3" and .jobs_done > 0)' "${workers[2]}"

step "cutting host3 off, with $(status_of state '.runs[0].jobs | "\(.done) jobs done and \(.leased) leased"')"
ip link set to-host3 nomaster
kill -CONT "${workers[@]}"
expect "the total" "$(timeout 240 "$NQUEENS" wait "$run" "${control[@]}" 2>wait.log)" "$(published_total "$n")"
await 60 "host3 to notice" grep 'cannot reach.*192.0.2.254:7092' home/.local/state/nqueens-fleet/host3/log

! wait "$list_of_dead" || fail "the dead host was not a failure"
expect_lines 1 '^dead: FAILED: .*timed out' "$(<dead.log)"

step "host3 comes back and counts alone"
ip link set to-host3 master lan
expect_lines 3 ': running nqueens' "$("$fleet" list live)"
expect_lines 2 ': stopped' "$("$fleet" stop <(head -2 live))"
count_through env NQUEENS_STATE=state NQUEENS_TLS_CA=tls.pem "$NQUEENS"

step "a new option restarts a worker, and a wrong token is reported"
NQUEENS_TOKEN=long-enough-but-wrong "$fleet" start <(echo host3) --coordinator 192.0.2.254 --tls-ca tls.pem >/dev/null || true
await 60 "the cause" is_listed host3 'ended: .*the token is wrong'
expect_lines 3 ': not running' "$("$fleet" stop live)"
! pgrep -f 'current/nqueens worker' || fail "a worker is left"
expect "what is left of the token" "$(find home -name token)" ""
step "ok: Q($n) = $(published_total "$n")"
