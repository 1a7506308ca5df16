//! The external functions that the runtime provides.

use super::program::Program;
use crate::ptx::*;
use ptxaot_runtime::abi::device_runtime;

/// The handle of a graph's condition is the address of its value, so this function only stores.
const SET_CONDITIONAL: &str = "cudaGraphSetConditional";
const SET_CONDITIONAL_SHAPE: [&[u64]; 2] = [&[], &[8, 4]];

/// The function of this name, with the sizes of its results and of its parameters.
pub fn find(name: &str) -> Option<(SystemCall, [&'static [u64]; 2])> {
    Some(match name {
        "vprintf" => (SystemCall::Vprintf, [&[4], &[8, 8]]),
        "malloc" => (SystemCall::Malloc, [&[8], &[8]]),
        "__cuda_syscall_aligned_malloc" => (SystemCall::AlignedMalloc, [&[8], &[8, 8]]),
        "free" => (SystemCall::Free, [&[], &[8]]),
        "__assertfail" => (SystemCall::AssertFail, [&[], &[8, 8, 4, 8, 8]]),
        _ => return in_device_runtime(name).map(|(call, shape)| (SystemCall::DeviceRuntime(call), shape)),
    })
}

/// CUDA 12 has given each function a second name.
fn in_device_runtime(name: &str) -> Option<(device_runtime::Call, [&'static [u64]; 2])> {
    use device_runtime::Call::*;
    let name = name.strip_prefix("__cudaCDP2").or(name.strip_prefix("cuda"))?;
    Some(match name.trim_end_matches("_ptsz") {
        "GetParameterBuffer" => (ParameterBuffer, [&[8], &[8, 8]]),
        "LaunchDevice" => (Launch, [&[4], &[8, 8, 12, 12, 4, 8]]),
        "GetParameterBufferV2" => (ConfiguredBuffer, [&[8], &[8, 12, 12, 4]]),
        "LaunchDeviceV2" => (LaunchConfigured, [&[4], &[8, 8]]),
        "GetLastError" => (TakeLastError, [&[4], &[]]),
        "PeekAtLastError" => (PeekAtLastError, [&[4], &[]]),
        "GetErrorName" => (ErrorName, [&[8], &[4]]),
        "GetErrorString" => (ErrorString, [&[8], &[4]]),
        "Malloc" => (Malloc, [&[4], &[8, 8]]),
        "Free" => (Free, [&[4], &[8]]),
        "StreamCreateWithFlags" | "EventCreateWithFlags" => (CreateHandle, [&[4], &[8, 4]]),
        "StreamDestroy" | "EventDestroy" => (Order, [&[4], &[8]]),
        "EventRecord" => (Order, [&[4], &[8, 8]]),
        "EventRecordWithFlags" => (Order, [&[4], &[8, 8, 4]]),
        "StreamWaitEvent" => (WaitForEvent, [&[4], &[8, 8, 4]]),
        "MemcpyAsync" => (Copy, [&[4], &[8, 8, 8, 4, 8]]),
        "Memcpy2DAsync" => (CopyRows, [&[4], &[8, 8, 8, 8, 8, 8, 4, 8]]),
        "MemsetAsync" => (Fill, [&[4], &[8, 4, 8, 8]]),
        "Memset2DAsync" => (FillRows, [&[4], &[8, 8, 4, 8, 8, 8]]),
        "GetDevice" => (Device, [&[4], &[8]]),
        "GetDeviceCount" => (DeviceCount, [&[4], &[8]]),
        _ => return None,
    })
}

/// Gives a body to each of them that the module declares and does not define, unless it takes a struct.
/// Where there is a system call, only a call through a pointer reaches that body.
pub fn define(program: &mut Program) {
    for (id, facts) in program.functions.iter_mut().filter(|(_, facts)| !facts.is_defined && !facts.is_kernel)
    {
        let function = &mut program.module.functions[id];
        if function.name == SET_CONDITIONAL && facts.signature.shape() == SET_CONDITIONAL_SHAPE {
            facts.is_defined = true;
            let store = Op::Store(Access::new(Space::Global, Type::B32, Ordering::Weak));
            give_body(function, store, SET_CONDITIONAL_SHAPE);
        } else if let Some((call, shape)) = find(&function.name)
            && facts.signature.shape() == shape
        {
            facts.system = Some(call);
            facts.uses.device_runtime = matches!(call, SystemCall::DeviceRuntime(_));
            if shape[1].iter().all(|&size| size <= 8) {
                facts.is_defined = true;
                forward(function, call, shape);
            }
        }
    }
}

fn forward(function: &mut Function, call: SystemCall, shape @ [results, params]: [&[u64]; 2]) {
    let call = Call {
        callee: Callee::System(call),
        arguments: (0..params.len()).map(Passed::Operand).collect(),
        results: (0..results.len()).map(Passed::Operand).collect(),
    };
    give_body(function, Op::Call(Box::new(call)), shape);
}

/// One instruction, whose results and sources are the function's own.
fn give_body(function: &mut Function, op: Op, shape: [&[u64]; 2]) {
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
    let results = results.iter().map(|&(id, ty)| Destination { ty, register: Some(id) }).collect();
    let sources = params.iter().map(|&(id, ty)| Operand { ty, value: Value::Register(id) }).collect();
    let span = function.span;
    function.body = vec![
        Instruction { guard: None, op, results, sources, span },
        Instruction { guard: None, op: Op::Return, results: Vec::new(), sources: Vec::new(), span },
    ];
}
