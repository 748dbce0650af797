//! Hints that memory will soon be read.
//!
//! With millions of keys, a policy mostly waits for per-key state to arrive from memory. Asking for
//! it early lets those waits overlap. A hint never changes a result.

/// Asks for the cache line at `address`, which need not be valid. It does nothing in wasm.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Like [`prefetch`]. Wasm has no such instruction, but the processor overlaps reads whose results are not used.
#[inline(always)]
pub(crate) fn prefetch_value<T>(value: &T) {
    if cfg!(target_family = "wasm") && size_of::<T>() > 0 {
        // SAFETY: the value has a first byte, which may be padding.
        unsafe { std::ptr::from_ref(value).cast::<std::mem::MaybeUninit<u8>>().read_volatile() };
    }
    prefetch(value);
}
