//! Loads images with the compiler. A small one is checked at once. A large one is only outlined, and each kernel is
//! checked when it is asked for. Either way a kernel is compiled when it is first launched, for that launch's block.

use crate::cache::DiskCache;
use crate::sanitizer::Sanitizing;
use crate::{embedded_ptx, expect, residence, unpacked};
use ptxaot_compiler::{
    self as compiler, Dim3, Engine, ErrorCode, ErrorKind, Input, LaunchOptions, Options, Outline,
};
use ptxaot_cuda_core::code::image::Part;
use ptxaot_cuda_core::code::{Entry, Instance, Loader, Program, Referent, Runnable, Summary, Variable};
use ptxaot_cuda_core::environment::Settings;
use ptxaot_cuda_core::error::{Error, Result};
use ptxaot_cuda_core::status::Status;
use ptxaot_cuda_core::{Observer, capability};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

pub struct Compiler {
    loader: compiler::Loader,
    sanitizing: Option<Sanitizing>,
    cache: Option<Arc<DiskCache>>,
}

impl Compiler {
    pub fn start(settings: &Settings) -> std::result::Result<Box<dyn Loader>, String> {
        if settings.capability.is_none()
            && let Some(target) = embedded_ptx::oldest_target()
        {
            capability::raise_to(target);
        }
        let options = Options::new().cpu("native").debug_info(settings.debug_info);
        let mut loader = compiler::Loader::new(Engine::Native, &options).specialize(true);
        let cache = DiskCache::for_user(settings.cache_bytes).map(Arc::new);
        let sanitizing = settings.sanitize.as_ref().map(Sanitizing::new).transpose()?;
        if let Some(cache) = &cache {
            loader = loader.cache(cache.clone());
        }
        if let Some(Sanitizing { sanitizer, .. }) = &sanitizing {
            loader = loader.sanitizer(sanitizer);
        }
        Ok(Box::new(Self { loader, sanitizing, cache }))
    }
}

impl Loader for Compiler {
    fn load(&self, parts: &[Part]) -> Result<Box<dyn Program>> {
        let mut sources = Vec::from_iter(parts.iter().map(|part| (part.name.as_str(), &*part.bytes)));
        if parts.iter().any(needs_grid_sync) {
            sources.push(("<grid_sync>", include_bytes!("grid_sync.ptx")));
        }
        let target = expect::capability_for(parts).target();
        let ptx = match unpacked::outline(
            &sources,
            parts.iter().all(Part::is_binary),
            target,
            self.cache.as_deref(),
        ) {
            Some(outline) => Ptx::Outlined { outline, checked: Mutex::default() },
            None => Ptx::Checked(check(&sources, target, parts)?.into()),
        };
        parts.iter().for_each(|part| residence::release(&part.bytes));
        Ok(Box::new(Source {
            ptx: ptx.into(),
            loader: self.loader.clone(),
            sanitizing: self.sanitizing.clone(),
        }))
    }

    fn observer(&self) -> Option<Box<dyn Observer>> {
        Some(Box::new(self.sanitizing.clone()?))
    }
}

fn check(sources: &[(&str, &[u8])], target: u32, parts: &[Part]) -> Result<compiler::Program> {
    let input = sources.iter().fold(Input::new(), |input, &(name, bytes)| input.source(name, bytes));
    let input = input.skip_unsupported(true).prefer_target(target);
    input.check().map_err(|error| match input.text() {
        Ok(text) if text.contains(".version") => compile_error(&error),
        Err(_) if parts.iter().any(Part::is_binary) => {
            Status::NO_BINARY_FOR_GPU.reporting(no_ptx(&error, parts))
        }
        _ => Status::INVALID_IMAGE.reporting(error),
    })
}

/// The compiler's advice is for whoever runs nvcc, which the user of a library may not be.
fn no_ptx(error: &compiler::Error, parts: &[Part]) -> String {
    let report = error.to_string();
    match parts.iter().find(|part| part.name.contains(".so")) {
        Some(library) if report.contains("has no PTX") => format!(
            "error: {} has kernels with no PTX, only GPU machine code\n\
             help: use a build of the library that keeps its PTX, as nvcc does with `-gencode arch=compute_80,code=compute_80`",
            library.name
        ),
        _ => report,
    }
}

fn needs_grid_sync(part: &Part) -> bool {
    // How the name of each of its functions starts.
    const PREFIX: &[u8] = b"cudaCG";
    const MEMBER: &[u8] = b"cuda_device_runtime.o";
    let has = |magic: &[u8], text| {
        part.bytes.starts_with(magic) && memchr::memmem::find(&part.bytes, text).is_some()
    };
    has(&object::elf::ELFMAG, PREFIX) || has(&object::archive::MAGIC, MEMBER)
}

fn compile_error(error: &compiler::Error) -> Error {
    let status = match error.kind() {
        ErrorKind::Unsupported => Status::NOT_SUPPORTED,
        _ if error.code() == Some(ErrorCode::OutOfMemory) => Status::OUT_OF_MEMORY,
        _ => Status::INVALID_PTX,
    };
    status.reporting(error)
}

fn unsupported(kernel: compiler::Skipped) -> Error {
    Status::NOT_SUPPORTED.reporting(format_args!(
        "{}\nnote: the kernel `{}` needs this",
        kernel.error(),
        kernel.name()
    ))
}

enum Ptx {
    Checked(Arc<compiler::Program>),
    Outlined {
        outline: Outline,
        /// By the name of the kernel that each was made for.
        checked: Mutex<HashMap<String, Arc<compiler::Program>>>,
    },
}

impl Ptx {
    /// The program that has all the variables.
    fn base(&self) -> &compiler::Program {
        match self {
            Self::Checked(program) => program,
            Self::Outlined { outline, .. } => outline.variables(),
        }
    }

    fn program_with(&self, kernel: &str) -> Result<Arc<compiler::Program>> {
        let (outline, checked) = match self {
            Self::Checked(program) => return Ok(program.clone()),
            Self::Outlined { outline, checked } => (outline, checked),
        };
        let checked = || checked.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = checked().get(kernel) {
            return Ok(program.clone());
        }
        let program = outline.program_with(kernel).map_err(|error| compile_error(&error))?;
        if let Some(skipped) = program.skipped().find(|skipped| skipped.name() == kernel) {
            return Err(unsupported(skipped));
        }
        checked().insert(kernel.to_owned(), program.clone());
        Ok(program)
    }
}

#[derive(Clone)]
struct Source {
    ptx: Arc<Ptx>,
    loader: compiler::Loader,
    sanitizing: Option<Sanitizing>,
}

impl Program for Source {
    fn summary(&self) -> Summary {
        let base = self.ptx.base();
        let (kernels, target) = match &*self.ptx {
            Ptx::Checked(_) => {
                let target = base.kernels().map(|kernel| kernel.architecture()).max().unwrap_or(0);
                (base.kernels().map(|kernel| kernel.name()).collect(), target)
            }
            Ptx::Outlined { outline, .. } => (outline.kernels(), outline.architecture()),
        };
        Summary {
            kernels: kernels.into_iter().map(str::to_owned).collect(),
            left_out: base
                .skipped()
                .map(|skipped| (skipped.name().to_owned(), unsupported(skipped)))
                .collect(),
            target,
            constants: base.globals().filter(|global| global.is_constant()).map(|global| global.size()).sum(),
            warnings: base.warnings().to_owned(),
        }
    }

    fn entry(&self, name: &str) -> Result<Entry> {
        let program = self.ptx.program_with(name)?;
        let kernel = program.kernels().find(|kernel| kernel.name() == name).ok_or(Status::NOT_FOUND)?;
        Ok(Entry {
            params: kernel.params().map(|(_, param)| param).collect(),
            static_shared: kernel.static_shared(),
            local_size: kernel.local_size(),
            required_block: kernel.required_block(),
            max_threads: kernel.max_threads(),
            target: kernel.architecture(),
            cluster: kernel.cluster_demands(),
        })
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>> {
        let base = self.loader.load(self.ptx.base()).map_err(|error| compile_error(&error))?;
        Ok(Box::new(Loaded { source: self.clone(), base: base.into(), parts: Mutex::default() }))
    }
}

struct Loaded {
    source: Source,
    base: Arc<compiler::Instance>,
    /// Kernels that have one program must have one instance, in which functions have their addresses.
    parts: Mutex<Vec<(Arc<compiler::Program>, Arc<compiler::Instance>)>>,
}

impl Loaded {
    fn instance_with(&self, kernel: &str) -> Result<Arc<compiler::Instance>> {
        if let Ptx::Checked(_) = *self.source.ptx {
            return Ok(self.base.clone());
        }
        let program = self.source.ptx.program_with(kernel)?;
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, instance)) = parts.iter().find(|(known, _)| Arc::ptr_eq(known, &program)) {
            return Ok(instance.clone());
        }
        let instance =
            self.source.loader.load_part(&program, &self.base).map_err(|error| compile_error(&error))?;
        Ok(parts.push_mut((program, instance.into())).1.clone())
    }
}

impl Instance for Loaded {
    fn variables(&self) -> Vec<Variable> {
        let variable = |global: compiler::Global| {
            let start = self.base.global(global.name()).expect("the program lists it").cast::<u8>() as usize;
            Variable {
                name: global.name().to_owned(),
                bytes: start..start + global.size(),
                is_managed: global.is_managed(),
                referent: match global {
                    _ if global.is_texture_reference() => Some(Referent::Texture),
                    _ if global.is_surface_reference() => Some(Referent::Surface),
                    _ => None,
                },
            }
        };
        self.source.ptx.base().globals().map(variable).collect()
    }

    fn runnable(&self, kernel: &str) -> Result<Arc<dyn Runnable>> {
        Ok(Arc::new(Compiled {
            instance: self.instance_with(kernel)?,
            name: kernel.to_owned(),
            sanitizing: self.source.sanitizing.clone(),
        }))
    }
}

struct Compiled {
    instance: Arc<compiler::Instance>,
    name: String,
    sanitizing: Option<Sanitizing>,
}

impl Runnable for Compiled {
    fn prepare(&self, block: Option<Dim3>) -> Result {
        let outcome = match block {
            Some(block) => self.instance.prepare_for(&self.name, block),
            None => self.instance.prepare(&self.name),
        };
        outcome.map_err(|error| compile_error(&error))
    }

    unsafe fn run(
        &self,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> std::result::Result<(), ptxaot_runtime::Error> {
        // SAFETY: the caller's promise.
        unsafe { self.instance.launch(&self.name, options, args) }.map_err(launch_error)
    }

    unsafe fn run_task(
        &self,
        task: u64,
        options: &LaunchOptions,
        args: &[&[u8]],
    ) -> std::result::Result<(), ptxaot_runtime::Error> {
        // SAFETY: the caller's promise. The sanitizer is told of each release before it happens.
        let is_clean = unsafe { self.instance.launch_task(task, &self.name, options, args) };
        self.sanitizing.iter().for_each(Sanitizing::report);
        if !is_clean.map_err(launch_error)? && self.sanitizing.as_ref().is_some_and(|it| it.fails_fast) {
            let message = "a kernel has a finding, so all work in its context ends";
            return Err(ptxaot_runtime::Error::new(ErrorCode::BadAccess, message));
        }
        Ok(())
    }
}

fn launch_error(error: compiler::Error) -> ptxaot_runtime::Error {
    let (code, report) = (error.code().unwrap_or(ErrorCode::Internal), error.to_string());
    ptxaot_runtime::Error::new(code, report.strip_prefix("error: ").unwrap_or(&report))
}
