#!/usr/bin/env bash
# Installs the last commit in two ways, from a clone's URL and from packages, and tries each program with
# its sources gone. These are dev builds, which share their compiled dependencies.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../../scripts/lib.sh"
need_apt curl

# Not the checkout's target directory: `cargo install --git` would take an older build there for its own.
export CARGO_TARGET_DIR=$SCRATCH/target XDG_STATE_HOME=$SCRATCH
# A package lacks the workspace's profile, without which every dependency would be compiled again.
export CARGO_PROFILE_DEV_DEBUG=false
unset "${!NQUEENS_@}"
cd "$SCRATCH"
git clone --quiet "$ROOT" clone
commit=$(git -C clone rev-parse HEAD)

try() {
    local nqueens=$SCRATCH/$1/bin/nqueens path
    [[ $("$nqueens" --version) == *"(${commit:0:10})" ]] || fail "$("$nqueens" --version) does not name $commit"
    background "$1.log" "$nqueens" coordinator 10 --state "$1/state" --listen 127.0.0.1:0
    await 60 "the coordinator" test -s "$1/state/address"
    for path in / /page/main.js /page/style.css; do
        [[ $(curl --silent --fail --noproxy '*' "$(<"$1/state/address")$path") ]] || fail "$1 does not serve $path"
    done
    "$nqueens" worker --coordinator-file "$1/state/address" --exit-when-done 2>>"$1.log"
    [[ $("$nqueens" wait 10 --state "$1/state" 2>>"$1.log") == "$(published_total 10)" ]] || fail "$1 counts wrongly"
    { "$nqueens" completions bash && echo 'complete -p nqueens'; } | bash -e >/dev/null || fail "$1 has no completions"
    echo "ok: $1, $("$nqueens" --version)"
}

cargo install --quiet --debug --locked --git "file://$SCRATCH/clone" --root from-git nqueens
# Cargo's own copy of the clone.
for copy in "${CARGO_HOME:-$HOME/.cargo}"/git/db/clone-*; do
    if grep -qsF "$SCRATCH/clone" "$copy/FETCH_HEAD"; then
        rm -rf "$copy" "${copy/\/git\/db\//\/git\/checkouts\/}"
    fi
done

(cd clone && cargo package --quiet --workspace --locked --no-verify --target-dir "$SCRATCH/packed")
rm -rf clone
mkdir packages
cat packed/package/*.crate | tar -xzi -C packages
# With no registry to hold the libraries, the program is pointed at their packages.
patches=()
for library in "$SCRATCH"/packages/nqueens-[a-z]*; do
    name=$(basename "$library")
    patches+=(--config "patch.crates-io.${name%%-[0-9]*}.path='$library'")
done
cargo install --quiet --debug --locked --path packages/nqueens-[0-9]* --root from-packages "${patches[@]}"
rm -rf packages packed

try from-git
try from-packages
