//! The degree search of one regressor.

use super::held_out::{HeldOutModel, HeldOutPass};
use super::plan::{Search, SearchSettings};
use crate::engine::pass::Driver;
use crate::engine::predict::Predict;
use crate::engine::runtime;
use crate::engine::summary::FoldSummaries;
use crate::errors::Result;
use crate::models::regressor::{Features, Fit, Regressor};
use crate::validation::{FoldScorer, Residuals, Scores};

/// A regressor of the degree that cross-validation chose, with the evidence.
#[derive(Debug, Clone)]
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
    pub fn fit(driver: &impl Driver, settings: &SearchSettings) -> Result<(Self, Option<Vec<f64>>)> {
        let search = &Search::new(settings)?;
        runtime::plan(Self::PASSES);
        Self::fit_to(driver, search, true)
    }

    pub(crate) const PASSES: usize = 4;

    pub(crate) fn is_consistent(&self) -> bool {
        self.regressor.is_consistent()
            && self.residuals.is_consistent(self.regressor.width())
            && self.scores.selects(self.regressor.degree())
    }

    /// `keeps_columns` lets the intervals depend on the driver's columns.
    pub(crate) fn fit_to(
        driver: &impl Driver,
        search: &Search,
        keeps_columns: bool,
    ) -> Result<(Self, Option<Vec<f64>>)> {
        search.require_memory(search.folds.count() + 1, driver.width())?;
        let summaries = FoldSummaries::new(driver, search.folds)?;
        let scorer = search.scorer(&summaries)?;
        let splits = search.splits_then_all();
        let start =
            |i: usize| Fit::start(Features::All, splits[i], summaries.of(splits[i]), &search.settings);
        let mut fits = search.fit_all(driver, splits.len(), summaries.all.features(), start)?;
        let on_all_rows = fits.split_off(search.folds.count());
        let (fits, scores) = search.score(driver, &scorer, fits)?;
        let winners = vec![HeldOutModel::new(&fits, scores[0].require_winner()?)?];
        let (mut models, held_out) =
            Self::finish(driver, search, &scorer, winners, on_all_rows, scores, keeps_columns)?;
        Ok((models.remove(0), held_out))
    }

    /// Completes several searches in one pass, given each one's fold models, fit to all
    /// rows and scores. Their out-of-fold values come as the columns of a row-major matrix.
    pub(crate) fn finish(
        driver: &impl Driver,
        search: &Search,
        scorer: &FoldScorer,
        models: Vec<HeldOutModel>,
        on_all_rows: Vec<Fit>,
        scores: Vec<Scores>,
        keeps_columns: bool,
    ) -> Result<(Vec<Self>, Option<Vec<f64>>)> {
        let (residuals, values) =
            HeldOutPass::run_on(driver, search.folds, models, scorer.count, true, keeps_columns)?;
        let complete = |((fit, scores), residuals): ((Fit, Scores), _)| {
            Ok(Self { regressor: fit.finish(scores.require_winner()?, &search.settings)?, scores, residuals })
        };
        Ok((on_all_rows.into_iter().zip(scores).zip(residuals).map(complete).collect::<Result<_>>()?, values))
    }
}
