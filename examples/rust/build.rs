//! Compiles the kernel with the `ptxaot` on the path, or with the one that `PTXAOT` names.

fn main() -> Result<(), ptxaot_build::Error> {
    ptxaot_build::Build::new("saxpy").file("../saxpy.ptx").compile()
}
