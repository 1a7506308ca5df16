//! The report for programs. `docs/command.md` defines it, and no key ever goes or changes its meaning.

use ptxaot_compiler::{Global, Location, Parameter, Surveyed, Unsupported};
use serde_json::{Value, json};

pub fn report(kernels: &[Surveyed], globals: &[Global]) -> String {
    let report = json!({
        "kernels": Value::from_iter(kernels.iter().map(kernel)),
        "globals": Value::from_iter(globals.iter().map(global)),
    });
    in_ascii(&format!("{report:#}\n"))
}

fn kernel(surveyed: &Surveyed) -> Value {
    let kernel = surveyed.kernel;
    json!({
        "name": kernel.name(),
        "demangled_name": kernel.demangled_name(),
        "position": position(surveyed.location),
        "architecture": kernel.architecture(),
        "params": Value::from_iter(kernel.typed_params().iter().map(parameter)),
        "static_shared": kernel.static_shared(),
        "uses_dynamic_shared": surveyed.uses_dynamic_shared,
        "local_size": kernel.local_size(),
        "required_block": kernel.required_block().map(<[u32; 3]>::from),
        "max_threads": kernel.max_threads(),
        "required_cluster": kernel.required_cluster().map(<[u32; 3]>::from),
        "supported": surveyed.unsupported.is_empty(),
        "unsupported": Value::from_iter(surveyed.unsupported.iter().map(unsupported)),
    })
}

fn parameter(parameter: &Parameter) -> Value {
    json!({
        "name": parameter.name,
        "type": parameter.ty,
        "pointer": parameter.is_pointer,
        "offset": parameter.layout.offset,
        "size": parameter.layout.size,
    })
}

fn unsupported(unsupported: &Unsupported) -> Value {
    json!({
        "message": unsupported.message,
        "position": position(unsupported.location),
        "source": unsupported.origin.map(position),
    })
}

fn global(global: &Global) -> Value {
    json!({
        "name": global.name(),
        "demangled_name": global.demangled_name(),
        "space": if global.is_constant() { "const" } else { "global" },
        "size": global.size(),
        "managed": global.is_managed(),
    })
}

fn position(Location { file, line, column }: Location) -> Value {
    json!({ "file": file, "line": line, "column": column })
}

/// JSON's own rules leave in strings some characters that act on a terminal.
fn in_ascii(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text
}
