//! Runs every file under `tests/ptx` on every engine. `tests/ptx/README.md` describes the format.

#[path = "../support/buffer.rs"]
mod buffer;
#[path = "../support/device.rs"]
mod device;
#[path = "../support/remote.rs"]
mod remote;
mod script;
mod texture;
mod values;

use buffer::Buffer;
use device::Device;
use libtest_mimic::{Arguments, Failed, Trial};
use ptxaot_compiler::{Codegen, Engine, Input, Options};
use script::{Argument, Directive};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};
use values::Element;

#[derive(Clone)]
enum Mode {
    Run(Engine, Options),
    Specialize,
    /// With this seed.
    Sanitize(u64),
    /// With the checks of addresses in compiled code.
    Guard,
    Compile(Options),
}

/// The forced widths that only `primitives/` runs at by default, as they take long to compile.
const RARE_MODES: [&str; 6] =
    ["lanes-4", "lanes-16", "lanes-32", "cranelift-8", "cranelift-16", "cranelift-32"];

/// The folders that run as `guarded` by default. The others add little but compile time.
const GUARDED_FOLDERS: [&str; 5] = ["atomics", "calls", "lockstep", "memory", "polling"];

fn modes() -> Vec<(String, Mode)> {
    let native = |options| Mode::Run(Engine::Native, options);
    let is_local_x86 = cfg!(target_arch = "x86_64") && !remote::is_wanted();
    let mut modes = vec![("native".into(), native(Options::new()))];
    for lanes in [1, 4, 8, 16, 32] {
        let options = Options::new().force_lanes(lanes);
        modes.push((format!("lanes-{lanes}"), native(options.clone())));
        // Code for other CPUs is Cranelift's anyway.
        if is_local_x86 {
            modes.push((format!("cranelift-{lanes}"), native(options.codegen(Codegen::Cranelift))));
        }
    }
    if is_local_x86 {
        modes.push(("v2".into(), native(Options::new().cpu("x86-64-v2").force_lanes(4))));
    }
    if !remote::is_wanted() {
        let aarch64 = Options::new().target("aarch64-unknown-linux-gnu").force_lanes(4);
        modes.extend([
            ("aarch64".into(), Mode::Compile(aarch64)),
            ("specialized".into(), Mode::Specialize),
            ("interp".into(), Mode::Run(Engine::Interpreter, Options::new())),
            ("sanitized".into(), Mode::Sanitize(0)),
            ("seeded".into(), Mode::Sanitize(1)),
            ("guarded".into(), Mode::Guard),
        ]);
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
            let is_rare = match mode {
                Mode::Guard => !GUARDED_FOLDERS.iter().any(|folder| name.starts_with(folder)),
                _ => RARE_MODES.contains(&label.as_str()) && !name.starts_with("primitives"),
            };
            let trial = Trial::test(format!("{}::{label}", name.display()), move || test(&path, &mode));
            trials.push(trial.with_ignored_flag(is_rare));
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
    let device = match mode {
        Mode::Compile(options) => return Ok(program.object("test", options).map(drop)?),
        Mode::Run(engine, options) => Device::load(&program, *engine, options)?,
        Mode::Specialize => Device::specialized(&program, &Options::new())?,
        Mode::Sanitize(seed) => Device::sanitized(&program, *seed)?,
        Mode::Guard => Device::guarded(&program)?,
    };
    let mut run = Run { device, buffers: HashMap::new() };
    for (line, directive) in script {
        run.perform(directive).map_err(|message| at((line, message)))?;
    }
    Ok(())
}

struct Run {
    device: Device,
    buffers: HashMap<String, (Element, Buffer)>,
}

impl Run {
    fn perform(&mut self, directive: Directive) -> Result<(), String> {
        match directive {
            Directive::Buffer { name, element, bytes } => {
                self.buffers.insert(name, (element, Buffer::new(&bytes)));
                Ok(())
            }
            Directive::Texture { name, texels, layout, sampler } => {
                let (_, buffer) =
                    self.buffers.get_mut(&texels).ok_or(format!("there is no buffer `{texels}`"))?;
                let descriptor = texture::descriptor(self.device.address(buffer), &layout, &sampler)?;
                self.buffers.insert(name, ("u8".parse()?, Buffer::new(&descriptor)));
                Ok(())
            }
            Directive::Launch { kernel, options, args, failure } => {
                let args = args.into_iter().map(|arg| self.bytes_of(arg)).collect::<Result<Vec<_>, _>>()?;
                let args: Vec<_> = args.iter().map(Vec::as_slice).collect();
                let buffers = self.buffers.values_mut().map(|(_, buffer)| buffer);
                // SAFETY: a test's kernel stays within the buffers that the test gives it.
                let outcome = unsafe { self.device.launch(&kernel, &options, &args, buffers) };
                if let Some((name, _)) = self.buffers.iter().find(|(_, (_, buffer))| !buffer.is_intact()) {
                    return Err(format!("the kernel stored outside `{name}`"));
                }
                check_outcome(outcome, failure)
            }
            Directive::Expect { name, element, values } => {
                let (element, bytes) = match (self.buffers.get(&name), element) {
                    (Some((own, buffer)), _) => (element.unwrap_or(*own), buffer.contents().to_vec()),
                    (None, Some(element)) => (element, self.device.global(&name)?),
                    (None, None) => {
                        return Err(format!("`{name}` is no buffer, and a variable needs a type"));
                    }
                };
                element.compare(&name, &bytes, &element.parse(&values)?)
            }
        }
    }

    fn bytes_of(&mut self, argument: Argument) -> Result<Vec<u8>, String> {
        match argument {
            Argument::Bytes(bytes) => Ok(bytes),
            Argument::Buffer(name) => {
                let (_, buffer) =
                    self.buffers.get_mut(&name).ok_or(format!("there is no buffer `{name}`"))?;
                Ok(self.device.address(buffer).to_le_bytes().into())
            }
        }
    }
}

fn check_outcome(
    outcome: Result<(), device::Failure>,
    failure: Option<script::Failure>,
) -> Result<(), String> {
    match (outcome, failure) {
        (Ok(()), None) => Ok(()),
        (Err(error), None) => Err(error.message),
        (Ok(()), Some(failure)) => Err(format!("the launch succeeded, but must fail with {}", failure.code)),
        (Err(device::Failure { code: actual, message }), Some(script::Failure { code, text })) => {
            let matches = actual == code.to_uppercase() && message.contains(&text);
            if matches {
                Ok(())
            } else {
                Err(format!("expected {code} with `{text}`, found {actual}: {message}"))
            }
        }
    }
}
