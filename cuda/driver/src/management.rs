//! What NVML and `nvidia-smi` tell of the device. Asking starts no driver, so a process may fork afterwards.

use ptxaot_cuda_core::capability;
use ptxaot_cuda_core::device::{self, system_memory};
use ptxaot_cuda_core::environment::{Capability, Settings};

pub use device::{NAME, PCI_BUS_ID, has_pci_address};
pub use ptxaot_cuda_core::VERSION as CUDA_VERSION;

pub const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The one that the user chose, or else the one that the driver then keeps to.
pub fn capability() -> Result<Capability, String> {
    Ok(Settings::read()?.capability.unwrap_or_else(capability::settled))
}

/// The total, free and used bytes.
pub fn memory() -> [u64; 3] {
    let total = system_memory::total() as u64;
    let free = total.min(system_memory::available() as u64);
    [total, free, total - free]
}

pub fn uuid() -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(device::UUID));
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}
