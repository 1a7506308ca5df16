//! Loads whose lanes are not evenly spaced, each by the cheapest way that its index allows.

use super::Vectorizer;
use super::address::Address;
use crate::ir::*;
use crate::shapes::Shape;

/// From this size, the fields that a lane gathers count as a record.
const RECORD_BYTES: u32 = 16;

impl Vectorizer<'_, '_> {
    /// Right for any address and any mask.
    pub(super) fn gather(&self, access: Access, address: Address, fields: usize) -> Vec<Value> {
        let b = &self.b;
        let lane_by_lane = || self.load_lanes(access, address, fields, self.index_vector(address), self.mask);
        if let Some((teams, teamed)) = self.teamed(access, address) {
            let lanes = Lanes { teams: Some(teams), ..teamed.lanes(access, fields) };
            let by_teams = || self.load_fields(lanes, [teamed.base, b.nothing(), b.nothing()]);
            let is_safe =
                if self.is_padded(access, teamed) { b.literal(Type::PRED, true) } else { self.is_full() };
            return b.usually(is_safe, by_teams, lane_by_lane);
        }
        let index = address.index.map(|index| index.value).filter(|&it| !self.shapes[it].is_strided());
        match index.map(|index| self.source.possible_bits(index)) {
            Some(bit) if address.stride == 0 && bit.is_power_of_two() => {
                self.pick_row(access, address, fields, bit)
            }
            Some(_) if address.stride == 0 || self.is_padded(access, address) => {
                self.gather_all_lanes(access, address, fields)
            }
            _ => lane_by_lane(),
        }
    }

    /// The same address with no index, and a stride from team to team.
    pub(super) fn teamed(&self, access: Access, address: Address) -> Option<(Teams, Address)> {
        let index = address.index.filter(|_| address.stride == 0)?;
        let Shape::Teamed(teams, stride) = self.shapes[index.value] else { return None };
        // An offset into a window is too small to wrap.
        let cannot_wrap = self.source[index.value].ty == Type::B64 || !access.space.has_host_addresses();
        let base = address.at_index(&self.b, self.form(index.value));
        let teamed = Address { base, stride: stride * index.scale, index: None };
        (cannot_wrap && teamed.is_in_range()).then_some((teams, teamed))
    }

    /// For an index that is 0 or `bit`, as into the coefficients of a sine and a cosine. A row that no lane wants
    /// may not exist, so the other is read in its place.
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
        if access.element.bytes() * (fields as u32) < RECORD_BYTES || !access.space.has_host_addresses() {
            return load(b.usually(self.is_full(), || vec![index], || vec![patched(first_active())])[0]);
        }
        // Neighbours that walk a tree or a table often want the same record, and a test costs little beside this gather.
        let first = first_active();
        let strays = b.emit(Op::ToBits, Type::B32, &[b.not(b.eq(index, self.spread(first, 0)))]);
        let same_for_all = || self.broadcast_fields(access, address.at_index(b, first), fields);
        b.either(b.eq(b.and(self.mask, strays), 0), same_for_all, || load(patched(first)))
    }
}
