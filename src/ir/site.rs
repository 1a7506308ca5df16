//! Where an instruction came from.

use crate::ptx::FunctionId;
use crate::span::Span;
use rustc_hash::FxHashMap;

/// A place in the PTX, in one inlined copy of its function. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(u32);

const MOVED: u32 = 1 << 31;

impl Site {
    /// For an instruction that no longer runs when its place is reached, so that no breakpoint goes on it.
    pub fn moved(self) -> Self {
        Self(self.0 | MOVED)
    }

    pub fn is_moved(self) -> bool {
        self.0 & MOVED != 0
    }

    /// Its position in [`Sites::all`].
    pub fn index(self) -> Option<usize> {
        ((self.0 & !MOVED) as usize).checked_sub(1)
    }
}

#[derive(Clone, Copy)]
pub struct SiteData {
    pub span: Span,
    pub function: FunctionId,
    /// The call that was inlined to make this copy, which is an earlier site.
    pub call: Site,
}

/// The sites of one kernel.
#[derive(Default)]
pub struct Sites {
    data: Vec<SiteData>,
    arrays: FxHashMap<Site, u32>,
}

impl Sites {
    pub fn add(&mut self, data: SiteData) -> Site {
        self.data.push(data);
        Site(self.data.len() as u32)
    }

    pub fn all(&self) -> &[SiteData] {
        &self.data
    }

    /// The offset of the shared variable that the access at a site is known to stay inside.
    pub fn array(&self, site: Site) -> Option<u32> {
        self.arrays.get(&site).copied()
    }

    pub fn set_array(&mut self, site: Site, array: u32) {
        self.arrays.insert(site, array);
    }

    pub fn span(&self, site: Site) -> Span {
        site.index().map_or(Span::default(), |index| self.data[index].span)
    }
}
