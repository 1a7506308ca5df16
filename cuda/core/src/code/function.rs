//! Functions and kernels: the entries of a module and of a library, with their attributes.

use super::module::{Library, Module};
use super::{Code, Entry, Preferences, Runnable};
use crate::device::{DEFAULT_SHARED, Device, MAX_THREADS_PER_BLOCK, REGISTERS_PER_THREAD, capability};
use crate::error::{Result, invalid, require};
use crate::handles::{Handle, Resource, lock};
use ptxaot_runtime::Dim3;
use ptxaot_runtime::abi::cluster::EXPLICIT;
use std::ffi::CStr;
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

pub struct Function {
    pub module: Arc<Module>,
    pub staged: Mutex<Staged>,
    index: usize,
    preferences: Preferences,
    /// Locked while it is compiled, so that threads that race do not each do that.
    runnable: Mutex<Option<Arc<dyn Runnable>>>,
}

impl Resource for Function {
    const NAME: &str = "function";
}

/// What the calls from before CUDA 4.0 have set, one by one, for `cuLaunchGrid`.
#[derive(Clone, Default)]
pub struct Staged {
    pub block: Option<Dim3>,
    pub dynamic_shared: usize,
    pub parameters: Vec<u8>,
}

impl Function {
    pub fn new(module: Arc<Module>, index: usize) -> Self {
        Self {
            module,
            index,
            staged: Mutex::default(),
            preferences: Mutex::default(),
            runnable: Mutex::default(),
        }
    }

    pub fn handle(&self) -> Handle<Self> {
        self.module.functions[self.index]
    }

    pub fn name(&self) -> &str {
        &self.module.code.summary.kernels[self.index]
    }

    pub fn c_name(&self) -> &CStr {
        &self.module.code.symbols[self.index].c_name
    }

    pub fn entry(&self) -> Result<&Entry> {
        self.module.code.entry(self.index)
    }

    pub fn attributes<'a>(&'a self, device: &'a Device) -> Result<Attributes<'a>> {
        Attributes::new(device, &self.module.code, self.index, &self.preferences)
    }

    pub fn is_prepared(&self) -> bool {
        lock(&self.runnable).is_some()
    }

    /// Makes it ready for launches with one block, or with any.
    pub fn prepare(&self, block: Option<Dim3>) -> Result<Arc<dyn Runnable>> {
        let mut known = lock(&self.runnable);
        let runnable = known.clone().map_or_else(|| self.module.instance.runnable(self.name()), Ok)?;
        runnable.prepare(block)?;
        Ok(known.get_or_insert(runnable).clone())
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
    pub fn c_name(&self) -> &CStr {
        &self.library.code.symbols[self.index].c_name
    }

    pub fn entry(&self) -> Result<&Entry> {
        self.library.code.entry(self.index)
    }

    pub fn attributes<'a>(&'a self, device: &'a Device) -> Result<Attributes<'a>> {
        let code = &self.library.code;
        Attributes::new(device, code, self.index, &code.symbols[self.index].preferences)
    }
}

/// The attributes of a function or a kernel. What is set on a function overrides what is set on its kernel.
pub struct Attributes<'a> {
    device: &'a Device,
    code: &'a Code,
    entry: &'a Entry,
    own: &'a Preferences,
    inherited: &'a Preferences,
}

impl<'a> Attributes<'a> {
    fn new(device: &'a Device, code: &'a Code, index: usize, own: &'a Preferences) -> Result<Self> {
        Ok(Self { device, code, entry: code.entry(index)?, own, inherited: &code.symbols[index].preferences })
    }

    pub fn get(&self, attribute: u32) -> Result<i32> {
        let Self { code, entry, .. } = self;
        let set_or = |default| self.preference(attribute).unwrap_or(default);
        Ok(match attribute {
            MAX_THREADS => self.max_threads() as i32,
            STATIC_SHARED => entry.static_shared as i32,
            CONSTANT_SIZE => code.summary.constants as i32,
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
        [self.own, self.inherited].into_iter().find_map(|set| lock(set).get(&attribute).copied())
    }
}
