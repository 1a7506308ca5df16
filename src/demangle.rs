//! The source's name for a symbol.

use cpp_demangle::DemangleOptions;

/// `name` as C++ or Rust source would write it, with a C++ function's parameter types, or `None` if it is
/// not mangled.
pub fn demangle(name: &str) -> Option<String> {
    // The linker numbers kernels that share a name, which is still that of each in the source.
    let numbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
    let name = numbered.map_or(name, |(name, _)| name);
    rust(name).or_else(|| {
        let options = DemangleOptions::new().no_return_type();
        if has_garbled_pack(name) {
            Some(cpp(name, options.no_params())? + "(...)")
        } else {
            cpp(name, options)
        }
    })
}

/// Whether the demangler would get a parameter pack wrong. It expands `T...` well unless that is empty, but
/// makes `long, float*` of `T*...`.
fn has_garbled_pack(name: &str) -> bool {
    // `Dp` starts an expansion, `T` is a template's parameter and `JE` an empty pack. `Dq` means nothing, so a
    // name that can still be read with it has those letters only in identifiers.
    let spoiled = name.replace("Dp", "Dq");
    let spoiled = if name.contains("JE") { spoiled } else { spoiled.replace("DqT", "DpT") };
    spoiled != name && cpp_demangle::Symbol::new(&spoiled).is_err()
}

/// `name` with neither mangling nor parameter types.
pub fn plain_name(name: &str) -> String {
    let cpp = || cpp(name, DemangleOptions::new().no_return_type().no_params());
    rust(name).or_else(cpp).unwrap_or_else(|| name.to_owned())
}

/// Whether a kernel is an instance of a C++ template. No other kernel's name has the return type.
pub fn is_template(kernel: &str) -> bool {
    cpp(kernel, DemangleOptions::new()) != cpp(kernel, DemangleOptions::new().no_return_type())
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
    use super::{demangle, is_template};

    #[test]
    fn names_of_both_languages_are_demangled() {
        for (name, source) in [
            ("_Z5saxpyifPKfPf", Some("saxpy(int, float, float const*, float*)")),
            ("_ZN4blas5scaleIdEEvPT_", Some("blas::scale<double>(double*)")),
            ("_ZN4blas5alphaE", Some("blas::alpha")),
            ("_ZN7kernels3add17h0123456789abcdefE", Some("kernels::add")),
            ("_RNvCs1234_7kernels3add", Some("kernels::add")),
            ("_Z5countPi.2", Some("count(int*)")),
            ("_Z4packIJlPfEEviDpT_", Some("pack<long, float*>(int, long, float*)")),
            ("_Z4packIJEEviDpT_", Some("pack<>(...)")),
            ("_Z4packIJlfEEvDpPT_", Some("pack<long, float>(...)")),
            ("_Z4packIJifEEv3TupIJDpPT_EEPf", Some("pack<int, float>(...)")),
            ("_Z7dotDp4aiPf", Some("dotDp4a(int, float*)")),
            ("saxpy", None),
            ("f", None),
            ("_Z", None),
        ] {
            assert_eq!(demangle(name).as_deref(), source, "{name}");
        }
    }

    #[test]
    fn a_template_is_known_however_it_spells_its_return_type() {
        let kernels = ["_Z1fIiEvPT_", "_Z1fIiEN2EIIXgtstT_Li2EEE1tEPS1_", "_Z1fPi", "f"];
        assert_eq!(kernels.map(is_template), [true, true, false, false]);
    }
}
