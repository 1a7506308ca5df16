//! A benchmark as data: buffers, launches, and the results that they must give.

use crate::Result;
use ptxaot_compiler::LaunchOptions;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The elements of each result that are compared with the reference.
const SAMPLES: usize = 10_000;

#[derive(Clone, Copy)]
pub enum Size {
    Full,
    /// About a sixteenth of the work, for the interpreter.
    Reduced,
}

impl Size {
    pub fn pick<T>(self, full: T, reduced: T) -> T {
        match self {
            Self::Full => full,
            Self::Reduced => reduced,
        }
    }
}

pub struct Workload {
    /// The stem of its files in `kernels/`.
    source: &'static str,
    /// What its OpenCL twin is built with.
    pub opencl_options: &'static CStr,
    /// The initial contents of each buffer.
    pub buffers: Vec<Vec<u8>>,
    pub launches: Vec<Launch>,
    expectations: Vec<Expectation>,
}

pub struct Launch {
    pub kernel: &'static str,
    pub options: LaunchOptions,
    pub arguments: Vec<Argument>,
}

pub enum Argument {
    Value(Vec<u8>),
    Buffer(usize),
}

/// One of a workload's buffers, with elements of type `T`.
#[derive(Clone, Copy)]
pub struct Buffer<T> {
    index: usize,
    elements: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// The same bytes as elements of another type.
    pub fn cast<U>(self) -> Buffer<U> {
        Buffer { index: self.index, elements: PhantomData }
    }
}

/// The value of an element, give or take `tolerance`.
#[derive(Clone, Copy)]
pub struct Near {
    pub value: f64,
    pub tolerance: f64,
}

pub fn near(value: f64, tolerance: f64) -> Near {
    Near { value, tolerance }
}

pub fn exactly(value: impl Into<f64>) -> Near {
    near(value.into(), 0.0)
}

struct Expectation {
    buffer: usize,
    element: fn(&[u8], usize) -> f64,
    samples: Vec<(usize, Near)>,
}

/// The type of a kernel's argument.
pub trait IntoArgument {
    fn argument(&self) -> Argument;
}

impl<T> IntoArgument for Buffer<T> {
    fn argument(&self) -> Argument {
        Argument::Buffer(self.index)
    }
}

/// A count, as an `int`.
impl IntoArgument for usize {
    fn argument(&self) -> Argument {
        Argument::Value(i32::try_from(*self).expect("a count fits in an int").as_bytes().into())
    }
}

impl IntoArgument for u64 {
    fn argument(&self) -> Argument {
        Argument::Value(self.as_bytes().into())
    }
}

/// A struct whose fields have 32 bits each.
impl IntoArgument for Vec<u32> {
    fn argument(&self) -> Argument {
        Argument::Value(self.as_bytes().into())
    }
}

impl IntoArgument for f32 {
    fn argument(&self) -> Argument {
        Argument::Value(self.as_bytes().into())
    }
}

impl IntoArgument for f64 {
    fn argument(&self) -> Argument {
        Argument::Value(self.as_bytes().into())
    }
}

/// The indices to check among `count`: all of a few, or else both ends and a random choice.
pub fn sample(count: usize) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(0);
    match count {
        ..=SAMPLES => (0..count).collect(),
        _ => (2..SAMPLES).map(|_| random.usize(..count)).chain([0, count - 1]).collect(),
    }
}

pub fn project_root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

impl Workload {
    pub fn new(source: &'static str) -> Self {
        Self {
            source,
            opencl_options: c"",
            buffers: Vec::new(),
            launches: Vec::new(),
            expectations: Vec::new(),
        }
    }

    /// The file of kernels that has this extension.
    pub fn path(&self, extension: &str) -> PathBuf {
        project_root().join("benches/kernels").join(self.source).with_extension(extension)
    }

    pub fn input<T: IntoBytes + Immutable>(&mut self, elements: &[T]) -> Buffer<T> {
        self.add(elements.as_bytes().into())
    }

    /// A buffer for the kernel to fill. It starts as NaNs or as -1, so that an omission shows.
    pub fn output<T>(&mut self, count: usize) -> Buffer<T> {
        self.add(vec![0xff; count * size_of::<T>()])
    }

    fn add<T>(&mut self, bytes: Vec<u8>) -> Buffer<T> {
        self.buffers.push(bytes);
        Buffer { index: self.buffers.len() - 1, elements: PhantomData }
    }

    pub fn launch(&mut self, kernel: &'static str, options: LaunchOptions, arguments: &[&dyn IntoArgument]) {
        let arguments = arguments.iter().map(|value| value.argument()).collect();
        self.launches.push(Launch { kernel, options, arguments });
    }

    /// Says what the launches must leave at each index of `buffer`.
    pub fn expect<T: FromBytes + Into<f64>>(&mut self, buffer: Buffer<T>, reference: impl Fn(usize) -> Near) {
        let count = self.buffers[buffer.index].len() / size_of::<T>();
        self.expect_at(buffer, sample(count).into_iter().map(|index| (index, reference(index))).collect());
    }

    /// Says what the launches must leave at some indices of `buffer`.
    pub fn expect_at<T: FromBytes + Into<f64>>(&mut self, buffer: Buffer<T>, samples: Vec<(usize, Near)>) {
        self.expectations.push(Expectation {
            buffer: buffer.index,
            element: |bytes, index| {
                T::read_from_prefix(&bytes[index * size_of::<T>()..]).expect("the index is in range").0.into()
            },
            samples,
        });
    }

    pub fn check(&self, read: impl Fn(usize) -> Result<Vec<u8>>) -> Result<()> {
        for Expectation { buffer, element, samples } in &self.expectations {
            let bytes = read(*buffer)?;
            for (index, Near { value, tolerance }) in samples {
                let found = element(&bytes, *index);
                if found.is_nan() || (found - value).abs() > *tolerance {
                    let place = format!("element {index} of buffer {buffer}");
                    return Err(format!("{place} is {found}, not {value} ± {tolerance}").into());
                }
            }
        }
        Ok(())
    }
}
