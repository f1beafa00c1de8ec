#!/bin/sh
# The host's end of --ssh. Its arguments are the program's SHA-256, then its size, then the worker's options.
# It prints "hello", then "send" whenever it wants the program on stdin, and finally "ready" or why it cannot
# start a worker. It must not read ahead on stdin, which becomes the worker's connection.
umask 077
digest=$1
size=$2
shift 2
name=nqueens-$(printf %.16s "$digest")

say() {
    printf 'nqueens-host: %s\n' "$1"
}

give_up() {
    say "$1"
    exit 1
}

is_intact() {
    [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$digest  -" ]
}

# Another user may have made a directory of our name in /tmp.
is_usable() {
    [ "$1" != "$spare" ] || [ -n "$(find "$1" -prune -type d -user "$(id -u)" -perm 700)" ]
}

# Hosts that share a home directory take a lock, so that the program is sent and stored once. The lock only
# saves work, so a stale one from a dead host is ignored after a minute.
wait_for_turn() {
    waited=0
    until mkdir "$1.lock" 2>/dev/null || [ "$waited" -ge 60 ]; do
        sleep 1
        waited=$((waited + 1))
        [ -d "$1.lock" ] || ! is_intact "$1" || return 0
    done
}

# receive DIRECTORY: stores the program there. Fails if the directory is read-only, full or mounted noexec.
receive() (
    mkdir -p "$1" && is_usable "$1" || exit
    find "$1" -type f -name 'nqueens-*' -mtime +30 -exec rm -f {} + 2>/dev/null
    draft=$(mktemp "$1/nqueens-draft.XXXXXX") || exit
    trap 'rm -f "$draft"; rmdir "$1/$name.lock" 2>/dev/null' EXIT
    trap 'exit 1' HUP PIPE TERM
    chmod 700 "$draft" && [ -x "$draft" ] || exit
    wait_for_turn "$1/$name"
    if ! is_intact "$1/$name"; then
        say send
        # After a failed write, the rest must still be read.
        head -c "$size" | { cat >"$draft" || cat >/dev/null; }
        is_intact "$draft" || exit
        # Over NFS a program crashes if another host replaces its file.
        ln "$draft" "$1/$name" 2>/dev/null || is_intact "$1/$name" || mv -f "$draft" "$1/$name" || exit
    fi
    chmod 700 "$1/$name"
)

has_program() {
    [ -x "$1/$name" ] && is_usable "$1" && is_intact "$1/$name"
}

# first_place COMMAND: sets `place` to the first directory for which the command succeeds.
first_place() {
    for place in ${cache:+"$cache/nqueens"} "$spare"; do
        "$1" "$place" && return
    done
    return 1
}

say hello
for tool in sha256sum nice head mktemp find; do
    command -v "$tool" >/dev/null || give_up "it has no $tool; install it there"
done
cache=${XDG_CACHE_HOME:-${HOME:+$HOME/.cache}}
spare=${TMPDIR:-/tmp}/nqueens-$(id -u)
first_place has_program || first_place receive ||
    give_up "the program can be stored and run neither in ${cache:-its home} nor in $spare, which are full, \
read-only or noexec; set XDG_CACHE_HOME there to a directory that is not"
program=$place/$name
touch "$program" 2>/dev/null
if ! complaint=$("$program" worker --stdio --help 2>&1 >/dev/null </dev/null); then
    complaint=$(printf '%s\n' "${complaint:-it crashes}" | head -n 1)
    give_up "the program does not run there ($(uname -sm): $complaint); give --ssh-program a static build for it"
fi

# A Linux desktop shares its cores among sessions first, so this login's session needs a low priority too.
if [ "$(cut -d ' ' -f 6 "/proc/$$/stat" 2>/dev/null)" = $$ ]; then
    { echo 19 >"/proc/$$/autogroup"; } 2>/dev/null
fi
# What follows this line on stderr is the worker's.
say ready >&2
say ready
RUST_LOG=off NQUEENS_LOG_FORMAT=text nice -n 19 "$program" worker --stdio "$@"
status=$?
# ssh does not say which signal has ended a command.
[ "$status" -le 128 ] || say "signal $(kill -l "$status")" >&2
