//! How far the rounding of a formula's numbers moves its predictions.

use super::ranges::{draw, training_marginals};
use super::subject::Subject;
use crate::engine::rows::Table;
use crate::engine::runtime;
use crate::errors::Result;
use crate::expression::Expression;
use crate::inputs::ColumnEncoding;
use crate::models::model::Model;

/// The most rows that are tried.
const TRIED_ROWS: usize = 4096;
/// The text of a level that the model has not seen. No column of text can hold it by chance.
const NEW_LEVEL: &str = "\u{0}new";

/// The differences between a rounded formula and its model.
#[derive(Debug, Clone, Copy)]
pub struct RoundingMove {
    /// The rows that were tried.
    pub rows: usize,
    /// The median size of the differences.
    pub median: f64,
    /// The largest.
    pub largest: f64,
}

impl Model {
    /// Compares `rounded` with the model on the rows of `x`, or else on rows spread over the training ranges.
    pub fn rounding_move(&self, rounded: &Expression, x: Option<&Table>) -> Result<RoundingMove> {
        let subject = Subject::new(self);
        let cells = match x {
            Some(x) => subject.read(x, TRIED_ROWS, 0)?,
            None => draw(&training_marginals(self), TRIED_ROWS, 0, 0),
        };
        let predictions = subject.predict(&cells)?;
        let of_row = |row: usize| {
            let text = |(j, &index): (usize, &f64)| match subject.encoding(j) {
                Some(ColumnEncoding::Levels(levels)) if !index.is_nan() => {
                    Some(levels.texts.get(index as usize).map_or(NEW_LEVEL, String::as_str))
                }
                _ => None,
            };
            let values = cells.row(row).to_vec();
            let results =
                rounded.evaluate_raw(&values, &values.iter().enumerate().map(text).collect::<Vec<_>>());
            results
                .iter()
                .zip(predictions.row(row))
                .map(|(ours, exact)| (ours - exact).abs())
                .fold(0.0, f64::max)
        };
        let mut moves = runtime::map(cells.nrows(), 200 * rounded.steps().len(), of_row);
        moves.sort_by(f64::total_cmp);
        Ok(RoundingMove {
            rows: moves.len(),
            median: moves[moves.len() / 2],
            largest: moves[moves.len() - 1],
        })
    }
}
