# shellcheck shell=bash
# What the emulate-*.sh scripts share. They need Debian on x86-64.

# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
cd "$ROOT" || exit

# Prints the paths of the search crate's test programs. They are those of `cargo test --workspace`: the
# crate alone has other features, and would be built once more.
test_programs() {
    cargo test --workspace --no-run --message-format json-render-diagnostics |
        sed -n '/"manifest_path":"[^"]*\/search\/Cargo.toml"/s/.*"executable":"\([^"]*\)".*/\1/p'
}

# Fails unless the output of search/tests/processor.rs, in the file $2, shows a count on the kernel $1.
expect_kernel() {
    grep -q "counted on the $1 kernel" "$2" || fail "nothing was counted on the $1 kernel"
}
