//! Makes accesses to adjacent elements the fields of one, which moves them together and transposes.

use super::address::Address;
use super::gather::Gather;
use super::{Remark, Vectorizer};
use crate::ir::*;
use crate::ptx::Ordering;
use crate::shapes::Shape;

const MAX_FIELD_BYTES: i32 = 32;
/// A gather takes more at once, as it has more to do before its first load.
const MAX_GATHERED_BYTES: i32 = 64;

/// How far ahead the other fields of a load are sought.
const LOOKAHEAD: usize = 64;

impl Vectorizer<'_, '_> {
    /// Emits the load that `rest` starts with, and any later ones that can join it.
    pub(super) fn loads(&mut self, rest: &[Value]) {
        let value = rest[0];
        if self.values[value].is_some() {
            return;
        }
        let (access, pointer) = self.access(value);
        if access.space == Space::Uniforms {
            self.values[value] = Some(self.group.saved_uniform(&self.b, access));
            return;
        }
        let address = self.address(access, pointer);
        if self.shapes.is_uniform(value) {
            let is_always_safe = access.space.is_read_only() && self.source.is_literal(pointer);
            let space = if is_always_safe { Space::Runtime } else { access.space };
            self.values[value] = Some(self.b.load(Access { space, ..access }, address.base));
            return;
        }
        let gather = self.gather_for(access, address);
        let fields = if self.has_fields(access, address) {
            self.adjacent_loads(rest, gather == Gather::AllLanes && self.expected_stride(address).is_none())
        } else {
            vec![Some(value)]
        };
        let first = fields[0].expect("a gap lies between two loads");
        let access = self.access(first).0;
        if !matches!(gather, Gather::ByTeams(..) | Gather::TwoRows(_)) {
            self.remark(access, address, fields.len());
        }
        self.prefetch(first, address);
        for (field, loaded) in fields.iter().zip(self.load(access, address, fields.len())) {
            if let Some(field) = *field {
                self.values[field] = Some(loaded);
            }
        }
    }

    /// Emits the store that `rest` starts with, and any later ones that can join it. Returns how many
    /// instructions that covered.
    pub(super) fn stores(&mut self, rest: &[Value]) -> usize {
        let (access, pointer) = self.access(rest[0]);
        let address = self.address(access, pointer);
        let (bytes, is_save) = (access.element.bytes() as i32, access.space == Space::Frame);
        let (mut stores, mut covered) = (vec![rest[0]], 1);
        for (index, &next) in rest.iter().enumerate().skip(1) {
            let size = bytes * stores.len() as i32;
            let joins = match self.source[next].op {
                Op::Store(other) if is_save => other.space == Space::Frame,
                Op::Store(other) if self.has_fields(access, address) && size < MAX_FIELD_BYTES => {
                    other == Access { offset: access.offset + size, ..access }
                        && self.access(next).1 == pointer
                }
                _ if index >= covered + LOOKAHEAD => false,
                Op::Load(_)
                    if !is_save && stores.iter().all(|&store| self.source.may_precede(next, store)) =>
                {
                    continue;
                }
                op if op.is_pure() && op.access().is_none() => continue,
                _ => false,
            };
            if !joins {
                break;
            }
            stores.push(next);
            covered = index + 1;
        }
        for (index, &between) in rest[..covered].iter().enumerate() {
            match self.source[between].op {
                Op::Store(_) => {}
                Op::Load(_) => self.loads(&rest[index..]),
                _ => self.values[between] = Some(self.instruction(between)),
            }
        }
        if is_save && self.lanes > 1 {
            self.save(&stores);
        } else if is_save {
            for &store in &stores {
                self.store(self.access(store).0, self.slot(store), &[self.stored(store)]);
            }
        } else {
            self.remark(access, address, stores.len());
            self.prefetch(stores[0], address);
            self.store(access, address, &stores.iter().map(|&store| self.stored(store)).collect::<Args>());
        }
        covered
    }

    fn has_fields(&self, access: Access, address: Address) -> bool {
        let bytes = i64::from(access.element.bytes());
        let is_dense = self.expected_stride(address) == Some(bytes);
        self.lanes > 1 && bytes >= 4 && access.ordering == Ordering::Weak && !is_dense
    }

    /// The loads of adjacent elements that include the first of `rest`, by address. A gather of records
    /// bridges a gap of one element, such as the `w` of a `float4`, which is in the same page as a neighbour.
    fn adjacent_loads(&self, rest: &[Value], is_gather: bool) -> Vec<Option<Value>> {
        let (access, pointer) = self.access(rest[0]);
        let bytes = access.element.bytes() as i32;
        let may_pass = |&value: &Value| {
            matches!(self.source[value].op, Op::Store(_)) || !self.source[value].op.has_effect()
        };
        let nearby = &rest[..rest.iter().take(LOOKAHEAD).take_while(|value| may_pass(value)).count()];
        let at = |offset: i32| {
            let op = Op::Load(Access { offset, ..access });
            let position = nearby.iter().position(|&value| {
                self.source[value].op == op && self.access(value).1 == pointer && self.values[value].is_none()
            })?;
            let mut stores = nearby[..position].iter().filter(|&&value| self.source[value].op.has_effect());
            Some(nearby[position]).filter(|&load| stores.all(|&store| self.source.may_precede(load, store)))
        };
        let neighbours = |step: i32, room: usize| {
            let mut found = Vec::new();
            while found.len() < room {
                let next = access.offset + step * (found.len() as i32 + 1);
                match at(next) {
                    None if is_gather && found.len() + 1 < room && at(next + step).is_some() => {
                        found.push(None)
                    }
                    None => break,
                    load => found.push(load),
                }
            }
            found
        };
        let limit = (if is_gather { MAX_GATHERED_BYTES } else { MAX_FIELD_BYTES } / bytes) as usize;
        let mut fields = neighbours(-bytes, limit - 1);
        fields.reverse();
        fields.push(Some(rest[0]));
        fields.extend(neighbours(bytes, limit - fields.len()));
        fields
    }

    fn remark(&mut self, access: Access, address: Address, fields: usize) {
        let size = i64::from(access.element.bytes()) * fields as i64;
        let remark =
            match (self.expected_stride(address), address.index.map(|index| self.shapes[index.value])) {
                _ if self.lanes == 1 => return,
                (None, _) => Remark::Scattered,
                (Some(stride), _) if stride != 0 && stride != size => Remark::Strided(stride),
                (_, Some(Shape::Likely(_))) => Remark::Tested,
                _ => return,
            };
        self.remarks.push((self.b.site(), remark));
    }
}
