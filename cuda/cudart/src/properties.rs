//! The structures that gather many of the driver's attributes.

use crate::driver;
use crate::error::Result;
use crate::types::{Device, Function, fetch};

/// Defines a C structure. Each field is an array, with an element for each attribute that it lists.
macro_rules! attributes {
    ($(#[$doc:meta])* $name:ident { $($(#[$only:meta])? $field:ident: $type:ty = $($attribute:literal),+;)* }) => {
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            $($(#[$only])? $field: [$type; [$($attribute),+].len()],)*
        }

        impl $name {
            fn gather(attribute: impl Fn(u32) -> Result<i32>) -> Result<Self> {
                Ok(Self { $($(#[$only])? $field: [$(attribute($attribute)? as $type),+],)* })
            }
        }
    };
}

/// `cudaDeviceProp`
#[repr(C)]
pub struct DeviceProperties {
    name: [u8; 256],
    uuid: [u8; 16],
    /// For Windows.
    luid_and_mask: [u32; 3],
    memory: usize,
    attributes: DeviceAttributes,
    /// The attributes end at a multiple of 8 bytes, and in CUDA 12 that takes one of the reserved words.
    reserved: [i32; if cfg!(feature = "cuda-12") { 62 } else { 56 }],
}

const _: () = assert!(size_of::<DeviceProperties>() == if cfg!(feature = "cuda-12") { 1032 } else { 1008 });

impl DeviceProperties {
    pub fn of(device: Device) -> Result<Self> {
        Ok(Self {
            name: driver::device_name(device)?,
            uuid: fetch(|uuid| driver::cuDeviceGetUuid_v2(uuid, device))?,
            luid_and_mask: [0; _],
            memory: fetch(|size| driver::cuDeviceTotalMem_v2(size, device))?,
            attributes: DeviceAttributes::gather(|attribute| {
                fetch(|value| driver::cuDeviceGetAttribute(value, attribute, device))
            })?,
            reserved: [0; _],
        })
    }
}

#[cfg(feature = "cuda-12")]
impl DeviceProperties {
    pub const SIZE_IN_CUDA_11: usize = std::mem::offset_of!(Self, attributes.host_register);

    pub fn as_in_cuda_11(&self) -> [std::mem::MaybeUninit<u8>; Self::SIZE_IN_CUDA_11] {
        // SAFETY: the structure is larger, and its padding may be copied.
        unsafe { std::mem::transmute_copy(self) }
    }
}

/// `cudaFuncAttributes`
#[repr(C)]
pub struct FunctionProperties {
    attributes: FunctionAttributes,
    reserved: [i32; 14],
}

const _: () = assert!(size_of::<FunctionProperties>() == 144);

impl FunctionProperties {
    pub fn of(function: Function) -> Result<Self> {
        let value_of = |attribute| fetch(|value| driver::cuFuncGetAttribute(value, attribute, function));
        Ok(Self { attributes: FunctionAttributes::gather(value_of)?, reserved: [0; _] })
    }
}

attributes! {
    /// By `CUfunction_attribute`.
    FunctionAttributes {
        static_shared: usize = 1;
        constant_memory: usize = 2;
        local_memory: usize = 3;
        threads_per_block: i32 = 0;
        registers: i32 = 4;
        ptx_version: i32 = 5;
        binary_version: i32 = 6;
        caches_in_l1: i32 = 7;
        dynamic_shared: i32 = 8;
        carveout: i32 = 9;
        needs_cluster_size: i32 = 10;
        cluster: i32 = 11, 12, 13;
        cluster_scheduling: i32 = 15;
        non_portable_cluster_size: i32 = 14;
        device_node_update: i32 = 16;
        shared_memory_mode: i32 = 17;
    }
}

attributes! {
    /// By `CUdevice_attribute`.
    DeviceAttributes {
        shared_per_block: usize = 8;
        registers_per_block: i32 = 12;
        warp_size: i32 = 10;
        max_pitch: usize = 11;
        threads_per_block: i32 = 1;
        max_block: i32 = 2, 3, 4;
        max_grid: i32 = 5, 6, 7;
        #[cfg(feature = "cuda-12")]
        clock_rate: i32 = 13;
        constant_memory: usize = 9;
        compute_capability: i32 = 75, 76;
        texture_alignment: usize = 14;
        texture_pitch_alignment: usize = 51;
        #[cfg(feature = "cuda-12")]
        copies_overlap: i32 = 15;
        multiprocessors: i32 = 16;
        #[cfg(feature = "cuda-12")]
        has_timeout: i32 = 17;
        integrated: i32 = 18;
        can_map_host_memory: i32 = 19;
        #[cfg(feature = "cuda-12")]
        compute_mode: i32 = 20;
        texture_1d: i32 = 21;
        texture_1d_mipmap: i32 = 77;
        #[cfg(feature = "cuda-12")]
        texture_1d_linear: i32 = 69;
        texture_2d: i32 = 22, 23;
        texture_2d_mipmap: i32 = 73, 74;
        texture_2d_linear: i32 = 70, 71, 72;
        texture_2d_gather: i32 = 45, 46;
        texture_3d: i32 = 24, 25, 26;
        texture_3d_alternate: i32 = 47, 48, 49;
        texture_cubemap: i32 = 52;
        texture_1d_layered: i32 = 42, 43;
        texture_2d_layered: i32 = 27, 28, 29;
        texture_cubemap_layered: i32 = 53, 54;
        surface_1d: i32 = 55;
        surface_2d: i32 = 56, 57;
        surface_3d: i32 = 58, 59, 60;
        surface_1d_layered: i32 = 61, 62;
        surface_2d_layered: i32 = 63, 64, 65;
        surface_cubemap: i32 = 66;
        surface_cubemap_layered: i32 = 67, 68;
        surface_alignment: usize = 30;
        concurrent_kernels: i32 = 31;
        ecc: i32 = 32;
        pci_bus_device_and_domain: i32 = 33, 34, 50;
        tcc_driver: i32 = 35;
        copy_engines: i32 = 40;
        unified_addressing: i32 = 41;
        #[cfg(feature = "cuda-12")]
        memory_clock_rate: i32 = 36;
        memory_bus_width: i32 = 37;
        l2_size: i32 = 38;
        persisting_l2_size: i32 = 108;
        threads_per_multiprocessor: i32 = 39;
        stream_priorities: i32 = 78;
        global_l1: i32 = 79;
        local_l1: i32 = 80;
        shared_per_multiprocessor: usize = 81;
        registers_per_multiprocessor: i32 = 82;
        managed_memory: i32 = 83;
        multi_gpu_board: i32 = 84;
        multi_gpu_board_group: i32 = 85;
        host_atomics: i32 = 86;
        #[cfg(feature = "cuda-12")]
        single_to_double_ratio: i32 = 87;
        pageable_access: i32 = 88;
        concurrent_managed_access: i32 = 89;
        preemption: i32 = 90;
        host_pointer_for_registered_memory: i32 = 91;
        cooperative_launch: i32 = 95;
        #[cfg(feature = "cuda-12")]
        cooperative_multi_device_launch: i32 = 96;
        shared_per_block_opt_in: usize = 97;
        uses_host_page_tables: i32 = 100;
        direct_managed_access: i32 = 101;
        blocks_per_multiprocessor: i32 = 106;
        access_policy_window: i32 = 109;
        reserved_shared_per_block: usize = 111;
        host_register: i32 = 99;
        sparse_arrays: i32 = 112;
        host_register_read_only: i32 = 113;
        timeline_semaphores: i32 = 114;
        memory_pools: i32 = 115;
        rdma: i32 = 116;
        rdma_flush_options: i32 = 117;
        rdma_ordering: i32 = 118;
        pool_handle_types: i32 = 119;
        deferred_array_mapping: i32 = 121;
        ipc_events: i32 = 125;
        cluster_launch: i32 = 120;
        unified_function_pointers: i32 = 129;
        #[cfg(not(feature = "cuda-12"))]
        numa_mps_pci_and_multinode: i32 = 130, 131, 133, 134, 139, 140, 143;
    }
}
