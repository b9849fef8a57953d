//! Choosing the degree by cross-validation, in four passes whatever the folds and degrees.

mod held_out;
mod judge;
mod residuals;
mod scores;
mod scoring;

use serde::{Deserialize, Serialize};

pub(crate) use held_out::{HeldOutModel, HeldOutPass, held_out_values};
pub(crate) use judge::Judge;
pub use residuals::Residuals;
pub use scores::{Scores, Scoring};
pub(crate) use scoring::ScorePass;

use crate::error::{Result, check_count};
use crate::features::Features;
use crate::pass::Driver;
use crate::regressor::{Fit, MAX_DEGREE, Regressor, Settings};
use crate::rows::Folds;
use crate::runtime;
use crate::summary::FoldSummaries;

/// What a search tries, and how it judges.
#[derive(Debug, Clone, Copy)]
pub struct Search<'a> {
    /// Degrees 1 to this are tried.
    pub max_degree: usize,
    /// The score whose mean over the folds is maximised.
    pub scoring: Scoring,
    /// The splits.
    pub folds: &'a Folds,
    /// The options of every regressor.
    pub settings: Settings,
}

impl Search<'_> {
    pub(crate) fn check(&self) -> Result<()> {
        check_count("max_degree", self.max_degree, MAX_DEGREE)?;
        self.settings.check()
    }

    /// Each split, then `None` for all rows.
    pub(crate) fn splits_then_all(&self) -> Vec<Option<usize>> {
        (0..self.folds.count()).map(Some).chain([None]).collect()
    }

    /// The float64 values that one fit of `width` features holds.
    pub(crate) fn memory_per_fit(&self, width: usize) -> usize {
        2 * width + 3 * (self.max_degree + 8).pow(2)
    }

    /// Refuses `fits` simultaneous fits of `width` features if they cannot fit in memory.
    pub(crate) fn require_memory(&self, fits: usize, width: usize) -> Result<()> {
        let each = self.memory_per_fit(width);
        runtime::require_memory(fits as f64 * each as f64, || {
            format!("{fits} fits at once are too many. Lower cv or max_degree.")
        })
    }

    /// Solves both stages of `count` fits for every degree, in one pass. `start` solves stage one.
    pub(crate) fn fit_all(
        &self,
        driver: &impl Driver,
        count: usize,
        width: usize,
        start: impl Fn(usize) -> Result<Fit> + Sync,
    ) -> Result<Vec<Fit>> {
        let fits = runtime::map(count, 20_000 + 10 * width.pow(2) * width.min(1000), start)
            .into_iter()
            .collect::<Result<_>>()?;
        Fit::add_curves(fits, driver, self.folds, 1..=self.max_degree, &self.settings)
    }
}

/// A regressor of the degree that cross-validation chose, with the evidence.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RegressorSearch {
    /// Fitted to all rows.
    pub regressor: Regressor,
    /// Every degree's score in every fold.
    pub scores: Scores,
    /// The distribution of the out-of-fold errors.
    pub residuals: Residuals,
}

impl RegressorSearch {
    /// Runs the search. Also returns each row's out-of-fold prediction (NaN for a row never
    /// tested), where the rows are in memory.
    pub fn fit(driver: &impl Driver, search: &Search) -> Result<(Self, Option<Vec<f64>>)> {
        search.check()?;
        runtime::plan(Self::PASSES);
        Self::fit_to(driver, search)
    }

    pub(crate) const PASSES: usize = 4;

    pub(crate) fn is_consistent(&self) -> bool {
        self.regressor.is_consistent()
            && self.scores.selects(self.regressor.degree())
            && self.residuals.is_valid()
    }

    pub(crate) fn fit_to(driver: &impl Driver, search: &Search) -> Result<(Self, Option<Vec<f64>>)> {
        search.require_memory(search.folds.count() + 1, driver.width())?;
        let summaries = FoldSummaries::new(driver, search.folds)?;
        let judge = Judge::new(&summaries, search)?;
        let splits = search.splits_then_all();
        let start =
            |i: usize| Fit::start(Features::All, splits[i], summaries.of(splits[i]), &search.settings);
        let mut fits = search.fit_all(driver, splits.len(), summaries.all.features(), start)?;
        let on_all_rows = fits.split_off(search.folds.count());
        let (fits, scores) = judge.score(driver, fits)?;
        let winners = vec![HeldOutModel::new(&fits, scores[0].require_winner()?)?];
        let (mut models, held_out) = Self::finish(driver, search, &judge, winners, on_all_rows, scores)?;
        Ok((models.remove(0), held_out))
    }

    /// Completes several searches in one pass, given each one's fold models, fit to all
    /// rows and scores. Their out-of-fold values come as the columns of a row-major matrix.
    pub(crate) fn finish(
        driver: &impl Driver,
        search: &Search,
        judge: &Judge,
        models: Vec<HeldOutModel>,
        on_all_rows: Vec<Fit>,
        scores: Vec<Scores>,
    ) -> Result<(Vec<Self>, Option<Vec<f64>>)> {
        let (residuals, values) = HeldOutPass::run_on(driver, search.folds, models, judge.count, true)?;
        let complete = |((fit, scores), residuals): ((Fit, Scores), _)| {
            Ok(Self { regressor: fit.finish(scores.require_winner()?, &search.settings)?, scores, residuals })
        };
        Ok((on_all_rows.into_iter().zip(scores).zip(residuals).map(complete).collect::<Result<_>>()?, values))
    }
}
