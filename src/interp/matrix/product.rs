//! `D = A * B + C`, in the order that [`Product`] fixes.

use super::layout::{Elements, Layout, QuadPair};
use super::{Medium, read_run};
use crate::interp::alu::{Format, directed_double, scale_factor};
use crate::interp::lanes::{Extension, Row};
use crate::ptx::matrix::{Fragment, MatrixType, Product, ProductForm, Scales};
use crate::ptx::{FloatOp, Rounding, Space};
use ptxaot_runtime::engine::Fault;
use std::ops::Range;

pub fn execute<M: Medium>(
    product: &Product,
    medium: &mut M,
    sources: &[Row],
    results: &mut [Row],
) -> Result<(), Fault> {
    let [a_count, b_count, c_count, _] = product.operand_counts();
    let (a, rest) = sources.split_at(a_count);
    let (b, rest) = rest.split_at(b_count);
    let (c, rest) = rest.split_at(c_count);
    let (fragment_a, fragment_b) = (product.fragment_a(), product.fragment_b());
    let quad_pairs = product.form == ProductForm::QuadPairs;
    for number in 0..if quad_pairs { 4 } else { 1 } {
        let layout = |fragment, transposed| {
            Layout::new(fragment, quad_pairs.then_some(QuadPair { number, transposed }))
        };
        let mut c = layout(product.accumulator(product.c), false).gather(c);
        let a = match (product.form, rest) {
            (ProductForm::Warpgroup { shared_a: true }, [.., warp]) => {
                described(medium, a[0][0], fragment_a, warp[0] as usize % 4 * 16, product.transposed_a)?
            }
            _ => layout(fragment_a, product.transposed_a).gather(a),
        };
        let b = match (product.form, rest) {
            (ProductForm::Warpgroup { .. }, [.., add_c, _]) => {
                if add_c[0] == 0 {
                    c = Elements::new(c.lines, c.length);
                }
                described(medium, b[0][0], fragment_b, 0, product.transposed_b)?
            }
            _ => layout(fragment_b, product.transposed_b).gather(b),
        };
        let factors = product.scales.map(|scales| factors(scales, &rest[rest.len() - Scales::SOURCES..]));
        let d = M::multiply(product, [&a, &b, &c], factors.as_ref(), |row, stored| match rest {
            [metadata, selector, ..] if product.sparse => {
                sparse_k(product, metadata, selector[0] as usize, row, stored)
            }
            _ => stored,
        });
        layout(product.accumulator(product.d), false).scatter(&d, results);
    }
    Ok(())
}

/// The factor of each block of each row of A, and of each column of B.
fn factors(scales: Scales, sources: &[Row]) -> [Elements; 2] {
    let [a, b, selectors @ ..] = sources else { unreachable!("it has the factors") };
    let [byte_a, lanes_a, byte_b, lane_b] = [0, 1, 2, 3].map(|index| selectors[index][0] as usize);
    let byte = |word: u64, index: usize| word >> (index % 4 * 8) & 0xff;
    let of_a = |row: usize, block| byte(a[row % 8 * 4 + lanes_a % 2 * 2 + row / 8], byte_a + block);
    let of_b = |column: usize, block| byte(b[column * 4 + lane_b % 4], byte_b + block);
    [Elements::from_fn(16, scales.blocks, of_a), Elements::from_fn(8, scales.blocks, of_b)]
}

pub fn multiply(
    product: &Product,
    [a, b, c]: [&Elements; 3],
    factors: Option<&[Elements; 2]>,
    k_of: impl Fn(usize, usize) -> usize,
) -> Elements {
    let numbers =
        |matrix: &Elements, ty| matrix.all().iter().map(|&bits| number(ty, bits)).collect::<Vec<f64>>();
    let (left, right) = (numbers(a, product.a), numbers(&b.transposed(), product.b));
    let mut d = Elements::new(c.lines, c.length);
    for (row, d) in d.lines_mut().enumerate() {
        let start =
            |column| if product.c == MatrixType::F64 { f64::from_bits(c[(row, column)]) } else { 0.0 };
        let sums_over = |elements: Range<usize>| {
            let mut sums: Vec<f64> = (0..c.length).map(start).collect();
            for stored in elements {
                for (sum, &right) in sums.iter_mut().zip(&right[k_of(row, stored) * c.length..]) {
                    *sum = multiply_add(product, left[row * a.length + stored], right, *sum);
                }
            }
            sums
        };
        let sums = match product.scales.zip(factors) {
            None => sums_over(0..a.length),
            Some((scales, [of_a, of_b])) => {
                let (mut totals, length) = (vec![0.0; c.length], a.length / scales.blocks);
                for block in 0..scales.blocks {
                    for (column, sum) in
                        sums_over(block * length..(block + 1) * length).into_iter().enumerate()
                    {
                        let [of_a, of_b] = [of_a[(row, block)], of_b[(column, block)]];
                        totals[column] += sum * factor(scales, of_a) * factor(scales, of_b);
                    }
                }
                totals
            }
        };
        for (column, sum) in sums.into_iter().enumerate() {
            d[column] = finish(product, sum, c[(row, column)]);
        }
    }
    d
}

fn factor(scales: Scales, bits: u64) -> f64 {
    if scales.have_fractions { Format::E4M3.widen(bits).abs() } else { scale_factor(bits) }
}

#[inline]
fn multiply_add(product: &Product, a: f64, b: f64, sum: f64) -> f64 {
    match product.d {
        MatrixType::F64 if product.rounding == Rounding::NearestEven => a.mul_add(b, sum),
        MatrixType::F64 => {
            f64::from_bits(directed_double(FloatOp::Fma, [a, b, sum].map(f64::to_bits), product.rounding))
        }
        MatrixType::S32 if product.xor => sum + (a - b).abs(),
        MatrixType::S32 => sum + a * b,
        // The product is exact, and so short that rounding twice gives what rounding once does.
        _ => ((a * b + sum) as f32).into(),
    }
}

/// An element of D.
fn finish(product: &Product, sum: f64, c: u64) -> u64 {
    match product.d {
        MatrixType::F64 => sum.to_bits(),
        MatrixType::S32 if product.saturate => ((c as i32).saturating_add(sum as i32) as u32).into(),
        MatrixType::S32 => ((c as i32).wrapping_add(sum as i32) as u32).into(),
        _ => {
            let format = if product.d == MatrixType::F16 { Format::F16 } else { Format::F32 };
            let sum = if product.negate { 0.0 - sum } else { sum };
            let mut total = f64::from(sum as f32 + number(product.c, c) as f32);
            if product.saturate {
                let limit = format.widen(format.largest_finite());
                total = if total.is_nan() { 0.0 } else { total.clamp(-limit, limit) };
            }
            format.round(total, Rounding::NearestEven)
        }
    }
}

fn number(ty: MatrixType, bits: u64) -> f64 {
    use MatrixType::*;
    match ty {
        F16 => Format::F16.widen(bits),
        Bf16 => Format::BF16.widen(bits),
        Tf32 => Format::TF32.widen(bits >> 13),
        F32 => Format::F32.widen(bits),
        F64 => Format::F64.widen(bits),
        E4m3 => Format::E4M3.widen(bits),
        E5m2 => Format::E5M2.widen(bits),
        E3m2 => Format::E3M2.widen(bits),
        E2m3 => Format::E2M3.widen(bits),
        E2m1 => Format::E2M1.widen(bits),
        PaddedE2m1 => Format::E2M1.widen(bits >> 2),
        S32 | S8 | S4 => Extension::new(ty.bits() as u32, true).apply(bits) as i64 as f64,
        U8 | U6 | U4 | B1 => bits as f64,
    }
}

/// The column of a sparse A where a row's stored element belongs.
fn sparse_k(product: &Product, metadata: &Row, selector: usize, row: usize, stored: usize) -> usize {
    let bits = product.a.bits();
    // A chunk has four bits of metadata. It stores half of its columns.
    let columns = match bits {
        32 => 2,
        4 => 8,
        _ => 4,
    };
    let (chunk, in_chunk) = (stored / (columns / 2), stored % (columns / 2));
    let (lanes, lower) = (product.shape.k / columns / 4, row / 8);
    // Of a group's lanes, one has four chunks of both its rows, or else eight chunks of one row.
    let (lane, nibble) =
        if bits >= 16 { (chunk / 4, 4 * lower + chunk % 4) } else { (chunk / 8 * 2 + lower, chunk % 8) };
    let indices = (metadata[row % 8 * 4 + (selector * lanes + lane) % 4] >> (4 * nibble)) as usize;
    let index = |number: usize| indices >> (2 * number) & 3;
    chunk * columns
        + match bits {
            32 => index(0) / 2,
            4 => 2 * index(in_chunk / 2) + in_chunk % 2,
            _ => index(in_chunk),
        }
}

/// Reads the matrix that a `wgmma` descriptor describes, from line `first` on.
fn described(
    medium: &mut impl Medium,
    descriptor: u64,
    fragment: Fragment,
    first: usize,
    transposed: bool,
) -> Result<Elements, Fault> {
    let field = |position: u32| (descriptor >> position & 0x3fff) as usize * 16;
    let (start, leading_offset, stride_offset) = (field(0), field(16), field(32));
    let base_offset = (descriptor >> 49 & 7) as usize;
    let swizzle = [16, 128, 64, 32][(descriptor >> 62) as usize];
    let (bits, (lines, depth)) = (fragment.ty.bits(), fragment.size());
    // Elements are adjacent along the major dimension, and are read 16 bytes at a time.
    let (mut runs, first_minor, first_major) = if transposed {
        (Elements::new(depth, lines), 0, first)
    } else {
        (Elements::new(lines, depth), first, 0)
    };
    let (major_offset, minor_offset) = if transposed && swizzle == 16 {
        (stride_offset, leading_offset)
    } else {
        (leading_offset, stride_offset)
    };
    for (minor, run) in (first_minor..).zip(runs.lines_mut()) {
        for (byte, elements) in (first_major * bits / 8..).step_by(16).zip(run.chunks_mut(128 / bits)) {
            let in_atom = minor % 8 * swizzle + byte % swizzle;
            let plain =
                (start + minor / 8 * minor_offset + byte / swizzle * major_offset + in_atom) % (1 << 18);
            let address = plain ^ ((plain / 128 + 8 - base_offset) * 16 % swizzle);
            let address = address as u64 + u64::from(medium.shared_start());
            read_run(medium, 0, Space::Shared, address, fragment.ty, elements)?;
        }
    }
    Ok(if transposed { runs.transposed() } else { runs })
}
