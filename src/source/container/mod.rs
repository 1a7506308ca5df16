//! Finds the PTX in what nvcc and its tools write: fatbins, cubins, host files, archives, C arrays
//! and listings.

mod cubin;
mod fatbin;
mod host;
mod listing;
mod packing;
mod plain_text;
mod units;

pub use units::{TranslationUnit, translation_units};

use super::{Sources, c, sniff};
use crate::diagnostic::Diagnostic;
use crate::limits;
use fatbin::{Entry, Kind};
use packing::Packed;
use std::fmt;

/// Machine code is unpacked only to look for PTX in its line information, and no more of it than this.
const MACHINE_CODE_SEARCHED: usize = 1 << 30;

const ADD_PTX: &str = "have nvcc keep the PTX with `-gencode arch=compute_80,code=compute_80` (`-arch=sm_80` \
                       does so too), or write it to a file with `nvcc -ptx`";
const ADD_LINE_INFO: &str = "compile with `nvcc -ptx` or `-fatbin` in place of `-cubin`, or add `-lineinfo`, \
                             which keeps the PTX in the cubin";

/// The GPU that code was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The 90 of `sm_90a`.
    pub architecture: u32,
    pub features: Features,
}

/// What a target has beyond the features that later GPUs keep, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    Portable,
    Family,
    Architecture,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::Architecture => "a",
        };
        write!(f, "sm_{}{suffix}", self.architecture)
    }
}

/// One translation unit, which may have been compiled for several targets.
pub struct Module<'a> {
    /// The file, and the member if it is an archive.
    place: String,
    /// Counts from 1, if the place has other modules.
    number: Option<usize>,
    pub versions: Vec<Version<'a>>,
    /// Whether it is a string beside a program's fatbins, which may be only a template for PTX.
    pub is_doubtful: bool,
}

/// A module as compiled for one target.
pub struct Version<'a> {
    /// A cubin on its own has no other version to be told from, and so needs none.
    pub target: Option<Target>,
    /// The PTX `.version`, or zeros if only the text has it.
    pub isa: (u32, u32),
    content: Content<'a>,
}

enum Content<'a> {
    Ptx(Packed<'a>),
    Cubin(Packed<'a>),
    /// A part of a text file, after so many lines.
    Lines(&'a [u8], u32),
}

impl<'a> Module<'a> {
    fn new(place: &str, versions: Vec<Version<'a>>) -> Self {
        Self { place: place.to_owned(), number: None, versions, is_doubtful: false }
    }

    fn of_text(place: &str, text: &'a [u8]) -> Self {
        Self::new(
            place,
            vec![Version { target: None, isa: (0, 0), content: Content::Ptx(Packed::plain(text)) }],
        )
    }

    /// What messages call a version: `lib.a(k.o)[sm_80]`, or `lib.so[module 3, sm_80]`.
    pub fn name(&self, version: &Version) -> String {
        let number = self.number.map(|number| format!("module {number}"));
        let parts: Vec<_> = number.into_iter().chain(version.target.map(|it| it.to_string())).collect();
        if parts.is_empty() { self.place.clone() } else { format!("{}[{}]", self.place, parts.join(", ")) }
    }

    pub fn add_to(&self, sources: &mut Sources, version: &Version) -> Result<(), Diagnostic> {
        let name = self.name(version);
        match &version.content {
            Content::Lines(text, lines_before) => {
                sources.add_embedded(&self.place, (*text).into(), *lines_before)
            }
            Content::Ptx(packed) => {
                sources.check_room(&name, packed.wanted_size())?;
                sources.add_embedded(&name, packed.unpack(&name)?, 0)
            }
            Content::Cubin(packed) => {
                let cubin = packed.unpack(&name)?;
                let sections = cubin::read(&name, &cubin)?.ptx;
                if sections.is_empty() {
                    return Err(no_ptx(&name, "only GPU machine code", ADD_PTX));
                }
                for section in &sections {
                    sources.add_embedded(&name, cubin::text(section).into(), 0)?;
                }
                Ok(())
            }
        }
    }
}

/// What a container holds.
#[derive(Default)]
pub struct Contents<'a> {
    pub modules: Vec<Module<'a>>,
    pub warnings: Vec<String>,
}

/// Whether these bytes are PTX, a piece of it with a kernel, or one of nvcc's binary formats.
pub(super) fn is_gpu_code(bytes: &[u8]) -> bool {
    bytes.starts_with(&fatbin::MAGIC)
        || cubin::is_cubin(bytes)
        || sniff::starts_as_module(bytes)
        || sniff::kernel_definitions(bytes).next().is_some()
}

/// The arrays of a C file, each of which [is GPU code](is_gpu_code). `has_strings` says that it has PTX in strings too.
pub(super) fn open_arrays<'a>(
    name: &str,
    arrays: &'a [c::Array],
    has_strings: bool,
) -> Result<Contents<'a>, Diagnostic> {
    let mut search = Search::default();
    for array in arrays {
        let place = array.name.as_ref().map_or(name.to_owned(), |array| format!("{name}({array})"));
        if !search.binary(&place, &array.bytes)? {
            search.modules.push(Module::of_text(&place, &array.bytes));
        }
    }
    search.finish(name, false, has_strings)
}

/// `None` if the file is no container.
pub fn open<'a>(name: &str, bytes: &'a [u8]) -> Result<Option<Contents<'a>>, Diagnostic> {
    let mut search = Search::default();
    if host::is_archive(bytes) {
        for (member, bytes) in host::members(name, bytes)? {
            let place = format!("{name}({member})");
            if !search.binary(&place, bytes)? && sniff::starts_as_module(bytes) {
                search.modules.push(Module::of_text(&place, bytes));
            }
        }
    } else if !search.binary(name, bytes)? {
        let modules = listing::modules(name, bytes)?;
        return Ok((!modules.is_empty()).then(|| Contents { modules, warnings: Vec::new() }));
    }
    search.finish(name, cubin::is_cubin(bytes), false).map(Some)
}

/// A target that is enough for whatever PTX a fatbin holds. It unpacks nothing, so machine code counts as if it had PTX.
pub fn sufficient_target(bytes: &[u8]) -> Option<u32> {
    fatbin::split(bytes).try_fold(0, |sufficient, fatbin| {
        let entries = fatbin.and_then(fatbin::entries).ok()?;
        let oldest =
            |kind| entries.iter().filter(|it| it.kind == kind).map(|it| it.target.architecture).min();
        Some(sufficient.max(oldest(Kind::Ptx).or_else(|| oldest(Kind::Cubin)).unwrap_or(0)))
    })
}

/// What is known of a module that has no PTX of its own.
struct Compiled<T> {
    item: T,
    /// Whether it may be what the device linker made of other modules.
    may_be_linked: bool,
}

#[derive(Default)]
struct Search<'a> {
    modules: Vec<Module<'a>>,
    /// Modules whose PTX is only in the line information of machine code.
    from_line_info: Vec<Compiled<Module<'a>>>,
    /// The place of each module that has code but no PTX.
    without_ptx: Vec<Compiled<String>>,
    /// Modules that host files hold as plain strings.
    strings: Vec<Module<'a>>,
    /// The host files that have kernels in strings which are not modules.
    with_pieces: Vec<String>,
    has_lto_ir: bool,
    /// Whether some PTX was compiled with `-dc`.
    has_relocatable_ptx: bool,
    /// See [`Self::is_device_runtime`].
    has_device_runtime: bool,
    parts: usize,
    machine_code_searched: usize,
}

impl<'a> Search<'a> {
    /// Returns whether the format is one that can hold device code.
    fn binary(&mut self, place: &str, bytes: &'a [u8]) -> Result<bool, Diagnostic> {
        if cubin::is_cubin(bytes) {
            let packed = Packed::plain(bytes);
            let version = Version { target: None, isa: (0, 0), content: Content::Cubin(packed) };
            self.machine_code(Module::new(place, vec![version]), false)?;
            return Ok(true);
        }
        let host::Holdings { sections, text } = if bytes.starts_with(&fatbin::MAGIC) {
            let sections = vec![host::Section { bytes, is_relocatable: false }];
            host::Holdings { sections, text: Default::default() }
        } else if let Some(holdings) = host::holdings(place, bytes)? {
            holdings
        } else {
            return Ok(false);
        };
        let (with_ptx, with_line_info) = (self.modules.len(), self.from_line_info.len());
        for section in sections {
            for fatbin in fatbin::split(section.bytes) {
                let entries = fatbin.and_then(fatbin::entries).map_err(|fault| damaged(place, fault))?;
                self.parts += 1 + entries.len();
                if self.parts > limits::CONTAINER_PARTS {
                    return Err(too_many_parts(place));
                }
                self.fatbin(place, &entries, section.is_relocatable)?;
            }
        }
        self.parts += text.modules.len();
        if self.parts > limits::CONTAINER_PARTS {
            return Err(too_many_parts(place));
        }
        if text.has_stray_kernel {
            self.with_pieces.push(place.to_owned());
        }
        let mut strings: Vec<_> = text.modules.iter().map(|text| Module::of_text(place, text)).collect();

        let found =
            self.modules.len() - with_ptx + self.from_line_info.len() - with_line_info + strings.len();
        let from_line_info = self.from_line_info[with_line_info..].iter_mut().map(|it| &mut it.item);
        let modules = self.modules[with_ptx..].iter_mut().chain(from_line_info).chain(&mut strings);
        for (module, number) in modules.zip(1..) {
            module.number = (found > 1).then_some(number);
        }
        self.strings.append(&mut strings);
        Ok(true)
    }

    fn fatbin(&mut self, place: &str, entries: &[Entry<'a>], is_relocatable: bool) -> Result<(), Diagnostic> {
        if self.is_device_runtime(place, entries) {
            self.has_device_runtime = true;
            return Ok(());
        }
        let of_kind = |kind| entries.iter().filter(move |entry| entry.kind == kind);
        let module = |versions| Module::new(place, versions);
        let version = |entry: &Entry, isa, content| Version { target: Some(entry.target), isa, content };
        let ptx: Vec<_> =
            of_kind(Kind::Ptx).map(|it| version(it, it.version, Content::Ptx(it.payload))).collect();
        let cubins: Vec<_> =
            of_kind(Kind::Cubin).map(|it| version(it, (0, 0), Content::Cubin(it.payload))).collect();
        if !ptx.is_empty() {
            self.has_relocatable_ptx |= is_relocatable;
            self.modules.push(module(ptx));
        } else if !cubins.is_empty() {
            self.machine_code(module(cubins), is_relocatable)?;
        } else if of_kind(Kind::LtoIr).next().is_some() {
            self.has_lto_ir = true;
            self.without_ptx.push(Compiled { item: place.to_owned(), may_be_linked: false });
        }
        Ok(())
    }

    /// Whether a fatbin is NVIDIA's `libcudadevrt`, which calls into a GPU's firmware. The runtime stands in for it.
    fn is_device_runtime(&mut self, place: &str, entries: &[Entry]) -> bool {
        const LARGEST: usize = 4 << 20;
        let first = |kind| entries.iter().find(|entry| entry.kind == kind);
        let ptx = first(Kind::Ptx).filter(|ptx| ptx.is_for_linking && ptx.payload.size <= LARGEST);
        let Some(ptx) = ptx
            .filter(|_| first(Kind::Cubin).is_some() && self.machine_code_searched < MACHINE_CODE_SEARCHED)
        else {
            return false;
        };
        self.machine_code_searched += ptx.payload.size;
        ptx.payload
            .unpack(place)
            .is_ok_and(|text| memchr::memmem::find(&text, b"__cuda_syscall_cnp").is_some())
    }

    /// All versions were compiled with the same flags, so the first tells whether they have line information.
    fn machine_code(&mut self, module: Module<'a>, is_relocatable: bool) -> Result<(), Diagnostic> {
        let first = &module.versions[0];
        let (has_ptx, has_code, may_be_linked) = match &first.content {
            Content::Cubin(packed)
                if packed.size <= limits::TEXT_BYTES
                    && self.machine_code_searched < MACHINE_CODE_SEARCHED =>
            {
                self.machine_code_searched += packed.size;
                let name = module.name(first);
                let bytes = packed.unpack(&name)?;
                let cubin = cubin::read(&name, &bytes)?;
                (!cubin.ptx.is_empty(), cubin.has_code, cubin.may_be_linked)
            }
            _ => (false, true, true),
        };
        let may_be_linked = may_be_linked && !is_relocatable;
        if has_ptx {
            self.has_relocatable_ptx |= is_relocatable;
            self.from_line_info.push(Compiled { item: module, may_be_linked });
        } else if has_code {
            self.without_ptx.push(Compiled { item: module.place, may_be_linked });
        }
        Ok(())
    }

    /// `has_other_ptx` says that the file has some which this search does not see.
    fn finish(mut self, name: &str, is_cubin: bool, has_other_ptx: bool) -> Result<Contents<'a>, Diagnostic> {
        // Beside relocatable PTX, what the device linker made only repeats that.
        if self.has_relocatable_ptx {
            self.from_line_info.retain(|it| !it.may_be_linked);
            self.without_ptx.retain(|it| !it.may_be_linked);
        }
        self.modules.extend(self.from_line_info.into_iter().map(|it| it.item));
        let is_doubtful = !self.modules.is_empty();
        self.modules.extend(self.strings.into_iter().map(|module| Module { is_doubtful, ..module }));
        if self.modules.is_empty() && !has_other_ptx && !self.has_device_runtime {
            return Err(if !self.with_pieces.is_empty() {
                Diagnostic::unplaced(format!("{name} has PTX only in pieces, which it must join as it runs"))
                    .with_help("run it with `ptxaot exec`, or have it write its PTX to a file")
            } else if is_cubin {
                no_ptx(name, "only GPU machine code: it is a cubin without line information", ADD_LINE_INFO)
            } else if self.has_lto_ir {
                no_ptx(name, "only LTO-IR, NVIDIA's form for link-time optimization", ADD_PTX)
            } else if self.without_ptx.is_empty() {
                no_ptx(name, "and no other GPU code", "pass a file that nvcc compiled from CUDA kernels")
            } else {
                no_ptx(name, "only GPU machine code", ADD_PTX)
            });
        }
        let places = Vec::from_iter(self.without_ptx.into_iter().map(|it| it.item));
        let warnings = places.chunk_by(|a, b| a == b).map(|places| match places {
            [place] => format!("{place} has a module with no PTX, whose kernels are left out"),
            _ => {
                format!("{} has {} modules with no PTX, whose kernels are left out", places[0], places.len())
            }
        });
        let pieces = (self.with_pieces.iter()).map(|place| {
            format!("{place} has kernels in strings that are not whole modules, which are left out")
        });
        Ok(Contents { modules: self.modules, warnings: warnings.chain(pieces).collect() })
    }
}

fn no_ptx(name: &str, instead: &str, help: &str) -> Diagnostic {
    Diagnostic::unplaced(format!("{name} has no PTX, {instead}")).with_help(help)
}

fn damaged(name: &str, fault: impl fmt::Display) -> Diagnostic {
    Diagnostic::unplaced(format!("{name} is damaged: {fault}"))
}

fn too_many_parts(name: &str) -> Diagnostic {
    Diagnostic::unplaced(format!("{name} has more than {} parts", limits::CONTAINER_PARTS))
}
