//! One column's range and mean.

use serde::{Deserialize, Serialize};

use crate::engine::linalg::{EPS, unit_scale};

/// A range within this share of a column's size can come from rounding alone.
const CONSTANT_SPREAD: f64 = 4.0 * EPS;

/// A column's range, and the point and unit in which its values are measured.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ColumnStats {
    pub low: f64,
    pub high: f64,
    /// A power of two that brings the values near 1, so that their squares stay in range.
    pub scale: f64,
    /// In scaled units. In a summary, it is the weighted mean.
    pub origin: f64,
    /// What rounding took from the mean. It matters where the offset dwarfs the spread.
    pub tail: f64,
}

impl ColumnStats {
    /// Of a column of which only the range is known.
    pub fn of_range(low: f64, high: f64) -> Self {
        Self { low, high, scale: unit_scale(low.abs().max(high.abs())), origin: 0.0, tail: 0.0 }
    }

    pub fn magnitude(&self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Whether the spread is within a few ulps of the size.
    pub fn is_constant(&self) -> bool {
        self.high - self.low <= CONSTANT_SPREAD * self.magnitude()
    }

    pub fn mean(&self) -> f64 {
        self.origin / self.scale
    }

    /// Moves the origin, and keeps what that rounds off in the tail.
    pub(super) fn shift(&mut self, by: f64) {
        let by = by + self.tail;
        let origin = self.origin + by;
        let taken = origin - self.origin;
        self.tail = (self.origin - (origin - taken)) + (by - taken);
        self.origin = origin;
    }

    /// Adopts the scale that suits the range. Returns what scaled values must be multiplied by.
    pub(super) fn rescale(&mut self) -> f64 {
        let scale = unit_scale(self.magnitude());
        let ratio = scale / self.scale;
        (self.scale, self.origin, self.tail) = (scale, self.origin * ratio, self.tail * ratio);
        ratio
    }
}
