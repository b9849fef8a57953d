//! The step from one layer of a cascade to the next. Fitting, searching and predicting all use it.

use std::sync::Arc;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::predictor::RegressorPredictor;
use super::scratch::{Scratch, StageInput};
use super::settings::Settings;
use crate::engine::checked::Checked;
use crate::engine::rows::{Block, Piece};
use crate::engine::simd::{vectorised, vectors, vectors_mut};
use crate::engine::summary::{ColumnStats, Summary};

/// The largest absolute value of a column, or 1 for a column of zeros.
pub fn max_abs_scale(stats: &ColumnStats) -> f64 {
    if stats.magnitude() > 0.0 { stats.magnitude() } else { 1.0 }
}

/// Raises the scaled columns to `exponent`, from the previous layer's powers where there are any.
fn raise(multipliers: &[f64], x: &Block, exponent: usize, watch: bool, scratch: &mut Scratch) {
    vectorised!(|simd| for (j, &multiplier) in multipliers.iter().enumerate() {
        let (values, powers) = (x.column(j), scratch.built.column_mut(j + 1));
        let mut smallest = simd.splat_f64s(1.0);
        for (power, &value) in vectors_mut(simd, powers).iter_mut().zip(vectors(simd, values)) {
            let scaled = simd.mul_f64s(value, simd.splat_f64s(multiplier));
            *power = simd.mul_f64s(scaled, if exponent == 2 { scaled } else { *power });
            smallest = simd.min_f64s(smallest, simd.abs_f64s(*power));
        }
        let is_lost = |any: bool, (power, value): (&f64, &f64)| any | ((*power == 0.0) & (*value != 0.0));
        let may_be_lost = watch && multiplier != 0.0 && simd.reduce_min_f64s(smallest) == 0.0;
        if may_be_lost && powers.iter().zip(values).fold(false, is_lost) {
            scratch.underflowed.insert(j);
        }
    });
}

/// The input of the layer after `layers`: the table itself for the first, and `[previous
/// prediction, scaled columns to the power of the layer's number]` for the others.
///
/// The table and the predictions are passed on unscaled. A regressor standardises its columns
/// anyway, so their scales matter only to its reported coefficients and its penalty.
pub fn next_input<'a, 'm>(
    multipliers: &[f64],
    layers: impl ExactSizeIterator<Item = &'m RegressorPredictor>,
    x: &'a Piece,
    scratch: &'a mut Scratch,
) -> StageInput<'a> {
    let count = layers.len();
    if count == 0 {
        return StageInput::of_table(x, None, scratch);
    }
    scratch.row_values.start(x.len());
    let x = x.block();
    for (index, layer) in layers.enumerate() {
        let columns = if index == 0 { x } else { &scratch.built };
        layer.apply(&mut StageInput {
            columns: columns.into(),
            row_values: scratch.row_values.get(),
            has_trend: false,
        });
        if index == 0 {
            layer.curve.set_trend(&mut scratch.row_values.get());
            scratch.built.reshape(x.len(), x.width() + 1);
        }
        scratch.built.column_mut(0).copy_from_slice(scratch.row_values.get().value);
        raise(multipliers, x, index + 2, scratch.watch_underflow && index + 1 == count, scratch);
    }
    StageInput { columns: (&scratch.built).into(), row_values: scratch.row_values.get(), has_trend: true }
}

/// The layers of a cascade. While it is fitted, those so far give the input of the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layers {
    pub multipliers: Arc<[f64]>,
    pub(crate) layers: Vec<Arc<RegressorPredictor>>,
}

impl Layers {
    /// No layers yet, and the scales of the rows that `table` summarises.
    pub fn new(table: &Summary, settings: &Checked<Settings>) -> Self {
        // Powers would magnify the rounding noise in a constant column until it passed for signal.
        let multiplier = |stats: &ColumnStats| match settings.fit_intercept && stats.is_constant() {
            true => 0.0,
            false => max_abs_scale(stats).recip().min(f64::MAX),
        };
        Self {
            multipliers: table.stats[..table.features()].iter().map(multiplier).collect(),
            layers: Vec::new(),
        }
    }

    pub fn push(&mut self, layer: RegressorPredictor) {
        self.layers.push(layer.into());
    }

    pub fn build<'a>(&'a self, x: &'a Piece, scratch: &'a mut Scratch) -> StageInput<'a> {
        next_input(&self.multipliers, self.layers.iter().map(|layer| &**layer), x, scratch)
    }

    pub fn row_cost(&self) -> usize {
        // Building a power of a column costs roughly four multiply-adds.
        self.layers.iter().map(|layer| layer.row_cost() + 4 * self.multipliers.len()).sum()
    }

    pub fn user_unit(&self, column: usize, stats: &ColumnStats) -> f64 {
        if self.layers.is_empty() || column == 0 { max_abs_scale(stats) } else { 1.0 }
    }
}
