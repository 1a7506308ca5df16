//! Selects the kernels, finds what each reaches, and lays out its shared memory.

use super::declaration::Shape;
use super::program::{Program, Uses};
use super::special::RESERVED_SHARED;
use super::{Checked, Selection};
use crate::demangle::demangle;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::naming::named;
use crate::ptx::{Callee, FunctionId, Kernel, Module, Op, Skipped, Space, VariableId};
use ptxaot_runtime::abi::cluster;
use ptxaot_runtime::engine::MAX_SHARED;
use rustc_hash::{FxHashMap, FxHashSet};

/// CUDA aligns dynamic shared memory so, and kernels rely on it whatever they declare.
const DYNAMIC_SHARED_ALIGN: u64 = 16;
/// Calls times their targets grows as the square of the input.
const MAX_OPEN_TARGETS: usize = 1 << 22;

pub fn select(mut program: Program, selection: &Selection) -> Result<Module, Diagnostics> {
    resolve_open_calls(&mut program);
    add_tabled_kernels(&mut program);
    for facts in program.functions.values_mut() {
        facts.uses.callees.sort_unstable();
        facts.uses.callees.dedup();
        facts.uses.shared.sort_unstable();
        facts.uses.shared.dedup();
    }
    let mut errors = std::mem::take(&mut program.errors);
    let mut needed = FxHashSet::default();
    for function in with_children(&program, selected(&program, selection, &mut errors)) {
        let callees = reachable(&program, &[function], |uses| uses.callees.iter());
        let reached = || std::iter::once(function).chain(callees.iter().copied());
        let family = reachable(&program, &[function], Uses::callees_and_kernels);
        let faults = || {
            family.iter().chain([&function]).flat_map(|&function| &program.functions[function].uses.faults)
        };
        if selection.skip_unsupported && faults().any(Diagnostic::is_unsupported) {
            let reasons: Diagnostics = faults().filter(|fault| fault.is_unsupported()).cloned().collect();
            let reasons = reasons.into_iter().collect();
            let kernel = kernel(&program, function, callees);
            program.module.skipped.push(Skipped { function, kernel, reasons });
            continue;
        }
        needed.extend(reached());
        match kernel(&program, function, callees) {
            Ok(kernel) => program.module.kernels.push(kernel),
            Err(error) => errors.push(error),
        }
    }
    for (id, function) in program.module.functions.iter_mut() {
        if needed.contains(&id) {
            errors.append(&mut program.functions[id].uses.faults);
        } else {
            function.body = Vec::new();
            function.labels.clear();
        }
    }
    // What is unsupported matters only once the input is valid.
    if !errors.iter().all(Diagnostic::is_unsupported) {
        errors.retain(|error| !error.is_unsupported());
    }
    Diagnostics::from_iter(errors).or_value(program.module)
}

/// A call through a prototype may reach any function of that shape whose address is taken.
fn resolve_open_calls(program: &mut Program) {
    let mut by_shape: FxHashMap<Shape, Vec<FunctionId>> = FxHashMap::default();
    for (id, facts) in program.functions.iter().filter(|(_, facts)| facts.address_taken && !facts.is_kernel) {
        by_shape.entry(facts.signature.shape()).or_default().push(id);
    }
    let mut room = MAX_OPEN_TARGETS;
    for caller in program.functions.keys() {
        for (index, shape) in std::mem::take(&mut program.functions[caller].uses.open_calls) {
            let targets = by_shape.get(&shape).cloned().unwrap_or_default();
            let span = program.module.functions[caller].body[index].span;
            let Some(left) = room.checked_sub(targets.len()) else {
                let message = format!(
                    "the module's indirect calls have more than {MAX_OPEN_TARGETS} possible targets in all"
                );
                return program.errors.push(Diagnostic::unsupported(span, message));
            };
            room = left;
            let missing: Vec<_> =
                targets.iter().filter_map(|&target| program.missing_function(target, span)).collect();
            let uses = &mut program.functions[caller].uses;
            uses.faults.extend(missing);
            uses.callees.extend(&targets);
            if let Op::Call(call) = &mut program.module.functions[caller].body[index].op {
                call.callee = Callee::Indirect(targets);
            }
        }
    }
}

/// Whatever calls the device runtime may launch any kernel that an initializer names.
fn add_tabled_kernels(program: &mut Program) {
    let mut named = Vec::from_iter(program.variables.values().flat_map(|facts| &facts.functions).copied());
    named.retain(|&id| program.functions[id].is_kernel && program.functions[id].is_defined);
    named.sort_unstable();
    named.dedup();
    for facts in program.functions.values_mut().filter(|facts| facts.uses.device_runtime) {
        facts.uses.kernels.extend(&named);
    }
}

/// Adds all that the kernels may launch.
fn with_children(program: &Program, mut kernels: Vec<FunctionId>) -> Vec<FunctionId> {
    let family = reachable(program, &kernels, Uses::callees_and_kernels);
    kernels.extend(
        family.into_iter().filter(|&id| program.functions[id].is_kernel && program.functions[id].is_defined),
    );
    kernels.sort_unstable();
    kernels.dedup();
    kernels
}

fn selected(program: &Program, selection: &Selection, errors: &mut Vec<Diagnostic>) -> Vec<FunctionId> {
    let name = |id: FunctionId| program.module.functions[id].name.as_str();
    let kernels = program.functions.iter().filter(|(_, facts)| facts.is_kernel && facts.is_defined);
    let mut kernels: Vec<_> = kernels.map(|(id, _)| id).collect();
    if selection.kernels.is_empty() {
        return kernels;
    }
    // A kernel with an invalid header is not in the list, though the user would call it present.
    let list_is_whole = errors.is_empty();
    let mut chosen = FxHashSet::default();
    for wanted in &selection.kernels {
        let names = |ids: &[FunctionId]| ids.iter().map(|&id| name(id)).collect();
        match named(wanted, &kernels, name)[..] {
            [kernel] => drop(chosen.insert(kernel)),
            [] if list_is_whole => errors.push(no_such_kernel(wanted, names(&kernels))),
            [] => {}
            ref several => errors.push(
                Diagnostic::unplaced(format!("`{wanted}` may mean several kernels"))
                    .with_help(format!("name one of these:{}", listing(&names(several)))),
            ),
        }
    }
    kernels.retain(|id| chosen.contains(id));
    kernels
}

fn no_such_kernel(wanted: &str, mut names: Vec<&str>) -> Diagnostic {
    let error = Diagnostic::unplaced(format!("there is no kernel named `{wanted}`"));
    // Those that contain the name come first: they may be its mangled forms.
    names.sort_by_key(|name| !name.contains(wanted));
    let help = match names.len() {
        0 => "the input has no kernels".to_owned(),
        _ => format!("the input has:{}", listing(&names)),
    };
    error.with_help(help).suggesting(wanted, names)
}

/// A line for each of the first few kernels.
fn listing(names: &[&str]) -> String {
    const LISTED: usize = 10;
    let line = |name: &&str| match demangle(name) {
        Some(demangled) => format!("\n{demangled}  [{name}]"),
        None => format!("\n{name}"),
    };
    let lines: String = names.iter().take(LISTED).map(line).collect();
    if names.len() > LISTED { format!("{lines}\nand {} more", names.len() - LISTED) } else { lines }
}

/// The functions that `edges` lead to from `kernels`, directly or not.
fn reachable<'p, I: Iterator<Item = &'p FunctionId>>(
    program: &'p Program,
    kernels: &[FunctionId],
    edges: impl Fn(&'p Uses) -> I,
) -> Vec<FunctionId> {
    let mut seen = FxHashSet::default();
    let mut pending = kernels.to_vec();
    while let Some(function) = pending.pop() {
        for &callee in edges(&program.functions[function].uses) {
            if seen.insert(callee) {
                pending.push(callee);
            }
        }
    }
    let mut callees = Vec::from_iter(seen);
    callees.sort_unstable();
    callees
}

fn kernel(program: &Program, function: FunctionId, callees: Vec<FunctionId>) -> Checked<Kernel> {
    let reached = callees.iter().chain([&function]);
    let reserves = reached.clone().any(|&it| program.functions[it].uses.reserved_shared);
    let mut cluster = program.functions[function].cluster;
    if reached.clone().any(|&it| program.functions[it].uses.cluster) {
        cluster.flags |= cluster::USED;
    }
    let locals = reached.clone().flat_map(|&it| &program.module.functions[it].locals);
    let locals = locals.filter(|&&id| program.variables[id].declared_space == Space::Local);
    let local_size = locals.map(|&id| program.module.variables[id].size).sum();
    let has_lockstep_code = reached.clone().any(|&it| (1..70).contains(&program.functions[it].architecture));
    let calls_device_runtime = reached.clone().any(|&it| program.functions[it].uses.device_runtime);
    let mut variables: Vec<_> = reached.flat_map(|&it| &program.functions[it].uses.shared).copied().collect();
    variables.sort_unstable();
    variables.dedup();
    let (shared, static_shared) =
        shared_layout(program, variables, if reserves { RESERVED_SHARED } else { 0 });
    if static_shared > MAX_SHARED as u64 {
        let function = &program.module.functions[function];
        let message = format!(
            "`{}` uses {static_shared} bytes of shared memory, and the limit is {MAX_SHARED}",
            function.name
        );
        return Err(Diagnostic::invalid(function.span, message));
    }
    let facts = &program.functions[function];
    if cluster.flags & cluster::COUNTED != 0 && (facts.required_block.is_none() || cluster.shape == [0; 3]) {
        let message = "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`";
        return Err(Diagnostic::invalid(program.module.functions[function].span, message));
    }
    Ok(Kernel {
        function,
        callees,
        param_size: facts.param_size,
        shared,
        static_shared: static_shared as u32,
        required_block: facts.required_block,
        max_threads: facts.max_threads,
        cluster,
        local_size,
        architecture: facts.architecture,
        lockstep: facts.architecture < 70,
        has_lockstep_code,
        calls_device_runtime,
        is_launchable: facts.address_taken,
    })
}

/// The offset of each variable, in the order of declaration, and where dynamic shared memory starts.
fn shared_layout(program: &Program, variables: Vec<VariableId>, start: u64) -> (Vec<(VariableId, u32)>, u64) {
    let (dynamic, fixed): (Vec<_>, _) =
        variables.into_iter().partition(|&id| program.variables[id].is_external);
    let align = |id: VariableId| u64::from(program.module.variables[id].align);
    let (mut offsets, mut end) = (Vec::new(), start);
    for id in fixed {
        end = end.next_multiple_of(align(id));
        offsets.push((id, end as u32));
        end += program.module.variables[id].size;
    }
    if let Some(widest) = dynamic.iter().map(|&id| align(id)).max() {
        end = end.next_multiple_of(widest.max(DYNAMIC_SHARED_ALIGN));
    }
    offsets.extend(dynamic.into_iter().map(|id| (id, end as u32)));
    (offsets, end)
}
