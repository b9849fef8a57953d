//! A fitted pursuit model.

use super::predictor::{PursuitPredictor, Term};
use super::term::evaluate_term;
use super::uncertainty::write_intervals;
use crate::engine::predict::{Notes, Output, Predict};
use crate::engine::rows::Table;
use crate::errors::Result;
use crate::validation::{Margins, Residuals};

/// A linear trend, plus a sum of bounded polynomials that each run along their own latent.
#[derive(Debug, Clone)]
pub struct Pursuit {
    pub(crate) predictor: PursuitPredictor,
    /// The distribution of the held-out errors.
    pub residuals: Residuals,
    /// For each column, how far not knowing its value moves the sum before the link, as a root mean square.
    pub(crate) doubts: Vec<f64>,
    /// The number of members averaged.
    pub members: usize,
    /// Each column's share of how far the predictions move when its cells are exchanged between rows.
    pub importances: Vec<f64>,
    /// The number of steps that the members took.
    pub steps: usize,
    /// The range of each term's latent over the training rows.
    pub(crate) reaches: Vec<[f64; 2]>,
}

impl Pursuit {
    /// The number of terms in each member.
    pub fn terms(&self) -> usize {
        self.predictor.terms.len() / self.members
    }

    /// Writes the exact derivative of each row's prediction in each column, row by row.
    pub fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.predictor.gradient_into(x, out)
    }

    pub(crate) fn intervals_into(&self, margins: &Margins, x: &Table, out: Output) -> Result<Notes> {
        write_intervals(&self.predictor, &self.doubts, margins, x, out)
    }

    /// For each term of each member, `points` values of its latent over the training range, and its part of
    /// the sum there.
    pub fn term_curves(&self, points: u32) -> Vec<[Vec<f64>; 2]> {
        let curve = |(term, [low, high]): (&Term, &[f64; 2])| {
            let latent: Vec<_> =
                (0..points).map(|i| low + (high - low) * f64::from(i) / f64::from(points - 1)).collect();
            let value = |&s: &f64| {
                self.predictor.unit * evaluate_term(pulp::Scalar::new(), &term.coefficients, [s]).value[0]
            };
            let values = latent.iter().map(value).collect();
            [latent, values]
        };
        self.predictor.terms.iter().zip(&self.reaches).map(curve).collect()
    }

    /// For each term of each member, how much each of the caller's columns moves its latent.
    pub fn term_weights(&self) -> Vec<Vec<f64>> {
        let (inputs, sources, count) =
            (&self.predictor.inputs, self.predictor.inputs.encoding.sources(), self.predictor.terms.len());
        let of_term = |(k, term): (usize, &Term)| {
            let mut weights = vec![0.0; self.width()];
            for (&input, weight) in term.inputs.iter().zip(&term.weights) {
                match inputs.warps.get(input) {
                    Some(warp) => weights[sources[warp.column]] += weight.abs(),
                    None => inputs
                        .warps
                        .iter()
                        .zip(&inputs.index)
                        .for_each(|(warp, own)| weights[sources[warp.column]] += (weight * own).abs()),
                }
            }
            for level in self.predictor.levels.iter().filter(|level| !level.shifts.is_empty()) {
                let squares = level.slots.iter().map(|&slot| level.shifts[slot as usize * count + k].powi(2));
                weights[level.column] = (squares.sum::<f64>() / level.slots.len() as f64).sqrt();
            }
            weights
        };
        self.predictor.terms.iter().enumerate().map(of_term).collect()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.predictor.is_consistent()
            && self.residuals.is_consistent(self.predictor.inputs.encoding.sources().len())
            && self.members > 0
            && [self.importances.len(), self.doubts.len()] == [self.width(); 2]
            && self.reaches.len() == self.predictor.terms.len()
    }
}

impl Predict for Pursuit {
    fn width(&self) -> usize {
        self.predictor.inputs.encoding.width()
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        let predictor = &self.predictor;
        predictor.inputs.encoding.map_encoded(
            x,
            predictor.row_cost(),
            1,
            out,
            |encoded, _, work, out, notes| predictor.predict_block(encoded, work, out, notes),
        )
    }
}
