#!/bin/sh
# Stores the objects of the current ABI version, which every later runtime must be able to run.
# An object that exists is never made again.
set -eu
cd "$(dirname "$0")/../.."
version=$(sed -n 's/^pub const VERSION: u32 = \([0-9]*\);$/\1/p' runtime/src/abi/mod.rs)

# store FOLDER ARCHITECTURE CPU
store() {
    object=$1/$2-linux-abi$version.o
    [ -e "$object" ] || cargo run --quiet --bin ptxaot -- "$1/kernels.ptx" -o "$object" \
        --name kernels --target "$2-unknown-linux-gnu" --cpu "$3"
}

for folder in tests/objects tests/objects/loops; do
    store $folder x86_64 x86-64-v2
    store $folder aarch64 armv8-a
done
