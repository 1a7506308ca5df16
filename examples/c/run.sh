#!/bin/sh
# Compiles saxpy.ptx, links it into host.c and runs that. PTXAOT names the command to use, or else Cargo builds it.
set -eu
here=$(dirname "$0")
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT

ptxaot() {
    if [ -n "${PTXAOT:-}" ]; then
        command "$PTXAOT" "$@"
    else
        cargo run --release --manifest-path "$here/../../cli/Cargo.toml" -- "$@"
    fi
}

ptxaot "$here/../saxpy.ptx" -o "$build/saxpy.o"
flags=$(ptxaot config --cflags --libs)
eval 'cc "$here/host.c" "$build/saxpy.o" -o "$build/saxpy"' "$flags"
"$build/saxpy"
