//! Which values are still needed where.

use super::*;
use cranelift_entity::SecondaryMap;

impl Function {
    /// The values that each `wanted` block needs from earlier blocks, for itself or for later ones.
    pub fn live_in(&self, cfg: &Cfg, wanted: impl Fn(Block) -> bool) -> SecondaryMap<Block, Vec<Value>> {
        let homes = self.homes(cfg);
        let mut distant_uses: Vec<(Value, Block)> = Vec::new();
        for &block in cfg.order() {
            let is_distant = |&value: &Value| homes[value].is_some_and(|home| home != block);
            distant_uses.extend(self.uses(block).filter(is_distant).map(|value| (value, block)));
        }
        distant_uses.sort_unstable();

        let mut live = SecondaryMap::<Block, Vec<Value>>::new();
        let mut visitor = SecondaryMap::<Block, Option<Value>>::new();
        let mut stack = Vec::new();
        for (value, user) in distant_uses {
            stack.push(user);
            while let Some(block) = stack.pop() {
                if homes[value] == Some(block) || visitor[block].replace(value) == Some(value) {
                    continue;
                }
                if wanted(block) {
                    live[block].push(value);
                }
                stack.extend(cfg.predecessors(block));
            }
        }
        live
    }
}
