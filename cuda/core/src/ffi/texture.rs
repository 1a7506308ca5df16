//! Texture and surface objects.

use super::arguments::{Out, null_pointer};
use crate::driver::driver;
use crate::error::{Result, check_flags, invalid, require};
use crate::handles::Handle;
use crate::texture::array::Array;
use crate::texture::description::{Sampling, View};
use crate::texture::object::{Linear, Object, Pitched, Source};
use crate::work::Work;

// `CUresourcetype`
const ARRAY: u32 = 0;
const MIPMAPPED: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

/// `CUDA_RESOURCE_DESC`
#[repr(C)]
struct Resource {
    kind: u32,
    union: Union,
    flags: u32,
}

#[repr(C)]
union Union {
    array: Handle<Array>,
    linear: Linear,
    pitched: Pitched,
    words: [u64; 16],
}

impl Resource {
    fn source(&self) -> Result<Source> {
        check_flags(self.flags, 0)?;
        // SAFETY: the type says which member there is.
        unsafe {
            match self.kind {
                ARRAY => Ok(Source::Array(self.union.array)),
                MIPMAPPED => Ok(Source::Mipmapped(self.union.array)),
                LINEAR => Ok(Source::Linear(self.union.linear)),
                PITCHED => Ok(Source::Pitched(self.union.pitched)),
                kind => Err(invalid(format_args!("there is no type of resource {kind}"))),
            }
        }
    }

    fn of(source: Source) -> Self {
        let kind = match source {
            Source::Array(_) => ARRAY,
            Source::Mipmapped(_) => MIPMAPPED,
            Source::Linear(_) => LINEAR,
            Source::Pitched(_) => PITCHED,
        };
        let mut union = Union { words: [0; _] };
        match source {
            Source::Array(array) | Source::Mipmapped(array) => union.array = array,
            Source::Linear(linear) => union.linear = linear,
            Source::Pitched(pitched) => union.pitched = pitched,
        }
        Self { kind, union, flags: 0 }
    }
}

entry_points!(
    #[export(cuTexObjectCreate = 5000)]
    fn create_texture(
        texture: Out<Handle<Object>>,
        resource: Option<&Resource>,
        sampling: Option<&Sampling>,
        view: Option<&View>,
    ) -> Result {
        let (source, sampling) =
            (resource.ok_or_else(null_pointer)?.source()?, *sampling.ok_or_else(null_pointer)?);
        create(texture, source, Some(sampling), view.copied())
    }

    #[export(cuSurfObjectCreate = 5000)]
    fn create_surface(surface: Out<Handle<Object>>, resource: Option<&Resource>) -> Result {
        let source = resource.ok_or_else(null_pointer)?.source()?;
        require(matches!(source, Source::Array(_)), "a surface needs an array")?;
        create(surface, source, None, None)
    }

    /// Pending work may still use it, and the call does not wait for that.
    #[export(cuTexObjectDestroy = 5000, cuSurfObjectDestroy = 5000)]
    fn destroy(object: Handle<Object>) -> Result {
        let driver = driver()?;
        if !object.is_null() {
            driver.after_pending_work(Work::release(driver.textures.destroy_object(object)?));
        }
        Ok(())
    }

    #[export(cuTexObjectGetResourceDesc = 5000, cuSurfObjectGetResourceDesc = 5000)]
    fn resource(resource: Out<Resource>, object: Handle<Object>) -> Result {
        resource.set(Resource::of(driver()?.textures.objects.get(object)?.source))
    }

    #[export(cuTexObjectGetTextureDesc = 5000)]
    fn sampling(sampling: Out<Sampling>, texture: Handle<Object>) -> Result {
        sampling.set(
            driver()?.textures.objects.get(texture)?.sampling.ok_or_else(|| invalid("it is a surface"))?,
        )
    }

    #[export(cuTexObjectGetResourceViewDesc = 5000)]
    fn view(view: Out<View>, texture: Handle<Object>) -> Result {
        view.set(driver()?.textures.objects.get(texture)?.view.ok_or_else(|| invalid("it has no view"))?)
    }
);

fn create(
    handle: Out<Handle<Object>>,
    source: Source,
    sampling: Option<Sampling>,
    view: Option<View>,
) -> Result {
    let driver = driver()?;
    let context = driver.current()?.handle;
    handle.set_with(|| driver.textures.create_object(Object { context, source, sampling, view }))
}
