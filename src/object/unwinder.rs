//! Tells this process's unwinder of code that no dynamic linker loaded.

/// Keeps an `.eh_frame` section on the unwinder's list.
pub struct RegisteredFrames(*const u8);

// Other unwinders have functions of these names that take one entry, or take other tables.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe extern "C" {
    fn __register_frame(section: *const u8);
    fn __deregister_frame(section: *const u8);
}

impl RegisteredFrames {
    /// # Safety
    ///
    /// The section is relocated, ends with a zero length, and outlives the result.
    pub unsafe fn new(section: *const u8) -> Self {
        let frames = Self(section);
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: the caller's promise.
        unsafe {
            __register_frame(frames.0);
        }
        frames
    }
}

impl Drop for RegisteredFrames {
    fn drop(&mut self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: `new` registered it.
        unsafe {
            __deregister_frame(self.0);
        }
    }
}
