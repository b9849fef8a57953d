//! Prediction intervals: quantiles of the held-out errors, stretched by each row's noise and doubt.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::noise::Noise;
use super::noise_fit::{HeldOutRow, NoiseInput, fit_noise};
use crate::engine::rows::Block;
use crate::errors::{ParameterError, Result, Unsupported, ensure};

const QUANTILES: usize = 129;
static LEVELS: LazyLock<Vec<f64>> = LazyLock::new(|| levels(QUANTILES));
/// Zero is a barrier if no target crossed it, though this many predictions lay within a usual error of it.
const ROWS_AT_ZERO: f64 = 10.0;
/// In the test for proportional noise, no prediction counts as less than this share of their mean.
const LEAST_PREDICTION: f64 = 0.1;
/// The scale of a logistic distribution whose standard deviation is 1.
const LOGISTIC_SCALE: f64 = 0.551_328_895_421_792;

/// Levels spaced as Chebyshev points, so that they crowd into the tails.
fn levels(count: usize) -> Vec<f64> {
    (0..count).map(|i| (1.0 - (PI * i as f64 / (count - 1) as f64).cos()) / 2.0).collect()
}

/// The value at `at` of the broken line through `(positions[i], value(i))`, flat beyond its ends.
fn interpolate(positions: &[f64], value: impl Fn(usize) -> f64, at: f64) -> f64 {
    match positions.partition_point(|&position| position <= at) {
        0 => value(0),
        i if i == positions.len() => value(i - 1),
        i => {
            let share = (at - positions[i - 1]) / (positions[i] - positions[i - 1]);
            (1.0 - share) * value(i - 1) + share * value(i)
        }
    }
}

/// Quantiles of `[error, weight]` pairs whose weights add up to `observations`.
fn quantiles(mut sorted: Vec<[f64; 2]>, observations: f64) -> Vec<f64> {
    if sorted.is_empty() {
        return Vec::new();
    }
    sorted.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    // The i-th of n rows lies at i / (n + 1): the chance that a new error is lower. A weight of 2 is two
    // such rows.
    let (mut positions, mut below) = (Vec::with_capacity(2 * sorted.len()), 0.5);
    for [_, weight] in &sorted {
        let inset = weight.min(1.0) / 2.0;
        positions.extend([below + inset, below + weight - inset]);
        below += weight;
    }
    LEVELS
        .iter()
        .map(|level| interpolate(&positions, |i| sorted[i / 2][0], level * (observations + 1.0)))
        .collect()
}

/// What is known of the targets' sign.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TargetSign {
    Any,
    /// No training target is negative.
    SeenNonNegative,
    /// The loss allows no negative target.
    NonNegative,
}

impl TargetSign {
    pub fn of(mut targets: impl Iterator<Item = f64>) -> Self {
        if targets.all(|target| target >= 0.0) { Self::SeenNonNegative } else { Self::Any }
    }
}

/// Whether errors in proportion to the prediction are likelier than errors of one size.
fn is_proportional(rows: &[HeldOutRow], observations: f64) -> bool {
    let mean = |term: &dyn Fn(&HeldOutRow) -> f64| {
        rows.iter().map(|row| row.weight / observations * term(row)).sum::<f64>()
    };
    let usual = mean(&|row| row.prediction.abs());
    let size = |row: &HeldOutRow| (row.prediction / usual).max(LEAST_PREDICTION);
    mean(&|row| row.error.abs() / size(row)) * mean(&|row| size(row).ln()).exp()
        < mean(&|row| row.error.abs())
}

/// All that a model keeps for its intervals.
#[derive(Debug, Clone, PartialEq)]
pub struct Intervals {
    /// Of the held-out errors divided by their rows' sizes, at the [`levels`] of their number.
    pub(crate) quantiles: Vec<f64>,
    /// The number of independent errors behind them.
    pub(crate) observations: f64,
    /// The scale of the exponential tails that lie beyond the largest of those errors.
    pub(crate) tail: f64,
    pub(crate) noise: Noise,
    /// Whether the ends are held at zero or above.
    pub(crate) stops_at_zero: bool,
}

impl Intervals {
    /// Calibrates on rows whose errors are finite.
    pub(crate) fn new(rows: &[HeldOutRow], inputs: &[NoiseInput], sign: TargetSign) -> Self {
        let ((noise, sizes), observations) =
            (fit_noise(rows, inputs), rows.iter().map(|row| row.weight).sum());
        let scaled =
            |(row, size): (&HeldOutRow, &f64)| [(row.error / size).clamp(f64::MIN, f64::MAX), row.weight];
        let errors: Vec<_> = rows.iter().zip(&sizes).map(scaled).collect();
        let tail = errors
            .iter()
            .map(|[error, weight]| weight / observations * error.abs())
            .sum::<f64>()
            .min(f64::MAX);
        let near_zero = rows.iter().zip(&sizes).filter(|(row, size)| row.prediction < tail * *size);
        let stops_at_zero = match sign {
            TargetSign::Any => false,
            TargetSign::NonNegative => true,
            TargetSign::SeenNonNegative => {
                is_proportional(rows, observations)
                    || near_zero.map(|(row, _)| row.weight).sum::<f64>() >= ROWS_AT_ZERO
            }
        };
        Self { quantiles: quantiles(errors, observations), observations, tail, noise, stops_at_zero }
    }

    /// The intervals that are meant to hold `coverage` of new rows.
    pub fn at(&self, coverage: f64) -> Result<Margins<'_>> {
        ensure!(coverage > 0.0 && coverage < 1.0, ParameterError::Coverage(coverage));
        ensure!(self.quantiles.len() > 1, Unsupported::NoHeldOutRows);
        let own_levels = (self.quantiles.len() != QUANTILES).then(|| levels(self.quantiles.len()));
        let at =
            |level: f64| interpolate(own_levels.as_ref().unwrap_or(&LEVELS), |i| self.quantiles[i], level);
        let outside = (1.0 - coverage) / 2.0;
        // A new error passes the largest of n once in n + 1 times. Any rarer level lies in the tail.
        let beyond = self.tail * (-(outside * (self.observations + 1.0)).ln()).max(0.0);
        Ok(Margins {
            intervals: self,
            below: (beyond - at(outside)).max(0.0),
            above: (at((1.0 + coverage) / 2.0) + beyond).max(0.0),
            per_doubt: LOGISTIC_SCALE * ((1.0 - outside) / outside).ln(),
        })
    }

    /// Whether it can be used on rows of `width` encoded columns without a panic.
    pub(crate) fn is_consistent(&self, width: usize) -> bool {
        self.noise.is_consistent(width)
    }
}

/// Intervals at one coverage.
pub struct Margins<'a> {
    intervals: &'a Intervals,
    /// How far the ends lie from the prediction in a row of the usual size.
    below: f64,
    above: f64,
    /// The margin that one standard deviation of doubt needs.
    per_doubt: f64,
}

impl Margins<'_> {
    /// The cost of one row, in multiply-adds.
    pub(crate) fn row_cost(&self) -> usize {
        4 * self.intervals.noise.factors.iter().map(|factor| factor.knots.len() + 1).sum::<usize>() + 8
    }

    /// Writes the two ends for each prediction, and returns whether they are finite. `doubt` is given a row
    /// and its usual error, and returns the standard deviation of what held-out errors do not show there.
    pub(crate) fn write<'a>(
        &self,
        predictions: &[f64],
        columns: impl Fn() -> &'a Block,
        doubt: impl Fn(usize, f64) -> f64,
        memory: &mut [Vec<f64>; 2],
        out: &mut [f64],
    ) -> bool {
        let Intervals { noise, tail, stops_at_zero, .. } = self.intervals;
        noise.sizes(predictions, columns, memory);
        let floor = if *stops_at_zero { 0.0 } else { f64::NEG_INFINITY };
        let rows = out.as_chunks_mut::<2>().0.iter_mut().zip(predictions).zip(&memory[0]);
        for (row, ((ends, &prediction), size)) in rows.enumerate() {
            let (mut below, mut above, doubt) =
                (self.below * size, self.above * size, doubt(row, tail * size));
            if doubt > 0.0 {
                (below, above) = (below.hypot(self.per_doubt * doubt), above.hypot(self.per_doubt * doubt));
            }
            // Unlike `max`, this keeps a NaN.
            let held = |value: f64| if value < floor { floor } else { value };
            *ends = [held(prediction - below), held(prediction) + above];
        }
        out.iter().fold(true, |are_finite, end| are_finite & end.is_finite())
    }
}
