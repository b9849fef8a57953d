//! Work on several threads, in a pool that survives `fork`.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::context::{Finally, checkpoint, joiner, unpoisoned, with_shared};
use super::invitation::with_helpers;

/// Work, in rough multiply-adds, below which waking a thread costs more than it saves.
const WORTH_A_THREAD: usize = 1_500_000;
/// The same for a thread that is still awake from the last pass.
const WORTH_AN_AWAKE_THREAD: usize = 500_000;
/// How long an idle helper stays awake, which covers the usual gap between two passes.
const LINGER: Duration = Duration::from_micros(150);
/// Small tasks are handed out in batches of this much work, so that each thread gets several.
const WORK_PER_BATCH: usize = WORTH_A_THREAD / 4;

/// How many helpers are waiting awake for the next pass.
static LINGERING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IN_PARALLEL: Cell<bool> = const { Cell::new(false) };
}

/// The threads that help the calling one.
struct Helpers {
    process: u32,
    pool: Option<rayon::ThreadPool>,
}

/// Keeps up to `count` helpers awake for a moment after their last task. A fit's passes follow each
/// other closely, and waking a thread takes as long as a small pass.
fn linger(pool: &rayon::ThreadPool, count: usize) {
    while LINGERING.fetch_update(Relaxed, Relaxed, |awake| (awake < count).then_some(awake + 1)).is_ok() {
        pool.spawn(|| {
            let mut idle_since = Instant::now();
            while idle_since.elapsed() < LINGER {
                match rayon::yield_now() {
                    Some(rayon::Yield::Executed) => idle_since = Instant::now(),
                    _ => std::thread::yield_now(),
                }
            }
            LINGERING.fetch_sub(1, Relaxed);
        });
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
        let fresh = Box::into_raw(Box::new(Helpers { process: std::process::id(), pool }));
        if CURRENT.compare_exchange(seen, fresh, AcqRel, Acquire).is_err() {
            // SAFETY: `fresh` came from `Box::into_raw` just above, and was never shared.
            drop(unsafe { Box::from_raw(fresh) });
        } else if !seen.is_null() {
            // The helpers counted before the fork do not exist in this process.
            LINGERING.store(0, Relaxed);
        }
    }
}

/// The number of threads to use for `work` multiply-adds.
pub(crate) fn threads_for(work: usize) -> usize {
    let worth = if LINGERING.load(Relaxed) > 0 { WORTH_AN_AWAKE_THREAD } else { WORTH_A_THREAD };
    if work < worth || IN_PARALLEL.get() {
        return 1;
    }
    let from_environment = || std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok();
    match with_shared(|shared| shared.threads).flatten().or_else(from_environment).unwrap_or(usize::MAX) {
        0 | 1 => 1,
        allowed => {
            let spare = helpers().pool.as_ref().map_or(0, rayon::ThreadPool::current_num_threads);
            allowed.min(1 + spare.min(work / worth))
        }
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
    let Some(Helpers { pool: Some(pool), .. }) = (wanted > 1).then(helpers) else {
        return take_tasks();
    };
    let take_tasks_in_parallel = || {
        IN_PARALLEL.set(true);
        let _leave = Finally(|| IN_PARALLEL.set(false));
        take_tasks();
    };
    let join = joiner();
    let help = || {
        join();
        take_tasks_in_parallel();
    };
    with_helpers(pool, wanted - 1, &help, || {
        linger(pool, wanted - 1);
        take_tasks_in_parallel();
    });
}

/// `task(0..count)` in order. `work_each` is one task's cost in multiply-adds.
pub(crate) fn map<T: Send>(count: usize, work_each: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = count.saturating_mul(work_each);
    let batch = (WORK_PER_BATCH / work_each.max(1)).max(1);
    if count <= batch {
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
