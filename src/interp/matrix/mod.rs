//! Warp-wide matrix instructions: fragments become whole matrices, which are multiplied as in a textbook.

mod layout;
mod product;

pub use layout::Elements;

use super::lanes::{Row, WARP_SIZE, low_bits};
use super::memory::Memory;
use crate::ptx::matrix::{Fragment, MatrixType, Product, Role, Rows, Shape, Storage};
use crate::ptx::{Matrix, Space};
use layout::Layout;
use ptxaot_runtime::engine::Fault;

/// What the register of `movmatrix` holds.
const TILE: Fragment = Fragment { role: Role::A, shape: Shape { m: 8, n: 8, k: 8 }, ty: MatrixType::F16 };

/// What matrices are made of: data, or for the sanitizer the bits of the data that are undefined.
pub trait Medium {
    fn read(&mut self, lane: usize, space: Space, address: u64, bytes: &mut [u8]) -> Result<(), Fault>;

    fn write(&mut self, lane: usize, space: Space, address: u64, bytes: &[u8]) -> Result<(), Fault>;

    /// The address of the block's own shared memory.
    fn shared_start(&self) -> u32;

    /// D, from A, B and C, and any factors of A and B. `k_of` takes a row of A and the place of an element that it stores.
    fn multiply(
        product: &Product,
        operands: [&Elements; 3],
        factors: Option<&[Elements; 2]>,
        k_of: impl Fn(usize, usize) -> usize,
    ) -> Elements;
}

impl Medium for &Memory {
    fn read(&mut self, lane: usize, space: Space, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        Memory::read(self, lane, space, address, bytes)
    }

    fn write(&mut self, lane: usize, space: Space, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        Memory::write(self, lane, space, address, bytes)
    }

    fn shared_start(&self) -> u32 {
        self.cluster.shared_start
    }

    fn multiply(
        product: &Product,
        operands: [&Elements; 3],
        factors: Option<&[Elements; 2]>,
        k_of: impl Fn(usize, usize) -> usize,
    ) -> Elements {
        product::multiply(product, operands, factors, k_of)
    }
}

/// Runs once all lanes of a warp are at the instruction. There is a row for each of its operands, in order.
pub fn execute(
    op: &Matrix,
    medium: &mut impl Medium,
    sources: &[Row],
    results: &mut [Row],
) -> Result<(), Fault> {
    match *op {
        Matrix::Load(fragment, storage) => {
            let matrix = load(medium, fragment, fragment.ty, storage, strided(fragment, sources))?;
            for copy in results.chunks_mut(fragment.registers()) {
                Layout::of(fragment).scatter(&matrix, copy);
            }
        }
        Matrix::Store(fragment, storage) => {
            store(medium, fragment, storage, strided(fragment, sources), &sources[2..])?;
        }
        Matrix::LoadRows(rows @ Rows { tile, stored, storage }) => {
            for (index, registers) in results.chunks_mut(tile.registers()).enumerate() {
                let matrix = load(medium, tile, stored, storage, listed(rows, index, &sources[0]))?;
                Layout::of(tile).scatter(&matrix, registers);
            }
        }
        Matrix::StoreRows(rows @ Rows { tile, storage, .. }) => {
            for (index, registers) in sources[1..].chunks(tile.registers()).enumerate() {
                store(medium, tile, storage, listed(rows, index, &sources[0]), registers)?;
            }
        }
        Matrix::Transpose => {
            Layout::of(TILE).scatter(&Layout::of(TILE).gather(sources).transposed(), results)
        }
        Matrix::Product(product) => product::execute(&product, medium, sources, results)?,
    }
    Ok(())
}

/// For each run of adjacent elements of matrix `index`, the lane that gives its base, and that base.
fn listed(rows: Rows, index: usize, bases: &Row) -> impl Fn(usize) -> (usize, u64) {
    let (lines, length) = rows.tile.size();
    let first = index * if rows.storage.transposed { length } else { lines };
    move |run| (first + run, bases[first + run])
}

/// For each run of adjacent elements of a `wmma` matrix, the lane that is said to access it, and its base.
fn strided(fragment: Fragment, sources: &[Row]) -> impl Fn(usize) -> (usize, u64) {
    let (base, stride) = (sources[0][0], u64::from(sources[1][0] as u32) * fragment.ty.bits() as u64 / 8);
    move |run| (run % WARP_SIZE, base.wrapping_add(run as u64 * stride))
}

fn load(
    medium: &mut impl Medium,
    fragment: Fragment,
    stored: MatrixType,
    Storage { space, offset, transposed }: Storage,
    start: impl Fn(usize) -> (usize, u64),
) -> Result<Elements, Fault> {
    let (lines, length) = fragment.size();
    let mut runs = if transposed { Elements::new(length, lines) } else { Elements::new(lines, length) };
    for (run, elements) in runs.lines_mut().enumerate() {
        let (lane, base) = start(run);
        read_run(medium, lane, space, base.wrapping_add_signed(offset), stored, elements)?;
    }
    Ok(if transposed { runs.transposed() } else { runs })
}

/// Reads adjacent elements.
fn read_run(
    medium: &mut impl Medium,
    lane: usize,
    space: Space,
    address: u64,
    ty: MatrixType,
    elements: &mut [u64],
) -> Result<(), Fault> {
    let bits = ty.bits();
    // The longest run, and room to read a whole word at its last element.
    let mut bytes = [0; 128 + 8];
    medium.read(lane, space, address, &mut bytes[..elements.len() * bits / 8])?;
    for (position, element) in (0..).step_by(bits).zip(elements) {
        let word = u64::from_le_bytes(std::array::from_fn(|byte| bytes[position / 8 + byte]));
        *element = word >> (position % 8) & low_bits(bits as u32);
    }
    Ok(())
}

fn store(
    medium: &mut impl Medium,
    fragment: Fragment,
    Storage { space, offset, transposed }: Storage,
    start: impl Fn(usize) -> (usize, u64),
    registers: &[Row],
) -> Result<(), Fault> {
    let matrix = Layout::of(fragment).gather(registers);
    let mut runs = if transposed { matrix.transposed() } else { matrix };
    let size = fragment.ty.bits() / 8;
    for (run, elements) in runs.lines_mut().enumerate() {
        let bytes: Vec<u8> =
            elements.iter().flat_map(|element| element.to_le_bytes().into_iter().take(size)).collect();
        let (lane, base) = start(run);
        medium.write(lane, space, base.wrapping_add_signed(offset), &bytes)?;
    }
    Ok(())
}
