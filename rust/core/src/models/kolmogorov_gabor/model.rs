//! A fitted Kolmogorov-Gabor model.

use std::sync::OnceLock;

use super::response::Response;
use crate::engine::predict::{Notes, Output, Predict};
use crate::engine::rows::{Block, Table};
use crate::errors::Result;
use crate::inputs::Encoding;
use crate::models::pursuit::{Strangeness, Workspace};
use crate::validation::MarginMemory;

/// The whole polynomial in all columns, for each of one or several targets.
///
/// Wherever a row has several values, those of the targets lie side by side.
#[derive(Debug, Clone)]
pub struct KolmogorovGabor {
    pub(crate) responses: Vec<Response>,
}

/// The memory that the blocks of a prediction reuse.
#[derive(Default)]
pub(super) struct BlockMemory {
    work: Workspace,
    strangeness: Strangeness,
    margins: MarginMemory,
    predictions: Vec<f64>,
}

/// The first rows of an encoded block, and its cells that are unlike any in training.
type EncodedRows<'a> = (&'a Block, usize, &'a [[usize; 2]]);

impl KolmogorovGabor {
    pub(crate) fn encoding(&self) -> &Encoding {
        &self.responses[0].trend.inputs.encoding
    }

    /// Has `fill` write `count` values for each row and target. It is given the target's number.
    pub(super) fn map_responses(
        &self,
        x: &Table,
        count: usize,
        out: Output,
        fill: impl Fn(usize, EncodedRows, &mut BlockMemory, &mut [f64], &mut Notes) -> Result<()> + Sync,
    ) -> Result<Notes> {
        let (targets, failure) = (self.responses.len(), OnceLock::new());
        let row_cost = self.responses.iter().map(Response::row_cost).sum();
        let notes = self.encoding().map_encoded(
            x,
            row_cost,
            count * targets,
            out,
            |encoded, unseen, (memory, values): &mut (BlockMemory, Vec<f64>), out, notes| {
                values.resize(out.len() / targets, 0.0);
                let mut most_bounded = 0;
                for target in 0..targets {
                    let mut own = Notes::default();
                    if let Err(error) =
                        fill(target, (encoded, values.len() / count, unseen), memory, values, &mut own)
                    {
                        _ = failure.set(error);
                    }
                    most_bounded = own.bounded.max(most_bounded);
                    out.chunks_exact_mut(targets)
                        .zip(values.iter())
                        .for_each(|(out, value)| out[target] = *value);
                }
                notes.bounded += most_bounded;
                out.iter().all(|value| value.is_finite())
            },
        );
        failure.into_inner().map_or(notes, Err)
    }

    /// Writes the exact derivative of each row's prediction in each column.
    pub fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.map_responses(x, self.width(), out, |target, (encoded, _, unseen), memory, out, notes| {
            self.responses[target].gradient_block(encoded, unseen, &mut memory.work, out, notes);
            Ok(())
        })
    }

    /// Fills the predictions and the strangeness of `memory`, and returns each row's posterior variance.
    fn predict_with_variances(
        response: &Response,
        (encoded, count, unseen): EncodedRows,
        memory: &mut BlockMemory,
        notes: &mut Notes,
    ) -> Result<Vec<f64>> {
        memory.predictions.resize(count, 0.0);
        response.predict_block(encoded, unseen, &mut memory.work, &mut memory.predictions, notes);
        memory.strangeness.measure(&response.trend, &response.doubts, encoded, unseen);
        response.variances(encoded, count, unseen)
    }

    /// Writes each row's prediction, and then the standard deviation of that mean.
    pub fn deviations_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.responses.iter().try_for_each(|response| response.posterior().map(drop))?;
        self.map_responses(x, 2, out, |target, rows, memory, out, notes| {
            let (response, unit) = (&self.responses[target], self.responses[target].trend.unit);
            let variances = Self::predict_with_variances(response, rows, memory, notes)?;
            for (row, (out, variance)) in out.chunks_exact_mut(2).zip(variances).enumerate() {
                let deviation = unit * variance.sqrt();
                (out[0], out[1]) = (
                    memory.predictions[row],
                    deviation.hypot(memory.strangeness.doubt(row, unit, deviation)),
                );
            }
            Ok(())
        })
    }

    /// Writes the lower and then the upper end of each row's interval.
    pub(crate) fn intervals_into(&self, x: &Table, coverage: f64, out: Output) -> Result<Notes> {
        let of_target = |response| {
            Ok((Response::posterior(response)?.usual_variance, response.residuals.intervals().at(coverage)?))
        };
        let margins = self.responses.iter().map(of_target).collect::<Result<Vec<_>>>()?;
        self.map_responses(x, 2, out, |target, rows, memory, out, notes| {
            let (response, (usual, margins)) = (&self.responses[target], &margins[target]);
            let (variances, unit) =
                (Self::predict_with_variances(response, rows, memory, notes)?, response.trend.unit);
            // Both measure how little is known of a row, so only the larger counts.
            let doubt = |row: usize, usual_error: f64| {
                (unit * (variances[row] - usual).max(0.0).sqrt()).max(memory.strangeness.doubt(
                    row,
                    unit,
                    usual_error,
                ))
            };
            margins.write(&memory.predictions, || rows.0, doubt, &mut memory.margins, out);
            Ok(())
        })
    }

    /// Each column's share of how far the predictions depend on the columns, for each target.
    pub fn importances(&self) -> Vec<f64> {
        let totals: Vec<f64> = self.responses.iter().map(|response| response.doubts.iter().sum()).collect();
        let of_column = |j: usize| {
            self.responses
                .iter()
                .zip(&totals)
                .map(move |(response, total)| response.doubts[j] / total.max(f64::MIN_POSITIVE))
        };
        (0..self.width()).flat_map(of_column).collect()
    }

    /// The most training rows that the prediction of a target is summed over.
    pub fn centre_count(&self) -> usize {
        self.responses.iter().map(|response| response.centres.len()).max().unwrap_or(0)
    }

    pub(crate) fn is_consistent(&self) -> bool {
        !self.responses.is_empty() && self.responses.iter().all(Response::is_consistent)
    }
}

impl Predict for KolmogorovGabor {
    fn width(&self) -> usize {
        self.encoding().width()
    }

    fn outputs(&self) -> usize {
        self.responses.len()
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.map_responses(x, 1, out, |target, (encoded, _, unseen), memory, out, notes| {
            self.responses[target].predict_block(encoded, unseen, &mut memory.work, out, notes);
            Ok(())
        })
    }
}
