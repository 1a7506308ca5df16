//! `ptxaot run`: one launch, with arrays in `.npy` files.

mod argument;
mod buffers;
mod fault;
mod memory;
mod npy;
mod scalar;

use crate::failure::{Failure, Result};
use crate::files;
use crate::shared::{Tuning, read_input};
use argument::Argument;
use buffers::Buffers;
use ptxaot_compiler::{Dim3, Kernel, LaunchOptions, Program};
use std::ffi::OsString;
use std::path::PathBuf;

/// Launches a kernel once. Standard output carries only what the kernel prints
#[derive(clap::Args)]
#[command(override_usage = "ptxaot run <FILE>... --grid <X[,Y[,Z]]> --block <X[,Y[,Z]]> [OPTIONS] [ARG]...")]
#[command(after_help = DETAILS)]
pub struct Run {
    /// The PTX files to link (- is standard input), then one ARG for each of the kernel's parameters
    #[arg(value_name = "FILE|ARG", required = true)]
    words: Vec<OsString>,
    /// The kernel's PTX (mangled) name, needed where there are several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    grid: Dim3,
    /// The threads in each block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    block: Dim3,
    /// The dynamic shared memory of each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: usize,
    /// The blocks in each cluster, for a kernel whose PTX does not say
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = dimensions)]
    cluster: Option<Dim3>,
    /// Keep every block resident, for a kernel that uses grid.sync()
    #[arg(long)]
    cooperative: bool,
    /// Compiled code, or the reference interpreter
    #[arg(long, default_value = "native")]
    engine: Engine,
    #[command(flatten)]
    tuning: Tuning,
    #[arg(long, hide = true)]
    sanitize: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Native,
    Interp,
}

const DETAILS: &str = "\
ARG is one of:
  u32:5  s64:-1  f32:0.5  a scalar: u8 to u64, s8 to s64, b8 to b64, f16, bf16, f32 or f64
  bytes:0500              the parameter's bytes, in memory order
  in:x.npy                a pointer to the array's data
  inout:y.npy             the same, and the file is rewritten after a successful launch
  out:z.npy:f32:1024      a pointer to zeroed elements, saved after a successful launch
The same file named twice is the same buffer.

Examples:
  ptxaot run saxpy.ptx --grid 4 --block 256 s32:1000 f32:2 in:x.npy inout:y.npy
  ptxaot run image.ptx --kernel draw --grid 8,8 --block 16,16 --engine interp out:pixels.npy:u8:16384";

impl Run {
    pub fn execute(self) -> Result<()> {
        if self.sanitize {
            return Err(Failure::usage(
                "--sanitize is not available: this version has no memory or race checks",
            ));
        }
        let (paths, arguments) = self.split_words()?;
        let program = read_input(&paths, self.kernel.as_slice())?.check()?;
        files::tell(program.warnings());
        let kernel = only_kernel(&program)?;
        check_arguments(kernel, &arguments)?;
        let (buffers, values) = Buffers::bind(&arguments, &paths)?;

        let engine = match self.engine {
            Engine::Native => ptxaot_compiler::Engine::Native,
            Engine::Interp => ptxaot_compiler::Engine::Interpreter,
        };
        let instance = program.load(engine, &self.tuning.options())?;
        let mut options = LaunchOptions::new(self.grid, self.block)
            .dynamic_shared(self.shared)
            .cooperative(self.cooperative);
        options.cluster = self.cluster;
        let values: Vec<&[u8]> = values.iter().map(Vec::as_slice).collect();
        let scene = fault::Scene { kernel: kernel.name().into(), arrays: buffers.extents() };
        // SAFETY: the buffers outlive the launch, and the user trusts the kernel as any program they run.
        fault::watch(scene, || unsafe { instance.launch(kernel.name(), &options, &values) })?;
        buffers.save()
    }

    /// The first word is a file, and so are the others up to the first that is meant as an ARG.
    fn split_words(&self) -> Result<(Vec<PathBuf>, Vec<Argument>)> {
        let is_file = |word: &&OsString| !Argument::is_meant(&word.to_string_lossy());
        let (paths, arguments) = self.words.split_at(1 + self.words[1..].iter().take_while(is_file).count());
        let arguments = arguments.iter().map(|word| {
            let argument = word.to_str().ok_or_else(|| "it is not UTF-8".to_owned()).and_then(str::parse);
            argument.map_err(|why| {
                Failure::usage(format_args!("invalid ARG `{}`: {why}", word.display()))
                    .note("`ptxaot run --help` lists the forms")
            })
        });
        Ok((paths.iter().map(PathBuf::from).collect(), arguments.collect::<Result<_>>()?))
    }
}

fn dimensions(text: &str) -> std::result::Result<Dim3, &'static str> {
    match text.split(',').map(str::parse).collect::<std::result::Result<Vec<u32>, _>>().as_deref() {
        Ok(&[x]) => Ok(Dim3::new(x, 1, 1)),
        Ok(&[x, y]) => Ok(Dim3::new(x, y, 1)),
        Ok(&[x, y, z]) => Ok(Dim3::new(x, y, z)),
        _ => Err("expected one to three numbers with commas between them, such as 16,16"),
    }
}

fn only_kernel(program: &Program) -> Result<Kernel<'_>> {
    match program.kernels().collect::<Vec<_>>()[..] {
        [] => Err(Failure::invalid("the input has no kernel")),
        [kernel] => Ok(kernel),
        ref kernels => {
            let names: String = kernels.iter().map(|kernel| format!("\n  {}", kernel.name())).collect();
            Err(Failure::usage(format_args!("choose one of these kernels with --kernel:{names}")))
        }
    }
}

fn check_arguments(kernel: Kernel, arguments: &[Argument]) -> Result<()> {
    let mut pairs = kernel.params().zip(arguments);
    let fault = if kernel.params().len() != arguments.len() {
        format!("the kernel takes {} argument(s), not {}", kernel.params().len(), arguments.len())
    } else if let Some(((name, param), given)) =
        pairs.find(|((_, param), given)| param.size as usize != given.size())
    {
        format!("the argument for `{name}` must have {} bytes, not {}", param.size, given.size())
    } else {
        return Ok(());
    };
    let params: Vec<_> =
        kernel.params().map(|(name, param)| format!("{name}: {} bytes", param.size)).collect();
    Err(Failure::invalid(fault).note(format_args!(
        "its signature is {}({})",
        kernel.name(),
        params.join(", ")
    )))
}
