//! A search's sample of out-of-fold errors, which becomes intervals when they are first needed.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::intervals::{Intervals, TargetSign};
use super::noise_fit::{HeldOutRow, NoiseInput};
use crate::engine::runtime::computed_once;
use crate::inputs::weight_limits;

/// Rows sampled at most. A 90% interval's coverage then has a standard error of about 0.4%.
pub(crate) const SAMPLED_ROWS: usize = 8192;

/// The sampled rows of one chunk.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SampledPart {
    pub targets: Vec<f64>,
    /// Empty where every row weighs 1.
    pub weights: Vec<f64>,
    /// Row-major: each model's out-of-fold prediction.
    pub predictions: Vec<f64>,
    /// Those of the rows whose columns were kept too.
    pub whole_rows: Vec<u32>,
    /// Their values, column by column.
    pub columns: Vec<f64>,
}

/// Limits the weights, merges copies of a row, and makes the weights add up to the observations.
fn weighed(mut rows: Vec<HeldOutRow>) -> Vec<HeldOutRow> {
    rows.retain(|row| row.error.is_finite());
    if rows.is_empty() {
        return rows;
    }
    let [lightest, heaviest] = weight_limits(rows.iter().map(|row| row.weight).collect());
    rows.retain(|row| row.weight >= lightest);
    let are_counts = rows.iter().all(|row| row.weight.fract() == 0.0);

    let mut targets_at = HashMap::with_capacity(rows.len());
    let (mut places, mut distinct) = (HashMap::with_capacity(rows.len()), Vec::<(HeldOutRow, f64)>::new());
    for row in rows {
        let place = *places.entry([row.prediction, row.error].map(f64::to_bits)).or_insert(distinct.len());
        if place == distinct.len() {
            *targets_at.entry(row.prediction.to_bits()).or_insert(0) += 1;
            distinct.push((HeldOutRow { weight: 0.0, site: place, ..row }, 0.0));
        }
        distinct[place].0.weight += (row.weight / heaviest).min(1.0);
        distinct[place].1 += if are_counts { row.weight } else { 1.0 };
    }
    // Copies of a row share its noise. But where one prediction comes with several targets, equal ones are
    // coincidences, and each counts.
    let square = |(row, copies): &(HeldOutRow, f64)| {
        row.weight * row.weight
            / if targets_at[&row.prediction.to_bits()] > 1 { copies.min(SAMPLED_ROWS as f64) } else { 1.0 }
    };
    let scale =
        distinct.iter().map(|(row, _)| row.weight).sum::<f64>() / distinct.iter().map(square).sum::<f64>();
    distinct.into_iter().map(|(row, _)| HeldOutRow { weight: scale * row.weight, ..row }).collect()
}

/// A model's intervals, or the sample from which they will come. Calibrating costs more than a small
/// search, so it waits until they are needed.
#[derive(Debug, Clone, Default)]
pub struct Residuals {
    sample: Arc<Vec<SampledPart>>,
    models: usize,
    /// Which of the sample's models this is.
    model: usize,
    intervals: Arc<OnceLock<Intervals>>,
}

impl From<Intervals> for Residuals {
    fn from(intervals: Intervals) -> Self {
        Self { intervals: Arc::new(intervals.into()), ..Self::default() }
    }
}

impl Residuals {
    /// From parts that hold the predictions of `models` models.
    pub(crate) fn of_each(models: usize, sample: Vec<SampledPart>) -> Vec<Self> {
        let sample = Arc::new(sample);
        (0..models).map(|model| Self { sample: sample.clone(), models, model, ..Self::default() }).collect()
    }

    /// The calibrated intervals.
    pub fn intervals(&self) -> &Intervals {
        computed_once(&self.intervals, || self.calibrate())
    }

    /// Whether it can be used on rows of `width` encoded columns without a panic.
    pub(crate) fn is_consistent(&self, width: usize) -> bool {
        self.intervals.get().is_none_or(|intervals| intervals.is_consistent(width))
    }

    /// The rows that `pick` chooses of each part, numbered in order, and what is known of their targets.
    fn rows<'a, I: Iterator<Item = usize>>(
        &'a self,
        pick: impl Fn(&'a SampledPart) -> I,
    ) -> (Vec<HeldOutRow>, TargetSign) {
        let picked = self.sample.iter().flat_map(|part| pick(part).map(move |i| (part, i)));
        let held_out = |(row, (part, i)): (usize, (&SampledPart, usize))| {
            let (prediction, target) = (part.predictions[i * self.models + self.model], part.targets[i]);
            let weight = part.weights.get(i).copied().unwrap_or(1.0);
            (HeldOutRow { prediction, error: target - prediction, weight, site: row, row }, target)
        };
        let (rows, targets): (Vec<_>, Vec<_>) = picked.enumerate().map(held_out).unzip();
        let rows = weighed(rows);
        let sign = TargetSign::of(rows.iter().map(|row| targets[row.row]));
        (rows, sign)
    }

    /// Only some rows keep their columns. So where no column tells of the noise, all rows serve instead.
    fn calibrate(&self) -> Intervals {
        let (all_rows, sign) = self.rows(|part| 0..part.targets.len());
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for part in self.sample.iter().filter(|part| !part.whole_rows.is_empty()) {
            let pieces = part.columns.chunks_exact(part.whole_rows.len());
            columns.resize(pieces.len(), Vec::new());
            columns.iter_mut().zip(pieces).for_each(|(column, piece)| column.extend(piece));
        }
        if !columns.is_empty() {
            let inputs: Vec<_> = columns
                .iter()
                .enumerate()
                .map(|(column, values)| NoiseInput { column, values, levels: None })
                .collect();
            let (rows, _) = self.rows(|part| part.whole_rows.iter().map(|&i| i as usize));
            let intervals = Intervals::new(&rows, &inputs, sign);
            if intervals.noise.reads_columns() {
                return intervals;
            }
        }
        Intervals::new(&all_rows, &[], sign)
    }
}
