//! The options, progress and cancelling of one call.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::errors::{Error, Result};

/// The time between calls to the observer: short enough that Ctrl-C seems immediate.
const OBSERVER_INTERVAL: Duration = Duration::from_millis(50);
/// Above this many columns, a factorisation is slow enough to check for cancellation as it goes.
const WIDTH_WORTH_CHECKPOINTS: usize = 400;
/// Progress is an atomic integer, so a step is divided into this many parts.
const TICKS_PER_STEP: f64 = 1e9;

/// Hears the finished share of the work (0 to 1) about twenty times a second, on the calling
/// thread, and may stop it.
pub type Observer = Box<dyn FnMut(f64) -> ControlFlow<()>>;

/// How [`run`] does its work. Neither setting changes a result by a single bit.
#[derive(Default)]
pub struct Options {
    /// At most this many threads. `None` takes every core, up to `OMP_NUM_THREADS`.
    pub threads: Option<usize>,
    /// Hears progress, and may cancel.
    pub observer: Option<Observer>,
}

#[derive(Default)]
pub(super) struct Shared {
    pub threads: Option<usize>,
    cancelled: AtomicBool,
    /// Whether a [`Tally`] has taken over the progress.
    is_tallied: AtomicBool,
    planned_steps: AtomicUsize,
    finished_ticks: AtomicU64,
}

/// The payload that unwinds cancelled work, which spares every loop an error path.
struct Cancelled;

thread_local! {
    static SHARED: RefCell<Option<Arc<Shared>>> = const { RefCell::new(None) };
    static OBSERVER: RefCell<Option<(Observer, Instant)>> = const { RefCell::new(None) };
    static STEPS_PER_PASS: Cell<f64> = const { Cell::new(1.0) };
}

/// Runs `work`, which may call anything in this crate, under `options`.
pub fn run<T>(options: Options, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let shared = Shared { threads: options.threads, ..Shared::default() };
    let outer_shared = SHARED.replace(Some(Arc::new(shared)));
    let outer_observer = OBSERVER.replace(options.observer.map(|hear| (hear, Instant::now())));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    SHARED.set(outer_shared);
    OBSERVER.set(outer_observer);
    match outcome {
        Ok(result) => result,
        Err(payload) if payload.is::<Cancelled>() => Err(Error::Cancelled),
        Err(payload) => resume_unwind(payload),
    }
}

pub(super) fn with_shared<T>(read: impl FnOnce(&Shared) -> T) -> Option<T> {
    SHARED.with_borrow(|shared| shared.as_deref().map(read))
}

/// Adds `steps` passes to the work that progress is measured against.
pub(crate) fn plan(steps: usize) {
    with_shared(|shared| {
        (!shared.is_tallied.load(Relaxed)).then(|| shared.planned_steps.fetch_add(steps, Relaxed))
    });
}

/// Records finished steps, or a part of one.
pub(crate) fn advance(steps: f64) {
    with_shared(|shared| (!shared.is_tallied.load(Relaxed)).then(|| shared.finish(steps)));
}

impl Shared {
    fn finish(&self, steps: f64) {
        self.finished_ticks.fetch_add((steps * TICKS_PER_STEP) as u64, Relaxed);
    }
}

/// The progress of a call that consists of many fits. From its start, their own steps count for nothing.
pub(crate) struct Tally {
    total: usize,
}

impl Tally {
    pub fn new(total: usize) -> Self {
        plan(1);
        with_shared(|shared| shared.is_tallied.store(true, Relaxed));
        Self { total }
    }

    pub fn add(&self, done: usize) {
        with_shared(|shared| shared.finish(done as f64 / self.total as f64));
    }
}

/// The steps that a pass started on this thread counts as.
pub(crate) fn steps_per_pass() -> f64 {
    STEPS_PER_PASS.get()
}

/// Runs `work`, each of whose passes counts as `steps` steps of progress rather than one.
pub(crate) fn with_steps_per_pass<T>(steps: f64, work: impl FnOnce() -> T) -> T {
    let outer = STEPS_PER_PASS.replace(steps);
    let _restore = Finally(|| STEPS_PER_PASS.set(outer));
    work()
}

/// The finished share of the work, once `steps` more are done.
pub(crate) fn share_after(steps: f64) -> f64 {
    let share = |shared: &Shared| {
        let finished = shared.finished_ticks.load(Relaxed) as f64 / TICKS_PER_STEP + steps;
        (finished / shared.planned_steps.load(Relaxed).max(1) as f64).min(1.0)
    };
    with_shared(share).unwrap_or(0.0)
}

/// Lets the observer speak when it is due, and leaves the work if it was cancelled.
pub(crate) fn checkpoint() {
    let due = |(_, last): &mut (Observer, Instant)| last.elapsed() >= OBSERVER_INTERVAL;
    // The observer is taken out while it runs, since it may itself call into this crate.
    if let Some((mut hear, _)) = OBSERVER.with_borrow_mut(|observer| observer.take_if(due)) {
        if hear(share_after(0.0)).is_break() {
            with_shared(|shared| shared.cancelled.store(true, Relaxed));
        } else {
            OBSERVER.set(Some((hear, Instant::now())));
        }
    }
    if with_shared(|shared| shared.cancelled.load(Relaxed)) == Some(true) {
        resume_unwind(Box::new(Cancelled));
    }
}

/// A [`checkpoint`] for each row of a matrix of this width, unless the whole matrix takes no time.
#[inline(always)]
pub(crate) fn checkpoint_if_wide(width: usize) {
    if width > WIDTH_WORTH_CHECKPOINTS {
        checkpoint();
    }
}

/// Runs foreign code that has no checkpoints on a thread of its own, which cancelling abandons.
pub(crate) fn abandonable<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    let (hand_over, handed) = mpsc::channel::<Box<dyn FnOnce() -> T + Send>>();
    let spawned = std::thread::Builder::new().spawn(move || handed.recv().map(|work| sender.send(work())));
    if spawned.is_err() {
        // A limit on memory or on threads leaves only this thread.
        return work();
    }
    _ = hand_over.send(Box::new(work));
    loop {
        match receiver.recv_timeout(OBSERVER_INTERVAL) {
            Ok(value) => return value,
            Err(mpsc::RecvTimeoutError::Timeout) => checkpoint(),
            Err(mpsc::RecvTimeoutError::Disconnected) => panic!("a worker thread panicked"),
        }
    }
}

/// Runs a closure when dropped, so on unwinding too.
pub(super) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Returns a function that makes the thread that calls it part of this thread's call.
pub(super) fn joiner() -> impl Fn() + Sync {
    let shared = SHARED.with_borrow(Clone::clone);
    move || SHARED.set(shared.clone())
}

/// Cancelling poisons locks on its way out; what they guard is then dropped unread.
pub(crate) fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}
