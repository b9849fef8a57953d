//! The pass that scores every degree on its held-out rows, and the rule that picks the winner.

use std::ops::Range;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::{Scores, Scoring, Search};
use crate::error::{Result, ensure};
use crate::features::{Features, Inputs, Scratch};
use crate::linalg::EPS;
use crate::metrics::r2;
use crate::pass::{Driver, Pass};
use crate::regressor::{Curve, Fit};
use crate::rows::{Batch, Cells, Chunk};
use crate::simd::{group, in_groups, vectorised, vectors};
use crate::summary::FoldSummaries;

/// The share of the target's spread by which two routes to one error can differ.
const ARITHMETIC_NOISE: f64 = 1e-13;

/// Sums each degree's weighted errors over each fit's test rows.
#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Features")]
pub(crate) struct ScorePass<F> {
    fits: Vec<Fit<F>>,
    folds: usize,
    /// Errors are multiplied by this power of two before they are squared.
    scale: f64,
    absolute: bool,
}

impl<F> ScorePass<F> {
    #[inline(always)]
    fn error_sum<S: Simd>(&self, simd: S, curve: &Curve, inputs: &Inputs, batch: &Batch) -> f64 {
        let (latent, anchor) = (vectors(simd, inputs.lanes.latent), vectors(simd, inputs.lanes.anchor));
        let (targets, weights) = (vectors(simd, batch.y.column(0)), vectors(simd, batch.weights()));
        let mut sums = [simd.splat_f64s(0.0); 4];
        in_groups!(latent.len(), N, |at| {
            let anchor = if inputs.anchored { Some(group(anchor, at)) } else { None };
            let values = curve.evaluate::<S, N>(simd, group(latent, at), anchor).bounded;
            let (targets, weights): ([_; N], [_; N]) = (group(targets, at), group(weights, at));
            for i in 0..N {
                let error = simd.mul_f64s(simd.sub_f64s(values[i], targets[i]), simd.splat_f64s(self.scale));
                let loss = if self.absolute { simd.abs_f64s(error) } else { simd.mul_f64s(error, error) };
                sums[i] = simd.mul_add_e_f64s(loss, weights[i], sums[i]);
            }
        });
        simd.reduce_sum_f64s(simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3])))
    }
}

impl<F: Features> Pass for ScorePass<F> {
    type Summary = Vec<f64>;

    fn jobs(&self) -> usize {
        self.fits.len()
    }

    fn row_cost(&self) -> usize {
        let fit = &self.fits[0];
        let each = fit.features.row_cost()
            + 2 * fit.stage.latent.width()
            + fit.curves.len() * (fit.curves.len() + 24);
        self.fits.len() / self.folds * each
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Vec<f64>>>> {
        let fits = &self.fits[jobs.clone()];
        let cells: Vec<_> = jobs.map(|job| Cells::Only(chunk.folds.test(job % self.folds))).collect();
        let mut sums = vec![None; fits.len()];
        let mut scratch = Scratch::default();
        chunk.sweep(&cells, |job, batch| {
            let fit = &fits[job];
            let inputs = fit.features.build(&batch.x, batch.cell, &mut scratch);
            fit.stage.latent.project(inputs.columns, inputs.lanes.latent);
            let sums = sums[job].get_or_insert_with(|| vec![0.0; fit.curves.len()]);
            vectorised!(|simd| for (sum, curve) in sums.iter_mut().zip(&fit.curves) {
                *sum += match curve {
                    Some(curve) => self.error_sum(simd, curve, &inputs, batch),
                    None => f64::INFINITY,
                };
            });
        })?;
        Ok(sums)
    }

    fn merge(&self, mut earlier: Vec<f64>, later: Vec<f64>) -> Vec<f64> {
        earlier.iter_mut().zip(later).for_each(|(sum, more)| *sum += more);
        earlier
    }
}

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
    pub fn score<F: Features>(
        &self,
        driver: &impl Driver,
        fits: Vec<Fit<F>>,
    ) -> Result<(Vec<Fit<F>>, Vec<Scores>)> {
        let (folds, degrees, scoring) = (self.tests.len(), self.search.max_degree, self.search.scoring);
        let pass =
            ScorePass { fits, folds, scale: self.scale, absolute: scoring == Scoring::NegMeanAbsoluteError };
        let sums = driver.run(self.search.folds, &pass)?;
        let judge = |(sums, fits): (&[Option<Vec<f64>>], &[Fit<F>])| {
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
