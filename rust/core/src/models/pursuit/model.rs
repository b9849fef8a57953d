//! A fitted pursuit model: its predictions, its gradient and its formula.

use pulp::Simd;

use super::jacobian::{project, squash};
use super::warp::{Warp, lower_warps, warp_block};
use crate::engine::predict::{Notes, Output, Predict, map_rows};
use crate::engine::rows::{Block, Table};
use crate::engine::simd::{group, in_groups, vectorised, vectors, vectors_mut};
use crate::errors::Result;
use crate::expression::{Expression, Function, Lower, Operation, Value};
use crate::validation::Residuals;

/// `Σ coefficients[k] vᵏ`, where `v = s / √(1 + s²)` and `s = bias + weights · u`.
#[derive(Debug, Clone)]
pub struct Term {
    /// On the leading warped inputs.
    pub(crate) weights: Vec<f64>,
    pub(crate) bias: f64,
    /// In the model's unit, and already divided by the number of members.
    pub(crate) coefficients: Vec<f64>,
    /// The range of `s` over the training rows.
    pub reach: [f64; 2],
}

impl Term {
    /// The term's value and its slope in `s`.
    #[inline(always)]
    fn evaluate<S: Simd, const N: usize>(&self, simd: S, s: [S::f64s; N]) -> [[S::f64s; N]; 2] {
        let [mut v, mut gain, mut value, mut slope] = [[simd.splat_f64s(0.0); N]; 4];
        for i in 0..N {
            (v[i], gain[i]) = squash(simd, s[i]);
        }
        for &coefficient in self.coefficients.iter().rev() {
            for i in 0..N {
                slope[i] = simd.mul_add_e_f64s(slope[i], v[i], value[i]);
                value[i] = simd.mul_add_e_f64s(value[i], v[i], simd.splat_f64s(coefficient));
            }
        }
        for i in 0..N {
            slope[i] = simd.mul_f64s(slope[i], gain[i]);
        }
        [value, slope]
    }
}

/// `centre + unit * Σ terms`, held to a band.
#[derive(Debug, Clone)]
pub struct Pursuit {
    pub(crate) width: usize,
    pub(crate) warps: Vec<Warp>,
    /// The terms of every member, one member after another.
    pub terms: Vec<Term>,
    /// The number of members averaged.
    pub members: usize,
    pub(crate) centre: f64,
    pub(crate) unit: f64,
    pub(crate) band: Option<[f64; 2]>,
    /// Each feature's share of the model's sensitivity.
    pub importances: Vec<f64>,
    /// The most steps that a member took.
    pub steps: usize,
    /// The distribution of the errors, corrected for leverage.
    pub residuals: Residuals,
}

/// Memory that one task reuses.
#[derive(Default)]
pub(super) struct Workspace {
    pub inputs: Block,
    value: Block,
    /// The derivative in each warped input, in the model's unit.
    pub slopes: Block,
}

impl Pursuit {
    /// Fills the raw values and, if `SLOPES`, the derivatives in the warped inputs.
    pub(super) fn forward<const SLOPES: bool>(&self, x: &Block, work: &mut Workspace) {
        let Workspace { inputs, value, slopes } = work;
        warp_block(&self.warps, x, inputs);
        value.reshape(x.len(), 1);
        slopes.reshape(x.len(), if SLOPES { self.warps.len() } else { 0 });
        (0..slopes.width()).for_each(|j| slopes.column_mut(j).fill(0.0));
        vectorised!(|simd| {
            let value = vectors_mut(simd, value.column_mut(0));
            in_groups!(value.len(), N, |at| {
                let mut total = [simd.splat_f64s(0.0); N];
                for term in &self.terms {
                    let [part, slope] =
                        term.evaluate(simd, project::<_, N>(simd, &term.weights, term.bias, inputs, at));
                    for i in 0..N {
                        total[i] = simd.add_f64s(total[i], part[i]);
                    }
                    for (j, &weight) in term.weights.iter().enumerate().filter(|_| SLOPES) {
                        let mut sums: [_; N] = group(vectors(simd, slopes.column(j)), at);
                        for i in 0..N {
                            sums[i] = simd.mul_add_e_f64s(slope[i], simd.splat_f64s(weight), sums[i]);
                        }
                        vectors_mut(simd, slopes.column_mut(j))[at..at + N].copy_from_slice(&sums);
                    }
                }
                for i in 0..N {
                    value[at + i] = simd.mul_add_e_f64s(
                        total[i],
                        simd.splat_f64s(self.unit),
                        simd.splat_f64s(self.centre),
                    );
                }
            });
        });
    }

    fn bounded(&self, raw: f64) -> f64 {
        self.band.map_or(raw, |[low, high]| raw.max(low).min(high))
    }

    fn row_cost(&self) -> usize {
        30 * self.warps.len()
            + self.terms.iter().map(|term| term.weights.len() + term.coefficients.len() + 30).sum::<usize>()
    }

    /// Writes the exact derivative of each row's prediction in each feature, row by row. It is 0
    /// where the band holds the prediction.
    pub fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        map_rows(
            x,
            self.width,
            2 * self.row_cost(),
            self.width,
            out,
            |piece, work: &mut Workspace, out, notes| {
                let block = piece.block();
                self.forward::<true>(block, work);
                out.fill(0.0);
                for (j, warp) in self.warps.iter().enumerate() {
                    let (slopes, values) = (work.slopes.column_mut(j), block.column(warp.column));
                    vectorised!(|_simd| slopes
                        .iter_mut()
                        .zip(values)
                        .for_each(|(slope, &value)| *slope *= self.unit * warp.derivative(value)));
                    out.chunks_exact_mut(self.width)
                        .zip(slopes)
                        .for_each(|(row, slope)| row[warp.column] = *slope);
                }
                for (row, _) in out
                    .chunks_exact_mut(self.width)
                    .zip(work.value.column(0))
                    .filter(|(_, raw)| self.bounded(**raw) != **raw)
                {
                    row.fill(0.0);
                    notes.bounded += 1;
                }
                block.is_finite() && work.slopes.is_finite()
            },
        )
    }

    /// A term's part of the prediction, in the target's units, at these values of its latent.
    pub fn term_curve(&self, term: &Term, latent: &[f64]) -> Vec<f64> {
        latent.iter().map(|&s| self.unit * term.evaluate(pulp::Scalar::new(), [s])[0][0]).collect()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.width > 0
            && self.members > 0
            && self.importances.len() == self.width
            && self.warps.iter().all(|warp| warp.column < self.width)
            && self.terms.iter().all(|term| term.weights.len() <= self.warps.len())
    }
}

impl Lower for Pursuit {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let inputs = lower_warps(&self.warps, expression);
        let named = |letter: char, k: usize| Some(format!("{letter}{}", k + 1));
        let latent = |(k, term): (usize, &Term)| {
            let terms = inputs.iter().zip(&term.weights).map(|(&input, &weight)| (input, 0.0, weight));
            (named('s', k), Operation::affine(term.bias, terms))
        };
        let latents = expression.add_all(self.terms.iter().enumerate().map(latent));
        let squash = |(k, &value)| (named('v', k), Operation::Unary { function: Function::Squash, value });
        let squashed = expression.add_all(latents.iter().enumerate().map(squash));
        let curve = |(k, term): (usize, &Term)| {
            let coefficients = term.coefficients.iter().map(|value| value * self.unit).collect();
            (named('p', k), Operation::Polynomial { value: squashed[k], coefficients })
        };
        let parts = expression.add_all(self.terms.iter().enumerate().map(curve));
        let total = Operation::affine(self.centre, parts.into_iter().map(|part| (part, 0.0, 1.0)));
        let value = expression.add(Some("total".into()), total);
        Ok(vec![
            self.band.map_or(value, |limits| {
                expression.add(None, Operation::Clamp { value, limits, trend: None })
            }),
        ])
    }
}

impl Predict for Pursuit {
    fn width(&self) -> usize {
        self.width
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        map_rows(x, self.width, self.row_cost(), 1, out, |piece, work: &mut Workspace, out, notes| {
            let block = piece.block();
            self.forward::<false>(block, work);
            for (out, &raw) in out.iter_mut().zip(work.value.column(0)) {
                *out = self.bounded(raw);
                notes.bounded += usize::from(*out != raw);
            }
            block.is_finite() && work.value.is_finite()
        })
    }
}
