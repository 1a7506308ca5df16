//! Lists the files of a workspace that builds only the static CUDA runtime. Only the build script uses this file.

use std::env;
use std::error::Error;
use std::path::PathBuf;

const RUNTIME: &str = "ptxaot-runtime.path = '../runtime'\n";

/// Each package's folder there, its name, and the rest of its manifest after `[dependencies]`.
const PACKAGES: [(&str, &str, &[&str]); 4] = [
    ("runtime", "ptxaot-runtime", &[]),
    ("cudart", "ptxaot-cudart", &["[features]\ndefault = ['linked-driver']\nlinked-driver = []\n"]),
    (
        "core",
        "ptxaot-cuda-core",
        &[
            RUNTIME,
            "libc = '0.2'\n",
            "object = { version = '0.39', default-features = false, features = ['read_core', 'archive', 'elf', 'std'] }\n",
        ],
    ),
    (
        "linked",
        "ptxaot-cuda-linked",
        &[
            RUNTIME,
            "ptxaot-cuda-core.path = '../core'\nptxaot-cudart.path = '../cudart'\n",
            "[lib]\ncrate-type = ['staticlib']\n[workspace]\n",
            "[profile.release]\nlto = true\ncodegen-units = 1\n",
        ],
    ),
];

/// An array expression with the path and the bytes of each file.
pub fn listing() -> Result<String, Box<dyn Error>> {
    let mut entries = String::new();
    for (folder, name, rest) in PACKAGES {
        let root = PathBuf::from(env::var(format!("DEP_{}_ROOT", name.to_uppercase().replace('-', "_")))?);
        println!("cargo::rerun-if-changed={}", root.join("src").display());
        for file in crate::files_under(&root, "src")? {
            entries += &format!("(\"{folder}/{file}\", include_bytes!({:?})),\n", root.join(&file));
        }
        let manifest =
            format!("[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\n{}", rest.concat());
        entries += &format!("(\"{folder}/Cargo.toml\", {manifest:?}.as_bytes()),\n");
    }
    Ok(format!("[\n{entries}]\n"))
}
