//! The device.

use super::arguments::{Ordinal, Out, Text};
use crate::device::capability;
use crate::device::{NAME, PCI_BUS_ID, UUID, attribute, has_pci_address};
use crate::driver::driver;
use crate::error::{Result, invalid};
use crate::status::Status;

/// The fields of `CUdevprop`.
const PROPERTIES: [u32; 14] = {
    use attribute::*;
    [
        MAX_THREADS,
        MAX_BLOCK_X,
        MAX_BLOCK_Y,
        MAX_BLOCK_Z,
        MAX_GRID_X,
        MAX_GRID_Y,
        MAX_GRID_Z,
        SHARED_PER_BLOCK,
        CONSTANT_MEMORY,
        WARP,
        MAX_PITCH,
        REGISTERS_PER_BLOCK,
        CLOCK_KHZ,
        TEXTURE_ALIGNMENT,
    ]
};

entry_points!(
    #[export(cuDeviceGet = 2000)]
    fn get(device: Out<Ordinal>, ordinal: Ordinal) -> Result {
        ordinal.driver()?;
        device.set(ordinal)
    }

    #[export(cuDeviceGetCount = 2000)]
    fn count(count: Out<i32>) -> Result {
        driver()?;
        count.set(1)
    }

    #[export(cuDeviceGetName = 2000)]
    fn name(name: Out<u8>, capacity: i32, device: Ordinal) -> Result {
        device.driver()?;
        // SAFETY: the buffer has that size.
        unsafe { name.set_text(NAME, capacity.try_into().unwrap_or(0)) }.map(drop)
    }

    #[export(cuDeviceGetUuid = 9020, cuDeviceGetUuid_v2 = 11040)]
    fn uuid(uuid: Out<[u8; 16]>, device: Ordinal) -> Result {
        device.driver()?;
        uuid.set(UUID)
    }

    #[export(cuDeviceGetPCIBusId = 4010)]
    fn bus_id(id: Out<u8>, capacity: i32, device: Ordinal) -> Result {
        device.driver()?;
        // SAFETY: the buffer has that size.
        unsafe { id.set_text(PCI_BUS_ID, capacity.try_into().unwrap_or(0)) }.map(drop)
    }

    #[export(cuDeviceGetByPCIBusId = 4010)]
    fn by_bus_id(device: Out<Ordinal>, id: Text) -> Result {
        driver()?;
        if !has_pci_address(&id.get()?).ok_or_else(|| invalid("not a PCI address"))? {
            return Err(Status::INVALID_DEVICE.into());
        }
        device.set(Ordinal::ONLY)
    }

    #[export(cuDeviceTotalMem_v2 = 3020)]
    fn total_memory(bytes: Out<usize>, device: Ordinal) -> Result {
        bytes.set(device.driver()?.device.memory)
    }

    #[export(cuDeviceGetAttribute = 2000)]
    fn attribute(value: Out<i32>, attribute: u32, device: Ordinal) -> Result {
        value.set(device.driver()?.device.attribute(attribute)?)
    }

    #[export(cuDeviceGetProperties = 2000)]
    fn properties(properties: Out<[i32; 14]>, device: Ordinal) -> Result {
        let device = &device.driver()?.device;
        properties.set(PROPERTIES.map(|property| device.attribute(property).expect("it is an attribute")))
    }

    #[export(cuDeviceComputeCapability = 2000)]
    fn compute_capability(major: Out<i32>, minor: Out<i32>, device: Ordinal) -> Result {
        device.driver()?;
        let capability = capability::settled();
        major.set(capability.major.into())?;
        minor.set(capability.minor.into())
    }

    /// A device is not its own peer.
    #[export(cuDeviceCanAccessPeer = 4000)]
    fn can_access_peer(can: Out<i32>, device: Ordinal, peer: Ordinal) -> Result {
        device.driver()?;
        peer.driver()?;
        can.set(0)
    }

    #[export(cuDeviceGetExecAffinitySupport = 11040)]
    fn supports_affinity(supported: Out<i32>, _kind: u32, device: Ordinal) -> Result {
        device.driver()?;
        supported.set(0)
    }
);
