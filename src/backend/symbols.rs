//! Defines a module's variables and code.

use super::CompiledKernel;
use crate::ir::Symbol;
use crate::ptx::{self, Placement, Space};
use cranelift_codegen::ir::UserExternalName;
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module, ModuleError, ModuleRelocTarget};
use rustc_hash::FxHashMap;

pub type Outcome<T> = Result<T, Box<ModuleError>>;

/// Code is compiled before any data is declared, so it names data this way until it is defined.
pub fn provisional_name(symbol: Symbol) -> UserExternalName {
    match symbol {
        Symbol::Constants => UserExternalName::new(0, 0),
        Symbol::Global(variable) => UserExternalName::new(1, variable.as_u32()),
    }
}

pub struct Symbols(FxHashMap<UserExternalName, DataId>);

impl Symbols {
    pub fn define_variables(output: &mut impl Module, module: &ptx::Module) -> Outcome<Self> {
        let mut ids = FxHashMap::default();
        let (mut window, mut window_align) = (vec![0; module.const_size as usize], 1);
        for (id, variable) in &module.variables {
            match (variable.space, variable.placement) {
                (_, Placement::Loader) => {
                    let data = define_data(output, &variable.bytes, variable.size, variable.align)?;
                    ids.insert(provisional_name(Symbol::Global(id)), data);
                }
                (Space::Const, Placement::Offset(offset)) => {
                    window[offset as usize..][..variable.bytes.len()].copy_from_slice(&variable.bytes);
                    window_align = window_align.max(variable.align);
                }
                _ => {}
            }
        }
        ids.insert(
            provisional_name(Symbol::Constants),
            define_data(output, &window, module.const_size, window_align)?,
        );
        Ok(Self(ids))
    }

    pub fn id(&self, symbol: Symbol) -> DataId {
        self.0[&provisional_name(symbol)]
    }

    /// Each function is named for profiles and backtraces, after its kernel and its width.
    pub fn define_code(
        &self,
        output: &mut impl Module,
        kernel: &CompiledKernel,
        name: &str,
    ) -> Outcome<Vec<FuncId>> {
        let signature = super::translate::region_signature(output.isa());
        let mut ids = Vec::new();
        for (index, code) in kernel.code.iter().enumerate() {
            let mut relocations = code.relocations.clone();
            for relocation in &mut relocations {
                if let ModuleRelocTarget::User { namespace, index } = relocation.name {
                    relocation.name = self.0[&UserExternalName::new(namespace, index)].into();
                }
            }
            let id = output.declare_function(
                &format!("{name}.{index}x{}", code.lanes),
                Linkage::Local,
                &signature,
            )?;
            output.define_function_bytes(id, code.alignment, &code.bytes, &relocations)?;
            ids.push(id);
        }
        Ok(ids)
    }
}

/// The data starts with `bytes`, and the rest is zero.
pub fn define_data(output: &mut impl Module, bytes: &[u8], size: u64, align: u32) -> Outcome<DataId> {
    let (mut data, size) = (DataDescription::new(), size.max(1) as usize);
    if bytes.iter().all(|&byte| byte == 0) {
        data.define_zeroinit(size);
    } else {
        let mut whole = bytes.to_vec();
        whole.resize(size, 0);
        data.define(whole.into());
    }
    data.set_align(align.into());
    let id = output.declare_anonymous_data(true, false)?;
    output.define_data(id, &data)?;
    Ok(id)
}
