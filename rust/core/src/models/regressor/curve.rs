//! The polynomial of the latent, and the one rule by which it predicts.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::scratch::RowValuesMut;
use crate::engine::linalg::EPS;
use crate::engine::simd::{group, in_groups, vectorised, vectors, vectors_mut};
use crate::expression::{Expression, Operation, Value};
use crate::models::band::NEGLIGIBLE_MOVE;

/// A curve that is bounded by this cannot overflow, whatever the rounding.
const SAFE_VALUE: f64 = 1e300;
/// A clamp that moves a value by less than this share of the curve's centre has only undone rounding.
const CENTRE_ROUNDING: f64 = 4.0 * EPS;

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

#[inline(always)]
pub fn clamp<S: Simd>(simd: S, value: S::f64s, low: S::f64s, high: S::f64s) -> S::f64s {
    simd.min_f64s(simd.max_f64s(value, low), high)
}

impl Curve {
    pub fn degree(&self) -> usize {
        self.coefficients.len() - 1
    }

    /// The raw value at `u`, times `scale`, a power of two.
    #[inline(always)]
    pub fn polynomial<S: Simd, const N: usize>(&self, simd: S, u: [S::f64s; N], scale: f64) -> [S::f64s; N] {
        let (&top, lower) = self.coefficients.split_last().expect("a constant term");
        let mut raw = [simd.splat_f64s(top); N];
        for &coefficient in lower.iter().rev() {
            for i in 0..N {
                raw[i] = simd.mul_add_e_f64s(raw[i], u[i], simd.splat_f64s(coefficient));
            }
        }
        let (unit, centre) = (simd.splat_f64s(self.unit * scale), simd.splat_f64s(self.centre * scale));
        for i in 0..N {
            raw[i] = simd.mul_add_e_f64s(raw[i], unit, centre);
        }
        raw
    }

    /// The fixed limits to which predictions are clamped, if no latent or trend in these ranges widens
    /// the band and nothing can overflow.
    pub fn fixed_limits(&self, latents: [f64; 2], trends: Option<[f64; 2]>) -> Option<[f64; 2]> {
        let reach = latents[0].abs().max(latents[1].abs()).max(1.0);
        let bound = self.coefficients.iter().rev().fold(0.0, |bound, value| bound * reach + value.abs());
        let [low, high] = self.band.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        let is_inside = |values: [f64; 2]| values.iter().all(|value| low < *value && *value < high);
        (bound * self.unit + self.centre.abs() < SAFE_VALUE
            && is_inside(latents.map(|u| self.centre + self.slope * u))
            && trends.is_none_or(is_inside))
        .then_some([low, high])
    }

    /// The prediction rule. A `trend` adds a network's last clamp.
    #[inline(always)]
    pub fn evaluate<S: Simd, const N: usize>(
        &self,
        simd: S,
        u: [S::f64s; N],
        trend: Option<[S::f64s; N]>,
    ) -> Evaluated<S::f64s, N> {
        let (raw, centre) = (self.polynomial(simd, u, 1.0), simd.splat_f64s(self.centre));
        let mut bounded = raw;
        if let Some([low, high]) = self.band {
            let (low, high) = (simd.splat_f64s(low), simd.splat_f64s(high));
            for i in 0..N {
                let linear = simd.mul_add_e_f64s(u[i], simd.splat_f64s(self.slope), centre);
                let mut value = clamp(simd, raw[i], simd.min_f64s(low, linear), simd.max_f64s(high, linear));
                if let Some(trend) = trend {
                    value = clamp(simd, value, simd.min_f64s(low, trend[i]), simd.max_f64s(high, trend[i]));
                }
                // Zero times the raw value keeps an overflow visible.
                bounded[i] = simd.mul_add_e_f64s(raw[i], simd.splat_f64s(0.0), value);
            }
        }
        Evaluated { raw, bounded }
    }

    /// Computes each row's prediction from its latent, and marks the rows that a clamp moved.
    pub fn apply(&self, row_values: &mut RowValuesMut, has_trend: bool) {
        let rounding = NEGLIGIBLE_MOVE * self.band.map_or(0.0, |[low, high]| high - low)
            + CENTRE_ROUNDING * self.centre.abs();
        vectorised!(|simd| {
            let (latent, trend) = (vectors(simd, row_values.latent), vectors(simd, row_values.trend));
            let (value, moved) = (vectors_mut(simd, row_values.value), vectors_mut(simd, row_values.moved));
            in_groups!(latent.len(), N, |at| {
                let trend = if has_trend { Some(group(trend, at)) } else { None };
                let Evaluated { raw, bounded } = self.evaluate::<_, N>(simd, group(latent, at), trend);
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

    /// Adds the clamp of `value` to the band, widened to `trend`, if there is a band.
    pub fn lower_clamp(
        &self,
        expression: &mut Expression,
        name: Option<String>,
        value: Value,
        trend: Option<Value>,
    ) -> Value {
        self.band.map_or(value, |limits| expression.add(name, Operation::Clamp { value, limits, trend }))
    }

    /// Sets each row's trend to its linear prediction.
    pub fn set_trend(&self, row_values: &mut RowValuesMut) {
        vectorised!(|_simd| for (trend, u) in row_values.trend.iter_mut().zip(row_values.latent.iter()) {
            *trend = self.centre + self.slope * u;
        });
    }
}
