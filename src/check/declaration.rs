//! What the qualifiers of a declaration say, and the sizes that follow from them.

use super::Checked;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::ptx::{Contents, Opaque, Space, Type};
use crate::syntax::{self, Declaration, Declarator, Directive, Expression};
use ptxaot_runtime::abi::WINDOW_ALIGN;
use std::borrow::Cow;

const TYPES: &str =
    ".pred .b8 .b16 .b32 .b64 .b128 .u8 .u16 .u32 .u64 .s8 .s16 .s32 .s64 .f16 .f16x2 .f32 .f64";
const OTHER_QUALIFIERS: &str = ".reg .global .shared .local .const .param .tex .align .v2 .v4 .ptr";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Register,
    Memory(Space),
}

#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub storage: Storage,
    pub ty: Type,
    /// 1, or the length of the vector.
    pub lanes: u32,
    pub align: u32,
    /// A `.ptr` to global or generic memory.
    pub is_host_pointer: bool,
    pub is_managed: bool,
    pub opaque: Option<Opaque>,
}

impl Declared {
    pub fn read(declaration: &Declaration) -> Checked<Self> {
        let all = &declaration.qualifiers[..];
        // What follows `.ptr` describes the memory that a parameter points to.
        let pointer = all.iter().position(|qualifier| qualifier.name.text == ".ptr");
        let (own, pointee) = all.split_at(pointer.unwrap_or(all.len()));
        let (mut storage, mut ty, mut lanes, mut align, mut opaque) = (None, None, None, None, None);
        for qualifier in own {
            let name = qualifier.name;
            let repeated = match name.text {
                ".align" if ty.is_some() && storage == Some(Storage::Memory(Space::Param)) => {
                    alignment(qualifier).map(|_| false)?
                }
                ".align" => align.replace((alignment(qualifier)?, name.span)).is_some(),
                _ if !qualifier.values.is_empty() => {
                    return Err(Diagnostic::invalid(name.span, format!("`{name}` takes no number")));
                }
                ".v2" | ".v4" if ty.is_some() => {
                    return Err(Diagnostic::invalid(
                        name.span,
                        format!("`{name}` must come before the type"),
                    ));
                }
                ".v2" => lanes.replace(2).is_some(),
                ".v4" => lanes.replace(4).is_some(),
                ".tex" => {
                    opaque = Some(Opaque::Texture);
                    storage.replace(Storage::Memory(Space::Global)).is_some()
                }
                text if let Some(kind) = Opaque::ALL.into_iter().find(|kind| kind.name() == text) => {
                    opaque = Some(kind);
                    ty.replace(Type::U64).is_some()
                }
                text if let Some(found) = state_space(text) => storage.replace(found).is_some(),
                text if TYPES.split(' ').any(|known| known == text) => {
                    std::mem::replace(&mut ty, Type::from_name(&text[1..])).is_some()
                }
                _ => return Err(unknown_qualifier(qualifier)),
            };
            if repeated {
                let message = format!("`{name}` conflicts with an earlier part of the declaration");
                return Err(Diagnostic::invalid(name.span, message));
            }
        }
        let name = declaration.names[0].name;
        let fault = |what: &str| Diagnostic::invalid(name.span, format!("`{name}` {what}"));
        let storage = storage.ok_or_else(|| fault("needs a state space, such as `.reg` or `.global`"))?;
        let ty = ty.ok_or_else(|| fault("needs a type"))?;
        let ty = if opaque.is_some() { Type::U64 } else { ty };
        check_pointee(storage, pointee)?;
        let lanes = lanes.unwrap_or(1);
        if ty == Type::Pred && (storage != Storage::Register || lanes > 1) {
            return Err(fault("is a predicate, so it must be a scalar in `.reg`"));
        }
        if ty.bits() * lanes > 128 {
            return Err(fault("is a vector of more than 128 bits"));
        }
        let limit = if storage == Storage::Memory(Space::Global) {
            limits::GLOBAL_ALIGN
        } else {
            WINDOW_ALIGN as u64
        };
        let align = match align {
            Some((bytes, span)) if bytes > limit => {
                return Err(Diagnostic::unsupported(
                    span,
                    format!("alignments above {limit} are not supported"),
                ));
            }
            Some((bytes, _)) => (bytes as u32).max(ty.bytes() * lanes),
            None => ty.bytes() * lanes,
        };
        let is_window = |word: &str| matches!(word, ".shared" | ".local" | ".const");
        let is_host_pointer =
            pointer.is_some() && !pointee.iter().any(|qualifier| is_window(qualifier.name.text));
        Ok(Self { storage, ty, lanes, align, is_host_pointer, is_managed: declaration.is_managed, opaque })
    }

    /// What a variable of `size` bytes holds.
    pub fn contents(self, size: u64) -> Contents {
        match size {
            _ if size != self.ty.bytes().into() => Contents::Aggregate,
            8 if self.is_host_pointer => Contents::Pointer,
            _ => Contents::Scalar(self.ty),
        }
    }

    pub fn element_size(self) -> u64 {
        (self.ty.bytes() * self.lanes).into()
    }

    /// The size in bytes, or `None` for an array whose length is left open.
    pub fn size(self, declarator: &Declarator) -> Checked<Option<u64>> {
        let name = declarator.name;
        let fault = |what: &str| Diagnostic::invalid(name.span, format!("`{name}` {what}"));
        let initializer = declarator.initializer.as_ref().map(|value| &value.expression);
        if initializer.is_some() && !matches!(self.storage, Storage::Memory(Space::Global | Space::Const)) {
            return Err(fault("cannot have an initializer: only `.global` and `.const` variables can"));
        }
        if declarator.has_fields && self.opaque.is_none() {
            return Err(fault("has no fields: only a reference to a texture, a sampler or a surface has"));
        }
        if self.storage == Storage::Register && !declarator.dimensions.is_empty() {
            return Err(fault("is an array, so it cannot be in `.reg`"));
        }
        let mut size = Some(self.element_size());
        for (depth, length) in declarator.dimensions.iter().enumerate().rev() {
            let length = match (length, initializer) {
                (&Some(length @ 1..), _) => length,
                _ if depth > 0 => return Err(fault("may leave only its first dimension open")),
                (_, Some(Expression::Vector(elements))) => elements.len() as u64,
                _ => return Ok(None),
            };
            size = size.and_then(|size| size.checked_mul(length));
        }
        size.map(Some).ok_or_else(|| fault("is too large"))
    }

    pub fn known_size(self, declarator: &Declarator) -> Checked<u64> {
        let name = declarator.name;
        self.size(declarator)?.ok_or_else(|| {
            Diagnostic::invalid(name.span, format!("the array `{name}` needs a length"))
                .with_help("dynamic shared memory is declared outside functions, as `.extern .shared`")
        })
    }

    /// Checks a reference that stands where only one in `space` may. Any other declaration passes.
    pub fn check_reference(self, declarator: &Declarator, space: Option<Space>) -> Checked<()> {
        let (Some(kind), span) = (self.opaque, declarator.name.span) else { return Ok(()) };
        if space.map(Storage::Memory) != Some(self.storage) || self.lanes > 1 {
            let message = format!("a `{}` must be a module's `.global` or a kernel's `.param`", kind.name());
            return Err(Diagnostic::invalid(span, message));
        }
        let feature = match kind {
            Opaque::Sampler => "samplers apart from textures",
            _ if !declarator.dimensions.is_empty() => "arrays of references",
            _ if declarator.has_fields || declarator.initializer.is_some() => "initializers of references",
            _ => return Ok(()),
        };
        Err(Diagnostic::unsupported(span, format!("{feature} are not supported")))
    }

    /// The type and number of the scalars that a register of this kind is flattened into.
    pub fn pieces(self) -> (Type, u32) {
        if self.ty == Type::B128 { (Type::B64, 2) } else { (self.ty, self.lanes) }
    }
}

/// The names of the variables in memory that `declarator` declares. `spent` is what ranges have cost so far.
pub fn variable_names<'a>(declarator: &Declarator<'a>, spent: &mut u64) -> Checked<Vec<Cow<'a, str>>> {
    let name = declarator.name;
    let Some(count) = declarator.range else { return Ok(vec![name.text.into()]) };
    if count > limits::RANGE {
        let message = format!("ranges of more than {} names are supported only for registers", limits::RANGE);
        return Err(Diagnostic::unsupported(name.span, message));
    }
    *spent += count * (name.text.len() as u64 + limits::RANGE_OVERHEAD);
    if *spent > limits::RANGE_BYTES {
        return Err(Diagnostic::invalid(name.span, "the ranges in the input stand for too many names"));
    }
    Ok((0..count).map(|index| format!("{name}{index}").into()).collect())
}

fn state_space(name: &str) -> Option<Storage> {
    Some(match name {
        ".reg" => Storage::Register,
        ".global" => Storage::Memory(Space::Global),
        ".shared" => Storage::Memory(Space::Shared),
        ".local" => Storage::Memory(Space::Local),
        ".param" => Storage::Memory(Space::Param),
        ".const" => Storage::Memory(Space::Const),
        _ if name.starts_with(".const[") => Storage::Memory(Space::Const),
        _ => return None,
    })
}

fn alignment(qualifier: &Directive) -> Checked<u64> {
    match qualifier.values[..] {
        [bytes] if bytes.is_power_of_two() => Ok(bytes),
        _ => Err(Diagnostic::invalid(qualifier.name.span, "`.align` needs a power of two")),
    }
}

fn check_pointee(storage: Storage, qualifiers: &[Directive]) -> Checked<()> {
    for qualifier in qualifiers {
        if storage != Storage::Memory(Space::Param) {
            return Err(Diagnostic::invalid(qualifier.name.span, "only a parameter can be a `.ptr`"));
        }
        match qualifier.name.text {
            ".align" => _ = alignment(qualifier)?,
            ".ptr" | ".global" | ".shared" | ".local" | ".const" | ".texref" | ".samplerref" | ".surfref" => {
            }
            _ => return Err(unknown_qualifier(qualifier)),
        }
    }
    Ok(())
}

fn unknown_qualifier(qualifier: &Directive) -> Diagnostic {
    let name = qualifier.name;
    let error = Diagnostic::invalid(name.span, format!("`{name}` cannot be part of a declaration"));
    match Type::from_name(&name.text[1..]) {
        Some(ty) => error.with_help(format!("values of this type are kept in `.b{}`", ty.bits())),
        None => error.suggesting(name.text, TYPES.split(' ').chain(OTHER_QUALIFIERS.split(' '))),
    }
}

/// A parameter or a result of a function.
#[derive(Clone, Copy, Debug)]
pub struct Formal {
    pub declared: Declared,
    /// `None` for the open array that takes variadic arguments.
    pub size: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub results: Vec<Formal>,
    pub params: Vec<Formal>,
}

/// The size of each result and each parameter, once flattened. A call needs no more to agree.
pub type Shape = [Vec<u64>; 2];

impl Signature {
    pub fn read(signature: &syntax::Signature) -> Checked<Self> {
        let formal = |declaration: &Declaration| {
            let (declared, declarator) = (Declared::read(declaration)?, &declaration.names[0]);
            let in_place = matches!(declared.storage, Storage::Register | Storage::Memory(Space::Param));
            if !in_place || declarator.range.is_some() {
                let message = "a parameter must be one variable in `.param` or `.reg`";
                return Err(Diagnostic::invalid(declarator.name.span, message));
            }
            Ok(Formal { declared, size: declared.size(declarator)? })
        };
        let read = Self {
            results: signature.results.iter().map(formal).collect::<Checked<_>>()?,
            params: signature.params.iter().map(formal).collect::<Checked<_>>()?,
        };
        let fixed = &signature.params[..signature.params.len().saturating_sub(1)];
        let mut sized = signature.results.iter().zip(&read.results).chain(fixed.iter().zip(&read.params));
        match sized.find(|(_, formal)| formal.size.is_none()) {
            Some((open, _)) => Err(Diagnostic::invalid(
                open.names[0].name.span,
                "only the last parameter can leave its length open",
            )),
            None => Ok(read),
        }
    }

    pub fn shape(&self) -> Shape {
        let sizes = |formal: &Formal| match (formal.declared.storage, formal.declared.pieces()) {
            (Storage::Register, (ty, count)) => std::iter::repeat_n(ty.bytes().into(), count as usize),
            _ => std::iter::repeat_n(formal.size.unwrap_or(0), 1),
        };
        [&self.results, &self.params].map(|formals| formals.iter().flat_map(sizes).collect())
    }
}
