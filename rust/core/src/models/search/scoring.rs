//! The pass that sums every degree's errors on its held-out rows.

use std::ops::Range;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::engine::pass::Pass;
use crate::engine::rows::{Chunk, RowSets, TrainingPiece};
use crate::engine::simd::{finite_range, group, in_groups, vectorised, vectors};
use crate::errors::Result;
use crate::models::regressor::{Curve, Fit, Scratch, StageInput, clamp};

/// Sums each degree's weighted errors over each fit's test rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScorePass {
    pub(super) fits: Vec<Fit>,
    pub(super) folds: usize,
    /// Errors are multiplied by this power of two before they are squared.
    pub(super) scale: f64,
    pub(super) absolute: bool,
}

impl ScorePass {
    /// Adds one block's errors to each curve's sum.
    #[inline(always)]
    fn add<S: Simd>(
        &self,
        simd: S,
        curves: &[Option<Curve>],
        inputs: StageInput,
        piece: &TrainingPiece,
        sums: &mut [f64],
    ) {
        inputs
            .row_values
            .value
            .iter_mut()
            .zip(piece.y.column(0))
            .for_each(|(scaled, y)| *scaled = y * self.scale);
        let latents = finite_range(simd, inputs.row_values.latent);
        let trends = match inputs.has_trend {
            true => Some(finite_range(simd, inputs.row_values.trend).unwrap_or([f64::NAN; 2])),
            false => None,
        };
        let all = vectors(simd, inputs.row_values.latent).len();
        let plain = if self.absolute { 0 } else { piece.plain_vectors(simd) };
        for (sum, curve) in sums.iter_mut().zip(curves) {
            let Some(curve) = curve else {
                *sum = f64::INFINITY;
                continue;
            };
            let total = match latents.and_then(|latents| curve.fixed_limits(latents, trends)) {
                Some(limits) => simd.add_f64s(
                    self.errors::<S, true, true>(simd, 0..plain, curve, limits, &inputs, piece),
                    self.errors::<S, true, false>(simd, plain..all, curve, limits, &inputs, piece),
                ),
                None => self.errors::<S, false, false>(simd, 0..all, curve, [0.0; 2], &inputs, piece),
            };
            *sum += simd.reduce_sum_f64s(total);
        }
    }

    /// The errors of some vectors, against the scaled targets in `inputs`. With `FIXED`, the
    /// prediction rule is a clamp to `limits`. With `PLAIN`, errors are squared and every weight is 1.
    #[inline(always)]
    fn errors<S: Simd, const FIXED: bool, const PLAIN: bool>(
        &self,
        simd: S,
        part: Range<usize>,
        curve: &Curve,
        limits: [f64; 2],
        inputs: &StageInput,
        piece: &TrainingPiece,
    ) -> S::f64s {
        let (latent, trend) =
            (vectors(simd, inputs.row_values.latent), vectors(simd, inputs.row_values.trend));
        let (targets, weights) = (vectors(simd, inputs.row_values.value), vectors(simd, piece.weights()));
        let (low, high) = (simd.splat_f64s(limits[0] * self.scale), simd.splat_f64s(limits[1] * self.scale));
        let mut sums = [simd.splat_f64s(0.0); 4];
        in_groups!(part.len(), N, |at| {
            let at = part.start + at;
            let (u, targets): ([_; N], [_; N]) = (group(latent, at), group(targets, at));
            let trend = if inputs.has_trend && !FIXED { Some(group(trend, at)) } else { None };
            let values = if FIXED {
                curve.polynomial(simd, u, self.scale)
            } else {
                curve.evaluate(simd, u, trend).bounded
            };
            for i in 0..N {
                let value = match FIXED {
                    true => clamp(simd, values[i], low, high),
                    false => simd.mul_f64s(values[i], simd.splat_f64s(self.scale)),
                };
                let error = simd.sub_f64s(value, targets[i]);
                sums[i] = if PLAIN {
                    simd.mul_add_e_f64s(error, error, sums[i])
                } else {
                    let loss = if self.absolute { simd.abs_f64s(error) } else { simd.mul_f64s(error, error) };
                    simd.mul_add_e_f64s(loss, weights[at + i], sums[i])
                };
            }
        });
        simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]))
    }
}

impl Pass for ScorePass {
    type Summary = Vec<f64>;
    const JOBS_PER_TASK: usize = 240;

    fn jobs(&self) -> usize {
        self.fits.len()
    }

    fn row_cost(&self) -> usize {
        let fit = &self.fits[0];
        // A rough count of multiply-adds: the features, the latent, and each curve with its clamps and
        // error.
        let each = fit.features.row_cost()
            + 2 * fit.stage.latent.width()
            + fit.curves.len() * (fit.curves.len() + 24);
        self.fits.len() / self.folds * each
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Vec<f64>>>> {
        let fits = &self.fits[jobs.clone()];
        let sets: Vec<_> = jobs.map(|job| RowSets::Only(chunk.folds.test(job % self.folds))).collect();
        let mut sums = vec![None; fits.len()];
        let mut scratch = Scratch::default();
        let height = chunk.height_for(self.fits.len(), self.fits[0].stage.latent.width());
        chunk.sweep_by(height, &sets, |job, piece| {
            let fit = &fits[job];
            let inputs = fit.features.build(&piece.x, &mut scratch);
            fit.stage.latent.project(inputs.columns, inputs.row_values.latent);
            let sums = sums[job].get_or_insert_with(|| vec![0.0; fit.curves.len()]);
            vectorised!(|simd| self.add(simd, &fit.curves, inputs, piece, sums));
        })?;
        Ok(sums)
    }

    fn merge(&self, mut earlier: Vec<f64>, later: Vec<f64>) -> Vec<f64> {
        earlier.iter_mut().zip(later).for_each(|(sum, more)| *sum += more);
        earlier
    }
}
