//! Copies blocks from one function to another.

use super::*;

/// What the blocks and values of the source became.
#[derive(Default)]
pub struct Copies {
    pub blocks: FxHashMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Copies {
    /// Copies `blocks` with their arguments and edges unchanged, for [`Copies::connect`] to translate.
    pub fn new(source: &Function, blocks: &[Block], target: &mut Function) -> Self {
        let mut copies = Self::default();
        for &block in blocks {
            let mut data = source[block].clone();
            for value in data.params.iter_mut().chain(&mut data.body) {
                let copy = target.values.push(source[*value].clone());
                copies.values.insert(std::mem::replace(value, copy), copy);
            }
            copies.blocks.insert(block, target.blocks.push(data));
        }
        copies
    }

    /// Points the copies at each other. `outside` stands in for each value that was not copied.
    pub fn connect(&self, target: &mut Function, mut outside: impl FnMut(&mut Function, Value) -> Value) {
        let mut blocks: Vec<Block> = self.blocks.values().copied().collect();
        blocks.sort_unstable();
        for block in blocks {
            let uses: Vec<Value> = target.uses(block).collect();
            let translate =
                |value| self.values.get(&value).copied().unwrap_or_else(|| outside(target, value));
            let mut translated = uses.into_iter().map(translate).collect::<Vec<_>>().into_iter();
            target.map_uses(block, |_| translated.next().expect("uses are visited in one order"));
            for edge in target[block].terminator.edges_mut() {
                edge.target = self.blocks[&edge.target];
            }
        }
    }
}
