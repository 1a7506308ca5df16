//! Natural loops. A loop is named by its header.

use super::*;
use cranelift_entity::SecondaryMap;

pub struct Loops {
    innermost: SecondaryMap<Block, Option<Block>>,
    parent: SecondaryMap<Block, Option<Block>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self { innermost: SecondaryMap::new(), parent: SecondaryMap::new() };
        // Inner loops come first, and are then stepped over as a whole.
        for &header in cfg.order().iter().rev() {
            let mut stack: Vec<Block> = cfg.latches(header).collect();
            if !stack.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(block) = stack.pop() {
                match loops.around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(inner) => {
                        loops.parent[inner] = Some(header);
                        stack.extend(cfg.predecessors(inner));
                    }
                    None => {
                        loops.innermost[block] = Some(header);
                        stack.extend(cfg.predecessors(block));
                    }
                }
            }
        }
        loops
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The loops that contain the block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block], |&header| self.parent[header])
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|around| around == header)
    }

    /// The loops that contain `from` but not `to`, from the inside out.
    pub fn left(&self, from: Block, to: Block) -> impl Iterator<Item = Block> {
        self.around(from).take_while(move |&header| !self.contains(header, to))
    }
}

impl Function {
    /// Gives each loop one edge in and one back edge, both of them jumps.
    pub fn simplify_loops(&mut self) {
        let cfg = Cfg::new(self);
        for &header in cfg.order() {
            let (back, forward): (Vec<Incoming>, Vec<Incoming>) =
                cfg.incoming(header).iter().partition(|edge| cfg.dominates(header, edge.from));
            if back.is_empty() {
                continue;
            }
            for edges in [back, forward] {
                if edges.len() > 1 || !matches!(self[edges[0].from].terminator, Terminator::Jump(_)) {
                    self.funnel(&edges);
                }
            }
        }
    }
}
