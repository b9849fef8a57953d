//! The distribution of held-out errors, small enough to save, from which intervals come.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::rows::pick;
use crate::runtime::computed_once;

/// Rows sampled at most. A 90% interval's coverage then has a standard error of about 0.4%.
const SAMPLED_ROWS: usize = 8192;
const QUANTILES: usize = 129;

/// Levels spaced as Chebyshev points, so that they crowd into the tails.
static LEVELS: LazyLock<[f64; QUANTILES]> =
    LazyLock::new(|| std::array::from_fn(|i| (1.0 - (PI * i as f64 / (QUANTILES - 1) as f64).cos()) / 2.0));

/// Residuals, each with its weight.
pub(crate) type Sample = Vec<[f64; 2]>;

/// The rows of `range` that are in the sample: one from each equal stretch of the data, chosen by a
/// hash of its position alone, so that the sample is the same however the rows are divided.
pub(crate) fn sampled_rows(count: usize, offset: usize, range: Range<usize>) -> impl Iterator<Item = usize> {
    sample_rows(count.div_ceil(SAMPLED_ROWS), offset, range)
}

/// One row of `range` from each `stretch` rows of the data, in a table that starts at row `offset`.
pub(crate) fn sample_rows(stretch: usize, offset: usize, range: Range<usize>) -> impl Iterator<Item = usize> {
    let (stretch, range) = (stretch.max(1), range.start + offset..range.end + offset);
    let chosen = move |i: usize| i * stretch + pick(i as u64, stretch);
    (range.start / stretch..range.end.div_ceil(stretch))
        .map(chosen)
        .filter(move |row| range.contains(row))
        .map(move |row| row - offset)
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

/// Quantiles of the target less its held-out prediction. Sorting for them costs as much as a small
/// search, so it waits until they are needed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Residuals {
    sample: Arc<Sample>,
    quantiles: OnceLock<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    quantiles: Vec<f64>,
}

impl From<Stored> for Residuals {
    fn from(stored: Stored) -> Self {
        Self { sample: Arc::default(), quantiles: stored.quantiles.into() }
    }
}

impl From<Residuals> for Stored {
    fn from(residuals: Residuals) -> Self {
        Self { quantiles: residuals.quantiles().to_vec() }
    }
}

impl Residuals {
    pub(crate) fn from_sample(sample: Sample) -> Self {
        Self { sample: sample.into(), quantiles: OnceLock::new() }
    }

    fn quantiles(&self) -> &[f64] {
        computed_once(&self.quantiles, || self.compute_quantiles()).as_slice()
    }

    fn compute_quantiles(&self) -> Vec<f64> {
        if self.sample.is_empty() {
            return Vec::new();
        }
        let mut sorted = self.sample.to_vec();
        sorted.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        // The i-th of n rows lies at i / (n + 1): the chance that a new error is lower. A weight of 2
        // is two such rows, and weights that average below 1 are scaled up to it.
        let total: f64 = sorted.iter().map(|[_, weight]| weight).sum();
        let one = (total / sorted.len() as f64).min(1.0);
        let (mut positions, mut below) = (Vec::with_capacity(2 * sorted.len()), one / 2.0);
        for [_, weight] in &sorted {
            let inset = weight.min(one) / 2.0;
            positions.extend([below + inset, below + weight - inset]);
            below += weight;
        }
        let quantile = |level: &f64| interpolate(&positions, |i| sorted[i / 2][0], level * (total + one));
        LEVELS.iter().map(quantile).collect()
    }

    pub(crate) fn is_valid(&self) -> bool {
        [0, QUANTILES].contains(&self.quantiles().len())
    }

    /// What to add to a prediction for the two ends of an interval that holds `coverage` of new
    /// rows. It always holds the prediction itself.
    pub fn margins(&self, coverage: f64) -> Result<[f64; 2]> {
        ensure!(
            coverage > 0.0 && coverage < 1.0,
            "coverage must be between 0 and 1, such as 0.9, got {coverage}."
        );
        ensure!(
            self.quantiles().len() == QUANTILES,
            "No held-out row was sampled, so there is no interval. Test more rows."
        );
        let at = |level: f64| interpolate(&*LEVELS, |i| self.quantiles()[i], level);
        Ok([at((1.0 - coverage) / 2.0).min(0.0), at((1.0 + coverage) / 2.0).max(0.0)])
    }
}
