//! `ptxaot config`: unpacks what the command carries, and tells other tools where it is.

pub mod cache;
mod packages;
mod private_temp;
mod runtime;
mod rustc;

use crate::failure::{Failure, Result};
use crate::files;
use runtime::Library;
use std::path::{Path, PathBuf};

/// Prints the flags and folders that build systems need to link ptxaot's objects
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("flags").multiple(true).conflicts_with("folder"))]
#[command(group = clap::ArgGroup::new("folder"))]
#[command(group = clap::ArgGroup::new("query").required(true).multiple(true))]
pub struct Config {
    /// The flags that find <ptxaot.h>
    #[arg(long, groups = ["query", "flags"])]
    cflags: bool,
    /// The runtime's static library, and the system libraries that it needs
    #[arg(long, groups = ["query", "flags"])]
    libs: bool,
    /// With --libs: the static CUDA runtime instead, for nvcc's objects and that of `ptxaot --cudart`
    #[arg(long, requires = "libs")]
    cudart: bool,
    /// The folder of the CMake package
    #[arg(long, groups = ["query", "folder"], conflicts_with = "target")]
    cmake_dir: bool,
    /// The folder of ptxaot.pc
    #[arg(long, groups = ["query", "folder"])]
    pkg_config_dir: bool,
    /// The folder of ptxaot's libcuda and libcudart
    #[arg(long, groups = ["query", "folder"], conflicts_with = "target")]
    driver_dir: bool,
    /// Use the runtime for this system. The first time, rustc (or $RUSTC) builds it
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
}

const EXAMPLES: &str = "\
Examples:
  cc host.c kernel.o $(ptxaot config --cflags) $(ptxaot config --libs)
  aarch64-linux-gnu-gcc host.c kernel.o $(ptxaot config --cflags --libs --target aarch64-unknown-linux-gnu)
  c++ main.cpp a.o cpu.o $(ptxaot config --libs --cudart)
  cmake -B build -Dptxaot_DIR=\"$(ptxaot config --cmake-dir)\"
  PKG_CONFIG_PATH=$(ptxaot config --pkg-config-dir) pkg-config --cflags --libs ptxaot";

impl Config {
    pub fn execute(self) -> Result<()> {
        if self.driver_dir {
            return print_folder(&crate::exec::driver_dir()?);
        }
        if self.cmake_dir {
            return print_folder(&packages::cmake()?);
        }
        let library = || Library::for_target(self.target.as_deref());
        if self.pkg_config_dir {
            return print_folder(&packages::pkg_config(&runtime::cflags()?, &library()?.flags()?)?);
        }
        let mut flags = Vec::new();
        if self.cflags {
            flags.push(runtime::cflags()?);
        }
        if self.libs {
            let target = self.target.as_deref();
            flags.push(if self.cudart { crate::whole::flags(target)? } else { library()?.flags()? });
        }
        files::write("-", format!("{}\n", flags.join(" ")).as_bytes())
    }
}

/// A folder is printed as it is, for `"$(...)"`.
fn print_folder(folder: &Path) -> Result<()> {
    files::write("-", &[folder.as_os_str().as_encoded_bytes(), b"\n"].concat())
}

pub fn command_path() -> Result<PathBuf> {
    std::env::current_exe()
        .map_err(|error| Failure::invalid(format_args!("cannot find this program's path: {error}")))
}

pub fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Failure::invalid(format_args!("the path {} is not UTF-8", path.display())))
}

/// The path as one word for `make` or `eval`, escaped as `pkg-config` does it.
pub fn escaped(path: &Path) -> Result<String> {
    let mut word = String::new();
    for character in text(path)?.chars() {
        if " \t\\'\"`$&;|<>()[]{}*?#".contains(character) {
            word.push('\\');
        }
        word.push(character);
    }
    Ok(word)
}
