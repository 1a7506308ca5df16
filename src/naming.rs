//! Which kernel or variable a user means by a name.

use crate::demangle::demangle;

/// The candidates that `wanted` may mean, given each one's PTX name.
///
/// It is a PTX name, or else a whole demangled name, or else one that leaves out namespaces, template
/// arguments or parameters. Spaces do not count.
pub fn named<'a, T: Copy>(wanted: &str, candidates: &[T], name: impl Fn(T) -> &'a str) -> Vec<T> {
    if let Some(&exact) = candidates.iter().find(|&&candidate| name(candidate) == wanted) {
        return vec![exact];
    }
    let wanted = without_spaces(wanted);
    let demangled = |&candidate: &T| Some((candidate, without_spaces(&demangle(name(candidate))?)));
    let mut matches: Vec<_> =
        candidates.iter().filter_map(demangled).filter(|(_, whole)| abbreviates(&wanted, whole)).collect();
    if matches.iter().any(|(_, whole)| *whole == wanted) {
        matches.retain(|(_, whole)| *whole == wanted);
    }
    matches.into_iter().map(|(candidate, _)| candidate).collect()
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

fn abbreviates(short: &str, whole: &str) -> bool {
    let name = without_last_group(whole, '(', ')');
    let qualifiers = [whole, name, without_last_group(name, '<', '>')].map(|form| form.strip_suffix(short));
    qualifiers.into_iter().flatten().any(|qualifier| qualifier.is_empty() || qualifier.ends_with("::"))
}

/// `text` without the brackets that it ends with, if any.
fn without_last_group(text: &str, open: char, close: char) -> &str {
    let mut depth = 1;
    let is_start = |character| {
        depth += i32::from(character == close) - i32::from(character == open);
        depth == 0
    };
    text.strip_suffix(close).and_then(|rest| rest.rsplit_once(is_start)).map_or(text, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_means_all_that_it_abbreviates_unless_it_is_whole() {
        let all @ [c, plain, float, double, rust] = [
            "scale_c",
            "_Z5scalePf",
            "_ZN4blas5scaleIfEEvPT_",
            "_ZN4blas5scaleIdEEvPT_",
            "_ZN7kernels3add17h0123456789abcdefE",
        ];
        for (wanted, meant) in [
            ("scale_c", &[c][..]),
            ("_Z5scalePf", &[plain]),
            ("scale", &[plain, float, double]),
            ("scale(float *)", &[plain]),
            ("blas::scale", &[float, double]),
            ("scale<double>", &[double]),
            ("blas::scale<float>(float*)", &[float]),
            ("add", &[rust]),
            ("cale", &[]),
            ("blas", &[]),
            ("", &[]),
        ] {
            assert_eq!(super::named(wanted, &all, |name| name), meant, "{wanted}");
        }
    }
}
