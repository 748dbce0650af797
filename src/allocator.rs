//! The system allocator, with huge pages for large arrays. Replay reads them at random, and with small pages
//! a good part of its time goes to page faults and TLB misses.
#![allow(unsafe_code)]
#![cfg(target_os = "linux")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

const LARGE: usize = 2 << 20;
const PAGE: usize = 4096;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

static WANTS_HUGE_PAGES: AtomicBool = AtomicBool::new(true);

/// A server wants small pages, since each write under a forked child copies a whole one. And its arrays must grow
/// without being copied, which glibc does only for blocks that it has mapped on their own.
pub fn suit_a_server() {
    WANTS_HUGE_PAGES.store(false, Ordering::Relaxed);
    // SAFETY: both calls only set options.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize);
        #[cfg(target_env = "gnu")]
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// `realloc` cannot keep an alignment above its own, so the system allocator would copy such an array to grow it.
fn is_mapped(size: usize, align: usize) -> bool {
    size >= LARGE && (32..=PAGE).contains(&align)
}

fn or_null(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { std::ptr::null_mut() } else { mapping.cast() }
}

fn map(size: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing.
    or_null(unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) })
}

fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() && WANTS_HUGE_PAGES.load(Ordering::Relaxed) {
        let before = block.addr() % PAGE;
        // SAFETY: the pages belong to this process, and the advice changes no data. If it is refused, nothing is lost.
        unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: a block's layout alone says whether it is a mapping, which is zeroed and aligned to a page, or the system
// allocator's. So each call reaches the one that made the block.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = layout.size();
        // SAFETY: the caller's contract is the same.
        advised(if is_mapped(size, layout.align()) { map(size) } else { unsafe { System.alloc(layout) } }, size)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let size = layout.size();
        // SAFETY: the caller's contract is the same.
        advised(if is_mapped(size, layout.align()) { map(size) } else { unsafe { System.alloc_zeroed(layout) } }, size)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and its layout, and that the new size is valid for its alignment.
        let moved = unsafe {
            match [layout.size(), size].map(|size| is_mapped(size, layout.align())) {
                [false, false] => System.realloc(block, layout, size),
                [true, true] => or_null(libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE)),
                _ => {
                    let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    new
                }
            }
        };
        advised(moved, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe {
            if is_mapped(layout.size(), layout.align()) {
                libc::munmap(block.cast(), layout.size());
            } else {
                System.dealloc(block, layout);
            }
        }
    }
}
