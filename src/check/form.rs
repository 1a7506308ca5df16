//! The notation of the instruction tables, which follows the manual's.
//!
//! ```text
//! add|sub{.RND}{.ftz}.f32   d = a, b
//! ```
//!
//! A form starts with its opcodes and a slot for each modifier. `|` separates alternatives, braces make a
//! slot optional, and a name in capitals stands for one of the [`CLASSES`]. Modifiers may be written in
//! any order, except that types keep theirs. A `*` stands for any end of a word, and a final `...` admits any
//! further modifiers.
//!
//! Then come the operands. With an `=` between results and sources, they are checked before the form's
//! function runs; without, that is left to it. An operand has the instruction's first type, or the one
//! after a colon: a type's name, `2` for the second type, or `wide` for twice the first. `p|q` is a pair
//! whose second part is optional, `a?` may be left out, `#a` is left to the function, and `...` admits
//! any operands.

use super::Checked;
use super::decode::Site;
use super::header::Version;
use super::isa::CLASSES;
use crate::ptx::{Op, Type};
use std::ops::RangeInclusive;

/// The flags that NVIDIA's assembler lets an instruction have twice.
const REPEATABLE: &[&str] = &["sat", "satfinite", "relu", "cc", "approx", "sync", "uni", "NaN", "shiftamt"];

/// Finishes the operands in a [`Site`], and says what the instruction does.
pub type Build = fn(&mut Site) -> Checked<Op>;

#[derive(Clone, Copy)]
pub enum Meaning {
    Supported(Build),
    /// What it belongs to, in the plural.
    Unsupported(&'static str),
}

/// A row of a table.
#[derive(Clone, Copy)]
pub struct Form {
    syntax: &'static str,
    pub meaning: Meaning,
    /// The first version of PTX that no longer has it.
    pub removed: Option<Version>,
}

pub const fn form(syntax: &'static str, build: Build) -> Form {
    Form { syntax, meaning: Meaning::Supported(build), removed: None }
}

pub const fn unsupported(syntax: &'static str, feature: &'static str) -> Form {
    Form { syntax, meaning: Meaning::Unsupported(feature), removed: None }
}

impl Form {
    pub const fn before(self, version: Version) -> Self {
        Self { removed: Some(version), ..self }
    }
}

/// A form with its syntax taken apart.
pub struct Pattern {
    pub form: Form,
    pub opcodes: Vec<&'static str>,
    pub slots: Vec<Slot>,
    pub is_open: bool,
    pub operands: Vec<OperandPattern>,
    /// How many of the operands are results, if the form has an `=`.
    pub results: Option<usize>,
    pub arity: RangeInclusive<usize>,
}

pub struct Slot {
    pub words: Vec<&'static str>,
    pub is_optional: bool,
    pub is_type: bool,
}

impl Slot {
    pub fn accepts(&self, modifier: &str) -> bool {
        let matches = |word: &&str| {
            word.strip_suffix('*').map_or(*word == modifier, |start| modifier.starts_with(start))
        };
        self.words.iter().any(matches)
    }
}

pub struct OperandPattern {
    pub name: &'static str,
    pub kind: OperandKind,
}

#[derive(Clone, Copy)]
pub enum OperandKind {
    Single(TypeRule),
    Pair(TypeRule, TypeRule),
    Unchecked,
}

#[derive(Clone, Copy)]
pub enum TypeRule {
    Nth(usize),
    Wide,
    Fixed(Type),
}

impl TypeRule {
    pub fn apply(self, types: &[Type]) -> Type {
        match (self, types.first()) {
            (TypeRule::Nth(index), _) => types[index],
            (TypeRule::Fixed(ty), _) => ty,
            (TypeRule::Wide, Some(Type::U16)) => Type::U32,
            (TypeRule::Wide, Some(Type::S16)) => Type::S32,
            (TypeRule::Wide, Some(Type::U32)) => Type::U64,
            (TypeRule::Wide, _) => Type::S64,
        }
    }
}

/// How near a mnemonic comes to a pattern.
pub struct Match {
    /// The types are those of the pattern.
    pub types_agree: bool,
    /// The index of each modifier that has no slot.
    pub excess: Vec<usize>,
    /// The index of each required slot that stays empty.
    pub missing: Vec<usize>,
}

impl Match {
    pub fn is_exact(&self) -> bool {
        self.excess.is_empty() && self.missing.is_empty()
    }
}

impl Pattern {
    pub fn new(form: Form) -> Self {
        let (mnemonic, operands) = form.syntax.split_once(' ').unwrap_or((form.syntax, ""));
        let is_open = mnemonic.ends_with("...");
        let mut parts = mnemonic.trim_end_matches("...").split('.').map(|part| part.trim_end_matches('{'));
        let opcodes = parts.next().unwrap_or_default().split('|').collect();
        let list = |text: &'static str| text.split([',', '=']).map(str::trim).filter(|item| !item.is_empty());
        let count = list(operands).count();
        let arity = match operands.trim() {
            "..." => 0..=usize::MAX,
            _ => count - operands.matches('?').count()..=count,
        };
        Self {
            form,
            opcodes,
            slots: parts.map(slot).collect(),
            is_open,
            operands: list(operands).map(parameter).collect(),
            results: operands.split_once('=').map(|(results, _)| list(results).count()),
            arity,
        }
    }

    pub fn fit(&self, modifiers: &[&str]) -> Match {
        let mut filled = vec![false; self.slots.len()];
        let mut type_slots = (0..self.slots.len()).filter(|&slot| self.slots[slot].is_type);
        let mut excess = Vec::new();
        for (index, modifier) in modifiers.iter().enumerate() {
            let accepts = |slot: &usize| !filled[*slot] && self.slots[*slot].accepts(modifier);
            let slot = match Type::from_name(modifier) {
                Some(_) => type_slots.next().filter(accepts),
                None => (0..self.slots.len()).find(accepts),
            };
            match slot {
                Some(slot) => filled[slot] = true,
                None if self.is_open => {}
                None if REPEATABLE.contains(modifier) && modifiers[..index].contains(modifier) => {}
                None => excess.push(index),
            }
        }
        let missing: Vec<_> =
            (0..self.slots.len()).filter(|&it| !filled[it] && !self.slots[it].is_optional).collect();
        let types_agree = !missing.iter().any(|&slot| self.slots[slot].is_type)
            && !excess.iter().any(|&index| Type::from_name(modifiers[index]).is_some());
        Match { types_agree, excess, missing }
    }
}

fn slot(text: &'static str) -> Slot {
    let members =
        |name| CLASSES.iter().find(|class| class.0 == name).map_or(name, |class| class.1).split('|');
    let words: Vec<_> = text.trim_end_matches('}').split('|').flat_map(members).collect();
    Slot { is_optional: text.ends_with('}'), is_type: Type::from_name(words[0]).is_some(), words }
}

fn parameter(text: &'static str) -> OperandPattern {
    let rule = |part: &str| match part.trim_end_matches('?').split_once(':') {
        None => TypeRule::Nth(0),
        Some((_, "2")) => TypeRule::Nth(1),
        Some((_, "wide")) => TypeRule::Wide,
        Some((_, name)) => TypeRule::Fixed(Type::from_name(name).expect("the tables name real types")),
    };
    let kind = match text.split_once('|') {
        _ if text.starts_with('#') => OperandKind::Unchecked,
        Some((first, second)) => OperandKind::Pair(rule(first), rule(second)),
        None => OperandKind::Single(rule(text)),
    };
    OperandPattern {
        name: text.trim_start_matches('#').split([':', '|', '?']).next().unwrap_or_default(),
        kind,
    }
}
