//! The state spaces, as one warp sees them.

use super::lanes::{Lanes, Row};
use crate::ptx::{Access, Ordering, Space};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::cluster::Position;
use ptxaot_runtime::engine::{Buffer, Fault, wide};
use std::sync::atomic::{self, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// A GPU hands out memory in units, so that it forgives an access just past the last variable.
const WINDOW_UNIT: u64 = 256;
// The zeros after the parameters reach only to the next multiple of that alignment.
const _: () = assert!((ptxaot_runtime::abi::WINDOW_ALIGN as u64).is_multiple_of(WINDOW_UNIT));
/// No host maps anything below this address.
const NULL_PAGE: u64 = 4096;
/// The bytes of the widest access, and of the widest that a GPU performs at once.
const MAX_VECTOR: usize = 32;
const MAX_WHOLE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    /// An atomic operation.
    Update,
}

#[derive(Clone, Copy)]
pub struct Window {
    pub start: u64,
    pub size: u64,
}

impl Window {
    /// It reaches into the buffer's padding.
    pub fn over(buffer: &Buffer) -> Self {
        Self { start: buffer.as_ptr() as u64, size: (buffer.size() as u64 + 1).next_multiple_of(WINDOW_UNIT) }
    }
}

/// The windows are valid while their block lives. For global addresses the launch's caller vouches.
#[derive(Clone, Copy)]
pub struct Memory {
    /// In a cluster, that of all its blocks.
    pub shared: Window,
    pub cluster: Position,
    pub constants: Window,
    pub params: Window,
    /// That of the block's first thread. The others follow it.
    pub local: Window,
    /// Lane 0's index in the block.
    pub first_thread: u32,
}

impl Memory {
    /// A failure of one lane. The warp adds the line.
    #[cold]
    pub fn fault(&self, lane: usize, code: ErrorCode, message: impl Into<String>) -> Fault {
        Fault::new(code, self.first_thread + lane as u32, 0, message)
    }

    #[inline]
    fn window(&self, lane: usize, space: Space) -> Option<Window> {
        let Window { start, size } = self.local;
        match space {
            Space::Generic | Space::Global => None,
            Space::Shared => Some(self.shared),
            Space::Const => Some(self.constants),
            Space::Param => Some(self.params),
            Space::Local => {
                Some(Window { start: start + (u64::from(self.first_thread) + lane as u64) * size, size })
            }
        }
    }

    /// The generic address of address 0 in `space`.
    pub fn base(&self, lane: usize, space: Space) -> u64 {
        self.window(lane, space).map_or(0, |window| window.start)
    }

    /// `isspacep`. As on a GPU, the parameters are part of global memory.
    pub fn contains(&self, lane: usize, space: Space, generic: u64) -> bool {
        match self.window(lane, space) {
            Some(Window { start, size }) => generic.wrapping_sub(start) < size,
            None => ![Space::Shared, Space::Local, Space::Const]
                .iter()
                .any(|&other| self.contains(lane, other, generic)),
        }
    }

    /// The host address of `size` bytes that a lane is about to use.
    #[inline]
    pub fn locate(
        &self,
        lane: usize,
        space: Space,
        address: u64,
        size: usize,
        intent: Intent,
    ) -> Result<*mut u8, Fault> {
        let offset = u64::from(address as u32);
        let (host, problem) = match self.window(lane, space) {
            Some(window) => {
                (window.start + offset, (offset + size as u64 > window.size).then_some("out of range"))
            }
            None => (address, (address < NULL_PAGE).then_some("null")),
        };
        let misaligned = intent == Intent::Update && !host.is_multiple_of(size as u64);
        match problem.or(misaligned.then_some("misaligned")) {
            None => Ok(host as *mut u8),
            Some(problem) => Err(self.bad_access(lane, space, address, size, intent, problem)),
        }
    }

    #[cold]
    fn bad_access(
        &self,
        lane: usize,
        space: Space,
        address: u64,
        size: usize,
        intent: Intent,
        problem: &str,
    ) -> Fault {
        let access = format!("{size}-byte {intent:?} at {space:?} address {address:#x}").to_lowercase();
        self.fault(lane, ErrorCode::BadAccess, format!("the {access} is {problem}"))
    }

    pub fn read(&self, lane: usize, space: Space, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let host = self.locate(lane, space, address, bytes.len(), Intent::Read)?;
        // SAFETY: located memory is valid, and is never the interpreter's own.
        unsafe { host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn write(&self, lane: usize, space: Space, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let host = self.locate(lane, space, address, bytes.len(), Intent::Write)?;
        // SAFETY: as in `read`.
        unsafe { host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn load(
        &self,
        access: Access,
        active: Lanes,
        bases: &Row,
        elements: &mut [Row],
    ) -> Result<(), Fault> {
        match access.ty.bytes() {
            1 => self.load_elements::<1>(access, active, bases, elements),
            2 => self.load_elements::<2>(access, active, bases, elements),
            4 => self.load_elements::<4>(access, active, bases, elements),
            _ => self.load_elements::<8>(access, active, bases, elements),
        }
    }

    pub fn store(&self, access: Access, active: Lanes, bases: &Row, elements: &[Row]) -> Result<(), Fault> {
        match access.ty.bytes() {
            1 => self.store_elements::<1>(access, active, bases, elements),
            2 => self.store_elements::<2>(access, active, bases, elements),
            4 => self.store_elements::<4>(access, active, bases, elements),
            _ => self.store_elements::<8>(access, active, bases, elements),
        }
    }

    fn load_elements<const N: usize>(
        &self,
        access: Access,
        active: Lanes,
        bases: &Row,
        elements: &mut [Row],
    ) -> Result<(), Fault> {
        let size = N * elements.len();
        let mut bytes = [0; MAX_VECTOR];
        for lane in active {
            let address = bases[lane].wrapping_add_signed(access.offset);
            let mut host = self.locate(lane, access.space, address, size, Intent::Read)?;
            // SAFETY: located memory is valid, and an indivisible access fits in `bytes`.
            unsafe {
                if is_indivisible(access, host, size) {
                    for start in (0..size).step_by(MAX_WHOLE) {
                        let piece = load_whole(host.add(start), size.min(MAX_WHOLE));
                        bytes[start..][..MAX_WHOLE].copy_from_slice(&piece.to_le_bytes());
                    }
                    host = bytes.as_mut_ptr();
                }
                for (index, element) in elements.iter_mut().enumerate() {
                    let mut value = [0; 8];
                    host.add(index * N).copy_to_nonoverlapping(value.as_mut_ptr(), N);
                    element[lane] = u64::from_le_bytes(value);
                }
            }
        }
        if access.ordering != Ordering::Weak {
            atomic::fence(atomic::Ordering::Acquire);
        }
        Ok(())
    }

    fn store_elements<const N: usize>(
        &self,
        access: Access,
        active: Lanes,
        bases: &Row,
        elements: &[Row],
    ) -> Result<(), Fault> {
        let size = N * elements.len();
        if access.ordering != Ordering::Weak {
            atomic::fence(atomic::Ordering::Release);
        }
        for lane in active {
            let address = bases[lane].wrapping_add_signed(access.offset);
            let host = self.locate(lane, access.space, address, size, Intent::Write)?;
            let (mut bytes, indivisible) = ([0; MAX_VECTOR], is_indivisible(access, host, size));
            let place = if indivisible { bytes.as_mut_ptr() } else { host };
            // SAFETY: located memory is valid, and an indivisible access fits in `bytes`.
            unsafe {
                for (index, element) in elements.iter().enumerate() {
                    place.add(index * N).copy_from_nonoverlapping(element[lane].to_le_bytes().as_ptr(), N);
                }
                if indivisible {
                    for (start, &piece) in (0..size).step_by(MAX_WHOLE).zip(bytes.as_chunks().0) {
                        store_whole(host.add(start), size.min(MAX_WHOLE), u128::from_le_bytes(piece));
                    }
                }
            }
        }
        Ok(())
    }
}

#[inline]
fn is_indivisible(access: Access, host: *mut u8, size: usize) -> bool {
    access.is_whole() && size <= MAX_VECTOR && host.addr().is_multiple_of(size)
}

/// # Safety
///
/// `host` is valid for `size` bytes and aligned to them, and `size` is 1, 2, 4, 8 or 16.
unsafe fn load_whole(host: *mut u8, size: usize) -> u128 {
    use atomic::Ordering::Relaxed;
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => AtomicU8::from_ptr(host).load(Relaxed).into(),
            2 => AtomicU16::from_ptr(host.cast()).load(Relaxed).into(),
            4 => AtomicU32::from_ptr(host.cast()).load(Relaxed).into(),
            8 => AtomicU64::from_ptr(host.cast()).load(Relaxed).into(),
            _ => wide::load(host.cast()),
        }
    }
}

/// # Safety
///
/// As for [`load_whole`].
unsafe fn store_whole(host: *mut u8, size: usize, value: u128) {
    use atomic::Ordering::Relaxed;
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => AtomicU8::from_ptr(host).store(value as u8, Relaxed),
            2 => AtomicU16::from_ptr(host.cast()).store(value as u16, Relaxed),
            4 => AtomicU32::from_ptr(host.cast()).store(value as u32, Relaxed),
            8 => AtomicU64::from_ptr(host.cast()).store(value as u64, Relaxed),
            _ => wide::store(host.cast(), value),
        }
    }
}
