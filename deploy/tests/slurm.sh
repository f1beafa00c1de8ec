#!/usr/bin/env bash
# `nqueens slurm` on a real one-node Slurm: an exact count through a time limit and requeues of both roles,
# and workers that free their nodes when the coordinator is away or gone. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=deploy/tests/cluster.sh
source "$ROOT/deploy/tests/cluster.sh"
isolate

# submit ARGUMENT...: sets `coordinator` and `array` to the job ids.
submit() {
    local said
    said=$("$NQUEENS" slurm --cpus 1 "$@")
    coordinator=$(sed -n 's/^coordinator: job //p' <<<"$said")
    array=$(sed -n 's/^workers: *job array //p' <<<"$said")
}

# job_is JOB STATE RESTARTS
job_is() {
    scontrol --oneliner show job "$1" | grep "JobState=$2 .* Restarts=$3 " >/dev/null
}

# Slurm holds a requeued job back for two minutes, which lets this test choose when it returns.
bring_back() {
    # A node refuses a job that starts in the second in which it was requeued.
    sleep 1
    scontrol update JobId="$1" StartTime=now TimeLimit=60
    await 60 "job $1 to run again" job_is "$1" RUNNING "$2"
}

# Prints the process id of a worker that has stopped itself at its start.
stopped_worker() {
    await 60 "worker $1 to start" test -s "pid-$1"
    await 60 "worker $1 to stop" grep -q '^State:.T' "/proc/$(<"pid-$1")/status"
    cat "pid-$1"
    rm "pid-$1"
}

# Runs while Slurm, which looks at time limits every 30 s, gets round to the main count's.
check_leftover_workers() {
    local coordinator array earlier NQUEENS_BIN=$NQUEENS count=(--workers 1 --give-up-after 3 left 24 --method dfs)
    export NQUEENS_BIN
    step "the same command again adds workers to a count"
    submit "${count[@]}"
    earlier=$coordinator
    scancel "$array"
    await 60 "the coordinator" status_of left/state .runs
    SQUEUE_STATES=PENDING submit "${count[@]}"
    expect "the coordinator" "$coordinator" "$earlier"
    await 60 "the added worker" job_is "${array}_1" RUNNING 0
    step "a worker whose coordinator waits in the queue frees its node and queues too, though squeue fails"
    touch squeue-fails
    scontrol requeue "$coordinator"
    await 60 "the worker to requeue" job_is "${array}_1" PENDING 1
    [[ ! -e squeue-fails ]] || fail "the worker did not ask squeue"
    step "a coordinator that returns to a locked directory waits, and cancels no worker"
    exec 9<left/state/format
    flock 9
    bring_back "$coordinator" 1
    await 60 "the coordinator to wait" grep -q "waiting for the lock" left/logs/coordinator.log
    exec 9<&-
    await 60 "the coordinator to serve" status_of left/state .runs
    job_is "${array}_1" PENDING 1 || fail "the worker has left the queue"
    step "a worker whose coordinator is cancelled gives up"
    scancel "$coordinator"
    sleep 1
    scontrol update JobId="${array}_1" StartTime=now
    await 60 "the worker to give up" queue_is_empty --jobs="$coordinator,$array"
    scontrol show job "${array}_1" | grep ExitCode=1: >/dev/null || fail "the worker did not end with status 1"
}

# has_successor JOB: another job of its name runs.
has_successor() {
    local name
    name=$(scontrol --oneliner show job "$1" | grep -o 'JobName=[^ ]*')
    job_is "$1" COMPLETED 0 && [[ -n $(squeue --noheader --states=RUNNING --name="${name#*=}") ]]
}

check_site_without_requeueing() {
    local coordinator array said job
    step "where no job may requeue and no variable is exported, each job submits its successor"
    said=$(env -u NQUEENS_BIN "$NQUEENS" slurm strict 24 --workers 1 --cpus 1 --sbatch --no-requeue \
        --sbatch --export=NONE --sbatch --partition=short,main --method dfs --private)
    coordinator=$(sed -n 's/^coordinator: job //p' <<<"$said")
    array=$(sed -n 's/^workers: *job array //p' <<<"$said")
    await 60 "the worker" grep -q starting "strict/logs/worker-${array}_1.log"
    await 60 "the coordinator" test -s strict/state/address
    for job in "$coordinator" "${array}_1"; do
        scancel --batch --signal=USR1 "$job"
        await 60 "the successor of $job" has_successor "$job"
    done
    await 60 "the printed command to show the worker" sh -c \
        "$(sed -n 's/^watch: *//p' <<<"${said/--watch/--json}") | jq --exit-status 'any(.workers[]; .jobs_leased > 0)'"
    sh -c "$(sed -n 's/^stop: *//p' <<<"$said")"
    await 60 "the printed command to stop them" queue_is_empty
}

start_slurm
n=$(interruptible_n)
dir="$SCRATCH/100% count"
state=$dir/state
cat >stopping-nqueens <<END
#!/bin/sh
if [ "\$1" = worker ]; then echo \$\$ >"$SCRATCH/pid-\$SLURM_ARRAY_TASK_ID"; kill -STOP \$\$; fi
exec "$NQUEENS" "\$@"
END
chmod +x stopping-nqueens
export NQUEENS_BIN=$SCRATCH/stopping-nqueens
mkdir bin
cat >bin/squeue <<END
#!/bin/sh
if [ -n "\$SLURM_JOB_ID" ] && rm "$SCRATCH/squeue-fails" 2>/dev/null; then exit 1; fi
exec "$(command -v squeue)" "\$@"
END
chmod +x bin/squeue
PATH=$SCRATCH/bin:$PATH

step "a refused role leaves nothing in the queue"
expect_failure "sbatch refused the coordinator" "$NQUEENS" slurm refused 12 --coordinator-sbatch --mem=1T
expect_failure "sbatch refused the workers" "$NQUEENS" slurm refused 12 --workers 99999
expect_failure "would never start" "$NQUEENS" slurm refused 12 --sbatch --partition=short
expect_failure "would never start" "$NQUEENS" slurm refused 12 --worker-sbatch --partition=short \
    --coordinator-sbatch --begin=now+3600
await 60 "an empty queue" queue_is_empty

check_site_without_requeueing

step "counting $n with two workers"
# As from inside an array task.
SLURM_ARRAY_JOB_ID=999 SLURM_ARRAY_TASK_ID=1 submit "$dir" "$n" --workers 2 --worker-option --name=given --coordinator-sbatch --comment=first \
    --jobs 500 --lease 5s
expect_failure "give the same arguments" "$NQUEENS" slurm "$dir" 8
expect "the coordinator's memory and comment" "$(squeue --noheader --jobs="$coordinator" --format='%m %k')" "2G first"
first=$(stopped_worker 1) second=$(stopped_worker 2)
advance "$state" '.runs[0].jobs.done > 0 and (.workers | length == 2)' "$first" "$second"
expect "the workers" "$(status_of "$state" '[.workers[] | "\(.name) \(.threads)"] | unique[]')" "given 1"
old_address=$(<"$state/address")
before=$(status_of "$state" '.runs[0].jobs.done')

step "the coordinator and a worker near their time limits, with $before jobs done"
scontrol update JobId="$coordinator" TimeLimit=2
scontrol update JobId="${array}_2" TimeLimit=2
check_leftover_workers
await 100 "the coordinator to requeue itself" job_is "$coordinator" PENDING 1
await 100 "the worker to requeue itself" job_is "${array}_2" PENDING 1
job_is "${array}_1" RUNNING 0 || fail "the other worker was requeued too"

step "the other worker follows the coordinator to a new address"
# Taking the old port makes sure of that.
background old-port.log "$NQUEENS" coordinator --state old-port --listen "127.0.0.2:${old_address##*:}"
await 60 "the old port to be taken" test -s old-port/address
bring_back "$coordinator" 1
await 60 "the coordinator to answer" status_of "$state" ".runs[0].jobs.done >= $before"
[[ $(<"$state/address") != "$old_address" ]] || fail "the address did not change"
advance "$state" ".runs[0].jobs.done > $(status_of "$state" '.runs[0].jobs.done')" "$first"

step "Slurm requeues that worker, and the one that comes back finishes the count"
scontrol requeue "${array}_1"
await 60 "the worker to be requeued" job_is "${array}_1" PENDING 1
bring_back "${array}_2" 1
kill -CONT "$(stopped_worker 2)"
await 240 "the total" test -s "$dir/total"
expect "the total" "$(<"$dir/total")" "$(published_total "$n")"
await 60 "the queue to empty, the waiting worker included" queue_is_empty
job_is "$coordinator" COMPLETED 1 || fail "the coordinator did not end with status 0"
job_is "${array}_2" COMPLETED 1 || fail "the worker did not end with status 0"
! grep -rqF -f "$dir/token" "$dir/logs" || fail "the token is in a log"
step "ok: Q($n) = $(<"$dir/total")"
