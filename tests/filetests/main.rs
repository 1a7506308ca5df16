//! Runs every file under `tests/ptx` on every engine. `tests/ptx/README.md` describes the format.

#[path = "../support/buffer.rs"]
mod buffer;
mod script;
mod values;

use buffer::Buffer;
use libtest_mimic::{Arguments, Failed, Trial};
use ptxaot_compiler::{Engine, Error, Input, Instance, Options};
use script::{Argument, Directive};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};
use values::Element;

#[derive(Clone)]
enum Mode {
    Run(Engine, Options),
    Compile(Options),
}

fn modes() -> Vec<(&'static str, Mode)> {
    let mut modes = vec![
        ("interp", Mode::Run(Engine::Interpreter, Options::new())),
        ("native", Mode::Run(Engine::Native, Options::new())),
        ("one-lane", Mode::Run(Engine::Native, Options::new().max_lanes(1))),
        ("aarch64", Mode::Compile(Options::new().target("aarch64-unknown-linux-gnu"))),
    ];
    if cfg!(target_arch = "x86_64") {
        modes.push(("v2", Mode::Run(Engine::Native, Options::new().cpu("x86-64-v2"))));
    }
    modes
}

fn main() -> io::Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ptx");
    let mut trials = Vec::new();
    for path in ptx_files(&root)? {
        let name = path.strip_prefix(&root).expect("it was found there").with_extension("");
        for (label, mode) in modes() {
            let path = path.clone();
            trials.push(Trial::test(format!("{}::{label}", name.display()), move || test(&path, &mode)));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn ptx_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(ptx_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "ptx") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn test(path: &Path, mode: &Mode) -> Result<(), Failed> {
    let text = fs::read_to_string(path)?;
    let at = |(line, message): (usize, String)| format!("{}:{line}: {message}", path.display());
    let script = script::parse(&text).map_err(at)?;
    let program = Input::new().source(path.display().to_string(), text).check()?;
    match mode {
        Mode::Compile(options) => drop(program.object("test", options)?),
        Mode::Run(engine, options) => {
            let mut run = Run { instance: program.load(*engine, options)?, buffers: HashMap::new() };
            for (line, directive) in script {
                run.perform(directive).map_err(|message| at((line, message)))?;
            }
        }
    }
    Ok(())
}

struct Run {
    instance: Instance,
    buffers: HashMap<String, (Element, Buffer)>,
}

impl Run {
    fn perform(&mut self, directive: Directive) -> Result<(), String> {
        match directive {
            Directive::Buffer { name, element, bytes } => {
                self.buffers.insert(name, (element, Buffer::new(&bytes)));
                Ok(())
            }
            Directive::Launch { kernel, options, args, failure } => {
                let args = args.into_iter().map(|arg| self.bytes_of(arg)).collect::<Result<Vec<_>, _>>()?;
                let args: Vec<_> = args.iter().map(Vec::as_slice).collect();
                // SAFETY: a test's kernel stays within the buffers that the test gives it.
                let outcome = unsafe { self.instance.launch(&kernel, &options, &args) };
                if let Some((name, _)) = self.buffers.iter().find(|(_, (_, buffer))| !buffer.is_intact()) {
                    return Err(format!("the kernel stored outside `{name}`"));
                }
                check_outcome(outcome, failure)
            }
            Directive::Expect { name, element, values } => {
                let (element, bytes) = match (self.buffers.get(&name), element) {
                    (Some((own, buffer)), _) => (element.unwrap_or(*own), buffer.contents()),
                    (None, Some(element)) => {
                        let variable = self.instance.global(&name).map_err(|error| error.to_string())?;
                        // SAFETY: the instance lives, and no kernel is running.
                        (element, unsafe { &*variable })
                    }
                    (None, None) => {
                        return Err(format!("`{name}` is no buffer, and a variable needs a type"));
                    }
                };
                element.compare(&name, bytes, &element.parse(&values)?)
            }
        }
    }

    fn bytes_of(&mut self, argument: Argument) -> Result<Vec<u8>, String> {
        match argument {
            Argument::Bytes(bytes) => Ok(bytes),
            Argument::Buffer(name) => {
                let (_, buffer) =
                    self.buffers.get_mut(&name).ok_or(format!("there is no buffer `{name}`"))?;
                Ok(buffer.address().to_le_bytes().into())
            }
        }
    }
}

fn check_outcome(outcome: Result<(), Error>, failure: Option<script::Failure>) -> Result<(), String> {
    match (outcome, failure) {
        (Ok(()), None) => Ok(()),
        (Err(error), None) => Err(error.to_string()),
        (Ok(()), Some(failure)) => Err(format!("the launch succeeded, but must fail with {}", failure.code)),
        (Err(error), Some(script::Failure { code, text })) => {
            let actual = error.code().map(|code| format!("{code:?}")).unwrap_or_default();
            let matches = actual == code && error.to_string().contains(&text);
            if matches {
                Ok(())
            } else {
                Err(format!("expected {code} with `{text}`, found {actual}: {error}"))
            }
        }
    }
}
