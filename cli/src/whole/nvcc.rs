//! `ptxaot nvcc`: runs nvcc so that it keeps PTX, with a host compiler that goes through `ptxaot link`.

use super::architectures;
use super::link::cannot_run;
use crate::commands::Nvcc;
use crate::config::{self, cache};
use crate::failure::{Failure, Result};
use crate::terminal::shown;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Prints where pip has put nvcc, for each place that it may have.
const ASK_PYTHON: &str =
    "import sys; print(*(f'{it}/nvidia/cu13/bin/nvcc' for it in sys.path if it), sep='\\n')";

/// Holds the nvcc that this command runs, in case that is a script which runs this command.
const RUNNING: &str = "PTXAOT_RUNNING_NVCC";

/// Unless there is a failure to report, nvcc takes the place of this process.
pub fn nvcc(Nvcc { mut arguments }: Nvcc) -> Result<()> {
    let nvcc = named().or_else(from_pip).ok_or_else(|| {
        Failure::invalid("cannot find nvcc")
            .note("`pip install nvidia-cuda-nvcc nvidia-cuda-cccl` installs it, or NVCC may name it")
    })?;
    if env::var_os(RUNNING).is_some_and(|running| running == nvcc) {
        return Err(Failure::invalid(format_args!("{} runs `ptxaot nvcc` again", shown(&nvcc)))
            .note("in that script, set NVCC to NVIDIA's compiler"));
    }
    architectures::keep_ptx(&mut arguments);
    let compiler = take_option(&mut arguments, ["-ccbin", "--compiler-bindir"]).pop();
    let stand_in = stand_in_for(compiler.or_else(|| env::var_os("NVCC_CCBIN")).map(PathBuf::from))?;
    let error = Command::new(&nvcc).arg("-ccbin").arg(stand_in).args(arguments).env(RUNNING, &nvcc).exec();
    Err(cannot_run(nvcc.as_ref(), error))
}

/// The nvcc that the environment names, or that is on the path.
pub fn named() -> Option<PathBuf> {
    // `make NVCC="ptxaot nvcc"` hands that on in the environment.
    let is_this = |value: &OsString| value.to_string_lossy().split(' ').skip(1).any(|word| word == "nvcc");
    let mut values = ["NVCC", "CUDACXX"].into_iter().filter_map(env::var_os);
    if let Some(value) = values.find(|value| !value.is_empty() && !is_this(value)) {
        return Some(value.into());
    }
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).chain(["/usr/local/cuda".into()]);
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(toolkits.map(|toolkit| Path::new(&toolkit).join("bin")));
    folders.map(|folder| folder.join("nvcc")).find(|file| file.is_file())
}

/// Where pip installed this command too, its environment need not be active.
fn from_pip() -> Option<PathBuf> {
    let beside = env::current_exe().ok().map(|command| command.with_file_name("python3"));
    beside.into_iter().chain(["python3".into()]).find_map(|python| {
        let places = Command::new(python).args(["-c", ASK_PYTHON]).output().ok()?.stdout;
        places
            .split(|&byte| byte == b'\n')
            .map(|line| PathBuf::from(OsStr::from_bytes(line)))
            .find(|it| it.is_file())
    })
}

/// What to give `-ccbin` in place of `compiler`, which is a program or a folder.
fn stand_in_for(compiler: Option<PathBuf>) -> Result<PathBuf> {
    let (folder, name) = match &compiler {
        None => (Path::new(""), ""),
        Some(folder) if folder.is_dir() => (&**folder, ""),
        Some(file) => {
            (file.parent().unwrap_or(file), config::text(file.file_name().unwrap_or_default().as_ref())?)
        }
    };
    let script = format!(
        "#!/bin/sh\nexec {} link $PTXAOT_FLAGS -- {}\"${{0##*/}}\" \"$@\"\n",
        config::escaped(&config::command_path()?)?,
        config::escaped(&folder.join(""))?,
    );
    // For a link, nvcc may take the C++ compiler beside the one that it is given.
    let sibling = name.replace("gcc", "g++").replace("clang", "clang++");
    let names = ["gcc", "g++", name, &sibling].into_iter().filter(|name| !name.is_empty());
    let scripts = Vec::from_iter(names.map(|name| (name, script.as_bytes())));
    let folder = cache::unpack_programs("host-compiler", &scripts)?;
    Ok(if name.is_empty() { folder } else { folder.join(name) })
}

/// Removes each use of an option, as `NAME VALUE` or `NAME=VALUE`, and returns the values.
pub fn take_option(arguments: &mut Vec<OsString>, names: [&str; 2]) -> Vec<OsString> {
    let mut values = Vec::new();
    let mut rest = std::mem::take(arguments).into_iter();
    while let Some(argument) = rest.next() {
        let text = argument.to_str().unwrap_or_default();
        if names.contains(&text)
            && let Some(value) = rest.next()
        {
            values.push(value);
        } else if let Some((_, value)) = text.split_once('=').filter(|(name, _)| names.contains(name)) {
            values.push(value.into());
        } else {
            // What is passed on to another tool may look like an option.
            let is_passed_on = !text.contains('=') && (text.starts_with("-X") || text.ends_with("-options"));
            arguments.push(argument);
            if is_passed_on {
                arguments.extend(rest.next());
            }
        }
    }
    values
}
