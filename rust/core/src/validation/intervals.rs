//! The distribution of held-out errors, small enough to save, from which intervals come.

use std::f64::consts::PI;
use std::sync::{Arc, OnceLock};

use crate::engine::runtime::computed_once;
use crate::errors::{ParameterError, Result, Unsupported, ensure};

/// Rows sampled at most. A 90% interval's coverage then has a standard error of about 0.4%.
pub(crate) const SAMPLED_ROWS: usize = 8192;
const QUANTILES: usize = 129;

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

/// Quantiles of the target less its held-out prediction. Sorting for them costs as much as a small
/// search, so it waits until they are needed.
#[derive(Debug, Clone, Default)]
pub struct Residuals {
    /// Row-major parts: the errors of `models` models, then the row's weight.
    sample: Arc<Vec<Vec<f64>>>,
    models: usize,
    /// Which of them this is.
    model: usize,
    quantiles: OnceLock<Vec<f64>>,
    levels: OnceLock<Vec<f64>>,
}

impl Residuals {
    /// From saved quantiles, at the [`levels`] of their number.
    pub(crate) fn from_quantiles(quantiles: Vec<f64>) -> Self {
        Self { quantiles: quantiles.into(), ..Self::default() }
    }

    /// From each row's `[error, weight]`.
    pub(crate) fn from_sample(sample: Vec<[f64; 2]>) -> Self {
        Self::of_each(1, vec![sample.into_flattened()]).remove(0)
    }

    /// From parts whose rows each hold the errors of `models` models, then a weight.
    pub(crate) fn of_each(models: usize, sample: Vec<Vec<f64>>) -> Vec<Self> {
        let sample = Arc::new(sample);
        (0..models).map(|model| Self { sample: sample.clone(), models, model, ..Self::default() }).collect()
    }

    pub(crate) fn quantiles(&self) -> &[f64] {
        computed_once(&self.quantiles, || self.compute_quantiles()).as_slice()
    }

    fn compute_quantiles(&self) -> Vec<f64> {
        let rows = self.sample.iter().flat_map(|part| part.chunks_exact(self.models + 1));
        let rows = rows.map(|row| [row[self.model], row[self.models]]);
        let mut sorted: Vec<_> = rows.filter(|[error, _]| error.is_finite()).collect();
        if sorted.is_empty() {
            return Vec::new();
        }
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
        levels(QUANTILES).iter().map(quantile).collect()
    }

    /// What to add to a prediction for the two ends of an interval that holds `coverage` of new
    /// rows. It always holds the prediction itself.
    pub fn margins(&self, coverage: f64) -> Result<[f64; 2]> {
        ensure!(coverage > 0.0 && coverage < 1.0, ParameterError::Coverage(coverage));
        ensure!(self.quantiles().len() > 1, Unsupported::NoHeldOutRows);
        let levels = computed_once(&self.levels, || levels(self.quantiles().len()));
        let at = |level: f64| interpolate(levels, |i| self.quantiles()[i], level);
        Ok([at((1.0 - coverage) / 2.0).min(0.0), at((1.0 + coverage) / 2.0).max(0.0)])
    }
}
