# shellcheck shell=bash
# Sourced by every script: stops at the first failure, and works from the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Cargo's arguments for integration tests that are optimised, as by default they are not.
# shellcheck disable=SC2034
optimised=(--config profile.test.package.hazq-tests.opt-level=1)

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Shows a command and runs it.
run() {
    echo "+ $*" >&2
    "$@"
}

# Like `run`, but a failure waits for `report_failures`, so that one pass shows everything.
failures=""
attempt() {
    run "$@" || failures+=$'\n  '"${RUSTFLAGS:+RUSTFLAGS=\"$RUSTFLAGS\" }$*"
}

report_failures() {
    [[ -z $failures ]] || fail "these failed:$failures"
}

# need PROGRAM PACKAGE
need() {
    command -v "$1" > /dev/null || fail "$1 is missing; Debian has it in the package $2"
}

need_rust_src() {
    [[ -d $(rustc --print sysroot)/lib/rustlib/src/rust/library ]] ||
        fail "the toolchain lacks its sources; try: rustup component add rust-src"
}

need_target() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] ||
        fail "the toolchain lacks $1; try: rustup target add $1"
}

declared_rust_version() {
    sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml
}

# Prints the test harness's arguments that leave out the tests named in these lists.
skip_arguments() {
    (cd scripts/skip && awk 'NF && !/^#/ { print "--skip=" $1 }' "$@")
}
