//! The source line of each site, and the inlined calls that lead to it.
//!
//! A call may have been inlined by the producer of the PTX, as `.loc` tells, or by our own lowering.

use crate::ir::{Site, SiteData, Sites};
use crate::ptx::{Module, Origin};
use crate::source::{Location, Sources};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(u32);
entity_impl!(ScopeId);

/// A line, in one copy of a function.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Position {
    pub scope: ScopeId,
    pub file: Arc<str>,
    pub line: u32,
}

/// One copy of a function.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    /// It may be mangled.
    pub function: Arc<str>,
    /// Only the kernel has none.
    pub call: Option<Position>,
}

pub struct Positions {
    /// The first is the kernel.
    pub scopes: PrimaryMap<ScopeId, Scope>,
    sites: Vec<Position>,
}

impl Positions {
    pub fn new(module: &Module, sources: &Sources, sites: &Sites) -> Self {
        let mut positions = Self { scopes: PrimaryMap::new(), sites: Vec::new() };
        let (mut scopes, mut names) = (FxHashMap::default(), FxHashMap::default());
        let mut name = |text| Arc::clone(names.entry(text).or_insert_with(|| Arc::<str>::from(text)));
        let kernel = sites.all()[0].function;
        for &SiteData { span, function, call } in sites.all() {
            // A function that was not inlined has many callers, so it is shown as if the kernel called it.
            let call =
                call.index().or((function != kernel).then_some(0)).map(|call| positions.sites[call].clone());
            let mut scope =
                |scope: Scope| *scopes.entry(scope.clone()).or_insert_with(|| positions.scopes.push(scope));
            let own = scope(Scope { function: name(module.functions[function].name.as_str()), call });

            let origins: Vec<&Origin> = module.origins.of(span).collect();
            let position = origins.into_iter().rev().fold(None, |call: Option<Position>, origin| {
                let function = origin.inlined.as_ref().map(|inlined| inlined.function.clone());
                let scope = function.map_or(own, |function| {
                    scope(Scope { function: function.unwrap_or_else(|| name("(inlined)")), call })
                });
                Some(Position { scope, file: origin.file.clone(), line: origin.line })
            });
            positions.sites.push(position.unwrap_or_else(|| {
                let Location { file, line, .. } = sources.location(span);
                Position { scope: own, file: name(file), line }
            }));
        }
        positions
    }

    /// `None` for code that belongs to no line.
    pub fn of(&self, site: Site) -> Option<&Position> {
        site.index().map(|index| &self.sites[index]).filter(|position| position.line != 0)
    }

    /// Where the kernel starts.
    pub fn start(&self) -> &Position {
        let own = |position: &&Position| position.line != 0 && self.scopes[position.scope].call.is_none();
        self.sites.iter().find(own).unwrap_or(&self.sites[0])
    }

    /// `position`, then each call that leads to it, outwards.
    pub fn frames<'a>(&'a self, position: &'a Position) -> impl Iterator<Item = &'a Position> {
        std::iter::successors(Some(position), |position| self.scopes[position.scope].call.as_ref())
    }
}
