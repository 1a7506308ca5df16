//! The options of a `texture` directive.

use ptxaot_compiler::texture::{AddressMode, Channel, Filter, Layout, Sampler};
use ptxaot_runtime::abi::texture::Descriptor;
use std::str::FromStr;

pub fn parse(text: &str) -> Result<(Layout, Sampler), String> {
    let (mut layout, mut sampler) = (Layout::new(Channel::F32, 1, 0), Sampler::default());
    for word in text.split_whitespace() {
        match word.split_once('=').unwrap_or((word, "")) {
            ("type", name) => layout.channel = channel(name)?,
            ("channels", count) => [layout.channels] = list(count)?,
            ("size", size) => [layout.width, layout.height, layout.depth] = list(size)?,
            ("layers", count) => [layout.layers] = list(count)?,
            ("levels", count) => [layout.levels] = list(count)?,
            ("pitch", bytes) => [layout.pitch] = list(bytes)?,
            ("cube", "") => layout.is_cube = true,
            ("modes", names) => {
                for (mode, name) in sampler.address_modes.iter_mut().zip(names.split(',')) {
                    *mode = address_mode(name)?;
                }
            }
            ("border", color) => sampler.border = list(color)?,
            ("bias", level) => [sampler.level_bias] = list(level)?,
            ("range", levels) => sampler.level_range = list(levels)?,
            ("linear", "") => sampler.filter = Filter::Linear,
            ("linear_levels", "") => sampler.level_filter = Filter::Linear,
            ("normalized", "") => sampler.has_normalized_coordinates = true,
            ("fractions", "") => sampler.has_normalized_values = true,
            ("srgb", "") => sampler.is_srgb = true,
            ("seamless", "") => sampler.is_seamless = true,
            _ => return Err(format!("`{word}` is not an option of a texture")),
        }
    }
    Ok((layout, sampler))
}

/// The bytes that a handle points to. As a buffer, they can go to another process.
pub fn descriptor(texels: u64, layout: &Layout, sampler: &Sampler) -> Result<Vec<u8>, String> {
    let descriptor = Descriptor::new(texels, layout, sampler).map_err(|error| error.to_string())?;
    // SAFETY: a descriptor is numbers with no padding.
    Ok(unsafe { std::mem::transmute::<Descriptor, [u8; size_of::<Descriptor>()]>(descriptor) }.into())
}

/// Those that are left out are zero.
fn list<T: FromStr + Default, const N: usize>(text: &str) -> Result<[T; N], String> {
    let mut numbers = std::array::from_fn(|_| T::default());
    for (number, item) in numbers.iter_mut().zip(text.split(',')) {
        *number = item.parse().map_err(|_| format!("`{item}` is not a number"))?;
    }
    Ok(numbers)
}

fn channel(name: &str) -> Result<Channel, String> {
    let mut all = (0..=Channel::F32 as u32).filter_map(Channel::from_number);
    all.find(|it| format!("{it:?}").eq_ignore_ascii_case(name))
        .ok_or(format!("`{name}` is not a channel's type"))
}

fn address_mode(name: &str) -> Result<AddressMode, String> {
    let all = [AddressMode::Wrap, AddressMode::Mirror, AddressMode::Clamp, AddressMode::Border];
    let found = all.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(name));
    found.ok_or(format!("`{name}` is not an address mode"))
}
