//! What follows `launch_` in the names of a module's launchers. No two are the same.

use super::signature::Signature;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each kernel's PTX name, made an identifier.
pub fn mangled(kernels: &[&str]) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let names = kernels.iter().map(|kernel| {
        let mut name = kernel.replace(['$', '%', '.'], "_");
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    });
    names.collect()
}

/// The words of each kernel's name, or failing that of its whole signature, if they are its alone.
pub fn demangled(signatures: &[Option<Signature>], mangled: &[String]) -> Vec<Option<String>> {
    let spellings: [fn(&Signature) -> String; 2] =
        [|signature| words(&[signature.name()]), |signature| words(&[signature.name(), signature.params()])];
    let mut names = vec![None; signatures.len()];
    let mut taken: FxHashSet<String> = mangled.iter().cloned().chain([String::new()]).collect();
    for spelling in spellings {
        let mut claims: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (index, signature) in signatures.iter().enumerate() {
            if let (Some(signature), None) = (signature, &names[index]) {
                claims.entry(spelling(signature)).or_default().push(index);
            }
        }
        for (name, claimants) in claims {
            if let (true, &[only]) = (taken.insert(name.clone()), &claimants[..]) {
                names[only] = Some(name);
            }
        }
    }
    names
}

/// Joins the words that are outside parentheses and square brackets, which hold casts, ABI tags and
/// `anonymous namespace`.
fn words(texts: &[&str]) -> String {
    let mut depth = 0;
    let words = texts.iter().flat_map(|text| text.chars().chain([' '])).map(|character| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        if depth == 0 && (character.is_ascii_alphanumeric() || character == '_') { character } else { ' ' }
    });
    Vec::from_iter(String::from_iter(words).split_whitespace()).join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The demangled names of the kernels of one module, with `-` for none.
    fn names(kernels: &[&str]) -> String {
        let signatures: Vec<_> = kernels.iter().map(|kernel| Signature::of(kernel)).collect();
        let names = demangled(&signatures, &mangled(kernels));
        Vec::from_iter(names.iter().map(|name| name.as_deref().unwrap_or("-"))).join(" ")
    }

    #[test]
    fn a_name_is_its_words() {
        for (kernel, name) in [
            ("saxpy", "-"),
            ("_Z4nonev", "none"),
            ("_ZN4blas4axpyIfEEviT_PKS1_PS1_", "blas_axpy_float"),
            ("_Z3redILj256ELin3ELb1EL5Color1ELc97ELl7EEvPi", "red_256_3_true_1_97_7"),
            ("_Z4fillIyEvPT_", "fill_unsigned_long_long"),
            ("_Z4packIJlfEEvDpPT_", "pack_long_float"),
            ("_ZN36_GLOBAL__N__cf12c56c_4_m_cu_812ed3bb6hiddenEb", "hidden"),
            ("_Z4eachIZ2goiEUliE_EvT_i", "each_go_lambda_1"),
            ("_ZN7kernels3add17h0123456789abcdefE", "kernels_add"),
            ("_RINvCs1234_7kernels3addfE", "kernels_add_f32"),
            ("_ZN8__main__4blurB2v1B4cw51Ei", "__main___blur"),
            ("_Z3a$bv", "a_b"),
            ("_Z1$v", "-"),
        ] {
            assert_eq!(names(&[kernel]), name, "{kernel}");
        }
    }

    #[test]
    fn overloads_are_told_apart_by_the_words_of_their_parameters() {
        assert_eq!(names(&["_Z1fPf", "_Z1fPKdi", "_Z1fv"]), "f_float f_double_const_int -");
        assert_eq!(names(&["_Z1fPf", "_Z1ff", "_Z1fi"]), "- - f_int");
        assert_eq!(names(&["_ZN1a1bEi", "_Z3a_bf"]), "a_b_int a_b_float");
    }

    #[test]
    fn a_numbered_kernel_is_known_only_by_its_number() {
        let kernels = ["_Z1fi", "_Z1fi.2"];
        assert_eq!(mangled(&kernels), ["_Z1fi", "_Z1fi_2"]);
        assert_eq!(names(&kernels), "- -");
    }

    #[test]
    fn a_ptx_name_wins_and_then_a_name_without_parameters() {
        assert_eq!(names(&["_Z1fi", "f"]), "f_int -");
        assert_eq!(names(&["_Z1fi", "f", "f$int"]), "- - -");
        assert_eq!(names(&["_Z1fi", "_Z1fd", "_Z5f_intv"]), "- f_double f_int");
    }
}
