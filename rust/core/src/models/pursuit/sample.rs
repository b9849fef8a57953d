//! The rows that a pursuit fit holds in memory: all of a small table, and an even share of a large one.

use ndarray::{ArrayView2, s};

use super::passes::SamplePass;
use crate::engine::pass::Driver;
use crate::engine::rows::{Folds, Rows, sample_rows};
use crate::errors::{DataError, Result, ensure};

const MAX_ROWS: usize = 24_000;
const MAX_VALUES: usize = 3_000_000;
const MIN_ROWS: usize = 2_000;
/// Copies of rows count as evidence up to this many observations, so that a few distinct rows
/// repeated often, as in a truth table, are still fitted closely.
pub const COPIES_THAT_COUNT: f64 = 100.0;
/// The most observations that one distinct row counts as.
const MAX_REPEATS: f64 = 1000.0;

/// Distinct rows in a fixed order, so that neither their order nor the choice between repeating a
/// row and weighting it changes a fit.
pub struct Sample {
    /// Row-major `[x, y, weight, observations]`.
    values: Vec<f64>,
    width: usize,
    pub weight: f64,
    /// The number of independent observations that the rows amount to.
    pub observations: f64,
    /// Whether the data have more rows than were sampled.
    pub is_partial: bool,
}

impl Sample {
    /// From a driver with `count` rows of positive weight.
    pub fn gather(driver: &impl Driver, count: usize) -> Result<Self> {
        let width = driver.width();
        let stretch = count.div_ceil((MAX_VALUES / width).clamp(MIN_ROWS, MAX_ROWS));
        let drawn = driver.run(&Folds::WHOLE, &SamplePass { stretch })?.pop().flatten().unwrap_or_default();
        ensure!(!drawn.is_empty(), DataError::NoSampledWeight);
        let mut rows: Vec<_> = drawn.chunks_exact(width + 2).collect();
        rows.sort_unstable_by(|a, b| {
            a.iter().map(|value| value.to_bits()).cmp(b.iter().map(|value| value.to_bits()))
        });

        // A whole weight is a count of rows. Other weights only say which rows matter more.
        let are_counts = rows.iter().all(|row| row[width + 1].fract() == 0.0);
        let (mut values, mut claimed) = (Vec::with_capacity(rows.len() * (width + 3)), 0.0);
        for same_features in rows.chunk_by(|a, b| a[..width] == b[..width]) {
            // Copies of a row share its noise, so they are one observation. Where the same features
            // come with several targets, equal ones are coincidences, and each counts.
            let are_replicates = same_features.iter().any(|row| row[width] != same_features[0][width]);
            for copies in same_features.chunk_by(|a, b| a[width] == b[width]) {
                let weight: f64 = copies.iter().map(|row| row[width + 1]).sum();
                let repeats = if are_counts { weight } else { copies.len() as f64 };
                values.extend(&copies[0][..=width]);
                values.extend([weight, if are_replicates { repeats.min(MAX_REPEATS) } else { 1.0 }]);
                claimed += repeats;
            }
        }
        let sample = Self::new(values, width);
        let observations = sample.observations.max(claimed.min(COPIES_THAT_COUNT));
        Ok(Self { observations, is_partial: stretch > 1, ..sample })
    }

    fn new(values: Vec<f64>, width: usize) -> Self {
        let total = |j: usize| values.chunks_exact(width + 3).map(|row| row[j]).sum();
        Self { weight: total(width + 1), observations: total(width + 2), values, width, is_partial: false }
    }

    /// An even share of at most `rows` rows.
    pub fn thinned(&self, rows: usize) -> Self {
        let (picked, length) = (sample_rows(self.count().div_ceil(rows), 0, 0..self.count()), self.width + 3);
        Self::new(
            picked.flat_map(|row| &self.values[row * length..][..length]).copied().collect(),
            self.width,
        )
    }

    pub fn count(&self) -> usize {
        self.values.len() / (self.width + 3)
    }

    pub fn rows(&self) -> Rows<'_> {
        let width = self.width;
        let all = ArrayView2::from_shape((self.count(), width + 3), &self.values).expect("whole rows");
        let rows = Rows::new(all.slice_move(s![.., ..width]), all.slice_move(s![.., width]));
        rows.and_then(|rows| rows.weighted(all.slice_move(s![.., width + 1]))).expect("equal lengths")
    }

    /// A column of X, or at `width` the target, with each row's weight.
    pub fn column(&self, j: usize) -> Vec<[f64; 2]> {
        self.values.chunks_exact(self.width + 3).map(|row| [row[j], row[self.width + 1]]).collect()
    }

    /// The number of observations that a row stands for.
    pub fn repeats(&self, row: usize) -> f64 {
        self.values[(row + 1) * (self.width + 3) - 1]
    }

    pub fn observations_per_weight(&self) -> f64 {
        self.observations / self.weight
    }
}
