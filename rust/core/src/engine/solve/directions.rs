//! Ridge and least-norm solutions from an SVD.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::units::Units;
use crate::engine::linalg::{Factor, Svd};
use crate::engine::runtime;
use crate::errors::Result;

/// The most by which one coefficient is favoured over another when a solution moves along dropped
/// directions. A larger ratio would magnify rounding.
const LARGEST_MOVE: f64 = 1e6;
/// A move along dropped directions may change the fit by about one part in this many.
const MOVE_MARGIN: f64 = 1e6;

/// The singular directions that stand above the cutoffs.
pub struct Directions {
    values: Array1<f64>,
    /// One direction per column.
    axes: Array2<f64>,
    /// The target's part along each.
    parts: Array1<f64>,
    largest_dropped: f64,
}

impl Directions {
    /// Keeps directions above `cutoff` times the largest value, and above the noise they carry.
    pub fn new(svd: &Svd, target: ArrayView1<f64>, cutoff: f64, noise: impl Fn(usize) -> f64) -> Self {
        let (kept, dropped): (Vec<_>, Vec<_>) = (0..svd.values.len()).partition(|&i| {
            let carried: f64 = svd.vt.row(i).iter().enumerate().map(|(j, v)| v.abs() * noise(j)).sum();
            svd.values[i] > carried.max(cutoff * svd.values[0])
        });
        Self {
            values: kept.iter().map(|&i| svd.values[i]).collect(),
            axes: svd.vt.select(Axis(0), &kept).reversed_axes(),
            parts: kept.iter().map(|&i| svd.u.column(i).dot(&target)).collect(),
            largest_dropped: dropped.first().map_or(0.0, |&i| svd.values[i]),
        }
    }

    pub fn rank(&self) -> usize {
        self.values.len()
    }

    /// The ridge solution, or without ridge the one of least norm.
    pub fn filter(&self, ridge: f64) -> Vec<f64> {
        self.axes.dot(&(&self.parts / &self.values.mapv(|value| value + ridge / value))).to_vec()
    }

    /// Each axis, moved along the dropped directions to where it is shortest in the user's units.
    fn cheapest_axes(&self, units: &Units) -> Result<Array2<f64>> {
        let size = self.axes.nrows();
        // Dropped directions are only nearly null. Limiting the move keeps it from changing the fit.
        let smallest_kept = self.values[self.rank() - 1];
        let least_ease = (MOVE_MARGIN * self.largest_dropped / smallest_kept).clamp(1.0 / LARGEST_MOVE, 1.0);
        let cost = |j: usize| units.diagonal(j).abs().max(f64::MIN_POSITIVE);
        let cheapest = (0..size).map(cost).fold(f64::INFINITY, f64::min);
        let ease = Array2::from_shape_fn((size, 1), |(j, _)| (cheapest / cost(j)).max(least_ease));
        let svd = Svd::new(&self.axes * &ease)?;
        let moved = (svd.u / &svd.values).dot(&svd.vt) * &ease;
        let drift = Array2::<f64>::eye(self.rank()) - self.axes.t().dot(&moved);
        Ok(moved + self.axes.dot(&drift))
    }

    /// As [`Self::filter`], with the penalty and the norm in other units.
    pub(super) fn solve_in(&self, units: &Units, ridge: f64) -> Result<Vec<f64>> {
        let (size, rank) = self.axes.dim();
        let axes = if rank < size { self.cheapest_axes(units)? } else { self.axes.clone() };
        let mut values = vec![0.0; (rank + 1).pow(2)];
        for i in 0..rank {
            (values[i * (rank + 2)], values[i * (rank + 1) + rank]) = (self.values[i], self.parts[i]);
        }
        let (mut factor, mut penalties) = (Factor::triangle(rank + 1, values), Vec::new());
        for i in (0..size).filter(|_| ridge > 0.0) {
            runtime::checkpoint();
            let mut row = &axes.row(i) * units.diagonal(i);
            for (k, &entry) in units.above(i, size).iter().enumerate() {
                row.scaled_add(entry, &axes.row(i + 1 + k));
            }
            penalties.extend(row.iter().map(|entry| ridge.sqrt() * entry).chain([0.0]));
        }
        factor.rotate_in(penalties, rank);
        Ok(axes.dot(&Array1::from(factor.back_substitute(rank, rank))).to_vec())
    }
}
