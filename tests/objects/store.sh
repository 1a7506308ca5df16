#!/bin/sh
# Stores an object of the current ABI version, which every later runtime must be able to run.
# Once a version is released, its object is never made again.
set -eu
cd "$(dirname "$0")"
version=$(sed -n 's/^pub const VERSION: u32 = \([0-9]*\);$/\1/p' ../../runtime/src/abi/mod.rs)
cargo run --quiet --package ptxaot -- kernels.ptx -o "x86_64-linux-abi$version.o" \
    --name kernels --target x86_64-unknown-linux-gnu --cpu x86-64-v2
