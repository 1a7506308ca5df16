//! Where the kernels of a test run: in this process, or as an object in a [remote](super::remote) host.

use super::buffer::Buffer;
use super::remote::{self, Remote};
use ptxaot_compiler::{Check, Engine, Instance, LaunchOptions, Loader, Options, Policy, Program, Sanitizer};
use std::fmt;

pub enum Device {
    Local(Instance),
    Remote(Remote),
}

pub struct Failure {
    /// The name of an `ErrorCode`, in capitals and with no underscores.
    pub code: String,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl Device {
    /// Native code is remote if the environment names a host.
    pub fn load(program: &Program, engine: Engine, options: &Options) -> Result<Self, String> {
        if engine == Engine::Native && remote::is_wanted() {
            return Remote::start(program, options).map(Self::Remote).map_err(|error| error.to_string());
        }
        program.load(engine, options).map(Self::Local).map_err(|error| error.to_string())
    }

    /// Native code for each launch's own block. A remote host has only objects, which are for any.
    #[allow(dead_code, reason = "not every test specializes")]
    pub fn specialized(program: &Program, options: &Options) -> Result<Self, String> {
        if remote::is_wanted() {
            return Self::load(program, Engine::Native, options);
        }
        let loader = Loader::new(Engine::Native, options).specialize(true);
        loader.load(program).map(Self::Local).map_err(|error| error.to_string())
    }

    #[allow(dead_code, reason = "not every test runs under the sanitizer")]
    pub fn sanitized(program: &Program, seed: u64) -> Result<Self, String> {
        let instance = program.load(Engine::Sanitizer, &Options::new()).map_err(|error| error.to_string())?;
        instance.sanitizer().unwrap().set_seed(seed);
        Ok(Self::Local(instance))
    }

    /// Under the sanitizer's checks in compiled code.
    #[allow(dead_code, reason = "as above")]
    pub fn guarded(program: &Program) -> Result<Self, String> {
        let sanitizer = Sanitizer::with_policy(Policy::default().checks(Check::Memory));
        let loader = Loader::new(Engine::Sanitizer, &Options::new()).sanitizer(&sanitizer);
        loader.load(program).map(Self::Local).map_err(|error| error.to_string())
    }

    /// Where kernels find a buffer.
    pub fn address(&mut self, buffer: &mut Buffer) -> u64 {
        match self {
            Self::Local(_) => buffer.address(),
            Self::Remote(remote) => remote.address(buffer),
        }
    }

    /// Afterwards `buffers` hold what the kernel left in them.
    ///
    /// # Safety
    ///
    /// The kernel stays within these buffers.
    pub unsafe fn launch<'a>(
        &mut self,
        kernel: &str,
        options: &LaunchOptions,
        args: &[&[u8]],
        buffers: impl IntoIterator<Item = &'a mut Buffer>,
    ) -> Result<(), Failure> {
        match self {
            Self::Local(instance) => {
                if let Some(sanitizer) = instance.sanitizer() {
                    for buffer in buffers {
                        let start = buffer.address() as usize;
                        sanitizer.allocated("of the test", start..start + buffer.contents().len());
                    }
                }
                // SAFETY: the caller's promise.
                let outcome = unsafe { instance.launch(kernel, options, args) };
                outcome.map_err(|error| Failure {
                    code: error.code().map(|code| format!("{code:?}").to_uppercase()).unwrap_or_default(),
                    message: error.to_string(),
                })
            }
            Self::Remote(remote) => {
                let (name, message) = remote.launch(kernel, options, args);
                for buffer in buffers {
                    remote.refresh(buffer);
                }
                let code = name.strip_prefix("PTXAOT_ERROR_").map(|code| code.replace('_', ""));
                code.map_or(Ok(()), |code| Err(Failure { code, message }))
            }
        }
    }

    #[allow(dead_code, reason = "not every test has variables")]
    pub fn global(&mut self, name: &str) -> Result<Vec<u8>, String> {
        match self {
            Self::Local(instance) => {
                let variable = instance.global(name).map_err(|error| error.to_string())?;
                // SAFETY: the instance lives, and no kernel is running.
                Ok(unsafe { &*variable }.to_vec())
            }
            Self::Remote(remote) => remote.global(name).ok_or(format!("there is no variable `{name}`")),
        }
    }
}
