//! Tells the command's build script where these sources are, in a checkout or in a registry's cache.

fn main() {
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets the package's folder");
    println!("cargo::metadata=root={root}");
    println!("cargo::rerun-if-changed=build.rs");
}
