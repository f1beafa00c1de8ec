#!/usr/bin/env bash
# Builds the static archives for x86-64 and Arm, and their SHA256SUMS. Needs Debian 12 or later on x86-64,
# and micromamba. It installs the rest, with the oldest Rust that the project claims.
#
#   scripts/release.sh [DIRECTORY]     # by default target/dist

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

builds=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
out=$(realpath -m "${1:-$builds/dist}")
cd "$ROOT"
need_apt gcc libc6-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross
use_oldest_rust
export CARGO_TARGET_DIR=$builds/oldest-rust RUSTFLAGS='-C target-feature=+crt-static'

architectures=(x86_64 aarch64)
declare -A libc_packages=([x86_64]=libc6-dev [aarch64]=libc6-dev-arm64-cross)
program_for() { echo "$CARGO_TARGET_DIR/$1-unknown-linux-gnu/release/nqueens"; }
for architecture in "${architectures[@]}"; do
    cargo build --release --locked --package nqueens --target "$architecture-unknown-linux-gnu"
done

# What the archives have in common, laid out for a prefix such as ~/.local.
nqueens=$(program_for x86_64) share=$SCRATCH/share
mkdir -p "$out" "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,man/man1,doc/nqueens}
"$nqueens" completions bash >"$share/bash-completion/completions/nqueens"
"$nqueens" completions zsh >"$share/zsh/site-functions/_nqueens"
"$nqueens" completions fish >"$share/fish/vendor_completions.d/nqueens.fish"
"$nqueens" man-pages "$share/man/man1"
# Only what git tracks, which no token is.
git ls-files -z LICENSE {,search/,gpu/}README.md CHANGELOG.md CONTRIBUTING.md \
    checker docs ledgers deploy ':!deploy/tests' ':!deploy/licences.sh' |
    xargs -0 cp --parents --dereference --target-directory="$share/doc/nqueens"

read -r _ version _ < <("$nqueens" --version)
archives=()
for architecture in "${architectures[@]}"; do
    name=nqueens-$version-$architecture-linux
    install -D "$(program_for "$architecture")" "$SCRATCH/$name/bin/nqueens"
    cp -r "$share" "$SCRATCH/$name/"
    deploy/licences.sh "$SCRATCH/$name/share/doc/nqueens/licences" "$architecture-unknown-linux-gnu" \
        "${libc_packages[$architecture]}"
    tar --create --gzip --file "$out/$name.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner \
        --mode=u=rwX,go=rX --mtime="@$(git log -1 --format=%ct)" --directory "$SCRATCH" "$name"
    archives+=("$name.tar.gz")
done
cd "$out"
sha256sum "${archives[@]}" | tee SHA256SUMS
