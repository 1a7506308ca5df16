//! Decides which device functions are inlined: all but the recursive ones, while the kernel stays in
//! proportion to its source.

use crate::diagnostic::Diagnostic;
use crate::graph;
use crate::ptx::{self, Callee, FunctionId, Op, TextureOp};
use rustc_hash::FxHashMap;

/// How many instructions a kernel may grow to: this many times its source, plus the allowance.
const GROWTH: u64 = 8;
const ALLOWANCE: u64 = 60_000;
/// In lockstep code most accesses may end a region, and each region costs as much as this many instructions.
const LOCKSTEP_WEIGHT: u64 = 8;
/// A texture lookup becomes about this many.
const LOOKUP_WEIGHT: u64 = 200;

/// Inlining recurses, so its depth is bounded.
const MAX_DEPTH: u32 = 64;

/// Each possible target of an indirect call becomes a call of its own, so these grow as the square of the input.
const MAX_INDIRECT_TARGETS: usize = 50_000;

pub struct Inlining {
    /// Sorted.
    called: Vec<FunctionId>,
}

impl Inlining {
    pub fn new(module: &ptx::Module, kernel: &ptx::Kernel) -> Result<Self, Diagnostic> {
        let functions: Vec<FunctionId> = kernel.callees.iter().copied().chain([kernel.function]).collect();
        check_indirect_targets(module, &functions)?;
        let sites: FxHashMap<FunctionId, Vec<FunctionId>> =
            functions.iter().map(|&id| (id, callees(&module.functions[id]).collect())).collect();
        let components = graph::components(&functions, |id| sites[&id].iter().copied());

        let mut inlining = Self { called: Vec::new() };
        let mut depths = FxHashMap::<FunctionId, u32>::default();
        for component in &components {
            for &id in component {
                let depth = 1 + sites[&id].iter().filter_map(|callee| depths.get(callee)).max().unwrap_or(&0);
                let is_recursive = component.len() > 1 || sites[&id].contains(&id);
                if is_recursive || (depth > MAX_DEPTH && id != kernel.function) {
                    inlining.keep_apart(id);
                } else {
                    depths.insert(id, depth);
                }
            }
        }

        let own_sizes: FxHashMap<_, _> =
            functions.iter().map(|&id| (id, size(&module.functions[id]))).collect();
        let size = |id: FunctionId| own_sizes[&id];
        let source: u64 = functions.iter().map(|&id| size(id)).sum();
        let weight = if kernel.has_lockstep_code { LOCKSTEP_WEIGHT } else { 1 };
        let budget = source + (ALLOWANCE + (GROWTH - 1) * source) / weight;
        let callees_first = components.concat();
        loop {
            let (mut sizes, mut copies) = (FxHashMap::<_, u64>::default(), FxHashMap::<_, u64>::default());
            let inlined = |id| sites[&id].iter().filter(|&&callee| inlining.inlines(callee));
            for &id in &callees_first {
                sizes.insert(id, inlined(id).fold(size(id), |sum, callee| sum.saturating_add(sizes[callee])));
            }
            let roots = || inlining.called.iter().chain([&kernel.function]);
            copies.extend(roots().map(|&root| (root, 1)));
            for &id in callees_first.iter().rev() {
                let own = copies.get(&id).copied().unwrap_or(0);
                for &callee in inlined(id) {
                    let count = copies.entry(callee).or_default();
                    *count = count.saturating_add(own);
                }
            }
            let total = roots().fold(0u64, |sum, root| sum.saturating_add(sizes[root]));
            let saving = |id: &&FunctionId| {
                copies.get(id).map_or(0, |count| count.saturating_sub(1).saturating_mul(sizes[id]))
            };
            match callees_first.iter().max_by_key(saving) {
                Some(&id) if total > budget => inlining.keep_apart(id),
                _ => return Ok(inlining),
            }
        }
    }

    pub fn inlines(&self, id: FunctionId) -> bool {
        self.called.binary_search(&id).is_err()
    }

    pub fn called(&self) -> &[FunctionId] {
        &self.called
    }

    fn keep_apart(&mut self, id: FunctionId) {
        self.called.insert(self.called.partition_point(|&other| other < id), id);
    }
}

fn size(function: &ptx::Function) -> u64 {
    let is_lookup = |op: &Op| matches!(op, Op::Texture(TextureOp::Lookup(_)));
    function.body.iter().map(|instruction| if is_lookup(&instruction.op) { LOOKUP_WEIGHT } else { 1 }).sum()
}

fn check_indirect_targets(module: &ptx::Module, functions: &[FunctionId]) -> Result<(), Diagnostic> {
    let mut targets = 0;
    for instruction in functions.iter().flat_map(|&id| &module.functions[id].body) {
        if let Op::Call(call) = &instruction.op
            && let Callee::Indirect(ids) = &call.callee
        {
            targets += ids.len();
            if targets > MAX_INDIRECT_TARGETS {
                let message = format!(
                    "a kernel's indirect calls have more than {MAX_INDIRECT_TARGETS} possible targets in all"
                );
                return Err(Diagnostic::unsupported(instruction.span, message));
            }
        }
    }
    Ok(())
}

/// Each function that each call may reach.
fn callees(function: &ptx::Function) -> impl Iterator<Item = FunctionId> {
    let calls = function.body.iter().filter_map(|instruction| match &instruction.op {
        Op::Call(call) => Some(&call.callee),
        _ => None,
    });
    calls
        .flat_map(|callee| match callee {
            Callee::Direct(id) => std::slice::from_ref(id),
            Callee::Indirect(ids) => ids,
            Callee::System(_) => &[],
        })
        .copied()
}
