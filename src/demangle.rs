//! The source's name for a symbol.

use cpp_demangle::DemangleOptions;

/// `name` as C++ or Rust source would write it, with a C++ function's parameter types, or `None` if it is
/// not mangled.
pub fn demangle(name: &str) -> Option<String> {
    rust(name).or_else(|| cpp(name, DemangleOptions::new().no_return_type()))
}

/// `name` with neither mangling nor parameter types.
pub fn plain_name(name: &str) -> String {
    let cpp = || cpp(name, DemangleOptions::new().no_return_type().no_params());
    rust(name).or_else(cpp).unwrap_or_else(|| name.to_owned())
}

/// Whether a kernel is an instance of a C++ template. No other kernel's name has the return type.
pub fn is_template(kernel: &str) -> bool {
    cpp(kernel, DemangleOptions::new()).is_some_and(|source| source.starts_with("void "))
}

/// Rust's older scheme is a subset of C++'s, which only a hash at the end tells apart.
fn rust(name: &str) -> Option<String> {
    let symbol = rustc_demangle::try_demangle(name).ok()?;
    Some(format!("{symbol:#}")).filter(|unhashed| name.starts_with("_R") || *unhashed != symbol.to_string())
}

fn cpp(name: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a name such as `f` would be read as a type.
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// Substitutions let a short name stand for a text of any length.
struct Bounded(String);

const MAX_LENGTH: usize = 1 << 16;

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_LENGTH { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_of_both_languages_are_demangled() {
        for (name, source) in [
            ("_Z5saxpyifPKfPf", Some("saxpy(int, float, float const*, float*)")),
            ("_ZN4blas5scaleIdEEvPT_", Some("blas::scale<double>(double*)")),
            ("_ZN4blas5alphaE", Some("blas::alpha")),
            ("_ZN7kernels3add17h0123456789abcdefE", Some("kernels::add")),
            ("_RNvCs1234_7kernels3add", Some("kernels::add")),
            ("saxpy", None),
            ("f", None),
            ("_Z", None),
        ] {
            assert_eq!(demangle(name).as_deref(), source, "{name}");
        }
    }
}
