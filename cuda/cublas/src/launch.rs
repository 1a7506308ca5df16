//! Hands a routine to the driver, which checks its operands, keeps it in order, and shares its tasks among the workers.

use crate::batch::{Batch, Factor, Place};
use crate::cuda::{self, Outcome, Stream};
use crate::element::{Domain, Scalar};
use crate::error::{Result, Status, require};
use crate::routine_abi::{Code, Operand};
use num_complex::{Complex32, Complex64};
use std::ffi::{CString, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::{mem, ptr};

/// Work that can be done at any later time, and any number of times.
pub trait Routine: Send + Sync + 'static {
    /// How many each matrix of a batch takes. They may be done in any order and at the same time.
    fn tasks(&self) -> usize {
        1
    }

    /// Names all the memory that the tasks use.
    fn declare(&self, operands: &mut Operands);

    /// Does one task for the matrices `index` of the batches.
    fn run<T: Scalar>(&self, index: usize, task: usize);
}

/// Where the routines of one call go.
#[derive(Clone, Copy)]
pub struct Queue {
    pub function: &'static str,
    pub stream: Stream,
}

impl Queue {
    /// It is for `count` matrices of each batch, and computes in `domain`.
    pub fn launch<R: Routine>(&self, domain: Domain, count: usize, routine: R) -> Result {
        let mut operands = Operands { count, list: Vec::new(), has_host_result: false };
        routine.declare(&mut operands);
        let run = match domain {
            Domain::F32 => run::<R, f32>,
            Domain::F64 => run::<R, f64>,
            Domain::C32 => run::<R, Complex32>,
            Domain::C64 => run::<R, Complex64>,
        };
        let tasks = routine.tasks().saturating_mul(count);
        self.submit(
            Code { data: Box::into_raw(Box::new(routine)) as usize, tasks, run, release: release::<R> },
            &operands,
        )
    }

    fn submit(&self, code: Code, operands: &Operands) -> Result {
        if code.tasks == 0 {
            return Ok(());
        }
        let Operands { list, has_host_result, .. } = operands;
        require(list.iter().all(|operand| operand.address != 0), "the pointer to an operand is null")?;
        let (launch, name) = (LAUNCH.clone()?, CString::new(self.function).expect("a name has no NUL"));
        cuda::enter_context().or(Status::EXECUTION_FAILED)?;
        // SAFETY: these are the arguments that the driver's function takes.
        unsafe { launch(self.stream, name.as_ptr(), code, list.as_ptr(), list.len()) }
            .or(Status::EXECUTION_FAILED)?;
        if *has_host_result {
            cuda::cudaStreamSynchronize(self.stream).or(Status::EXECUTION_FAILED)
        } else {
            Ok(())
        }
    }
}

pub struct Operands {
    /// The matrices in each batch.
    count: usize,
    list: Vec<Operand>,
    has_host_result: bool,
}

impl Operands {
    pub fn read(&mut self, batch: &Batch) {
        self.add(batch, false);
    }

    /// It may be read too.
    pub fn write(&mut self, batch: &Batch) {
        self.add(batch, true);
    }

    pub fn factor(&mut self, factor: &Factor) {
        if let Factor::Scalar(batch) | Factor::Elementwise(batch) = factor {
            self.read(batch);
        }
    }

    fn add(&mut self, Batch { place, layout }: &Batch, is_written: bool) {
        let bytes = |elements: usize| elements.saturating_mul(layout.element.size());
        let (address, stride, is_indirect) = match *place {
            _ if layout.size.contains(&0) => return,
            Place::Host(_) => return self.has_host_result = true,
            Place::Strided(first, stride) => (first.address(), stride.saturating_mul(bytes(1) as i64), false),
            Place::Listed(array) => (array.address(), 0, true),
        };
        // At most one axis is neither dense nor repeated.
        let (mut width, mut rows, mut pitch) = (1, 1, 0);
        for (length, stride) in layout.size.into_iter().zip(layout.strides) {
            match stride.unsigned_abs() {
                _ if length == 1 => {}
                0 => {}
                1 => width = length,
                stride => (rows, pitch) = (length, stride),
            }
        }
        let count = if is_indirect || stride != 0 { self.count } else { 1 };
        let (width, pitch, stride) = (bytes(width), bytes(pitch), stride as isize);
        self.list.push(Operand { address, width, rows, pitch, count, stride, is_indirect, is_written });
    }
}

type Launch = unsafe extern "C" fn(Stream, *const c_char, Code, *const Operand, usize) -> Outcome;

static LAUNCH: LazyLock<Result<Launch>> = LazyLock::new(|| {
    let (name, mut function) = (c"ptxaotLaunchRoutine", ptr::null_mut());
    // SAFETY: there is room for the address, and a function of that name has this type.
    unsafe {
        cuda::cudaGetDriverEntryPointByVersion(name.as_ptr(), &mut function, 12000, 0, ptr::null_mut())
            .or(Status::NOT_INITIALIZED)?;
        mem::transmute::<*mut c_void, Option<Launch>>(function)
            .ok_or_else(|| Status::NOT_INITIALIZED.because("ptxaot's cuBLAS needs ptxaot's driver"))
    }
});

unsafe extern "C" fn run<R: Routine, T: Scalar>(routine: usize, task: usize) -> bool {
    // SAFETY: it is the routine that `launch` boxed.
    let routine = unsafe { &*(routine as *const R) };
    let tasks = routine.tasks();
    panic::catch_unwind(AssertUnwindSafe(|| routine.run::<T>(task / tasks, task % tasks))).is_ok()
}

unsafe extern "C" fn release<R>(routine: usize) {
    // SAFETY: it is the routine that `launch` boxed, and has no other user.
    drop(unsafe { Box::from_raw(routine as *mut R) });
}
