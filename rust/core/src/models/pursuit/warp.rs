//! Each column's way into the model: standardised, and through `asinh` where it is skewed or has
//! heavy tails. With its centre and width, `asinh` covers logarithms and straight lines alike.

use serde::{Deserialize, Serialize};

use crate::engine::linalg::EPS;
use crate::engine::simd::vectorised;
use crate::expression::{Expression, Function, Operation, Value};

/// StageInput are held to this size, so that no square of them overflows.
pub const LARGEST: f64 = 1e100;

/// `asinh` to a few ulps of 1, in operations that the compiler vectorises. The standard library's
/// is a call per value, and would be most of a prediction's time.
#[inline(always)]
pub fn asinh(value: f64) -> f64 {
    let argument = value.abs() + (value * value + 1.0).sqrt();
    // argument = mantissa * 2^exponent, with the mantissa between √½ and √2.
    let biased = (argument.to_bits() + (1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits())) >> 52;
    let mantissa = f64::from_bits(argument.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(biased | 2f64.powi(52).to_bits()) - (2f64.powi(52) + 1023.0);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for k in (0..10).rev() {
        series = series * (ratio * ratio) + 2.0 / f64::from(2 * k + 1);
    }
    (exponent * std::f64::consts::LN_2 + ratio * series).copysign(value)
}

/// `u = (x - centre) * slope`, then `(asinh(u) - shift) * gain` where it is bent.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Warp {
    pub column: usize,
    pub centre: f64,
    pub slope: f64,
    /// `[shift, gain]`.
    pub bend: Option<[f64; 2]>,
}

impl Warp {
    #[inline(always)]
    fn linear(&self, value: f64) -> f64 {
        ((value - self.centre) * self.slope).clamp(-LARGEST, LARGEST)
    }

    pub fn apply(&self, values: &[f64], out: &mut [f64]) {
        vectorised!(|_simd| match self.bend {
            Some([shift, gain]) =>
                for (out, &value) in out.iter_mut().zip(values) {
                    *out = (asinh(self.linear(value)) - shift) * gain;
                },
            None =>
                for (out, &value) in out.iter_mut().zip(values) {
                    *out = self.linear(value);
                },
        });
    }

    /// The value that it turns into `warped`.
    pub fn invert(&self, warped: f64) -> f64 {
        self.centre + self.bend.map_or(warped, |[shift, gain]| (warped / gain + shift).sinh()) / self.slope
    }

    #[inline(always)]
    pub fn derivative(&self, value: f64) -> f64 {
        self.bend
            .map_or(self.slope, |[_, gain]| self.slope * gain / (self.linear(value).powi(2) + 1.0).sqrt())
    }

    /// The warp that makes a column most nearly normal, if it is clearly better than this plain one.
    /// `sample` holds values with their weights.
    pub fn bent(&self, mut sample: Vec<[f64; 2]>) -> Option<Self> {
        sample.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        let total: f64 = sample.iter().map(|[_, weight]| weight).sum();
        let distinct = sample
            .chunk_by(|a, b| a[0] == b[0])
            .map(|same| (same[0][0], same.iter().map(|[_, weight]| weight / total).sum::<f64>()));
        let (values, shares): (Vec<_>, Vec<_>) = distinct.unzip();
        if values.len() <= 3 {
            return None;
        }
        let mut below = 0.0;
        let levels: Vec<_> = shares
            .iter()
            .map(|share| {
                below += share;
                below - share / 2.0
            })
            .collect();
        // Tukey's lambda distribution is close to the normal one, and has simple quantiles.
        let scores: Vec<_> =
            levels.iter().map(|level| level.powf(0.14) - (1.0 - level).max(0.0).powf(0.14)).collect();
        let mean = |term: &dyn Fn(usize) -> f64| (0..values.len()).map(|i| shares[i] * term(i)).sum::<f64>();
        let score_mean = mean(&|i| scores[i]);
        let score_variance = mean(&|i| (scores[i] - score_mean).powi(2));

        let mut warped = vec![0.0; values.len()];
        // The share of the scores' variance that a warp misses, and the warp standardised.
        let mut judge = |warp: Self| {
            warp.apply(&values, &mut warped);
            let [mut sum, mut square, mut product] = [0.0; 3];
            // One wild cell is tamed by the bend, and must not set the scale for all the others.
            let limit = if warp.bend.is_some() { 8.0 } else { f64::INFINITY };
            for ((value, share), score) in
                warped.iter().map(|value| value.clamp(-limit, limit)).zip(&shares).zip(&scores)
            {
                (sum, square, product) = (
                    sum + share * value,
                    square + share * value * value,
                    product + share * value * (score - score_mean),
                );
            }
            let variance = square - sum * sum;
            (
                1.0 - product * product / (variance * score_variance),
                Self { bend: Some([sum, 1.0 / variance.sqrt()]), ..warp },
            )
        };
        // The offset keeps a level that is exactly a quantile from being decided by rounding.
        let quantile =
            |level: f64| values[levels.partition_point(|&other| other < level - 1e-9).min(values.len() - 1)];
        let spread = [0.25, 0.1, 0.01, 0.0]
            .map(|tail| quantile(1.0 - tail) - quantile(tail))
            .into_iter()
            .find(|&spread| spread > 0.0)?;
        let mut best = (0.7 * judge(*self).0 - 0.005, None);
        for centre in [0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0].map(quantile) {
            for width in [2.0, 1.0, 0.5, 0.25, 0.125] {
                let (missed, warp) =
                    judge(Self { centre, slope: 1.0 / (width * spread), bend: Some([0.0, 1.0]), ..*self });
                if missed < best.0 - 1e6 * EPS && warp.slope.is_finite() {
                    best = (missed, Some(warp));
                }
            }
        }
        best.1
    }
}

/// Adds one warped input per warp to an expression.
pub fn lower_warps(warps: &[Warp], columns: &[Value], expression: &mut Expression) -> Vec<Value> {
    let name = |warp: &Warp| format!("{}{}", if warp.bend.is_some() { "bent" } else { "u" }, warp.column);
    let linear =
        |warp: &Warp| (None, Operation::affine(0.0, [(columns[warp.column], warp.centre, warp.slope)]));
    let linear = expression.add_all(warps.iter().map(linear));
    let clamp = |(warp, value): (&Warp, Value)| {
        (
            warp.bend.is_none().then(|| name(warp)),
            Operation::Clamp { value, limits: [-LARGEST, LARGEST], trend: None },
        )
    };
    let mut inputs = expression.add_all(warps.iter().zip(linear).map(clamp));
    let bent: Vec<_> = warps.iter().enumerate().filter_map(|(j, warp)| Some((j, warp.bend?))).collect();
    let curved = expression.add_all(
        bent.iter().map(|&(j, _)| (None, Operation::Unary { function: Function::Asinh, value: inputs[j] })),
    );
    let standardise = |(&(j, [shift, gain]), value): (&(usize, [f64; 2]), Value)| {
        (Some(name(&warps[j])), Operation::affine(0.0, [(value, shift, gain)]))
    };
    for (&(j, _), value) in bent.iter().zip(expression.add_all(bent.iter().zip(curved).map(standardise))) {
        inputs[j] = value;
    }
    inputs
}

#[cfg(test)]
mod tests {
    #[test]
    fn asinh_matches_the_standard_library() {
        for i in -4000..4000 {
            let value = (f64::from(i) / 40.0).sinh();
            assert!(
                (super::asinh(value) - value.asinh()).abs()
                    <= 2.0 * f64::EPSILON * value.asinh().abs().max(1.0),
                "{value}"
            );
        }
    }
}
