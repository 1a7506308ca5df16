//! Functions and kernels: the entries of a module and of a library, with their attributes.

use crate::capability;
use crate::code::{Code, Entry, compile_error};
use crate::context::Context;
use crate::device::{DEFAULT_SHARED, Device, MAX_THREADS_PER_BLOCK, REGISTERS_PER_THREAD};
use crate::driver::Driver;
use crate::error::{Result, invalid, require};
use crate::handles::{Handle, Resource, lock};
use crate::module::{Library, Module};
use ptxaot_runtime::Dim3;
use ptxaot_runtime::abi::cluster::EXPLICIT;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

// `CUfunction_attribute`
const MAX_THREADS: u32 = 0;
const STATIC_SHARED: u32 = 1;
const CONSTANT_SIZE: u32 = 2;
const LOCAL_SIZE: u32 = 3;
const REGISTERS: u32 = 4;
const PTX_VERSION: u32 = 5;
const BINARY_VERSION: u32 = 6;
const CACHE_MODE_CA: u32 = 7;
const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const CLUSTER_MUST_BE_SET: u32 = 10;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const NON_PORTABLE_CLUSTER: u32 = 14;
const CLUSTER_POLICY: u32 = 15;
const DEVICE_NODE_UPDATE: u32 = 16;
const SHARED_MODE: u32 = 17;

/// The attributes that the program has set.
pub type Preferences = Mutex<BTreeMap<u32, i32>>;

pub struct Function {
    pub module: Arc<Module>,
    index: usize,
    preferences: Preferences,
    /// Locked while it is compiled, so that threads that race do not each do that.
    is_compiled: Mutex<bool>,
}

impl Resource for Function {
    const NAME: &str = "function";
}

impl Function {
    pub fn new(module: Arc<Module>, index: usize) -> Self {
        Self { module, index, preferences: Preferences::default(), is_compiled: Mutex::new(false) }
    }

    pub fn entry(&self) -> &Entry {
        &self.module.code.entries[self.index]
    }

    pub fn attributes<'a>(&'a self, device: &'a Device) -> Attributes<'a> {
        Attributes { device, code: &self.module.code, entry: self.entry(), own: &self.preferences }
    }

    pub fn is_compiled(&self) -> bool {
        *lock(&self.is_compiled)
    }

    pub fn compile(&self) -> Result {
        let mut is_compiled = lock(&self.is_compiled);
        if !*is_compiled {
            self.module.instance.prepare(&self.entry().name).map_err(|it| compile_error(&it))?;
            *is_compiled = true;
        }
        Ok(())
    }
}

pub struct Kernel {
    pub library: Arc<Library>,
    pub index: usize,
}

impl Resource for Kernel {
    const NAME: &str = "kernel";
}

impl Kernel {
    pub fn entry(&self) -> &Entry {
        &self.library.code.entries[self.index]
    }

    pub fn attributes<'a>(&'a self, device: &'a Device) -> Attributes<'a> {
        Attributes { device, code: &self.library.code, entry: self.entry(), own: &self.entry().preferences }
    }
}

impl Driver {
    pub fn function_of(&self, kernel: &Kernel, context: &Arc<Context>) -> Result<Handle<Function>> {
        Ok(self.module_of(&kernel.library, context)?.functions[kernel.index])
    }

    /// For the calls that take a kernel in place of its function in the context.
    pub fn function_or_kernel(
        &self,
        handle: Handle<Function>,
        context: impl FnOnce() -> Result<Arc<Context>>,
    ) -> Result<Arc<Function>> {
        self.functions.get(handle).or_else(|error| {
            let kernel = self.kernels.get(handle.cast()).map_err(|_| error)?;
            self.functions.get(self.function_of(&kernel, &context()?)?)
        })
    }
}

/// The attributes of a function or a kernel. What is set on a function overrides what is set on its kernel.
pub struct Attributes<'a> {
    device: &'a Device,
    code: &'a Code,
    entry: &'a Entry,
    own: &'a Preferences,
}

impl Attributes<'_> {
    pub fn get(&self, attribute: u32) -> Result<i32> {
        let Self { code, entry, .. } = self;
        let set_or = |default| self.preference(attribute).unwrap_or(default);
        Ok(match attribute {
            MAX_THREADS => self.max_threads() as i32,
            STATIC_SHARED => entry.static_shared as i32,
            CONSTANT_SIZE => code.constants as i32,
            LOCAL_SIZE => entry.local_size as i32,
            REGISTERS => REGISTERS_PER_THREAD as i32,
            PTX_VERSION => entry.target as i32,
            BINARY_VERSION => capability::settled().target() as i32,
            CACHE_MODE_CA | DEVICE_NODE_UPDATE => 0,
            MAX_DYNAMIC_SHARED => self.max_dynamic_shared() as i32,
            SHARED_CARVEOUT => set_or(-1),
            CLUSTER_MUST_BE_SET => (entry.cluster.flags & EXPLICIT != 0).into(),
            CLUSTER_WIDTH..=CLUSTER_DEPTH => {
                set_or(entry.cluster.shape[(attribute - CLUSTER_WIDTH) as usize] as i32)
            }
            NON_PORTABLE_CLUSTER | CLUSTER_POLICY | SHARED_MODE => set_or(0),
            _ => return Err(invalid(format_args!("there is no function attribute {attribute}"))),
        })
    }

    pub fn set(&self, attribute: u32, value: i32) -> Result {
        let Self { device, entry, .. } = self;
        let allowed = match attribute {
            MAX_DYNAMIC_SHARED => 0..=device.max_shared() as i32 - entry.static_shared as i32,
            SHARED_CARVEOUT => -1..=100,
            CLUSTER_WIDTH..=CLUSTER_DEPTH if entry.cluster.shape == [0; 3] => 0..=i32::MAX,
            NON_PORTABLE_CLUSTER => 0..=1,
            CLUSTER_POLICY => 0..=2,
            _ => return Err(invalid(format_args!("the attribute {attribute} cannot be set"))),
        };
        require(allowed.contains(&value), format_args!("{value} is not in {allowed:?}"))?;
        lock(self.own).insert(attribute, value);
        Ok(())
    }

    /// As on a GPU, `.reqntid` does not lower it.
    pub fn max_threads(&self) -> u32 {
        self.entry.max_threads.map_or(MAX_THREADS_PER_BLOCK, |threads| threads.min(MAX_THREADS_PER_BLOCK))
    }

    pub fn max_dynamic_shared(&self) -> usize {
        let default = DEFAULT_SHARED.saturating_sub(self.entry.static_shared);
        self.preference(MAX_DYNAMIC_SHARED).map_or(default, |bytes| bytes as usize)
    }

    /// The shape that its PTX or its attributes give its clusters.
    pub fn cluster(&self) -> Option<Dim3> {
        let shape = [0, 1, 2].map(|axis| self.get(CLUSTER_WIDTH + axis).unwrap_or(0) as u32);
        (shape != [0; 3]).then(|| shape.into())
    }

    pub fn allows_non_portable_clusters(&self) -> bool {
        self.preference(NON_PORTABLE_CLUSTER) == Some(1)
    }

    /// How many blocks a multiprocessor holds: none, if such a block cannot be launched.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if threads == 0 || threads > self.max_threads() || dynamic_shared > self.max_dynamic_shared() {
            return 0;
        }
        self.device.resident_blocks(threads, self.entry.static_shared + dynamic_shared)
    }

    fn preference(&self, attribute: u32) -> Option<i32> {
        [self.own, &self.entry.preferences].into_iter().find_map(|set| lock(set).get(&attribute).copied())
    }
}
