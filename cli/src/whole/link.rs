//! `ptxaot link`: runs a link so that its output has the static runtime, and its kernels compiled for the CPU.
//!
//! It links twice. The first output shows exactly which objects and members the linker takes, so nothing here needs
//! to know how a linker finds them.

use super::bundle::ADD_UNITS;
use super::{response, runtime, units};
use crate::commands::Link;
use crate::exec::child;
use crate::failure::{Failure, Result};
use crate::files;
use crate::terminal::shown;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs};

/// With any of these a compiler makes no program and no shared library.
const NOT_LINKING: [&str; 9] =
    ["-c", "-E", "-S", "-M", "-MM", "-r", "-fsyntax-only", "-dlink", "--device-link"];
/// What a link may take: objects, libraries and sources.
const INPUT_EXTENSIONS: [&str; 10] = ["o", "obj", "a", "lo", "c", "cc", "cpp", "cxx", "C", "s"];

/// Unless there is a failure to report, this ends the process as the command ended.
pub fn link(link: Link) -> Result<()> {
    let (program, arguments) = link.command.split_first().expect("the command is required");
    if !is_link(&Vec::from_iter(arguments.iter().flat_map(response::expand))) {
        return Err(cannot_run(program, Command::new(program).args(arguments).exec()));
    }
    let scratch = tempfile::tempdir().map_err(|error| Failure::writing(&env::temp_dir(), error))?;
    let status = link_twice(&link, scratch.path())?;
    drop(scratch);
    child::end_like(status)
}

fn link_twice(link: &Link, scratch: &Path) -> Result<ExitStatus> {
    let (program, arguments) = link.command.split_first().expect("the command is required");
    let target = foreign_target(program)?;
    let (library, stand_ins) = (runtime::library(target.as_deref())?, runtime::stand_ins()?);
    let (cublas, last_resort) = (runtime::cublas(target.as_deref())?, runtime::last_resort()?);
    let arguments = Vec::from_iter(arguments.iter().flat_map(expand_if_changed));
    let (output, arguments) = without_output(&arguments);
    // The runtime comes first, so that no other library gets to define its functions.
    let command = |first: &OsStr, output: &Path| {
        let mut command = Command::new(program);
        command.arg(first).arg(&library).arg("-L").arg(&stand_ins);
        command.args(arguments.iter().filter(|argument| !runtime::replaces(Path::new(argument))));
        command.args(cublas.iter().flat_map(|cublas| ["-Xlinker".as_ref(), cublas.as_os_str()]));
        command.arg("-L").arg(&last_resort).args(runtime::LINKER_FLAGS).arg("-o").arg(output);
        command
    };

    let draft = scratch.join("draft");
    let mut first = command(format!("-Wl,--undefined={ADD_UNITS}").as_ref(), &draft);
    let outcome = first.output().map_err(|error| cannot_run(program, error))?;
    if !outcome.status.success() {
        let lacks_cublas = String::from_utf8_lossy(&outcome.stderr).contains("cublas");
        // There is nowhere left to report a failure to report.
        let _ = io::stderr().write_all(&[outcome.stdout, outcome.stderr].concat());
        if let Some(target) = target.filter(|_| lacks_cublas) {
            return Err(Failure::invalid(format_args!("there is no cuBLAS for `{target}`"))
                .note("ptxaot links its cuBLAS only into programs for the system that it runs on"));
        }
        return Ok(outcome.status);
    }

    let linked = fs::read(&draft).map_err(|error| Failure::reading(&draft, error))?;
    let options = target.iter().fold(link.tuning.options(), ptxaot_compiler::Options::target);
    let kernels = scratch.join("kernels.o");
    files::write(&kernels, &units::compile(&[(&shown(&output), &linked)], &options, link.skip_unsupported)?)?;
    child::run(command(kernels.as_ref(), &output)).map_err(|error| cannot_run(program, error))
}

/// A response file may be too long for a command line, so it stays unless something must be taken out of it.
fn expand_if_changed(argument: &OsString) -> Vec<OsString> {
    let words = response::expand(argument);
    let is_changed = words.iter().any(|word| names_output(word) || runtime::replaces(Path::new(word)));
    if is_changed { words } else { vec![argument.clone()] }
}

fn names_output(argument: &OsString) -> bool {
    argument.as_encoded_bytes().starts_with(b"-o")
}

/// Anything else is a compile, an archiver's command or a question such as `--version`.
fn is_link(arguments: &[OsString]) -> bool {
    let is_input = |argument: &OsString| {
        Path::new(argument).extension().is_some_and(|kind| INPUT_EXTENSIONS.iter().any(|it| kind == *it))
    };
    // An archiver's first argument is its letters, as in `ar qc`, and `ranlib` has only the archive.
    let is_archive = |argument: &OsString| Path::new(argument).extension().is_some_and(|kind| kind == "a");
    let is_archiving = match arguments {
        [archive] => is_archive(archive),
        [letters, archive, ..] => {
            letters.as_encoded_bytes().iter().all(u8::is_ascii_alphabetic) && is_archive(archive)
        }
        [] => false,
    };
    // The linker has options of the same names.
    let stops_early = arguments.iter().enumerate().any(|(at, argument)| {
        NOT_LINKING.iter().any(|flag| argument == flag) && (at == 0 || arguments[at - 1] != "-Xlinker")
    });
    !stops_early
        && !is_archiving
        && arguments.iter().any(|argument| names_output(argument) || is_input(argument))
}

/// The output, and the other arguments.
fn without_output(arguments: &[OsString]) -> (PathBuf, Vec<&OsString>) {
    let (mut output, mut others) = (PathBuf::from("a.out"), Vec::new());
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("-Xlinker") => others.extend([argument].into_iter().chain(arguments.next())),
            Some("-o") if let Some(path) = arguments.next() => output = path.into(),
            Some(text) if let Some(path) = text.strip_prefix("-o").filter(|path| !path.is_empty()) => {
                output = path.into();
            }
            _ => others.push(argument),
        }
    }
    (output, others)
}

/// The system that a cross compiler is for.
fn foreign_target(compiler: &OsStr) -> Result<Option<String>> {
    let answer = Command::new(compiler).arg("-dumpmachine").stderr(Stdio::null()).output();
    let answer = answer.map_err(|error| cannot_run(compiler, error))?.stdout;
    let answer = String::from_utf8_lossy(&answer);
    let cpu = answer.split_once('-').map(|(cpu, _)| cpu).filter(|&cpu| cpu != env::consts::ARCH);
    Ok(cpu.map(|cpu| format!("{cpu}-unknown-linux-gnu")))
}

pub fn cannot_run(program: &OsStr, error: io::Error) -> Failure {
    Failure::invalid(format_args!("cannot run {}: {error}", shown(Path::new(program))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn only_a_link_is_changed() {
        for line in
            ["a.o", "main.cpp -lk", "@objects.rsp -o app", "a.o libk.a -o app", "-shared a.o -olib.so"]
        {
            assert!(is_link(&words(line)), "{line}");
        }
        for line in
            ["-c a.cpp -o a.o", "--version", "-r a.o -o b.o", "qc libk.a a.o", "libk.a", "-dlink a.o -o d.o"]
        {
            assert!(!is_link(&words(line)), "{line}");
        }
    }

    #[test]
    fn the_output_is_found_in_either_form() {
        for (line, output) in [("a.o", "a.out"), ("-o app a.o", "app"), ("a.o -oapp", "app")] {
            let arguments = words(line);
            assert_eq!(without_output(&arguments), (output.into(), vec![&"a.o".into()]));
        }
    }
}
