//! [`Op::LoadLanes`] and [`Op::StoreLanes`]: contiguous accesses, gathers and scatters.
//!
//! Adjacent fields move up to a register at a time, and are transposed between one lane's *row* and one
//! field's *column*.

use super::*;
use cl::types::{F64X2, I32X4};

/// What finds each lane's first field.
#[derive(Clone, Copy)]
struct Addresses {
    lanes: Lanes,
    base: cl::Value,
    /// The kind of the indices, which are in the scratch space.
    index: Option<Element>,
}

impl Addresses {
    fn is_contiguous(&self) -> bool {
        self.index.is_none() && self.lanes.is_dense()
    }

    fn runs(self) -> impl Iterator<Item = Addresses> {
        self.lanes.runs(REGISTER_BYTES).into_iter().map(move |lanes| Addresses { lanes, ..self })
    }
}

impl Translator<'_> {
    pub(super) fn load_lanes(&mut self, lanes: Lanes, class: Class, args: &[Value]) -> Vec<Parts> {
        self.addresses(lanes, args).runs().flat_map(|run| self.load_run(run, class)).collect()
    }

    pub(super) fn store_lanes(&mut self, lanes: Lanes, args: &[Value]) {
        let mut fields = &args[3..];
        for run in self.addresses(lanes, args).runs() {
            let own = fields.split_off(..usize::from(run.lanes.fields)).expect("runs cover the fields");
            let class = if lanes.element.bytes() < 4 { Class::Integer } else { self.class(own[0]) };
            let columns: Vec<Parts> = own.iter().map(|&field| self.parts(field, class)).collect();
            self.store_run(run, &columns);
        }
    }

    /// Indices go through memory, from where they reach scalar registers with less work than from vectors.
    fn addresses(&mut self, lanes: Lanes, args: &[Value]) -> Addresses {
        let mut addresses = Addresses { lanes, base: self.integer(args[0]), index: None };
        if self.source.is_present(args[1]) {
            addresses.index = Some(self.source[args[1]].ty.element());
            let offsets = (self.source.scratch_size..).step_by(REGISTER_BYTES as usize);
            for (part, offset) in self.parts(args[1], Class::Integer).into_iter().zip(offsets) {
                let scratch = self.scratch_address();
                self.ins().store(unchecked(), part, scratch, offset as i32);
            }
        }
        addresses
    }

    /// An address and a displacement.
    fn lane_address(
        &mut self,
        Addresses { lanes, mut base, index }: Addresses,
        lane: u32,
    ) -> (cl::Value, i32) {
        if let Some(element) = index {
            let (scratch, offset) =
                (self.scratch_address(), self.source.scratch_size + lane * element.bytes());
            let index = self.load(element, Class::Integer, scratch, offset as i32);
            let is_signed = lanes.signed_index && element == Element::B32;
            let index = if is_signed { self.ins().sextend(I64, index) } else { self.resize(index, I64) };
            // In the form that folds into an x86 address, where the scale allows.
            let scaled = match lanes.scale {
                1 => index,
                scale @ 2.. if scale.count_ones() == 1 => {
                    self.ins().ishl_imm_u(index, i64::from(scale.ilog2()))
                }
                scale => self.ins().imul_imm_s(index, i64::from(scale)),
            };
            base = self.ins().iadd(base, scaled);
        }
        (base, lanes.start(lane))
    }

    fn load_run(&mut self, run: Addresses, class: Class) -> Vec<Parts> {
        let Lanes { element, fields, .. } = run.lanes;
        let ty = part_type(Type::from(element).vector(), class);
        let mut columns = vec![Parts::new(); fields.into()];
        for first in (0..self.source.lanes).step_by(ty.lane_count() as usize) {
            let step = (ty.lane_count() / u32::from(fields)) as usize;
            let rows: Parts = (first..first + ty.lane_count())
                .step_by(step)
                .map(|lane| self.load_rows(run, lane, ty))
                .collect();
            for (column, part) in columns.iter_mut().zip(self.transpose(&rows, true)) {
                column.push(part);
            }
        }
        columns
    }

    /// One register of rows, from this lane's on.
    fn load_rows(&mut self, run: Addresses, first: u32, ty: cl::Type) -> cl::Value {
        let Lanes { element, fields, .. } = run.lanes;
        let row_bytes = element.bytes() * u32::from(fields);
        let rows = if let Some(picked) = self.load_close_rows(run, first) {
            picked
        } else if run.is_contiguous() || row_bytes == REGISTER_BYTES {
            let (address, offset) = self.lane_address(run, first);
            match element {
                Element::U8 => {
                    let bytes = self.ins().load(I32, unchecked(), address, offset);
                    let bytes = self.ins().scalar_to_vector(I32X4, bytes);
                    let bytes = self.cast(bytes, I8X16);
                    let halves = self.ins().uwiden_low(bytes);
                    self.ins().uwiden_low(halves)
                }
                Element::U16 => self.ins().uload16x4(unchecked(), address, offset),
                // Cranelift would fold a load of the right type into SSE's `cmpps`, which faults unless it is aligned.
                _ if self.target.needs_aligned_operands() => {
                    self.ins().load(I8X16, unchecked(), address, offset)
                }
                _ => self.ins().load(ty, unchecked(), address, offset),
            }
        } else {
            let row = if row_bytes == 8 { Element::B64 } else { element };
            let mut parts = Parts::new();
            for lane in 0..REGISTER_BYTES / row_bytes.max(4) {
                let (address, offset) = self.lane_address(run, first + lane);
                // Floats go straight from memory into a lane.
                let loaded = self.load(row, Class::Float, address, offset);
                self.push_lane(&mut parts, lane, loaded);
            }
            parts[0]
        };
        self.cast(rows, ty)
    }

    /// Picks narrow elements out of one register's worth of bytes, if four lanes are that close together.
    fn load_close_rows(&mut self, run: Addresses, first: u32) -> Option<cl::Value> {
        let (stride, size) = (run.lanes.even_stride()?, run.lanes.element.bytes());
        let reach = |lanes: u32| (lanes - 1) * stride + size;
        let suits = run.index.is_none() && size < stride && reach(I32X4.lane_count()) <= REGISTER_BYTES;
        // The load stays between the first lane's element and the last lane's.
        let start =
            reach(self.source.lanes).checked_sub(REGISTER_BYTES).filter(|_| suits)?.min(first * stride);
        let bytes = self.ins().load(I8X16, unchecked(), run.base, run.lanes.offset + start as i32);
        let picks = self.vector_constant(I8X16, |byte| match (byte as u32 / 4, byte as u32 % 4) {
            (lane, within) if within < size => ((first + lane) * stride + within - start).into(),
            _ => u8::MAX.into(),
        });
        Some(self.ins().swizzle(bytes, picks))
    }

    fn store_run(&mut self, run: Addresses, columns: &[Parts]) {
        let per_part = self.type_of(columns[0][0]).lane_count();
        for (index, first) in (0..self.source.lanes).step_by(per_part as usize).enumerate() {
            let parts: Parts = columns.iter().map(|column| column[index]).collect();
            for (rows, lane) in self
                .transpose(&parts, false)
                .into_iter()
                .zip((first..).step_by(per_part as usize / columns.len()))
            {
                self.store_rows(run, lane, rows);
            }
        }
    }

    fn store_rows(&mut self, run: Addresses, first: u32, rows: cl::Value) {
        let Lanes { element, fields, .. } = run.lanes;
        let row_bytes = element.bytes() * u32::from(fields);
        if !run.is_contiguous() && row_bytes < REGISTER_BYTES {
            let (row, rows) =
                if row_bytes == 8 { (Element::B64, self.cast(rows, F64X2)) } else { (element, rows) };
            for lane in 0..self.type_of(rows).lane_count() {
                let (address, offset) = self.lane_address(run, first + lane);
                let value = self.ins().extractlane(rows, lane as u8);
                self.store(row, value, address, offset);
            }
            return;
        }
        let value = match element {
            Element::U8 => self.packed(rows, &[0, 4, 8, 12].repeat(4), I32),
            Element::U16 => self.packed(rows, &[0, 2, 4, 6].repeat(2), F64),
            _ => rows,
        };
        let (address, offset) = self.lane_address(run, first);
        self.ins().store(unchecked(), value, address, offset);
    }

    fn packed(&mut self, part: cl::Value, picks: &[u8], ty: cl::Type) -> cl::Value {
        let packed = self.shuffle(part, part, picks);
        let packed = self.cast(packed, vector_of(ty));
        self.ins().extractlane(packed, 0)
    }

    fn transpose(&mut self, parts: &[cl::Value], to_columns: bool) -> Parts {
        const HALVES: [&[u8]; 2] = [&[0, 2], &[1, 3]];
        const INTERLEAVE: [&[u8]; 2] = [&[0, 4, 1, 5], &[2, 6, 3, 7]];
        const SEPARATE: [&[u8]; 2] = [&[0, 2, 4, 6], &[1, 3, 5, 7]];
        let is_wide = self.type_of(parts[0]).lane_bits() == 64;
        let mut mix = |a, b, picks: [&[u8]; 2]| picks.map(|picks| self.shuffle(a, b, picks));
        match *parts {
            [a, b] if is_wide => mix(a, b, HALVES)[..].into(),
            [a, b] => mix(a, b, if to_columns { SEPARATE } else { INTERLEAVE })[..].into(),
            [a, b, c, d] => {
                let (low, high) = (mix(a, b, INTERLEAVE), mix(c, d, INTERLEAVE));
                (0..2).flat_map(|half| mix(low[half], high[half], HALVES)).collect()
            }
            _ => parts.into(),
        }
    }
}
