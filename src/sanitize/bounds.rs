//! Finds the variable or the buffer that an access means, and checks that it stays inside.

use super::frames::Frame;
use super::inspector::{Scene, own_shared};
use super::probe::Probe;
use super::regions::{Region, RegionKind, distance};
use super::report::access;
use super::shadow::{Referent, Shadow};
use crate::interp::memory::Intent;
use crate::ptx::{Space, VariableId};
use ptxaot_runtime::abi::cluster::{ARRIVALS, STRIDE};
use ptxaot_runtime::engine::Fault;
use std::ops::Range;

/// An address that is further than this from some memory says nothing about that memory.
const NEAR: u64 = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Variable(VariableId),
    DynamicShared,
    ReservedShared,
    /// Of this size.
    Alloca(u64),
    /// The one that starts here.
    Region(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub object: Object,
    pub offset: i64,
}

/// One lane's access, as its instruction gives it.
#[derive(Clone, Copy)]
pub struct Request {
    pub space: Space,
    pub address: u64,
    /// Of the address.
    pub shadow: Shadow,
    pub size: u64,
    pub align: u64,
    pub intent: Intent,
}

/// An access that is in bounds.
#[derive(Clone)]
pub struct Spot {
    /// Host addresses.
    pub bytes: Range<u64>,
    pub intent: Intent,
    /// Never generic.
    pub space: Space,
    pub is_heap: bool,
    pub location: Location,
}

impl Spot {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// Part `index` of those of `size` bytes.
    pub fn element(&self, index: usize, size: u64) -> Self {
        let skipped = index as u64 * size;
        let location = Location { offset: self.location.offset + skipped as i64, ..self.location };
        let start = self.bytes.start + skipped;
        Self { bytes: start..self.bytes.end.min(start + size), location, ..*self }
    }
}

/// Where an object is in the host's memory.
struct Extent {
    object: Object,
    space: Space,
    bytes: Range<u64>,
    is_heap: bool,
    is_freed: bool,
}

impl Extent {
    fn new(object: Object, space: Space, start: u64, size: u64) -> Self {
        Self { object, space, bytes: start..start + size, is_heap: false, is_freed: false }
    }

    fn of(region: &Region) -> Self {
        let extent =
            Self::new(Object::Region(region.bytes.start), Space::Global, region.bytes.start, region.size());
        Self { is_heap: region.is_heap(), is_freed: region.freed.is_some(), ..extent }
    }
}

fn nearest(extents: impl Iterator<Item = Extent>, host: u64) -> Option<Extent> {
    extents.min_by_key(|extent| distance(&extent.bytes, host))
}

impl Scene<'_> {
    /// The bytes of shared memory before the first variable.
    pub fn reserved_shared(&self) -> u64 {
        let shared = self.code.variables.values().filter(|variable| variable.space == Space::Shared);
        shared.map(|variable| variable.offset).min().unwrap_or(self.code.static_shared.into())
    }
}

impl Probe<'_> {
    pub fn locate(&self, lane: usize, request: Request) -> Result<Spot, Fault> {
        let Request { space, address, shadow, size, align, intent } = request;
        if let Some(undefined) = shadow.undefined() {
            return Err(self.undefined_use(self.actor(lane), "is used as an address", undefined));
        }
        let host = match space {
            Space::Generic | Space::Global => address,
            _ => self.warp.memory.base(lane, space).wrapping_add_signed((address as i32).into()),
        };
        let extent = self.extent(lane, host, request).map_err(|(title, place)| {
            self.bad_access(lane, title, format!("{} {place}", access(size, intent)), None)
        })?;
        let location =
            Location { object: extent.object, offset: host.wrapping_sub(extent.bytes.start) as i64 };
        let bytes = host..host.saturating_add(size);
        let spot = Spot { bytes, intent, space: extent.space, is_heap: extent.is_heap, location };
        let problem = if host < extent.bytes.start || spot.bytes.end > extent.bytes.end {
            "out-of-bounds access"
        } else if extent.is_freed {
            "use after free"
        } else if space == Space::Global && matches!(spot.space, Space::Shared | Space::Local) {
            "`.global` access to another space"
        } else if intent != Intent::Read && matches!(spot.space, Space::Const | Space::Param) {
            "write to read-only memory"
        } else if !host.is_multiple_of(align) {
            "misaligned access"
        } else if spot.space == Space::Shared && self.has_exited(host) {
            "access to the shared memory of a block that has exited"
        } else {
            return Ok(spot);
        };
        Err(self.bad_access(lane, problem, self.describe(&spot), Some(location)))
    }

    /// What an address is meant to be in. Else the title of a report, and where the address is.
    fn extent(&self, lane: usize, host: u64, request: Request) -> Result<Extent, (&'static str, String)> {
        let memory = &self.warp.memory;
        let is_near = |extent: &Extent| distance(&extent.bytes, host) < NEAR;
        let is_pointer = matches!(request.space, Space::Generic | Space::Global);
        if let Shadow::Pointer(referent) = request.shadow {
            let extent = self.referent(lane, referent, host)?;
            let fits =
                |extent: &Extent| if is_pointer { is_near(extent) } else { extent.space == request.space };
            if let Some(extent) = extent.filter(fits) {
                return Ok(extent);
            }
        }
        let windows = [Space::Shared, Space::Local, Space::Param];
        let space = match request.space {
            _ if !is_pointer => request.space,
            _ => {
                windows.into_iter().find(|&space| memory.contains(lane, space, host)).unwrap_or(Space::Global)
            }
        };
        let extent = match space {
            Space::Shared => self.shared_at(host),
            Space::Local => self.local_at(lane, host)?,
            Space::Param => nearest(self.variables_in(Space::Param, memory.params.start), host),
            Space::Const => {
                let is_constant = |region: &&Region| {
                    matches!(region.kind, RegionKind::Variable { space: Space::Const, .. })
                };
                let region = self.grid.regions.nearest(host).filter(is_constant);
                region
                    .filter(|_| memory.contains(lane, space, host))
                    .map(|it| Extent { space, ..Extent::of(it) })
            }
            _ if self.stacks().contains(&host) => {
                return Err(("access to another thread's local memory", "through a generic address".into()));
            }
            _ => self.grid.regions.nearest(host).map(Extent::of),
        };
        extent.filter(is_near).ok_or_else(|| {
            let address = if is_pointer { request.address } else { u64::from(request.address as u32) };
            let place =
                format!("at {} address {address:#x}, which is in no buffer or variable", request.space);
            ("out-of-bounds access", place)
        })
    }

    fn referent(
        &self,
        lane: usize,
        referent: Referent,
        host: u64,
    ) -> Result<Option<Extent>, (&'static str, String)> {
        let memory = &self.warp.memory;
        Ok(match referent {
            Referent::Variable(id) => Some(match self.scene.code.variables[&id].space {
                Space::Shared => self.variable(id, self.shared_base(host)),
                space => self.variable(id, memory.base(lane, space)),
            }),
            Referent::Heap(start) => self.grid.regions.at(start).map(Extent::of),
            Referent::Frame(serial, variable) => {
                let Some(frame) = self.block.stacks[self.thread(lane)].find(serial) else {
                    let name = variable.map(|id| format!("`{}`", self.scene.code.variables[&id].name));
                    let place =
                        format!("of {}, whose frame has ended", name.as_deref().unwrap_or("an `alloca`"));
                    return Err(("use after return", place));
                };
                Some(self.in_frame(lane, frame, variable))
            }
        })
    }

    /// `base` is the host address of its window or frame.
    fn variable(&self, id: VariableId, base: u64) -> Extent {
        let (variable, launch) = (&self.scene.code.variables[&id], self.scene.launch);
        let (object, size) = match variable.space {
            Space::Shared if variable.size == 0 => {
                (Object::DynamicShared, launch.options.dynamic_shared as u64)
            }
            _ => (Object::Variable(id), variable.size),
        };
        Extent::new(object, variable.space, base + variable.offset, size)
    }

    fn variables_in(&self, space: Space, base: u64) -> impl Iterator<Item = Extent> {
        let ids = if space == Space::Shared { &self.scene.shared } else { &self.scene.params };
        ids.iter().map(move |&id| self.variable(id, base))
    }

    /// The shared memory of the block of the cluster that `host` is in, or else the thread's own.
    fn shared_base(&self, host: u64) -> u64 {
        let memory = &self.warp.memory;
        // An underrun still counts as the block's own.
        let rank = host.wrapping_sub(memory.shared.start).wrapping_add((STRIDE - ARRIVALS).into())
            / u64::from(STRIDE);
        if rank < memory.cluster.blocks.into() {
            memory.shared.start + rank * u64::from(STRIDE)
        } else {
            own_shared(self.warp)
        }
    }

    fn shared_at(&self, host: u64) -> Option<Extent> {
        let (Scene { code, launch, .. }, base) = (self.scene, self.shared_base(host));
        let named = nearest(self.variables_in(Space::Shared, base), host);
        if named.as_ref().is_some_and(|extent| extent.bytes.contains(&host)) {
            return named;
        }
        let unnamed = [
            (Object::ReservedShared, 0, self.scene.reserved_shared()),
            (Object::DynamicShared, code.static_shared.into(), launch.options.dynamic_shared as u64),
        ];
        let unnamed = unnamed.into_iter().filter(|&(.., size)| size != 0);
        let unnamed =
            unnamed.map(|(object, offset, size)| Extent::new(object, Space::Shared, base + offset, size));
        nearest(named.into_iter().chain(unnamed), host)
    }

    fn has_exited(&self, host: u64) -> bool {
        self.scene.launch.uses_clusters && self.grid.exited.contains(&self.shared_base(host))
    }

    fn local_at(&self, lane: usize, host: u64) -> Result<Option<Extent>, (&'static str, String)> {
        let offset = host.wrapping_sub(self.warp.memory.base(lane, Space::Local));
        match self.block.stacks[self.thread(lane)].at(offset) {
            Some(frame @ &Frame { routine: Some(routine), .. }) => {
                let locals = self.scene.code.routines[routine].locals.iter();
                Ok(nearest(locals.map(|&id| self.in_frame(lane, frame, Some(id))), host))
            }
            Some(frame) => Ok(Some(self.in_frame(lane, frame, None))),
            None if offset < self.warp.memory.local.size => {
                Err(("use after return", format!("at .local address {offset:#x}, where no frame is alive")))
            }
            None => Ok(None),
        }
    }

    fn in_frame(&self, lane: usize, frame: &Frame, variable: Option<VariableId>) -> Extent {
        let (start, size) = (
            self.warp.memory.base(lane, Space::Local) + frame.bytes.start,
            frame.bytes.end - frame.bytes.start,
        );
        variable.map_or(Extent::new(Object::Alloca(size), Space::Local, start, size), |id| {
            self.variable(id, start)
        })
    }

    /// The local memory of all threads of the block.
    fn stacks(&self) -> Range<u64> {
        let local = self.warp.memory.local;
        local.start..local.start + local.size * u64::from(self.scene.launch.threads())
    }
}
