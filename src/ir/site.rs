//! Where an instruction came from.

use crate::ptx::FunctionId;
use crate::span::Span;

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
pub struct Sites(Vec<SiteData>);

impl Sites {
    pub fn add(&mut self, data: SiteData) -> Site {
        self.0.push(data);
        Site(self.0.len() as u32)
    }

    pub fn all(&self) -> &[SiteData] {
        &self.0
    }

    pub fn span(&self, site: Site) -> Span {
        site.index().map_or(Span::default(), |index| self.0[index].span)
    }
}
