#!/usr/bin/env bash
# deploy/systemd: systemd-analyze on both units, cloud-init's schema on the user data, then the user data's
# commands and the units' command lines against the real program. systemd itself does not run. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
need_apt python3-jsonschema python3-yaml strace systemd

# Unpacked and not installed, since an installed cloud-init would take over this machine's next boot.
cloud_init=${XDG_CACHE_HOME:-$HOME/.cache}/nqueens-tools/cloud-init
schema=$cloud_init/usr/lib/python3/dist-packages/cloudinit/config/schemas/schema-cloud-config-v1.json
if [[ ! -e $schema ]]; then
    mkdir -p "$cloud_init"
    (cd "$SCRATCH" && apt-get update && apt-get download cloud-init && dpkg --extract cloud-init*.deb "$cloud_init") \
        >"$SCRATCH/cloud-init.log" 2>&1
fi
isolate

units=$ROOT/deploy/systemd

# setting ROLE KEY
setting() {
    sed -n "s/^$2=//p" "$units/nqueens-$1.service"
}

# start ROLE: its command line and environment, with its system calls recorded.
start() {
    local command variables
    read -ra command < <(setting "$1" ExecStart)
    mapfile -t variables < <(setting "$1" Environment && grep '^[A-Z]' "$(setting "$1" EnvironmentFile | tr -d -)")
    background "$1.log" env -i "${variables[@]}" "$(command -v strace)" -D -f -o "$1.calls" "${command[@]}"
}

# Prints the system calls of a set, and of the sets in it.
calls_in() {
    local call
    for call in $(systemd-analyze syscall-filter "$@" | awk '/^ / && $1 != "#" { print $1 }'); do
        if [[ $call == @* ]]; then calls_in "$call"; else echo "$call"; fi
    done
}

check_calls_are_allowed() {
    local allowed denied
    read -ra allowed < <(setting "$1" SystemCallFilter | grep -v '~')
    read -ra denied < <(setting "$1" SystemCallFilter | sed -n 's/^~//p')
    sed -nE 's/^[0-9]+ +([a-z0-9_]+)\(.*/\1/p' "$1.calls" | sort -u >made
    grep -qx socket made || fail "no system calls were recorded"
    calls_in "${allowed[@]}" | grep -vxF -f <(calls_in "${denied[@]}") | sort -u >allowed
    expect "what the $1's filter would block" "$(comm -23 made allowed)" ""
}

# call_at_stop VARIABLE=VALUE...: what the spot worker's ExecStop asks of systemctl. Its PATH has only a stand-in.
call_at_stop() {
    local command
    command=$(sed -n "s|^ExecStop=+/bin/sh -c '\(.*\)'$|\1|p" /etc/systemd/system/nqueens-worker.service.d/*.conf)
    mkdir -p stand-ins
    ln -sf /bin/echo stand-ins/systemctl
    env -i PATH="$SCRATCH/stand-ins" "$@" /bin/sh -c "${command//\$\$/\$}"
}

# What is written to these from here on stays in this test.
for directory in /etc /usr/local/bin /var/lib; do
    mkdir -p "/run/upper$directory" "/run/work$directory"
    mount -t overlay overlay -o "lowerdir=$directory,upperdir=/run/upper$directory,workdir=/run/work$directory" "$directory"
done
echo "127.0.0.1 localhost head" >/etc/hosts
rm -rf /var/lib/nqueens
install "$NQUEENS" /usr/local/bin/nqueens

step "systemd-analyze"
for role in coordinator worker; do
    systemd-analyze verify --recursive-errors=no "$units/nqueens-$role.service"
    # An exposure of at most 1.5, on a scale where an unconfined service has 9.6.
    systemd-analyze security --offline=true --threshold=15 "$units/nqueens-$role.service" | tail -1
done
sed s/ProtectHome/ProtectHouse/ "$units/nqueens-worker.service" >misspelt.service
expect_failure ProtectHouse systemd-analyze verify --recursive-errors=no ./misspelt.service

step "the coordinator, with the environment file as it comes"
install -m 600 "$units/nqueens.env" /etc/nqueens.env
start coordinator
await 60 "the coordinator" status_of /var/lib/nqueens .runs

step "the user data"
mkdir files
cp "$NQUEENS" files/nqueens
cp "$units/nqueens-worker.service" files
rm /usr/local/bin/nqueens /etc/nqueens.env
background files.log /usr/bin/python3 -m http.server --bind 127.0.0.1 --directory files 8000
sed -e "s|<COORDINATOR>|head|; s|<TOKEN>|$(</var/lib/nqueens/token)|; s|<FILES_URL>|http://127.0.0.1:8000|g" \
    -e "s|<SHA256>|$(cat files/nqueens files/*.service | sha256sum | cut -d' ' -f1)|" "$units/cloud-init.yaml" |
    /usr/bin/python3 -c 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)' >user-data.json
/usr/bin/python3 -m jsonschema --instance user-data.json "$schema"
for file in $(jq -r '.write_files[].path' user-data.json); do
    jq -j --arg file "$file" '.write_files[] | select(.path == $file).content' user-data.json |
        install -D /dev/stdin -m 644 "$file"
done
jq -r '.runcmd[]' user-data.json >runcmd
export SYSTEMD_OFFLINE=1
sh runcmd
expect "the worker's unit" "$(systemctl is-enabled nqueens-worker.service)" enabled
systemd-analyze verify --recursive-errors=no nqueens-worker.service
echo "# altered" >>files/nqueens-worker.service
expect_failure "did NOT match" sh runcmd

step "the worker"
start worker
worker=$!
count_through env NQUEENS_STATE=/var/lib/nqueens /usr/local/bin/nqueens
check_calls_are_allowed coordinator
check_calls_are_allowed worker

step "the worker ends with the count, and only that powers its machine off"
wait "$worker"
expect "the call after its end" "$(call_at_stop EXIT_STATUS=$?)" "--no-block poweroff"
expect "the call after a failure" "$(call_at_stop EXIT_STATUS=1)" ""
expect "the call at a restart" "$(call_at_stop)" ""
step ok
