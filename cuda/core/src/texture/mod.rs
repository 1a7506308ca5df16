//! Arrays, and the objects and references by which kernels reach them and linear memory.

pub mod array;
pub mod description;
pub mod object;
pub mod reference;

use crate::device::context::Context;
use crate::error::{Error, invalid};
use crate::handles::{Handle, Table};
use crate::memory::Memory;
use array::Array;
use object::Object;
use reference::Reference;
use std::sync::Arc;

pub struct Textures {
    /// Mipmapped ones too, and each of their levels.
    pub arrays: Table<Array>,
    /// A handle is the address of the object's descriptor.
    pub objects: Table<Object>,
    pub references: Table<Reference>,
    memory: Arc<Memory>,
}

impl Textures {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self { arrays: Table::default(), objects: Table::default(), references: Table::default(), memory }
    }

    /// Their memory goes with the rest of the context's.
    pub fn forget_all_of(&self, context: Handle<Context>) {
        self.arrays.remove_where(|array| array.context == context);
        self.objects.remove_where(|object| object.context == context);
        self.references.remove_where(|reference| reference.module.context.handle == context);
    }
}

fn refused(error: ptxaot_runtime::Error) -> Error {
    invalid(error)
}
