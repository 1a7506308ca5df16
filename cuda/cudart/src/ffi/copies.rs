//! Copies and fills.

use crate::context::{check_device, enter};
use crate::copy::{
    BoxCopy, Direction, Extent, Part, Pitched, Side, Transfer, fill, fill_box, fill_rectangle,
    run_through_rows,
};
use crate::error::Result;
use crate::types::{Address, Array, Device, Passed, Stream, required};

/// `cudaMemcpy3DPeerParms`
#[repr(C)]
struct PeerBoxCopy {
    from: Side,
    from_device: Device,
    to: Side,
    to_device: Device,
    extent: Extent,
}

fn between(one: Device, other: Device) -> Result<Direction> {
    check_device(one).and(check_device(other)).map(|()| Direction::WITHIN_DEVICE)
}

/// Exports a call that waits for its work, and one that takes a stream as well. The body sees which in
/// `$stream`.
macro_rules! with_and_without_stream {
    ($(
        fn $($waiting:ident)|+, $($queuing:ident)|+ ($($parameter:ident: $type:ty),* $(,)?)
        in $stream:ident $body:block
    )*) => {$(
        calls! {
            fn $($waiting)|+($($parameter: $type),*) {
                let $stream = None;
                $body
            }

            fn $($queuing)|+($($parameter: $type,)* $stream: Stream) {
                let $stream = Some($stream);
                $body
            }
        }
    )*};
}

/// The same for copies, whose bodies give a transfer and its direction.
macro_rules! copies {
    ($(fn $($waiting:ident)|+, $($queuing:ident)|+ ($($parameters:tt)*) $body:block)*) => {
        with_and_without_stream! {$(
            fn $($waiting)|+, $($queuing)|+ ($($parameters)*) in stream {
                let (transfer, direction): (Transfer, _) = $body;
                // SAFETY: the program vouches for its memory.
                unsafe { transfer.run(direction, stream) }
            }
        )*}
    };
}

copies! {
    fn cudaMemcpy | cudaMemcpy_ptds, cudaMemcpyAsync | cudaMemcpyAsync_ptsz(
        to: Address, from: Address, size: usize, direction: Direction,
    ) {
        (Transfer::Bytes { to, from, size }, direction)
    }

    fn cudaMemcpyPeer, cudaMemcpyPeerAsync(
        to: Address, to_device: Device, from: Address, from_device: Device, size: usize,
    ) {
        (Transfer::Bytes { to, from, size }, between(to_device, from_device)?)
    }

    fn cudaMemcpyToSymbol | cudaMemcpyToSymbol_ptds, cudaMemcpyToSymbolAsync | cudaMemcpyToSymbolAsync_ptsz(
        symbol: Address, from: Address, size: usize, offset: usize, direction: Direction,
    ) {
        (Transfer::ToSymbol { to: Part { symbol, offset, size }, from }, direction)
    }

    fn cudaMemcpyFromSymbol | cudaMemcpyFromSymbol_ptds,
    cudaMemcpyFromSymbolAsync | cudaMemcpyFromSymbolAsync_ptsz(
        to: Address, symbol: Address, size: usize, offset: usize, direction: Direction,
    ) {
        (Transfer::FromSymbol { to, from: Part { symbol, offset, size } }, direction)
    }

    fn cudaMemcpy2D | cudaMemcpy2D_ptds, cudaMemcpy2DAsync | cudaMemcpy2DAsync_ptsz(
        to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize,
        direction: Direction,
    ) {
        let (to, from) = (Side::rows(to, to_pitch), Side::rows(from, from_pitch));
        (Transfer::rectangle(to, from, width, height), direction)
    }

    fn cudaMemcpy3D | cudaMemcpy3D_ptds, cudaMemcpy3DAsync | cudaMemcpy3DAsync_ptsz(copy: Option<&BoxCopy>) {
        let copy = required(copy)?;
        (copy.transfer()?, copy.direction)
    }

    fn cudaMemcpy3DPeer | cudaMemcpy3DPeer_ptds, cudaMemcpy3DPeerAsync | cudaMemcpy3DPeerAsync_ptsz(
        copy: Option<&PeerBoxCopy>,
    ) {
        let PeerBoxCopy { from, from_device, to, to_device, extent } = *required(copy)?;
        let direction = between(to_device, from_device)?;
        (BoxCopy { to, from, extent, direction }.transfer()?, direction)
    }

    fn cudaMemcpy2DToArray | cudaMemcpy2DToArray_ptds, cudaMemcpy2DToArrayAsync | cudaMemcpy2DToArrayAsync_ptsz(
        to: Array, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize,
        direction: Direction,
    ) {
        (Transfer::rectangle(Side::in_array(to, x, y)?, Side::rows(from, pitch), width, height), direction)
    }

    fn cudaMemcpy2DFromArray | cudaMemcpy2DFromArray_ptds,
    cudaMemcpy2DFromArrayAsync | cudaMemcpy2DFromArrayAsync_ptsz(
        to: Address, pitch: usize, from: Array, x: usize, y: usize, width: usize, height: usize,
        direction: Direction,
    ) {
        (Transfer::rectangle(Side::rows(to, pitch), Side::in_array(from, x, y)?, width, height), direction)
    }
}

calls! {
    fn cudaMemcpy2DArrayToArray | cudaMemcpy2DArrayToArray_ptds(
        to: Array, to_x: usize, to_y: usize, from: Array, from_x: usize, from_y: usize, width: usize,
        height: usize, direction: Direction,
    ) {
        let (to, from) = (Side::in_array(to, to_x, to_y)?, Side::in_array(from, from_x, from_y)?);
        // SAFETY: neither side is in the program's memory.
        unsafe { Transfer::rectangle(to, from, width, height).run(direction, None) }
    }

    fn cudaMemcpyArrayToArray | cudaMemcpyArrayToArray_ptds(
        to: Array, to_x: usize, to_y: usize, from: Array, from_x: usize, from_y: usize, size: usize,
        direction: Direction,
    ) {
        let sides = [Side::in_array(to, to_x, to_y)?, Side::in_array(from, from_x, from_y)?];
        // SAFETY: as above.
        unsafe { run_through_rows(sides, size, direction, None) }
    }
}

with_and_without_stream! {
    fn cudaMemcpyToArray | cudaMemcpyToArray_ptds, cudaMemcpyToArrayAsync | cudaMemcpyToArrayAsync_ptsz(
        to: Array, x: usize, y: usize, from: Address, size: usize, direction: Direction,
    ) in stream {
        let sides = [Side::in_array(to, x, y)?, Side::rows(from, 0)];
        // SAFETY: the program vouches for its memory.
        unsafe { run_through_rows(sides, size, direction, stream) }
    }

    fn cudaMemcpyFromArray | cudaMemcpyFromArray_ptds, cudaMemcpyFromArrayAsync | cudaMemcpyFromArrayAsync_ptsz(
        to: Address, from: Array, x: usize, y: usize, size: usize, direction: Direction,
    ) in stream {
        let sides = [Side::rows(to, 0), Side::in_array(from, x, y)?];
        // SAFETY: as above.
        unsafe { run_through_rows(sides, size, direction, stream) }
    }

    fn cudaMemset | cudaMemset_ptds, cudaMemsetAsync | cudaMemsetAsync_ptsz(
        to: Address, value: i32, size: usize,
    ) in stream {
        fill(to, value, size, stream)
    }

    fn cudaMemset2D | cudaMemset2D_ptds, cudaMemset2DAsync | cudaMemset2DAsync_ptsz(
        to: Address, pitch: usize, value: i32, width: usize, height: usize,
    ) in stream {
        fill_rectangle(to, pitch, value, (width, height), stream)
    }

    fn cudaMemset3D | cudaMemset3D_ptds, cudaMemset3DAsync | cudaMemset3DAsync_ptsz(
        to: Pitched, value: i32, extent: Extent,
    ) in stream {
        fill_box(to, value, extent, stream)
    }
}

forward! {
    after enter;
    cudaMemcpyWithAttributesAsync | cudaMemcpyWithAttributesAsync_ptsz
        => cuMemcpyWithAttributesAsync(
            to: Passed, from: Passed, size: usize, attributes: Passed, stream: Stream,
        );
}
