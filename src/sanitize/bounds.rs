//! Finds the variable or the buffer that an access means, and checks that it stays inside.

use super::frames::Frame;
use super::inspector::own_shared;
use super::probe::Probe;
use super::regions::{Region, RegionKind, Regions, distance};
use super::scene::{Actor, Scene};
use super::shadow::{Referent, Shadow};
use super::wording::access;
use crate::interp::lanes::Lanes;
use crate::interp::memory::Intent;
use crate::ptx::{Space, VariableId};
use ptxaot_runtime::abi::cluster::{ARRIVALS, STRIDE};
use std::ops::Range;

/// An address that is further than this from some memory says nothing about that memory.
const NEAR: u64 = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

impl Request {
    fn is_pointer(self) -> bool {
        matches!(self.space, Space::Generic | Space::Global)
    }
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
    pub object_end: u64,
}

impl Spot {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn object_start(&self) -> u64 {
        self.bytes.start.wrapping_sub(self.location.offset as u64)
    }

    /// Other bytes of its object.
    pub fn moved_to(&self, bytes: Range<u64>) -> Self {
        let location = Location { offset: (bytes.start - self.object_start()) as i64, ..self.location };
        Self { bytes, location, ..*self }
    }

    /// Part `index` of those of `size` bytes.
    pub fn element(&self, index: usize, size: u64) -> Self {
        let start = self.bytes.start + index as u64 * size;
        self.moved_to(start..self.bytes.end.min(start + size))
    }
}

/// Where an object is in the host's memory.
pub struct Extent {
    object: Object,
    space: Space,
    pub bytes: Range<u64>,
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

    /// The buffer, module variable or heap allocation that is closest to an address.
    pub fn global(regions: &Regions, host: u64) -> Option<Self> {
        regions.nearest(host).map(Self::of)
    }

    fn is_near(&self, host: u64) -> bool {
        distance(&self.bytes, host) < NEAR
    }
}

/// An address that means no object: the title of a report, and where the address is.
pub type Astray = (&'static str, String);

/// What an address is in or near, given what is closest.
pub fn near(closest: Option<Extent>, host: u64, request: Request) -> Result<Extent, Astray> {
    closest.filter(|extent| extent.is_near(host)).ok_or_else(|| {
        let address = if request.is_pointer() { request.address } else { u64::from(request.address as u32) };
        let place = format!("at {} address {address:#x}, which is in no buffer or variable", request.space);
        ("out-of-bounds access", place)
    })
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

    /// Where an access at `host` is in the object that it means. If it is not valid, that is a finding.
    pub fn admit(
        &self,
        regions: &Regions,
        actor: Actor,
        request: Request,
        host: u64,
        meant: Result<Extent, Astray>,
    ) -> Option<Spot> {
        let Request { space, size, align, intent, .. } = request;
        let astray = |(title, place): Astray| {
            self.bad_access(regions, actor, title, None, || format!("{} {place}", access(size, intent)))
        };
        let Extent { object, space: found, bytes: extent, is_heap, is_freed } = meant.map_err(astray).ok()?;
        let location = Location { object, offset: host.wrapping_sub(extent.start) as i64 };
        let bytes = host..host.saturating_add(size);
        let spot = Spot { bytes, intent, space: found, is_heap, location, object_end: extent.end };
        let problem = if host < extent.start || spot.bytes.end > extent.end {
            "out-of-bounds access"
        } else if is_freed {
            "use after free"
        } else if space == Space::Global && matches!(found, Space::Shared | Space::Local) {
            "`.global` access to another space"
        } else if intent != Intent::Read && matches!(found, Space::Const | Space::Param) {
            "write to read-only memory"
        } else if !host.is_multiple_of(align) {
            "misaligned access"
        } else {
            return Some(spot);
        };
        self.bad_access(regions, actor, problem, Some(location), || self.describe(regions, &spot));
        None
    }

    /// `base` is the host address of its window or frame.
    pub fn variable(&self, id: VariableId, base: u64) -> Extent {
        let variable = &self.code.variables[&id];
        let (object, size) = match variable.space {
            Space::Shared if variable.size == 0 => {
                (Object::DynamicShared, self.launch.options.dynamic_shared as u64)
            }
            _ => (Object::Variable(id), variable.size),
        };
        Extent::new(object, variable.space, base + variable.offset, size)
    }

    fn variables_in(&self, space: Space, base: u64) -> impl Iterator<Item = Extent> {
        let ids = if space == Space::Shared { &self.shared } else { &self.params };
        ids.iter().map(move |&id| self.variable(id, base))
    }

    /// What is closest to `host` in the shared memory that starts at `base`.
    pub fn shared_at(&self, base: u64, host: u64) -> Option<Extent> {
        let named = nearest(self.variables_in(Space::Shared, base), host);
        if named.as_ref().is_some_and(|extent| extent.bytes.contains(&host)) {
            return named;
        }
        let unnamed = [
            (Object::ReservedShared, 0, self.reserved_shared()),
            (
                Object::DynamicShared,
                self.code.static_shared.into(),
                self.launch.options.dynamic_shared as u64,
            ),
        ];
        let unnamed = unnamed.into_iter().filter(|&(.., size)| size != 0);
        let unnamed =
            unnamed.map(|(object, offset, size)| Extent::new(object, Space::Shared, base + offset, size));
        nearest(named.into_iter().chain(unnamed), host)
    }
}

impl Probe<'_> {
    /// If the access is not valid, that is a finding, and the lane is refused its step.
    pub fn locate(&mut self, lane: usize, request: Request) -> Option<Spot> {
        let spot = self.valid_spot(lane, request);
        if spot.is_none() {
            self.refused |= Lanes(1 << lane);
        }
        spot
    }

    fn valid_spot(&self, lane: usize, request: Request) -> Option<Spot> {
        let (scene, regions, actor) = (self.scene, &*self.grid.regions, self.actor(lane));
        let host = match request.is_pointer() {
            true => request.address,
            false => self
                .warp
                .memory
                .base(lane, request.space)
                .wrapping_add_signed((request.address as i32).into()),
        };
        let meant = self.extent(lane, host, request);
        if let Some(undefined) = request.shadow.undefined() {
            self.undefined_use(actor, undefined, || "is used as an address".into());
            if scene.reports(undefined.symptom()) {
                // That it leads nowhere is no second finding.
                meant.as_ref().ok().filter(|extent| extent.bytes.contains(&host))?;
            }
        }
        let spot = scene.admit(regions, actor, request, host, meant)?;
        if spot.space == Space::Shared && self.has_exited(host) {
            let title = "access to the shared memory of a block that has exited";
            scene.bad_access(regions, actor, title, None, || scene.describe(regions, &spot));
            return None;
        }
        Some(spot)
    }

    /// What an address is meant to be in.
    fn extent(&self, lane: usize, host: u64, request: Request) -> Result<Extent, Astray> {
        let memory = &self.warp.memory;
        let is_pointer = request.is_pointer();
        if let Shadow::Pointer(referent) = request.shadow {
            let extent = self.referent(lane, referent, host)?;
            let fits = |extent: &Extent| {
                if is_pointer { extent.is_near(host) } else { extent.space == request.space }
            };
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
            Space::Shared => self.scene.shared_at(self.shared_base(host), host),
            Space::Local => self.local_at(lane, host)?,
            Space::Param => nearest(self.scene.variables_in(Space::Param, memory.params.start), host),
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
            _ => Extent::global(&self.grid.regions, host),
        };
        near(extent, host, request)
    }

    fn referent(&self, lane: usize, referent: Referent, host: u64) -> Result<Option<Extent>, Astray> {
        let memory = &self.warp.memory;
        Ok(match referent {
            Referent::Variable(id) => Some(match self.scene.code.variables[&id].space {
                Space::Shared => self.scene.variable(id, self.shared_base(host)),
                space => self.scene.variable(id, memory.base(lane, space)),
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

    fn has_exited(&self, host: u64) -> bool {
        self.scene.launch.uses_clusters && self.grid.exited.contains(&self.shared_base(host))
    }

    fn local_at(&self, lane: usize, host: u64) -> Result<Option<Extent>, Astray> {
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
            self.scene.variable(id, start)
        })
    }

    /// The local memory of all threads of the block.
    fn stacks(&self) -> Range<u64> {
        let local = self.warp.memory.local;
        local.start..local.start + local.size * u64::from(self.scene.launch.threads())
    }
}
