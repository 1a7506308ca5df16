//! What the fuzz targets share.

use ptxaot_compiler::Input;

/// Checks a file and asks for all that can be known without compiling. Any answer will do but a panic.
pub fn examine(bytes: &[u8]) {
    let input = Input::new().source("in", bytes).skip_unsupported(bytes.len().is_multiple_of(2));
    match input.check() {
        Ok(program) => {
            input.syntax().expect("what checks also parses");
            program.c_header("in").expect("the name is an identifier");
            for kernel in program.skipped() {
                assert!(kernel.error().to_string().starts_with("error: "));
            }
        }
        Err(error) => assert!(error.to_string().starts_with("error: ")),
    }
}
