//! Weighted mean errors. Near float64's limits they are summed exactly and rounded once, so that a
//! result that can be represented is never lost on the way.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};

use crate::engine::linalg::unit_scale;
use crate::engine::runtime;

/// Sizes of residuals and weights whose products stay far from float64's limits.
const ORDINARY: std::ops::Range<f64> = 1e-90..1e90;
/// Every finite float64 is a whole multiple of 2 to the minus this.
const FRACTION_BITS: usize = 1074;

/// A finite value as a count of float64's smallest step.
fn steps(value: f64) -> BigInt {
    let (mantissa, exponent, sign) = num_traits::Float::integer_decode(value);
    ((BigInt::from(mantissa) * sign) << (i32::from(exponent) + 1 + FRACTION_BITS as i32)) >> 1
}

/// `sum / weight`, where `sum` has `factors` more factors counted in steps than `weight` has.
fn rounded(sum: BigInt, weight: &BigInt, factors: usize) -> f64 {
    BigRational::new_raw(sum, weight << (factors * FRACTION_BITS)).to_f64().unwrap_or(f64::NAN)
}

/// The weighted mean of `(value, weight)` pairs, rounded once.
fn exact_mean(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    if !pairs.clone().all(|(value, weight)| value.is_finite() && weight.is_finite()) {
        return pairs.map(|(value, weight)| value * weight).sum();
    }
    let weight: BigInt = pairs.clone().map(|(_, weight)| steps(weight)).sum();
    if weight.is_positive() {
        rounded(pairs.map(|(value, weight)| steps(value) * steps(weight)).sum(), &weight, 1)
    } else {
        f64::NAN
    }
}

/// Mean errors over some rows, each row's being the mean over its outputs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Errors {
    /// The mean squared error.
    pub mse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The sum of the rows' weights.
    pub weight: f64,
}

impl Errors {
    /// From row-major targets and predictions, and one finite weight per row. Rows of weight 0 are
    /// left out, whatever they hold.
    pub fn new(targets: &[f64], predictions: &[f64], weights: &[f64]) -> Self {
        let outputs = (targets.len() / weights.len().max(1)).max(1);
        let rows = || {
            targets
                .chunks_exact(outputs)
                .zip(predictions.chunks_exact(outputs))
                .zip(weights)
                .filter(|(_, weight)| **weight > 0.0)
        };
        let (mut squares, mut distances, mut total, mut ordinary) = (0.0, 0.0, 0.0, true);
        for ((targets, predictions), weight) in rows() {
            let (mut square, mut distance) = (0.0, 0.0);
            for (target, prediction) in targets.iter().zip(predictions) {
                square += (target - prediction).powi(2);
                distance += (target - prediction).abs();
            }
            ordinary &= ORDINARY.contains(weight) & ((distance == 0.0) | ORDINARY.contains(&distance));
            (squares, distances, total) =
                (squares + weight * square, distances + weight * distance, total + weight);
        }
        let is_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        if ordinary
            || !rows().all(|((targets, predictions), weight)| {
                is_finite(targets) && is_finite(predictions) && weight.is_finite()
            })
        {
            let cells = total * outputs as f64;
            return Self { mse: squares / cells, mae: distances / cells, weight: total };
        }

        let [mut squares, mut distances, mut cells] = [BigInt::ZERO; 3];
        for ((targets, predictions), &weight) in rows() {
            runtime::checkpoint();
            let weight = steps(weight);
            for (&target, &prediction) in targets.iter().zip(predictions) {
                let distance = (steps(target) - steps(prediction)).abs();
                let weighted = &weight * &distance;
                squares += &weighted * distance;
                distances += weighted;
                cells += &weight;
            }
        }
        Self { mse: rounded(squares, &cells, 2), mae: rounded(distances, &cells, 1), weight: total }
    }
}

/// The squared errors of several folds, taken together.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PooledErrors {
    /// The mean over the folds.
    pub mean_mse: f64,
    /// The population standard deviation over the folds.
    pub std_mse: f64,
    /// The mean weighted by each fold's weight. It lies between the smallest and the largest.
    pub pooled_mse: f64,
}

impl PooledErrors {
    /// From each fold's `(mse, weight)`.
    pub fn new(folds: &[(f64, f64)]) -> Self {
        let mean_mse = exact_mean(folds.iter().map(|&(mse, _)| (mse, 1.0)));
        let scale = unit_scale(folds.iter().fold(0.0, |largest, (mse, _)| mse.max(largest)));
        let squares: f64 = folds.iter().map(|(mse, _)| ((mse - mean_mse) * scale).powi(2)).sum();
        Self {
            mean_mse,
            std_mse: (squares / folds.len() as f64).sqrt() / scale,
            pooled_mse: exact_mean(folds.iter().copied()),
        }
    }
}
