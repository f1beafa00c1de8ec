# shellcheck shell=bash
# The batch script that `nqueens slurm` hands to sbatch:
#
#   job.sh coordinator NQUEENS DIR N [OPTIONS]
#   job.sh worker NQUEENS DIR SECONDS [OPTIONS]
#   job.sh trial NQUEENS DIR, which does nothing
#
# `nqueens slurm` prepends lines that export the user's settings, and set `name`, `users_path` and `sbatch_options`.
# shellcheck disable=SC2154
set -uo pipefail

arguments=("$@")
role=$1 nqueens=$2 dir=$3
shift 3
# Slurm's commands may be only on the user's PATH, which not every site exports.
[[ $PATH == *"$users_path"* ]] || export PATH=$PATH:$users_path
user=$(id -un)
# A worker is a task of an array. One task's SLURM_JOB_ID is the whole array's id, so name it as ARRAY_TASK.
self=$SLURM_JOB_ID
if [[ $role == worker ]]; then
    self=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    sbatch_options+=("--array=$SLURM_ARRAY_TASK_ID")
fi
if [[ -s $dir/cluster ]]; then
    sbatch_options+=("--clusters=$(<"$dir/cluster")")
fi
# sbatch exports the user's variables. These would hide jobs, or describe another cluster or machine.
unset "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SCONTROL_@}" SLURM_CLUSTERS NQUEENS_HOST NQUEENS_MEMORY

# Puts this job back in the queue. Where the site forbids that, a copy of it takes its place.
queue_again() {
    local job
    job=$(scontrol show job "$self") || return
    if [[ $job == *Requeue=0* ]]; then
        echo "requeueing is off: submitting a job to follow this one" >&2
        sbatch "${sbatch_options[@]}" "--dependency=afterany:$self" "$0" "${arguments[@]}" >&2 && kill -USR2 $$
    else
        scontrol requeue "$self"
    fi
}

# Slurm does not requeue a job at its time limit, and warns only once, so retry until the requeue succeeds.
on_warning() {
    echo "time is nearly up: requeueing" >&2
    until queue_again; do
        sleep 5
    done &
    retries=$!
}

stop_children() {
    [[ -z $retries ]] || kill "$retries" 2>/dev/null
    [[ -z $child ]] || kill "$child" 2>/dev/null
}

# If Slurm was unreachable from the warning until the limit, try once more between SIGTERM and SIGKILL.
on_termination() {
    stop_children
    if [[ $(scontrol show job "$self") == *Reason=TimeLimit* ]]; then
        echo "time is up: requeueing" >&2
        queue_again
    fi
    exit 143
}

child='' retries=''
trap on_warning USR1
trap on_termination TERM
trap 'exit 0' USR2
trap 'stop_children; wait' EXIT

# Runs the command in the background, since a trap would otherwise wait for its end.
supervise() {
    local status
    "$@" &
    child=$!
    # A trapped signal ends `wait` early.
    while kill -0 "$child" 2>/dev/null; do
        wait "$child"
    done
    wait "$child"
    status=$?
    child=''
    return "$status"
}

coordinator() {
    touch "$dir/started"
    # Any free port, since counts share nodes. Workers read it from state/address.
    supervise "$nqueens" coordinator "$@" --state "$dir/state" --listen "${NQUEENS_LISTEN:-0.0.0.0:0}" \
        --token-file "$dir/token" --wait-for-lock --exit-when-done >"$dir/total.new"
    local status=$?
    if ((status == 0)); then
        # A shard has no total.
        [[ ! -s $dir/total.new ]] || mv "$dir/total.new" "$dir/total"
        # Cancel only pending workers. Running ones have been told that the count is done.
        scancel --user="$user" --name="$name-worker" --state=PENDING
    elif ((status == 1 || status == 2)); then
        # The coordinator has failed, or the run has spent its budget.
        scancel --user="$user" --name="$name-worker"
    fi
    return "$status"
}

worker() {
    local patience=$1 status
    local mebibytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_PER_TASK))}
    # As variables, so that the user's options win. Not every cluster shows its limits in a cgroup.
    export NQUEENS_THREADS=$SLURM_CPUS_PER_TASK
    ((mebibytes < 64)) || export NQUEENS_MEMORY=$((mebibytes * 3 / 4))MiB
    until [[ -s $dir/total ]]; do
        supervise "$nqueens" worker "${@:2}" --coordinator-file "$dir/state/address" --token-file "$dir/token" \
            --give-up-after "${patience}s" --exit-when-done
        status=$?
        ((status == 1)) && coordinator_may_return "$patience" || return "$status"
        echo "the coordinator may return: freeing this node and requeueing" >&2
        queue_again && return "$status"
        echo "Slurm does not answer: trying the coordinator again" >&2
        supervise sleep 5
    done
}

# Fails if the coordinator has left the queue, or has been up for so long that this worker should have reached it.
coordinator_may_return() {
    local state since
    state=$(squeue --all --noheader --user="$user" --name="$name-coordinator" --format=%T) || return 0
    case $state in
        '') false ;;
        RUNNING)
            # An address older than this start is a dead coordinator's. The new one may be waiting for its lock.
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
