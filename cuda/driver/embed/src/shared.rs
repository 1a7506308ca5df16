//! Links a Rust static library as a shared one whose symbols have a version, which `rustc` cannot give them.

use crate::tools::{in_scratch, run, tool};
use std::path::Path;
use std::{env, fs};

const OPTIONS: [&str; 5] = [
    // Where it looks for the library that it needs.
    "-rpath,$ORIGIN",
    // Its code may still be queued after `dlclose`.
    "-z,nodelete",
    "-z,defs",
    "--gc-sections",
    "--strip-debug",
];

/// `name` is also the version. `needed` is the variable that has the path of a library that it calls, and `exports`
/// are patterns of names.
pub fn link(library: &Path, name: &str, needed: &str, exports: &[&str]) -> Result<Vec<u8>, String> {
    let needed = env::var_os(needed).ok_or_else(|| format!("{needed} is not set"))?;
    in_scratch(library, name, |scratch| {
        let script = format!("{name} {{ global: {}; local: *; }};\n", exports.join("; "));
        fs::write(scratch.join("exports"), script).map_err(|error| error.to_string())?;
        run(tool("CC", "cc", scratch)
            .args(["-shared", "-o", name, &format!("-Wl,-soname,{name},--version-script,exports")])
            .args(OPTIONS.map(|option| format!("-Wl,{option}")))
            .arg("-Wl,--whole-archive")
            .arg(library)
            .arg("-Wl,--no-whole-archive,--as-needed")
            .arg(needed)
            .args(["-lpthread", "-ldl", "-lm"]))
    })
}
