//! The references of older PTX. Each is a variable of its module, which holds the handle of an object.

use super::Textures;
use super::description::{Format, Sampling};
use super::object::{Object, Source};
use crate::code::Referent;
use crate::code::module::Module;
use crate::error::Result;
use crate::handles::{Handle, Resource, lock};
use crate::log::{self, Level};
use crate::scheduler;
use crate::status::Status;
use std::sync::{Arc, Mutex};

pub struct Reference {
    handle: Handle<Reference>,
    pub module: Arc<Module>,
    /// The address of the variable.
    variable: usize,
    referent: Referent,
    state: Mutex<(Binding, Handle<Object>)>,
}

impl Resource for Reference {
    const NAME: &str = "reference";
}

/// What the program has set, one call at a time.
#[derive(Clone, Copy)]
pub struct Binding {
    pub source: Option<Source>,
    /// That of linear memory. An array brings its own.
    pub format: Format,
    pub sampling: Sampling,
}

impl Reference {
    pub fn binding(&self) -> Binding {
        lock(&self.state).0
    }
}

impl Textures {
    pub fn reference(
        &self,
        module: Arc<Module>,
        name: &str,
        referent: Referent,
    ) -> Result<Handle<Reference>> {
        let found = module.variable(name)?;
        if found.referent != Some(referent) {
            return Err(Status::NOT_FOUND.because(format_args!("`{name}` is not a reference of that kind")));
        }
        let variable = found.bytes.start;
        if let Some(known) = self.references.find_all(|it| it.variable == variable).first() {
            return Ok(known.handle);
        }
        let binding = Binding { source: None, format: Format::FLOAT, sampling: Sampling::default() };
        let (handle, state) = (Handle::fresh(), Mutex::new((binding, Handle::NULL)));
        self.references.insert(handle, Reference { handle, module, variable, referent, state });
        Ok(handle)
    }

    /// Changes what later launches read, and so waits for the earlier ones.
    pub fn rebind(&self, handle: Handle<Reference>, change: impl FnOnce(&mut Binding) -> Result) -> Result {
        let reference = self.references.get(handle)?;
        let context = &reference.module.context;
        let (binding, current) = &mut *lock(&reference.state);
        let mut changed = *binding;
        change(&mut changed)?;
        changed.sampling.sampler()?;
        *binding = changed;
        let Some(mut source) = binding.source else { return Ok(()) };
        match &mut source {
            Source::Linear(linear) => linear.format = binding.format,
            Source::Pitched(pitched) => pitched.format = binding.format,
            Source::Array(_) | Source::Mipmapped(_) => {}
        }
        scheduler::wait(&scheduler::pending(context))?;
        let sampling = Some(binding.sampling).filter(|_| reference.referent == Referent::Texture);
        // A later call may complete the settings. Until then the reference is not bound.
        let object = self.create_object(Object { context: context.handle, source, sampling, view: None });
        let object = object.unwrap_or_else(|error| {
            log::write(Level::Events, format_args!("a reference is left unbound: {error}"));
            Handle::NULL
        });
        // SAFETY: the variable has this size, its module is held, and no kernel of its context is running.
        unsafe { (reference.variable as *mut Handle<Object>).write_unaligned(object) };
        self.discard(std::mem::replace(current, object));
        Ok(())
    }

    /// Comes after the work that may use the module.
    pub fn forget_references_of(&self, module: Handle<Module>) {
        for reference in self.references.remove_where(|reference| reference.module.handle == module) {
            self.discard(lock(&reference.state).1);
        }
    }

    /// It may be null, or have gone with its context.
    fn discard(&self, object: Handle<Object>) {
        let _ = self.destroy_object(object);
    }
}
