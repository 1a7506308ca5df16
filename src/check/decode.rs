//! Finds an instruction's form in the tables, or explains why it has none.

use super::body::Body;
use super::form::{Match, Meaning, OperandKind, Pattern};
use super::header::Header;
use super::operand::Fit;
use super::{Checked, counted, isa};
use crate::diagnostic::Diagnostic;
use crate::ptx::{Destination, Operand, Type};
use crate::span::Span;
use crate::syntax::{self, Expression, Instruction, Word};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;

/// No form has nearly so many.
const MAX_MODIFIERS: usize = 32;

/// The patterns of each opcode, in the order of the tables.
static PATTERNS: LazyLock<FxHashMap<&str, Vec<&Pattern>>> = LazyLock::new(|| {
    static ALL: LazyLock<Vec<Pattern>> = LazyLock::new(|| isa::forms().map(Pattern::new).collect());
    let mut by_opcode: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for pattern in ALL.iter() {
        for &opcode in &pattern.opcodes {
            by_opcode.entry(opcode).or_default().push(pattern);
        }
    }
    by_opcode
});

/// An instruction that matches a form, as that form's function sees it.
pub struct Site<'s, 'a> {
    pub body: &'s mut Body<'a>,
    pub opcode: &'s str,
    /// Without their dots, as written, the types included.
    pub modifiers: &'s [&'s str],
    pub types: &'s [Type],
    pub mnemonic: Word<'s>,
    pub operands: &'s [syntax::Operand<'s>],
    pub results: Vec<Destination>,
    pub sources: Vec<Operand>,
}

impl Site<'_, '_> {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The value that `choices` gives for one of the modifiers.
    pub fn pick<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(name, _)| self.has(name)).map(|&(_, value)| value)
    }

    /// The same, where the form requires one of the choices or the opcode is one.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> T {
        let by_opcode = choices.iter().find(|(name, _)| *name == self.opcode).map(|&(_, value)| value);
        by_opcode.or_else(|| self.pick(choices)).expect("the form requires one of these")
    }

    pub fn invalid(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::invalid(self.mnemonic.span, message)
    }

    /// For a form whose optional operand goes with a modifier.
    pub fn expect_operands(&self, count: usize) -> Checked<()> {
        if self.operands.len() == count {
            Ok(())
        } else {
            Err(wrong_count(self.mnemonic, self.operands, count, count))
        }
    }

    fn check_operands(&mut self, pattern: &Pattern, results: usize) -> Checked<()> {
        for (index, (parameter, operand)) in pattern.operands.iter().zip(self.operands).enumerate() {
            match parameter.kind {
                OperandKind::Unchecked => {}
                OperandKind::Single(rule) if index < results => {
                    self.results.push(self.body.destination(operand, rule.apply(self.types))?);
                }
                OperandKind::Single(rule) => {
                    self.sources.push(self.body.source(operand, rule.apply(self.types))?)
                }
                OperandKind::Pair(first_rule, second_rule) => {
                    let (first, second) = match &operand.expression {
                        Expression::Pair(pair) => (&pair[0], Some(&pair[1])),
                        _ => (operand, None),
                    };
                    for (part, rule) in [(Some(first), first_rule), (second, second_rule)] {
                        let ty = rule.apply(self.types);
                        self.results.push(match part {
                            Some(part) => self.body.destination_or_sink(part, ty, Fit::Exact)?,
                            None => Destination { ty, register: None },
                        });
                    }
                }
            }
        }
        Ok(())
    }
}

struct Decoded<'s> {
    pattern: &'static Pattern,
    opcode: &'s str,
    modifiers: Vec<&'s str>,
    types: Vec<Type>,
}

/// Decodes each of a file's spellings once: a large file has only a few hundred.
pub struct Decoder<'s> {
    header: &'s Header,
    /// By mnemonic and number of operands.
    known: FxHashMap<(&'s str, usize), Decoded<'s>>,
}

impl<'s> Decoder<'s> {
    pub fn new(header: &'s Header) -> Self {
        Self { header, known: FxHashMap::default() }
    }

    /// Checks an instruction, and adds it to `body`.
    pub fn check(&mut self, body: &mut Body, instruction: &Instruction<'s>) -> Checked<()> {
        let Instruction { guard, mnemonic, operands, span } = instruction;
        let Decoded { pattern, opcode, modifiers, types } =
            match self.known.entry((mnemonic.text, operands.len())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(decode(instruction, self.header)?),
            };
        body.span = *span;
        body.afterwards.clear();
        body.guard = guard.as_ref().map(|guard| body.source(guard, Type::Pred)).transpose()?;
        let build = match pattern.form.meaning {
            Meaning::Supported(build) => build,
            Meaning::Unsupported(feature) => {
                let message = format!("{feature} are not supported: `{mnemonic}`");
                return Err(Diagnostic::unsupported(mnemonic.span, message));
            }
        };
        let (results, sources) = (Vec::new(), Vec::new());
        let mut site =
            Site { body, opcode, modifiers, types, mnemonic: *mnemonic, operands, results, sources };
        if let Some(results) = pattern.results {
            site.check_operands(pattern, results)?;
        }
        let op = build(&mut site)?;
        site.body.emit(op, site.results, site.sources);
        for (op, results, sources) in std::mem::take(&mut body.afterwards) {
            body.emit(op, results, sources);
        }
        Ok(())
    }
}

fn decode<'s>(instruction: &Instruction<'s>, header: &Header) -> Checked<Decoded<'s>> {
    let words: Vec<_> = instruction.parts().collect();
    if let Some(excess) = words.get(MAX_MODIFIERS) {
        return Err(Diagnostic::invalid(excess.span, "the instruction has too many modifiers"));
    }
    let opcode = words[0];
    let Some(patterns) = PATTERNS.get(opcode.text) else {
        let error = Diagnostic::invalid(opcode.span, format!("unknown instruction `{opcode}`"));
        return Err(header.unknown_word(error.suggesting(opcode.text, PATTERNS.keys())));
    };
    let current = |pattern: &&Pattern| pattern.form.removed.is_none_or(|removed| header.version < removed);
    let patterns: Vec<_> = patterns.iter().copied().filter(current).collect();
    let modifiers: Vec<_> = words[1..].iter().map(|word| word.text).collect();
    let fitting: Vec<_> =
        patterns.iter().copied().filter(|pattern| pattern.fit(&modifiers).is_exact()).collect();
    let Some(pattern) = fitting.iter().find(|pattern| pattern.arity.contains(&instruction.operands.len()))
    else {
        return Err(header.unknown_word(match fitting[..] {
            [] => wrong_modifiers(instruction.mnemonic, &words[1..], opcode.text, &patterns),
            _ => wrong_operand_count(instruction, &fitting),
        }));
    };
    let least = isa::least_architecture(opcode.text, &modifiers);
    if header.architecture < least {
        let (mnemonic, architecture) = (instruction.mnemonic, header.architecture);
        let message =
            format!("`{mnemonic}` needs sm_{least} or later, but the `.target` is sm_{architecture}");
        return Err(Diagnostic::invalid(mnemonic.span, message));
    }
    let types: Vec<_> = modifiers.iter().filter_map(|modifier| Type::from_name(modifier)).collect();
    if header.maps_f64_to_f32 && types.contains(&Type::F64) {
        let message = "`.f64` instructions are not supported under `map_f64_to_f32`";
        return Err(Diagnostic::unsupported(instruction.mnemonic.span, message));
    }
    Ok(Decoded { pattern, opcode: opcode.text, modifiers, types })
}

fn wrong_count(mnemonic: Word, operands: &[syntax::Operand], fewest: usize, most: usize) -> Diagnostic {
    let from = if fewest < most { format!("{fewest} or ") } else { String::new() };
    let message =
        format!("`{mnemonic}` takes {from}{}, but has {}", counted(most, "operand"), operands.len());
    Diagnostic::invalid(operands.get(most).map_or(mnemonic.span, |excess| excess.span), message)
}

fn wrong_operand_count(instruction: &Instruction, fitting: &[&Pattern]) -> Diagnostic {
    let Instruction { mnemonic, operands, .. } = instruction;
    let fewest = fitting.iter().map(|pattern| *pattern.arity.start()).min().unwrap_or(0);
    let most = fitting.iter().map(|pattern| *pattern.arity.end()).max().unwrap_or(0);
    let error = wrong_count(*mnemonic, operands, fewest, most);
    let names: Vec<_> = fitting[0].operands[..*fitting[0].arity.start()].iter().map(|it| it.name).collect();
    if names.is_empty() {
        error
    } else {
        error.with_help(format!("the form is `{mnemonic} {}`", names.join(", ")))
    }
}

fn wrong_modifiers(mnemonic: Word, written: &[Word], opcode: &str, patterns: &[&Pattern]) -> Diagnostic {
    let with_dot = |word: Word| Span { start: word.span.start - 1, ..word.span };
    let slots = || patterns.iter().flat_map(|pattern| &pattern.slots);
    let known = || slots().flat_map(|slot| &slot.words);
    let is_type = |word: &str| Type::from_name(word).is_some();
    if let Some(&word) =
        written.iter().find(|word| !is_type(word.text) && !slots().any(|slot| slot.accepts(word.text)))
    {
        return Diagnostic::invalid(with_dot(word), format!("`{opcode}` has no modifier `.{word}`"))
            .suggesting(&format!(".{word}"), known().map(|word| format!(".{word}")));
    }
    let modifiers: Vec<_> = written.iter().map(|word| word.text).collect();
    let fits =
        patterns.iter().filter(|pattern| !pattern.is_open).map(|pattern| (pattern, pattern.fit(&modifiers)));
    // The tables spell a few types as modifiers, since the checked module does not have them.
    let lacks_type = |pattern: &Pattern, fit: &Match| {
        !fit.types_agree
            || fit
                .missing
                .iter()
                .any(|&slot| matches!(pattern.slots[slot].words[0], "u8x4" | "s8x4" | "s2f6x2"))
    };
    let nearest =
        fits.min_by_key(|(pattern, fit)| (lacks_type(pattern, fit), fit.excess.len(), fit.missing.len()));
    let Some((pattern, fit)) = nearest else {
        return Diagnostic::invalid(mnemonic.span, format!("`{mnemonic}` lacks a modifier"));
    };
    let choices =
        |words: &[&str]| words.iter().map(|word| format!("`.{word}`")).collect::<Vec<_>>().join(", ");
    if !fit.types_agree {
        let types: String =
            modifiers.iter().filter(|word| is_type(word)).map(|word| format!(".{word}")).collect();
        let mut allowed: Vec<_> = known().copied().filter(|word| is_type(word)).collect();
        allowed.sort_by_key(|word| Type::from_name(word).map(|ty| ty as u8));
        allowed.dedup();
        let message = match &types[..] {
            "" => format!("`{mnemonic}` needs a type"),
            _ => format!("`{opcode}` has no form for `{types}`"),
        };
        let error = Diagnostic::invalid(mnemonic.span, message);
        return match pattern.slots.iter().filter(|slot| slot.is_type).count() {
            0 => error,
            1 => error.with_help(format!("its types are {}", choices(&allowed))),
            count => error.with_help(format!("it takes {count} types, out of {}", choices(&allowed))),
        };
    }
    if let Some(&index) = fit.excess.first() {
        let word = written[index];
        let rest = modifiers.iter().enumerate().filter(|(other, _)| *other != index);
        let rest: String = rest.map(|(_, word)| format!(".{word}")).collect();
        return Diagnostic::invalid(with_dot(word), format!("`.{word}` cannot be added to `{opcode}{rest}`"));
    }
    let words = &pattern.slots[fit.missing[0]].words;
    let what = match words[..] {
        ["rn" | "rni" | "rna", ..] => "a rounding modifier:",
        [_] => "the modifier",
        _ => "one of",
    };
    Diagnostic::invalid(mnemonic.span, format!("`{mnemonic}` needs {what} {}", choices(words)))
}
