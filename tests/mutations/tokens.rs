//! Changes that often leave PTX valid, so that the later stages get code that no compiler would write.

use crate::rng::Rng;

const NUMBERS: &str = "0 1 2 3 7 8 15 16 31 32 33 63 64 65 255 256 1023 1024 65535 65536 -1 -8 0x7fffffff \
    0x80000000 0xffffffff 0x100000000 0x7fffffffffffffff 0x8000000000000000 0xffffffffffffffff";

/// Modifiers that can often stand for each other.
const FAMILIES: &[&str] = &[
    ".b16 .u16 .s16 .f16 .bf16 .u8 .s8",
    ".b32 .u32 .s32 .f32 .f16x2 .u8",
    ".b64 .u64 .s64 .f64 .u32",
    ".global .shared .local .const .param .volatile",
    ".eq .ne .lt .le .gt .ge .ltu .nan",
    ".rn .rz .rm .rp .approx .ftz .sat",
    ".rni .rzi .rmi .rpi",
    ".lo .hi .wide",
    ".add .min .max .and .or .xor .inc .dec .exch",
    ".up .down .bfly .idx",
    ".x .y .z",
    "add sub min max div rem",
    "and or xor shl shr",
    "mov neg abs not popc clz brev",
    "ret exit trap",
    "%tid %ntid %ctaid %nctaid",
];

/// The mutant, and the name of one kernel. The changes are in that kernel or in what comes before it.
pub fn mutate(module: &str, rng: &mut Rng) -> (String, Option<String>) {
    let code: Vec<_> = module.lines().map(|line| line.split("//").next().unwrap_or_default()).collect();
    let code = code.join("\n");
    let mut statements: Vec<Vec<&str>> = code.split_inclusive([';', '\n']).map(split).collect();
    statements.retain(|tokens| !tokens.concat().trim().is_empty());
    let entries: Vec<_> = (0..statements.len()).filter(|&at| statements[at].contains(&".entry")).collect();
    let Some(which) = (!entries.is_empty()).then(|| rng.below(entries.len() as u32) as usize) else {
        return (code, None);
    };
    let mut words = statements[entries[which]].iter().skip_while(|&&token| token != ".entry").skip(1);
    let kernel = words.find(|token| !token.trim().is_empty()).map(|&name| name.to_owned());
    let first = if which == 0 { 3.min(entries[0]) } else { entries[which] };
    let end = entries.get(which + 1).copied().unwrap_or(statements.len());
    let part = &mut statements[first..end];
    for _ in 0..rng.within(1..=4) {
        change(part, rng);
    }
    (statements.concat().concat(), kernel)
}

fn change(statements: &mut [Vec<&str>], rng: &mut Rng) {
    let [at, other] = [(); 2].map(|()| rng.below(statements.len() as u32) as usize);
    let is_instruction = |index: usize| {
        let text = statements[index].concat();
        text.ends_with(';')
            && text.trim_start().starts_with(|first: char| first.is_alphabetic() || first == '@')
    };
    let both_are_instructions = is_instruction(at) && is_instruction(other);
    let all = statements.concat();
    match rng.below(8) {
        0 if both_are_instructions => statements.swap(at, other),
        1 if both_are_instructions => statements[at].clear(),
        2 if both_are_instructions => statements[at] = [&statements[other][..], &statements[at]].concat(),
        3 if is_instruction(at) => {
            // A guard or a branch from elsewhere in the kernel makes loops and joins that were not there.
            let after = |mark| all.windows(3).filter(move |it| it[0] == mark);
            let guards: Vec<_> = after("@").filter(|it| it[1] != "!").map(|it| it[1]).collect();
            let labels: Vec<_> = after("bra").map(|it| it[2]).collect();
            let mut prefix = if guards.is_empty() { Vec::new() } else { vec!["@", rng.pick(&guards), " "] };
            if !labels.is_empty() && rng.one_in(2) {
                prefix.extend(["bra ", rng.pick(&labels), ";"]);
            }
            statements[at].splice(..0, prefix);
        }
        _ => {
            let choices = statements[at].iter().map(|token| substitutes(token, &all)).enumerate();
            let choices: Vec<_> = choices.filter(|(_, substitutes)| !substitutes.is_empty()).collect();
            if !choices.is_empty() {
                let (index, substitutes) = rng.pick(&choices);
                statements[at][index] = rng.pick(&substitutes);
            }
        }
    }
}

fn substitutes<'a>(token: &str, all: &[&'a str]) -> Vec<&'a str> {
    let stem = |name: &str| name.trim_end_matches(|last: char| last.is_ascii_digit()).len();
    if let Some(family) = FAMILIES.iter().find(|family| family.split(' ').any(|member| member == token)) {
        family.split(' ').collect()
    } else if token.starts_with(|first: char| first.is_ascii_digit()) {
        NUMBERS.split_whitespace().collect()
    } else if token.starts_with('%') {
        let is_alike =
            |other: &&str| stem(token) == token.len() || other[..stem(other)] == token[..stem(token)];
        all.iter().copied().filter(|other| other.starts_with('%')).filter(is_alike).collect()
    } else {
        Vec::new()
    }
}

/// Words, each with its leading dot, and the single characters between them.
fn split(mut text: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_$%".contains(c);
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let rest = &text[first.len_utf8()..];
        let rest = if in_word(first) || first == '.' { rest.trim_start_matches(in_word) } else { rest };
        tokens.push(&text[..text.len() - rest.len()]);
        text = rest;
    }
    tokens
}
