//! A lookup is checked as the loads of its handle's descriptor and of its texels.

use crate::{allocate, check, launch, load};
use ptxaot_compiler::texture::{Channel, Layout, Sampler, Texture};
use ptxaot_compiler::{LaunchOptions, Sanitizer};

const PTX: &str = "\
.version 8.0 .target sm_80 .address_size 64
.entry shift(.param .u64 image) {
    .reg .b32 %t, %x, %v; .reg .b64 %image;
    ld.param.u64 %image, [image]; mov.u32 %t, %tid.x;
    tex.1d.v4.u32.s32 {%v, _, _, _}, [%image, {%t}], {1};
    shl.b32 %x, %t, 2;
    sust.b.1d.b32.trap [%image, {%x}], {%v};
}
.entry last(.param .u64 image) {
    .reg .b32 %v; .reg .b64 %image;
    ld.param.u64 %image, [image];
    tex.1d.v4.u32.s32 {%v, _, _, _}, [%image, {0x7fffffff}];
}";

#[test]
fn handles_texels_and_races_are_checked() {
    let sanitizer = Sanitizer::new(0);
    let (instance, mut texels) = (load(&check("image.ptx", PTX), &sanitizer), allocate(&sanitizer, "texels"));
    let (start, words) = (texels.address() as *mut u8, texels.contents().len() as u32 / 4);
    let [fitting, too_long] = [words, words + 1].map(|width| {
        let texture = Texture::new(start, &Layout::new(Channel::U32, 1, width), &Sampler::default()).unwrap();
        sanitizer.allocated("texture", texture.extent());
        texture
    });
    let report = |kernel, threads, texture: &Texture| {
        let outcome = launch(&instance, kernel, &LaunchOptions::new(1, threads), texture.handle());
        outcome.err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert_eq!(report("shift", 1, &fitting), "");
    assert!(report("shift", 2, &fitting).contains("data race in global memory"));
    assert_eq!(report("last", 1, &fitting), "");
    assert!(report("last", 1, &too_long).contains("out-of-bounds access"));
    sanitizer.released(fitting.extent().start);
    assert!(report("last", 1, &fitting).contains("use after free"));
}

#[test]
fn a_pointer_to_data_is_no_handle() {
    let sanitizer = Sanitizer::new(0);
    let (instance, zeros) = (load(&check("image.ptx", PTX), &sanitizer), vec![0_u64; 1024]);
    let start = zeros.as_ptr() as usize;
    sanitizer.allocated("zeros", start..start + size_of_val(&*zeros));
    let error = launch(&instance, "last", &LaunchOptions::new(1, 1), start as u64).unwrap_err();
    assert!(error.to_string().contains("the handle is not that of a texture or a surface"), "{error}");
}
