//! The external functions that the runtime provides.

use super::program::Program;
use crate::ptx::*;

/// The function of this name, with the sizes of its results and of its parameters.
pub fn find(name: &str) -> Option<(SystemCall, [&'static [u64]; 2])> {
    Some(match name {
        "vprintf" => (SystemCall::Vprintf, [&[4], &[8, 8]]),
        "malloc" => (SystemCall::Malloc, [&[8], &[8]]),
        "__cuda_syscall_aligned_malloc" => (SystemCall::AlignedMalloc, [&[8], &[8, 8]]),
        "free" => (SystemCall::Free, [&[], &[8]]),
        "__assertfail" => (SystemCall::AssertFail, [&[], &[8, 8, 4, 8, 8]]),
        _ => return None,
    })
}

/// Gives a body to each of them that the module declares and does not define. Only a call through a
/// pointer reaches that body.
pub fn define(program: &mut Program) {
    for (id, facts) in program.functions.iter_mut().filter(|(_, facts)| !facts.is_defined && !facts.is_kernel)
    {
        let function = &mut program.module.functions[id];
        if let Some((call, shape)) = find(&function.name)
            && facts.signature.shape() == shape
        {
            (facts.is_defined, facts.system) = (true, Some(call));
            forward(function, call, shape);
        }
    }
}

fn forward(function: &mut Function, call: SystemCall, shape: [&[u64]; 2]) {
    let [results, params] = shape.map(|sizes| {
        let register = |&size| {
            let ty = if size == 4 { Type::B32 } else { Type::B64 };
            let name = format!("%{}", function.registers.len());
            (function.registers.push(Register { name, ty }), ty)
        };
        Vec::from_iter(sizes.iter().map(register))
    });
    [function.results, function.params] =
        [&results, &params].map(|list| list.iter().map(|&(id, _)| Parameter::Register(id)).collect());
    let call = Call {
        callee: Callee::System(call),
        arguments: (0..params.len()).map(Passed::Operand).collect(),
        results: (0..results.len()).map(Passed::Operand).collect(),
    };
    let results = results.iter().map(|&(id, ty)| Destination { ty, register: Some(id) }).collect();
    let sources = params.iter().map(|&(id, ty)| Operand { ty, value: Value::Register(id) }).collect();
    let span = function.span;
    function.body = vec![
        Instruction { guard: None, op: Op::Call(Box::new(call)), results, sources, span },
        Instruction { guard: None, op: Op::Return, results: Vec::new(), sources: Vec::new(), span },
    ];
}
