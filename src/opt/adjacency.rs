//! Brings together the accesses of a thread to adjacent elements, and makes words of bytes and halves.
//!
//! Where neighbouring threads are not adjacent in memory, as in an array of pixels or other records, each access is a gather
//! or a scatter of its own. A CPU needs no alignment, so it can move at once what a GPU could not.

use crate::ir::*;
use crate::shapes::{Layout, Scope, Shapes};
use rustc_hash::FxHashMap;

/// How many instructions an access may pass.
const WINDOW: usize = 96;

const WORD_BYTES: u32 = 4;

pub fn combine_accesses(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !cfg.order().iter().any(|&block| !runs(function, block).is_empty()) {
        return;
    }
    let layout = Layout::normalize(function);
    let shapes = Shapes::new(function, &layout, Scope::TYPICAL_GROUP);
    let is_gathered = |run: &Vec<Value>| {
        let size = access_of(function, run[0]).element.bytes();
        shapes[function[run[0]].args[0]].stride().is_none_or(|stride| stride.unsigned_abs() > size.into())
    };
    let runs: Vec<Vec<Value>> =
        layout.order().iter().flat_map(|&block| runs(function, block)).filter(is_gathered).collect();
    let run_of: FxHashMap<Value, usize> = runs
        .iter()
        .enumerate()
        .flat_map(|(index, run)| run.iter().map(move |&value| (value, index)))
        .collect();

    // Loads go where the first of their run was, and stores where the last was.
    let mut stores_to_come: Vec<usize> = runs.iter().map(Vec::len).collect();
    let mut loaded = FxHashMap::default();
    let b = Builder::new(function);
    b.rewrite(&layout.cfg, |value| {
        let Some(&index) = run_of.get(&value) else { return b.append(value) };
        let Instruction { op, args, .. } = b.instruction(value);
        if let Op::Store(_) = op {
            stores_to_come[index] -= 1;
            if stores_to_come[index] == 0 {
                store(&b, &runs[index], args[0]);
            }
            return b.nothing();
        }
        if !loaded.contains_key(&value) {
            loaded.extend(runs[index].iter().copied().zip(load(&b, &runs[index], args[0])));
        }
        let ((word, index), bits) = (loaded[&value], access_of(&b.function(), value).element.bits());
        b.field(word, index, bits, false)
    });
}

fn access_of(function: &Function, value: Value) -> Access {
    function[value].op.access().expect("the instruction accesses memory")
}

/// The block's runs of accesses to adjacent elements that can come together, each by rising address.
fn runs(function: &Function, block: Block) -> Vec<Vec<Value>> {
    let body = &function[block].body;
    let mut is_taken = vec![false; body.len()];
    let mut runs = Vec::new();
    for first in 0..body.len() {
        if is_taken[first] || !is_candidate(function[body[first]].op) {
            continue;
        }
        let mut kin = kin(function, body, first);
        kin.retain(|&index| !std::mem::replace(&mut is_taken[index], true));
        let access = |index: usize| access_of(function, body[index]);
        kin.sort_by_key(|&index| access(index).offset);
        let follows =
            |&a: &usize, &b: &usize| access(a).offset + access(a).element.bytes() as i32 == access(b).offset;
        let adjacent = kin.chunk_by(follows).filter(|run| run.len() > 1);
        runs.extend(adjacent.map(|run| run.iter().map(|&index| body[index]).collect()));
    }
    runs
}

/// The vectorizer finds adjacent loads of whole words by itself.
fn is_candidate(op: Op) -> bool {
    let is_plain = |access: Access| {
        access.ordering == crate::ptx::Ordering::Weak
            && !access.skips_cache
            && (access.space.has_host_addresses()
                || matches!(access.space, Space::Shared | Space::Local | Space::Const))
    };
    match op {
        Op::Load(access) => is_plain(access) && access.element.bytes() < WORD_BYTES,
        Op::Store(access) => is_plain(access),
        _ => false,
    }
}

/// The positions of an access and of the later ones that differ from it only in offset, as far as nothing holds them apart.
fn kin(function: &Function, body: &[Value], first: usize) -> Vec<usize> {
    let (own, pointer) = (access_of(function, body[first]), function[body[first]].args[0]);
    let is_store = matches!(function[body[first]].op, Op::Store(_));
    // For a load, the stores that its kin would have to pass.
    let (mut kin, mut stores) = (vec![first], Vec::new());
    for (index, &value) in body.iter().enumerate().skip(first + 1).take(WINDOW) {
        let is_kin = |other: Access| {
            Access { offset: own.offset, ..other } == own && function[value].args[0] == pointer
        };
        let overlaps = |other: Access| {
            kin.iter()
                .any(|&it| access_of(function, body[it]).offset.abs_diff(other.offset) < own.element.bytes())
        };
        let passes = |stores: &[usize]| stores.iter().all(|&store| function.may_precede(value, body[store]));
        match function[value].op {
            Op::Load(other) if !is_store && is_kin(other) && passes(&stores) => kin.push(index),
            Op::Store(_) if !is_store => stores.push(index),
            Op::Store(other) if is_kin(other) && !overlaps(other) => kin.push(index),
            Op::Load(_) | Op::Store(_) if is_store && passes(&kin) => {}
            Op::Load(_) if is_store => break,
            op if op.has_effect() => break,
            _ => {}
        }
    }
    kin
}

/// A run in pieces of a word, or of a half at its end: the access of each, and the accesses that it stands for.
fn pieces<'a>(b: &Builder, mut run: &'a [Value]) -> Vec<(Access, &'a [Value])> {
    let mut pieces = Vec::new();
    while let Some(&first) = run.first() {
        let access = access_of(&b.function(), first);
        let element = match (access.element, run.len()) {
            (Element::U8, 4..) | (Element::U16, 2..) => Element::B32,
            (Element::U8, 2..) => Element::U16,
            (element, _) => element,
        };
        let (own, rest) = run.split_at((element.bytes() / access.element.bytes()) as usize);
        pieces.push((Access { element, ..access }, own));
        run = rest;
    }
    pieces
}

/// Gives each element's word, and its number in that.
fn load(b: &Builder, run: &[Value], pointer: Value) -> Vec<(Value, u32)> {
    let fields = |(access, own): (Access, &[Value])| {
        std::iter::repeat(b.load(access, pointer)).zip(0..own.len() as u32)
    };
    pieces(b, run).into_iter().flat_map(fields).collect()
}

fn store(b: &Builder, run: &[Value], pointer: Value) {
    let bits = access_of(&b.function(), run[0]).element.bits();
    let pack = |(access, own): (Access, &[Value])| {
        let parts: Args = own.iter().map(|&store| b.function()[store].args[1]).collect();
        (access, if let [whole] = parts[..] { whole } else { b.pack(&parts, bits) })
    };
    for (access, word) in pieces(b, run).into_iter().map(pack).collect::<Vec<_>>() {
        b.store(access, pointer, word);
    }
}
