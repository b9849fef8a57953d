//! The pass that summarises the input of a cascade's next layer.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::layer::Prefix;
use crate::error::Result;
use crate::features::Scratch;
use crate::pass::{Driver, Pass};
use crate::rows::{Cells, Chunk, Folds};
use crate::runtime;
use crate::summary::{Route, Summary, no_weight, summarise};

/// For each job: the layers so far, and the rows that they were fitted to.
#[derive(Serialize, Deserialize)]
pub struct LayerPass {
    jobs: Vec<(Prefix, Cells)>,
    /// The width of the layer's input.
    width: usize,
}

/// A job's summary, and the columns that underflowed while its input was built.
#[derive(Serialize, Deserialize)]
pub struct Gathered {
    pub summary: Summary,
    pub underflowed: BTreeSet<usize>,
}

impl Pass for LayerPass {
    type Summary = Gathered;

    fn jobs(&self) -> usize {
        self.jobs.len()
    }

    fn row_cost(&self) -> usize {
        self.jobs.len() * ((self.width + 8).pow(2) / 2 + self.jobs[0].0.row_cost())
    }

    fn least_rows(&self) -> usize {
        // Factorising and merging cost as much as a few times `width` rows.
        64 * self.width
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Gathered>>> {
        let jobs = &self.jobs[jobs];
        let cells: Vec<_> = jobs.iter().map(|job| job.1).collect();
        let mut scratch = Scratch { watch_underflow: true, ..Scratch::default() };
        let mut underflowed = vec![BTreeSet::new(); jobs.len()];
        let summaries = summarise(chunk, &cells, Route::Fastest, |job, batch, add| {
            add(jobs[job].0.build(&batch.x, &mut scratch).columns);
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

/// For each job, the summary of its next layer's input over the training rows of its split.
pub fn summarise_splits(
    driver: &impl Driver,
    folds: &Folds,
    jobs: impl IntoIterator<Item = (Prefix, Option<usize>)>,
) -> Result<Vec<Gathered>> {
    let jobs: Vec<_> = jobs.into_iter().map(|(prefix, split)| (prefix, folds.train(split))).collect();
    let pass = LayerPass { width: driver.width() + 1, jobs };
    let columns = pass.width + 2;
    let factor = columns as f64 * driver.in_memory().map_or(columns, |rows| rows.count().min(columns)) as f64;
    runtime::require_memory(factor * (8 + 4 * pass.jobs()) as f64, || {
        format!(
            "{} features in {} fold(s) are too many. Use fewer features or folds.",
            driver.width(),
            pass.jobs()
        )
    })?;
    driver.run(folds, &pass)?.into_iter().map(|gathered| gathered.ok_or_else(no_weight)).collect()
}
