//! Large inputs, of which only the kernels that are used are ever parsed.

use super::{Error, Program, threads};
use crate::check::{self, Selection};
use crate::diagnostic::Diagnostics;
use crate::front::Front;
use crate::source::outline::{self, Role, Scan};
use crate::source::{InputFile, Sources, starts_as_module};
use crate::span::Span;
use crate::{limits, syntax};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// Less text than this is checked in a few hundredths of a second, which finds all its errors at once.
const WORTHWHILE: usize = 256 << 10;

/// A module's text, wherever it is kept.
pub type Stored = Box<dyn AsRef<[u8]> + Send + Sync>;

/// PTX sources that have only been scanned for their functions. Each kernel is checked when it is asked for, with
/// the functions that it reaches, so time and memory follow the kernels that are used.
///
/// ```
/// use ptxaot_compiler::{Engine, Loader, Options, Outline};
///
/// let kernels = String::from_iter((0..20_000).map(|n| format!(".entry k{n}() {{ ret; }}\n")));
/// let ptx = format!(".version 7.0 .target sm_80 .address_size 64 {kernels}");
/// let outline = Outline::new(&[("many.ptx", ptx.as_bytes())], 80, |text| Box::new(text.to_vec())).unwrap();
/// let loader = Loader::new(Engine::Native, &Options::new());
/// let variables = loader.load(outline.variables())?;
/// loader.load_part(&*outline.program_with("k7")?, &variables)?.prepare("k7")?;
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
pub struct Outline {
    modules: Modules,
    variables: Program,
    /// For the kernels that need to know every function whose address is taken.
    whole: OnceLock<Result<Arc<Program>, Error>>,
}

/// The index of a module, and of a piece in it.
type PieceId = (usize, usize);

#[derive(Default)]
struct Modules {
    all: Vec<Module>,
    functions: FxHashMap<Box<[u8]>, Vec<PieceId>>,
}

struct Module {
    name: String,
    is_embedded: bool,
    text: Stored,
    scan: Scan,
}

/// A module's name and text, and whether it came from a container.
type Found<'a> = (&'a str, &'a [u8], bool);

impl Outline {
    /// Scans sources such as [`Input::source`](crate::Input::source) takes, and has `store` keep each module's text.
    /// Of a container's versions it takes the one that [`Input::prefer_target`](crate::Input::prefer_target) would.
    /// If there is a choice, that takes checking them, since all kernels must come from one version.
    ///
    /// `None` if they are to be checked as a whole instead: they are small, or faulty outside their functions, or
    /// have variables that depend on functions, or several kernels of one name.
    pub fn new(
        sources: &[(&str, &[u8])],
        preferred_target: u32,
        store: impl Fn(&[u8]) -> Stored + Sync,
    ) -> Option<Self> {
        threads::run(|| Ok(Self::scan(sources, preferred_target, &store))).ok()?
    }

    fn scan(
        sources: &[(&str, &[u8])],
        preferred_target: u32,
        store: &dyn Fn(&[u8]) -> Stored,
    ) -> Option<Self> {
        // Plain text is scanned where it lies.
        let is_plain = sources.iter().all(|(_, bytes)| starts_as_module(bytes));
        let unpacked = if is_plain { None } else { Some(unpack(sources, preferred_target)?) };
        let mut found: Vec<Found> = Vec::new();
        if let Some(unpacked) = &unpacked {
            for module in unpacked.modules() {
                let name = unpacked.location(Span { start: module.start, end: module.start }).file;
                found.push((name, module.text.as_bytes(), module.is_embedded));
            }
        } else {
            found.extend(sources.iter().map(|&(name, bytes)| (name, bytes, false)));
        }
        let size: usize = found.iter().map(|(_, text, _)| text.len()).sum();
        (WORTHWHILE..=limits::TEXT_BYTES).contains(&size).then_some(())?;

        let mut modules = Modules::default();
        for (name, text, is_embedded) in found {
            let scan = Scan::new(text)?;
            modules.add(Module { name: name.to_owned(), is_embedded, text: store(text), scan });
        }
        if modules.has_namesake_kernels() {
            return None;
        }
        let variables = modules.check(|_, role| *role == Role::Initializer).ok()?;
        Some(Self { modules, variables, whole: OnceLock::new() })
    }

    /// The PTX (mangled) name of each kernel, in source order.
    pub fn kernels(&self) -> Vec<&str> {
        let mut seen = FxHashSet::default();
        let mut names = Vec::new();
        for piece in self.modules.all.iter().flat_map(|module| &module.scan.pieces) {
            if let Role::Function { name, is_kernel_body: true, .. } = &piece.role
                && seen.insert(name)
            {
                names.push(name.as_str());
            }
        }
        names
    }

    /// The greatest of the modules' targets: 80 for `sm_80`.
    pub fn architecture(&self) -> u32 {
        self.modules.all.iter().map(|module| module.scan.architecture).max().unwrap_or(0)
    }

    /// A program with all the variables and no kernel.
    pub fn variables(&self) -> &Program {
        &self.variables
    }

    /// A program that has the kernel, or has [skipped](Program::skipped) it, to be given to
    /// [`Loader::load_part`](crate::Loader::load_part).
    pub fn program_with(&self, kernel: &str) -> Result<Arc<Program>, Error> {
        let reached = self.modules.reached_from(kernel);
        let calls_indirectly = reached.iter().any(|&piece| {
            let has = |directive| memchr::memmem::find(self.modules.text_of(piece), directive).is_some();
            has(b".callprototype".as_slice()) || has(b".calltargets")
        });
        if !calls_indirectly {
            let program = threads::run(|| self.modules.check(|piece, _| reached.contains(&piece)))?;
            // A function's address comes from its number, which is another in each excerpt. A kernel that launches
            // others may also be given their addresses.
            let launches = program.module.kernels.iter().any(|kernel| kernel.calls_device_runtime);
            if program.module.function_table.is_none() && !launches {
                return Ok(program.into());
            }
        }
        let whole = || threads::run(|| self.modules.check(|_, role| matches!(role, Role::Function { .. })));
        self.whole.get_or_init(|| whole().map(Arc::new)).clone()
    }
}

impl Modules {
    fn add(&mut self, module: Module) {
        for (index, piece) in module.scan.pieces.iter().enumerate() {
            if let Role::Function { name, .. } = &piece.role {
                self.functions.entry(name.as_bytes().into()).or_default().push((self.all.len(), index));
            }
        }
        self.all.push(module);
    }

    /// Whether a name has several kernels that are not merely copies of one. Linking then makes up names for them.
    fn has_namesake_kernels(&self) -> bool {
        let is_strong_kernel = |&&(module, piece): &&PieceId| {
            let role = &self.all[module].scan.pieces[piece].role;
            matches!(role, Role::Function { is_kernel_body: true, is_weak: false, .. })
        };
        self.functions.values().any(|pieces| pieces.iter().filter(is_strong_kernel).count() > 1)
    }

    fn text_of(&self, (module, piece): PieceId) -> &[u8] {
        let Module { text, scan, .. } = &self.all[module];
        &(**text).as_ref()[scan.pieces[piece].bytes.clone()]
    }

    /// Every piece with the kernel's name, or with a name that one of those mentions, and so on.
    fn reached_from(&self, kernel: &str) -> FxHashSet<PieceId> {
        let named = |name: &[u8]| self.functions.get(name).into_iter().flatten().copied();
        let mut reached = FxHashSet::from_iter(named(kernel.as_bytes()));
        let mut pending = Vec::from_iter(reached.iter().copied());
        while let Some(piece) = pending.pop() {
            for mentioned in outline::names(self.text_of(piece)).flat_map(named) {
                if reached.insert(mentioned) {
                    pending.push(mentioned);
                }
            }
        }
        reached
    }

    /// Every excerpt declares all variables in one order, so they have the same numbers and layout in each.
    fn check(&self, keeps: impl Fn(PieceId, &Role) -> bool) -> Result<Program, Error> {
        let mut sources = Sources::default();
        for (index, Module { name, is_embedded, text, scan }) in self.all.iter().enumerate() {
            let excerpt =
                scan.excerpt((**text).as_ref(), |piece| keeps((index, piece), &scan.pieces[piece].role));
            let added = sources.add_excerpt(name, excerpt, *is_embedded);
            added.map_err(|fault| Error::diagnosed(&Diagnostics::from(fault), &sources))?;
        }
        match syntax::parse(&sources).and_then(|files| check::check(&files, &selection())) {
            Ok(module) => Ok(Program::new(sources, module, Vec::new())),
            Err(faults) => Err(Error::diagnosed(&faults, &sources)),
        }
    }
}

/// The text that checking the sources as a whole would take.
fn unpack(sources: &[(&str, &[u8])], preferred_target: u32) -> Option<Sources> {
    let files =
        Vec::from_iter(sources.iter().map(|&(name, bytes)| InputFile::new(name.into(), bytes.into())));
    let (text, outcome) = Front::open(&files, Some(preferred_target)).ok()?.sources(&selection());
    outcome.is_ok().then_some(text)
}

fn selection() -> Selection {
    Selection { skip_unsupported: true, ..Selection::default() }
}

impl fmt::Debug for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outline").finish_non_exhaustive()
    }
}
