//! The program's own resources, whose lifetimes graphs can extend.

use super::{Graph, Graphs};
use crate::device::context::Context;
use crate::error::{Result, require};
use crate::handles::{Handle, Resource, lock};
use crate::scheduler;
use crate::status::Status;
use crate::work::{HostFunction, Work};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

pub struct UserObject {
    handle: Handle<UserObject>,
    destructor: HostFunction,
    /// The references that the program holds, and the one that stands for them all.
    held: Mutex<(u64, Option<Arc<UserObject>>)>,
    registry: Arc<UserObjects>,
}

impl Resource for UserObject {
    const NAME: &str = "user object";
    const INVALID: Status = Status::INVALID_VALUE;
}

impl UserObject {
    pub fn retain(self: &Arc<Self>, count: u64) {
        let mut held = lock(&self.held);
        *held = (held.0 + count, Some(self.clone()));
    }

    pub fn release(self: &Arc<Self>, count: u64) -> Result {
        let mut held = lock(&self.held);
        require(count <= held.0, "the program does not hold that many references")?;
        held.0 -= count;
        if held.0 == 0 {
            held.1 = None;
        }
        Ok(())
    }
}

/// As in CUDA, the destructor runs on a thread of the driver's.
impl Drop for UserObject {
    fn drop(&mut self) {
        lock(&self.registry.all).remove(&self.handle);
        scheduler::submit(&self.registry.context, Vec::new(), Work::Host(self.destructor));
    }
}

pub struct UserObjects {
    all: Mutex<BTreeMap<Handle<UserObject>, Weak<UserObject>>>,
    /// One in which no kernel can fail, so that destructors always run.
    context: Arc<Context>,
}

impl UserObjects {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self { all: Mutex::default(), context })
    }

    pub fn create(self: &Arc<Self>, destructor: HostFunction, references: u64) -> Handle<UserObject> {
        let handle = Handle::fresh();
        let object =
            Arc::new(UserObject { handle, destructor, held: Mutex::default(), registry: self.clone() });
        object.retain(references);
        lock(&self.all).insert(handle, Arc::downgrade(&object));
        handle
    }

    pub fn get(&self, handle: Handle<UserObject>) -> Result<Arc<UserObject>> {
        lock(&self.all).get(&handle).and_then(Weak::upgrade).ok_or_else(|| handle.stale())
    }
}

impl Graphs {
    pub fn retain_user_object(
        &mut self,
        graph: Handle<Graph>,
        object: Arc<UserObject>,
        count: u64,
    ) -> Result {
        self.graph_mut(graph)?.user_objects.entry(object.handle).or_insert((object, 0)).1 += count;
        Ok(())
    }

    pub fn release_user_object(
        &mut self,
        graph: Handle<Graph>,
        object: Handle<UserObject>,
        count: u64,
    ) -> Result {
        let objects = &mut self.graph_mut(graph)?.user_objects;
        let (_, held) = objects.get_mut(&object).ok_or_else(|| object.stale())?;
        require(count <= *held, "the graph does not hold that many references")?;
        *held -= count;
        if *held == 0 {
            objects.remove(&object);
        }
        Ok(())
    }
}
