#!/usr/bin/env bash
# The batch script that `nqueens slurm` hands to sbatch:
#
#   job.sh coordinator NQUEENS DIR N [OPTIONS]
#   job.sh worker NQUEENS DIR SECONDS [OPTIONS]
set -uo pipefail

role=$1 nqueens=$2 dir=$3
shift 3
name=${SLURM_JOB_NAME%-*}
user=$(id -un)
# One task of an array has the whole array's id as its own.
self=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# sbatch exports the user's filters, which would hide jobs.
unset "${!SQUEUE_@}" "${!SCANCEL_@}"

# Slurm ends a job at its time limit for good, so the job requeues itself on the warning before it.
supervise() {
    local child
    "$@" &
    child=$!
    trap 'echo "time is nearly up: requeueing" >&2; scontrol requeue "$self"' USR1
    trap 'kill -TERM "$child" 2>/dev/null; wait "$child"; exit 143' TERM
    # A trapped signal ends `wait` early.
    while kill -0 "$child" 2>/dev/null; do
        wait "$child"
    done
    wait "$child"
}

coordinator() {
    touch "$dir/started"
    # Any free port, since counts share nodes. Workers read it from state/address.
    supervise "$nqueens" coordinator "$@" --state "$dir/state" --listen "${NQUEENS_LISTEN:-0.0.0.0:0}" \
        --token-file "$dir/token" --wait-for-lock --exit-when-done >"$dir/total.new"
    local status=$?
    if ((status == 0)) && [[ -s $dir/total.new ]]; then
        mv "$dir/total.new" "$dir/total"
        # Those that run have heard that the count is done.
        scancel --user="$user" --name="$name-worker" --state=PENDING
    elif ((status == 1 || status == 2)); then
        scancel --user="$user" --name="$name-worker"
    fi
    return "$status"
}

worker() {
    local patience=$1 status
    local mebibytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_PER_TASK))}
    # As variables, so that the user's options win. Not every cluster shows its limits in a cgroup.
    export NQUEENS_THREADS=$SLURM_CPUS_PER_TASK
    ((mebibytes < 64)) || export NQUEENS_MEMORY=${NQUEENS_MEMORY:-$((mebibytes * 3 / 4))MiB}
    until [[ -s $dir/total ]]; do
        supervise "$nqueens" worker "${@:2}" --coordinator-file "$dir/state/address" --token-file "$dir/token" \
            --give-up-after "${patience}s" --exit-when-done
        status=$?
        ((status == 1)) && coordinator_may_return "$patience" || return "$status"
        echo "the coordinator may return: freeing this node and requeueing" >&2
        scontrol requeue "$self" && return "$status"
        echo "Slurm does not answer: trying the coordinator again" >&2
        supervise sleep 5
    done
}

# False once it has left the queue, or has served for so long that this worker should have reached it.
coordinator_may_return() {
    local state since
    state=$(squeue --all --noheader --user="$user" --name="$name-coordinator" --format=%T) || return 0
    case $state in
        '') false ;;
        RUNNING)
            # An address from before its start is a dead node's, whose lock it may be waiting for.
            [[ $dir/started -nt $dir/state/address ]] ||
                ! since=$(stat --format=%Y "$dir/state/address" 2>/dev/null) || (($(date +%s) - since < $1))
            ;;
        *) true ;;
    esac
}

case $role in
    coordinator) coordinator "$@" ;;
    worker) worker "$@" ;;
esac
