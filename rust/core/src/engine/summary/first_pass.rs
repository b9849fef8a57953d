//! The first pass of every fit, and the summaries of folds that follow from it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::gather::{Route, summarise};
use super::merge::Summary;
use crate::engine::linalg::is_wide;
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{BLOCK_ROWS, Chunk, Folds, RowSets, Rows};
use crate::engine::runtime;
use crate::errors::{DataError, Error, FoldError, MemoryRequest, Result, ensure};

/// Total weights for which no weighted square leaves float64's range.
const USABLE_WEIGHTS: Range<f64> = 1e-200..1e200;
/// About this many blocks of the table are held at once, over a few threads.
const BLOCKS_IN_USE: usize = 8;
/// Factorising and merging cost as much as a few rows per column, which this many make negligible.
const LEAST_ROWS_PER_COLUMN: usize = 64;
/// Sharing one chunk of a wide table costs the threads less than a merge would, up to this many.
const UNDIVIDED_ROWS_PER_COLUMN: usize = 32;
/// Chunks grow with the number of sets that divide their rows, up to this factor.
const MOST_SETS_COUNTED: usize = 2;
/// About this many factors are being built or merged at once, beside those that are kept.
const WORKING_FACTORS: usize = 8;
/// A search holds each fold's test and training summaries, two running totals, and one being merged.
const COPIES_PER_FOLD: usize = 5;

/// Summarises the table's own columns and its targets, once for each set of rows.
#[derive(Serialize, Deserialize)]
pub struct ColumnPass {
    sets: usize,
    width: usize,
    /// The number of sets that hold a typical row.
    readers: usize,
}

impl Pass for ColumnPass {
    type Summary = Summary;

    fn jobs(&self) -> usize {
        self.sets
    }

    fn row_cost(&self) -> usize {
        // A rough count: half a square of cross-products, with the other work as eight more columns.
        self.readers * ((self.width + 8).pow(2) / 2)
    }

    fn least_rows(&self) -> usize {
        // Every set pays that cost, but longer chunks than this would be too few to share out.
        LEAST_ROWS_PER_COLUMN * self.width * (self.sets / self.readers).min(MOST_SETS_COUNTED)
    }

    fn undivided_rows(&self) -> usize {
        if is_wide(self.width) { UNDIVIDED_ROWS_PER_COLUMN * self.width } else { 0 }
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let sets: Vec<_> = jobs.map(RowSets::Only).collect();
        summarise(chunk, &sets, Route::Fastest, |_, piece, add| add(piece.x.columns(None)))
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}

/// One summary per set, after checking that `copies` of them per set fit in memory.
fn summarise_sets(driver: &impl Driver, folds: &Folds, copies: usize) -> Result<Vec<Option<Summary>>> {
    let (width, sets) = (driver.width(), folds.set_count());
    let rows = driver.in_memory().map(Rows::count);
    ensure!(rows != Some(0) && width > 0, DataError::Empty);
    if let Some((rows, covered)) = rows.zip(folds.rows()) {
        ensure!(rows == covered, FoldError::OtherRowCount { covered, rows });
    }
    let columns = width + driver.targets() + 1;
    let factor = columns as f64 * rows.unwrap_or(columns).min(columns) as f64;
    let blocks = (BLOCKS_IN_USE * rows.unwrap_or(BLOCK_ROWS).min(BLOCK_ROWS) * columns) as f64;
    runtime::require_memory(factor * (WORKING_FACTORS + copies * sets) as f64 + blocks, || {
        MemoryRequest::Summaries { width, folds: sets }
    })?;
    let readers = if folds.is_partition() { 1 } else { 1 + folds.count() };
    driver.run(folds, &ColumnPass { sets, width, readers })
}

pub fn require_one_target(driver: &impl Driver) -> Result<()> {
    ensure!(driver.targets() == 1, DataError::SeveralTargets { found: driver.targets() });
    Ok(())
}

/// Refuses a total weight for which a weighted square could leave float64's range.
pub fn check_weight_sum(total: f64) -> Result<()> {
    let Range { start: low, end: high } = USABLE_WEIGHTS;
    ensure!(USABLE_WEIGHTS.contains(&total), DataError::WeightSumOutOfRange { total, low, high });
    Ok(())
}

fn check_total(summary: Option<Summary>) -> Result<Summary> {
    let summary = summary.ok_or(DataError::NoWeight)?;
    check_weight_sum(summary.weight).map(|()| summary)
}

/// The summary of all rows, which have one target.
pub fn summarise_all(driver: &impl Driver) -> Result<Summary> {
    require_one_target(driver)?;
    summarise_with_targets(driver)
}

/// The summary of all rows, whose last columns are any number of targets.
pub fn summarise_with_targets(driver: &impl Driver) -> Result<Summary> {
    check_total(summarise_sets(driver, &Folds::WHOLE, 1)?.pop().flatten())
}

/// The summaries that a search starts from, out of one pass.
pub struct FoldSummaries {
    pub train: Vec<Summary>,
    pub test: Vec<Summary>,
    pub all: Summary,
}

impl FoldSummaries {
    pub fn new(driver: &impl Driver, folds: &Folds) -> Result<Self> {
        require_one_target(driver)?;
        Self::from_sets(summarise_sets(driver, folds, COPIES_PER_FOLD)?, folds)
    }

    /// From one summary per set of `folds`.
    pub fn from_sets(mut sets: Vec<Option<Summary>>, folds: &Folds) -> Result<Self> {
        if sets.iter().all(Option::is_none) {
            return Err(DataError::NoWeight.into());
        }
        let mut take = |set: usize, split: usize, side: &'static str| {
            sets[set].take().ok_or(Error::from(FoldError::Weightless { split, side }))
        };
        let splits = 0..folds.count();
        let test =
            splits.clone().map(|split| take(folds.test(split), split, "test")).collect::<Result<Vec<_>>>()?;
        let (train, all) = if folds.is_partition() {
            if test.len() < 2 {
                return Err(FoldError::Weightless { split: 0, side: "training" }.into());
            }
            all_but_each(&test)
        } else {
            let train =
                splits.map(|split| take(folds.test(split) - 1, split, "training")).collect::<Result<_>>()?;
            (train, take(0, 0, "training")?)
        };
        Ok(Self { train, test, all: check_total(Some(all))? })
    }

    /// The training summary of a split, or for `None` that of all rows.
    pub fn of(&self, split: Option<usize>) -> &Summary {
        split.map_or(&self.all, |split| &self.train[split])
    }
}

/// For each set the merge of all the others, and the merge of all. A training summary is never found
/// by subtracting from the total, so nothing in it depends on the rows that it is tested on.
fn all_but_each(sets: &[Summary]) -> (Vec<Summary>, Summary) {
    let merge_cost = 2 * sets[0].factor.height() * sets[0].stats.len().pow(2);
    let running = |from_end: usize| {
        let mut totals: Vec<Summary> = Vec::with_capacity(sets.len());
        for i in 0..sets.len() - from_end {
            runtime::checkpoint();
            let set = sets[if from_end == 1 { sets.len() - 1 - i } else { i }].clone();
            totals.push(match totals.last() {
                Some(total) => total.clone().merge(set),
                None => set,
            });
        }
        totals
    };
    let totals = runtime::map(2, sets.len() * merge_cost, running);
    let (leading, trailing, last) = (&totals[0], &totals[1], sets.len() - 1);
    let others = runtime::map(sets.len(), merge_cost, |i| match i {
        0 => trailing[last - 1].clone(),
        i if i == last => leading[last - 1].clone(),
        i => leading[i - 1].clone().merge(trailing[last - 1 - i].clone()),
    });
    (others, leading[last].clone())
}
