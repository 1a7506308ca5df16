//! The texture and surface references of older PTX.

use super::arguments::{Out, Text, null_pointer};
use super::array::FlatShape;
use crate::code::Referent;
use crate::code::function::Function;
use crate::code::module::Module;
use crate::driver::driver;
use crate::error::{Result, check_flags, invalid, require};
use crate::handles::Handle;
use crate::texture::array::Array;
use crate::texture::description::{Format, Sampling};
use crate::texture::object::{Linear, Pitched, Source};
use crate::texture::reference::{Binding, Reference};

/// `CU_TRSA_OVERRIDE_FORMAT`
const ARRAYS_FORMAT: u32 = 1;
/// `CU_PARAM_TR_DEFAULT`
const DEFAULT_UNIT: i32 = -1;

entry_points!(
    #[export(cuModuleGetTexRef = 2000)]
    fn find_texture(reference: Out<Handle<Reference>>, module: Handle<Module>, name: Text) -> Result {
        find(reference, module, &name, Referent::Texture)
    }

    #[export(cuModuleGetSurfRef = 3000)]
    fn find_surface(reference: Out<Handle<Reference>>, module: Handle<Module>, name: Text) -> Result {
        find(reference, module, &name, Referent::Surface)
    }

    /// A kernel reaches its module's references without being told.
    #[export(cuParamSetTexRef = 2000)]
    fn pass(function: Handle<Function>, unit: i32, reference: Handle<Reference>) -> Result {
        driver()?.code.functions.get(function)?;
        binding(reference)?;
        require(unit == DEFAULT_UNIT, "the texture unit must be the default")
    }

    #[export(cuTexRefSetArray = 2000, cuSurfRefSetArray = 3000)]
    fn set_array(reference: Handle<Reference>, array: Handle<Array>, flags: u32) -> Result {
        check_flags(flags, ARRAYS_FORMAT)?;
        bind(reference, Source::Array(array), Some(driver()?.textures.array(array, false)?.shape.format))
    }

    #[export(cuTexRefSetMipmappedArray = 5000)]
    fn set_mipmapped(reference: Handle<Reference>, array: Handle<Array>, flags: u32) -> Result {
        check_flags(flags, ARRAYS_FORMAT)?;
        bind(reference, Source::Mipmapped(array), Some(driver()?.textures.array(array, true)?.shape.format))
    }

    /// A texture can start at any texel, so kernels need no offset.
    #[export(cuTexRefSetAddress_v2 = 3020)]
    fn set_linear(offset: Out<usize>, reference: Handle<Reference>, address: usize, bytes: usize) -> Result {
        offset.offer(0);
        if address != 0 {
            driver()?.memory.holding(address, 0)?;
        }
        bind(reference, Source::Linear(Linear { address, format: binding(reference)?.format, bytes }), None)
    }

    #[export(cuTexRefSetAddress2D_v2 = 3020, cuTexRefSetAddress2D_v3 = 4010)]
    fn set_pitched(
        reference: Handle<Reference>,
        shape: Option<&FlatShape>,
        address: usize,
        pitch: usize,
    ) -> Result {
        let FlatShape { width, height, format } = *shape.ok_or_else(null_pointer)?;
        format.row(width)?;
        driver()?.memory.holding(address, 0)?;
        bind(reference, Source::Pitched(Pitched { address, format, width, height, pitch }), Some(format))
    }

    #[export(cuTexRefSetFormat = 2000)]
    fn set_format(reference: Handle<Reference>, number: u32, channels: u32) -> Result {
        let format = Format { number, channels };
        driver()?.textures.rebind(reference, |binding| format.row(1).map(|_| binding.format = format))
    }

    #[export(cuTexRefSetAddressMode = 2000)]
    fn set_address_mode(reference: Handle<Reference>, axis: u32, mode: u32) -> Result {
        let axis = check_axis(axis)?;
        set(reference, |sampling| sampling.address_modes[axis] = mode)
    }

    #[export(cuTexRefSetFilterMode = 2000)]
    fn set_filter(reference: Handle<Reference>, filter: u32) -> Result {
        set(reference, |sampling| sampling.filter = filter)
    }

    #[export(cuTexRefSetFlags = 2000)]
    fn set_flags(reference: Handle<Reference>, flags: u32) -> Result {
        set(reference, |sampling| sampling.flags = flags)
    }

    #[export(cuTexRefSetBorderColor = 8000)]
    fn set_border(reference: Handle<Reference>, color: Option<&[f32; 4]>) -> Result {
        let color = *color.ok_or_else(null_pointer)?;
        set(reference, |sampling| sampling.border = color)
    }

    #[export(cuTexRefSetMaxAnisotropy = 5000)]
    fn set_anisotropy(reference: Handle<Reference>, most: u32) -> Result {
        set(reference, |sampling| sampling.max_anisotropy = most)
    }

    #[export(cuTexRefSetMipmapFilterMode = 5000)]
    fn set_level_filter(reference: Handle<Reference>, filter: u32) -> Result {
        set(reference, |sampling| sampling.level_filter = filter)
    }

    #[export(cuTexRefSetMipmapLevelBias = 5000)]
    fn set_level_bias(reference: Handle<Reference>, bias: f32) -> Result {
        set(reference, |sampling| sampling.level_bias = bias)
    }

    #[export(cuTexRefSetMipmapLevelClamp = 5000)]
    fn set_level_range(reference: Handle<Reference>, least: f32, most: f32) -> Result {
        set(reference, |sampling| sampling.level_range = [least, most])
    }

    #[export(cuTexRefGetArray = 2000, cuSurfRefGetArray = 3000)]
    fn array(array: Out<Handle<Array>>, reference: Handle<Reference>) -> Result {
        match binding(reference)?.source {
            Some(Source::Array(bound)) => array.set(bound),
            _ => Err(invalid("the reference is not bound to an array")),
        }
    }

    #[export(cuTexRefGetMipmappedArray = 5000)]
    fn mipmapped(array: Out<Handle<Array>>, reference: Handle<Reference>) -> Result {
        match binding(reference)?.source {
            Some(Source::Mipmapped(bound)) => array.set(bound),
            _ => Err(invalid("the reference is not bound to a mipmapped array")),
        }
    }

    #[export(cuTexRefGetAddress_v2 = 3020)]
    fn address(out: Out<usize>, reference: Handle<Reference>) -> Result {
        match binding(reference)?.source {
            Some(Source::Linear(Linear { address, .. }) | Source::Pitched(Pitched { address, .. })) => {
                out.set(address)
            }
            _ => Err(invalid("the reference is not bound to linear memory")),
        }
    }

    #[export(cuTexRefGetFormat = 2000)]
    fn format(number: Out<u32>, channels: Out<u32>, reference: Handle<Reference>) -> Result {
        let format = binding(reference)?.format;
        number.offer(format.number);
        channels.offer(format.channels);
        Ok(())
    }

    #[export(cuTexRefGetAddressMode = 2000)]
    fn address_mode(mode: Out<u32>, reference: Handle<Reference>, axis: u32) -> Result {
        mode.set(binding(reference)?.sampling.address_modes[check_axis(axis)?])
    }

    #[export(cuTexRefGetFilterMode = 2000)]
    fn filter(filter: Out<u32>, reference: Handle<Reference>) -> Result {
        filter.set(binding(reference)?.sampling.filter)
    }

    #[export(cuTexRefGetFlags = 2000)]
    fn flags(flags: Out<u32>, reference: Handle<Reference>) -> Result {
        flags.set(binding(reference)?.sampling.flags)
    }

    #[export(cuTexRefGetBorderColor = 8000)]
    fn border(color: Out<[f32; 4]>, reference: Handle<Reference>) -> Result {
        color.set(binding(reference)?.sampling.border)
    }

    #[export(cuTexRefGetMaxAnisotropy = 5000)]
    fn anisotropy(most: Out<u32>, reference: Handle<Reference>) -> Result {
        most.set(binding(reference)?.sampling.max_anisotropy)
    }

    #[export(cuTexRefGetMipmapFilterMode = 5000)]
    fn level_filter(filter: Out<u32>, reference: Handle<Reference>) -> Result {
        filter.set(binding(reference)?.sampling.level_filter)
    }

    #[export(cuTexRefGetMipmapLevelBias = 5000)]
    fn level_bias(bias: Out<f32>, reference: Handle<Reference>) -> Result {
        bias.set(binding(reference)?.sampling.level_bias)
    }

    #[export(cuTexRefGetMipmapLevelClamp = 5000)]
    fn level_range(least: Out<f32>, most: Out<f32>, reference: Handle<Reference>) -> Result {
        let range = binding(reference)?.sampling.level_range;
        least.offer(range[0]);
        most.offer(range[1]);
        Ok(())
    }
);

fn find(
    reference: Out<Handle<Reference>>,
    module: Handle<Module>,
    name: &Text,
    referent: Referent,
) -> Result {
    let driver = driver()?;
    reference.set_with(|| driver.textures.reference(driver.code.modules.get(module)?, &name.get()?, referent))
}

fn binding(reference: Handle<Reference>) -> Result<Binding> {
    Ok(driver()?.textures.references.get(reference)?.binding())
}

fn bind(reference: Handle<Reference>, source: Source, format: Option<Format>) -> Result {
    driver()?.textures.rebind(reference, |binding| {
        (binding.source, binding.format) = (Some(source), format.unwrap_or(binding.format));
        Ok(())
    })
}

fn set(reference: Handle<Reference>, change: impl FnOnce(&mut Sampling)) -> Result {
    driver()?.textures.rebind(reference, |binding| {
        change(&mut binding.sampling);
        Ok(())
    })
}

fn check_axis(axis: u32) -> Result<usize> {
    require(axis < 3, "a texture has three axes").map(|()| axis as usize)
}
