//! From sums of errors to scores, and the rule that picks the winner.

use super::r2::r2;
use super::scores::{Scores, Scoring};
use crate::engine::linalg::EPS;
use crate::engine::summary::FoldSummaries;
use crate::errors::{FoldError, Result, ensure};

/// The share of the target's spread by which two routes to one error can differ.
const ARITHMETIC_NOISE: f64 = 1e-13;
/// A ridge moves an exact fit by up to this many times its strength over the rows' weight.
const RIDGE_SHRINKAGE: f64 = 8.0;
/// A ridge that moves it by a larger share of the target's spread is no token, and makes no tie.
const MOST_SHRINKAGE: f64 = 1e-7;

struct TestFold {
    weight: f64,
    deviation: f64,
    is_constant: bool,
}

/// Scores fits on the test folds. All its sizes are in the target's scaled units.
pub(crate) struct FoldScorer {
    scoring: Scoring,
    tests: Vec<TestFold>,
    /// Errors are multiplied by this power of two before they are summed.
    pub scale: f64,
    deviation: f64,
    /// The error that rounding of the target, or a token ridge, leaves in an exact fit.
    floor: f64,
    /// The number of rows of positive weight.
    pub count: usize,
}

impl FoldScorer {
    pub fn new(summaries: &FoldSummaries, scoring: Scoring, ridge: f64) -> Result<Self> {
        let (all, target) = (&summaries.all, summaries.all.target());
        let mut tests = Vec::with_capacity(summaries.test.len());
        for (fold, test) in summaries.test.iter().enumerate() {
            ensure!(
                scoring != Scoring::R2 || test.count >= 2 || test.weight >= 2.0,
                FoldError::TooFewRowsForR2 { fold }
            );
            let deviation = test.deviations()[test.features()] * (target.scale / test.target().scale);
            tests.push(TestFold { weight: test.weight, deviation, is_constant: test.target().is_constant() });
        }
        let deviation = all.deviations()[all.features()];
        let shrinkage = (RIDGE_SHRINKAGE * ridge / all.weight).min(MOST_SHRINKAGE);
        let floor = 4.0 * EPS * target.magnitude() * target.scale + shrinkage * deviation;
        Ok(Self { scoring, tests, scale: target.scale, deviation, floor, count: all.count })
    }

    fn loss(&self, sum: f64, test: &TestFold) -> f64 {
        let mean = sum / test.weight;
        match self.scoring {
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
        let error = |loss: f64| match self.scoring {
            Scoring::NegMeanSquaredError => loss.sqrt(),
            Scoring::R2 => loss.sqrt() * self.deviation,
            _ => loss,
        };
        let (best, floor) = (error(best), self.floor + 4.0 * noise * self.deviation);
        loss.is_finite() && error(loss) <= best.hypot(floor) + ARITHMETIC_NOISE * (best + self.deviation)
    }

    /// The table of scores and its winner, from each fold's sum of errors at each degree. A fold without
    /// sums has failed. `noise` is the rounding noise in the latent.
    pub fn scores(&self, sums: &[Option<Vec<f64>>], degrees: usize, noise: f64) -> Scores {
        let (folds, scoring) = (self.tests.len(), self.scoring);
        let mut losses = Vec::with_capacity(degrees * folds);
        for degree in 0..degrees {
            let sum = |sums: &Option<Vec<f64>>| sums.as_ref().map_or(f64::INFINITY, |sums| sums[degree]);
            losses.extend(sums.iter().zip(&self.tests).map(|(sums, test)| self.loss(sum(sums), test)));
        }
        let mut scores = Scores { scoring, unit: 1.0 / self.scale, folds, losses, selected_degree: None };
        let best = (1..=degrees).map(|degree| scores.mean_loss(degree)).fold(f64::INFINITY, f64::min);
        scores.selected_degree =
            (1..=degrees).find(|&degree| self.ties(scores.mean_loss(degree), best, noise));
        scores
    }
}
