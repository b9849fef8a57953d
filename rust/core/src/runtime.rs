//! Threads, cancellation, progress and the memory limit.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, ensure};

/// Work, in rough multiply-adds, below which waking a thread costs more than it saves.
const WORTH_A_THREAD: usize = 1_500_000;
const OBSERVER_INTERVAL: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_micros(150);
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
struct Shared {
    threads: Option<usize>,
    cancelled: AtomicBool,
    planned_steps: AtomicUsize,
    finished_ticks: AtomicU64,
}

/// The payload that unwinds cancelled work, which spares every loop an error path.
struct Cancelled;

thread_local! {
    static SHARED: RefCell<Option<Arc<Shared>>> = const { RefCell::new(None) };
    static OBSERVER: RefCell<Option<(Observer, Instant)>> = const { RefCell::new(None) };
    static STEPS_PER_PASS: Cell<f64> = const { Cell::new(1.0) };
    static IN_PARALLEL: Cell<bool> = const { Cell::new(false) };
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

fn with_shared<T>(read: impl FnOnce(&Shared) -> T) -> Option<T> {
    SHARED.with_borrow(|shared| shared.as_deref().map(read))
}

/// Adds `steps` passes to the work that progress is measured against.
pub(crate) fn plan(steps: usize) {
    with_shared(|shared| shared.planned_steps.fetch_add(steps, Relaxed));
}

/// Records finished steps, or a part of one.
pub(crate) fn advance(steps: f64) {
    with_shared(|shared| shared.finished_ticks.fetch_add((steps * TICKS_PER_STEP) as u64, Relaxed));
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

/// Runs foreign code that has no checkpoints on a thread of its own, which cancelling abandons.
pub(crate) fn abandonable<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    loop {
        match receiver.recv_timeout(OBSERVER_INTERVAL) {
            Ok(value) => return value,
            Err(mpsc::RecvTimeoutError::Timeout) => checkpoint(),
            Err(mpsc::RecvTimeoutError::Disconnected) => panic!("a worker thread panicked"),
        }
    }
}

/// The threads that help the calling one.
struct Helpers {
    process: u32,
    pool: Option<rayon::ThreadPool>,
    /// How many of them are waiting awake for the next pass.
    lingering: AtomicUsize,
}

impl Helpers {
    /// Keeps up to `count` helpers awake for a moment after their last task. A fit's passes follow
    /// each other closely, and waking a thread takes as long as a small pass.
    fn linger(&'static self, pool: &rayon::ThreadPool, count: usize) {
        while self
            .lingering
            .fetch_update(Relaxed, Relaxed, |awake| (awake < count).then_some(awake + 1))
            .is_ok()
        {
            pool.spawn(|| {
                let mut idle_since = Instant::now();
                while idle_since.elapsed() < LINGER {
                    match rayon::yield_now() {
                        Some(rayon::Yield::Executed) => idle_since = Instant::now(),
                        _ => std::thread::yield_now(),
                    }
                }
                self.lingering.fetch_sub(1, Relaxed);
            });
        }
    }
}

/// This process's helpers. A forked child has the parent's pool but not its threads, so it builds
/// its own. There is no lock here, because a child could inherit it locked.
fn helpers() -> &'static Helpers {
    static CURRENT: AtomicPtr<Helpers> = AtomicPtr::new(std::ptr::null_mut());
    loop {
        let seen = CURRENT.load(Acquire);
        // SAFETY: the pointer is null or came from `Box::into_raw`, and a stored one is never freed.
        match unsafe { seen.as_ref() } {
            Some(helpers) if helpers.process == std::process::id() => return helpers,
            _ => {}
        }
        let spare_cores = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        let builder = rayon::ThreadPoolBuilder::new().thread_name(|i| format!("eikg-{i}"));
        let pool = (spare_cores > 0).then(|| builder.num_threads(spare_cores).build().ok()).flatten();
        let fresh = Box::into_raw(Box::new(Helpers {
            process: std::process::id(),
            pool,
            lingering: AtomicUsize::new(0),
        }));
        if CURRENT.compare_exchange(seen, fresh, AcqRel, Acquire).is_err() {
            // SAFETY: `fresh` came from `Box::into_raw` just above, and was never shared.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

/// The number of threads to use for `work` multiply-adds.
pub(crate) fn threads_for(work: usize) -> usize {
    if work < WORTH_A_THREAD || IN_PARALLEL.get() {
        return 1;
    }
    let from_environment = || std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok();
    match with_shared(|shared| shared.threads).flatten().or_else(from_environment).unwrap_or(usize::MAX) {
        0 | 1 => 1,
        allowed => allowed.min(
            1 + helpers()
                .pool
                .as_ref()
                .map_or(0, rayon::ThreadPool::current_num_threads)
                .min(work / WORTH_A_THREAD),
        ),
    }
}

/// Runs a closure when dropped, so on unwinding too.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Calls `task(0..count)`, on several threads if the whole `work` (in multiply-adds) repays them.
pub(crate) fn for_each(count: usize, work: usize, task: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take_tasks = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= count {
                break;
            }
            checkpoint();
            task(index);
        }
    };
    let wanted = if count > 1 { count.min(threads_for(work)) } else { 1 };
    let Some(helpers @ Helpers { pool: Some(pool), .. }) = (wanted > 1).then(helpers) else {
        return take_tasks();
    };
    let take_tasks_in_parallel = || {
        IN_PARALLEL.set(true);
        let _leave = Finally(|| IN_PARALLEL.set(false));
        take_tasks();
    };
    let shared = SHARED.with_borrow(Clone::clone);
    let helper_count = wanted - 1;
    let running = AtomicUsize::new(helper_count);
    pool.in_place_scope(|scope| {
        for _ in 0..helper_count {
            scope.spawn(|_| {
                SHARED.set(shared.clone());
                let _done = Finally(|| _ = running.fetch_sub(1, Release));
                take_tasks_in_parallel();
            });
        }
        helpers.linger(pool, helper_count);
        take_tasks_in_parallel();
        // Waiting here rather than in the scope saves a wake-up, and keeps the observer heard.
        let since = Instant::now();
        while running.load(Acquire) > 0 {
            checkpoint();
            if since.elapsed() < Duration::from_millis(2) {
                std::thread::yield_now();
            } else {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    });
}

/// `task(0..count)` in order. `work_each` is one task's cost in multiply-adds.
pub(crate) fn map<T: Send>(count: usize, work_each: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = count.saturating_mul(work_each);
    let batch = (WORTH_A_THREAD / 4 / work_each.max(1)).max(1);
    if count <= batch || count == 1 {
        return (0..count).map(task).collect();
    }
    let batches: Vec<Mutex<Vec<T>>> = (0..count.div_ceil(batch)).map(|_| Mutex::default()).collect();
    for_each(batches.len(), work, |index| {
        let values = (index * batch..count.min((index + 1) * batch)).map(&task).collect();
        *unpoisoned(batches[index].lock()) = values;
    });
    batches.into_iter().flat_map(|values| unpoisoned(values.into_inner())).collect()
}

/// As [`map`], over items that each task may change.
pub(crate) fn map_mut<I: Send, T: Send>(
    items: &mut [I],
    work_each: usize,
    task: impl Fn(&mut I) -> T + Sync,
) -> Vec<T> {
    let items: Vec<_> = items.iter_mut().map(Mutex::new).collect();
    map(items.len(), work_each, |i| task(*unpoisoned(items[i].lock())))
}

/// `get_or_init` with the work outside the lock, which a forked child could otherwise inherit held.
pub(crate) fn computed_once<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

/// Cancelling poisons locks on its way out; what they guard is then dropped unread.
pub(crate) fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Refuses a request whose working memory, of `values` float64 numbers, exceeds the machine's.
pub fn require_memory(values: f64, request: impl FnOnce() -> String) -> Result<()> {
    let bytes = 8.0 * values;
    if bytes < 2e8 {
        return Ok(());
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as f64;
    ensure!(
        bytes <= total,
        "This needs about {:.3e} GB of working memory, over this machine's limit of {:.1} GB: {}",
        bytes / 1e9,
        total / 1e9,
        request()
    );
    Ok(())
}
