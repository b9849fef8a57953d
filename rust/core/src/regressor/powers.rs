//! The second pass: the summary of `[u, u², …, uᵈ, y]`.
//!
//! The cross-products of powers are sums of higher powers, so `2d + 1` moments give them all. As in
//! stage one, a chunk keeps them only where they are accurate, and otherwise uses Householder QR.

use std::ops::Range;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::Fit;
use crate::error::Result;
use crate::features::{Features, Scratch};
use crate::linalg::CrossProducts;
use crate::pass::Pass;
use crate::rows::{Batch, Block, Chunk};
use crate::simd::{vectorised, vectors};
use crate::summary::{Frame, Route, Summary, summarise};

/// Beyond this degree the moments are too ill-conditioned on any data to be worth trying.
const MAX_MOMENT_DEGREE: usize = 8;
/// Higher than in stage one: powers are judged by their fitted values, not by their coefficients,
/// and the error of those grows only as the root of the inflation.
const TRUSTED_INFLATION: f64 = 2e5;
/// Moments give a residual sum by subtraction, so they cannot resolve a smaller share than this.
const TRUSTED_RESIDUAL: f64 = 1e-6;
/// Powers are held to this size, and a degree that reaches it fails alone.
pub const LARGEST_POWER: f64 = 1e300;

#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Features")]
pub(crate) struct PowerPass<F> {
    pub fits: Vec<Fit<F>>,
    pub degree: usize,
}

/// Weighted sums of `uᵏ`, of `uᵏ y` and of `y²`.
#[derive(Clone, Default)]
struct Moments {
    powers: [f64; 2 * MAX_MOMENT_DEGREE + 1],
    with_target: [f64; MAX_MOMENT_DEGREE + 1],
    target_square: f64,
    /// Of `u`, widened to include 0.
    low: f64,
    high: f64,
    count: usize,
}

impl Moments {
    fn add(&mut self, degree: usize, latent: &[f64], batch: &Batch, target: &Frame) {
        macro_rules! with_degree {
            ($($degree:literal)+) => {
                match (degree, batch.is_plain()) {
                    $(
                        ($degree, true) => vectorised!(|simd| self.add_with::<_, $degree, false>(simd, latent, batch, target)),
                        ($degree, false) => vectorised!(|simd| self.add_with::<_, $degree, true>(simd, latent, batch, target)),
                    )+
                    _ => unreachable!("moments stop at MAX_MOMENT_DEGREE"),
                }
            };
        }
        with_degree!(1 2 3 4 5 6 7 8);
        self.count += batch.count;
    }

    #[inline(always)]
    fn add_with<S: Simd, const D: usize, const WEIGHTED: bool>(
        &mut self,
        simd: S,
        latent: &[f64],
        batch: &Batch,
        target: &Frame,
    ) {
        let zero = simd.splat_f64s(0.0);
        let (scale, origin) = (simd.splat_f64s(target.scale), simd.splat_f64s(-target.origin));
        let (mut lower, mut upper, mut with_target) = ([zero; D], [zero; D], [zero; D]);
        let (mut weight, mut target_sum, mut target_square, mut low, mut high) =
            (zero, zero, zero, zero, zero);
        let rows = vectors(simd, latent)
            .iter()
            .zip(vectors(simd, batch.y.column(0)))
            .zip(vectors(simd, batch.weights()));
        for ((&u, &y), &w) in rows {
            let y = simd.mul_add_e_f64s(y, scale, origin);
            let weighted_y = if WEIGHTED { simd.mul_f64s(w, y) } else { y };
            (low, high) = (simd.min_f64s(low, u), simd.max_f64s(high, u));
            (weight, target_sum) = (simd.add_f64s(weight, w), simd.add_f64s(target_sum, weighted_y));
            target_square = simd.mul_add_e_f64s(weighted_y, y, target_square);
            // `powers[k]` is u to the power k + 1, built by halves to keep the chain short.
            let mut powers = [u; D];
            for k in 1..D {
                powers[k] = simd.mul_f64s(powers[k / 2], powers[(k - 1) / 2]);
            }
            let weighted_top = if WEIGHTED { simd.mul_f64s(w, powers[D - 1]) } else { powers[D - 1] };
            for k in 0..D {
                // Plain additions have units of their own on many processors.
                lower[k] = if WEIGHTED {
                    simd.mul_add_e_f64s(powers[k], w, lower[k])
                } else {
                    simd.add_f64s(powers[k], lower[k])
                };
                upper[k] = simd.mul_add_e_f64s(powers[k], weighted_top, upper[k]);
                with_target[k] = simd.mul_add_e_f64s(powers[k], weighted_y, with_target[k]);
            }
        }
        self.powers[0] += simd.reduce_sum_f64s(weight);
        self.with_target[0] += simd.reduce_sum_f64s(target_sum);
        self.target_square += simd.reduce_sum_f64s(target_square);
        for k in 0..D {
            self.powers[k + 1] += simd.reduce_sum_f64s(lower[k]);
            self.powers[D + k + 1] += simd.reduce_sum_f64s(upper[k]);
            self.with_target[k + 1] += simd.reduce_sum_f64s(with_target[k]);
        }
        (self.low, self.high) =
            (self.low.min(simd.reduce_min_f64s(low)), self.high.max(simd.reduce_max_f64s(high)));
    }

    /// The summary, if the moments determine it accurately.
    fn summary(&self, degree: usize, target: &Frame) -> Option<Summary> {
        let size = degree + 1;
        let mut products = CrossProducts::zeros(size + 1);
        for i in 0..size {
            let (powers, last) = products.row_mut(i).split_at_mut(size - i);
            powers.copy_from_slice(&self.powers[2 * i..i + size]);
            last[0] = self.with_target[i];
        }
        products.row_mut(size)[0] = self.target_square;
        let factor = products.cholesky(size)?;
        let trusted = self.powers[2 * degree] > 1e-30 * self.powers[0]
            && factor.row(size)[size].powi(2) >= TRUSTED_RESIDUAL * self.target_square
            && factor.inflation(size) <= TRUSTED_INFLATION;
        let (mut low, mut high) = (1.0, 1.0);
        let frames = (0..degree).map(|_| {
            (low, high) = (low * self.low, high * self.high);
            Frame { low: low.min(0.0), high: high.max(low), scale: 1.0, origin: 0.0, tail: 0.0 }
        });
        trusted.then(|| {
            Summary::new(
                self.count,
                self.powers[0],
                frames.chain([Frame { tail: 0.0, ..*target }]).collect(),
                factor,
            )
        })
    }
}

/// Fills `powers` with `u, u², …, u^degree`.
fn build_powers(latent: &[f64], degree: usize, powers: &mut Block) {
    powers.reshape(latent.len(), degree);
    powers.column_mut(0).copy_from_slice(latent);
    vectorised!(|_simd| for k in 1..degree {
        let ([lower], [power]) = powers.split(k - 1, k);
        for ((power, lower), u) in power.iter_mut().zip(lower).zip(latent) {
            *power = (lower * u).clamp(-LARGEST_POWER, LARGEST_POWER);
        }
    });
}

impl<F: Features> Fit<F> {
    fn latent_of<'a>(&'a self, batch: &'a Batch, scratch: &'a mut Scratch) -> &'a [f64] {
        let inputs = self.features.build(&batch.x, batch.cell, scratch);
        self.stage.latent.project(inputs.columns, inputs.lanes.latent);
        inputs.lanes.latent
    }
}

impl<F: Features> Pass for PowerPass<F> {
    type Summary = Summary;

    fn jobs(&self) -> usize {
        self.fits.len()
    }

    fn row_cost(&self) -> usize {
        let fit = &self.fits[0];
        self.fits.len()
            * (fit.features.row_cost() + 2 * fit.stage.latent.width() + self.degree * self.degree.max(8) + 12)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let fits = &self.fits[jobs];
        let cells: Vec<_> = fits.iter().map(|fit| chunk.folds.train(fit.split)).collect();
        let mut scratch = Scratch::default();
        let mut summaries = vec![None; fits.len()];
        let mut rest: Vec<_> = (0..fits.len()).collect();
        if self.degree <= MAX_MOMENT_DEGREE {
            let mut moments = vec![Moments::default(); fits.len()];
            chunk.sweep(&cells, |job, batch| {
                moments[job].add(
                    self.degree,
                    fits[job].latent_of(batch, &mut scratch),
                    batch,
                    &fits[job].stage.target,
                );
            })?;
            rest.retain(|&job| {
                moments[job].count > 0 && {
                    summaries[job] = moments[job].summary(self.degree, &fits[job].stage.target);
                    summaries[job].is_none()
                }
            });
        }
        let cells: Vec<_> = rest.iter().map(|&job| cells[job]).collect();
        let mut powers = Block::default();
        let accurate = summarise(chunk, &cells, Route::Householder, |index, batch, add| {
            build_powers(fits[rest[index]].latent_of(batch, &mut scratch), self.degree, &mut powers);
            add((&powers).into());
        })?;
        rest.iter().zip(accurate).for_each(|(&job, summary)| summaries[job] = summary);
        Ok(summaries)
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}
