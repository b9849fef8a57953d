//! A fit is a few passes over the rows. A pass turns chunks of rows into summaries that merge, and
//! a driver brings the rows to it. Algorithms see only this interface.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::runtime;
use crate::engine::rows::{BLOCK_ROWS, Chunk, Folds, Rows};
use crate::engine::runtime::unpoisoned;
use crate::errors::{FoldError, Result, ensure};

/// The same computation for each of several jobs (folds, candidates), over all rows.
pub trait Pass: Sync {
    /// What one job learns from some rows.
    type Summary: Serialize + DeserializeOwned + Send + Sync;

    /// The number of jobs.
    fn jobs(&self) -> usize;

    /// The cost of one row for all jobs, in multiply-adds.
    fn row_cost(&self) -> usize;

    /// The fewest rows that repay the fixed cost of a summary.
    fn least_rows(&self) -> usize {
        0
    }

    /// Up to this many rows are quicker as one chunk, whose work the threads share.
    fn undivided_rows(&self) -> usize {
        0
    }

    /// Whether to start at the last rows, which the pass before has left in cache. Only for a pass
    /// whose summaries merge in either order.
    const BACKWARDS: bool = false;

    /// The jobs that share the loading of a block, and whose sums stay in cache together.
    const JOBS_PER_TASK: usize = 60;

    /// One summary for each of `jobs`, or `None` where the chunk has no row for it.
    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Self::Summary>>>;

    /// The summary of some rows and the rows after them, or with `BACKWARDS` those before them.
    fn merge(&self, earlier: Self::Summary, later: Self::Summary) -> Self::Summary;
}

impl<P: Pass> Pass for &P {
    type Summary = P::Summary;
    const BACKWARDS: bool = P::BACKWARDS;
    const JOBS_PER_TASK: usize = P::JOBS_PER_TASK;

    fn jobs(&self) -> usize {
        P::jobs(self)
    }

    fn row_cost(&self) -> usize {
        P::row_cost(self)
    }

    fn least_rows(&self) -> usize {
        P::least_rows(self)
    }

    fn undivided_rows(&self) -> usize {
        P::undivided_rows(self)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Summaries<P>> {
        P::run(self, jobs, chunk)
    }

    fn merge(&self, earlier: P::Summary, later: P::Summary) -> P::Summary {
        P::merge(self, earlier, later)
    }
}

/// A pass that can be sent to wherever the rows are. The list of passes in `remote` implements it.
pub trait Portable: Pass {
    /// Its kind and its fields, as a message.
    fn to_bytes(&self) -> Vec<u8>;
}

/// One summary per job; `None` where a job saw no row of positive weight.
pub type Summaries<P> = Vec<Option<<P as Pass>::Summary>>;

/// A source of rows that can run passes.
pub trait Driver {
    /// The number of feature columns.
    fn width(&self) -> usize;

    /// The number of target columns.
    fn targets(&self) -> usize;

    /// The rows themselves, where they are in memory.
    fn in_memory(&self) -> Option<&Rows<'_>>;

    /// Runs one pass over all rows.
    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> Result<Summaries<P>>;
}

/// Tasks wanted per pass. It is fixed, so that chunk boundaries never depend on the thread count.
const TASKS: usize = 16;
/// The longest that a thread waits for a stalled one before it goes on regardless.
const LONGEST_WAIT: Duration = Duration::from_millis(10);
/// A thread waits once this many summaries per thread are queued for merging, which bounds their memory.
const BACKLOG_PER_THREAD: usize = 2;
/// Every job pays to factorise and merge each chunk, so a chunk has this many rows for each.
const CHUNK_ROWS_PER_JOB: usize = 1024;
/// A shorter chunk would not repay the cost of a task.
const LEAST_CHUNK_ROWS: usize = 2048;
/// A longer chunk would leave the cache before a second reading. Only [`Pass::least_rows`] overrides this.
const MOST_CHUNK_ROWS: usize = 16384;
/// Reading one value from memory costs about this many multiply-adds.
pub(super) const READ_COST: usize = 8;

pub(crate) fn merge_all<P: Pass>(pass: &P, earlier: Summaries<P>, later: Summaries<P>) -> Summaries<P> {
    let merge = |pair| match pair {
        (Some(earlier), Some(later)) => Some(pass.merge(earlier, later)),
        (earlier, later) => earlier.or(later),
    };
    earlier.into_iter().zip(later).map(merge).collect()
}

/// Merges the chunks' summaries in a fixed order, in whatever order they arrive.
struct InOrder<P: Pass> {
    next: usize,
    early: BTreeMap<usize, Result<Summaries<P>>>,
    total: Result<Option<Summaries<P>>>,
}

impl<P: Pass> InOrder<P> {
    fn add(&mut self, pass: &P, chunk: usize, summaries: Result<Summaries<P>>) {
        self.early.insert(chunk, summaries);
        while let Some(later) = self.early.remove(&self.next) {
            self.next += 1;
            self.total = std::mem::replace(&mut self.total, Ok(None)).and_then(|earlier| match earlier {
                Some(earlier) => Ok(Some(merge_all(pass, earlier, later?))),
                None => later.map(Some),
            });
        }
    }
}

fn chunk_rows<P: Pass>(pass: &P, rows: usize) -> usize {
    let for_balance =
        (rows / TASKS).max(CHUNK_ROWS_PER_JOB * pass.jobs()).clamp(LEAST_CHUNK_ROWS, MOST_CHUNK_ROWS);
    let longest = for_balance.max(pass.least_rows().min(rows.div_ceil(2))).max(pass.undivided_rows());
    // An even number of equal chunks suits the commonest core counts.
    let count = if rows > longest { rows.div_ceil(longest).next_multiple_of(2) } else { 1 };
    rows.div_ceil(count).next_multiple_of(BLOCK_ROWS).max(BLOCK_ROWS)
}

impl Driver for Rows<'_> {
    fn width(&self) -> usize {
        self.x.width()
    }

    fn targets(&self) -> usize {
        self.y.width()
    }

    fn in_memory(&self) -> Option<&Rows<'_>> {
        Some(self)
    }

    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> Result<Summaries<P>> {
        self.run_here(folds, pass)
    }
}

impl Rows<'_> {
    /// Runs a pass on this process's threads.
    pub(crate) fn run_here<P: Pass>(&self, folds: &Folds, pass: &P) -> Result<Summaries<P>> {
        self.run_and_visit(folds, pass, &|_| ())
    }

    /// The same, and calls `visit` once with each chunk's rows, while they are still in cache.
    pub(crate) fn run_and_visit<P: Pass>(
        &self,
        folds: &Folds,
        pass: &P,
        visit: &(dyn Fn(Range<usize>) + Sync),
    ) -> Result<Summaries<P>> {
        let (rows, jobs) = (self.count(), pass.jobs());
        let covered = folds.rows().unwrap_or(usize::MAX);
        ensure!(
            self.offset + rows <= covered,
            FoldError::OtherRowCount { covered, rows: self.offset + rows }
        );
        let length = chunk_rows(pass, rows);
        let (chunks, work) = (
            rows.div_ceil(length).max(1),
            rows.saturating_mul(pass.row_cost() + READ_COST * (self.width() + 2)),
        );
        let threads = runtime::threads_for(work);
        // Where chunks are too few for the threads, jobs are shared out. No job's result depends on that.
        let groups = jobs.div_ceil(P::JOBS_PER_TASK).max((threads / chunks).min(jobs / 2));
        let (group_size, tasks) = (jobs.div_ceil(groups.max(1)), groups * chunks);
        let start = || InOrder::<P> { next: 0, early: BTreeMap::new(), total: Ok(None) };
        let totals: Vec<_> = (0..groups).map(|_| Mutex::new(start())).collect();
        let steps_per_task = runtime::steps_per_pass() / tasks as f64;
        let first_failure = AtomicUsize::new(usize::MAX);

        runtime::for_each(tasks, work, |task| {
            if task > first_failure.load(Relaxed) {
                return;
            }
            let (index, group) = (task / groups, task % groups);
            // A thread that runs far ahead of a stalled one would pile up summaries.
            let (since, backlog) = (Instant::now(), || unpoisoned(totals[group].lock()).early.len());
            let allowed = BACKLOG_PER_THREAD * threads;
            while index > allowed && backlog() > allowed && since.elapsed() < LONGEST_WAIT {
                std::thread::yield_now();
            }
            let start = length * if P::BACKWARDS { chunks - 1 - index } else { index };
            let chunk = Chunk::new(self, folds, start..rows.min(start + length));
            let own_jobs = jobs.min(group * group_size)..jobs.min((group + 1) * group_size);
            let summaries = pass.run(own_jobs, &chunk);
            if summaries.is_err() {
                first_failure.fetch_min(task, Relaxed);
            } else if group == 0 {
                visit(chunk.range.clone());
            }
            unpoisoned(totals[group].lock()).add(pass, index, summaries);
            runtime::advance(steps_per_task);
        });

        let mut summaries = Vec::with_capacity(jobs);
        for total in totals {
            summaries.extend(unpoisoned(total.into_inner()).total?.into_iter().flatten());
        }
        Ok(summaries)
    }
}
