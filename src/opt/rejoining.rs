//! Passes a word to a block whole, where it is taken apart before each edge and put together after.
//!
//! LLVM does that to a vector of bytes or halves that a loop carries.

use crate::ir::*;
use cranelift_entity::SecondaryMap;

/// Where a byte comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Constant(u8),
    Of(Value, u8),
}

const ZERO: Byte = Byte::Constant(0);

pub fn rejoin_words(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut origins = Origins::default();
    let mut places = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for &block in cfg.order().iter().filter(|&&block| block != function.entry) {
        for (index, &param) in function[block].params.iter().enumerate() {
            places[param] = Some((block, index));
        }
    }
    let mut joined = Vec::new();
    for value in function.instructions(&cfg).filter(|&value| function[value].ty == Type::B32) {
        origins.0[value] = origins.trace(function, value);
        if let Some(parts) = origins.0[value].and_then(|bytes| Parts::of(bytes, &places)) {
            joined.push((value, parts));
        }
    }

    let mut replacements = Replacements::default();
    for (value, parts) in &joined {
        let edges = cfg.incoming(parts.block);
        let words = edges.iter().map(|&edge| {
            let args = &function.edge(edge).args;
            let bytes = parts.bytes.map(|(index, byte)| origins.of(function, args[index])[usize::from(byte)]);
            whole_word(function, bytes)
        });
        if let Some(words) = words.collect::<Option<Vec<_>>>() {
            replacements.insert(*value, function.add_param(parts.block, Type::B32));
            for (&edge, word) in edges.iter().zip(words) {
                function.edge_mut(edge).args.push(word);
            }
        }
    }
    if !joined.is_empty() {
        cfg.order().iter().for_each(|&block| function.map_uses(block, |value| replacements.of(value)));
    }
}

/// A word whose bytes come from several parameters of one block.
struct Parts {
    block: Block,
    /// For each, the parameter's index and its byte.
    bytes: [(usize, u8); 4],
}

impl Parts {
    fn of(origins: [Byte; 4], places: &SecondaryMap<Value, Option<(Block, usize)>>) -> Option<Self> {
        let [first, second, third, fourth] = origins.map(|origin| match origin {
            Byte::Of(value, byte) => places[value].map(|(block, index)| (block, (index, byte))),
            Byte::Constant(_) => None,
        });
        let parts = [first?, second?, third?, fourth?];
        let (block, (index, _)) = parts[0];
        let suits = parts.iter().all(|part| part.0 == block) && parts.iter().any(|part| part.1.0 != index);
        suits.then(|| Self { block, bytes: parts.map(|part| part.1) })
    }
}

/// The value that has just these bytes, if there is one at hand.
fn whole_word(function: &mut Function, bytes: [Byte; 4]) -> Option<Value> {
    match bytes {
        [Byte::Constant(a), Byte::Constant(b), Byte::Constant(c), Byte::Constant(d)] => {
            Some(function.constant(Type::B32, u32::from_le_bytes([a, b, c, d]).into()))
        }
        [Byte::Of(word, _), ..] if bytes == own_bytes(word) => Some(word),
        _ => None,
    }
}

fn own_bytes(word: Value) -> [Byte; 4] {
    [0, 1, 2, 3].map(|byte| Byte::Of(word, byte))
}

/// Those of each word that only moves the bytes of others.
#[derive(Default)]
struct Origins(SecondaryMap<Value, Option<[Byte; 4]>>);

impl Origins {
    fn of(&self, function: &Function, word: Value) -> [Byte; 4] {
        match function.as_constant(word) {
            Some(bits) => (bits as u32).to_le_bytes().map(Byte::Constant),
            None => self.0[word].unwrap_or(own_bytes(word)),
        }
    }

    fn trace(&self, function: &Function, value: Value) -> Option<[Byte; 4]> {
        let Instruction { op, ref args, .. } = function[value];
        let arg = |index: usize| self.of(function, args[index]);
        let shift =
            || Some(function.as_constant(args[1]).filter(|&bits| bits % 8 == 0 && bits < 32)? as usize / 8);
        let byte = |at: usize| match op {
            Op::Binary(Binary::Shl) => Some(at.checked_sub(shift()?).map_or(ZERO, |from| arg(0)[from])),
            Op::Binary(Binary::ShrUnsigned) => Some(arg(0).get(at + shift()?).copied().unwrap_or(ZERO)),
            Op::Binary(Binary::And) => match (arg(0)[at], arg(1)[at]) {
                (byte, Byte::Constant(0xff)) => Some(byte),
                (ZERO, _) | (_, ZERO) => Some(ZERO),
                _ => None,
            },
            Op::Binary(Binary::Or) => match (arg(0)[at], arg(1)[at]) {
                (byte, ZERO) | (ZERO, byte) => Some(byte),
                _ => None,
            },
            Op::PermuteBytes => {
                let selector = function.as_constant(args[2])? as usize >> (4 * at) & 0xf;
                (selector < 8).then(|| arg(selector / 4)[selector % 4])
            }
            _ => None,
        };
        Some([byte(0)?, byte(1)?, byte(2)?, byte(3)?])
    }
}
