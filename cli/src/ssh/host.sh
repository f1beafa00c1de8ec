#!/bin/sh
# The host's end of --ssh. Its arguments are the program's digest and size, then the worker's options.
# It says "send" if it wants the program on stdin, and then "ready", or else why it cannot run it.
set -eu
umask 077
cache=${XDG_CACHE_HOME:-$HOME/.cache}/nqueens
program=$cache/nqueens-$1
size=$2
shift 2

say() {
    printf 'nqueens-host: %s\n' "$1"
}

is_whole() {
    [ -f "$1" ] && [ "$(($(wc -c <"$1")))" = "$size" ]
}

receive() (
    mkdir -p "$cache"
    find "$cache" -type f -name 'nqueens-*' -mtime +30 -exec rm -f {} + 2>/dev/null || true
    draft=$(mktemp "$cache/nqueens-draft.XXXXXX")
    trap 'rm -f "$draft"' EXIT
    trap 'exit 1' HUP PIPE TERM
    say send
    head -c "$size" >"$draft"
    is_whole "$draft"
    chmod 700 "$draft"
    # Hosts may share a home, and over NFS a program crashes if another host replaces its file.
    ln "$draft" "$program" 2>/dev/null || is_whole "$program" || mv -f "$draft" "$program"
)

if ! is_whole "$program"; then
    receive
fi
touch "$program" 2>/dev/null || true
if ! complaint=$("$program" worker --stdio --help 2>&1 >/dev/null </dev/null); then
    say "$(uname -sm): $(printf '%s\n' "${complaint:-it crashes}" | head -n 1)"
    exit 1
fi
# The last line of stderr is shown when the worker is gone. This one stands if there is no better.
echo "the connection to its worker ended" >&2
say ready
RUST_LOG=off NQUEENS_LOG_FORMAT=text exec "$program" worker --stdio "$@"
