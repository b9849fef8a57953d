//! The pass that summarises the input of a cascade's next layer.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{Chunk, Folds, RowSets};
use crate::engine::runtime;
use crate::engine::summary::{Route, Summary, summarise};
use crate::errors::{DataError, MemoryRequest, Result};
use crate::models::regressor::{Layers, Scratch};

/// Factorising and merging cost as much as a few rows per column, which this many make negligible.
const LEAST_ROWS_PER_COLUMN: usize = 64;
/// About this many factors are being built or merged at once, beside each job's own.
const WORKING_FACTORS: usize = 8;
/// About this many copies of a job's factor are held while its chunks merge and it is solved.
const FACTORS_PER_JOB: usize = 4;

/// For each job: the layers so far, and the rows that they were fitted to.
#[derive(Serialize, Deserialize)]
pub struct LayerPass {
    jobs: Vec<(Layers, RowSets)>,
    /// The width of the layer's input.
    width: usize,
}

/// A job's summary, and the columns that underflowed while its input was built.
#[derive(Serialize, Deserialize)]
pub struct LayerSummary {
    pub summary: Summary,
    pub underflowed: BTreeSet<usize>,
}

impl Pass for LayerPass {
    type Summary = LayerSummary;

    fn jobs(&self) -> usize {
        self.jobs.len()
    }

    fn row_cost(&self) -> usize {
        // A rough count: the earlier layers, and cross-products with the other work as eight more columns.
        self.jobs.len() * ((self.width + 8).pow(2) / 2 + self.jobs[0].0.row_cost())
    }

    fn least_rows(&self) -> usize {
        LEAST_ROWS_PER_COLUMN * self.width
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<LayerSummary>>> {
        let jobs = &self.jobs[jobs];
        let sets: Vec<_> = jobs.iter().map(|job| job.1).collect();
        let mut scratch = Scratch { watch_underflow: true, ..Scratch::default() };
        let mut underflowed = vec![BTreeSet::new(); jobs.len()];
        let summaries = summarise(chunk, &sets, Route::Fastest, |job, piece, add| {
            add(jobs[job].0.build(&piece.x, &mut scratch).columns);
            underflowed[job].append(&mut scratch.underflowed);
        })?;
        let gather =
            |(summary, underflowed): (Option<_>, _)| Some(LayerSummary { summary: summary?, underflowed });
        Ok(summaries.into_iter().zip(underflowed).map(gather).collect())
    }

    fn merge(&self, mut earlier: LayerSummary, mut later: LayerSummary) -> LayerSummary {
        earlier.underflowed.append(&mut later.underflowed);
        LayerSummary { summary: earlier.summary.merge(later.summary), ..earlier }
    }
}

/// For each job, the summary of its next layer's input over the training rows of its split.
pub fn summarise_splits(
    driver: &impl Driver,
    folds: &Folds,
    jobs: impl IntoIterator<Item = (Layers, Option<usize>)>,
) -> Result<Vec<LayerSummary>> {
    let jobs: Vec<_> = jobs.into_iter().map(|(earlier, split)| (earlier, folds.train(split))).collect();
    let pass = LayerPass { width: driver.width() + 1, jobs };
    let columns = pass.width + 2;
    let factor = columns as f64 * driver.in_memory().map_or(columns, |rows| rows.count().min(columns)) as f64;
    runtime::require_memory(factor * (WORKING_FACTORS + FACTORS_PER_JOB * pass.jobs()) as f64, || {
        MemoryRequest::Summaries { width: driver.width(), folds: pass.jobs() }
    })?;
    driver
        .run(folds, &pass)?
        .into_iter()
        .map(|summarised| summarised.ok_or(DataError::NoWeight.into()))
        .collect()
}
