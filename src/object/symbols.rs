//! Defines a module's variables and code.

use super::globals::Globals;
use super::{CompiledKernel, Version};
use crate::codegen::cranelift::region_signature;
use crate::codegen::{named_symbol, provisional_name};
use crate::ir::Symbol;
use crate::ptx::{self, Placement, Space};
use cranelift_codegen::ir::UserExternalName;
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module, ModuleError, ModuleRelocTarget};
use rustc_hash::FxHashMap;
use std::fmt;

pub type Outcome<T> = Result<T, Box<ModuleError>>;

/// The name by which an object that does not define a variable refers to it.
pub struct Import(pub Symbol);

impl Import {
    pub fn parse(name: &str) -> Option<Self> {
        let (namespace, index) = name.strip_prefix("data.")?.split_once('.')?;
        Some(Self(named_symbol(UserExternalName::new(namespace.parse().ok()?, index.parse().ok()?))))
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let UserExternalName { namespace, index } = provisional_name(self.0);
        write!(f, "data.{namespace}.{index}")
    }
}

/// The variables that an object defines. It imports any other that its code uses.
#[derive(Default)]
pub struct Symbols(FxHashMap<UserExternalName, DataId>);

impl Symbols {
    pub fn define_variables(output: &mut impl Module, module: &ptx::Module) -> Outcome<Self> {
        let (mut ids, globals) = (FxHashMap::default(), Globals::new(module, output.isa()));
        let (mut window, mut window_align) = (vec![0; module.const_size as usize], 1);
        for (id, variable) in &module.variables {
            match (variable.space, variable.placement) {
                (_, Placement::Loader) => {
                    ids.insert(provisional_name(Symbol::Global(id)), globals.define(output, id)?);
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

    /// Each function is named for profiles and backtraces, after its kernel and its width, in a form that
    /// demanglers read as a clone of the kernel.
    pub fn define_code(
        &self,
        output: &mut impl Module,
        kernel: &CompiledKernel,
        name: &str,
    ) -> Outcome<Vec<FuncId>> {
        let signature = region_signature(output.isa());
        let mut ids = Vec::new();
        for (index, Version { code, .. }) in kernel.versions.iter().enumerate() {
            let mut relocations = code.relocations.clone();
            for relocation in &mut relocations {
                if let ModuleRelocTarget::User { namespace, index } = relocation.name {
                    relocation.name = self.data(output, UserExternalName::new(namespace, index))?.into();
                }
            }
            let id = output.declare_function(
                &format!("{name}.part{index}x{}", code.lanes),
                Linkage::Local,
                &signature,
            )?;
            output.define_function_bytes(id, code.alignment, &code.bytes, &relocations)?;
            ids.push(id);
        }
        Ok(ids)
    }

    fn data(&self, output: &mut impl Module, name: UserExternalName) -> Outcome<DataId> {
        match self.0.get(&name) {
            Some(&id) => Ok(id),
            None => Ok(output.declare_data(
                &Import(named_symbol(name)).to_string(),
                Linkage::Import,
                true,
                false,
            )?),
        }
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
