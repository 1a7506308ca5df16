//! Builds kernel descriptors from closures that each run one thread through a region.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{array, ptr, slice};

use ptxaot_runtime::abi::{
    self, Context, Cut, CutKind, Group, Operand, OperandKind, RoutineId, Slice, outcome,
};
use ptxaot_runtime::{Dim3, Error, Kernel, LaunchOptions, Module};

const SLOT_SIZE: u32 = 256;
const FRAME_SIZE: u32 = 8 * SLOT_SIZE;
pub const LOCAL_SIZE: u32 = 48;
pub const TRUE: u32 = u32::MAX;
pub const FULL: Operand = constant(u32::MAX);

pub const fn constant(value: u32) -> Operand {
    Operand { value: value as u64, kind: OperandKind::Constant, reserved: 0 }
}

pub const fn slot(index: u32) -> Operand {
    Operand { value: (index * SLOT_SIZE) as u64, kind: OperandKind::Slot32, reserved: 0 }
}

pub const fn wide_slot(index: u32) -> Operand {
    Operand { kind: OperandKind::Slot64, ..slot(index) }
}

pub fn leak<T>(items: Vec<T>) -> Slice<T> {
    Slice { len: items.len() as u64, data: items.leak().as_ptr() }
}

/// Where a thread goes at the end of a region.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Goto(u32),
    Exit,
    Fail(u32),
}

pub struct Thread<'a> {
    pub context: &'a mut Context,
    /// The index in the block.
    pub index: u32,
    pub lane: u32,
    pub warp: u32,
    /// With a slot's offset, where its 32-bit and 64-bit values are.
    frames: [*mut u8; 2],
    output: &'a [AtomicU32],
}

impl Thread<'_> {
    pub fn block(&self) -> u32 {
        let ([x, y, z], [width, height, _]) = (self.context.block_index, self.context.grid_size);
        (z * height + y) * width + x
    }

    pub fn get(&self, index: u32) -> u32 {
        // SAFETY: the frame has the slot.
        unsafe { self.frames[0].add((index * SLOT_SIZE) as usize).cast::<u32>().read() }
    }

    pub fn set(&self, index: u32, value: u32) {
        // SAFETY: the frame has the slot.
        unsafe { self.frames[0].add((index * SLOT_SIZE) as usize).cast::<u32>().write(value) }
    }

    pub fn set_wide(&self, index: u32, value: u64) {
        // SAFETY: the frame has the slot.
        unsafe { self.frames[1].add((index * SLOT_SIZE) as usize).cast::<u64>().write(value) }
    }

    /// One of 1024 words of shared memory.
    pub fn shared(&self, index: u32) -> &AtomicU32 {
        // SAFETY: the kernel has that much.
        unsafe { AtomicU32::from_ptr(self.context.shared.cast::<u32>().add(index as usize % 1024)) }
    }

    pub fn call(&mut self, routine: RoutineId, [a, b, c, d]: [u64; 4]) -> u64 {
        // SAFETY: the tests pass what the routines take.
        unsafe { self.context.routines.add(routine as usize).read()(self.context, a, b, c, d) }
    }

    /// Exits with `value` as this thread's element of what the launch returns.
    pub fn finish(&self, value: u32) -> Next {
        let threads: u32 = self.context.block_size.iter().product();
        self.output[(self.block() * threads + self.index) as usize].fetch_add(value, Ordering::Relaxed);
        Next::Exit
    }
}

type Body<'a> = Box<dyn Fn(&mut Thread<'_>) -> Next + Sync + 'a>;

/// A kernel under construction. Cut `n` is at PTX line `100 + n`.
pub struct Program<'a> {
    pub cuts: Vec<Cut>,
    pub lockstep: bool,
    pub needs: u32,
    bodies: Vec<Body<'a>>,
    /// The cut and the number of threads of each region call in block 0.
    calls: Mutex<Vec<(u32, usize)>>,
}

/// What the kernel's only parameter points to.
struct Run<'a> {
    program: &'a Program<'a>,
    output: Vec<AtomicU32>,
}

impl<'a> Program<'a> {
    pub fn new(entry: impl Fn(&mut Thread<'_>) -> Next + Sync + 'a) -> Self {
        Self { cuts: Vec::new(), lockstep: false, needs: 0, bodies: Vec::new(), calls: Mutex::default() }
            .join(entry)
    }

    pub fn join(self, body: impl Fn(&mut Thread<'_>) -> Next + Sync + 'a) -> Self {
        self.cut(CutKind::Join, &[], &[], body)
    }

    pub fn poll(self, body: impl Fn(&mut Thread<'_>) -> Next + Sync + 'a) -> Self {
        self.cut(CutKind::Yield, &[], &[], body)
    }

    pub fn barrier(
        self,
        number: u32,
        count: u32,
        body: impl Fn(&mut Thread<'_>) -> Next + Sync + 'a,
    ) -> Self {
        self.cut(CutKind::BarrierSync, &[], &[constant(number), constant(count)], body)
    }

    pub fn cut(
        mut self,
        kind: CutKind,
        results: &[Operand],
        operands: &[Operand],
        body: impl Fn(&mut Thread<'_>) -> Next + Sync + 'a,
    ) -> Self {
        const REGIONS: [abi::Region; 8] = [
            region::<0>,
            region::<1>,
            region::<2>,
            region::<3>,
            region::<4>,
            region::<5>,
            region::<6>,
            region::<7>,
        ];
        let index = self.cuts.len();
        self.cuts.push(Cut {
            extension: 0,
            region: REGIONS[index],
            operands: leak(operands.into()),
            results: leak(results.into()),
            successors: leak(Vec::new()),
            kind,
            lanes: [8, 32, 4, 1, 16, 2][index % 6],
            flush_subnormals: 0,
            line: 100 + index as u32,
        });
        self.bodies.push(Box::new(body));
        self
    }

    pub fn variant(&self) -> abi::Variant {
        let copy = |cut: &Cut| Cut {
            operands: Slice { ..cut.operands },
            results: Slice { ..cut.results },
            successors: leak((0..self.cuts.len() as u32).collect()),
            ..*cut
        };
        abi::Variant {
            extension: 0,
            cuts: leak(self.cuts.iter().map(copy).collect()),
            cpu_features: 0,
            row_multiple: 1,
            frame_size: FRAME_SIZE,
            uniform_size: 0,
            local_size: LOCAL_SIZE,
            lockstep: self.lockstep.into(),
            needs: self.needs,
        }
    }

    /// Runs one block, and returns what each thread finished with.
    pub fn run(&self, block: impl Into<Dim3>) -> Result<Vec<u32>, Error> {
        self.launch(&LaunchOptions::new(1, block))
    }

    pub fn launch(&self, options: &LaunchOptions) -> Result<Vec<u32>, Error> {
        self.launch_kernel(kernel(vec![self.variant()]), options)
    }

    pub fn launch_kernel(&self, kernel: &Kernel, options: &LaunchOptions) -> Result<Vec<u32>, Error> {
        let threads = options.grid.volume().saturating_mul(options.block.volume()).min(1 << 20);
        // SAFETY: the argument is what the regions expect.
        let (result, output) =
            self.with_args(threads as usize, |args| unsafe { kernel.launch(options, args) });
        result.map(|()| output)
    }

    /// Gives `launch` the kernel's arguments, with room for the output of `threads`.
    pub fn with_args<T>(&self, threads: usize, launch: impl FnOnce(&[*const c_void]) -> T) -> (T, Vec<u32>) {
        let run = Run { program: self, output: (0..threads).map(|_| AtomicU32::new(0)).collect() };
        let pointer = &raw const run;
        let result = launch(&[(&raw const pointer).cast()]);
        (result, run.output.into_iter().map(AtomicU32::into_inner).collect())
    }

    /// The cut and the number of threads of each region call in block 0, since the last time.
    pub fn calls(&self) -> Vec<(u32, usize)> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

/// A module with one kernel, `k`.
pub fn descriptor(variants: Vec<abi::Variant>) -> &'static mut abi::Module {
    let module = Box::leak(Box::new(abi::Module {
        version: abi::VERSION,
        reserved: 0,
        kernels: leak(Vec::new()),
        globals: leak(Vec::new()),
        fixups: leak(Vec::new()),
        state: Box::leak(Box::default()),
        constants: leak(Vec::new()),
    }));
    module.kernels = leak(vec![abi::Kernel {
        extension: 0,
        module,
        name: c"k".as_ptr(),
        params: leak(vec![abi::Param { offset: 0, size: 8 }]),
        variants: leak(variants),
        param_size: 8,
        static_shared: 4096,
        required_block: [0; 3],
        max_threads: 0,
        cluster: Default::default(),
    }]);
    module
}

pub fn module(descriptor: &'static abi::Module) -> &'static Module {
    // SAFETY: it is a descriptor.
    unsafe { Module::from_ptr(ptr::from_ref(descriptor).cast()) }
}

pub fn kernel(variants: Vec<abi::Variant>) -> &'static Kernel {
    module(descriptor(variants)).kernel("k").unwrap()
}

/// The value of `f` for each of `threads`.
pub fn each(threads: u32, f: impl FnMut(u32) -> u32) -> Vec<u32> {
    (0..threads).map(f).collect()
}

unsafe extern "C" fn region<const CUT: usize>(
    context: *mut Context,
    first: *const Group,
    end: *const Group,
) -> i32 {
    // SAFETY: the runtime passes a context and a list of groups, and the parameter points to a `Run`.
    let (context, groups, run) = unsafe {
        let run = (*context).params.cast::<&Run<'_>>().read();
        (&mut *context, slice::from_raw_parts(first, end.offset_from_unsigned(first)), run)
    };
    let mut exits = Vec::new();
    for group in groups {
        let first = check_group(group, run.program.cuts[CUT].lanes, context.block_size);
        for i in (0..32).filter(|i| group.mask & 1 << i != 0) {
            let index = first + i;
            let offsets = [group.frame32 + 4 * i as i32, group.frame64 + 8 * i as i32];
            let frames = array::from_fn(|width| context.frames.wrapping_offset(offsets[width] as isize));
            let mut thread =
                Thread { context, index, lane: index % 32, warp: index / 32, frames, output: &run.output };
            let next = run.program.bodies[CUT](&mut thread);
            if let Next::Fail(fault) = next {
                (context.fault, context.fault_thread, context.fault_line) = (fault, index, 200 + CUT as u32);
                return outcome::FAILED;
            }
            exits.push((index, next));
        }
    }
    if context.block_index == [0; 3] {
        run.program.calls.lock().unwrap().push((CUT as u32, exits.len()));
    }
    match exits[0].1 {
        // Odd blocks report every thread, as a region that uses masks may.
        next if context.block_index[0] % 2 == 1 || exits.iter().any(|exit| exit.1 != next) => {}
        Next::Goto(cut) => return cut as i32,
        _ => return outcome::EXITED,
    }
    for (index, next) in exits {
        if let Next::Goto(cut) = next {
            // SAFETY: there is an entry for each cut.
            unsafe { (*context.arrivals.add(cut as usize))[index as usize / 32] |= 1 << (index % 32) };
        }
    }
    outcome::SCATTERED
}

/// Checks all that the ABI promises of a group, and returns the index in the block of its lane 0.
fn check_group(group: &Group, lanes: u32, [width, height, depth]: [u32; 3]) -> u32 {
    let [x, y, z] = group.tid;
    let first = (z * height + y) * width + x;
    let (lowest, highest) = (group.mask.trailing_zeros(), group.mask.ilog2());
    assert!(x % lanes == 0 && highest < lanes && x + highest < width && y < height && z < depth, "{group:?}");
    assert_eq!([(first + lowest) / 32, (first + highest) / 32], [group.warp; 2]);
    assert_eq!(group.lane, first as i32 - 32 * group.warp as i32);
    let frame = (group.warp * FRAME_SIZE) as i32;
    assert_eq!([group.frame32, group.frame64], [frame + 4 * group.lane, frame + 8 * group.lane]);
    first
}
