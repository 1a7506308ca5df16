//! Runs a function, and turns what went wrong into CUDA's errors.

use crate::context::{Context, STACK_LIMIT};
use crate::device::DEFAULT_SHARED;
use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::function::{Attributes, Function};
use crate::log::{self, Level};
use crate::status::Status;
use ptxaot_compiler::{self as compiler, ErrorCode, ErrorKind, LaunchOptions};
use ptxaot_runtime::abi::cluster;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;

/// The most blocks in a cluster, unless the program opts in to more.
const PORTABLE_CLUSTER: u32 = 8;

pub struct Launch {
    pub options: LaunchOptions,
    /// These two override the function's attributes.
    pub non_portable_cluster: Option<bool>,
    pub non_portable_shared: Option<bool>,
}

impl Launch {
    pub fn new(options: LaunchOptions) -> Self {
        Self { options, non_portable_cluster: None, non_portable_shared: None }
    }

    /// The most blocks that a cluster may have.
    pub fn max_cluster(&self, attributes: &Attributes) -> u32 {
        let is_opted_in =
            self.non_portable_cluster.unwrap_or_else(|| attributes.allows_non_portable_clusters());
        if is_opted_in { cluster::MAX_BLOCKS } else { PORTABLE_CLUSTER }
    }

    /// Checks the limits that the device and the attributes add to the runtime's.
    pub fn resolve(self, driver: &Driver, function: &Function) -> Result<LaunchOptions> {
        let (device, entry) = (&driver.device, function.entry());
        let attributes = function.attributes(device);
        let max_blocks = self.max_cluster(&attributes);
        let Self { mut options, non_portable_shared, .. } = self;
        let refuse = |status: Status, why: &dyn Display| {
            Err(status.reporting(format_args!("error: cannot launch kernel `{}`: {why}", entry.name)))
        };

        let max_shared = match non_portable_shared {
            None => attributes.max_dynamic_shared(),
            Some(false) => DEFAULT_SHARED.saturating_sub(entry.static_shared),
            Some(true) => device.max_shared().saturating_sub(entry.static_shared),
        };
        if options.dynamic_shared > max_shared {
            let why = format_args!(
                "{} bytes of dynamic shared memory are past its MAX_DYNAMIC_SHARED_SIZE_BYTES, {max_shared}",
                options.dynamic_shared
            );
            return refuse(Status::INVALID_VALUE, &why);
        }

        options.cluster = options.cluster.or(attributes.cluster());
        if let Some(shape) = options.cluster.filter(|shape| shape.volume() > max_blocks.into()) {
            let why = format_args!("the cluster {shape} is past the limit of {max_blocks} blocks");
            return refuse(Status::INVALID_CLUSTER_SIZE, &why);
        }
        if let Err(why) = ptxaot_runtime::engine::cluster_shape(&entry.cluster, &options) {
            return refuse(Status::INVALID_CLUSTER_SIZE, &why);
        }
        Ok(options)
    }
}

impl Driver {
    /// As on a GPU, the failure of a kernel that started is the result of every later call in its context.
    ///
    /// # Safety
    ///
    /// The kernel reaches only memory that it may use.
    pub unsafe fn launch(
        &self,
        context: &Context,
        function: &Function,
        launch: Launch,
        args: &[&[u8]],
    ) -> Result {
        if function.module.context.handle != context.handle {
            return Err(Status::INVALID_HANDLE.because("the function belongs to another context"));
        }
        let options = launch.resolve(self, function)?.stack_size(context.state().limits[STACK_LIMIT]);
        function.compile()?;
        let (instance, name) = (&function.module.instance, &function.entry().name);
        // SAFETY: the caller's promise. The sanitizer is told of each release before it happens.
        match unsafe { instance.launch(name, &options, args) } {
            Ok(()) => Ok(()),
            Err(error) if error.kind() == ErrorKind::KernelFailed => self.fail(context, &error),
            Err(error) => Err(refusal(&error, &options)),
        }
    }

    fn fail(&self, context: &Context, error: &compiler::Error) -> Result {
        let status = *context.state().failure.get_or_insert(failure(error));
        log::write(Level::Always, error);
        if let Some(path) = &self.settings.findings {
            let report = format!("{error}\n");
            let written = File::options().append(true).create(true).open(path);
            if let Err(why) = written.and_then(|mut file| file.write_all(report.as_bytes())) {
                log::write(Level::Always, format_args!("cannot write {}: {why}", path.display()));
            }
        }
        if self.settings.launch_blocking { Err(status.into()) } else { Ok(()) }
    }
}

fn refusal(error: &compiler::Error, options: &LaunchOptions) -> Error {
    let too_many_blocks = options.grid.volume() > ptxaot_runtime::engine::MAX_COOPERATIVE_BLOCKS;
    let status = match error.code() {
        Some(ErrorCode::OutOfMemory) => Status::OUT_OF_MEMORY,
        _ if error.kind() == ErrorKind::Unsupported => Status::NOT_SUPPORTED,
        _ if options.cooperative && too_many_blocks => Status::COOPERATIVE_LAUNCH_TOO_LARGE,
        _ => Status::INVALID_VALUE,
    };
    status.reporting(error)
}

fn failure(error: &compiler::Error) -> Status {
    match error.code() {
        Some(ErrorCode::Assert) => Status::ASSERT,
        Some(ErrorCode::BadAccess) => Status::ILLEGAL_ADDRESS,
        Some(ErrorCode::StackOverflow) => Status::HARDWARE_STACK_ERROR,
        Some(ErrorCode::BadTarget) => Status::INVALID_PC,
        Some(ErrorCode::InvalidOperation) => Status::ILLEGAL_INSTRUCTION,
        _ => Status::LAUNCH_FAILED,
    }
}
