//! The descriptor that tells the runtime of a module's kernels and variables.
//!
//! The descriptor and all that it points to are one piece of data, laid out as [`abi`] says. Every
//! supported target has 64-bit, little-endian pointers, so the host's layout is the target's.
//!
//! That data is private, and the exported symbol is a copy of its first structure. A dynamic linker may bind
//! an exported name to another library's symbol, so nothing in the object refers to it.

use super::globals::{is_sparse, words};
use super::symbols::{Outcome, Symbols, define_data};
use super::{CompiledKernel, Parts};
use crate::codegen::Destination;
use crate::ir::Symbol;
use crate::ptx::{self, Placement, VariableId};
use crate::regions::Region;
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module};
use ptxaot_runtime::abi;
use std::mem::offset_of;

/// A program that uses a library's descriptor may get its own copy at start-up, of the size that the symbol
/// had when the program was linked. So that size is fixed, and leaves room for later versions.
const EXPORTED_BYTES: usize = 128;
const _: () = assert!(size_of::<abi::Module>() <= EXPORTED_BYTES);

/// The functions of each compilation of a kernel, in the order of [`CompiledKernel::versions`].
pub type Functions = Vec<Vec<FuncId>>;

/// Defines the whole module, and returns the functions of each kernel.
pub fn assemble(
    output: &mut impl Module,
    parts: &Parts,
    destination: Destination,
    name: &str,
) -> Outcome<Vec<Functions>> {
    let module = parts.module;
    let (symbols, state) = match destination {
        Destination::Object => (
            Symbols::define_variables(output, module)?,
            Some(define_data(output, &[], size_of::<u32>() as u64, align_of::<u32>() as u32)?),
        ),
        Destination::Process => (Symbols::default(), None),
    };
    let id = output.declare_anonymous_data(false, false)?;

    let mut code = Vec::new();
    for (kernel, compilations) in parts.kernels {
        let name = &module.functions[kernel.function].name;
        let define = |compiled: &CompiledKernel| {
            let (mut name, cpu) = (name.clone(), compiled.target.cpu_name());
            if compilations.iter().any(|other| other.target.cpu_name() != cpu) {
                name += &format!(".{}", cpu.replace('-', "_"));
            }
            if compiled.regions.warp_widths != 0 {
                name += ".usual";
            }
            symbols.define_code(output, compiled, &name)
        };
        code.push(compilations.iter().map(define).collect::<Outcome<_>>()?);
    }
    let mut writer = DescriptorWriter { parts, symbols, id, bytes: Vec::new(), pointers: Vec::new() };
    let (at, places) = writer.module(&code);
    if let Some(state) = state {
        writer.variables(at, state);
        writer.children(&places);
    }

    let DescriptorWriter { bytes, pointers, .. } = writer;
    let header = 0..size_of::<abi::Module>();
    let mut header_bytes = bytes[header.clone()].to_vec();
    header_bytes.resize(EXPORTED_BYTES, 0);
    let header_pointers: Vec<_> = pointers.iter().copied().filter(|(at, _)| header.contains(at)).collect();
    let exported = output.declare_data(&format!("{name}_module"), Linkage::Export, false, false)?;
    define(output, exported, header_bytes, &header_pointers)?;
    define(output, id, bytes, &pointers)?;
    Ok(code)
}

fn define(
    output: &mut impl Module,
    id: DataId,
    bytes: Vec<u8>,
    pointers: &[(usize, Pointee)],
) -> Outcome<()> {
    let mut data = DataDescription::new();
    data.define(bytes.into());
    data.set_align(align_of::<abi::Module>() as u64);
    for &(offset, pointee) in pointers {
        match pointee {
            Pointee::Data(id, addend) => {
                let target = output.declare_data_in_data(id, &mut data);
                data.write_data_addr(offset as u32, target, addend as i64);
            }
            Pointee::Code(id) => {
                let target = output.declare_func_in_data(id, &mut data);
                data.write_function_addr(offset as u32, target);
            }
        }
    }
    Ok(output.define_data(id, &data)?)
}

#[derive(Clone, Copy)]
enum Pointee {
    Data(DataId, usize),
    Code(FuncId),
}

struct DescriptorWriter<'a> {
    parts: &'a Parts<'a>,
    symbols: Symbols,
    id: DataId,
    bytes: Vec<u8>,
    pointers: Vec<(usize, Pointee)>,
}

impl DescriptorWriter<'_> {
    /// Gives where the module is, and where each kernel is.
    fn module(&mut self, code: &[Functions]) -> (usize, Vec<usize>) {
        use abi::{Kernel, Module};
        let at = self.reserve(size_of::<Module>());
        self.word(at + offset_of!(Module, version), abi::VERSION);
        let kernels = self.parts.kernels.iter().zip(code).collect();
        let mut places = Vec::new();
        self.slice::<Kernel, _>(
            at + offset_of!(Module, kernels),
            kernels,
            |writer, at, ((kernel, compilations), code)| {
                places.push(at);
                writer.kernel(at, kernel, compilations, code);
            },
        );
        (at, places)
    }

    /// Tells each kernel that calls the device runtime what it can launch. `places` are those of the kernels.
    fn children(&mut self, places: &[usize]) {
        use abi::device_runtime::{Child, Children};
        let (module, kernels) =
            (self.parts.module, self.parts.kernels.iter().map(|(kernel, _)| kernel).zip(places));
        let parents = Vec::from_iter(kernels.clone().filter(|(kernel, _)| kernel.calls_device_runtime));
        if parents.is_empty() {
            return;
        }
        let (at, children) =
            (self.reserve(size_of::<Children>()), kernels.filter(|(kernel, _)| kernel.is_launchable));
        self.slice::<Child, _>(
            at + offset_of!(Children, kernels),
            children.collect(),
            |writer, at, (kernel, &place)| {
                let table = module.function_table.expect("an address is taken");
                writer.address(at + offset_of!(Child, address), table, kernel.function.table_offset());
                writer.pointers.push((at + offset_of!(Child, kernel), Pointee::Data(writer.id, place)));
            },
        );
        for (_, place) in parents {
            self.pointers.push((place + offset_of!(abi::Kernel, extension), Pointee::Data(self.id, at)));
        }
    }

    fn variables(&mut self, at: usize, state: DataId) {
        use abi::{Fixup, Global, Module};
        let module = self.parts.module;
        self.pointers.push((at + offset_of!(Module, state), Pointee::Data(state, 0)));
        let constants = Pointee::Data(self.symbols.id(Symbol::Constants), 0);
        self.slice_of(at + offset_of!(Module, constants), constants, module.const_size as usize);
        let globals = module.globals().collect();
        self.slice::<Global, _>(at + offset_of!(Module, globals), globals, |writer, at, (id, variable)| {
            writer.string(at + offset_of!(Global, name), &variable.name);
            writer.address(at + offset_of!(Global, address), id, 0);
            writer.double_word(at + offset_of!(Global, size), variable.size);
        });
        // A fixup with no target writes its addend. Addresses come last, as they may share a word with numbers.
        let mut fixups = Vec::new();
        for (id, variable) in &module.variables {
            if is_sparse(variable) {
                for (offset, word) in words(variable) {
                    let value = word.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                    fixups.push((id, offset, None, value, 0..word.len() as u32));
                }
            }
            fixups.extend(variable.relocations.iter().map(|it| {
                let bytes = u32::from(it.first_byte)..u32::from(it.first_byte + it.size);
                (id, it.offset, Some(it.target), it.addend as u64, bytes)
            }));
        }
        self.slice::<Fixup, _>(at + offset_of!(Module, fixups), fixups, |writer, at, fixup| {
            let (id, offset, target, addend, bytes) = fixup;
            writer.address(at + offset_of!(Fixup, place), id, offset);
            if let Some(target) = target {
                writer.address(at + offset_of!(Fixup, target), target, 0);
            }
            writer.double_word(at + offset_of!(Fixup, addend), addend);
            writer.word(at + offset_of!(Fixup, first_byte), bytes.start);
            writer.word(at + offset_of!(Fixup, size), bytes.len() as u32);
        });
    }

    fn kernel(&mut self, at: usize, kernel: &ptx::Kernel, compilations: &[CompiledKernel], code: &Functions) {
        use abi::cluster::Demands;
        use abi::{Cut, Kernel, Param, Variant};
        let module = self.parts.module;
        let function = &module.functions[kernel.function];
        self.pointers.push((at + offset_of!(Kernel, module), Pointee::Data(self.id, 0)));
        self.string(at + offset_of!(Kernel, name), &function.name);
        self.word(at + offset_of!(Kernel, param_size), kernel.param_size);
        self.word(at + offset_of!(Kernel, static_shared), kernel.static_shared);
        self.word(at + offset_of!(Kernel, max_threads), kernel.max_threads.unwrap_or(0));
        for (axis, &size) in kernel.required_block.iter().flatten().enumerate() {
            self.word(at + offset_of!(Kernel, required_block) + 4 * axis, size);
        }
        let (demands, at_demands) = (kernel.cluster, at + offset_of!(Kernel, cluster));
        self.word(at_demands + offset_of!(Demands, max_blocks), demands.max_blocks);
        self.word(at_demands + offset_of!(Demands, flags), demands.flags);
        for (axis, &size) in demands.shape.iter().enumerate() {
            self.word(at_demands + offset_of!(Demands, shape) + 4 * axis, size);
        }
        let params = module.kernel_params(kernel).map(|(_, param)| param).collect();
        self.slice::<Param, _>(at + offset_of!(Kernel, params), params, |writer, at, param: Param| {
            writer.word(at + offset_of!(Param, offset), param.offset);
            writer.word(at + offset_of!(Param, size), param.size);
        });
        let variants = (compilations.iter().zip(code))
            .flat_map(|(compiled, code)| {
                compiled.variants.iter().map(move |variant| (compiled, code, variant))
            })
            .collect();
        self.slice::<Variant, _>(
            at + offset_of!(Kernel, variants),
            variants,
            |writer, at, (compiled, code, variant)| {
                writer.double_word(at + offset_of!(Variant, cpu_features), compiled.target.cpu_features());
                writer.word(at + offset_of!(Variant, row_multiple), variant.row_multiple);
                writer.word(at + offset_of!(Variant, frame_size), compiled.regions.frame_size);
                writer.word(at + offset_of!(Variant, uniform_size), compiled.regions.uniform_size);
                let local_size = compiled.local_size + compiled.stack_reserve.unwrap_or(0);
                writer.word(at + offset_of!(Variant, local_size), local_size);
                writer.word(at + offset_of!(Variant, needs), compiled.needs(variant));
                writer.word(at + offset_of!(Variant, lockstep), kernel.lockstep.into());
                let cuts = compiled.regions.regions.iter().zip(&variant.versions).collect();
                writer.slice::<Cut, _>(
                    at + offset_of!(Variant, cuts),
                    cuts,
                    |writer, at, (region, &index)| {
                        let line = writer.parts.sources.line(compiled.sites.span(region.site));
                        writer.cut(at, region, code[index], compiled.versions[index].code.lanes, line);
                    },
                );
            },
        );
    }

    fn cut(&mut self, at: usize, region: &Region, code: FuncId, lanes: u32, line: u32) {
        use abi::{Cut, Operand};
        self.pointers.push((at + offset_of!(Cut, region), Pointee::Code(code)));
        self.word(at + offset_of!(Cut, kind), region.kind as u32);
        self.word(at + offset_of!(Cut, lanes), lanes);
        self.word(at + offset_of!(Cut, flush_subnormals), region.flushes_subnormals.into());
        self.word(at + offset_of!(Cut, line), line);
        self.slice::<u32, _>(at + offset_of!(Cut, successors), region.successors.clone(), Self::word);
        for (field, operands) in
            [(offset_of!(Cut, operands), &region.operands), (offset_of!(Cut, results), &region.results)]
        {
            self.slice::<Operand, _>(at + field, operands.clone(), |writer, at, operand| {
                writer.double_word(at + offset_of!(Operand, value), operand.value);
                writer.word(at + offset_of!(Operand, kind), operand.kind as u32);
            });
        }
    }

    fn reserve(&mut self, size: usize) -> usize {
        let start = self.bytes.len();
        self.bytes.resize(start + size.next_multiple_of(align_of::<abi::Module>()), 0);
        start
    }

    fn word(&mut self, at: usize, value: u32) {
        self.bytes[at..][..4].copy_from_slice(&value.to_le_bytes());
    }

    fn double_word(&mut self, at: usize, value: u64) {
        self.bytes[at..][..8].copy_from_slice(&value.to_le_bytes());
    }

    fn string(&mut self, at: usize, text: &str) {
        let start = self.reserve(text.len() + 1);
        self.bytes[start..][..text.len()].copy_from_slice(text.as_bytes());
        self.pointers.push((at, Pointee::Data(self.id, start)));
    }

    fn address(&mut self, at: usize, variable: VariableId, offset: u64) {
        let (symbol, start) = match self.parts.module.variables[variable].placement {
            Placement::Offset(start) => (Symbol::Constants, start as usize),
            _ => (Symbol::Global(variable), 0),
        };
        self.pointers.push((at, Pointee::Data(self.symbols.id(symbol), start + offset as usize)));
    }

    /// Writes an [`abi::Slice`] of `T`, whose elements `write` fills in.
    fn slice<T, Item>(&mut self, at: usize, items: Vec<Item>, mut write: impl FnMut(&mut Self, usize, Item)) {
        let start = self.reserve(size_of::<T>() * items.len());
        self.slice_of(at, Pointee::Data(self.id, start), items.len());
        for (index, item) in items.into_iter().enumerate() {
            write(self, start + index * size_of::<T>(), item);
        }
    }

    fn slice_of(&mut self, at: usize, data: Pointee, len: usize) {
        if len > 0 {
            self.pointers.push((at + offset_of!(abi::Slice<u8>, data), data));
        }
        self.double_word(at + offset_of!(abi::Slice<u8>, len), len as u64);
    }
}
