//! Typed launch functions for an object's kernels, as C or Rust source.
//!
//! Callers compile against these signatures, so the rules that choose a name or a type never change.
//! `docs/linking.md` states them.

mod c;
mod names;
mod rust;
mod signature;
mod types;

pub use c::CHeader;
pub use rust::RustSource;

use crate::ptx;
use signature::Signature;
use types::HostType;

pub struct Launcher<'a> {
    /// The PTX (mangled) name, whose characters need no escape in a string.
    kernel: &'a str,
    /// What to call the kernel in a comment.
    title: String,
    /// An identifier that no other launcher of the object has.
    function: String,
    params: Vec<HostType>,
}

/// A launcher for each kernel under its PTX name, and another under its demangled name if it gets one.
pub fn launchers(module: &ptx::Module) -> Vec<Launcher<'_>> {
    let kernels: Vec<_> =
        module.kernels.iter().map(|kernel| &*module.functions[kernel.function].name).collect();
    let signatures: Vec<_> = kernels.iter().map(|kernel| Signature::of(kernel)).collect();
    let mangled_names = names::mangled(&kernels);
    let demangled_names = names::demangled(&signatures, &mangled_names);

    let mut launchers = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        let launcher = |name: &str, title: &str, params| Launcher {
            kernel: kernels[index],
            title: inert(title),
            function: format!("launch_{name}"),
            params,
        };
        launchers.push(launcher(&mangled_names[index], kernels[index], types::from_ptx(module, kernel)));
        if let (Some(name), Some(signature)) = (&demangled_names[index], &signatures[index]) {
            launchers.push(launcher(name, signature.text(), types::from_source(module, kernel, signature)));
        }
    }
    launchers
}

/// For each parameter that the PTX or the kernel's mangled name shows to be a pointer, the Rust type that it
/// points to, or `""` if that is not known.
pub fn pointees(module: &ptx::Module, kernel: &ptx::Kernel) -> impl Iterator<Item = Option<&'static str>> {
    let types = match Signature::of(&module.functions[kernel.function].name) {
        Some(signature) => types::from_source(module, kernel, &signature),
        None => types::from_ptx(module, kernel),
    };
    types.into_iter().map(|ty| match ty {
        HostType::Address => Some(""),
        HostType::Pointer { pointee, .. } => Some(pointee.rust),
        _ => None,
    })
}

/// Keeps out whatever could end a comment or a span of code, splice lines or start a trigraph. A Rust name
/// can spell any character.
fn inert(text: &str) -> String {
    text.replace(|c: char| !matches!(c, ' '..='~') || "/\\?`".contains(c), "_")
}
