//! Fills of device memory.

use super::copy::{Queue, form};
use super::stream::usable;
use crate::driver::driver;
use crate::error::Result;
use crate::handles::Handle;
use crate::stream::Stream;
use crate::work::copy::{Fill, Pattern};

entry_points!(
    #[export(cuMemsetD8_v2 = 3020, cuMemsetD8_v2_ptds = 7000)]
    fn row_8(address: usize, value: u8, count: usize) -> Result {
        fill((address, 0), value, (count, 1), None)
    }

    #[export(cuMemsetD8Async = 3020, cuMemsetD8Async_ptsz = 7000)]
    fn row_8_in(address: usize, value: u8, count: usize, stream: Handle<Stream>) -> Result {
        fill((address, 0), value, (count, 1), Some(stream))
    }

    #[export(cuMemsetD2D8_v2 = 3020, cuMemsetD2D8_v2_ptds = 7000)]
    fn rows_8(address: usize, pitch: usize, value: u8, count: usize, height: usize) -> Result {
        fill((address, pitch), value, (count, height), None)
    }

    #[export(cuMemsetD2D8Async = 3020, cuMemsetD2D8Async_ptsz = 7000)]
    fn rows_8_in(
        address: usize,
        pitch: usize,
        value: u8,
        count: usize,
        height: usize,
        stream: Handle<Stream>,
    ) -> Result {
        fill((address, pitch), value, (count, height), Some(stream))
    }

    #[export(cuMemsetD16_v2 = 3020, cuMemsetD16_v2_ptds = 7000)]
    fn row_16(address: usize, value: u16, count: usize) -> Result {
        fill((address, 0), value, (count, 1), None)
    }

    #[export(cuMemsetD16Async = 3020, cuMemsetD16Async_ptsz = 7000)]
    fn row_16_in(address: usize, value: u16, count: usize, stream: Handle<Stream>) -> Result {
        fill((address, 0), value, (count, 1), Some(stream))
    }

    #[export(cuMemsetD2D16_v2 = 3020, cuMemsetD2D16_v2_ptds = 7000)]
    fn rows_16(address: usize, pitch: usize, value: u16, count: usize, height: usize) -> Result {
        fill((address, pitch), value, (count, height), None)
    }

    #[export(cuMemsetD2D16Async = 3020, cuMemsetD2D16Async_ptsz = 7000)]
    fn rows_16_in(
        address: usize,
        pitch: usize,
        value: u16,
        count: usize,
        height: usize,
        stream: Handle<Stream>,
    ) -> Result {
        fill((address, pitch), value, (count, height), Some(stream))
    }

    #[export(cuMemsetD32_v2 = 3020, cuMemsetD32_v2_ptds = 7000)]
    fn row_32(address: usize, value: u32, count: usize) -> Result {
        fill((address, 0), value, (count, 1), None)
    }

    #[export(cuMemsetD32Async = 3020, cuMemsetD32Async_ptsz = 7000)]
    fn row_32_in(address: usize, value: u32, count: usize, stream: Handle<Stream>) -> Result {
        fill((address, 0), value, (count, 1), Some(stream))
    }

    #[export(cuMemsetD2D32_v2 = 3020, cuMemsetD2D32_v2_ptds = 7000)]
    fn rows_32(address: usize, pitch: usize, value: u32, count: usize, height: usize) -> Result {
        fill((address, pitch), value, (count, height), None)
    }

    #[export(cuMemsetD2D32Async = 3020, cuMemsetD2D32Async_ptsz = 7000)]
    fn rows_32_in(
        address: usize,
        pitch: usize,
        value: u32,
        count: usize,
        height: usize,
        stream: Handle<Stream>,
    ) -> Result {
        fill((address, pitch), value, (count, height), Some(stream))
    }
);

fn fill<T: Into<u32>>(
    (address, pitch): (usize, usize),
    value: T,
    (count, height): (usize, usize),
    queue: Queue,
) -> Result {
    let pattern =
        Pattern { address, pitch, value: value.into(), element_size: size_of::<T>() as u32, count, height };
    let driver = driver()?;
    driver.fill(&*usable(queue.unwrap_or_default())?, Fill::new(&driver.memory, pattern)?, form(queue))
}
