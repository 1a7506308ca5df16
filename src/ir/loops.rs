//! Natural loops. A loop is named by its header.

use super::*;
use cranelift_entity::SecondaryMap;
use std::ops::Range;

/// How many trips a loop is taken to make.
pub const TYPICAL_TRIPS: f32 = 16.0;

pub struct Loops {
    innermost: SecondaryMap<Block, Option<Block>>,
    parent: SecondaryMap<Block, Option<Block>>,
    /// The numbers of a loop and of those inside it, in a preorder of the tree of loops.
    nested: SecondaryMap<Block, Range<u32>>,
    depths: SecondaryMap<Block, u32>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self {
            innermost: SecondaryMap::new(),
            parent: SecondaryMap::new(),
            nested: SecondaryMap::new(),
            depths: SecondaryMap::new(),
        };
        // Some loop around each block, which spares a climb through all the others.
        let mut outer = SecondaryMap::<Block, Option<Block>>::new();
        // Inner loops come first, and are then stepped over as a whole.
        for &header in cfg.order().iter().rev() {
            let mut stack: Vec<Block> = cfg.latches(header).collect();
            if !stack.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(mut block) = stack.pop() {
                while let Some(around) = outer[block] {
                    outer[block] = Some(header);
                    block = around;
                }
                if block != header {
                    outer[block] = Some(header);
                    let place = if loops.is_header(block) { &mut loops.parent } else { &mut loops.innermost };
                    place[block] = Some(header);
                    stack.extend(cfg.predecessors(block));
                }
            }
        }
        loops.number(cfg);
        loops
    }

    fn number(&mut self, cfg: &Cfg) {
        let headers: Vec<Block> =
            cfg.order().iter().copied().filter(|&block| self.is_header(block)).collect();
        let mut sizes = SecondaryMap::<Block, u32>::with_default(1);
        for &header in headers.iter().rev() {
            if let Some(parent) = self.parent[header] {
                sizes[parent] += sizes[header];
            }
        }
        let (mut next_root, mut next_child) = (0, SecondaryMap::<Block, u32>::new());
        for header in headers {
            let next = self.parent[header].map_or(&mut next_root, |parent| &mut next_child[parent]);
            let start = std::mem::replace(next, *next + sizes[header]);
            next_child[header] = start + 1;
            self.nested[header] = start..start + sizes[header];
            self.depths[header] = 1 + self.parent[header].map_or(0, |parent| self.depths[parent]);
        }
    }

    /// How many loops contain the block.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |header| self.depths[header])
    }

    /// A guess at how often the block runs for each time that the function does.
    pub fn frequency(&self, block: Block) -> f32 {
        TYPICAL_TRIPS.powi(self.depth(block).min(8) as i32)
    }

    pub fn deepest(&self) -> u32 {
        self.depths.values().copied().max().unwrap_or(0)
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The loops that contain the block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block], |&header| self.parent[header])
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.innermost[block].is_some_and(|inner| self.nested[header].contains(&self.nested[inner].start))
    }

    /// An order in which only back edges lead backward, and the blocks of each loop are adjacent.
    pub fn contiguous_order(&self, cfg: &Cfg) -> Vec<Block> {
        let mut ranks = SecondaryMap::<Block, usize>::new();
        for (rank, &block) in cfg.order().iter().enumerate() {
            ranks[block] = rank;
        }
        // A whole loop goes where its header was.
        let path_from_outermost = |&block: &Block| {
            let mut path: SmallVec<[usize; 4]> =
                [block].into_iter().chain(self.around(block)).map(|block| ranks[block]).collect();
            path.reverse();
            path
        };
        let mut order = cfg.order().to_vec();
        order.sort_by_cached_key(path_from_outermost);
        order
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
