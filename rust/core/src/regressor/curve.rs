//! Stage two: the polynomial of the latent, its band, and the one rule by which it predicts.

use std::ops::RangeInclusive;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::powers::LARGEST_POWER;
use super::{LinearStage, Settings};
use crate::error::{Error, Result};
use crate::features::LanesMut;
use crate::linalg::{EPS, Factor};
use crate::simd::{group, in_groups, vectorised, vectors, vectors_mut};
use crate::solve::{Problem, Solver, Units};
use crate::summary::Summary;

/// The band's margin, as a share of the target's range, for a fit that explains nothing.
pub const BAND_MARGIN: f64 = 0.1;
/// A clamp that moves a value by less than this share of its distance from the centre is rounding,
/// or the default ridge's shrinkage.
const NEGLIGIBLE_MOVE: f64 = 1e-8;

/// `centre + unit * Σ coefficients[k] * uᵏ`, clamped to the band widened to the linear prediction
/// `centre + slope * u`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Curve {
    pub centre: f64,
    pub unit: f64,
    pub coefficients: Vec<f64>,
    pub slope: f64,
    pub band: Option<[f64; 2]>,
    pub rank: usize,
}

/// A curve's values before and after its clamps. Where the first is not finite, the second is NaN.
pub struct Evaluated<V, const N: usize> {
    pub raw: [V; N],
    pub bounded: [V; N],
}

impl Curve {
    pub fn degree(&self) -> usize {
        self.coefficients.len() - 1
    }

    /// The prediction rule. An `anchor` adds a network's last clamp.
    #[inline(always)]
    pub fn evaluate<S: Simd, const N: usize>(
        &self,
        simd: S,
        u: [S::f64s; N],
        anchor: Option<[S::f64s; N]>,
    ) -> Evaluated<S::f64s, N> {
        let (&top, lower) = self.coefficients.split_last().expect("a constant term");
        let mut raw = [simd.splat_f64s(top); N];
        for &coefficient in lower.iter().rev() {
            for i in 0..N {
                raw[i] = simd.mul_add_e_f64s(raw[i], u[i], simd.splat_f64s(coefficient));
            }
        }
        let centre = simd.splat_f64s(self.centre);
        for i in 0..N {
            raw[i] = simd.mul_add_e_f64s(raw[i], simd.splat_f64s(self.unit), centre);
        }
        let mut bounded = raw;
        if let Some([low, high]) = self.band {
            let (low, high) = (simd.splat_f64s(low), simd.splat_f64s(high));
            for i in 0..N {
                let linear = simd.mul_add_e_f64s(u[i], simd.splat_f64s(self.slope), centre);
                let mut value = simd
                    .min_f64s(simd.max_f64s(raw[i], simd.min_f64s(low, linear)), simd.max_f64s(high, linear));
                if let Some(anchor) = anchor {
                    value = simd.min_f64s(
                        simd.max_f64s(value, simd.min_f64s(low, anchor[i])),
                        simd.max_f64s(high, anchor[i]),
                    );
                }
                // Zero times the raw value keeps an overflow visible.
                bounded[i] = simd.mul_add_e_f64s(raw[i], simd.splat_f64s(0.0), value);
            }
        }
        Evaluated { raw, bounded }
    }

    /// Fills the value lane from the latent lane, and marks the rows that a clamp moved.
    pub fn apply(&self, lanes: &mut LanesMut, anchored: bool) {
        let rounding =
            NEGLIGIBLE_MOVE * self.band.map_or(0.0, |[low, high]| high - low) + 4.0 * EPS * self.centre.abs();
        vectorised!(|simd| {
            let (latent, anchor) = (vectors(simd, lanes.latent), vectors(simd, lanes.anchor));
            let (value, moved) = (vectors_mut(simd, lanes.value), vectors_mut(simd, lanes.moved));
            in_groups!(latent.len(), N, |at| {
                let anchor = if anchored { Some(group(anchor, at)) } else { None };
                let Evaluated { raw, bounded } = self.evaluate::<_, N>(simd, group(latent, at), anchor);
                value[at..at + N].copy_from_slice(&bounded);
                for i in 0..N {
                    let reach = simd.abs_f64s(simd.sub_f64s(bounded[i], simd.splat_f64s(self.centre)));
                    let allowed = simd.mul_add_e_f64s(
                        reach,
                        simd.splat_f64s(NEGLIGIBLE_MOVE),
                        simd.splat_f64s(rounding),
                    );
                    let excess = simd.sub_f64s(simd.abs_f64s(simd.sub_f64s(raw[i], bounded[i])), allowed);
                    moved[at + i] = simd.max_f64s(moved[at + i], excess);
                }
            });
        });
    }

    /// Fills the anchor lane with the linear prediction.
    pub fn set_anchor(&self, lanes: &mut LanesMut) {
        vectorised!(|_simd| for (anchor, u) in lanes.anchor.iter_mut().zip(lanes.latent.iter()) {
            *anchor = self.centre + self.slope * u;
        });
    }
}

/// The row-major matrix that turns coefficients of `u, …, u^degree` into those of `1, t, …,
/// t^degree`, where `t = offset + slope * u`.
pub fn change_of_variable([offset, slope]: [f64; 2], degree: usize) -> Vec<f64> {
    let mut matrix = vec![0.0; (degree + 1) * degree];
    let mut expansion = vec![0.0; degree + 1];
    expansion[0] = 1.0;
    for k in 0..degree {
        // Multiplies the polynomial in t / slope by u, which is t / slope - offset / slope.
        for i in (0..=k + 1).rev() {
            expansion[i] = expansion[i] * (-offset / slope) + if i > 0 { expansion[i - 1] } else { 0.0 };
            matrix[i * degree + k] =
                if expansion[i] == 0.0 { 0.0 } else { expansion[i] * slope.powi(-(i as i32)) };
        }
    }
    matrix
}

/// Stage two's least-squares problem, on powers scaled to a root mean square of 1.
pub struct CurveProblem<'a> {
    pub problem: Problem,
    /// What each power was multiplied by.
    multipliers: Vec<f64>,
    /// The length of the centred target.
    spread: f64,
    powers: &'a Summary,
    stage: &'a LinearStage,
    settings: &'a Settings,
}

/// The units of the coefficients of `t = user_latent[0] + user_latent[1] * u`.
fn units(user_latent: [f64; 2], multipliers: &[f64]) -> Units {
    let degree = multipliers.len();
    // A penalty beyond these limits acts as an infinite one, or as none.
    let limit =
        |entry: f64| if entry == 0.0 { 0.0 } else { entry.abs().clamp(1e-150, 1e150).copysign(entry) };
    if user_latent[0] == 0.0 {
        let mut power = 1.0;
        let entry = |multiplier: &f64| {
            power /= user_latent[1];
            (multiplier * power).clamp(1e-300, 1e300)
        };
        return Units::Diagonal(multipliers.iter().map(entry).collect());
    }
    let mut entries = change_of_variable(user_latent, degree).split_off(degree);
    for (index, entry) in entries.iter_mut().enumerate() {
        let floor = if index / degree == index % degree { f64::MIN_POSITIVE } else { 0.0 };
        *entry = limit(if entry.is_nan() { 0.0 } else { *entry * multipliers[index % degree] + floor });
    }
    let growth = user_latent[0].abs().max(user_latent[1].abs()).max(1.0);
    let [offset, slope] = user_latent.map(|value| value / growth);
    let (mut inverse, mut expansion) = (vec![0.0; degree * degree], vec![1.0]);
    for k in 0..degree {
        // Multiplies the polynomial in u by t / growth.
        expansion.push(0.0);
        for i in (1..=k + 1).rev() {
            expansion[i] = expansion[i] * offset + expansion[i - 1] * slope;
            inverse[(i - 1) * degree + k] = expansion[i] / multipliers[i - 1];
        }
        expansion[0] *= offset;
    }
    Units::Triangular {
        to_user: Factor::triangle(degree, entries),
        to_scaled: Factor::triangle(degree, inverse),
        growth,
    }
}

impl<'a> CurveProblem<'a> {
    pub fn new(powers: &'a Summary, stage: &'a LinearStage, settings: &'a Settings) -> Self {
        let (degree, root) = (powers.features(), powers.weight.sqrt());
        let mut factor = if settings.fit_intercept { powers.factor.clone() } else { powers.uncentred() };
        let mut inverse_sizes = powers.deviations();
        let spread = root * inverse_sizes.pop().unwrap_or(0.0);
        let (mut noise, mut multipliers) = (Vec::with_capacity(degree), Vec::with_capacity(degree));
        for (k, (value, frame)) in inverse_sizes.iter_mut().zip(&powers.frames).enumerate() {
            // The size before centring, so that a power that is constant but for rounding stays small.
            let size = (*value * *value + frame.origin * frame.origin).sqrt();
            *value = if size > 0.0 { 1.0 / size } else { 1.0 };
            multipliers.push(*value * frame.scale);
            noise.push(root * (EPS * frame.magnitude() * multipliers[k] + (k + 1) as f64 * stage.noise));
        }
        factor.scale_columns(&inverse_sizes);
        let units_count = settings.ridge > 0.0 || settings.rcond.is_some();
        let units = units(if units_count { stage.user_latent } else { [0.0, 1.0] }, &multipliers);
        let problem = Problem {
            factor,
            noise,
            count: powers.count,
            ridge: settings.ridge,
            rcond: settings.rcond,
            units,
        };
        Self { problem, multipliers, spread, powers, stage, settings }
    }

    pub fn user_units(&self) -> Units {
        units(self.stage.user_latent, &self.multipliers)
    }

    /// The curve of each degree, or `None` where it fails numerically.
    pub fn curves(&self, degrees: RangeInclusive<usize>) -> Result<Vec<Option<Curve>>> {
        let solver = self.problem.solver();
        let usable = |curve: &Curve| curve.coefficients.iter().all(|value| value.is_finite());
        let curve = |degree: usize| {
            let in_range = self.powers.frames[degree - 1].magnitude() < LARGEST_POWER;
            match self.curve(&solver, degree) {
                Err(Error::Overflow(_)) => Ok(None),
                curve => Ok(Some(curve?).filter(|curve| in_range && usable(curve))),
            }
        };
        degrees.map(curve).collect()
    }

    fn curve(&self, solver: &Solver, degree: usize) -> Result<Curve> {
        let solution = solver.solve(degree)?;
        let band = self.band(&solution.coefficients, solution.rank).filter(|_| self.settings.bounded);
        let (target, mut coefficients) = (self.powers.target(), Vec::with_capacity(degree + 1));
        coefficients.push(0.0);
        coefficients
            .extend(solution.coefficients.iter().zip(&self.multipliers).map(|(value, by)| value * by));
        let mut centre = 0.0;
        if self.settings.fit_intercept {
            let mean: f64 = coefficients[1..]
                .iter()
                .zip(&self.powers.frames)
                .map(|(value, frame)| value * frame.mean())
                .sum();
            (centre, coefficients[0]) = (target.mean(), target.tail - mean);
        }
        let slope = self.stage.rise / self.stage.target.scale;
        Ok(Curve { centre, unit: 1.0 / target.scale, coefficients, slope, band, rank: solution.rank })
    }

    /// The training range, widened the more the better the fit is. An exact fit has none.
    fn band(&self, scaled: &[f64], rank: usize) -> Option<[f64; 2]> {
        let (target, weight) = (self.powers.target(), self.powers.weight);
        let proves_little = weight.max(self.powers.count as f64) <= 2.0 * (self.stage.rank + rank) as f64;
        let mut margin = BAND_MARGIN * (target.high - target.low);
        if target.is_constant() {
            margin = 0.0;
        } else if !proves_little {
            let residual = self.problem.factor.length_of(scaled, 1.0);
            let terms: f64 = scaled.iter().map(|value| value.abs()).sum();
            if residual <= EPS * weight.sqrt() * (4.0 * target.magnitude() * target.scale + 64.0 * terms) {
                return None;
            }
            margin *= self.spread / residual;
        }
        Some([target.low - margin, target.high + margin]).filter(|[low, high]| (high - low).is_finite())
    }
}
