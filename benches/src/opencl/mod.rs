//! Runs a workload's OpenCL twin, which has the same algorithm, launch shape and arguments.

mod api;

use crate::Result;
use crate::race::{Contender, Prepared};
use crate::workload::{Argument, Launch, Workload};
use api::{Api, BLOCKING, Handle, Object, check};
use std::ffi::{CStr, CString};
use std::fs;
use std::ptr::{null, null_mut};

/// An OpenCL runtime's CPU device.
pub struct Peer {
    api: &'static Api,
    device: Handle,
    name: String,
    pub description: String,
}

struct Built<'a> {
    api: &'static Api,
    workload: &'a Workload,
    /// One for each launch, with its arguments set.
    kernels: Vec<Object>,
    buffers: Vec<Object>,
    queue: Object,
    _context: Object,
}

impl Peer {
    pub fn installed() -> Result<Vec<Self>> {
        let api = Box::leak(Box::new(Api::load()?));
        let (mut platforms, mut count) = ([null_mut(); 16], 0);
        // SAFETY: it is told the size of the array.
        check(unsafe { (api.platforms)(platforms.len() as u32, platforms.as_mut_ptr(), &mut count) })?;
        Ok(platforms
            .into_iter()
            .take(count as usize)
            .filter_map(|platform| Self::new(api, platform))
            .collect())
    }

    /// `None` if the platform has no CPU device.
    fn new(api: &'static Api, platform: Handle) -> Option<Self> {
        let mut device = null_mut();
        // SAFETY: there is room for one device.
        check(unsafe { (api.devices)(platform, api::DEVICE_TYPE_CPU, 1, &mut device, null_mut()) }).ok()?;
        let text = |query: api::Query, handle, key| {
            let mut bytes = [0; 1024];
            // SAFETY: the handle suits the query, which is told the size of the array.
            check(unsafe { query(handle, key, bytes.len(), bytes.as_mut_ptr(), null_mut()) }).ok()?;
            Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into_owned())
        };
        let name = text(api.platform_info, platform, api::PLATFORM_NAME)?;
        let name = name.replace("Portable Computing Language", "PoCL").replace("(R)", "");
        let [version, cpu] =
            [api::DRIVER_VERSION, api::DEVICE_NAME].map(|key| text(api.device_info, device, key));
        Some(Self { api, device, description: format!("{name} {} on {}", version?, cpu?), name })
    }

    /// A twin takes dynamic shared memory as one more argument.
    fn bind(&self, program: &Object, launch: &Launch, buffers: &[Object]) -> Result<Object> {
        let (api, name) = (self.api, CString::new(launch.kernel)?);
        let mut values: Vec<(usize, *const u8)> = (launch.arguments.iter())
            .map(|argument| match argument {
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr()),
                Argument::Buffer(index) => (size_of::<Handle>(), (&raw const buffers[*index].handle).cast()),
            })
            .collect();
        if launch.options.dynamic_shared > 0 {
            values.push((launch.options.dynamic_shared, null()));
        }
        // SAFETY: the handles are live, and each value has the size that is given with it.
        unsafe {
            let kernel = Object::new(api.release_kernel, |status| {
                (api.create_kernel)(program.handle, name.as_ptr(), status)
            })?;
            for (position, (size, value)) in (0..).zip(values) {
                check((api.set_argument)(kernel.handle, position, size, value))?;
            }
            Ok(kernel)
        }
    }
}

impl Contender for Peer {
    fn name(&self) -> &str {
        &self.name
    }

    fn prepare<'a>(&self, workload: &'a Workload) -> Result<Box<dyn Prepared + 'a>> {
        let Self { api, device, .. } = *self;
        let source = fs::read(workload.path("cl"))?;
        // SAFETY: the handles are live, each array has the one element that is declared, and each object is
        // paired with its own release.
        unsafe {
            let context = Object::new(api.release_context, |status| {
                (api.create_context)(null(), 1, &device, null(), null(), status)
            })?;
            let queue = Object::new(api.release_queue, |status| {
                (api.create_queue)(context.handle, device, 0, status)
            })?;
            let program = Object::new(api.release_program, |status| {
                (api.create_program)(context.handle, 1, &source.as_ptr(), &source.len(), status)
            })?;
            let options = workload.opencl_options.as_ptr();
            check((api.build_program)(program.handle, 0, null(), options, null(), null()))?;
            let buffers = workload.buffers.iter().map(|contents| {
                Object::new(api.release_buffer, |status| {
                    (api.create_buffer)(context.handle, api::MEM_READ_WRITE, contents.len(), null(), status)
                })
            });
            let buffers = buffers.collect::<Result<Vec<_>>>()?;
            let kernels = workload.launches.iter().map(|launch| self.bind(&program, launch, &buffers));
            let kernels = kernels.collect::<Result<_>>()?;
            Ok(Box::new(Built { api, workload, kernels, buffers, queue, _context: context }))
        }
    }
}

impl Prepared for Built<'_> {
    fn reset(&mut self) -> Result<()> {
        let queue = self.queue.handle;
        self.buffers.iter().zip(&self.workload.buffers).try_for_each(|(buffer, bytes)| {
            // SAFETY: the sizes are equal, and the copy ends before the call does.
            check(unsafe {
                (self.api.write)(
                    queue,
                    buffer.handle,
                    BLOCKING,
                    0,
                    bytes.len(),
                    bytes.as_ptr(),
                    0,
                    null(),
                    null(),
                )
            })
        })
    }

    fn run(&mut self) -> Result<()> {
        let queue = self.queue.handle;
        for (kernel, launch) in self.kernels.iter().zip(&self.workload.launches) {
            let [grid, block] = [launch.options.grid, launch.options.block]
                .map(|shape| <[u32; 3]>::from(shape).map(|axis| axis as usize));
            let threads = [0, 1, 2].map(|axis| grid[axis] * block[axis]);
            // SAFETY: a workload's kernels stay within its buffers.
            check(unsafe {
                (self.api.launch)(queue, kernel.handle, 3, null(), &threads, &block, 0, null(), null())
            })?;
        }
        // SAFETY: the queue is live.
        check(unsafe { (self.api.finish)(queue) })
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let (queue, buffer) = (self.queue.handle, self.buffers[index].handle);
        let mut bytes = vec![0; self.workload.buffers[index].len()];
        // SAFETY: as in `reset`.
        check(unsafe {
            (self.api.read)(queue, buffer, BLOCKING, 0, bytes.len(), bytes.as_mut_ptr(), 0, null(), null())
        })?;
        Ok(bytes)
    }
}
