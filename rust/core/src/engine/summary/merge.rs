//! The summary of some rows, and how two summaries merge.

use serde::{Deserialize, Serialize};

use super::column_stats::ColumnStats;
use crate::engine::linalg::Factor;

/// The weight, ranges and means of some rows of `[X y]`, and the factor of their centred columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The number of rows of positive weight.
    pub count: usize,
    pub weight: f64,
    pub stats: Vec<ColumnStats>,
    /// Each column is in its own scaled units, as `stats` gives them.
    pub factor: Factor,
}

impl Summary {
    /// From the factor of `[1 X y]`, measured in `stats`.
    pub fn new(count: usize, weight: f64, mut stats: Vec<ColumnStats>, factor: Factor) -> Self {
        let (mut values, mut factor) = factor.centre();
        for (stats, value) in stats.iter_mut().zip(&mut values) {
            stats.shift(*value);
            *value = stats.rescale();
        }
        factor.scale_columns(&values);
        Self { count, weight, stats, factor }
    }

    /// The number of columns of X.
    pub fn features(&self) -> usize {
        self.stats.len() - 1
    }

    pub fn target(&self) -> ColumnStats {
        self.stats[self.features()]
    }

    /// Each column's population standard deviation, in scaled units.
    pub fn deviations(&self) -> Vec<f64> {
        let mut squares = self.factor.column_squares();
        squares.iter_mut().for_each(|square| *square = (*square / self.weight).sqrt());
        squares
    }

    /// The summary of both sets of rows.
    pub fn merge(mut self, mut other: Self) -> Self {
        let (mut ours, mut theirs) =
            (Vec::with_capacity(self.stats.len()), Vec::with_capacity(self.stats.len()));
        for (a, b) in self.stats.iter_mut().zip(&mut other.stats) {
            (a.low, a.high) = (a.low.min(b.low), a.high.max(b.high));
            (b.low, b.high) = (a.low, a.high);
            ours.push(a.rescale());
            theirs.push(b.rescale());
        }
        self.factor.scale_columns(&ours);
        other.factor.scale_columns(&theirs);

        let weight = self.weight + other.weight;
        let root = (self.weight / weight * other.weight).sqrt();
        let mut between = ours;
        for ((a, b), between) in self.stats.iter_mut().zip(&other.stats).zip(&mut between) {
            let gap = (b.origin - a.origin) + (b.tail - a.tail);
            *between = root * gap;
            // The step from the heavier side is the shorter one, so it rounds less.
            if self.weight >= other.weight {
                a.shift(gap * (other.weight / weight));
            } else {
                *a = *b;
                a.shift(-gap * (self.weight / weight));
            }
        }
        self.factor.merge(other.factor, &between);
        Self { count: self.count + other.count, weight, ..self }
    }

    /// The summary of some columns of X, with y.
    pub fn select(&self, features: &[usize]) -> Self {
        self.select_with(features, self.features())
    }

    /// The summary of some columns of X, with column `target` as y.
    pub fn select_with(&self, features: &[usize], target: usize) -> Self {
        let columns: Vec<_> = features.iter().copied().chain([target]).collect();
        let stats = columns.iter().map(|&j| self.stats[j]).collect();
        Self { stats, factor: self.factor.select(&columns), ..*self }
    }

    /// The factor of the scaled columns as they are, not centred.
    pub fn uncentred(&self) -> Factor {
        let mut factor = self.factor.clone();
        let means: Vec<_> = self.stats.iter().map(|stats| self.weight.sqrt() * stats.origin).collect();
        factor.absorb_rows(&means);
        factor
    }
}
