//! The syntax tree: PTX as it was written, less comments and pragmas, and with constant expressions
//! evaluated.

mod constant;
mod debug;
mod errors;
mod operand;
mod parser;
mod print;

pub use constant::Constant;
pub use debug::{DebugInfo, FileLineColumn, Location};
pub use parser::parse;
pub use print::commas;

use crate::span::Span;

#[derive(Debug)]
pub struct File<'a> {
    pub items: Vec<Item<'a>>,
    /// The first character that is not in a comment.
    pub start: Span,
    /// Whether it came from a container, where a compiler put it.
    pub is_embedded: bool,
    pub debug: DebugInfo<'a>,
}

/// A piece of text, and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    pub span: Span,
}

#[derive(Debug)]
pub enum Item<'a> {
    Version(Word<'a>),
    Target(Vec<Word<'a>>),
    AddressSize(u64, Span),
    Alias { alias: Word<'a>, function: Word<'a> },
    Declaration(Declaration<'a>),
    Function(Function<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    Visible,
    Extern,
    Weak,
    Common,
}

#[derive(Debug)]
pub struct Function<'a> {
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub name: Word<'a>,
    pub signature: Signature<'a>,
    pub directives: Vec<Directive<'a>>,
    /// Flat: each block, the outermost too, lies between a [`Statement::Open`] and a [`Statement::Close`].
    pub body: Option<Vec<Statement<'a>>>,
}

/// Each declaration here has one name.
#[derive(Debug, Default)]
pub struct Signature<'a> {
    pub results: Vec<Declaration<'a>>,
    pub params: Vec<Declaration<'a>>,
}

/// A dotted word with its numbers, such as `.shared`, `.align 8` or `.maxntid 16, 16`.
#[derive(Debug)]
pub struct Directive<'a> {
    /// With its dot.
    pub name: Word<'a>,
    pub values: Vec<u64>,
}

#[derive(Debug)]
pub struct Declaration<'a> {
    pub linkage: Linkage,
    /// The state space, alignment, vector length and type.
    pub qualifiers: Vec<Directive<'a>>,
    pub names: Vec<Declarator<'a>>,
    pub is_managed: bool,
}

#[derive(Debug)]
pub struct Declarator<'a> {
    pub name: Word<'a>,
    /// The count in `%r<100>`.
    pub range: Option<u64>,
    /// `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    pub initializer: Option<Operand<'a>>,
    /// It is initialized as in `{filter_mode = linear}`, which is not kept.
    pub has_fields: bool,
}

#[derive(Debug)]
pub enum Statement<'a> {
    Open,
    Close(Span),
    Label(Word<'a>, Labelled<'a>),
    Declaration(Declaration<'a>),
    Instruction(Instruction<'a>),
}

/// What a label names.
#[derive(Debug)]
pub enum Labelled<'a> {
    Code,
    BranchTargets(Vec<Declarator<'a>>),
    CallTargets(Vec<Word<'a>>),
    CallPrototype(Signature<'a>),
}

#[derive(Debug)]
pub struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    /// The opcode with its modifiers.
    pub mnemonic: Word<'a>,
    pub operands: Vec<Operand<'a>>,
    pub span: Span,
}

impl<'a> Instruction<'a> {
    /// The opcode and then each modifier, without their dots.
    pub fn parts(&self) -> impl Iterator<Item = Word<'a>> + use<'a> {
        let mut start = self.mnemonic.span.start;
        self.mnemonic.text.split('.').map(move |part| {
            // What follows the word is white space or the bank in `.const[2]`.
            let text = part.split(|c: char| c.is_whitespace() || c == '[').next().unwrap_or(part);
            let span = Span { start, end: start + text.len() as u32 };
            start += part.len() as u32 + 1;
            Word { text, span }
        })
    }
}

/// An operand of an instruction, or an initializer.
#[derive(Debug)]
pub struct Operand<'a> {
    pub expression: Expression<'a>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Expression<'a> {
    Constant(Constant),
    Symbol(Symbol<'a>),
    /// `!p`
    Not(Symbol<'a>),
    /// `-a`
    Negated(Symbol<'a>),
    /// `a + 4`
    Sum(Box<Operand<'a>>, i64),
    /// `array[index]`
    Element(&'a str, Box<Operand<'a>>),
    /// `[a]`, or `[texture, coordinates]`
    Address(Vec<Operand<'a>>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`
    List(Vec<Operand<'a>>),
    /// `d|p`
    Pair(Box<[Operand<'a>; 2]>),
    /// `generic(a)`
    Generic(Box<Operand<'a>>),
    /// `0xff00(a)`
    Mask(u64, Box<Operand<'a>>),
}

/// A name, or a part of what it names: `%r1`, `%tid.x`, `a.b0`.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub selector: Option<&'a str>,
}

impl<'a> Operand<'a> {
    /// Splits `a + 4`. Anything else has an offset of zero.
    pub fn base_and_offset(&self) -> (&Self, i64) {
        match &self.expression {
            Expression::Sum(base, offset) => (base, *offset),
            _ => (self, 0),
        }
    }

    /// The name that this is, if it is nothing more.
    pub fn as_name(&self) -> Option<Word<'a>> {
        match self.expression {
            Expression::Symbol(Symbol { name, selector: None }) => Some(Word { text: name, span: self.span }),
            _ => None,
        }
    }
}
