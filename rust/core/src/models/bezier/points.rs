//! The check that rows are barycentric points of a space.

use super::space::Space;
use crate::engine::rows::{BLOCK_ROWS, Block, Picks, Table};
use crate::engine::simd::vectorised;
use crate::errors::{Result, SpaceError, ensure};

/// How far a coordinate may fall below 0, and a factor's sum may differ from 1.
const TOLERANCE: f64 = 1e-6;

impl Space {
    /// The largest distance of a factor's sum from 1 in a block; `None` if a row is not barycentric.
    pub(super) fn drift(&self, points: &Block) -> Option<f64> {
        let (mut first, mut largest, mut valid) = (0, 0.0, true);
        vectorised!(|_simd| for factor in &self.factors {
            let mut sums = [0.0; BLOCK_ROWS];
            for j in first..=first + factor.dimension {
                for (sum, value) in sums.iter_mut().zip(points.column(j)) {
                    *sum += value;
                    valid &= *value >= -TOLERANCE;
                }
            }
            // Comparing bits orders numbers that are not negative, and lets the loop be vectorised.
            let bits = sums[..points.len()]
                .iter()
                .fold(0, |largest, sum| (sum - 1.0f64).abs().to_bits().max(largest));
            largest = f64::from_bits(bits.max(f64::to_bits(largest)));
            first += factor.dimension + 1;
        });
        (valid && largest <= TOLERANCE).then_some(largest)
    }

    /// Checks every row, and returns the largest distance of a factor's sum from 1.
    pub(super) fn check_points(&self, points: &Table) -> Result<f64> {
        ensure!(
            points.width() == self.width(),
            SpaceError::PointWidth { found: points.width(), needed: self.width() }
        );
        let (mut block, mut largest) = (Block::default(), 0.0);
        for picks in Picks::blocks(0..points.rows(), BLOCK_ROWS) {
            points.load(picks, &mut block);
            match self.drift(&block) {
                Some(drift) => largest = drift.max(largest),
                None => picks.span().try_for_each(|row| self.check_row(points, row))?,
            }
        }
        Ok(largest)
    }

    fn check_row(&self, points: &Table, row: usize) -> Result<()> {
        points.check_finite("parameters", row..row + 1)?;
        let mut first = 0;
        for factor in &self.factors {
            let (last, mut sum) = (first + factor.dimension, 0.0);
            for column in first..=last {
                let value = points.get(row, column);
                ensure!(value >= -TOLERANCE, SpaceError::NegativeCoordinate { row, column, value });
                sum += value;
            }
            ensure!((sum - 1.0).abs() <= TOLERANCE, SpaceError::CoordinateSum { row, first, last, sum });
            first = last + 1;
        }
        Ok(())
    }
}
