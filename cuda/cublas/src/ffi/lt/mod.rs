//! cuBLASLt: one product, with its forms given by descriptors.

mod attributes;
mod descriptor;
mod plan;

use super::arguments::Out;
use super::compute::Compute;
use crate::batch::Pointer;
use crate::cuda::{self, Stream};
use crate::error::{Result, Status, require};
use crate::launch::Queue;
use attributes::{Algorithm, Layout, Matmul, Preference, layout, matmul};
use descriptor::{Descriptor, Record};
use plan::{Plan, Pointers};

/// `cublasLtHandle_t`. It has no state, so a handle of cuBLAS serves too, as NVIDIA allows.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Handle(usize);

impl Handle {
    fn check(self) -> Result {
        if self.0 == 0 { Err(Status::NOT_INITIALIZED.because("the handle is null")) } else { Ok(()) }
    }
}

/// `cublasLtMatmulHeuristicResult_t`
#[repr(C)]
struct Choice {
    algorithm: Record<Algorithm>,
    workspace_size: usize,
    status: Status,
    waves: f32,
    reserved: [i32; 4],
}

functions! {
    #[export(cublasLtCreate)]
    fn create(handle: Out<Handle>) -> Result {
        cuda::enter_context().or(Status::NOT_INITIALIZED)?;
        handle.set(Handle(1))
    }

    #[export(cublasLtDestroy)]
    fn destroy(handle: Handle) -> Result {
        handle.check()
    }

    #[export(cublasLtMatmul)]
    fn multiply(
        handle: Handle, operation: Descriptor<Matmul>, alpha: Pointer, a: Pointer, a_layout: Descriptor<Layout>,
        b: Pointer, b_layout: Descriptor<Layout>, beta: Pointer, c: Pointer, c_layout: Descriptor<Layout>,
        d: Pointer, d_layout: Descriptor<Layout>, _algorithm: Pointer, _workspace: Pointer, _size: usize,
        stream: Stream,
    ) -> Result {
        handle.check()?;
        let pointers = Pointers { factors: Some([alpha, beta]), matrices: [a, b, c, d] };
        let plan = Plan::new(operation, [a_layout, b_layout, c_layout, d_layout], pointers)?;
        plan.launch(&Queue { function: "cublasLtMatmul", stream })
    }

    // There is one algorithm. The second name has a stream as one more argument, which changes nothing.
    #[export(cublasLtMatmulAlgoGetHeuristic, cublasLtMatmulAlgoGetHeuristicForStream)]
    fn choose(
        handle: Handle, operation: Descriptor<Matmul>, a: Descriptor<Layout>, b: Descriptor<Layout>,
        c: Descriptor<Layout>, d: Descriptor<Layout>, _preference: Pointer, wanted: i32, choices: Out<Choice>,
        count: Out<i32>,
    ) -> Result {
        count.set(0)?;
        require(wanted > 0, "no algorithm is asked for")?;
        check(handle, operation, a, b, c, d, Pointer::NULL, choices)?;
        count.set(1)
    }

    #[export(cublasLtMatmulAlgoCheck, cublasLtMatmulAlgoCheckForStream)]
    fn check(
        handle: Handle, operation: Descriptor<Matmul>, a: Descriptor<Layout>, b: Descriptor<Layout>,
        c: Descriptor<Layout>, d: Descriptor<Layout>, _algorithm: Pointer, choice: Out<Choice>,
    ) -> Result {
        handle.check()?;
        Plan::new(operation, [a, b, c, d], Pointers { factors: None, matrices: [Pointer::NULL; 4] })?;
        let algorithm = Record::new();
        choice.set(Choice { algorithm, workspace_size: 0, status: Status::SUCCESS, waves: 1.0, reserved: [0; 4] })
    }

    #[export(cublasLtMatmulAlgoGetIds)]
    fn algorithms(
        handle: Handle, _compute: i32, _scale: i32, _a: i32, _b: i32, _c: i32, _d: i32, wanted: i32, ids: Out<i32>,
        count: Out<i32>,
    ) -> Result {
        handle.check()?;
        require(wanted > 0, "no algorithm is asked for")?;
        ids.set(0)?;
        count.set(1)
    }

    // Every ID stands for the one algorithm.
    #[export(cublasLtMatmulAlgoInit)]
    fn initialize_algorithm(
        handle: Handle, _compute: i32, _scale: i32, _a: i32, _b: i32, _c: i32, _d: i32, id: i32,
        algorithm: Out<Record<Algorithm>>,
    ) -> Result {
        handle.check()?;
        algorithm.set(Record::new().with(attributes::algorithm::ID, id))
    }

    #[export(cublasLtMatmulDescCreate)]
    fn create_matmul(descriptor: Out<Descriptor<Matmul>>, compute: i32, scale: i32) -> Result {
        descriptor.set_with(|| Ok(Descriptor::allocate(new_matmul(compute, scale)?)))
    }

    #[export(cublasLtMatmulDescInit_internal)]
    fn initialize_matmul(descriptor: Descriptor<Matmul>, size: usize, compute: i32, scale: i32) -> Result {
        descriptor.initialize(size, new_matmul(compute, scale)?)
    }

    #[export(cublasLtMatrixLayoutCreate)]
    fn create_layout(descriptor: Out<Descriptor<Layout>>, element: i32, rows: i64, columns: i64, ld: i64) -> Result {
        descriptor.set_with(|| Ok(Descriptor::allocate(new_layout(element, rows, columns, ld))))
    }

    #[export(cublasLtMatrixLayoutInit_internal)]
    fn initialize_layout(
        descriptor: Descriptor<Layout>, size: usize, element: i32, rows: i64, columns: i64, ld: i64,
    ) -> Result {
        descriptor.initialize(size, new_layout(element, rows, columns, ld))
    }

    #[export(cublasLtMatmulPreferenceCreate)]
    fn create_preference(descriptor: Out<Descriptor<Preference>>) -> Result {
        descriptor.set_with(|| Ok(Descriptor::allocate(Record::new())))
    }

    #[export(cublasLtMatmulPreferenceInit_internal)]
    fn initialize_preference(descriptor: Descriptor<Preference>, size: usize) -> Result {
        descriptor.initialize(size, Record::new())
    }
}

/// Exports the functions that every kind of descriptor has.
macro_rules! accessors {
    ($($kind:ty: $set:ident $get:ident $($destroy:ident)?;)*) => {$(const _: () = {
        functions! {
            #[export($set)]
            fn set(descriptor: Descriptor<$kind>, id: i32, value: Pointer, size: usize) -> Result {
                descriptor.set(id, value, size)
            }

            #[export($get)]
            fn get(descriptor: Descriptor<$kind>, id: i32, value: Pointer, size: usize, needed: Out<usize>) -> Result {
                descriptor.get(id, value, size, needed)
            }

            $(#[export($destroy)]
            fn destroy(descriptor: Descriptor<$kind>) -> Result {
                descriptor.free()
            })?
        }
    };)*};
}

accessors! {
    Matmul: cublasLtMatmulDescSetAttribute cublasLtMatmulDescGetAttribute cublasLtMatmulDescDestroy;
    Layout: cublasLtMatrixLayoutSetAttribute cublasLtMatrixLayoutGetAttribute cublasLtMatrixLayoutDestroy;
    Preference:
        cublasLtMatmulPreferenceSetAttribute cublasLtMatmulPreferenceGetAttribute cublasLtMatmulPreferenceDestroy;
    Algorithm: cublasLtMatmulAlgoConfigSetAttribute cublasLtMatmulAlgoConfigGetAttribute;
}

fn new_matmul(compute: i32, scale: i32) -> Result<Record<Matmul>> {
    Compute::decode(compute)?;
    Ok(Record::new().with(matmul::COMPUTE_TYPE, compute).with(matmul::SCALE_TYPE, scale))
}

fn new_layout(element: i32, rows: i64, columns: i64, leading: i64) -> Record<Layout> {
    let record = Record::new().with(layout::TYPE, element).with(layout::LD, leading);
    record.with(layout::ROWS, rows).with(layout::COLS, columns)
}
