//! Tensor maps.

use super::arguments::{Out, array, null_pointer};
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::status::Status;
use ptxaot_runtime::abi::tensor::{ALIGN, Element, MAX_RANK, Mode, TensorMap};

/// In the order of `CUtensorMapDataType`.
const ELEMENTS: [Element; 16] = {
    use Element::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Flushed, Tf32, Tf32Flushed, B4, B4Padded, B6Padded]
};

// `CUtensorMapIm2ColWideMode`
const WIDE: u32 = 0;
const WIDE_128: u32 = 1;

/// `CU_TENSOR_MAP_SWIZZLE_64B`, `_128B` and `_128B_ATOM_32B`
const WIDE_SWIZZLES: [u32; 3] = [2, 3, 4];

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
        let axes = spatial_axes(rank)?;
        // SAFETY: as above.
        let corners = unsafe { [padded(lower_corner, axes)?, padded(upper_corner, axes)?] };
        let box_sizes = [channels, pixels, 0, 0, 0];
        let common = TensorMap { box_sizes, mode: Mode::Im2col as u8, ..common };
        // SAFETY: as above.
        unsafe { write(map, with_corners(common, corners, axes)?) }
    }

    #[export(cuTensorMapEncodeIm2colWide = 12080)]
    fn encode_wide(
        map: *mut TensorMap,
        element: u32,
        rank: u32,
        address: u64,
        sizes: *const u64,
        strides: *const u64,
        lower_corner: i32,
        upper_corner: i32,
        channels: u32,
        pixels: u32,
        steps: *const u32,
        interleave: u32,
        mode: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Result {
        let options = Options { interleave, swizzle, promotion, fill };
        // SAFETY: NVIDIA's contract.
        let common = unsafe { describe(element, rank, address, sizes, strides, steps, options) }?;
        spatial_axes(rank)?;
        if mode == WIDE_128 {
            return Err(
                Status::NOT_SUPPORTED.reporting("error: wide tensor maps of 128 pixels are not supported")
            );
        }
        require(mode == WIDE, "there is no such mode")?;
        require(WIDE_SWIZZLES.contains(&swizzle), "a wide map needs a swizzle of 64 or 128 bytes")?;
        let common = TensorMap { box_sizes: [channels, pixels, 0, 0, 0], mode: Mode::Wide as u8, ..common };
        // SAFETY: as above.
        unsafe { write(map, with_corners(common, [[lower_corner, 0, 0], [upper_corner, 0, 0]], 1)?) }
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
    if interleave != 0 {
        return Err(Status::NOT_SUPPORTED.reporting("error: interleaved tensor maps are not supported"));
    }
    let (swizzle, atomicity) = match swizzle {
        0..=3 => (swizzle as u8, 0),
        4..=6 => (3, swizzle as u8 - 3),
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

/// Those between the channels and the images.
fn spatial_axes(rank: u32) -> Result<u32> {
    require(rank >= 3, "`im2col` needs three dimensions or more").map(|()| rank - 2)
}

/// Bounds the box along so many axes, from axis 1 on.
fn with_corners(map: TensorMap, [lower, upper]: [[i32; 3]; 2], axes: u32) -> Result<TensorMap> {
    // The coordinates of a corner share 16 bits.
    let limit = 1 << (16 / axes - 1);
    require(lower.iter().chain(&upper).all(|it| (-limit..limit).contains(it)), "a corner is out of range")?;
    let has_area = |axis: usize| i64::from(map.sizes[axis + 1]) > (lower[axis] - upper[axis]).into();
    require((0..axes as usize).all(has_area), "the box is empty")?;
    let [lower_corner, upper_corner] = [lower, upper].map(|corner| corner.map(|it| it as i16));
    Ok(TensorMap { lower_corner, upper_corner, ..map })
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
