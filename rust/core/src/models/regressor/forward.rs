//! Prediction for the models that are made of regressors.

use super::curve::Curve;
use super::scratch::{RowValuesMut, Scratch};
use crate::engine::predict::{Notes, Output, Predict, map_rows};
use crate::engine::rows::{Piece, Table};
use crate::engine::simd::{all_finite, vectorised};
use crate::errors::Result;

/// A model made of regressors, which writes each row's results into a [`Scratch`].
pub trait Forward: Sync {
    fn features(&self) -> usize;

    /// The cost of one row, in multiply-adds.
    fn row_cost(&self) -> usize;

    /// The curve of the last regressor.
    fn last_curve(&self) -> &Curve;

    /// Computes each row's latent and prediction. A row with a NaN or an infinity must not get a finite value.
    fn predict_block(&self, x: &Piece, scratch: &mut Scratch);
}

/// Predicts, and writes the per-row result that `pick` chooses.
pub(crate) fn run_forward(
    model: &dyn Forward,
    x: &Table,
    out: Output,
    pick: for<'a> fn(&'a RowValuesMut) -> &'a [f64],
) -> Result<Notes> {
    map_rows(x, model.features(), model.row_cost(), 1, out, |piece, scratch: &mut Scratch, out, notes| {
        scratch.watch_underflow = true;
        scratch.row_values.start(piece.len()).moved.fill(0.0);
        model.predict_block(piece, scratch);
        let row_values = scratch.row_values.get();
        out.copy_from_slice(&pick(&row_values)[..out.len()]);
        let moved = &row_values.moved[..out.len()];
        notes.bounded += vectorised!(|_simd| moved.iter().filter(|&&excess| excess > 0.0).count());
        notes.underflowed.append(&mut scratch.underflowed);
        all_finite(row_values.value)
    })
}

impl<M: Forward> Predict for M {
    fn width(&self) -> usize {
        self.features()
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        run_forward(self, x, out, |row_values| row_values.value)
    }
}
