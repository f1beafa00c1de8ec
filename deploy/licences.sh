#!/usr/bin/env bash
# Gathers the licences of all that is in a static program: ours, the crates', Rust's library's and glibc's.
# Run it on Debian at the top of the checkout, after the build, with the Rust that built it.
#
#   deploy/licences.sh DIRECTORY [TARGET LIBC_PACKAGE]
set -euo pipefail

out=$1 target=${2:-$(rustc --print host-tuple)} libc=${3:-libc6-dev}
mkdir -p "$out"/{crates,glibc,rust}
cp LICENSE "$out"

crates=$(cargo tree --locked --package nqueens --target "$target" --edges normal,no-proc-macro --prefix none \
    --format '{p} {l}' | grep -v '^nqueens' | sed 's/ (\*)$//' | sort -u)
while read -r name version licence; do
    crate=$name-${version#v}
    sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate")
    mkdir -p "$out/crates/$crate"
    copy=$(realpath "$out/crates/$crate")
    (
        cd "${sources[0]}"
        find . -type f -iregex '.*/\(licen[cs]e\|copying\|copyright\|notice\|unlicense\)[^/]*' ! -name '*.rs' \
            -exec cp --parents --target-directory="$copy" {} +
        # A crate that ships no text names its licence and its authors here.
        [[ -n $(ls "$copy") ]] || cp Cargo.toml "$copy"
    )
    echo "$crate: $licence"
done <<<"$crates" >"$out/crates/INDEX"
cp /usr/share/common-licenses/Apache-2.0 "$out/crates"

cp -r "$(rustc --print sysroot)"/share/doc/rust/{COPYRIGHT-library.html,licenses} "$out/rust"

cp "/usr/share/doc/$libc/copyright" /usr/share/common-licenses/LGPL-2.1 "$out/glibc"
cat >"$out/glibc/README" <<END
This program contains the GNU C Library, which is under the GNU Lesser General Public License: see LGPL-2.1.
It is linked, unchanged, from Debian's package $libc $(dpkg-query --show --showformat '${Version}' "$libc").
Debian keeps the source of every version in its snapshot archive.

You may change the library and link the program with it again. The source of nqueens is under the MIT licence,
and its docs/install.md has the command that builds a static program.
END
