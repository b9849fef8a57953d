//! Lends a closure to the pool's threads, without ever waiting for a thread that has not started.
//!
//! A rayon scope waits for every job that it spawned. If the pool is busy with another caller's long
//! fit, a quick call would wait that long for a helper that it no longer needs.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::context::{checkpoint, unpoisoned};

/// The bit of the state that turns away helpers that arrive late.
const CLOSED: usize = 1 << (usize::BITS - 1);
/// The caller stays awake this long for its helpers' last tasks, which saves a wake-up.
const SPIN: Duration = Duration::from_millis(2);
/// After that it sleeps this long between looks, to leave its core free.
const NAP: Duration = Duration::from_micros(200);

type Work<'a> = dyn Fn() + Sync + 'a;

struct Invitation {
    /// The number of helpers at work, and the [`CLOSED`] bit.
    state: AtomicUsize,
    /// Valid only while the invitation is open, or a helper is counted in `state`.
    work: *const Work<'static>,
    /// What the first helper that unwound was carrying.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` points to a `Sync` closure, which is only ever called through a shared reference.
unsafe impl Send for Invitation {}
// SAFETY: as above.
unsafe impl Sync for Invitation {}

impl Invitation {
    fn accept(&self) {
        if self.state.fetch_update(AcqRel, Acquire, |state| (state < CLOSED).then_some(state + 1)).is_err() {
            return;
        }
        // SAFETY: this helper is counted, and `with_helpers` keeps the closure alive until none is.
        let work = unsafe { &*self.work };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
            unpoisoned(self.panic.lock()).get_or_insert(payload);
        }
        self.state.fetch_sub(1, Release);
    }

    /// Turns away later helpers, and calls `meanwhile` until those at work have finished.
    fn close(&self, meanwhile: impl Fn()) {
        self.state.fetch_or(CLOSED, AcqRel);
        let since = Instant::now();
        while self.state.load(Acquire) != CLOSED {
            meanwhile();
            if since.elapsed() < SPIN { std::thread::yield_now() } else { std::thread::sleep(NAP) }
        }
    }
}

/// Runs `own` on this thread, and `help` on up to `count` threads of `pool` that are free meanwhile.
pub(super) fn with_helpers(pool: &rayon::ThreadPool, count: usize, help: &Work, own: impl FnOnce()) {
    // SAFETY: only the lifetime is erased. On every way out of this function, unwinding included, the
    // invitation is closed and no helper is still using the pointer.
    let work = unsafe { std::mem::transmute::<*const Work, *const Work<'static>>(help) };
    let invitation = Arc::new(Invitation { state: AtomicUsize::new(0), work, panic: Mutex::new(None) });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        for _ in 0..count {
            let invitation = Arc::clone(&invitation);
            pool.spawn(move || invitation.accept());
        }
        own();
        // The observer is heard during the wait, and may cancel.
        invitation.close(checkpoint);
    }));
    if let Err(payload) = outcome {
        invitation.close(|| ());
        resume_unwind(payload);
    }
    if let Some(payload) = unpoisoned(invitation.panic.lock()).take() {
        resume_unwind(payload);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_busy_pool_is_not_waited_for_and_never_runs_the_closure() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let (release, released) = mpsc::channel::<()>();
        pool.spawn(move || released.recv().unwrap());
        let calls = AtomicUsize::new(0);
        with_helpers(&pool, 1, &|| _ = calls.fetch_add(1, AcqRel), || ());
        release.send(()).unwrap();
        pool.install(|| ());
        assert_eq!(calls.into_inner(), 0);
    }

    #[test]
    fn a_helper_that_started_is_waited_for_and_its_panic_reaches_the_caller() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let both_running = std::sync::Barrier::new(2);
        let help = || {
            both_running.wait();
            std::thread::sleep(Duration::from_millis(20));
            resume_unwind(Box::new(7));
        };
        let run = || with_helpers(&pool, 1, &help, || _ = both_running.wait());
        assert_eq!(catch_unwind(AssertUnwindSafe(run)).unwrap_err().downcast_ref(), Some(&7));
    }
}
