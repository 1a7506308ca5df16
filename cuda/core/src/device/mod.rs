//! The one device: the limits of a GPU of the chosen compute capability, and this machine's cores and memory.

pub mod capability;
pub(crate) mod context;
pub mod system_memory;
pub(crate) mod texture_limits;

use crate::error::{Result, invalid};
use ptxaot_runtime::abi::WARP_SIZE;
use ptxaot_runtime::engine::occupancy::{self, MAX_RESIDENT_BLOCKS, MAX_RESIDENT_THREADS};

pub const NAME: &str = "ptxaot CPU";
pub const PCI_BUS_ID: &str = "0000:00:00.0";
pub const UUID: [u8; 16] = *b"ptxaot CPU 00000";

pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
/// What a block may have unless its kernel opts in to more.
pub const DEFAULT_SHARED: usize = 48 * KIB;
pub const REGISTERS: u32 = 65536;
/// What kernels are said to use. It never limits a launch.
pub const REGISTERS_PER_THREAD: u32 = REGISTERS / MAX_RESIDENT_THREADS;
/// The greatest and the least priority of a stream.
pub const PRIORITIES: (i32, i32) = (-5, 0);

const KIB: usize = 1024;

/// Whether an address is [`PCI_BUS_ID`], however many digits and parts it has. `None` if it is no PCI address.
pub fn has_pci_address(address: &str) -> Option<bool> {
    let numbers = address.split([':', '.']).map(|number| u32::from_str_radix(number, 16).ok());
    let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
    matches!(numbers.len(), 3 | 4).then(|| numbers.iter().all(|&number| number == 0))
}

pub struct Device {
    /// One for each worker thread.
    pub multiprocessors: u32,
    pub memory: usize,
}

impl Device {
    pub fn new() -> std::result::Result<Self, String> {
        let multiprocessors = ptxaot_runtime::engine::workers().map_err(|error| error.to_string())?;
        Ok(Self { multiprocessors, memory: system_memory::total() })
    }

    pub fn has_clusters(&self) -> bool {
        capability::settled().major >= 9
    }

    /// The most shared memory that a kernel can opt in to.
    pub fn max_shared(&self) -> usize {
        KIB * match capability::settled().target() {
            ..70 => 48,
            70..75 => 96,
            75..80 => 64,
            80 | 87 => 163,
            81..90 | 120.. => 99,
            90..120 => 227,
        }
    }

    /// The shared memory that the system keeps for each block.
    fn reserved_shared(&self) -> usize {
        if capability::settled().major >= 8 { KIB } else { 0 }
    }

    fn shared_per_multiprocessor(&self) -> usize {
        self.max_shared() + self.reserved_shared()
    }

    /// How many blocks of this size a multiprocessor holds.
    pub fn resident_blocks(&self, threads: u32, shared: usize) -> u32 {
        let shared = shared.saturating_add(self.reserved_shared());
        occupancy::resident_blocks(threads, shared, self.shared_per_multiprocessor())
    }

    /// The most shared memory that each of so many resident blocks can have.
    pub fn shared_for_each(&self, blocks: u32) -> usize {
        (self.shared_per_multiprocessor() / blocks as usize).saturating_sub(self.reserved_shared())
    }

    /// The value of a `CUdevice_attribute`.
    pub fn attribute(&self, attribute: u32) -> Result<i32> {
        use attribute::*;
        Ok(match attribute {
            MAX_THREADS | MAX_BLOCK_X | MAX_BLOCK_Y => MAX_THREADS_PER_BLOCK as i32,
            MAX_BLOCK_Z => 64,
            MAX_GRID_X | MAX_PITCH => i32::MAX,
            MAX_GRID_Y | MAX_GRID_Z => 65535,
            SHARED_PER_BLOCK => DEFAULT_SHARED as i32,
            SHARED_PER_BLOCK_OPT_IN => self.max_shared() as i32,
            SHARED_PER_MULTIPROCESSOR => self.shared_per_multiprocessor() as i32,
            RESERVED_SHARED_PER_BLOCK => self.reserved_shared() as i32,
            CONSTANT_MEMORY => 65536,
            WARP => WARP_SIZE as i32,
            REGISTERS_PER_BLOCK | REGISTERS_PER_MULTIPROCESSOR => REGISTERS as i32,
            THREADS_PER_MULTIPROCESSOR => MAX_RESIDENT_THREADS as i32,
            BLOCKS_PER_MULTIPROCESSOR => MAX_RESIDENT_BLOCKS as i32,
            MULTIPROCESSORS | LOCALITY_DOMAIN_MULTIPROCESSORS => self.multiprocessors as i32,
            CAPABILITY_MAJOR => capability::settled().major.into(),
            CAPABILITY_MINOR => capability::settled().minor.into(),
            CLUSTER_LAUNCH | TENSOR_MAPS => self.has_clusters().into(),
            TEXTURE_ALIGNMENT | SURFACE_ALIGNMENT => 512,
            TEXTURE_PITCH_ALIGNMENT => 32,
            _ if let Some(limit) = texture_limits::attribute(attribute) => limit as i32,
            // These describe no hardware, but programs divide by them.
            CLOCK_KHZ | MEMORY_CLOCK_KHZ => 1_000_000,
            MEMORY_BUS_WIDTH => 128,
            L2_CACHE_SIZE => 1 << 20,
            SINGLE_TO_DOUBLE_RATIO => 2,
            MEMORY_SYNC_DOMAINS | LOCALITY_DOMAINS => 1,
            NUMA_ID | HOST_NUMA_ID => -1,
            CAN_MAP_HOST_MEMORY | UNIFIED_ADDRESSING | STREAM_PRIORITIES | GLOBAL_L1_CACHE
            | LOCAL_L1_CACHE => 1,
            MANAGED_MEMORY | CONCURRENT_MANAGED_ACCESS | DIRECT_MANAGED_ACCESS | HOST_NATIVE_ATOMICS => 1,
            HOST_REGISTER | READ_ONLY_HOST_REGISTER | HOST_POINTER_FOR_REGISTERED_MEMORY => 1,
            MEMORY_POOLS | HOST_MEMORY_POOLS | HOST_NUMA_MEMORY_POOLS => 1,
            COOPERATIVE_LAUNCH | STREAM_MEMORY_64_BIT | STREAM_WAIT_NOR => 1,
            CONCURRENT_KERNELS | COPIES_OVERLAP | VIRTUAL_MEMORY | HOST_VIRTUAL_MEMORY => 1,
            // To ask for compressed memory is a hint, which changes nothing that a program can read.
            GENERIC_COMPRESSION => 1,
            COPY_ENGINES => 2,
            // The others are of features that the device lacks.
            1..END => 0,
            _ => return Err(invalid(format_args!("there is no device attribute {attribute}"))),
        })
    }
}

/// `CUdevice_attribute`
pub mod attribute {
    pub const MAX_THREADS: u32 = 1;
    pub const MAX_BLOCK_X: u32 = 2;
    pub const MAX_BLOCK_Y: u32 = 3;
    pub const MAX_BLOCK_Z: u32 = 4;
    pub const MAX_GRID_X: u32 = 5;
    pub const MAX_GRID_Y: u32 = 6;
    pub const MAX_GRID_Z: u32 = 7;
    pub const SHARED_PER_BLOCK: u32 = 8;
    pub const CONSTANT_MEMORY: u32 = 9;
    pub const WARP: u32 = 10;
    pub const MAX_PITCH: u32 = 11;
    pub const REGISTERS_PER_BLOCK: u32 = 12;
    pub const CLOCK_KHZ: u32 = 13;
    pub const TEXTURE_ALIGNMENT: u32 = 14;
    pub const COPIES_OVERLAP: u32 = 15;
    pub const MULTIPROCESSORS: u32 = 16;
    pub const CAN_MAP_HOST_MEMORY: u32 = 19;
    pub const SURFACE_ALIGNMENT: u32 = 30;
    pub const CONCURRENT_KERNELS: u32 = 31;
    pub const MEMORY_CLOCK_KHZ: u32 = 36;
    pub const MEMORY_BUS_WIDTH: u32 = 37;
    pub const L2_CACHE_SIZE: u32 = 38;
    pub const THREADS_PER_MULTIPROCESSOR: u32 = 39;
    pub const COPY_ENGINES: u32 = 40;
    pub const UNIFIED_ADDRESSING: u32 = 41;
    pub const TEXTURE_PITCH_ALIGNMENT: u32 = 51;
    pub const CAPABILITY_MAJOR: u32 = 75;
    pub const CAPABILITY_MINOR: u32 = 76;
    pub const STREAM_PRIORITIES: u32 = 78;
    pub const GLOBAL_L1_CACHE: u32 = 79;
    pub const LOCAL_L1_CACHE: u32 = 80;
    pub const SHARED_PER_MULTIPROCESSOR: u32 = 81;
    pub const REGISTERS_PER_MULTIPROCESSOR: u32 = 82;
    pub const MANAGED_MEMORY: u32 = 83;
    pub const HOST_NATIVE_ATOMICS: u32 = 86;
    pub const SINGLE_TO_DOUBLE_RATIO: u32 = 87;
    pub const CONCURRENT_MANAGED_ACCESS: u32 = 89;
    pub const HOST_POINTER_FOR_REGISTERED_MEMORY: u32 = 91;
    pub const COOPERATIVE_LAUNCH: u32 = 95;
    pub const SHARED_PER_BLOCK_OPT_IN: u32 = 97;
    pub const HOST_REGISTER: u32 = 99;
    pub const DIRECT_MANAGED_ACCESS: u32 = 101;
    pub const VIRTUAL_MEMORY: u32 = 102;
    pub const BLOCKS_PER_MULTIPROCESSOR: u32 = 106;
    pub const GENERIC_COMPRESSION: u32 = 107;
    pub const RESERVED_SHARED_PER_BLOCK: u32 = 111;
    pub const READ_ONLY_HOST_REGISTER: u32 = 113;
    pub const MEMORY_POOLS: u32 = 115;
    pub const CLUSTER_LAUNCH: u32 = 120;
    pub const STREAM_MEMORY_64_BIT: u32 = 122;
    pub const STREAM_WAIT_NOR: u32 = 123;
    pub const MEMORY_SYNC_DOMAINS: u32 = 126;
    pub const TENSOR_MAPS: u32 = 127;
    pub const NUMA_ID: u32 = 131;
    pub const HOST_NUMA_ID: u32 = 134;
    pub const HOST_NUMA_MEMORY_POOLS: u32 = 142;
    pub const HOST_MEMORY_POOLS: u32 = 144;
    pub const HOST_VIRTUAL_MEMORY: u32 = 145;
    pub const LOCALITY_DOMAINS: u32 = 149;
    pub const LOCALITY_DOMAIN_MULTIPROCESSORS: u32 = 157;
    pub const END: u32 = 162;
}
