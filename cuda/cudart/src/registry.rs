//! The program's kernels and variables. It names each by the address of a stand-in in its host code.

use crate::binary::{Binary, Variable};
use crate::error::{Error, Result};
use crate::types::{Address, Function, Kernel, fetch};
use crate::{context, driver, lock};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

/// What the program knows a registered binary by.
pub type BinaryId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Variable,
    /// A managed variable, named by its own address.
    Managed,
    /// The pointer through which host code reaches a managed variable.
    ManagedPointer,
}

struct Symbol {
    binary: Arc<Binary>,
    name: CString,
    kind: Kind,
}

struct Registry {
    binaries: BTreeMap<BinaryId, Arc<Binary>>,
    /// Several binaries register one stand-in where each instantiates the same template.
    symbols: BTreeMap<(Address, BinaryId), Arc<Symbol>>,
    last_id: BinaryId,
}

/// Never locked while the driver is called.
static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { binaries: BTreeMap::new(), symbols: BTreeMap::new(), last_id: 0 });

pub fn add_binary(binary: Binary) -> BinaryId {
    let mut registry = lock(&REGISTRY);
    let id = registry.last_id + 1;
    registry.last_id = id;
    registry.binaries.insert(id, Arc::new(binary));
    id
}

pub fn remove_binary(id: BinaryId) {
    let mut registry = lock(&REGISTRY);
    registry.symbols.retain(|&(_, owner), _| owner != id);
    let binary = registry.binaries.remove(&id);
    drop(registry);
    binary.inspect(|binary| binary.unload());
}

/// # Safety
///
/// A `ManagedPointer` may be set at any time until its binary is removed.
pub unsafe fn add_symbol(id: BinaryId, stand_in: Address, name: CString, kind: Kind) {
    let mut registry = lock(&REGISTRY);
    if let Some(binary) = registry.binaries.get(&id).cloned() {
        registry.symbols.insert((stand_in, id), Arc::new(Symbol { binary, name, kind }));
    }
}

fn find(stand_in: Address, kinds: &[Kind]) -> Option<Arc<Symbol>> {
    let registry = lock(&REGISTRY);
    let (_, symbol) = registry.symbols.range((stand_in, 0)..=(stand_in, BinaryId::MAX)).next()?;
    kinds.contains(&symbol.kind).then(|| symbol.clone())
}

/// The kernel of a `__global__` function.
pub fn kernel(stand_in: Address) -> Result<Kernel> {
    let symbol = find(stand_in, &[Kind::Kernel]).ok_or(Error::InvalidDeviceFunction)?;
    context::enter()?;
    symbol.binary.kernel(&symbol.name)
}

/// What a launch takes for a kernel: a `__global__` function, or a kernel or a function of the driver's.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Entry(pub Address);

impl Entry {
    /// Its function in the current context.
    pub fn function(self) -> Result<Function> {
        context::enter()?;
        let function_of = |kernel| fetch(|function| driver::cuKernelGetFunction(function, kernel));
        match kernel(self.0) {
            Err(Error::InvalidDeviceFunction) if self.0 != 0 => match function_of(Kernel(self.0)) {
                Err(Error::InvalidResourceHandle) => Ok(Function(self.0)),
                function => function,
            },
            kernel => function_of(kernel?),
        }
    }
}

/// The `__global__` function that stands for a function of the driver's, or else that itself.
pub fn entry_of(function: Function) -> Entry {
    let Ok(name) = fetch(|name| driver::cuFuncGetName(name, function)) else { return Entry(function.0) };
    // SAFETY: the driver gives a C string that lives as long as the function.
    let name = unsafe { CStr::from_ptr(name as _) };
    let namesakes: Vec<_> = (lock(&REGISTRY).symbols.iter())
        .filter(|(_, symbol)| symbol.kind == Kind::Kernel && *symbol.name == *name)
        .map(|(&(stand_in, _), _)| Entry(stand_in))
        .collect();
    namesakes.into_iter().find(|entry| entry.function() == Ok(function)).unwrap_or(Entry(function.0))
}

/// A `__device__`, `__constant__` or `__managed__` variable.
pub fn variable(stand_in: Address) -> Result<Variable> {
    context::enter()?;
    let symbol = find(stand_in, &[Kind::Variable, Kind::Managed]).ok_or(Error::InvalidSymbol)?;
    symbol.binary.variable(&symbol.name, symbol.kind == Kind::Managed)
}

/// Makes a binary's managed variables, and points the host's pointers at them.
pub fn place_managed(id: BinaryId) -> Result {
    context::enter()?;
    let pointers: Vec<_> = (lock(&REGISTRY).symbols.iter())
        .filter(|((_, owner), symbol)| *owner == id && symbol.kind == Kind::ManagedPointer)
        .map(|(&(pointer, _), symbol)| (pointer, symbol.clone()))
        .collect();
    for (pointer, symbol) in pointers {
        let address = symbol.binary.variable(&symbol.name, true)?.address;
        // SAFETY: `add_symbol` was promised that the pointer may be set.
        unsafe {
            (pointer as *mut Address).write(address);
            add_symbol(id, address, symbol.name.clone(), Kind::Managed);
        }
    }
    Ok(())
}

/// Replaces the managed variables that a reset destroyed. Host code asks for them only once.
pub fn renew_managed() -> Result {
    let owners: BTreeSet<_> = (lock(&REGISTRY).symbols)
        .extract_if(.., |_, symbol| symbol.kind == Kind::Managed)
        .map(|((_, owner), _)| owner)
        .collect();
    owners.into_iter().try_for_each(place_managed)
}
