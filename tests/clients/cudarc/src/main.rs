//! Compiles a kernel with NVRTC, and runs it through cudarc's safe interface.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

const SOURCE: &str = r#"
extern "C" __global__ void sines(float *values, unsigned *positive, size_t count) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    values[i] = sinf(values[i]);
    if (values[i] > 0) atomicAdd(positive, 1);
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    assert_eq!(context.compute_capability()?, (8, 0));
    let module = context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?;
    assert!(module.load_function("cosines").is_err());
    let kernel = module.load_function("sines")?;

    let angles = Vec::from_iter((0..3000_u16).map(f32::from));
    let (first, second) = (context.default_stream(), context.new_stream()?);
    let mut values = first.clone_htod(&angles)?;
    let mut positive = first.alloc_zeros::<u32>(1)?;
    let count = angles.len();
    let mut launch = second.launch_builder(&kernel);
    launch.arg(&mut values).arg(&mut positive).arg(&count);
    // SAFETY: these are the kernel's parameters, and it stays within `count`.
    unsafe { launch.launch(LaunchConfig::for_num_elems(count.try_into()?)) }?;

    let sines = first.clone_dtoh(&values)?;
    assert_eq!(sines.len(), count);
    for (angle, sine) in angles.iter().zip(sines) {
        assert!((angle.sin() - sine).abs() < 1e-6, "sin({angle}) is not {sine}");
    }
    let expected = angles.iter().filter(|angle| angle.sin() > 0.0).count();
    assert_eq!(first.clone_dtoh(&positive)?, [u32::try_from(expected)?]);
    println!("passed");
    Ok(())
}
