//! `ptx_run`, the one function of GPU Ocelot that tinygrad's mock GPU calls.

use super::arguments::{Text, array};
use crate::code::{Code, compile_error};
use crate::driver::{self, Driver};
use crate::error::Result;
use crate::handles::lock;
use crate::image;
use crate::status::Status;
use ptxaot_compiler::{ErrorKind, Instance, LaunchOptions};
use std::collections::VecDeque;
use std::process;
use std::sync::{Arc, Mutex};

/// Callers hand over the PTX with every launch, so this many modules stay loaded.
const KEPT: usize = 256;

struct Loaded {
    source: String,
    code: Code,
    instance: Instance,
}

/// Runs the first kernel of `source`. Each of `args` is a value itself, in the low bytes of a pointer.
///
/// It cannot return an error, so a failure ends the process with the exit status that the command would have.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptx_run(
    source: Text,
    count: u32,
    args: *const [u8; 8],
    block_x: u32,
    block_y: u32,
    block_z: u32,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    shared: u32,
) {
    let options = LaunchOptions::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let options = options.dynamic_shared(shared as usize);
    // SAFETY: the array has that length, and the caller vouches for the kernel.
    let launch = || unsafe { run(&source.get()?, &options, array(args, count as usize)?) };
    let status = super::call("ptx_run", || launch().map_err(|error| error.status.reporting(error.reason)));
    match status {
        Status::SUCCESS => {}
        Status::NOT_SUPPORTED => process::exit(3),
        Status::LAUNCH_FAILED => process::exit(4),
        _ => process::exit(1),
    }
}

/// # Safety
///
/// The kernel reaches only memory that it may use.
unsafe fn run(source: &str, options: &LaunchOptions, args: &[[u8; 8]]) -> Result {
    let refuse = |why: &str| Status::INVALID_VALUE.reporting(format_args!("error: {why}"));
    let driver = driver::initialize()?;
    if driver.settings.sanitize.is_some() {
        return Err(refuse(
            "the sanitizer cannot check `ptx_run`, which is not told of the program's buffers",
        ));
    }
    let loaded = load(driver, source)?;
    let entry = loaded.code.first()?;
    let sizes = entry.params.iter().map(|param| param.size as usize).chain(std::iter::repeat(8));
    let args = Vec::from_iter(args.iter().zip(sizes).map(|(value, size)| &value[..size.min(value.len())]));
    // SAFETY: the caller's promise.
    unsafe { loaded.instance.launch(&entry.name, options, &args) }.map_err(|error| match error.kind() {
        ErrorKind::KernelFailed => Status::LAUNCH_FAILED.reporting(error),
        ErrorKind::LaunchRefused => Status::INVALID_VALUE.reporting(error),
        _ => compile_error(&error),
    })
}

fn load(driver: &Driver, source: &str) -> Result<Arc<Loaded>> {
    /// The most recently used is first.
    static RECENT: Mutex<VecDeque<Arc<Loaded>>> = Mutex::new(VecDeque::new());

    let mut recent = lock(&RECENT);
    let known = recent.iter().position(|loaded| loaded.source == source);
    let loaded = match known.and_then(|index| recent.remove(index)) {
        Some(loaded) => loaded,
        None => {
            let code = Code::for_any_device(&image::parts("<module>", source.as_bytes())?)?;
            let instance = code.instantiate(driver)?;
            Arc::new(Loaded { source: source.to_owned(), code, instance })
        }
    };
    recent.push_front(loaded.clone());
    recent.truncate(KEPT);
    Ok(loaded)
}
