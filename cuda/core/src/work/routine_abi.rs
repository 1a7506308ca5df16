//! What a library hands to `ptxaotLaunchRoutine`. cuBLAS must not link the driver, so each of the two crates has this
//! file, and a test sees that they are the same.

/// Like the blocks of a grid, its tasks may be done in any order and at the same time.
#[repr(C)]
pub struct Code {
    pub data: usize,
    pub tasks: usize,
    /// Takes the data and a task's number. It returns false after a fault of its own.
    pub run: unsafe extern "C" fn(usize, usize) -> bool,
    /// Takes the data, once nothing will run again.
    pub release: unsafe extern "C" fn(usize),
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: it has one owner, so this is the last use of the data.
        unsafe { (self.release)(self.data) };
    }
}

/// Memory that a routine uses: `count` matrices, each of `rows` runs of `width` bytes. None of those is zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operand {
    pub address: usize,
    pub width: usize,
    pub rows: usize,
    pub pitch: usize,
    pub count: usize,
    /// The bytes from one matrix to the next.
    pub stride: isize,
    /// `address` is then that of an array of pointers, which are known only when the routine runs.
    pub is_indirect: bool,
    pub is_written: bool,
}
