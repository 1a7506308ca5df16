//! [`Op::LoadLanes`] and [`Op::StoreLanes`]: contiguous accesses, gathers and scatters.
//!
//! Adjacent fields move up to 16 bytes at a time, and are transposed between one lane's *row* and one field's
//! *column*. Shuffles keep to each half of a register, so the rows of a part's upper lanes go in the upper halves.
//!
//! A gather broadcasts each row from memory and blends it in. That takes no shuffle, and on Zen 3
//! `vgatherdps` is slower.

use super::build::immediate;
use super::narrow::NO_BYTE;
use super::vector::picks;
use super::*;
use std::ops::Range;

const HALF_BYTES: u32 = VECTOR_BYTES / 2;

/// What finds each lane's first field.
#[derive(Clone, Copy)]
struct Addresses {
    lanes: Lanes,
    base: Address,
    index: Option<Value>,
}

impl Addresses {
    fn is_contiguous(self) -> bool {
        self.index.is_none() && self.lanes.is_dense()
    }

    fn runs(self) -> impl Iterator<Item = Addresses> {
        self.lanes.runs(HALF_BYTES).into_iter().map(move |lanes| Addresses { lanes, ..self })
    }

    /// For a load, where three last fields are cheaper with the one before them than in two runs.
    fn overlapping_runs(self) -> Vec<Addresses> {
        let mut runs: Vec<Addresses> = self.runs().collect();
        if let [.., whole, pair, _] = runs[..]
            && (whole.lanes.fields, pair.lanes.fields) == (4, 2)
        {
            let offset = pair.lanes.offset - self.lanes.element.bytes() as i32;
            runs.truncate(runs.len() - 2);
            runs.push(Addresses { lanes: Lanes { offset, ..whole.lanes }, ..self });
        }
        runs
    }

    fn ty(self) -> Type {
        Type::from(self.lanes.element).vector()
    }

    fn lanes_per_half(self) -> u32 {
        HALF_BYTES / self.ty().element().bytes()
    }

    /// Whether two runs of lanes have the same rows, as teams may.
    fn are_alike(self, first: &Range<u32>, second: &Range<u32>) -> bool {
        let starts = |lanes: &Range<u32>| lanes.clone().map(|lane| self.lanes.start(lane));
        self.index.is_none() && starts(first).eq(starts(second))
    }

    /// The bytes that move at once.
    fn piece_bytes(self) -> u32 {
        if self.is_contiguous() { HALF_BYTES } else { self.lanes.row_bytes() }
    }

    /// Where a lane's row goes, by the lane's number within its part: in which register, and at which byte.
    fn row_place(self, lane: u32) -> (usize, u32) {
        let (half, lane) = (lane / self.lanes_per_half(), lane % self.lanes_per_half());
        let start = lane * self.lanes.row_bytes().max(4);
        ((start / HALF_BYTES) as usize, half * HALF_BYTES + start % HALF_BYTES)
    }
}

impl Selector<'_> {
    pub(super) fn load_lanes(&mut self, lanes: Lanes, args: &[Value]) -> Vec<Parts> {
        let addresses = self.addresses(lanes, args);
        if addresses.is_contiguous() && lanes.fields == 1 {
            return vec![self.load_contiguous(addresses, args[2])];
        }
        let runs = addresses.overlapping_runs();
        let mut columns = vec![Parts::new(); lanes.fields.into()];
        // Part by part, so that few indices hold registers at a time.
        for (index, own) in self.lanes_of_parts(addresses).enumerate() {
            let twin =
                self.lanes_of_parts(addresses).take(index).position(|it| addresses.are_alike(&it, &own));
            let mut parts: Vec<Operand> = Vec::new();
            if let Some(twin) = twin {
                parts.extend(columns.iter().map(|column| column[twin]));
            } else {
                for &run in &runs {
                    parts.truncate(
                        (run.lanes.offset - lanes.offset) as usize / lanes.element.bytes() as usize,
                    );
                    parts.extend(self.load_part(run, own.clone()));
                }
            }
            for (column, part) in columns.iter_mut().zip(parts) {
                column.push(part);
            }
        }
        columns
    }

    pub(super) fn store_lanes(&mut self, lanes: Lanes, args: &[Value]) {
        let addresses = self.addresses(lanes, args);
        let columns: Vec<Parts> = args[3..].iter().map(|&field| self.parts(field)).collect();
        if addresses.is_contiguous() && lanes.fields == 1 {
            return self.store_contiguous(addresses, args[2], &columns[0]);
        }
        for (index, lanes) in self.lanes_of_parts(addresses).enumerate() {
            let mut parts = columns.iter().map(|column| column[index]);
            for run in addresses.runs() {
                let own: Parts = parts.by_ref().take(run.lanes.fields.into()).collect();
                let rows = self.transpose(run, &own, false);
                self.store_rows(run, lanes.clone(), &rows);
            }
        }
    }

    fn addresses(&mut self, lanes: Lanes, args: &[Value]) -> Addresses {
        if !self.source.is_present(args[1]) {
            return Addresses { lanes, base: self.address(args[0]), index: None };
        }
        self.indices = Default::default();
        Addresses { lanes, base: self.base(args[0]), index: Some(args[1]) }
    }

    fn lane_memory(&mut self, Addresses { lanes, base, index }: Addresses, lane: u32) -> Operand {
        let address = base.offset(lanes.start(lane));
        Operand::Memory(index.map_or(address, |index| self.with_index(address, lanes, index, lane)))
    }

    fn lanes_of_parts(&self, addresses: Addresses) -> impl Iterator<Item = Range<u32>> + use<> {
        let count = self.source.lanes.min(2 * addresses.lanes_per_half());
        (0..self.source.lanes).step_by(count as usize).map(move |first| first..first + count)
    }

    fn access_masks(&mut self, addresses: Addresses, mask: Value) -> Option<Parts> {
        let bits = self.source.is_present(mask).then(|| self.parts(mask)[0])?;
        Some(self.lane_masks(bits, addresses.lanes.element))
    }

    fn load_contiguous(&mut self, addresses: Addresses, mask: Value) -> Parts {
        let masks = self.access_masks(addresses, mask);
        let opcode = match (addresses.lanes.element, self.is_half_full(addresses.ty())) {
            (Element::U8, true) => VEX_Vpmovzxbd_xmm_xmmm32,
            (Element::U8, false) => VEX_Vpmovzxbd_ymm_xmmm64,
            (Element::U16, true) => VEX_Vpmovzxwd_xmm_xmmm64,
            (Element::U16, false) => VEX_Vpmovzxwd_ymm_xmmm128,
            (_, true) => VEX_Vmovups_xmm_xmmm128,
            (_, false) => VEX_Vmovups_ymm_ymmm256,
        };
        let mut parts = Parts::new();
        for lanes in self.lanes_of_parts(addresses) {
            let memory = self.lane_memory(addresses, lanes.start);
            parts.push(match &masks {
                Some(masks) => self.op(VEX_Vmaskmovps_ymm_ymm_m256, [masks[parts.len()], memory]),
                None => self.op(opcode, [memory]),
            });
        }
        parts
    }

    fn store_contiguous(&mut self, addresses: Addresses, mask: Value, parts: &[Operand]) {
        let masks = self.access_masks(addresses, mask);
        let (element, is_half_full) = (addresses.lanes.element, self.is_half_full(addresses.ty()));
        for (index, lanes) in self.lanes_of_parts(addresses).enumerate() {
            let memory = self.lane_memory(addresses, lanes.start);
            if let Some(masks) = &masks {
                self.emit(Role::Effect, VEX_Vmaskmovps_m256_ymm_ymm, [memory, masks[index], parts[index]]);
                continue;
            }
            let packed = match element {
                Element::U8 => self.low_bytes(parts[index]),
                Element::U16 => self.low_halves(parts[index]),
                _ => parts[index],
            };
            let opcode = match (element, is_half_full) {
                (Element::U8, true) => VEX_Vmovd_rm32_xmm,
                (Element::U8, false) | (Element::U16, true) => VEX_Vmovq_rm64_xmm,
                (Element::U16, false) | (_, true) => VEX_Vmovups_xmmm128_xmm,
                (_, false) => VEX_Vmovups_ymmm256_ymm,
            };
            self.emit(Role::Effect, opcode, [memory, packed]);
        }
    }

    /// The low byte of each word, at the start of a register.
    fn low_bytes(&mut self, x: Operand) -> Operand {
        let sources = self.constant(Element::U8, |byte| (byte % 4 * 4).into());
        let packed = self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [x, sources]);
        let upper = self.half(packed, true);
        self.op(VEX_Vpunpckldq_xmm_xmm_xmmm128, [packed, upper])
    }

    /// One part of each column.
    fn load_part(&mut self, run: Addresses, lanes: Range<u32>) -> Parts {
        if let Some(parts) = self.blend_teams(run, lanes.clone()) {
            return parts;
        }
        let rows = self.load_rows(run, lanes);
        self.transpose(run, &rows, true)
    }

    /// Broadcasts each field, if the lanes are in one team or two.
    fn blend_teams(&mut self, run: Addresses, lanes: Range<u32>) -> Option<Parts> {
        let (teams, size) = (run.lanes.teams?, run.lanes.element.bytes());
        let [first, last] = [lanes.start, lanes.end - 1];
        let opcode = match run.lanes.element {
            _ if teams.of(last) > teams.of(first) + 1 => return None,
            Element::B32 => VEX_Vbroadcastss_ymm_m32,
            Element::B64 => VEX_Vbroadcastsd_ymm_m64,
            Element::U8 | Element::U16 => return None,
        };
        let in_second_team = lanes.filter(|&lane| teams.of(lane) != teams.of(first));
        let words: u64 = in_second_team.map(|lane| low_bits(size / 4) << ((lane - first) * size / 4)).sum();
        let mut parts = Parts::new();
        for field in 0..u32::from(run.lanes.fields) {
            let memory =
                |lane| Operand::Memory(run.base.offset(run.lanes.start(lane) + (field * size) as i32));
            let mut part = self.op(opcode, [memory(first)]);
            if words != 0 {
                let second = self.op(opcode, [memory(last)]);
                part = self.op(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, [part, second, immediate(words as u8)]);
            }
            parts.push(part);
        }
        Some(parts)
    }

    /// The rows of one part's lanes, in one register for each field.
    fn load_rows(&mut self, run: Addresses, lanes: Range<u32>) -> Parts {
        if let Some(picked) = self.load_close_rows(run, lanes.clone()) {
            return smallvec![picked];
        }
        let (size, element) = (run.piece_bytes(), run.lanes.element);
        let middle = lanes.end.min(lanes.start + run.lanes_per_half());
        let has_equal_halves = run.are_alike(&(lanes.start..middle), &(middle..lanes.end));
        let mut rows = Parts::new();
        for lane in lanes.clone().step_by((size / run.lanes.row_bytes()) as usize) {
            let (memory, (register, offset)) =
                (self.lane_memory(run, lane), run.row_place(lane - lanes.start));
            let opcode = match size {
                HALF_BYTES if has_equal_halves && offset > 0 => continue,
                HALF_BYTES if has_equal_halves => VEX_Vbroadcastf128_ymm_m128,
                HALF_BYTES if offset > 0 => {
                    rows[register] =
                        self.op(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, [rows[register], memory, immediate(1)]);
                    continue;
                }
                HALF_BYTES => VEX_Vmovups_xmm_xmmm128,
                8 => VEX_Vbroadcastsd_ymm_m64,
                4 => VEX_Vbroadcastss_ymm_m32,
                2 => VEX_Vpbroadcastw_ymm_xmmm16,
                _ => VEX_Vpbroadcastb_ymm_xmmm8,
            };
            let loaded = self.op(opcode, [memory]);
            if offset == 0 {
                rows.push(loaded);
            } else {
                rows[register] = self.insert(rows[register], loaded, offset, size.max(4));
            }
        }
        if element.bytes() < 4 {
            let kept = self.repeated(Element::B32, low_bits(element.bits()));
            rows = self.each(VEX_Vpand_ymm_ymm_ymmm256, &rows, kept);
        }
        rows
    }

    /// Picks narrow elements out of 16 bytes for each half, if its four lanes are that close together.
    fn load_close_rows(&mut self, run: Addresses, lanes: Range<u32>) -> Option<Operand> {
        let (stride, size) = (run.lanes.even_stride()?, run.lanes.element.bytes());
        let reach = |lanes: u32| (lanes - 1) * stride + size;
        if run.index.is_some() || stride <= size || reach(4) > HALF_BYTES {
            return None;
        }
        // Each load stays between the first lane's element and the last lane's.
        let last_start = reach(self.source.lanes).checked_sub(HALF_BYTES)?;
        let start = |half: u32| last_start.min((lanes.start + 4 * half) * stride);
        let [low, high] =
            [0, 1].map(|half| Operand::Memory(run.base.offset(run.lanes.offset + start(half) as i32)));
        let low = self.op(VEX_Vmovups_xmm_xmmm128, [low]);
        let bytes = self.op(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, [low, high, immediate(1)]);
        let sources = self.constant(Element::U8, |byte| match (lanes.start + byte / 4, byte % 4) {
            (lane, within) if within < size && lanes.contains(&lane) => {
                (lane * stride + within - start(byte / HALF_BYTES)).into()
            }
            _ => NO_BYTE,
        });
        Some(self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [bytes, sources]))
    }

    /// In the order of the lanes, so that the highest is last where they share an address.
    fn store_rows(&mut self, run: Addresses, lanes: Range<u32>, rows: &[Operand]) {
        let size = run.piece_bytes();
        let upper_halves: Parts = rows.iter().map(|&row| self.half(row, true)).collect();
        for lane in lanes.clone().step_by((size / run.lanes.row_bytes()) as usize) {
            let (memory, (register, offset)) =
                (self.lane_memory(run, lane), run.row_place(lane - lanes.start));
            let half = if offset < HALF_BYTES { rows[register] } else { upper_halves[register] };
            let (opcode, source, position) = match (size, offset % HALF_BYTES) {
                (HALF_BYTES, _) if offset > 0 => (VEX_Vextractf128_xmmm128_ymm_imm8, rows[register], Some(1)),
                (HALF_BYTES, _) => (VEX_Vmovups_xmmm128_xmm, half, None),
                (8, 0) => (VEX_Vmovsd_m64_xmm, half, None),
                (8, _) => (VEX_Vmovhps_m64_xmm, half, None),
                (4, 0) => (VEX_Vmovss_m32_xmm, half, None),
                (4, within) => (VEX_Vextractps_rm32_xmm_imm8, half, Some(within / 4)),
                (2, within) => (VEX_Vpextrw_r32m16_xmm_imm8, half, Some(within / 2)),
                (_, within) => (VEX_Vpextrb_r32m8_xmm_imm8, half, Some(within)),
            };
            self.emit(Role::Effect, opcode, [memory, source].into_iter().chain(position.map(immediate)));
        }
    }

    fn transpose(&mut self, run: Addresses, parts: &[Operand], to_columns: bool) -> Parts {
        const WORDS: [Opcode; 2] = [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpckhps_ymm_ymm_ymmm256];
        const PAIRS: [Opcode; 2] = [VEX_Vunpcklpd_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256];
        match *parts {
            [a, b] if run.lanes.element == Element::B64 => self.interleave(PAIRS, a, b),
            [a, b] if to_columns => {
                let column = |field: u8| picks([field, field + 2, field, field + 2]);
                (0..2).map(|field| self.op(VEX_Vshufps_ymm_ymm_ymmm256_imm8, [a, b, column(field)])).collect()
            }
            [a, b] => self.interleave(WORDS, a, b),
            [a, b, c, d] => {
                let (first, second) = (self.interleave(WORDS, a, b), self.interleave(WORDS, c, d));
                (0..2).flat_map(|index| self.interleave(PAIRS, first[index], second[index])).collect()
            }
            _ => parts.into(),
        }
    }

    fn interleave(&mut self, opcodes: [Opcode; 2], a: Operand, b: Operand) -> Parts {
        opcodes.into_iter().map(|opcode| self.op(opcode, [a, b])).collect()
    }
}
