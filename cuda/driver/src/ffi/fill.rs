//! Fills of device memory.

use crate::copy;
use crate::driver::driver;
use crate::error::Result;
use crate::handles::Handle;
use crate::stream::Stream;

entry_points!(
    #[export(cuMemsetD8_v2 = 3020, cuMemsetD8_v2_ptds = 7000)]
    fn row_8(address: usize, value: u8, count: usize) -> Result {
        fill((address, 0), value, (count, 1), Handle::NULL)
    }

    #[export(cuMemsetD8Async = 3020, cuMemsetD8Async_ptsz = 7000)]
    fn row_8_in(address: usize, value: u8, count: usize, stream: Handle<Stream>) -> Result {
        fill((address, 0), value, (count, 1), stream)
    }

    #[export(cuMemsetD2D8_v2 = 3020, cuMemsetD2D8_v2_ptds = 7000)]
    fn rows_8(address: usize, pitch: usize, value: u8, count: usize, height: usize) -> Result {
        fill((address, pitch), value, (count, height), Handle::NULL)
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
        fill((address, pitch), value, (count, height), stream)
    }

    #[export(cuMemsetD16_v2 = 3020, cuMemsetD16_v2_ptds = 7000)]
    fn row_16(address: usize, value: u16, count: usize) -> Result {
        fill((address, 0), value, (count, 1), Handle::NULL)
    }

    #[export(cuMemsetD16Async = 3020, cuMemsetD16Async_ptsz = 7000)]
    fn row_16_in(address: usize, value: u16, count: usize, stream: Handle<Stream>) -> Result {
        fill((address, 0), value, (count, 1), stream)
    }

    #[export(cuMemsetD2D16_v2 = 3020, cuMemsetD2D16_v2_ptds = 7000)]
    fn rows_16(address: usize, pitch: usize, value: u16, count: usize, height: usize) -> Result {
        fill((address, pitch), value, (count, height), Handle::NULL)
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
        fill((address, pitch), value, (count, height), stream)
    }

    #[export(cuMemsetD32_v2 = 3020, cuMemsetD32_v2_ptds = 7000)]
    fn row_32(address: usize, value: u32, count: usize) -> Result {
        fill((address, 0), value, (count, 1), Handle::NULL)
    }

    #[export(cuMemsetD32Async = 3020, cuMemsetD32Async_ptsz = 7000)]
    fn row_32_in(address: usize, value: u32, count: usize, stream: Handle<Stream>) -> Result {
        fill((address, 0), value, (count, 1), stream)
    }

    #[export(cuMemsetD2D32_v2 = 3020, cuMemsetD2D32_v2_ptds = 7000)]
    fn rows_32(address: usize, pitch: usize, value: u32, count: usize, height: usize) -> Result {
        fill((address, pitch), value, (count, height), Handle::NULL)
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
        fill((address, pitch), value, (count, height), stream)
    }
);

fn fill<T: Copy>(place: (usize, usize), value: T, size: (usize, usize), stream: Handle<Stream>) -> Result {
    let driver = driver()?;
    driver.in_order(stream, |_| copy::fill(&driver.memory, place, value, size))
}
