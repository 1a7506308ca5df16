//! The device, versions and errors.

use crate::context::{self, DEVICE, check_device, enter, initialize};
use crate::error::{Error, Result, UNRECOGNIZED};
use crate::properties::DeviceProperties;
use crate::types::{Address, Device, Out, Passed, required};
use crate::{driver, registry};
use std::ffi::c_char;
use std::slice;

/// The version of CUDA whose interface this is.
const VERSION: u32 = if cfg!(feature = "cuda-12") { 12090 } else { 13050 };

/// `cudaDeviceMapHost`, which always holds.
const MAP_HOST: u32 = 0x8;
/// `cudaInitDeviceFlagsAreValid`
const FLAGS_ARE_VALID: u32 = 0x1;

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> Error {
    Error::take_last()
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> Error {
    Error::last()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(error: Error) -> *const c_char {
    error.name().unwrap_or(UNRECOGNIZED).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(error: Error) -> *const c_char {
    match (error.name(), error.own_meaning()) {
        (None, _) => UNRECOGNIZED.as_ptr(),
        (_, Some(meaning)) => meaning.as_ptr(),
        (Some(name), None) => driver::meaning(error).unwrap_or(name.as_ptr()),
    }
}

fn set_flags(flags: u32) -> Result {
    driver::cuDevicePrimaryCtxSetFlags_v2(DEVICE, flags & !MAP_HOST)
}

pub fn describe(properties: Out<DeviceProperties>, device: Device) -> Result {
    let properties = required(properties)?;
    check_device(device)?;
    *properties = DeviceProperties::of(device)?;
    Ok(())
}

pub fn reset() -> Result {
    context::reset()?;
    registry::renew_managed()
}

calls! {
    fn cudaGetDeviceCount(count: Out<i32>) {
        let count = required(count)?;
        *count = 0;
        if context::is_device_hidden() {
            return Err(Error::NoDevice);
        }
        initialize()?;
        driver::call!(cuDeviceGetCount(count: &mut i32))
    }

    fn cudaRuntimeGetVersion(version: Out<u32>) {
        *required(version)? = VERSION;
        Ok(())
    }

    fn cudaDriverGetVersion(version: Out<i32>) {
        driver::cuDriverGetVersion(version)
    }

    fn cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz(
        name: Passed, address: Out<Address>, flags: u64, status: Out<u32>,
    ) {
        driver::cuGetProcAddress_v2(name, address, VERSION, flags, status)
    }

    fn cudaGetDriverEntryPointByVersion | cudaGetDriverEntryPointByVersion_ptsz(
        name: Passed, address: Out<Address>, version: u32, flags: u64, status: Out<u32>,
    ) {
        driver::cuGetProcAddress_v2(name, address, version, flags, status)
    }

    fn cudaGetDevice(device: Out<Device>) {
        initialize()?;
        *required(device)? = DEVICE;
        Ok(())
    }

    fn cudaChooseDevice(device: Out<Device>, wishes: Option<&DeviceProperties>) {
        initialize()?;
        *required(wishes.and(device))? = DEVICE;
        Ok(())
    }

    fn cudaSetDevice(device: Device) {
        check_device(device)?;
        context::enter_primary()
    }

    fn cudaInitDevice(device: Device, device_flags: u32, flags: u32) {
        check_device(device)?;
        match flags {
            0 => {}
            FLAGS_ARE_VALID => set_flags(device_flags)?,
            _ => return Err(Error::InvalidValue),
        }
        context::primary().map(drop)
    }

    fn cudaSetValidDevices(devices: *const Device, count: i32) {
        match usize::try_from(count) {
            Ok(0) => initialize(),
            Ok(count) if !devices.is_null() => {
                // SAFETY: the program's array has this length.
                unsafe { slice::from_raw_parts(devices, count) }.iter().copied().try_for_each(check_device)
            }
            _ => Err(Error::InvalidValue),
        }
    }

    fn cudaSetDeviceFlags(flags: u32) {
        initialize()?;
        set_flags(flags)
    }

    fn cudaGetDeviceFlags(flags: Out<u32>) {
        *required(flags)? = context::flags()? | MAP_HOST;
        Ok(())
    }

    fn cudaDeviceReset() {
        reset()
    }

    // The only device is not its own peer.
    fn cudaDeviceEnablePeerAccess(peer: Device, _flags: u32) {
        check_device(peer).and(Err(Error::PeerAccessUnsupported))
    }

    fn cudaDeviceDisablePeerAccess(peer: Device) {
        check_device(peer).and(Err(Error::PeerAccessNotEnabled))
    }

    fn cudaDeviceGetP2PAttribute(_value: Passed, _attribute: u32, _from: Device, _to: Device) {
        initialize().and(Err(Error::InvalidDevice))
    }
}

forward! {
    after initialize;
    cudaDeviceGetAttribute => cuDeviceGetAttribute(value: Passed, attribute: u32, device: Device);
    cudaDeviceGetPCIBusId => cuDeviceGetPCIBusId(text: Passed, size: i32, device: Device);
    cudaDeviceGetByPCIBusId => cuDeviceGetByPCIBusId(device: Passed, text: Passed);
    cudaDeviceCanAccessPeer => cuDeviceCanAccessPeer(answer: Passed, device: Device, peer: Device);
}

forward! {
    after enter;
    cudaDeviceSynchronize => cuCtxSynchronize();
    cudaDeviceGetLimit => cuCtxGetLimit(value: Passed, limit: u32);
    cudaDeviceSetLimit => cuCtxSetLimit(limit: u32, value: usize);
    cudaDeviceGetCacheConfig => cuCtxGetCacheConfig(config: Passed);
    cudaDeviceSetCacheConfig => cuCtxSetCacheConfig(config: u32);
    cudaDeviceGetSharedMemConfig => cuCtxGetSharedMemConfig(config: Passed);
    cudaDeviceSetSharedMemConfig => cuCtxSetSharedMemConfig(config: u32);
    cudaDeviceGetStreamPriorityRange => cuCtxGetStreamPriorityRange(least: Passed, greatest: Passed);
    cudaCtxResetPersistingL2Cache => cuCtxResetPersistingL2Cache();
    cudaProfilerStart => cuProfilerStart();
    cudaProfilerStop => cuProfilerStop();
}
