//! All that least squares needs to know about some rows, in a size that does not grow with them.

mod columns;
mod gather;

use serde::{Deserialize, Serialize};

pub(crate) use columns::{ColumnPass, FoldSummaries, no_weight, summarise_all, summarise_with_targets};
pub(crate) use gather::{Route, summarise};

use crate::linalg::{EPS, Factor, unit_scale};

/// A column's range, and the point and unit in which its values are measured.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Frame {
    pub low: f64,
    pub high: f64,
    /// A power of two that brings the values near 1, so that their squares stay in range.
    pub scale: f64,
    /// In scaled units. In a summary, it is the weighted mean.
    pub origin: f64,
    /// What rounding took from the mean. It matters where the offset dwarfs the spread.
    pub tail: f64,
}

impl Frame {
    pub fn magnitude(&self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Whether the spread is within a few ulps of the size.
    pub fn is_constant(&self) -> bool {
        self.high - self.low <= 4.0 * EPS * self.magnitude()
    }

    pub fn mean(&self) -> f64 {
        self.origin / self.scale
    }

    /// Moves the origin, and keeps what that rounds off in the tail.
    fn shift(&mut self, by: f64) {
        let by = by + self.tail;
        let origin = self.origin + by;
        let taken = origin - self.origin;
        self.tail = (self.origin - (origin - taken)) + (by - taken);
        self.origin = origin;
    }

    /// Adopts the scale that suits the range. Returns what scaled values must be multiplied by.
    fn rescale(&mut self) -> f64 {
        let scale = unit_scale(self.magnitude());
        let ratio = scale / self.scale;
        (self.scale, self.origin, self.tail) = (scale, self.origin * ratio, self.tail * ratio);
        ratio
    }
}

/// The weight, ranges and means of some rows of `[X y]`, and the factor of their centred columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The number of rows of positive weight.
    pub count: usize,
    pub weight: f64,
    pub frames: Vec<Frame>,
    /// In each frame's scaled units.
    pub factor: Factor,
}

impl Summary {
    /// From the factor of `[1 X y]`, measured in `frames`.
    pub fn new(count: usize, weight: f64, mut frames: Vec<Frame>, factor: Factor) -> Self {
        let (mut values, mut factor) = factor.centre();
        for (frame, value) in frames.iter_mut().zip(&mut values) {
            frame.shift(*value);
            *value = frame.rescale();
        }
        factor.scale_columns(&values);
        Self { count, weight, frames, factor }
    }

    /// The number of columns of X.
    pub fn features(&self) -> usize {
        self.frames.len() - 1
    }

    pub fn target(&self) -> Frame {
        self.frames[self.features()]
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
            (Vec::with_capacity(self.frames.len()), Vec::with_capacity(self.frames.len()));
        for (a, b) in self.frames.iter_mut().zip(&mut other.frames) {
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
        for ((a, b), between) in self.frames.iter_mut().zip(&other.frames).zip(&mut between) {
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
        let frames = columns.iter().map(|&j| self.frames[j]).collect();
        Self { frames, factor: self.factor.select(&columns), ..*self }
    }

    /// The factor of the scaled columns as they are, not centred.
    pub fn uncentred(&self) -> Factor {
        let mut factor = self.factor.clone();
        let means: Vec<_> = self.frames.iter().map(|frame| self.weight.sqrt() * frame.origin).collect();
        factor.absorb_rows(&means);
        factor
    }
}
