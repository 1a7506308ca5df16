//! Tensor maps.

use super::arguments::{Out, array, null_pointer};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::status::Status;
use ptxaot_runtime::abi::tensor::{ALIGN, Element, MAX_RANK, TensorMap};

/// In the order of `CUtensorMapDataType`.
const ELEMENTS: [Element; 16] = {
    use Element::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Flushed, Tf32, Tf32Flushed, B4, B4Padded, B6Padded]
};

// `CUtensorMapAllocClass`
const SMALL_ALLOCATION: u32 = 1;
const LARGE_ALLOCATION: u32 = 2;

entry_points!(
    #[export(cuTensorMapEncodeTiled = 12000)]
    fn encode_tiled(
        map: *mut TensorMap,
        element: u32,
        rank: u32,
        address: u64,
        sizes: *const u64,
        strides: *const u64,
        box_sizes: *const u32,
        steps: *const u32,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Result {
        let options = Options { interleave, swizzle, promotion, fill };
        // SAFETY: NVIDIA's contract, here and below.
        let common = unsafe { describe(element, rank, address, sizes, strides, steps, options) }?;
        // SAFETY: as above.
        unsafe { write(map, TensorMap { box_sizes: padded(box_sizes, rank)?, ..common }) }
    }

    #[export(cuTensorMapEncodeIm2col = 12000)]
    fn encode_im2col(
        map: *mut TensorMap,
        element: u32,
        rank: u32,
        address: u64,
        sizes: *const u64,
        strides: *const u64,
        lower_corner: *const i32,
        upper_corner: *const i32,
        channels: u32,
        pixels: u32,
        steps: *const u32,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Result {
        let options = Options { interleave, swizzle, promotion, fill };
        // SAFETY: NVIDIA's contract.
        let common = unsafe { describe(element, rank, address, sizes, strides, steps, options) }?;
        require(rank >= 3, "`im2col` needs three dimensions or more")?;
        // SAFETY: as above.
        let (lower, upper): ([i32; 3], [i32; 3]) =
            unsafe { (padded(lower_corner, rank - 2)?, padded(upper_corner, rank - 2)?) };
        // The coordinates of a corner share 16 bits.
        let limit = 1 << (16 / (rank - 2) - 1);
        require(
            lower.iter().chain(&upper).all(|it| (-limit..limit).contains(it)),
            "a corner is out of range",
        )?;
        let has_area = |axis: usize| i64::from(common.sizes[axis + 1]) > (lower[axis] - upper[axis]).into();
        require((0..rank as usize - 2).all(has_area), "the box is empty")?;
        let [lower_corner, upper_corner] = [lower, upper].map(|corner| corner.map(|it| it as i16));
        let box_sizes = [channels, pixels, 0, 0, 0];
        // SAFETY: as above.
        unsafe { write(map, TensorMap { box_sizes, lower_corner, upper_corner, is_im2col: 1, ..common }) }
    }

    #[export(cuTensorMapReplaceAddress = 12000)]
    fn replace_address(map: *mut TensorMap, address: u64) -> Result {
        check_place(map)?;
        // SAFETY: NVIDIA's contract.
        unsafe { write(map, TensorMap { address, ..*map }) }
    }

    /// No copy touches what lies outside its tensor, so the class has no effect.
    #[export(cuTensorMapSetAllocationClass = 13050)]
    fn set_allocation_class(map: *mut TensorMap, class: u32, effective: Out<u32>) -> Result {
        effective.offer(SMALL_ALLOCATION);
        check_place(map)?;
        require(class <= LARGE_ALLOCATION, "there is no such class")
    }
);

struct Options {
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
}

/// All of a map but its box.
///
/// # Safety
///
/// `sizes` and `steps` are null or have `rank` elements, and `strides` one less.
unsafe fn describe(
    element: u32,
    rank: u32,
    address: u64,
    sizes: *const u64,
    strides: *const u64,
    steps: *const u32,
    Options { interleave, swizzle, promotion, fill }: Options,
) -> Result<TensorMap> {
    driver()?;
    require((1..=MAX_RANK as u32).contains(&rank), "the rank is not from 1 to 5")?;
    let element = *ELEMENTS.get(element as usize).ok_or_else(|| invalid("there is no such type"))?;
    require(interleave <= 2 && promotion <= 3 && fill <= 1, "an option has no valid value")?;
    let unsupported = |what| Err(Status::NOT_SUPPORTED.because(format_args!("{what} are not supported")));
    let (swizzle, atomicity) = match swizzle {
        _ if interleave != 0 => return unsupported("interleaved tensors"),
        0..=3 => (swizzle as u8, 0),
        4 => (3, 1),
        5 => return unsupported("swizzles that flip"),
        6 => (3, 3),
        _ => return Err(invalid("there is no such swizzle")),
    };
    // SAFETY: the caller's promise.
    let (sizes, strides, steps): ([u64; MAX_RANK], _, _) =
        unsafe { (padded(sizes, rank)?, padded(strides, rank - 1)?, padded(steps, rank)?) };
    let is_size = |size| (1..=1 << 32).contains(size);
    require(sizes[..rank as usize].iter().all(is_size), "a size of the tensor is zero, or too large")?;
    Ok(TensorMap {
        address,
        strides,
        // No coordinate reaches so far.
        sizes: sizes.map(|size| size.try_into().unwrap_or(1 << 31)),
        steps,
        last_axis: rank as u8 - 1,
        element: element as u8,
        swizzle,
        atomicity,
        fills_with_nan: fill as u8,
        ..TensorMap::default()
    })
}

/// # Safety
///
/// As for [`array`].
unsafe fn padded<T: Copy + Default, const N: usize>(start: *const T, count: u32) -> Result<[T; N]> {
    // SAFETY: the caller's promise.
    let given = unsafe { array(start, count as usize) }?;
    Ok(std::array::from_fn(|index| given.get(index).copied().unwrap_or_default()))
}

fn check_place(map: *mut TensorMap) -> Result {
    driver()?;
    if map.is_null() {
        return Err(null_pointer());
    }
    require((map as u64).is_multiple_of(ALIGN), "the tensor map is not aligned to 64 bytes")
}

/// # Safety
///
/// `place` is null or valid.
unsafe fn write(place: *mut TensorMap, map: TensorMap) -> Result {
    check_place(place)?;
    map.check().map_err(invalid)?;
    // SAFETY: the caller's promise.
    unsafe { place.write(map) };
    Ok(())
}
