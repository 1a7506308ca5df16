//! Loads whose lanes are not evenly spaced, each by the cheapest way that its index allows.

use super::Vectorizer;
use super::address::{Address, Index, MAX_STEP};
use crate::ir::*;
use crate::shapes::Shape;
use ptxaot_runtime::abi::PADDING;

/// How much arithmetic is looked through.
const DEPTH: u32 = 4;

/// From this size, the fields that a lane gathers count as a record.
const RECORD_BYTES: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gather {
    /// The index has this stride from team to team.
    ByTeams(Teams, i64),
    /// The index is 0 or this bit, as into the coefficients of a sine and a cosine.
    TwoRows(u64),
    /// Inactive lanes can load with an active lane's index.
    AllLanes,
    ActiveLanes,
}

impl Vectorizer<'_, '_> {
    pub(super) fn gather_for(&self, access: Access, address: Address) -> Gather {
        let Some(index) = address.index.filter(|index| !self.shapes[index.value].is_strided()) else {
            return Gather::ActiveLanes;
        };
        match (self.shapes[index.value], self.source.possible_bits(index.value)) {
            _ if address.stride != 0 && self.is_padded(access, address) => Gather::AllLanes,
            _ if address.stride != 0 => Gather::ActiveLanes,
            (Shape::Teamed(teams, step), _) if !index.may_wrap && (step * index.scale).abs() <= MAX_STEP => {
                Gather::ByTeams(teams, step * index.scale)
            }
            (_, bit) if bit.is_power_of_two() => Gather::TwoRows(bit),
            _ => Gather::AllLanes,
        }
    }

    /// Right for any address and any mask.
    pub(super) fn gather(&self, access: Access, address: Address, fields: usize) -> Vec<Value> {
        match self.gather_for(access, address) {
            Gather::ByTeams(teams, stride) => self.load_by_teams(access, address, fields, teams, stride),
            Gather::TwoRows(bit) => self.pick_row(access, address, fields, bit),
            Gather::AllLanes => self.gather_all_lanes(access, address, fields),
            Gather::ActiveLanes => {
                self.load_lanes(access, address, fields, self.index_vector(address), self.mask)
            }
        }
    }

    fn load_by_teams(
        &self,
        access: Access,
        address: Address,
        fields: usize,
        teams: Teams,
        stride: i64,
    ) -> Vec<Value> {
        let b = &self.b;
        let first = self.form(address.index.expect("an index has the teams").value);
        let teamed = Address { base: address.at_index(b, first), stride, index: None };
        let lanes = Lanes { teams: Some(teams), ..teamed.lanes(access, fields) };
        let is_safe =
            if self.is_padded(access, teamed) { b.literal(Type::PRED, true) } else { self.is_full() };
        b.usually(
            is_safe,
            || self.load_fields(lanes, [teamed.base, b.nothing(), b.nothing()]),
            || self.gather_all_lanes(access, address, fields),
        )
    }

    /// A row that no lane wants may not exist, so the other is read in its place.
    fn pick_row(&self, access: Access, address: Address, fields: usize, bit: u64) -> Vec<Value> {
        let (b, index) = (&self.b, self.index_vector(address));
        let wants_first = b.eq(index, 0);
        let firsts = b.and(self.mask, b.emit(Op::ToBits, Type::B32, &[wants_first]));
        let [first, second] = [b.eq(firsts, 0), b.ne(firsts, self.mask)].map(|reads_second| {
            let row = b.select(reads_second, b.constant(b.ty(index).scalar(), bit), 0);
            self.broadcast_fields(access, address.at_index(b, row), fields)
        });
        first.into_iter().zip(second).map(|(first, second)| b.select(wants_first, first, second)).collect()
    }

    /// Inactive lanes take an active lane's index, which costs less than a loop over the mask.
    fn gather_all_lanes(&self, access: Access, address: Address, fields: usize) -> Vec<Value> {
        let (b, index) = (&self.b, self.index_vector(address));
        let first_active = || b.extract(index, b.unary(Unary::TrailingZeros, self.mask));
        let patched = |first| self.blend(self.mask, index, self.spread(first, 0));
        let load = |index| self.load_lanes(access, address, fields, index, b.nothing());
        if self.is_small_table(access, address, fields) {
            return load(index);
        }
        if access.element.bytes() * (fields as u32) < RECORD_BYTES || !access.space.has_host_addresses() {
            return load(b.usually(self.is_full(), || vec![index], || vec![patched(first_active())])[0]);
        }
        // Neighbours that walk a tree or a table often want the same record, and a test costs little beside this gather.
        let first = first_active();
        let strays = b.emit(Op::ToBits, Type::B32, &[b.not(b.eq(index, self.spread(first, 0)))]);
        let same_for_all = || self.broadcast_fields(access, address.at_index(b, first), fields);
        b.either(b.eq(b.and(self.mask, strays), 0), same_for_all, || load(patched(first)))
    }

    /// Whether the elements of all lanes, active or not, lie within the padding around an active one's.
    fn is_small_table(&self, access: Access, address: Address, fields: usize) -> bool {
        let Some(Index { value, scale, .. }) = address.index else { return false };
        let by_index = self.index_range(value, DEPTH).saturating_mul(scale.unsigned_abs());
        let by_lane = address.stride.unsigned_abs() * u64::from(self.lanes);
        let row = u64::from(access.element.bytes()) * fields as u64;
        self.is_padded(access, address) && by_index.saturating_add(by_lane + row) <= PADDING as u64
    }

    /// A bound on how far apart the numbers in any two lanes are.
    fn index_range(&self, value: Value, depth: u32) -> u64 {
        let Instruction { op, args, .. } = &self.source[value];
        match (self.shapes[value], op) {
            (Shape::Strided(stride), _) => stride.unsigned_abs() * u64::from(self.lanes),
            (_, Op::Binary(Binary::Add)) if depth > 0 => {
                self.index_range(args[0], depth - 1).saturating_add(self.index_range(args[1], depth - 1))
            }
            _ => self.bits_in_any_lane(value, DEPTH),
        }
    }

    /// Like [`Function::possible_bits`]. In an inactive lane, a load or an input may give any bits.
    fn bits_in_any_lane(&self, value: Value, depth: u32) -> u64 {
        let is_arithmetic = matches!(self.source[value].op, Op::Unary(_) | Op::Binary(_) | Op::Select);
        if self.shapes.is_uniform(value) {
            self.source.possible_bits(value)
        } else if is_arithmetic && depth > 0 && !self.shapes[value].has_base() {
            self.source.possible_bits_given(value, |arg| self.bits_in_any_lane(arg, depth - 1))
        } else {
            self.source[value].ty.all_ones()
        }
    }
}
