# shellcheck shell=bash
# A real Slurm of one node, which is this machine. Source it after lib.sh.

need_apt munge slurm-client slurmctld slurmd

# Call it after `isolate`.
start_slurm() {
    # Slurm's name lookups fail on a machine that has only a loopback address.
    ip link add cluster type bridge
    ip address add 198.51.100.1/24 dev cluster
    ip link set cluster up
    mkdir ctld spool
    (umask 077 && head -c 128 /dev/urandom >munge.key)
    export SLURM_CONF=$SCRATCH/slurm.conf
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.sock
StateSaveLocation=$SCRATCH/ctld
SlurmdSpoolDir=$SCRATCH/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=head NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 State=UNKNOWN
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=short Nodes=ALL MaxTime=60 State=UP
END
    background munge.log munged --foreground --force --key-file=munge.key --socket=/run/munge.sock \
        --pid-file=/run/munge.pid --seed-file=/run/munge.seed
    await 60 munge test -S /run/munge.sock
    background slurmctld.log slurmctld -D
    background slurmd.log slurmd -D
    await 60 "an idle node" bash -c 'sinfo --noheader --format=%T | grep -x idle'
}

queue_is_empty() {
    [[ -z $(squeue --noheader "$@") ]]
}
