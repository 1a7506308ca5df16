//! Takes out of a printed form what would change for reasons that a snapshot is not about.

use std::collections::{HashMap, HashSet};

/// Numbers the values and the blocks of each function in the order in which they appear.
pub fn renumbered(text: &str) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines
        .chunk_by(|_, next| !is_title(next))
        .map(|function| renumbered_function(&function.concat()))
        .collect()
}

fn is_title(line: &str) -> bool {
    line.starts_with(char::is_alphabetic) && !line.starts_with("block")
}

fn renumbered_function(text: &str) -> String {
    let mut numbers = HashMap::<&str, HashMap<u32, usize>>::new();
    let mut result = String::new();
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let numbered = |prefix| Some((prefix, word.strip_prefix(prefix)?.parse::<u32>().ok()?));
        match numbered("v").or_else(|| numbered("block")) {
            Some((prefix, old)) => {
                let known = numbers.entry(prefix).or_default();
                let next = known.len();
                result += &format!("{prefix}{}{}", known.entry(old).or_insert(next), &piece[word.len()..]);
            }
            None => result += piece,
        }
    }
    result
}

/// The instructions that contain `word`, each under the names of its function and its block.
pub fn mentioning(word: &str, text: &str) -> String {
    let (mut result, mut heading) = (String::new(), None);
    for line in text.lines() {
        if let Some((block, _)) = line.split_once('(').filter(|_| line.starts_with("block")) {
            heading = Some(format!("{block}{}:\n", if line.ends_with(" cold:") { " cold" } else { "" }));
        } else if is_title(line) {
            result += &format!("{line}\n");
        } else if line.contains(word) {
            result += &heading.take().unwrap_or_default();
            result += &format!("{line}\n");
        }
    }
    result
}

/// The instructions that only one of two forms of a function has: first those that went, then those that came.
pub fn changes(before: &str, after: &str) -> String {
    let mut result = String::new();
    for (sign, own, other) in [('-', before, after), ('+', after, before)] {
        let common: HashSet<&str> = instructions(other).map(|(value, _)| value).collect();
        for (value, line) in instructions(own) {
            if !common.contains(value) {
                result += &format!("{sign} {line}\n");
            }
        }
    }
    result
}

/// Each value, and the line that defines it.
fn instructions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.strip_prefix("    "))
        .filter_map(|line| Some((line.split_once(':')?.0, line)))
}
