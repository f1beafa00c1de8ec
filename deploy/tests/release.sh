#!/usr/bin/env bash
# Tries the archives that scripts/release.sh has left in $NQUEENS_DIST, by default target/dist: each program
# alone in an empty root, the Arm one under qemu, and then both in one count. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
need_apt man-db qemu-user-static

dist=$(realpath "${NQUEENS_DIST:-${CARGO_TARGET_DIR:-$ROOT/target}/dist}")
(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
for architecture in x86_64 aarch64; do
    mkdir "$SCRATCH/$architecture"
    archive=$(grep -o "nqueens-.*-$architecture-linux.tar.gz" "$dist/SHA256SUMS")
    tar --extract --file "$dist/$archive" --strip-components=1 --directory "$SCRATCH/$architecture"
    expect_licences "$SCRATCH/$architecture"
done
# Fetched but not installed, which would change how this machine looks up names.
if [[ -z ${NQUEENS_TEST_IS_ISOLATED:-} ]]; then
    (cd "$SCRATCH" && apt-get download -qq libnss-myhostname 2>apt.log && dpkg --extract libnss-*.deb nss)
    NSS_MODULES=$(find "$SCRATCH/nss" -name "libnss_*.so.2" -printf %h)
    export NSS_MODULES
fi
NQUEENS_BIN=$SCRATCH/x86_64/bin/nqueens
isolate

step "each program needs no other file, but the random devices"
for architecture in x86_64 aarch64; do
    mkdir "$architecture/dev"
    cp -a /dev/{random,urandom} "$architecture/dev"
done
cp "$(command -v qemu-aarch64-static)" aarch64/qemu
expect "the total on x86-64" "$(chroot x86_64 /bin/nqueens count 12)" "$(published_total 12)"
expect "the total on Arm" "$(chroot aarch64 /qemu /bin/nqueens count 12 --kernel neon)" "$(published_total 12)"

step "completions and man pages"
bash -ec 'source x86_64/share/bash-completion/completions/nqueens; complete -p nqueens' >/dev/null
MANPATH=$SCRATCH/aarch64/share/man man nqueens-count >man.txt
grep -q -e --threads man.txt || fail "the man page of count lacks --threads"

step "the machine's own name is known only to a module of the host"
hostname lonely
echo "hosts: files myhostname dns" >nsswitch.conf
mount --bind nsswitch.conf /etc/nsswitch.conf
export LD_LIBRARY_PATH=$NSS_MODULES
getent hosts lonely >/dev/null || fail "the module does not answer"
background coordinator.log "$NQUEENS" coordinator --state state --listen 0.0.0.0:0 --audit 100%
await 60 "the coordinator" test -s state/address
"$NQUEENS" status --state state >status.log

step "an Arm worker counts for an x86-64 coordinator"
background worker.log aarch64/qemu aarch64/bin/nqueens worker --coordinator-file state/address --token-file state/token
NQUEENS_STATE=state count_through "$NQUEENS"
expect "its kernel" "$(status_of state '.workers[0].kernel')" neon
step "ok: $("$NQUEENS" --version)"
