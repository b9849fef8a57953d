//! The combinatorial network: a degree search on every subset of the features, and a second search
//! on the out-of-fold predictions of the best few.

use serde::{Deserialize, Serialize};

use super::contest::Contest;
use super::{Candidate, Combinations, second_level};
use crate::error::Result;
use crate::features::{Inputs, Scratch};
use crate::pass::Driver;
use crate::predict::{Forward, Predict};
use crate::regressor::Curve;
use crate::rows::{Columns, CopiedRows, Piece, Rows};
use crate::runtime;
use crate::search::{Judge, RegressorSearch, Scoring, Search};
use crate::summary::FoldSummaries;

/// The most values in a table that is copied for the candidates, and stays in cache while they read it.
const CACHED_VALUES: usize = 1_000_000;

/// The driver's rows, if they are in memory and fit in cache.
fn cached(driver: &impl Driver) -> Option<&Rows<'_>> {
    driver.in_memory().filter(|rows| rows.count() * driver.width() <= CACHED_VALUES)
}

/// A fitted combinatorial network.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stack {
    width: usize,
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
        search: &Search,
    ) -> Result<(Self, Option<StackHeldOut>)> {
        let search = &Search { scoring: Scoring::NegMeanSquaredError, ..*search };
        search.check()?;
        let (width, folds, top_k) = (driver.width(), search.folds.count(), combinations.top_k);
        let count = combinations.count(width, search)?;
        search.require_memory((top_k + 1).saturating_mul(folds + 1), combinations.max_size)?;
        let per_row = top_k as f64 * driver.in_memory().map_or(0, Rows::count) as f64;
        runtime::require_memory(
            count as f64 * (folds + combinations.max_size + 24) as f64 + per_row,
            || {
                format!(
                    "{count} candidates with top_k={top_k} are too many. Lower max_combination_size or top_k."
                )
            },
        )?;
        runtime::plan(3 + RegressorSearch::PASSES);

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
        let (width, top_k, judge) = (driver.width(), combinations.top_k, Judge::new(table, search)?);
        let cached = cached(driver);
        let contest = Contest { table, judge: &judge, search, widest: combinations.max_size, cached };
        let (ranking, leaders) = contest.rank(driver, combinations.of(width), count, top_k)?;
        let (scores, models): (Vec<_>, Vec<_>) = leaders.into_iter().unzip();

        let kept: Vec<_> =
            ranking[..scores.len()].iter().map(|candidate| candidate.combination.clone()).collect();
        let on_all_rows = contest.fit(driver, &kept, &[None])?;
        let (selected, first_level) =
            RegressorSearch::finish(driver, search, &judge, models.clone(), on_all_rows, scores)?;
        let (second_level, values) = match driver.in_memory().zip(first_level.as_ref()) {
            Some((rows, stored)) => second_level::on_stored(rows, stored, search)?,
            None => (second_level::on_rebuilt(driver, &models, search)?, None),
        };
        let held_out = first_level
            .zip(values)
            .map(|(first_level, second_level)| StackHeldOut { first_level, second_level });
        Ok((Self { width, ranking, selected, second_level }, held_out))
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
            && self.second_level.regressor.width() == self.selected.len()
            && self.selected.len() <= self.ranking.len()
            && self.selected.iter().zip(&self.ranking).all(fits)
            && self.ranking.iter().all(|candidate| candidate.combination.iter().all(|&j| j < self.width))
            // Every feature is in some candidate, so a file cannot claim a width that it does not hold.
            && self.width <= self.ranking.iter().map(|candidate| candidate.combination.len()).sum()
    }
}

impl Forward for Stack {
    fn features(&self) -> usize {
        self.width
    }

    fn row_cost(&self) -> usize {
        self.width
            + self
                .selected
                .iter()
                .chain([&self.second_level])
                .map(|search| search.regressor.row_cost())
                .sum::<usize>()
    }

    fn last_curve(&self) -> &Curve {
        self.second_level.regressor.last_curve()
    }

    fn predict_block(&self, x: &Piece, scratch: &mut Scratch) {
        if scratch.wanted.is_empty() {
            scratch.wanted.resize(self.width, false);
            let kept = self.ranking[..self.selected.len()].iter();
            kept.flat_map(|candidate| candidate.combination.iter()).for_each(|&j| scratch.wanted[j] = true);
        }
        scratch.kept.reshape(x.len(), self.width);
        let is_finite = x.columns(None).copy_wanted(&scratch.wanted, &mut scratch.kept);
        scratch.lanes.start(x.len());
        scratch.built.reshape(x.len(), self.selected.len());
        for (index, (search, candidate)) in self.selected.iter().zip(&self.ranking).enumerate() {
            let (predictor, columns) =
                (&search.regressor.predictor, Columns::of_block(&scratch.kept, Some(&candidate.combination)));
            let mut inputs = Inputs { columns, lanes: scratch.lanes.get(), anchored: false };
            predictor.apply(&mut inputs);
            if index == 0 {
                predictor.curve.set_anchor(&mut inputs.lanes);
            }
            scratch.built.column_mut(index).copy_from_slice(inputs.lanes.value);
        }
        let mut inputs =
            Inputs { columns: (&scratch.built).into(), lanes: scratch.lanes.get(), anchored: true };
        self.second_level.regressor.predictor.apply(&mut inputs);
        // A bad cell is an error even in a column that no kept candidate reads.
        if !is_finite {
            inputs.lanes.value.fill(f64::NAN);
        }
    }
}
