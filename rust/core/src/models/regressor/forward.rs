//! Prediction for the models that are made of regressors.

use super::curve::Curve;
use super::scratch::{RowValuesMut, Scratch};
use crate::engine::predict::{Notes, Output, Predict, map_rows};
use crate::engine::rows::{Piece, Table};
use crate::engine::simd::{all_finite, vectorised};
use crate::errors::Result;
use crate::validation::Margins;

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

/// Predicts a piece of `rows` rows into `scratch`, and notes what happened. Returns whether all is finite.
fn predict_piece(
    model: &dyn Forward,
    piece: &Piece,
    rows: usize,
    scratch: &mut Scratch,
    notes: &mut Notes,
) -> bool {
    scratch.watch_underflow = true;
    scratch.row_values.start(piece.len()).moved.fill(0.0);
    model.predict_block(piece, scratch);
    let row_values = scratch.row_values.get();
    let moved = &row_values.moved[..rows];
    notes.bounded += vectorised!(|_simd| moved.iter().filter(|&&excess| excess > 0.0).count());
    notes.underflowed.append(&mut scratch.underflowed);
    all_finite(row_values.value)
}

/// Predicts, and writes the per-row result that `pick` chooses.
pub(crate) fn run_forward(
    model: &dyn Forward,
    x: &Table,
    out: Output,
    pick: for<'a> fn(&'a RowValuesMut) -> &'a [f64],
) -> Result<Notes> {
    map_rows(x, model.features(), model.row_cost(), 1, out, |piece, scratch: &mut Scratch, out, notes| {
        let is_finite = predict_piece(model, piece, out.len(), scratch, notes);
        out.copy_from_slice(&pick(&scratch.row_values.get())[..out.len()]);
        is_finite
    })
}

/// Writes the two ends of each row's interval.
pub(crate) fn forward_intervals(
    model: &dyn Forward,
    margins: &Margins,
    x: &Table,
    out: Output,
) -> Result<Notes> {
    let cost = model.row_cost() + margins.row_cost();
    map_rows(x, model.features(), cost, 2, out, |piece, (scratch, memory): &mut (Scratch, _), out, notes| {
        let rows = out.len() / 2;
        let is_finite = predict_piece(model, piece, rows, scratch, notes);
        margins.write(&scratch.row_values.get().value[..rows], || piece.block(), |_, _| 0.0, memory, out)
            && is_finite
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
