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

# impersonate CRATE VERSION FEATURES EXPORTS
# Moves to a project whose library has the name of CRATE and only re-exports hazq's EXPORTS. Its
# tests are those of the registry's copy of CRATE, whose folder is left in `original`.
impersonate() {
    local project=$PWD/target/upstream/$1
    export CARGO_TARGET_DIR=$PWD/target/upstream/target
    mkdir -p "$project"
    cat > "$project/Cargo.toml" <<TOML
[package]
name = "as-$1"
edition = "2021"

[workspace]

[lib]
name = "${1//-/_}"
path = "lib.rs"

[dependencies]
hazq = { path = "$PWD", default-features = false, features = [$3] }
crossbeam-utils = "0.8"
easy-parallel = "3"
fastrand = "2"
num_cpus = "1"
rand = "0.8"

[target.'cfg(loom)'.dependencies]
hazq = { path = "$PWD", default-features = false, features = ["loom"] }
loom = "0.7"

# Fetched, and never built.
[target.'cfg(any())'.dependencies]
original = { package = "$1", version = "=$2" }

[profile.dev]
debug = false

[lints.rust]
unexpected_cfgs = "allow"
TOML
    cd "$project"
    [[ $(cat lib.rs 2> /dev/null) == "pub use hazq::$4;" ]] || echo "pub use hazq::$4;" > lib.rs
    original=$(cargo metadata --format-version 1 |
        grep -o "\"manifest_path\":\"[^\"]*/$1-$2/" | cut -d '"' -f 4)
    ln -sfn "${original}tests" tests
}

# Runs the doctests of the crate that `impersonate` stands in for. The argument is its library's name.
run_original_doctests() {
    local built=$CARGO_TARGET_DIR/debug
    local utils=("$built"/deps/libcrossbeam_utils-*.rlib)
    run cargo build
    run rustdoc --test "${original}src/lib.rs" --edition 2021 --crate-name original \
        --cfg 'feature="std"' -L "$built/deps" \
        --extern "$1=$built/lib$1.rlib" --extern crossbeam_utils="${utils[0]}"
}
