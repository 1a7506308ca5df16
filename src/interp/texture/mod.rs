//! Textures and surfaces, one lane at a time.

mod cube;
mod lookup;
mod surface;
mod texel;

use super::lanes::{Lanes, Row};
use super::memory::Memory;
use crate::ptx::{Lookup, Query, Space, TextureOp};
use lookup::Sampling;
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::texture::{Descriptor, SIGNATURE};
use ptxaot_runtime::engine::Fault;
use smallvec::SmallVec;

/// Fills the bytes from this global address.
pub type Reader<'a> = &'a mut dyn FnMut(u64, &mut [u8]) -> Result<(), Fault>;

pub fn execute(
    op: TextureOp,
    memory: &Memory,
    active: Lanes,
    sources: &[Row],
    results: &mut [Row],
) -> Result<(), Fault> {
    for lane in active {
        let texture = descriptor(memory, lane, sources[0][lane])?;
        match op {
            TextureOp::Lookup(op) => {
                let mut read = |address, bytes: &mut [u8]| memory.read(lane, Space::Global, address, bytes);
                for (result, word) in results.iter_mut().zip(look_up(op, texture, sources, lane, &mut read)?)
                {
                    result[lane] = word.into();
                }
            }
            TextureOp::Query(query) => {
                let level = sources.get(1).map_or(0, |level| level[lane] as i32);
                results[0][lane] = answer(query, texture, level).into();
            }
            TextureOp::Locate(placing) => {
                let address = surface::locate(placing, texture, &words(&sources[1..], lane))
                    .map_err(|problem| memory.fault(lane, ErrorCode::BadAccess, problem))?;
                (results[0][lane], results[1][lane]) = (address.unwrap_or(0), address.is_some().into());
            }
            TextureOp::StoreFormatted => {
                let bytes = texel::encode(texture, &words(&sources[2..], lane)).to_le_bytes();
                memory.write(
                    lane,
                    Space::Global,
                    sources[1][lane],
                    &bytes[..texture.texel_bytes as usize],
                )?;
            }
        }
    }
    Ok(())
}

pub fn descriptor(memory: &Memory, lane: usize, handle: u64) -> Result<&Descriptor, Fault> {
    let refusal = |problem| Err(memory.fault(lane, ErrorCode::BadAccess, problem));
    if handle == 0 {
        return refusal("the texture or surface is null, or is not bound");
    }
    let mut signature = [0; size_of_val(&SIGNATURE)];
    memory.read(lane, Space::Global, handle, &mut signature)?;
    if signature != SIGNATURE.to_ne_bytes() || !handle.is_multiple_of(align_of::<Descriptor>() as u64) {
        return refusal("the handle is not that of a texture or a surface");
    }
    // SAFETY: the launch's caller vouches for handles as for addresses, and no descriptor changes meanwhile.
    Ok(unsafe { &*(handle as *const Descriptor) })
}

/// One lane's results. It reads only the texels that they depend on.
pub fn look_up(
    op: Lookup,
    texture: &Descriptor,
    sources: &[Row],
    lane: usize,
    read: Reader,
) -> Result<[u32; 4], Fault> {
    Sampling { op, texture, read }.run(op.operands(&words(&sources[1..], lane)))
}

fn words(sources: &[Row], lane: usize) -> SmallVec<[u32; 16]> {
    sources.iter().map(|source| source[lane] as u32).collect()
}

fn answer(query: Query, texture: &Descriptor, level: i32) -> u32 {
    match query {
        Query::Size(axis) => texture.levels[existing_level(texture, level)].size[axis as usize],
        Query::Layers => texture.layers,
        Query::Levels => texture.level_count,
        Query::HasNormalizedCoordinates => texture.has_normalized_coordinates,
        Query::Filter => texture.blends_texels,
        Query::AddressMode(axis) => texture.address_modes[axis as usize] as u32,
        Query::IsSigned => texture.is_signed,
    }
}

/// The nearest of the levels that there are.
fn existing_level(texture: &Descriptor, level: i32) -> usize {
    level.clamp(0, texture.level_count.max(1) as i32 - 1) as usize
}
