#!/usr/bin/env bash
# Rehearses docs/record-run.md: a Slurm site with a budget that runs out, and a smaller site over ssh with a host
# that miscounts. Needs root. N is the board's size; the default, 21, takes about two minutes of one core.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=deploy/tests/cluster.sh
source "$ROOT/deploy/tests/cluster.sh"
# shellcheck source=deploy/tests/hosts.sh
source "$ROOT/deploy/tests/hosts.sh"
need_apt gcc libc6-dev perl
isolate

n=${N:-21}
plan=("$n" --method stars)

nqueens() {
    "$NQUEENS" "$@"
}

# Makes an ssh through which host3 seems to miscount: the last digit of each count that it reports is changed.
make_faulty_ssh() {
    cat >miscount.pl <<'END'
while (sysread STDIN, $_, 65536) {
    s/(\x12[\x05-\x14]\d{4,})(\d)\x18/$1 . ($2 + 1) % 10 . "\x18"/ge;
    syswrite STDOUT, $_;
}
END
    cat >faulty-ssh <<'END'
#!/bin/bash
set -o pipefail
[[ " $* " == *" host3 "* ]] || exec ssh -F ssh.conf "$@"
ssh -F ssh.conf "$@" | perl miscount.pl
END
    chmod +x faulty-ssh
}

# share_of_estimate SHARE: that share of the estimated core-hours.
share_of_estimate() {
    jq ".core_hours.estimate * $1" estimate.json
}

# count_on_cluster HOURS
count_on_cluster() {
    nqueens slurm cluster "$n" --workers 2 --cpus 1 --method stars --shard 1-3/4 --max-core-hours "$1"
    await 120 "the cluster's coordinator" test -s cluster/state/address
}

lab_status() {
    nqueens status --state lab --json | jq --exit-status "$1"
}

make_hosts 3
start_slurm
make_faulty_ssh
export NQUEENS_SSH=$SCRATCH/faulty-ssh

step "1. the budget"
nqueens estimate "${plan[@]}" --cores 1000 --json >estimate.json
jq --compact-output '{core_hours, seconds_on_cores}' estimate.json

step "2. the lab, with a quarter of the jobs, finds the faulty host and shuts it out"
printf '%s slots=1\n' host1 host2 host3 >hosts.txt
background lab.log "$NQUEENS" coordinator "${plan[@]}" --shard 4/4 --state lab --ssh-hosts hosts.txt \
    --max-core-hours "$(share_of_estimate 0.1)"
lab=$!
await 300 "the lab's budget to run out" lab_status '.runs[0].stopped_by_budget'
lab_status '.shut_out == ["host3"]' >/dev/null || fail "the faulty host is not shut out"
lab_status '.problems[].what'

step "3. the cluster, with the rest, spends its budget, leaves the queue and wakes its owner"
count_on_cluster "$(share_of_estimate 0.25)"
await 300 "the jobs to leave the queue" queue_is_empty
expect_failure "spent its budget" nqueens wait --state cluster/state --stalled-after 2s
expect_failure "a higher --max-core-hours" nqueens slurm cluster "${plan[@]}" --shard 1-3/4

step "4. how far the whole count is, from a stopped site and a running one"
nqueens merge cluster/state lab >so-far.csv

step "5. with a higher budget the cluster finishes its part"
count_on_cluster "$(share_of_estimate 3)"
nqueens wait --state cluster/state --stalled-after 2m
await 120 "the jobs to leave the queue" queue_is_empty

step "6. the lab counts on for a while, and the cluster takes over the rest of its part"
nqueens resume "$n" --state lab --max-core-hours "$(lab_status '.runs[0].core_seconds / 3600 * 1.2')"
await 300 "the lab's budget to run out again" lab_status '.runs[0].stopped_by_budget'
nqueens export --state lab >lab.csv
nqueens import lab.csv --state cluster/state
count_on_cluster "$(share_of_estimate 3)"
expect "the total" "$(nqueens wait --state cluster/state --stalled-after 2m)" "$(published_total "$n")"
await 120 "the jobs to leave the queue" queue_is_empty
expect "the cluster's file" "$(<cluster/total)" "$(published_total "$n")"
stop_child "$lab"

step "7. the checks, and the paper's table"
nqueens merge cluster/state lab >whole.csv
nqueens verify whole.csv --recount 5 --seed 'words that the author could not foresee' --kernel portable
nqueens verify whole.csv --recount 2 --host host1 --json >report.json
expect "the verified total" "$(jq --raw-output .total report.json)" "$(published_total "$n")"
expect "who miscounted" "$(jq --raw-output '.hosts[] | select(.wrong > 0).host' report.json)" host3
expect "the core-seconds of status, less those of verify" \
    "$(nqueens status --state cluster/state --json | jq --slurpfile report report.json \
        '.runs[0].core_seconds - $report[0].core_seconds')" 0
cc -O3 -o check-job "$ROOT/checker/check-job.c"
nqueens explain whole.csv --job 7 >job.txt
grep --fixed-strings "$(./check-job <job.txt)" job.txt
step "ok: Q($n) = $(<cluster/total)"
