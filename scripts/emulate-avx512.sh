#!/usr/bin/env bash
# Runs tests of the search crate on an emulated Tiger Lake, for machines without AVX-512.
#
#   scripts/emulate-avx512.sh [TEST FILTER...]
#
# qemu does not emulate AVX-512, so this boots Linux under Bochs, where code takes about 100 times as
# long. search/tests/processor.rs always runs. The filters choose among the crate's other tests.

# shellcheck source=scripts/emulate-common.sh
source "$(dirname "$0")/emulate-common.sh"

filters=("$@")
machine=${XDG_CACHE_HOME:-$HOME/.cache}/nqueens-tools/bochs-3.0
libraries=$machine/usr/lib/x86_64-linux-gnu

# Debian 12's Bochs 2.7 inverts the result of GF2P8AFFINEQB. So Debian 13's is unpacked into the
# cache, with the C library that it needs, and nothing of that release is installed.
fetch_machine() (
    local apt mirror linux package
    cd "$SCRATCH"
    mkdir -p lists/partial machine "${machine%/*}"
    apt=(-qq -o Dir::State::lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)")
    apt-get "${apt[@]}" update
    linux=$(apt-cache "${apt[@]}" depends linux-image-cloud-amd64 | grep -o 'linux-image-[0-9].*')
    apt-get "${apt[@]}" download "$linux" busybox-static
    # shellcheck disable=SC2016 # apt expands this
    mirror=$(apt-get "${apt[@]}" indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    apt+=(-o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=-)
    apt-get "${apt[@]}" update
    apt-get "${apt[@]}" download {bochs,bochs-term,bochsbios,vgabios}/trixie \
        {libc6,libltdl7,libncurses6,libreadline8t64,libstdc++6,libtinfo6}/trixie
    for package in *.deb; do dpkg-deb -x "$package" machine; done
    mv machine/boot/vmlinuz-* machine/vmlinuz
    mv "$(find machine -path '*/bin/busybox')" machine/busybox
    rm -rf machine/lib/modules machine/usr/lib/modules
    # The cache may be on another disk, where a move is not atomic.
    rm -rf "$machine.partial"
    mv machine "$machine.partial"
    mv -T "$machine.partial" "$machine"
)

# The guest's files keep their paths, so that tests find their libraries and data.
write_initramfs() {
    local root=$SCRATCH/root programs program
    programs=$(test_programs)
    mkdir -p "$root"/{dev,proc,tmp}
    cp "$machine/busybox" "$root"
    cp -r --parents "$PWD/search/tests" "$root"
    {
        echo '#!/busybox sh'
        echo "/busybox mount -t proc proc /proc; /busybox mount -t devtmpfs dev /dev; cd '$PWD/search'"
        while read -r program; do
            { echo "$program" && ldd "$program" | grep -o '/[^ ]*'; } | xargs -d '\n' cp -L --parents -t "$root"
            if [[ ${program##*/} == processor-* ]]; then
                echo "'$program' --nocapture --color never || failed=yes"
            elif ((${#filters[@]})); then
                echo "'$program' --color never ${filters[*]@Q} || failed=yes"
            fi
        done <<<"$programs"
        # shellcheck disable=SC2016 # the guest expands this
        echo '[ "$failed" ] || echo "every test passed"; /busybox sleep 1; /busybox poweroff -f'
    } >"$root/init"
    chmod +x "$root/init"
    (cd "$root" && find . | cpio -o -H newc --quiet) >"$SCRATCH/disc/initrd"
}

write_disc() {
    cp "$machine/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$SCRATCH/disc"
    # Linux hangs at boot, or turns AVX-512 off, unless it ignores some features that Bochs half has.
    echo 'default vmlinuz initrd=initrd console=ttyS0,115200 loglevel=1 edd=off mitigations=off' \
        'cryptomgr.notests clearcpuid=xsaves,xsavec,pku,fsrm,aperfmperf' >"$SCRATCH/disc/isolinux.cfg"
    xorriso -as mkisofs -o "$SCRATCH/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 \
        -boot-info-table "$SCRATCH/disc" 2>"$SCRATCH/xorriso.log"
    rm "$SCRATCH/xorriso.log"
}

# Shows the guest's serial port until it powers off.
boot() {
    cat >"$SCRATCH/bochsrc" <<EOF
display_library: term
memory: guest=1536, host=1536
cpu: model=tigerlake, ips=100000000, reset_on_triple_fault=0
romimage: file="$machine/usr/share/bochs/BIOS-bochs-latest", options=fastboot
vgaromimage: file="$machine/usr/share/bochs/VGABIOS-lgpl-latest"
ata0-master: type=cdrom, path="$SCRATCH/disc.iso", status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev="$SCRATCH/serial"
clock: sync=none
sound: driver=dummy
speaker: enabled=0
log: "$SCRATCH/trace"
panic: action=fatal
EOF
    touch "$SCRATCH/serial"
    background "$SCRATCH/screen" env TERM=vt100 LTDL_LIBRARY_PATH="$libraries/bochs/plugins" \
        "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$machine/usr/bin/bochs-bin" \
        -q -f "$SCRATCH/bochsrc"
    timeout --foreground "${TIME_LIMIT:-15m}" tail --follow --lines=+1 --pid=$! "$SCRATCH/serial" ||
        fail "the tests took over ${TIME_LIMIT:-15m}; set TIME_LIMIT to allow more"
    [[ -s $SCRATCH/serial ]] || fail "Linux did not boot: $(tail "$SCRATCH/screen" "$SCRATCH/trace")"
}

need_apt cpio isolinux syslinux-common xorriso libgtk-3-0 libsamplerate0
[[ -d $machine ]] || fetch_machine
mkdir "$SCRATCH/disc"
write_initramfs
write_disc
boot
grep -q 'every test passed' "$SCRATCH/serial" || fail "a test failed"
expect_kernel avx512 "$SCRATCH/serial"
if ((${#filters[@]})) && (($(grep -c 'test result: ok. [1-9]' "$SCRATCH/serial") < 2)); then
    fail "no test matches ${filters[*]}"
fi
