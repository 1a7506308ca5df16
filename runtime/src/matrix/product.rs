//! Products of everything but `f64` and single bits: converts A and B, and chooses the routine that multiplies them.

use super::dense::{self, Floats, Halves, Integers, Totals};
use super::isa::Isa;
use super::panels::Room;
use super::sources::Sources;
use super::warp::{Warp, Warps};
use super::widen::{OfA, OfB, PanelOfA, PanelOfB, widen};
use super::{Format, Operation, Tile, flag, picked, scaled, sparse};

pub fn perform<I: Isa>(isa: I, op: Operation, warps: &Warps<'_>, room: &mut Room) {
    match op.d {
        _ if !op.is_common_product() => uncommon(isa.tiles(), op, warps, room),
        Format::F16 => common::<I, Halves>(isa, op, warps, room),
        Format::S32 if op.has(flag::SATURATE) => common::<I, Integers<true>>(isa, op, warps, room),
        Format::S32 => common::<I, Integers<false>>(isa, op, warps, room),
        _ => common::<I, Floats>(isa, op, warps, room),
    }
}

fn common<I: Isa, T: Totals>(isa: I, op: Operation, warps: &Warps<'_>, room: &mut Room) {
    isa.enter(
        #[inline(always)]
        || {
            let (sources, sink) = (&Sources::new(op, warps), &mut Tile::default());
            let step =
                if T::IS_ASSOCIATIVE { sources.b.words() } else { op.depth * sources.b.words_of_tile() };
            for_each_warp(
                isa.tiles(),
                warps,
                sources,
                room,
                #[inline(always)]
                |warp, a, b| {
                    sources.c.start::<u32>(warp);
                    dense::product::<I, T>(isa, op, warp, (a, b), step, sink);
                },
            );
        },
    );
}

fn uncommon(isa: impl Isa, op: Operation, warps: &Warps<'_>, room: &mut Room) {
    isa.enter(
        #[inline(always)]
        || {
            let (ops, sources) = (isa.tiles(), &Sources::new(op, warps));
            for_each_warp(
                isa,
                warps,
                sources,
                room,
                #[inline(always)]
                |warp, a, b| {
                    if op.has(flag::SCALED) {
                        return scaled::product(ops, op, warp, sources, a, b);
                    }
                    if op.has(flag::SPARSE) {
                        return sparse::product(ops, op, warp, sources, a, b);
                    }
                    for column in 0..op.columns {
                        for row in 0..op.rows {
                            let sums = picked::multiply(
                                ops,
                                a.strip(row),
                                b,
                                column,
                                0..b.height,
                                picked::dense_places,
                            );
                            sources.c.add(ops, op, warp, column * op.rows + row, &sums);
                        }
                    }
                },
            );
        },
    );
}

#[inline(always)]
fn for_each_warp(
    isa: impl Isa,
    warps: &Warps<'_>,
    sources: &Sources,
    room: &mut Room,
    mut multiply: impl FnMut(&Warp<'_>, PanelOfA, PanelOfB),
) {
    let Sources { a, b, .. } = sources;
    let (width, height) = (a.words().div_ceil(8), b.words());
    room.for_each_warp(
        warps,
        sources,
        (a.lines * width, |warp: Warp<'_>, blocks: &mut [_]| widen::<_, OfA>(isa, &warp, a, blocks, width)),
        (b.lines.div_ceil(2) * height, |warp: Warp<'_>, rows: &mut [_]| {
            widen::<_, OfB>(isa, &warp, b, rows, height)
        }),
        #[inline(always)]
        |warp, blocks, rows| multiply(warp, PanelOfA { blocks, width }, PanelOfB { rows, height }),
    );
}
