//! The pass that predicts each row by the fold that did not train on it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::residuals::{Sample, sampled_rows};
use super::{Residuals, Scores};
use crate::error::{Error, Result};
use crate::features::{Features, Inputs, Scratch};
use crate::pass::{Driver, Pass};
use crate::regressor::{Fit, Predictor};
use crate::rows::{Block, Chunk, Folds, Picks};
use crate::runtime;

/// One search's winner in every split.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "F: Features")]
pub(crate) struct HeldOutModel<F>(Vec<(F, Predictor)>);

impl<F: Features> HeldOutModel<F> {
    pub fn new(fits: &[Fit<F>], degree: usize) -> Result<Self> {
        fits.iter()
            .map(|fit| Ok((fit.features.clone(), fit.predictor(degree)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The winner of each search, given its scores and its fits, side by side with the others'.
    pub fn of_winners(fits: &[Fit<F>], scores: &[Scores]) -> Result<Vec<Self>> {
        let searches = fits.chunks(fits.len() / scores.len()).zip(scores);
        searches.map(|(fits, scores)| Self::new(fits, scores.require_winner()?)).collect()
    }

    /// Predicts a block of the rows in `cell`, which `split` tests.
    pub fn predict<'a>(
        &'a self,
        split: usize,
        x: &'a Block,
        cell: usize,
        scratch: &'a mut Scratch,
    ) -> Inputs<'a> {
        let (features, predictor) = &self.0[split];
        let mut inputs = features.build(x, cell, scratch);
        predictor.apply(&mut inputs);
        inputs
    }

    pub fn row_cost(&self) -> usize {
        self.0[0].0.row_cost() + self.0[0].1.row_cost()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Features")]
pub(crate) struct HeldOutPass<F> {
    models: Vec<HeldOutModel<F>>,
    /// The number of rows of positive weight, which sets the rate of sampling.
    count: usize,
    /// The number of all rows, where their values are to be kept.
    kept_rows: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HeldOut {
    /// One column per model, row-major; empty where values are not kept.
    values: Vec<f64>,
    samples: Vec<Sample>,
}

impl<F: Features> HeldOutPass<F> {
    /// Each model's residuals and, if `keep` is set and the rows are in memory, all their values.
    pub fn run_on(
        driver: &impl Driver,
        folds: &Folds,
        models: Vec<HeldOutModel<F>>,
        count: usize,
        keep: bool,
    ) -> Result<(Vec<Residuals>, Option<Vec<f64>>)> {
        let kept_rows = driver.in_memory().filter(|_| keep).map(|rows| rows.count());
        let held_out = driver.run(folds, &Self { models, count, kept_rows })?.pop().flatten();
        let HeldOut { values, samples } = held_out.ok_or_else(Error::rows_gone)?;
        let residuals = samples.into_iter().map(Residuals::from_sample).collect();
        Ok((residuals, kept_rows.map(|_| values)))
    }

    /// The chunk's values. A row tested several times has their mean, and one never tested has NaN.
    fn values(&self, chunk: &Chunk) -> Vec<f64> {
        let (width, folds, first) = (self.models.len(), chunk.folds, chunk.range.start);
        let mut values = vec![0.0; chunk.range.len() * width];
        let mut tests = vec![0u32; if folds.is_partition() { 0 } else { chunk.range.len() }];
        let (mut x, mut scratch) = (Block::default(), Scratch::default());
        for (cell, picks) in chunk.picks(|cell| folds.split_testing(cell).is_some()) {
            runtime::checkpoint();
            chunk.rows.x.load(picks, &mut x);
            for (j, model) in self.models.iter().enumerate() {
                let split = folds.split_testing(cell).unwrap_or_default();
                let predicted = &model.predict(split, &x, cell, &mut scratch).lanes.value[..picks.len()];
                match picks {
                    Picks::Run { start, len } if width == 1 => {
                        values[start - first..][..len].copy_from_slice(predicted)
                    }
                    Picks::Run { start, .. } if tests.is_empty() => {
                        let rows = values[(start - first) * width..].chunks_exact_mut(width);
                        rows.zip(predicted).for_each(|(row, value)| row[j] = *value);
                    }
                    _ => (0..picks.len())
                        .for_each(|i| values[(picks.row(i) - first) * width + j] += predicted[i]),
                }
            }
            if !tests.is_empty() {
                (0..picks.len()).for_each(|i| tests[picks.row(i) - first] += 1);
            }
        }
        for (row, tests) in values.chunks_exact_mut(width).zip(tests) {
            row.iter_mut().for_each(|sum| *sum /= f64::from(tests));
        }
        values
    }
}

impl<F: Features> Pass for HeldOutPass<F> {
    type Summary = HeldOut;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        self.models.iter().map(|model| model.row_cost() + 16).sum()
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<HeldOut>>> {
        let (values, rows) = (self.values(chunk), chunk.rows);
        let sampled = sampled_rows(self.count, rows.offset, chunk.range.clone());
        let sampled = sampled.map(|row| (row - chunk.range.start, rows.y.get(row, 0), rows.weight(row)));
        let sampled: Vec<_> = sampled.filter(|(_, _, weight)| *weight > 0.0).collect();
        let sample = |j: usize| {
            let error = |&(row, target, weight): &(usize, f64, f64)| {
                [target - values[row * self.models.len() + j], weight]
            };
            let mut sample: Sample = sampled.iter().map(error).collect();
            sample.retain(|[error, _]| error.is_finite());
            sample
        };
        let samples = (0..self.models.len()).map(sample).collect();
        Ok(vec![Some(HeldOut {
            values: if self.kept_rows.is_some() { values } else { Vec::new() },
            samples,
        })])
    }

    fn merge(&self, mut earlier: HeldOut, later: HeldOut) -> HeldOut {
        earlier.values.reserve_exact(self.kept_rows.unwrap_or(0) * self.models.len() - earlier.values.len());
        earlier.values.extend(later.values);
        earlier.samples.iter_mut().zip(later.samples).for_each(|(sample, more)| sample.extend(more));
        earlier
    }
}
