//! What a code generator leaves behind for debug information.

use crate::ir::*;
use cranelift_entity::EntitySet;

pub struct Trail {
    /// The origin of the code from each offset on, in order.
    pub marks: Vec<(u32, Origin)>,
    /// Where each [`Pointer`] is kept, from the frame pointer.
    pub pointers: [i64; 2],
}

pub type Origin = (Block, Site);

/// An address that the code keeps on the stack, for a debugger to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointer {
    Context,
    /// The group that is running.
    Group,
}

/// The block parameters that hold a [`Pointer`].
pub struct Shown {
    groups: EntitySet<Value>,
    /// The last of those, with which each group starts.
    current_group: Value,
    start: Site,
}

impl Shown {
    /// `start` is the place where the region starts.
    pub fn new(source: &Function, cfg: &Cfg, start: Site) -> Self {
        let mut groups = EntitySet::new();
        let mut current_group = source[source.entry].params[1];
        groups.insert(current_group);
        for edge in cfg.order().iter().flat_map(|&block| source[block].terminator.edges()) {
            for (&param, &arg) in source[edge.target].params.iter().zip(&edge.args) {
                if groups.contains(arg) {
                    groups.insert(param);
                    current_group = param;
                }
            }
        }
        Self { groups, current_group, start }
    }

    /// What a block must store first, and the site of each store.
    pub fn stores(&self, source: &Function, block: Block) -> Vec<(Value, Pointer, Site)> {
        let mut stores = Vec::new();
        for &param in &source[block].params {
            if param == source[source.entry].params[0] {
                stores.push((param, Pointer::Context, Site::default()));
            } else if self.groups.contains(param) {
                stores.push((param, Pointer::Group, Site::default()));
            }
            // A barrier has no code of its own, so this gives its line an instruction to stop at.
            if param == self.current_group {
                stores.push((param, Pointer::Group, self.start));
            }
        }
        stores
    }
}

/// A comparison may merge into its branch, which is then all that is left of an `if`.
pub fn terminator_site(source: &Function, block: Block) -> Site {
    match source[block].terminator {
        Terminator::Branch(condition, _) if source[block].body.last() == Some(&condition) => {
            source[condition].site
        }
        _ => Site::default(),
    }
}
