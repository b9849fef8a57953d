//! Prediction intervals: quantiles of the held-out errors, stretched by each row's noise and doubt.

use std::f64::consts::PI;
use std::sync::LazyLock;

use itertools::izip;

use super::noise::Noise;
use super::noise_fit::{HeldOutRow, NoiseInput, fit_noise, usual_error};
use crate::engine::linalg::interpolate;
use crate::engine::rows::Block;
use crate::errors::{ParameterError, Result, Unsupported, ensure};
use crate::expression::{Expression, Function, Value};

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

/// Quantiles of the errors of rows whose weights add up to `observations`.
fn quantiles(rows: &[HeldOutRow], observations: f64) -> Vec<f64> {
    let mut sorted: Vec<_> = rows.iter().map(|row| [row.error, row.weight]).collect();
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

/// Fits the noise of the errors of one sign to the prediction, and divides them by it. Near a limit of the
/// target, one side of an interval is much shorter than the other.
fn fit_side(rows: &mut [HeldOutRow], sign: f64) -> Noise {
    let is_on_side = |row: &HeldOutRow| sign * row.error > 0.0;
    let (noise, sizes) = fit_noise(&rows.iter().copied().filter(is_on_side).collect::<Vec<_>>(), &[]);
    rows.iter_mut().filter(|row| is_on_side(row)).zip(sizes).for_each(|(row, size)| divide(row, size));
    noise
}

fn divide(row: &mut HeldOutRow, size: f64) {
    row.error = (row.error / size).clamp(f64::MIN, f64::MAX);
}

/// All that a model keeps for its intervals.
#[derive(Debug, Clone, PartialEq)]
pub struct Intervals {
    /// Of the held-out errors divided by their rows' sizes, at the [`levels`] of their number.
    pub(crate) quantiles: Vec<f64>,
    /// The number of independent errors behind them. It is infinite where they are taken as exact.
    pub(crate) observations: f64,
    /// Their usual size, which is the scale of the exponential tails beyond the largest of them.
    pub(crate) tail: f64,
    pub(crate) noise: Noise,
    /// What multiplies the size below the prediction, and above it.
    pub(crate) sides: [Noise; 2],
    /// Whether the ends are held at zero or above.
    pub(crate) stops_at_zero: bool,
}

impl Intervals {
    /// Calibrates on rows whose errors are finite.
    pub(crate) fn new(rows: &[HeldOutRow], inputs: &[NoiseInput], sign: TargetSign) -> Self {
        let ((noise, sizes), observations) =
            (fit_noise(rows, inputs), rows.iter().map(|row| row.weight).sum());
        let mut scaled = rows.to_vec();
        scaled.iter_mut().zip(&sizes).for_each(|(row, &size)| divide(row, size));
        let sides = [-1.0, 1.0].map(|sign| fit_side(&mut scaled, sign));
        let tail = usual_error(&scaled, observations);
        let near_zero = rows.iter().zip(&sizes).filter(|(row, size)| row.prediction < tail * *size);
        let stops_at_zero = match sign {
            TargetSign::Any => false,
            TargetSign::NonNegative => true,
            TargetSign::SeenNonNegative => {
                is_proportional(rows, observations)
                    || near_zero.map(|(row, _)| row.weight).sum::<f64>() >= ROWS_AT_ZERO
            }
        };
        Self { quantiles: quantiles(&scaled, observations), observations, tail, noise, sides, stops_at_zero }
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
        let deviations = LOGISTIC_SCALE * ((1.0 - outside) / outside).ln();
        // Few errors leave their scale uncertain, and they flatter the model that they helped to choose. As in
        // Student's distribution, that matters more for a higher coverage.
        let caution = 1.0 + deviations * deviations / self.observations;
        let usual = [beyond - at(outside), at((1.0 + coverage) / 2.0) + beyond]
            .map(|margin| caution * margin.max(0.0));
        Ok(Margins { intervals: self, usual, deviations })
    }

    /// Whether it can be used on rows of `width` encoded columns without a panic.
    pub(crate) fn is_consistent(&self, width: usize) -> bool {
        self.noise.is_consistent(width) && self.sides.iter().all(|side| side.is_consistent(width))
    }
}

/// Intervals at one coverage.
pub struct Margins<'a> {
    intervals: &'a Intervals,
    /// How far below and above the prediction the ends lie, in a row of the usual size.
    usual: [f64; 2],
    /// The standard deviations of doubt that this coverage needs.
    deviations: f64,
}

/// The memory that [`Margins::write`] reuses.
#[derive(Default)]
pub(crate) struct MarginMemory {
    sizes: [Vec<f64>; 3],
    line: Vec<f64>,
}

impl Margins<'_> {
    /// The cost of one row, in multiply-adds.
    pub(crate) fn row_cost(&self) -> usize {
        let Intervals { noise, sides, .. } = self.intervals;
        sides.iter().chain([noise]).map(Noise::row_cost).sum()
    }

    /// Adds what [`Self::write`] computes to an expression, and returns the prediction and the two ends. `doubt`
    /// is given the usual error, and adds a variance.
    pub(crate) fn lower(
        &self,
        expression: &mut Expression,
        prediction: Value,
        columns: &[Value],
        doubt: impl FnOnce(&mut Expression, Value) -> Value,
    ) -> [Value; 3] {
        let Intervals { noise, sides, tail, stops_at_zero, .. } = self.intervals;
        let size = noise.lower(expression, prediction, columns);
        let usual_error = expression.sum(0.0, [(size, *tail)]);
        let variance = doubt(expression, usual_error);
        let [below, above] = [0, 1].map(|side| {
            let stretch = sides[side].lower(expression, prediction, columns);
            let square = expression.product([size, size, stretch, stretch]);
            let sum = expression
                .sum(0.0, [(square, self.usual[side].powi(2)), (variance, self.deviations.powi(2))]);
            expression.unary(Function::Sqrt, sum)
        });
        let limits = [if *stops_at_zero { 0.0 } else { f64::NEG_INFINITY }, f64::INFINITY];
        let (low, start) =
            (expression.sum(0.0, [(prediction, 1.0), (below, -1.0)]), expression.clamp(prediction, limits));
        [prediction, expression.clamp(low, limits), expression.sum(0.0, [(start, 1.0), (above, 1.0)])]
    }

    /// Writes the two ends for each prediction, and returns whether they are finite. `doubt` is given a row
    /// and its usual error, and returns the standard deviation of what held-out errors do not show there.
    pub(crate) fn write<'a>(
        &self,
        predictions: &[f64],
        columns: impl Fn() -> &'a Block,
        doubt: impl Fn(usize, f64) -> f64,
        MarginMemory { sizes, line }: &mut MarginMemory,
        out: &mut [f64],
    ) -> bool {
        let Intervals { noise, sides: [below, above], tail, stops_at_zero, .. } = self.intervals;
        for (noise, sizes) in [noise, below, above].into_iter().zip(&mut *sizes) {
            noise.sizes(predictions, &columns, sizes, line);
        }
        let ([sizes, below, above], floor) = (&*sizes, if *stops_at_zero { 0.0 } else { f64::NEG_INFINITY });
        // Unlike `max`, this keeps a NaN.
        let held = |value: f64| if value < floor { floor } else { value };
        let rows = izip!(out.as_chunks_mut::<2>().0, predictions, sizes, below, above);
        for (row, (ends, &prediction, size, below, above)) in rows.enumerate() {
            let (mut margins, doubt) =
                ([self.usual[0] * size * below, self.usual[1] * size * above], doubt(row, tail * size));
            if doubt > 0.0 {
                margins = margins.map(|margin| margin.hypot(self.deviations * doubt));
            }
            *ends = [held(prediction - margins[0]), held(prediction) + margins[1]];
        }
        out.iter().fold(true, |are_finite, end| are_finite & end.is_finite())
    }
}
