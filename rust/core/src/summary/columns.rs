//! The first pass of every fit, and the summaries of folds that follow from it.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Route, Summary, summarise};
use crate::error::{Error, Result, ensure};
use crate::features::{Features, Scratch};
use crate::pass::{Driver, Pass};
use crate::rows::{Cells, Chunk, Folds};
use crate::runtime;

/// Total weights for which no weighted square leaves float64's range.
const USABLE_WEIGHTS: Range<f64> = 1e-200..1e200;

/// Summarises some features of some cells, for each job.
#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Features")]
pub struct ColumnPass<F> {
    pub jobs: Vec<(F, Cells)>,
    /// The width of the table.
    pub width: usize,
    /// The number of jobs that read a typical row.
    pub readers: usize,
}

/// A job's summary, and the columns that underflowed while its features were built.
#[derive(Serialize, Deserialize)]
pub struct Gathered {
    pub summary: Summary,
    pub underflowed: BTreeSet<usize>,
}

impl<F: Features> Pass for ColumnPass<F> {
    type Summary = Gathered;

    fn jobs(&self) -> usize {
        self.jobs.len()
    }

    fn row_cost(&self) -> usize {
        self.readers * ((self.width + 8).pow(2) / 2 + self.jobs[0].0.row_cost())
    }

    fn least_rows(&self) -> usize {
        // Factorising and merging cost as much as a few times `width` rows, for every cell.
        64 * self.width * (self.jobs.len() / self.readers).min(2)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Gathered>>> {
        let jobs = &self.jobs[jobs];
        let cells: Vec<_> = jobs.iter().map(|job| job.1).collect();
        let mut scratch = Scratch { watch_underflow: true, ..Scratch::default() };
        let mut underflowed = vec![BTreeSet::new(); jobs.len()];
        let summaries = summarise(chunk, &cells, Route::Fastest, |job, batch, add| {
            add(jobs[job].0.build(&batch.x, batch.cell, &mut scratch).columns);
            underflowed[job].append(&mut scratch.underflowed);
        })?;
        let gather =
            |(summary, underflowed): (Option<_>, _)| Some(Gathered { summary: summary?, underflowed });
        Ok(summaries.into_iter().zip(underflowed).map(gather).collect())
    }

    fn merge(&self, mut earlier: Gathered, mut later: Gathered) -> Gathered {
        earlier.underflowed.append(&mut later.underflowed);
        Gathered { summary: earlier.summary.merge(later.summary), ..earlier }
    }
}

/// One summary per cell, after checking that `copies` of them per cell fit in memory.
fn summarise_cells<F: Features>(
    driver: &impl Driver,
    folds: &Folds,
    features: &F,
    copies: usize,
) -> Result<Vec<Option<Summary>>> {
    let (width, cells) = (driver.width(), folds.cell_count());
    let rows = driver.in_memory().map_or(usize::MAX, |rows| rows.count());
    ensure!(rows > 0 && width > 0, "X must be non-empty with at least 1 sample and 1 feature.");
    let factor = (width + 2) as f64 * rows.min(width + 2) as f64;
    runtime::require_memory(factor * (8 + copies * cells) as f64, || {
        format!("{width} features in {cells} fold(s) are too many. Use fewer features or folds.")
    })?;
    let jobs = (0..cells).map(|cell| (features.clone(), Cells::Only(cell))).collect();
    let readers = if folds.is_partition() { 1 } else { 1 + folds.count() };
    let gathered = driver.run(folds, &ColumnPass { jobs, width, readers })?;
    Ok(gathered.into_iter().map(|cell| Some(cell?.summary)).collect())
}

fn no_weight() -> Error {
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

/// The summary of all rows.
pub fn summarise_all<F: Features>(driver: &impl Driver, features: &F) -> Result<Summary> {
    check_total(summarise_cells(driver, &Folds::WHOLE, features, 1)?.pop().flatten())
}

/// For each job, the summary of its features over the training rows of its split.
pub fn summarise_splits<F: Features>(
    driver: &impl Driver,
    folds: &Folds,
    jobs: impl IntoIterator<Item = (F, Option<usize>)>,
) -> Result<Vec<Gathered>> {
    let jobs: Vec<_> = jobs.into_iter().map(|(features, split)| (features, folds.train(split))).collect();
    let pass = ColumnPass { readers: jobs.len(), width: driver.width() + 1, jobs };
    driver.run(folds, &pass)?.into_iter().map(|gathered| gathered.ok_or_else(no_weight)).collect()
}

/// The summaries that a search starts from, out of one pass.
pub struct FoldSummaries {
    pub train: Vec<Summary>,
    pub test: Vec<Summary>,
    pub all: Summary,
}

impl FoldSummaries {
    pub fn new<F: Features>(driver: &impl Driver, folds: &Folds, features: &F) -> Result<Self> {
        Self::from_cells(summarise_cells(driver, folds, features, 5)?, folds)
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
