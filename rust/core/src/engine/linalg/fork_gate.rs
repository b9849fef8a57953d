//! Makes `fork` wait until no thread is inside OpenBLAS, whose locks a child would inherit held.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// The sleep between two looks at the gate, which is about as long as a small SVD.
const PAUSE: Duration = Duration::from_micros(50);

static INSIDE: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicBool = AtomicBool::new(false);

fn pause() {
    std::thread::sleep(PAUSE);
}

extern "C" fn close() {
    FORKING.store(true, SeqCst);
    while INSIDE.load(SeqCst) > 0 {
        pause();
    }
}

extern "C" fn reopen() {
    FORKING.store(false, SeqCst);
}

extern "C" fn reopen_in_child() {
    INSIDE.store(0, SeqCst);
    reopen();
}

pub struct Entered;

impl Drop for Entered {
    fn drop(&mut self) {
        INSIDE.fetch_sub(1, SeqCst);
    }
}

/// Call this once, after OpenBLAS has loaded. The newest handler runs first, so the gate closes before
/// OpenBLAS's own handler stops its threads.
pub fn install() {
    // SAFETY: the handlers only touch atomics and sleep, and are never unloaded.
    unsafe { libc::pthread_atfork(Some(close), Some(reopen), Some(reopen_in_child)) };
}

pub fn enter() -> Entered {
    loop {
        INSIDE.fetch_add(1, SeqCst);
        let entered = Entered;
        if !FORKING.load(SeqCst) {
            return entered;
        }
        drop(entered);
        pause();
    }
}
