//! Storage for a module's `.global` and `.const` variables, when it is loaded into this process.

use super::{Module, Placement, Space, Variable, VariableId};
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::Error;
use ptxaot_runtime::engine::Buffer;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

pub struct Variables {
    constants: Arc<Buffer>,
    /// Reached only through `addresses`.
    _globals: Buffer,
    /// Those that these [extend](Self::extend).
    _base: Option<Arc<Variables>>,
    /// Generic addresses.
    addresses: SecondaryMap<VariableId, u64>,
    /// The address and size of each variable that the host can look up.
    named: FxHashMap<String, (u64, usize)>,
    /// The name, the space and the generic addresses of every variable that these store themselves.
    pub all: Vec<(String, Space, Range<u64>)>,
}

impl Variables {
    pub fn new(module: &Module) -> Result<Self, Error> {
        let in_space = |space| module.variables.iter().filter(move |(_, variable)| variable.space == space);
        let rooms =
            in_space(Space::Global).map(|(_, global)| global.size.saturating_add(global.align.into()));
        let globals = Buffer::new(rooms.fold(0, u64::saturating_add) as usize)?;
        let constants = Buffer::new(module.const_size as usize)?;

        let stored = || in_space(Space::Global).chain(in_space(Space::Const));
        let mut addresses = SecondaryMap::new();
        let mut free = globals.as_ptr() as u64;
        for (id, variable) in stored() {
            if let Placement::Offset(offset) = variable.placement {
                addresses[id] = constants.as_ptr() as u64 + u64::from(offset);
            } else {
                addresses[id] = free.next_multiple_of(variable.align.into());
                free = addresses[id] + variable.size;
            }
        }

        let mut named = FxHashMap::default();
        for (id, variable) in stored() {
            // SAFETY: these bytes of the buffers were just set aside for this variable alone.
            let bytes =
                unsafe { slice::from_raw_parts_mut(addresses[id] as *mut u8, variable.size as usize) };
            bytes[..variable.bytes.len()].copy_from_slice(&variable.bytes);
            for relocation in &variable.relocations {
                let address =
                    addresses[relocation.target].wrapping_add_signed(relocation.addend).to_le_bytes();
                let part = &address[relocation.first_byte.into()..][..relocation.size.into()];
                bytes[relocation.offset as usize..][..part.len()].copy_from_slice(part);
            }
            if variable.module_scope {
                named.entry(variable.name.clone()).or_insert((addresses[id], bytes.len()));
            }
        }
        let all = stored().map(|(id, variable)| {
            (variable.name.clone(), variable.space, addresses[id]..addresses[id] + variable.size)
        });
        Ok(Self {
            constants: constants.into(),
            _globals: globals,
            _base: None,
            all: all.collect(),
            addresses,
            named,
        })
    }

    /// The variables of a module that stores the same ones as the module of `base`, but perhaps a table of functions.
    pub fn extend(base: &Arc<Self>, module: &Module) -> Result<Arc<Self>, Error> {
        let Some(table) = module.function_table else { return Ok(base.clone()) };
        let Variable { name, space, size, .. } = &module.variables[table];
        let (storage, mut addresses) = (Buffer::new(*size as usize)?, base.addresses.clone());
        addresses[table] = storage.as_ptr() as u64;
        Ok(Arc::new(Self {
            constants: base.constants.clone(),
            _globals: storage,
            _base: Some(base.clone()),
            named: base.named.clone(),
            all: vec![(name.clone(), *space, addresses[table]..addresses[table] + size)],
            addresses,
        }))
    }

    /// The `.const` window.
    pub fn constants(&self) -> &Buffer {
        &self.constants
    }

    pub fn address(&self, variable: VariableId) -> u64 {
        self.addresses[variable]
    }

    pub fn find(&self, name: &str) -> Option<*mut [u8]> {
        self.named.get(name).map(|&(address, size)| ptr::slice_from_raw_parts_mut(address as *mut u8, size))
    }
}
