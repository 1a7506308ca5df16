#!/bin/sh
# Stores the objects of the current ABI version, which every later runtime must be able to run.
# An object that exists is never made again.
set -eu
cd "$(dirname "$0")/../.."
version=$(sed -n 's/^pub const VERSION: u32 = \([0-9]*\);$/\1/p' runtime/src/abi/mod.rs)

# store ARCHITECTURE CPU
store() {
    object=tests/objects/$1-linux-abi$version.o
    [ -e "$object" ] || cargo run --quiet --bin ptxaot -- tests/objects/kernels.ptx -o "$object" \
        --name kernels --target "$1-unknown-linux-gnu" --cpu "$2"
}

store x86_64 x86-64-v2
store aarch64 armv8-a
