//! From a raw row to the inputs that the terms read.

use serde::{Deserialize, Serialize};

use super::warp::{Warp, lower_warps};
use crate::engine::rows::{Block, sample_rows};
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::engine::summary::ColumnStats;
use crate::expression::{Expression, Operation, Value};
use crate::inputs::{ColumnEncoding, Encoding, Sample};

/// Columns are judged for a bend on at most this many rows.
const ROWS_TO_BEND: usize = 1500;
/// An indicator is scaled as if its spread were at least this share of its step, however rare it is.
const LEAST_INDICATOR_SPREAD: f64 = 0.25;

/// One input for each warp and then, if there is an index, one for that.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InputMap {
    pub encoding: Encoding,
    /// Of the encoded columns. The plain ones come first.
    pub warps: Vec<Warp>,
    /// The weights of the first inputs in the linear index, through which the terms of a wide table see
    /// the columns that they do not read.
    pub index: Vec<f64>,
}

/// The weighted mean of `values`, and one over their standard deviation, or 0 if they are constant.
pub fn standardise(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let (low, high) =
        values.iter().fold((values[0], values[0]), |(low, high), &value| (low.min(value), high.max(value)));
    let stats = ColumnStats::of_range(low, high);
    let (scale, total) = (stats.scale, weights.iter().sum::<f64>());
    let mean = |term: &dyn Fn(f64) -> f64| {
        values.iter().zip(weights).map(|(value, weight)| weight / total * term(value * scale)).sum::<f64>()
    };
    let centre = low * scale + mean(&|value| value - low * scale);
    let slope = scale / mean(&|value| (value - centre).powi(2)).sqrt();
    (centre / scale, if stats.is_constant() || !slope.is_finite() { 0.0 } else { slope })
}

impl InputMap {
    /// A plain input for each encoded column that varies, and a bent one where that is clearly more normal.
    pub fn new(encoding: Encoding, sample: &Sample) -> Self {
        let weights: Vec<_> = sample.rows.iter().map(|row| row.weight).collect();
        let range_of = |column: usize| match encoding.columns.get(column) {
            Some(ColumnEncoding::Number(number)) => Some(number.range),
            Some(_) => None,
            None => Some([0.0, 1.0]),
        };
        let warps_of = |column: usize| {
            let ([low, high], values) = (range_of(column)?, sample.column(column));
            let (centre, slope) = standardise(values, &weights);
            let steepest = 1.0 / (LEAST_INDICATOR_SPREAD * (high - low));
            let slope = match slope {
                // A column may vary too rarely for the sample to see it.
                0.0 if sample.is_partial && !ColumnStats::of_range(low, high).is_constant() => steepest,
                _ if values.iter().all(|&value| value == low || value == high) => slope.min(steepest),
                _ => slope,
            };
            let plain = Some(Warp { column, centre, slope, bend: None })
                .filter(|_| slope > 0.0 && slope.is_finite())?;
            let thinned = sample_rows(values.len().div_ceil(ROWS_TO_BEND), 0, 0..values.len());
            Some((plain, plain.bent(thinned.map(|row| [values[row], weights[row]]).collect())))
        };
        let cost = 50 * sample.rows.len() + 1000 * sample.rows.len().min(ROWS_TO_BEND);
        let (plain, bent): (Vec<_>, Vec<_>) =
            runtime::map(sample.x.width(), cost, warps_of).into_iter().flatten().unzip();
        Self {
            warps: plain.into_iter().chain(bent.into_iter().flatten()).collect(),
            encoding,
            index: Vec::new(),
        }
    }

    /// Makes each column's mean stand in for a gap, where it had none. That is its average effect on a line.
    pub fn fill_with_means(&mut self) {
        for warp in self.warps.iter().filter(|warp| warp.bend.is_none()) {
            if let Some(ColumnEncoding::Number(number)) = self.encoding.columns.get_mut(warp.column)
                && number.indicators() == 0
            {
                number.fill = warp.centre;
            }
        }
    }

    /// The number of plain inputs.
    pub fn plain_count(&self) -> usize {
        self.warps.iter().take_while(|warp| warp.bend.is_none()).count()
    }

    /// For each plain input, its bent twin if it has one, and otherwise itself.
    pub fn bent_twins(&self) -> Vec<usize> {
        let mut twins: Vec<_> = (0..self.plain_count()).collect();
        for (input, warp) in self.warps.iter().enumerate().skip(twins.len()) {
            let plain = self.warps[..twins.len()].partition_point(|other| other.column < warp.column);
            twins[plain] = input;
        }
        twins
    }

    /// The number of inputs.
    pub fn count(&self) -> usize {
        self.warps.len() + usize::from(!self.index.is_empty())
    }

    /// Fills `inputs` from a block of encoded rows. A last column is always there for the index.
    pub fn apply(&self, encoded: &Block, inputs: &mut Block) {
        inputs.reshape(encoded.len(), self.warps.len() + 1);
        for (j, warp) in self.warps.iter().enumerate() {
            warp.apply(encoded.column(warp.column), inputs.column_mut(j));
        }
        inputs.column_mut(self.warps.len()).fill(0.0);
        vectorised!(|_simd| for (j, weight) in self.index.iter().enumerate() {
            let ([values], [index]) = inputs.split(j, self.warps.len());
            index.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        });
    }

    /// Adds the inputs of the `encoded` columns to an expression.
    pub fn lower(&self, expression: &mut Expression, encoded: &[Value]) -> Vec<Value> {
        let mut inputs = lower_warps(&self.warps, encoded, expression);
        if !self.index.is_empty() {
            let terms = inputs.iter().zip(&self.index).map(|(&input, &weight)| (input, 0.0, weight));
            inputs.push(expression.add(Some("index".into()), Operation::affine(0.0, terms)));
        }
        inputs
    }
}
