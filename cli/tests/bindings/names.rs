//! Calls the launchers of names.ptx.

mod k;

use ptxaot_runtime::{Error, LaunchOptions};
use std::ffi::{c_char, c_void};

macro_rules! has_types {
    ($function:ident: $($ty:ty),*) => {
        const _: unsafe fn(&LaunchOptions, $($ty),*) -> Result<(), Error> = k::$function;
    };
}

has_types!(launch_scalars: bool, c_char, i8, u16, i32, u64, f32, f64, u32);
has_types!(launch_pointers: *const f32, *const i32, *const c_void, *mut c_void, *mut c_void, *mut f64);
has_types!(launch_others: [u8; 16], u64, u64, i32);
has_types!(launch_wrong: u32, u32, f32, u32);
has_types!(launch_fewer: u32, u32);
has_types!(launch_pack_long_float: *const c_void, u64);
has_types!(launch__Z1fPi: *const c_void);
has_types!(launch__ZN4blas4copyIxEEvT_PS1_: [u8; 8], *const c_void);

fn main() -> Result<(), Error> {
    let one = LaunchOptions::new(1, 1);
    let (mut out, mut copy) = ([0i32; 10], 0i64);
    unsafe {
        k::launch_static(&one, (&raw mut out[0]).cast())?;
        k::launch__fn(&one, (&raw mut out[1]).cast())?;
        k::launch__fn_(&one, (&raw mut out[2]).cast())?;
        k::launch_module(&one, (&raw mut out[3]).cast())?;
        k::launch_f_int(&one, &mut out[4])?;
        k::launch_f_unsigned_int(&one, (&raw mut out[5]).cast::<u32>())?;
        k::launch_f(&one, (&raw mut out[6]).cast())?;
        k::launch_unsafe_loop_1(&one, &mut out[7])?;
        k::launch_kernels_add(&one, (&raw mut out[8]).cast())?;
        k::launch_y_x(&one, (&raw mut out[9]).cast())?;
        k::launch_blas_copy_long_long(&one, -5, &mut copy)?;
    }
    println!("{} {copy}", out.map(|number| number.to_string()).join(" "));
    Ok(())
}
