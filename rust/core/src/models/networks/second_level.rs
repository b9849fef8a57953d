//! The input of a combinatorial network's second level: the kept candidates' out-of-fold values.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::engine::pass::{Driver, Pass, Portable, Summaries};
use crate::engine::rows::{Chunk, Folds, Rows};
use crate::errors::{FoldError, Result, ensure};
use crate::models::search::{HeldOutModel, RegressorSearch, Search, held_out_values};

/// Another pass, run on the out-of-fold values of `models` in place of the table's columns. They are
/// rebuilt for each chunk, for rows of which nothing can be kept.
pub struct OnHeldOut<M, P> {
    pub models: M,
    pub pass: P,
}

impl<M: AsRef<[HeldOutModel]> + Sync, P: Pass> Pass for OnHeldOut<M, P> {
    type Summary = P::Summary;
    const BACKWARDS: bool = P::BACKWARDS;
    const JOBS_PER_TASK: usize = P::JOBS_PER_TASK;

    fn jobs(&self) -> usize {
        self.pass.jobs()
    }

    fn row_cost(&self) -> usize {
        self.pass.row_cost() + self.models.as_ref().iter().map(HeldOutModel::row_cost).sum::<usize>()
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<P::Summary>>> {
        let (models, count) = (self.models.as_ref(), chunk.range.len());
        let values = held_out_values(models, chunk);
        let x = ArrayView2::from_shape((count, models.len()), &values).expect("whole rows");
        let rows = Rows { x: x.into(), check_idle_rows: false, ..chunk.rows.slice(chunk.range.clone()) };
        self.pass.run(jobs, &Chunk::new(&rows, chunk.folds, 0..count))
    }

    fn merge(&self, earlier: P::Summary, later: P::Summary) -> P::Summary {
        self.pass.merge(earlier, later)
    }
}

/// The driver whose columns are the out-of-fold values of `models` on another driver's rows.
struct HeldOutColumns<'a, D> {
    driver: &'a D,
    models: &'a [HeldOutModel],
}

impl<D: Driver> Driver for HeldOutColumns<'_, D> {
    fn width(&self) -> usize {
        self.models.len()
    }

    fn targets(&self) -> usize {
        self.driver.targets()
    }

    fn in_memory(&self) -> Option<&Rows<'_>> {
        None
    }

    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> Result<Summaries<P>> {
        self.driver.run(folds, &OnHeldOut { models: self.models, pass })
    }
}

/// The search on out-of-fold values that are rebuilt in every pass.
pub fn on_rebuilt(driver: &impl Driver, models: &[HeldOutModel], search: &Search) -> Result<RegressorSearch> {
    ensure!(search.folds.is_partition(), FoldError::NotAPartition);
    Ok(RegressorSearch::fit_to(&HeldOutColumns { driver, models }, search, false)?.0)
}

/// The search on stored out-of-fold values. Rows that were never tested have none, and drop out.
pub fn on_stored(
    rows: &Rows,
    held_out: &[f64],
    search: &Search,
) -> Result<(RegressorSearch, Option<Vec<f64>>)> {
    let x =
        ArrayView2::from_shape((rows.count(), held_out.len() / rows.count()), held_out).expect("whole rows");
    let rows = Rows { x: x.into(), check_idle_rows: false, ..rows.clone() };
    if search.folds.is_partition() {
        return RegressorSearch::fit_to(&rows, search, false);
    }
    let weights: Vec<_> =
        (0..rows.count()).map(|row| if x[[row, 0]].is_nan() { 0.0 } else { rows.weight(row) }).collect();
    let folds = &search.folds.training_on_any(|row| weights[row] > 0.0);
    ensure!(folds.count() > 0, FoldError::NoSecondLevelRows);
    RegressorSearch::fit_to(&rows.weighted(&weights[..])?, &Search { folds, ..*search }, false)
}
