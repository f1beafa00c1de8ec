# shellcheck shell=bash
# Hosts that run a real sshd, each in a network namespace on one bridge. Source it after lib.sh.

need_apt openssh-client openssh-server

# make_hosts COUNT: host1 and on, at 192.0.2.1 and on, for `ssh -F ssh.conf`. This machine is 192.0.2.254,
# connections to `dead` hang, and the key of `unknown` is not on file. The hosts share one home directory, as
# on a campus. On port 2223 no program may run from the cache or temporary directory, on 2224 the cache is full,
# on 2225 the shell is nologin, and on 2226 a login has one try and may jump further. Call it after `isolate`.
make_hosts() {
    local i
    mkdir /run/sshd home noexec full spare
    mount -t tmpfs -o size=4k tmpfs full
    on_exit umount "$SCRATCH/full"
    echo >full/filler
    mount -t tmpfs -o noexec tmpfs noexec
    on_exit umount "$SCRATCH/noexec"
    echo "echo 'Welcome. A login may print anything.'" >home/.bashrc
    ssh-keygen -q -t ed25519 -N '' -f key
    printf '%s\n' "HostKey $SCRATCH/key" "AuthorizedKeysFile $SCRATCH/key.pub" "StrictModes no" "PidFile none" \
        "DisableForwarding yes" "Port "{22,2222,2223,2224,2225,2226} "SetEnv HOME=$SCRATCH/home TMPDIR=$SCRATCH/spare" \
        "Match LocalPort 2223" "SetEnv HOME=$SCRATCH/home XDG_CACHE_HOME=$SCRATCH/noexec TMPDIR=$SCRATCH/noexec" \
        "Match LocalPort 2224" "SetEnv HOME=$SCRATCH/full TMPDIR=$SCRATCH/spare" \
        "Match LocalPort 2225" "ForceCommand /usr/sbin/nologin" \
        "Match LocalPort 2226" "MaxAuthTries 1" "DisableForwarding no" >sshd.conf
    echo "* $(<key.pub)" >known_hosts
    printf '%s\n' "Host unknown" "HostName host1" "UserKnownHostsFile /dev/null" \
        "Host *" "IdentityFile $SCRATCH/key" "UserKnownHostsFile $SCRATCH/known_hosts" \
        "KexAlgorithms curve25519-sha256" >ssh.conf
    # Without an address of its own a bridge borrows a port's, and forgets its neighbours when that port goes.
    ip link add lan address 02:00:00:00:00:10 type bridge
    ip address add 192.0.2.254/24 dev lan
    ip link set lan up
    for ((i = 1; i <= $1; i++)); do
        ip netns add "host$i"
        ip link add "to-host$i" type veth peer name eth0 netns "host$i"
        ip link set "to-host$i" master lan up
        ip -n "host$i" address add "192.0.2.$i/24" dev eth0
        ip -n "host$i" link set eth0 up
        echo "192.0.2.$i host$i" >>/etc/hosts
        background "sshd$i.log" ip netns exec "host$i" unshare --uts \
            sh -c "hostname host$i && exec /usr/sbin/sshd -D -e -f sshd.conf"
        await 60 "sshd on host$i" ssh -F ssh.conf -o BatchMode=yes "host$i" true
    done
    # Nothing has this hardware address.
    ip neighbour add 192.0.2.253 lladdr 02:00:00:00:00:04 dev lan
    echo "192.0.2.253 dead" >>/etc/hosts
}

# tunnelled_worker [HOST]: the process ids of the workers that --ssh started, on that host or on any.
tunnelled_worker() {
    pgrep -f "/nqueens-[0-9a-f]+ worker --stdio --name ${1:-}"
}

# has_no_worker [HOST]
has_no_worker() {
    ! tunnelled_worker "$@"
}
