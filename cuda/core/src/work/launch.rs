//! Launches: checked when they are asked for, and run later.

use super::fault;
use crate::code::function::{Attributes, Function};
use crate::code::{Entry, Runnable};
use crate::device::context::{Context, STACK_LIMIT};
use crate::device::{DEFAULT_SHARED, Device};
use crate::error::{Result, require};
use crate::log::{self, Level};
use crate::scheduler::Ticket;
use crate::status::Status;
use ptxaot_runtime::abi::cluster;
use ptxaot_runtime::engine::{self, Signature};
use ptxaot_runtime::{ErrorCode, LaunchOptions};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

/// The most blocks in a cluster, unless the program opts in to more.
const PORTABLE_CLUSTER: u32 = 8;

/// `CUlaunchAttributeValue`, a union.
pub type AttributeValue = [u32; 16];

/// What a program asks of a launch.
#[derive(Clone)]
pub struct Request {
    pub options: LaunchOptions,
    /// These two override the function's attributes.
    pub non_portable_cluster: Option<bool>,
    pub non_portable_shared: Option<bool>,
    /// As they were given, by `CUlaunchAttributeID`. A graph's node gives them back.
    pub attributes: BTreeMap<u32, AttributeValue>,
}

impl Request {
    pub fn new(options: LaunchOptions) -> Self {
        Self { options, non_portable_cluster: None, non_portable_shared: None, attributes: BTreeMap::new() }
    }

    /// The most blocks that a cluster may have.
    pub fn max_cluster(&self, attributes: &Attributes) -> u32 {
        let is_opted_in =
            self.non_portable_cluster.unwrap_or_else(|| attributes.allows_non_portable_clusters());
        if is_opted_in { cluster::MAX_BLOCKS } else { PORTABLE_CLUSTER }
    }

    /// Checks the limits that the device and the attributes add to the runtime's.
    pub fn resolve(&self, device: &Device, function: &Function) -> Result<LaunchOptions> {
        let (entry, attributes) = (function.entry()?, function.attributes(device)?);
        let mut options = self.options.clone();
        let max_shared = match self.non_portable_shared {
            None => attributes.max_dynamic_shared(),
            Some(false) => DEFAULT_SHARED.saturating_sub(entry.static_shared),
            Some(true) if options.dynamic_shared == 0 => 0,
            Some(true) => device.max_shared().saturating_sub(entry.static_shared),
        };
        if options.dynamic_shared > max_shared {
            let why = format_args!(
                "{} bytes of dynamic shared memory are past its MAX_DYNAMIC_SHARED_SIZE_BYTES, {max_shared}",
                options.dynamic_shared
            );
            return refuse(function, Status::INVALID_VALUE, why);
        }

        options.cluster = options.cluster.or(attributes.cluster());
        let max_blocks = self.max_cluster(&attributes);
        if let Some(shape) = options.cluster.filter(|shape| shape.volume() > max_blocks.into()) {
            let why = format_args!("the cluster {shape} is past the limit of {max_blocks} blocks");
            return refuse(function, Status::INVALID_CLUSTER_SIZE, why);
        }
        if let Err(why) = engine::cluster_shape(&entry.cluster, &options) {
            return refuse(function, Status::INVALID_CLUSTER_SIZE, why);
        }
        Ok(options)
    }
}

fn refuse<T>(function: &Function, status: Status, why: impl Display) -> Result<T> {
    let (name, origin) = (function.name(), &function.module.code.origin);
    Err(status.reporting(format_args!("error: cannot launch kernel `{name}` of {origin}: {why}")))
}

pub struct Launch {
    pub function: Arc<Function>,
    pub request: Request,
    options: LaunchOptions,
    /// That of the function's context, which has another once it is reset or destroyed.
    context_id: usize,
    runnable: Arc<dyn Runnable>,
    /// In NVIDIA's layout.
    parameters: Box<[u8]>,
    /// The address of each, once a program has asked a graph's node for them.
    pointers: OnceLock<Box<[usize]>>,
}

impl Launch {
    /// Compiles the function, unless that has been done.
    ///
    /// # Safety
    ///
    /// Whenever the kernel runs with these arguments, all that it reaches is either its to use or inaccessible.
    pub unsafe fn new(
        device: &Device,
        function: Arc<Function>,
        request: Request,
        args: &[&[u8]],
    ) -> Result<Self> {
        let entry = function.entry()?;
        let mut options = request.resolve(device, &function)?;
        let state = function.module.context.state();
        (options.stack_size, options.interrupt) = (state.limits[STACK_LIMIT], Some(state.interrupt.clone()));
        let context_id = state.id;
        drop(state);
        let parameters = pack(entry, args)?;
        let signature = Signature {
            name: function.name(),
            params: &entry.params,
            param_size: parameters.len() as u32,
            static_shared: entry.static_shared as u32,
            required_block: entry.required_block,
            max_threads: entry.max_threads,
            cluster: entry.cluster,
        };
        if let Err(why) = engine::check_options(&signature, &options) {
            let is_too_large = options.cooperative && options.grid.volume() > engine::MAX_COOPERATIVE_BLOCKS;
            let status =
                if is_too_large { Status::COOPERATIVE_LAUNCH_TOO_LARGE } else { Status::INVALID_VALUE };
            return refuse(&function, status, why);
        }
        let runnable = function.prepare(Some(options.block))?;
        Ok(Self { function, request, options, context_id, runnable, parameters, pointers: OnceLock::new() })
    }

    /// A graph can outlive the context, and with it the memory that the kernel would use.
    pub fn check_context(&self) -> Result {
        if self.function.module.context.state().id != self.context_id {
            return Err(
                Status::CONTEXT_IS_DESTROYED.because("a kernel's context has been reset or destroyed")
            );
        }
        Ok(())
    }

    pub fn arguments(&self) -> Vec<&[u8]> {
        let params = &self.function.entry().expect("`new` has had it").params;
        params.iter().map(|param| &self.parameters[param.offset as usize..][..param.size as usize]).collect()
    }

    pub fn argument_pointers(&self) -> &[usize] {
        self.pointers.get_or_init(|| self.arguments().iter().map(|value| value.as_ptr() as usize).collect())
    }

    pub(super) fn run(&self, context: &Context, ticket: Ticket) {
        fault::watch();
        // SAFETY: the promise of `new`.
        let Err(error) = (unsafe { self.runnable.run_task(ticket.task(), &self.options, &self.arguments()) })
        else {
            return;
        };
        let status = match error.code() {
            ErrorCode::Assert => Status::ASSERT,
            ErrorCode::BadAccess => Status::ILLEGAL_ADDRESS,
            ErrorCode::StackOverflow => Status::HARDWARE_STACK_ERROR,
            ErrorCode::BadTarget => Status::INVALID_PC,
            ErrorCode::InvalidOperation => Status::ILLEGAL_INSTRUCTION,
            ErrorCode::OutOfMemory => Status::LAUNCH_OUT_OF_RESOURCES,
            _ => Status::LAUNCH_FAILED,
        };
        // The report comes first, since the program may exit as soon as it sees the failure.
        let (report, origin) = (error.to_string(), &self.function.module.code.origin);
        log::write(
            Level::Always,
            format_args!("error: {}\nnote: the kernel is from {origin}", report.trim_end()),
        );
        context.fail(status);
    }
}

fn pack(entry: &Entry, args: &[&[u8]]) -> Result<Box<[u8]>> {
    let count = entry.params.len();
    require(args.len() == count, format_args!("the kernel takes {count} argument(s), not {}", args.len()))?;
    let size = entry.params.iter().map(|param| param.offset + param.size).max().unwrap_or(0);
    let mut parameters = vec![0; size as usize];
    for (index, (param, value)) in entry.params.iter().zip(args).enumerate() {
        require(
            value.len() == param.size as usize,
            format_args!("argument {index} must have {} bytes", param.size),
        )?;
        parameters[param.offset as usize..][..value.len()].copy_from_slice(value);
    }
    Ok(parameters.into())
}
