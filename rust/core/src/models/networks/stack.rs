//! The combinatorial network: a degree search on every subset of the features, and a second search
//! on the out-of-fold predictions of the best few.

use super::candidates::{Candidate, CandidateSearch};
use super::combinations::Combinations;
use super::second_level::{on_rebuilt, on_stored};
use super::stack_predictor::StackPredictor;
use crate::engine::pass::Driver;
use crate::engine::predict::{Notes, Output, Predict};
use crate::engine::rows::{CopiedRows, Rows, Table};
use crate::engine::runtime;
use crate::engine::summary::FoldSummaries;
use crate::errors::{MemoryRequest, Result};
use crate::models::search::{RegressorSearch, Search, SearchSettings};
use crate::validation::Scoring;

/// The most values in a table that is copied for the candidates, and stays in cache while they read it.
const CACHED_VALUES: usize = 1_000_000;
/// The size of a ranking entry in float64 values, beside its features and its folds' scores.
const VALUES_PER_CANDIDATE: usize = 24;
/// Before the second level, one pass summarises the table, one fits the candidates, and one scores them.
const CANDIDATE_PASSES: usize = 3;

/// The driver's rows, if they are in memory and fit in cache.
fn cached(driver: &impl Driver) -> Option<&Rows<'_>> {
    driver.in_memory().filter(|rows| rows.count() * driver.width() <= CACHED_VALUES)
}

/// A fitted combinatorial network.
#[derive(Debug, Clone)]
pub struct Stack {
    pub(crate) predictor: StackPredictor,
    /// Every candidate, best first.
    pub ranking: Vec<Candidate>,
    /// The searches of the first `top_k`, each on its own columns.
    pub selected: Vec<RegressorSearch>,
    /// The search on their predictions.
    pub second_level: RegressorSearch,
}

/// A combinatorial network's per-row values.
pub struct StackHeldOut {
    /// The kept candidates' out-of-fold predictions: rows by `top_k`, row-major.
    pub first_level: Vec<f64>,
    /// The second level's.
    pub second_level: Vec<f64>,
}

impl Stack {
    /// Runs the search, which always scores by squared error. Also returns the out-of-fold values,
    /// where the rows are in memory.
    pub fn fit(
        driver: &impl Driver,
        combinations: &Combinations,
        settings: &SearchSettings,
    ) -> Result<(Self, Option<StackHeldOut>)> {
        let search = &Search::new(&SearchSettings { scoring: Scoring::NegMeanSquaredError, ..*settings })?;
        let (width, folds, top_k) = (driver.width(), search.folds.count(), combinations.top_k);
        let count = combinations.count(width, search)?;
        search.require_memory((top_k + 1).saturating_mul(folds + 1), combinations.max_size)?;
        let per_row = top_k as f64 * driver.in_memory().map_or(0, Rows::count) as f64;
        runtime::require_memory(
            count as f64 * (folds + combinations.max_size + VALUES_PER_CANDIDATE) as f64 + per_row,
            || MemoryRequest::Candidates { count, top_k },
        )?;
        runtime::plan(CANDIDATE_PASSES + RegressorSearch::PASSES);

        let table = FoldSummaries::new(driver, search.folds)?;
        let Some(rows) = cached(driver) else {
            return Self::from_table(driver, &table, combinations, count, search);
        };
        let copy = CopiedRows::new(rows, search.folds);
        let search = &Search { folds: &copy.folds, ..*search };
        let (stack, held_out) = Self::from_table(&copy.rows(), &table, combinations, count, search)?;
        let restore = |values: StackHeldOut| StackHeldOut {
            first_level: copy.restore(values.first_level),
            second_level: copy.restore(values.second_level),
        };
        Ok((stack, held_out.map(restore)))
    }

    /// All that follows the first pass, which gave `table`.
    fn from_table(
        driver: &impl Driver,
        table: &FoldSummaries,
        combinations: &Combinations,
        count: usize,
        search: &Search,
    ) -> Result<(Self, Option<StackHeldOut>)> {
        let (width, top_k, scorer) = (driver.width(), combinations.top_k, search.scorer(table)?);
        let cached = cached(driver);
        let candidates =
            CandidateSearch { table, scorer: &scorer, search, widest: combinations.max_size, cached };
        let (ranking, leaders) = candidates.rank(driver, combinations.of(width), count, top_k)?;
        let (scores, models): (Vec<_>, Vec<_>) = leaders.into_iter().unzip();

        let kept: Vec<_> =
            ranking[..scores.len()].iter().map(|candidate| candidate.combination.clone()).collect();
        let on_all_rows = candidates.fit(driver, &kept, &[None])?;
        let (selected, first_level) =
            RegressorSearch::finish(driver, search, &scorer, models.clone(), on_all_rows, scores, false)?;
        let (second_level, values) = match driver.in_memory().zip(first_level.as_ref()) {
            Some((rows, stored)) => on_stored(rows, stored, search)?,
            None => (on_rebuilt(driver, &models, search)?, None),
        };
        let held_out = first_level
            .zip(values)
            .map(|(first_level, second_level)| StackHeldOut { first_level, second_level });
        let members =
            kept.into_iter().zip(selected.iter().map(|search| search.regressor.predictor.clone())).collect();
        let predictor =
            StackPredictor { width, members, second_level: second_level.regressor.predictor.clone() };
        Ok((Self { predictor, ranking, selected, second_level }, held_out))
    }

    /// A candidate's squared error in each fold, their mean, and their population standard deviation.
    pub fn errors(&self, candidate: &Candidate) -> (Vec<f64>, f64, f64) {
        let (unit, mean) = (self.selected[0].scores.unit, candidate.mean_loss());
        let spread = candidate.losses.iter().fold(0.0, |length, loss| (loss - mean).hypot(length));
        let deviation =
            if mean.is_finite() { spread / (candidate.losses.len() as f64).sqrt() } else { f64::INFINITY };
        (
            candidate.losses.iter().map(|loss| loss * unit * unit).collect(),
            mean * unit * unit,
            deviation * unit * unit,
        )
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let fits = |(search, candidate): (&RegressorSearch, &Candidate)| {
            search.is_consistent() && search.regressor.width() == candidate.combination.len()
        };
        self.second_level.is_consistent()
 && self.second_level.residuals.is_consistent(0)
            && self.second_level.regressor.width() == self.selected.len()
            && self.selected.len() <= self.ranking.len()
            && self.predictor.members.iter().zip(&self.ranking).all(|(member, candidate)| member.0 == candidate.combination)
            && self.selected.iter().zip(&self.ranking).all(fits)
            && self.ranking.iter().all(|candidate| candidate.combination.iter().all(|&j| j < self.predictor.width))
            // Every feature is in some candidate, so a file cannot claim a width that it does not hold.
            && self.predictor.width <= self.ranking.iter().map(|candidate| candidate.combination.len()).sum()
    }
}

impl Predict for Stack {
    fn width(&self) -> usize {
        self.predictor.width
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.predictor.predict_into(x, out)
    }
}
