//! The first pass of every fit, and the summaries of folds that follow from it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Route, Summary, summarise};
use crate::error::{Error, Result, ensure};
use crate::pass::{Driver, Pass};
use crate::rows::{BLOCK_ROWS, Cells, Chunk, Folds, Rows};
use crate::runtime;

/// Total weights for which no weighted square leaves float64's range.
const USABLE_WEIGHTS: Range<f64> = 1e-200..1e200;
/// About this many blocks of the table are held at once, over a few threads.
const BLOCKS_IN_USE: usize = 8;

/// Summarises the table's own columns and its targets, in each of `cells` cells.
#[derive(Serialize, Deserialize)]
pub struct ColumnPass {
    cells: usize,
    width: usize,
    /// The number of cells that hold a typical row.
    readers: usize,
}

impl Pass for ColumnPass {
    type Summary = Summary;

    fn jobs(&self) -> usize {
        self.cells
    }

    fn row_cost(&self) -> usize {
        self.readers * ((self.width + 8).pow(2) / 2)
    }

    fn least_rows(&self) -> usize {
        // Factorising and merging cost as much as a few times `width` rows, for every cell.
        64 * self.width * (self.cells / self.readers).min(2)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let cells: Vec<_> = jobs.map(Cells::Only).collect();
        summarise(chunk, &cells, Route::Fastest, |_, batch, add| add(batch.x.columns(None)))
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}

/// One summary per cell, after checking that `copies` of them per cell fit in memory.
fn summarise_cells(driver: &impl Driver, folds: &Folds, copies: usize) -> Result<Vec<Option<Summary>>> {
    let (width, cells) = (driver.width(), folds.cell_count());
    let rows = driver.in_memory().map(Rows::count);
    ensure!(rows != Some(0) && width > 0, "X must be non-empty with at least 1 sample and 1 feature.");
    if let Some((rows, covered)) = rows.zip(folds.rows()) {
        ensure!(rows == covered, "The folds were made for {covered} rows, but there are {rows}.");
    }
    let columns = width + driver.targets() + 1;
    let factor = columns as f64 * rows.unwrap_or(columns).min(columns) as f64;
    let blocks = (BLOCKS_IN_USE * rows.unwrap_or(BLOCK_ROWS).min(BLOCK_ROWS) * columns) as f64;
    runtime::require_memory(factor * (8 + copies * cells) as f64 + blocks, || {
        format!("{width} features in {cells} fold(s) are too many. Use fewer features or folds.")
    })?;
    let readers = if folds.is_partition() { 1 } else { 1 + folds.count() };
    driver.run(folds, &ColumnPass { cells, width, readers })
}

fn require_one_target(driver: &impl Driver) -> Result<()> {
    ensure!(
        driver.targets() == 1,
        "y must have exactly one column, got {}. Fit one model for each.",
        driver.targets()
    );
    Ok(())
}

pub fn no_weight() -> Error {
    Error::Invalid(
        "Every sample_weight is zero, or there are no rows. Give some row a positive weight.".into(),
    )
}

fn check_total(summary: Option<Summary>) -> Result<Summary> {
    let summary = summary.ok_or_else(no_weight)?;
    ensure!(
        USABLE_WEIGHTS.contains(&summary.weight),
        "sample_weight sums to {:e}, outside the limits of 1e-200 to 1e200. Rescale the weights.",
        summary.weight
    );
    Ok(summary)
}

/// The summary of all rows, which have one target.
pub fn summarise_all(driver: &impl Driver) -> Result<Summary> {
    require_one_target(driver)?;
    summarise_with_targets(driver)
}

/// The summary of all rows, whose last columns are any number of targets.
pub fn summarise_with_targets(driver: &impl Driver) -> Result<Summary> {
    check_total(summarise_cells(driver, &Folds::WHOLE, 1)?.pop().flatten())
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
        Self::from_cells(summarise_cells(driver, folds, 5)?, folds)
    }

    /// From one summary per cell of `folds`.
    pub fn from_cells(mut cells: Vec<Option<Summary>>, folds: &Folds) -> Result<Self> {
        if cells.iter().all(Option::is_none) {
            return Err(no_weight());
        }
        let mut take = |cell: usize, split: usize, side: &str| {
            cells[cell].take().ok_or_else(|| Folds::weightless(split, side))
        };
        let splits = 0..folds.count();
        let test =
            splits.clone().map(|split| take(folds.test(split), split, "test")).collect::<Result<Vec<_>>>()?;
        let (train, all) = if folds.is_partition() {
            if test.len() < 2 {
                return Err(Folds::weightless(0, "training"));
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

/// For each cell the merge of all the others, and the merge of all. A fold is never "the total less
/// the cell", so nothing in it depends on the rows that it is tested on.
fn all_but_each(cells: &[Summary]) -> (Vec<Summary>, Summary) {
    let merge_cost = 2 * cells[0].factor.height() * cells[0].frames.len().pow(2);
    let running = |from_end: usize| {
        let mut totals: Vec<Summary> = Vec::with_capacity(cells.len());
        for i in 0..cells.len() - from_end {
            runtime::checkpoint();
            let cell = cells[if from_end == 1 { cells.len() - 1 - i } else { i }].clone();
            totals.push(match totals.last() {
                Some(total) => total.clone().merge(cell),
                None => cell,
            });
        }
        totals
    };
    let totals = runtime::map(2, cells.len() * merge_cost, running);
    let (leading, trailing, last) = (&totals[0], &totals[1], cells.len() - 1);
    let others = runtime::map(cells.len(), merge_cost, |i| match i {
        0 => trailing[last - 1].clone(),
        i if i == last => leading[last - 1].clone(),
        i => leading[i - 1].clone().merge(trailing[last - 1 - i].clone()),
    });
    (others, leading[last].clone())
}
