//! Gives each name at module scope its one meaning, across all files.

use super::Checked;
use super::declaration::{Declared, Signature, Storage, variable_names};
use super::program::{FunctionFacts, Program};
use super::scope::{Binding, Names, redefinition};
use crate::demangle::is_template;
use crate::diagnostic::Diagnostic;
use crate::ptx::{FunctionId, Space, VariableId};
use crate::syntax::{Declaration, Declarator, File, Function, Item, Linkage, Word};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// A file's view of the module, and its share of the definitions.
#[derive(Default)]
pub struct Unit<'a> {
    pub names: Names<'a>,
    pub functions: Vec<Definition<'a>>,
    pub initialized: Vec<(VariableId, Declared, &'a Declarator<'a>)>,
    /// `.reg` and `.local` at module scope, as PTX 1.x has them. Each kernel declares its own.
    pub per_thread: Vec<&'a Declaration<'a>>,
}

pub struct Definition<'a> {
    pub id: FunctionId,
    pub function: &'a Function<'a>,
}

/// One declaration or definition of a name.
struct Mention<'a> {
    file: usize,
    name: Cow<'a, str>,
    word: Word<'a>,
    linkage: Linkage,
    subject: Subject<'a>,
}

enum Subject<'a> {
    Function(&'a Function<'a>, Signature),
    Variable {
        declarator: &'a Declarator<'a>,
        declared: Declared,
        space: Space,
        size: u64,
    },
    /// Another name for this function of the same file.
    Alias(Word<'a>),
    Unusable(Binding<'a>),
}

/// Which mention of a name prevails. Two of the strongest clash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Declared,
    Weak,
    Common { size: u64 },
    Strong,
}

impl Mention<'_> {
    fn is_kernel(&self) -> bool {
        matches!(self.subject, Subject::Function(Function { is_kernel: true, .. }, _))
    }

    /// The host finds a kernel by name alone, whatever its linkage.
    fn is_public(&self) -> bool {
        self.linkage != Linkage::Internal || self.is_kernel()
    }

    fn strength(&self) -> Strength {
        match (&self.subject, self.linkage) {
            (Subject::Function(Function { body: None, .. }, _), _) | (_, Linkage::Extern) => {
                Strength::Declared
            }
            (_, Linkage::Weak) => Strength::Weak,
            (&Subject::Variable { declarator, size, .. }, Linkage::Common)
                if declarator.initializer.is_none() =>
            {
                Strength::Common { size }
            }
            _ => Strength::Strong,
        }
    }

    /// Whether code that was written against this mention can use `chosen` instead.
    fn check_against(&self, chosen: &Self) -> Checked<()> {
        let fault = match (&self.subject, &chosen.subject) {
            (Subject::Unusable(_), _) | (_, Subject::Unusable(_)) => return Ok(()),
            _ if self.strength() == Strength::Strong => {
                return Err(redefinition(&self.name, self.word.span, chosen.word.span));
            }
            (Subject::Function(own, signature), Subject::Function(other, other_signature)) => {
                if own.is_kernel == other.is_kernel && signature.shape() == other_signature.shape() {
                    return Ok(());
                }
                "with two different signatures"
            }
            (Subject::Function(..), Subject::Alias(_)) => return Ok(()),
            (Subject::Variable { space, size, .. }, Subject::Variable { space: other, size: room, .. }) => {
                if space != other {
                    "in two different state spaces"
                } else if size > room && chosen.strength() != Strength::Declared {
                    "larger than it is defined"
                } else {
                    return Ok(());
                }
            }
            _ => "as both a function and a variable",
        };
        Err(Diagnostic::invalid(self.word.span, format!("`{}` is declared {fault}", self.name))
            .with_related(chosen.word.span, "the other declaration"))
    }
}

pub fn link<'a>(files: &'a [File<'a>], program: &mut Program) -> Vec<Unit<'a>> {
    let mut units: Vec<_> = files.iter().map(|_| Unit::default()).collect();
    let mut mentions = Vec::new();
    for (index, file) in files.iter().enumerate() {
        for item in &file.items {
            collect(index, item, &mut units[index], &mut mentions, program);
        }
    }
    let private = separate(files, &mut mentions);
    let mut symbols = group(&mentions, &private);
    // An alias takes the meaning of another name, so it goes last.
    symbols.sort_by_key(|symbol| matches!(strongest(symbol).subject, Subject::Alias(_)));
    for symbol in &symbols {
        let chosen = strongest(symbol);
        let others = symbol.iter().filter(|mention| !std::ptr::eq(**mention, chosen));
        program.errors.extend(others.filter_map(|mention| mention.check_against(chosen).err()));
        let binding = define(symbol, chosen, &mut units[chosen.file], program)
            .unwrap_or_else(|error| Binding::faulty(error, &mut program.errors));
        for mention in symbol {
            units[mention.file].names.insert(mention.name.clone(), binding.clone());
        }
    }
    number_kernels(program);
    expose_variables(&symbols, &units, program);
    units
}

fn collect<'a>(
    file: usize,
    item: &'a Item<'a>,
    unit: &mut Unit<'a>,
    mentions: &mut Vec<Mention<'a>>,
    program: &mut Program,
) {
    let Program { errors, range_bytes, .. } = program;
    let mut add = |name, word, linkage, subject: Checked<Subject<'a>>| {
        // A function with a faulty header is left out, which must not go unsaid.
        if let (Item::Function(_), Err(error)) = (item, &subject) {
            errors.push(error.clone());
        }
        let subject = subject.unwrap_or_else(|error| Subject::Unusable(Binding::faulty(error, errors)));
        mentions.push(Mention { file, name, word, linkage, subject });
    };
    match item {
        Item::Function(function) => {
            add(function.name.text.into(), function.name, function.linkage, function_subject(function));
        }
        &Item::Alias { alias, function } => {
            add(alias.text.into(), alias, Linkage::Internal, Ok(Subject::Alias(function)));
        }
        Item::Declaration(declaration) => {
            let declared = Declared::read(declaration);
            if let Ok(Declared { storage: Storage::Register | Storage::Memory(Space::Local), .. }) = declared
            {
                unit.per_thread.push(declaration);
            }
            for declarator in &declaration.names {
                let (word, linkage) = (declarator.name, declaration.linkage);
                let subject = || variable_subject(declared.clone()?, linkage, declarator);
                match variable_names(declarator, range_bytes) {
                    Ok(names) => {
                        for name in names {
                            add(name, word, linkage, subject());
                        }
                    }
                    Err(error) => add(word.text.into(), word, linkage, Err(error)),
                }
            }
        }
        Item::Version(_) | Item::Target(_) | Item::AddressSize(..) => {}
    }
}

fn function_subject<'a>(function: &'a Function<'a>) -> Checked<Subject<'a>> {
    let fault = match function.linkage {
        Linkage::Common => "a function cannot be `.common`",
        Linkage::Extern if function.body.is_some() => "an `.extern` function cannot have a body",
        _ if function.is_kernel && !function.signature.results.is_empty() => "a kernel cannot have results",
        _ => return Ok(Subject::Function(function, Signature::read(&function.signature)?)),
    };
    Err(Diagnostic::invalid(function.name.span, fault))
}

fn variable_subject<'a>(
    declared: Declared,
    linkage: Linkage,
    declarator: &'a Declarator,
) -> Checked<Subject<'a>> {
    let fault = |message| Err(Diagnostic::invalid(declarator.name.span, message));
    declared.check_reference(declarator, Some(Space::Global))?;
    let space = match declared.storage {
        Storage::Register | Storage::Memory(Space::Local) => {
            let what = "a `.reg` or `.local` variable at module scope is supported only in kernels";
            return Ok(Subject::Unusable(Binding::Unsupported(what)));
        }
        Storage::Memory(Space::Param) => return fault("a `.param` variable cannot be at module scope"),
        Storage::Memory(space) => space,
    };
    let size = match linkage {
        Linkage::Extern if declarator.initializer.is_some() => {
            return fault("an `.extern` variable cannot have an initializer");
        }
        Linkage::Common if space != Space::Global => {
            return fault("only a `.global` variable can be `.common`");
        }
        Linkage::Extern => declared.size(declarator)?.unwrap_or(0),
        _ => declared.known_size(declarator)?,
    };
    Ok(Subject::Variable { declarator, declared, space, size })
}

/// The modules in a program or library were compiled apart, and CUDA loads each by itself. So one that
/// defines a name again keeps its own, and this returns the indexes of those definitions. The exception is a
/// template's kernel, of which the host's linker too keeps any one copy.
fn separate(files: &[File], mentions: &mut [Mention]) -> Vec<usize> {
    let mut first_file = FxHashMap::default();
    let mut repeated = Vec::new();
    for (index, mention) in mentions.iter_mut().enumerate() {
        if mention.strength() != Strength::Strong || !mention.is_public() {
            continue;
        }
        let first = *first_file.entry(mention.name.clone()).or_insert(mention.file);
        if first == mention.file || !files[mention.file].is_embedded {
            continue;
        }
        if mention.linkage == Linkage::Visible && mention.is_kernel() && is_template(&mention.name) {
            mention.linkage = Linkage::Weak;
        } else {
            repeated.push(index);
        }
    }
    repeated
}

/// Adds `.2`, `.3` and so on to the names of kernels that were kept apart, so that the host can find each.
fn number_kernels(program: &mut Program) {
    let mut counts = FxHashMap::default();
    for (id, function) in program.module.functions.iter_mut() {
        if program.functions[id].is_kernel {
            let count = counts.entry(function.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                function.name = format!("{}.{count}", function.name);
                program.module.renamed.push(id);
            }
        }
    }
}

/// The mentions of each symbol, in source order. A name that a file never exports or imports is its own.
fn group<'m, 'a>(mentions: &'m [Mention<'a>], private: &[usize]) -> Vec<Vec<&'m Mention<'a>>> {
    let key = |mention: &'m Mention| (mention.file, &*mention.name);
    let mut public: FxHashSet<_> = mentions.iter().filter(|it| it.is_public()).map(key).collect();
    for &index in private {
        public.remove(&key(&mentions[index]));
    }
    let mut numbers = FxHashMap::default();
    let mut symbols: Vec<Vec<_>> = Vec::new();
    for mention in mentions {
        let owner = (!public.contains(&key(mention))).then_some(mention.file);
        let number = *numbers.entry((owner, &*mention.name)).or_insert(symbols.len());
        symbols.resize(symbols.len().max(number + 1), Vec::new());
        symbols[number].push(mention);
    }
    symbols
}

/// The first of the strongest.
fn strongest<'m, 'a>(symbol: &[&'m Mention<'a>]) -> &'m Mention<'a> {
    symbol.iter().rev().max_by_key(|mention| mention.strength()).expect("a symbol has a mention")
}

fn define<'a>(
    symbol: &[&Mention<'a>],
    chosen: &Mention<'a>,
    unit: &mut Unit<'a>,
    program: &mut Program,
) -> Checked<Binding<'a>> {
    let is_defined = chosen.strength() != Strength::Declared;
    match chosen.subject {
        Subject::Unusable(ref binding) => Ok(binding.clone()),
        Subject::Function(function, ref signature) => {
            let (signature, is_kernel) = (signature.clone(), function.is_kernel);
            let facts = FunctionFacts { signature, is_kernel, is_defined, ..FunctionFacts::default() };
            let id = program.add_function(function.name, facts);
            if is_defined {
                unit.functions.push(Definition { id, function });
            }
            Ok(Binding::Function(id))
        }
        Subject::Variable { declarator, mut declared, space, size } => {
            for mention in symbol {
                if let Subject::Variable { declared: other, .. } = mention.subject {
                    declared.align = declared.align.max(other.align);
                }
            }
            let name = Word { text: &chosen.name, span: chosen.word.span };
            let id = program.add_variable(name, space, declared, if is_defined { size } else { 0 })?;
            program.variables[id].is_external = !is_defined;
            if declarator.initializer.is_some() {
                unit.initialized.push((id, declared, declarator));
            }
            Ok(Binding::variable(id, declared))
        }
        Subject::Alias(target) => resolve_alias(symbol, target, unit, program).map(Binding::Function),
    }
}

fn resolve_alias(symbol: &[&Mention], target: Word, unit: &Unit, program: &Program) -> Checked<FunctionId> {
    let fault = |what: &str| Diagnostic::invalid(target.span, format!("`{target}` {what}"));
    let (id, facts) = match unit.names.get(target.text) {
        Some(&Binding::Function(id)) => (id, &program.functions[id]),
        _ => return Err(fault("is not a function of this module").suggesting(target.text, unit.names.keys())),
    };
    if facts.is_kernel || !facts.is_defined {
        return Err(fault("must be a device function with a body"));
    }
    let differs = |mention: &&&Mention| match &mention.subject {
        Subject::Function(_, signature) => signature.shape() != facts.signature.shape(),
        _ => false,
    };
    let Some(alias) = symbol.iter().find(differs) else { return Ok(id) };
    Err(fault("has another signature than its alias").with_related(alias.word.span, "the alias"))
}

/// Lets the host find variables by name. Where several have one name, it finds the exported one, or
/// else the first.
fn expose_variables(symbols: &[Vec<&Mention>], units: &[Unit], program: &mut Program) {
    let mut chosen: Vec<_> = symbols.iter().map(|symbol| strongest(symbol)).collect();
    chosen.sort_by_key(|mention| mention.linkage == Linkage::Internal);
    let mut taken = FxHashSet::default();
    for mention in chosen {
        if let Some(&(Binding::Variable(id) | Binding::Reference(id, _))) =
            units[mention.file].names.get(&mention.name)
        {
            program.module.variables[id].module_scope =
                !program.variables[id].is_external && taken.insert(&mention.name);
        }
    }
}
