//! What a search tries, and how it fits its candidates.

use super::scoring::ScorePass;
use crate::engine::checked::{Checked, check_count};
use crate::engine::pass::Driver;
use crate::engine::rows::Folds;
use crate::engine::runtime;
use crate::engine::summary::FoldSummaries;
use crate::errors::{MemoryRequest, Result};
use crate::models::regressor::{Fit, MAX_DEGREE, Settings};
use crate::validation::{FoldScorer, Scores, Scoring};

/// What a search tries, and how it scores the results.
#[derive(Debug, Clone, Copy)]
pub struct SearchSettings<'a> {
    /// Degrees 1 to this are tried.
    pub max_degree: usize,
    /// The score whose mean over the folds is maximised.
    pub scoring: Scoring,
    /// The splits.
    pub folds: &'a Folds,
    /// The options of every regressor.
    pub settings: Settings,
}

/// The checked form of [`SearchSettings`], which the searches pass on to their parts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Search<'a> {
    pub max_degree: usize,
    pub scoring: Scoring,
    pub folds: &'a Folds,
    pub settings: Checked<Settings>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        &SearchSettings { max_degree, scoring, folds, settings }: &SearchSettings<'a>,
    ) -> Result<Self> {
        check_count("max_degree", max_degree, MAX_DEGREE)?;
        Ok(Self { max_degree, scoring, folds, settings: Checked::new(settings)? })
    }

    /// Scores `fits`, in which each search has one fit per split, side by side. It takes one pass.
    pub(crate) fn score(
        &self,
        driver: &impl Driver,
        scorer: &FoldScorer,
        fits: Vec<Fit>,
    ) -> Result<(Vec<Fit>, Vec<Scores>)> {
        let (folds, absolute) = (self.folds.count(), self.scoring == Scoring::NegMeanAbsoluteError);
        let pass = ScorePass { fits, folds, scale: scorer.scale, absolute };
        let sums = driver.run(self.folds, &pass)?;
        let score = |(sums, fits): (_, &[Fit])| {
            scorer.scores(
                sums,
                self.max_degree,
                fits.iter().fold(0.0, |noise, fit| fit.stage.noise.max(noise)),
            )
        };
        let scores = sums.chunks(folds).zip(pass.fits.chunks(folds)).map(score).collect();
        Ok((pass.fits, scores))
    }

    /// The scorer of this search on the rows that `summaries` describe.
    pub(crate) fn scorer(&self, summaries: &FoldSummaries) -> Result<FoldScorer> {
        FoldScorer::new(summaries, self.scoring, self.settings.ridge)
    }

    /// Each split, then `None` for all rows.
    pub(crate) fn splits_then_all(&self) -> Vec<Option<usize>> {
        (0..self.folds.count()).map(Some).chain([None]).collect()
    }

    /// The float64 values that one fit of `width` features holds.
    pub(crate) fn memory_per_fit(&self, width: usize) -> usize {
        // A rough count: a centre and a slope per column, and three small matrices for the curves.
        2 * width + 3 * (self.max_degree + 8).pow(2)
    }

    /// Refuses `fits` simultaneous fits of `width` features if they cannot fit in memory.
    pub(crate) fn require_memory(&self, fits: usize, width: usize) -> Result<()> {
        let each = self.memory_per_fit(width);
        runtime::require_memory(fits as f64 * each as f64, || MemoryRequest::Fits(fits))
    }

    /// Solves both stages of `count` fits for every degree, in one pass. `start` solves stage one.
    pub(crate) fn fit_all(
        &self,
        driver: &impl Driver,
        count: usize,
        width: usize,
        start: impl Fn(usize) -> Result<Fit> + Sync,
    ) -> Result<Vec<Fit>> {
        // A rough count of multiply-adds per fit: a fixed overhead, and a solve that is cubic in the
        // width.
        let fits = runtime::map(count, 20_000 + 10 * width.pow(2) * width.min(1000), start)
            .into_iter()
            .collect::<Result<_>>()?;
        Fit::add_curves(fits, driver, self.folds, 1..=self.max_degree, &self.settings)
    }
}
