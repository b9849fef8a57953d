//! The extension's memory allocator.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

/// From this size, memory comes from the system and returns to it when freed.
const LARGE: usize = 4 << 20;

/// mimalloc for the many small values of the candidate loop, which it makes up to a third faster,
/// and the system's allocator for large ones, which mimalloc would round up and hold on to.
struct BySize;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

// SAFETY: a block's size picks its allocator, and is the same when it is freed. The default
// `realloc` allocates, copies and frees, so it may cross from one to the other.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if layout.size() < LARGE { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    /// The system gives zeros without touching the memory, so that a large request stays interruptible.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if layout.size() < LARGE { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe {
            if layout.size() < LARGE {
                MiMalloc.dealloc(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }
}
