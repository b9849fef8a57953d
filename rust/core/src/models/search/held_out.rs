//! The pass that predicts each row by the fold that did not train on it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::engine::pass::{Driver, Pass};
use crate::engine::predict::require_result_memory;
use crate::engine::rows::{BLOCK_ROWS, Block, Chunk, Folds, Picks, Piece, Table, sample_rows, scramble};
use crate::engine::runtime;
use crate::errors::{DataError, Result};
use crate::models::regressor::{Features, Fit, RegressorPredictor, Scratch, StageInput};
use crate::validation::{Residuals, SAMPLED_ROWS, SampledPart};

/// Roughly, the multiply-adds that storing a row's prediction and error costs.
const RECORDING_COST: usize = 16;
/// About this many of the table's values are kept for the noise to depend on. More would slow a search.
const KEPT_VALUES: usize = 16_384;
/// In a wider table those would be too few rows, so the noise depends on the prediction alone.
const MOST_KEPT_COLUMNS: usize = 128;

/// One search's winner in every split.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldOutModel(Vec<(Features, RegressorPredictor)>);

impl HeldOutModel {
    pub fn new(fits: &[Fit], degree: usize) -> Result<Self> {
        fits.iter()
            .map(|fit| Ok((fit.features.clone(), fit.predictor(degree)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Predicts a block of the rows that `split` tests.
    fn predict<'a>(&'a self, split: usize, x: &'a Piece, scratch: &'a mut Scratch) -> StageInput<'a> {
        let (features, predictor) = &self.0[split];
        let mut inputs = features.build(x, scratch);
        predictor.apply(&mut inputs);
        inputs
    }

    pub fn row_cost(&self) -> usize {
        self.0[0].0.row_cost() + self.0[0].1.row_cost()
    }
}

/// Each model's values for the chunk's rows, row-major. A row tested several times has their mean,
/// and one never tested has NaN.
pub(crate) fn held_out_values(models: &[HeldOutModel], chunk: &Chunk) -> Vec<f64> {
    let (width, folds, first) = (models.len(), chunk.folds, chunk.range.start);
    let mut values = vec![0.0; chunk.range.len() * width];
    let mut tests = vec![0u32; if folds.is_partition() { 0 } else { chunk.range.len() }];
    let (mut x, mut scratch) = (Piece::new(&chunk.rows.x), Scratch::default());
    for (set, picks) in chunk.picks(BLOCK_ROWS, |set| folds.split_testing(set).is_some()) {
        runtime::checkpoint();
        x.move_to(picks, width);
        for (j, model) in models.iter().enumerate() {
            let split = folds.split_testing(set).unwrap_or_default();
            let predicted = &model.predict(split, &x, &mut scratch).row_values.value[..picks.len()];
            // Only lists of rows can overlap.
            match picks {
                Picks::Run { start, len } if width == 1 => {
                    values[start - first..][..len].copy_from_slice(predicted)
                }
                Picks::Run { start, .. } => {
                    let rows = values[(start - first) * width..].chunks_exact_mut(width);
                    rows.zip(predicted).for_each(|(row, value)| row[j] = *value);
                }
                _ => {
                    (0..picks.len()).for_each(|i| values[(picks.row(i) - first) * width + j] += predicted[i])
                }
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

#[derive(Serialize, Deserialize)]
pub(crate) struct HeldOutPass {
    models: Vec<HeldOutModel>,
    /// The number of rows of positive weight, which sets the rate of sampling.
    count: usize,
    /// The number of all rows, where their values are to be kept.
    kept_rows: Option<usize>,
    /// Whether the noise may depend on the table's columns.
    keeps_columns: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HeldOut {
    /// One column per model, row-major; empty where values are not kept.
    values: Vec<f64>,
    sample: Vec<SampledPart>,
}

impl HeldOutPass {
    /// Each model's residuals and, if `keep` is set and the rows are in memory, all their values.
    pub fn run_on(
        driver: &impl Driver,
        folds: &Folds,
        models: Vec<HeldOutModel>,
        count: usize,
        keep: bool,
        keeps_columns: bool,
    ) -> Result<(Vec<Residuals>, Option<Vec<f64>>)> {
        let kept_rows = driver.in_memory().filter(|_| keep).map(|rows| rows.count());
        require_result_memory(kept_rows.unwrap_or(0), models.len())?;
        let pass = Self { models, count, kept_rows, keeps_columns };
        let HeldOut { values, sample } =
            driver.run(folds, &pass)?.pop().flatten().ok_or(DataError::RowsGone)?;
        Ok((Residuals::of_each(pass.models.len(), sample), kept_rows.map(|_| values)))
    }

    /// The sampled rows, given the chunk's values. They are chosen by position, so every source gives the same.
    fn sample(&self, chunk: &Chunk, values: &[f64]) -> SampledPart {
        let (rows, width, stretch) =
            (chunk.rows, self.models.len(), self.count.div_ceil(SAMPLED_ROWS).max(1));
        let mut sampled = Vec::with_capacity(chunk.range.len().min(SAMPLED_ROWS));
        sampled.extend(sample_rows(stretch, rows.offset, chunk.range.clone()));
        if rows.weights.is_some() {
            sampled.retain(|&row| rows.weight(row) > 0.0);
        }
        let mut block = Block::default();
        let mut columns_of = |table: &Table, picked: &[usize]| {
            let mut columns = Vec::with_capacity(picked.len() * table.width());
            if !picked.is_empty() {
                table.load(Picks::list(picked), &mut block);
                (0..table.width()).for_each(|j| columns.extend_from_slice(&block.column(j)[..picked.len()]));
            }
            columns
        };
        let mut predictions = vec![0.0; sampled.len() * width];
        for (own, row) in predictions.chunks_exact_mut(width).zip(&sampled) {
            own.iter_mut()
                .zip(&values[(row - chunk.range.start) * width..])
                .for_each(|(own, value)| *own = *value);
        }
        let mut part = SampledPart {
            targets: columns_of(&rows.y, &sampled),
            weights: rows.weights.as_ref().map(|weights| columns_of(weights, &sampled)).unwrap_or_default(),
            predictions,
            ..SampledPart::default()
        };
        if self.keeps_columns && rows.width() <= MOST_KEPT_COLUMNS {
            let share = KEPT_VALUES as f64 / (rows.width() * self.count.div_ceil(stretch)) as f64;
            let limit = (share * u64::MAX as f64) as u64;
            // A branch on each row's hash could not be predicted, so every row is written and few advance.
            let (mut whole_rows, mut count) = (vec![0; sampled.len()], 0);
            for (i, row) in sampled.iter().enumerate() {
                whole_rows[count] = i as u32;
                count += usize::from(scramble((rows.offset + row) as u64) <= limit);
            }
            part.whole_rows = whole_rows[..count].to_vec();
            let picked: Vec<_> = part.whole_rows.iter().map(|&i| sampled[i as usize]).collect();
            part.columns = columns_of(&rows.x, &picked);
        }
        part
    }
}

impl Pass for HeldOutPass {
    type Summary = HeldOut;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        self.models.iter().map(|model| model.row_cost() + RECORDING_COST).sum()
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<HeldOut>>> {
        let values = held_out_values(&self.models, chunk);
        let sample = vec![self.sample(chunk, &values)];
        Ok(vec![Some(HeldOut { values: if self.kept_rows.is_some() { values } else { Vec::new() }, sample })])
    }

    fn merge(&self, mut earlier: HeldOut, later: HeldOut) -> HeldOut {
        earlier.values.reserve_exact(self.kept_rows.unwrap_or(0) * self.models.len() - earlier.values.len());
        earlier.values.extend(later.values);
        earlier.sample.extend(later.sample);
        earlier
    }
}
