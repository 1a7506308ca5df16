//! Resolves the numbers and labels in `.loc` directives.

use crate::ptx::{Inlined, Origin, OriginId, Origins};
use crate::syntax::{DebugInfo, File, FileLineColumn, Location};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Deeper inlining is cut short, which bounds the work for each instruction.
const MAX_INLINED_DEPTH: u32 = 64;

pub fn origins(files: &[File]) -> Origins {
    let mut origins = Origins::default();
    for File { debug, .. } in files {
        let paths = debug.files.iter().map(|(&number, path)| (number, path.as_str().into())).collect();
        let mut resolver =
            Resolver { debug, paths, names: FxHashMap::default(), latest: FxHashMap::default() };
        for (start, location) in &debug.locations {
            let origin = location.as_ref().and_then(|location| resolver.add(location, &mut origins));
            origins.marks.push((*start, origin));
        }
    }
    origins
}

struct Resolver<'a> {
    debug: &'a DebugInfo<'a>,
    paths: FxHashMap<u32, Arc<str>>,
    names: FxHashMap<(&'a str, u32), Option<Arc<str>>>,
    /// `inlined_at` means the last `.loc` with that position. The number is how deep that one is inlined.
    latest: FxHashMap<FileLineColumn, (OriginId, u32)>,
}

impl<'a> Resolver<'a> {
    fn add(&mut self, location: &Location<'a>, origins: &mut Origins) -> Option<OriginId> {
        let [file, line, column] = location.position;
        let call = location.inlined_at.and_then(|position| match self.latest.get(&position) {
            Some(&call) => Some(call).filter(|&(_, depth)| depth < MAX_INLINED_DEPTH),
            None => Some((self.add(&Location { position, function: None, inlined_at: None }, origins)?, 0)),
        });
        let function = location.function.and_then(|label| {
            self.names.entry(label).or_insert_with(|| self.debug.string(label).map(Arc::from)).clone()
        });
        let inlined = call.map(|(call, _)| Inlined { function, call });
        let id = origins.all.push(Origin { file: self.paths.get(&file)?.clone(), line, column, inlined });
        self.latest.insert(location.position, (id, call.map_or(0, |(_, depth)| depth + 1)));
        Some(id)
    }
}
