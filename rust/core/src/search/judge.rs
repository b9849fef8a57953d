//! From sums of errors to scores, and the rule that picks the winner.

use super::{ScorePass, Scores, Scoring, Search};
use crate::error::{Result, ensure};
use crate::linalg::EPS;
use crate::metrics::r2;
use crate::pass::Driver;
use crate::regressor::Fit;
use crate::summary::FoldSummaries;

/// The share of the target's spread by which two routes to one error can differ.
const ARITHMETIC_NOISE: f64 = 1e-13;

struct TestFold {
    weight: f64,
    deviation: f64,
    is_constant: bool,
}

/// Scores fits on the test folds. All its sizes are in the target's scaled units.
pub(crate) struct Judge<'a> {
    search: &'a Search<'a>,
    tests: Vec<TestFold>,
    scale: f64,
    deviation: f64,
    /// The error that rounding of the target, or a token ridge, leaves in an exact fit.
    floor: f64,
    /// The number of rows of positive weight.
    pub count: usize,
}

impl<'a> Judge<'a> {
    pub fn new(summaries: &FoldSummaries, search: &'a Search<'a>) -> Result<Self> {
        let (all, target) = (&summaries.all, summaries.all.target());
        let mut tests = Vec::with_capacity(summaries.test.len());
        for (fold, test) in summaries.test.iter().enumerate() {
            ensure!(
                search.scoring != Scoring::R2 || test.count >= 2 || test.weight >= 2.0,
                "scoring=\"r2\" needs at least 2 validation samples in every fold, but fold {fold} has 1. \
                 Lower cv, or use another scoring."
            );
            let deviation = test.deviations()[test.features()] * (target.scale / test.target().scale);
            tests.push(TestFold { weight: test.weight, deviation, is_constant: test.target().is_constant() });
        }
        let deviation = all.deviations()[all.features()];
        let shrinkage = (8.0 * search.settings.ridge / all.weight).min(1e-7);
        let floor = 4.0 * EPS * target.magnitude() * target.scale + shrinkage * deviation;
        Ok(Self { search, tests, scale: target.scale, deviation, floor, count: all.count })
    }

    fn loss(&self, sum: f64, test: &TestFold) -> f64 {
        let mean = sum / test.weight;
        match self.search.scoring {
            _ if !mean.is_finite() => f64::INFINITY,
            Scoring::NegMeanSquaredError | Scoring::NegMeanAbsoluteError => mean,
            Scoring::NegRootMeanSquaredError => mean.sqrt(),
            Scoring::R2 if test.is_constant || test.deviation == 0.0 => 1.0 - r2(mean, 0.0, true),
            Scoring::R2 => mean / test.deviation.powi(2),
        }
    }

    /// Whether the mean loss `loss` equals the lower `best` within rounding, for a latent that
    /// carries `noise`.
    pub fn ties(&self, loss: f64, best: f64, noise: f64) -> bool {
        let error = |loss: f64| match self.search.scoring {
            Scoring::NegMeanSquaredError => loss.sqrt(),
            Scoring::R2 => loss.sqrt() * self.deviation,
            _ => loss,
        };
        let (best, floor) = (error(best), self.floor + 4.0 * noise * self.deviation);
        loss.is_finite() && error(loss) <= best.hypot(floor) + ARITHMETIC_NOISE * (best + self.deviation)
    }

    /// Scores `fits`, in which each search has one fit per split, side by side.
    pub fn score(&self, driver: &impl Driver, fits: Vec<Fit>) -> Result<(Vec<Fit>, Vec<Scores>)> {
        let (folds, degrees, scoring) = (self.tests.len(), self.search.max_degree, self.search.scoring);
        let pass =
            ScorePass { fits, folds, scale: self.scale, absolute: scoring == Scoring::NegMeanAbsoluteError };
        let sums = driver.run(self.search.folds, &pass)?;
        let judge = |(sums, fits): (&[Option<Vec<f64>>], &[Fit])| {
            let mut losses = Vec::with_capacity(degrees * folds);
            for degree in 0..degrees {
                let sum = |sums: &Option<Vec<f64>>| sums.as_ref().map_or(f64::INFINITY, |sums| sums[degree]);
                losses.extend(sums.iter().zip(&self.tests).map(|(sums, test)| self.loss(sum(sums), test)));
            }
            let mut scores = Scores { scoring, unit: 1.0 / self.scale, folds, losses, selected_degree: None };
            let best = (1..=degrees).map(|degree| scores.mean_loss(degree)).fold(f64::INFINITY, f64::min);
            let noise = fits.iter().fold(0.0, |noise, fit| fit.stage.noise.max(noise));
            scores.selected_degree =
                (1..=degrees).find(|&degree| self.ties(scores.mean_loss(degree), best, noise));
            scores
        };
        let scores = sums.chunks(folds).zip(pass.fits.chunks(folds)).map(judge).collect();
        Ok((pass.fits, scores))
    }
}
