//! Links the shared library as `libcuda.so.1`.

const LINKER_OPTIONS: [&str; 5] = [
    "-soname,libcuda.so.1",
    // The disk cache tells one build of the compiler from another by this.
    "--build-id=sha1",
    // Worker threads outlive `dlclose`.
    "-z,nodelete",
    // `cuGetProcAddress` gives this library's functions, even where a program defines the same names.
    "-Bsymbolic",
    // The command carries the library.
    "--strip-debug",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        for option in LINKER_OPTIONS {
            println!("cargo::rustc-link-arg-cdylib=-Wl,{option}");
        }
    }
}
