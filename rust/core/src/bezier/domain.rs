//! From ordinary columns to barycentric coordinates.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::linalg::EPS;
use crate::predict::map_rows;
use crate::rows::{BLOCK_ROWS, Block, Picks, Table};
use crate::simd::vectorised;

/// Columns between bounds, as points of a Bézier space. A value beyond its bounds is moved onto them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Domain {
    /// `[low, high]` for each column.
    pub bounds: Vec<[f64; 2]>,
    /// Whether the box sits in the corner of one simplex, rather than being a product of segments.
    pub in_simplex: bool,
}

impl Domain {
    /// Each column's range over the rows that count.
    pub fn bounds_of(x: &Table, counts: impl Fn(usize) -> bool) -> Result<Vec<[f64; 2]>> {
        x.require_finite("X")?;
        let rows: Vec<_> = (0..x.rows()).filter(|&row| counts(row)).collect();
        ensure!(!rows.is_empty(), "Every sample_weight is zero, or there are no rows.");
        let (mut block, mut bounds) = (Block::default(), vec![[f64::INFINITY, f64::NEG_INFINITY]; x.width()]);
        for rows in rows.chunks(BLOCK_ROWS) {
            x.load(Picks::list(rows), &mut block);
            for (j, range) in bounds.iter_mut().enumerate() {
                *range = block
                    .column(j)
                    .iter()
                    .fold(*range, |[low, high], &value| [low.min(value), high.max(value)]);
            }
        }
        Ok(bounds)
    }

    /// The dimensions of the simplices.
    pub fn dimensions(&self) -> Vec<usize> {
        if self.in_simplex { vec![self.bounds.len()] } else { vec![1; self.bounds.len()] }
    }

    /// What a column's distance from its lower bound is multiplied by.
    pub(crate) fn slope(&self, column: usize) -> f64 {
        let ([low, high], share) = (self.bounds[column], if self.in_simplex { self.bounds.len() } else { 1 });
        if high - low > 4.0 * EPS * high.abs().max(low.abs()) {
            1.0 / (high - low) / share as f64
        } else {
            0.0
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        for (column, [low, high]) in self.bounds.iter().enumerate() {
            ensure!(
                low <= high,
                "The bounds of column {column} must have low <= high, got ({low:?}, {high:?})."
            );
            ensure!(
                (high - low).is_finite() && self.slope(column).is_finite(),
                "The bounds of column {column}, ({low:?}, {high:?}), are too wide or too narrow for \
                 float64. Rescale it."
            );
        }
        Ok(())
    }

    /// Fills `points`, and returns how many of the first `rows` rows lay beyond the bounds.
    pub(super) fn place(&self, x: &Block, rows: usize, points: &mut Block) -> usize {
        points.reshape(x.len(), if self.in_simplex { x.width() + 1 } else { 2 * x.width() });
        let mut moved = [false; BLOCK_ROWS];
        vectorised!(|_simd| for (j, &[low, high]) in self.bounds.iter().enumerate() {
            let (rest, own) = if self.in_simplex { (0, j + 1) } else { (2 * j, 2 * j + 1) };
            if rest + 1 == own {
                points.column_mut(rest).fill(1.0);
            }
            let slope = self.slope(j);
            for ((share, &value), moved) in points.column_mut(own).iter_mut().zip(x.column(j)).zip(&mut moved)
            {
                *moved |= (value < low) | (value > high);
                // Zero times the value keeps a NaN or an infinity visible.
                *share = (value.max(low).min(high) - low) * slope + 0.0 * value;
            }
            for i in 0..x.len() {
                points.column_mut(rest)[i] -= points.column(own)[i];
            }
        });
        moved[..rows].iter().filter(|&&moved| moved).count()
    }

    /// The row-major barycentric coordinates of every row of `x`.
    pub fn points(&self, x: &Table) -> Result<Vec<f64>> {
        self.check()?;
        let width = self.dimensions().iter().map(|dimension| dimension + 1).sum();
        let mut out = vec![0.0; x.rows() * width];
        map_rows(x, self.bounds.len(), 4 * width, width, &mut out, |piece, points: &mut Block, out, _| {
            self.place(piece.block(), 0, points);
            points.write_rows(out);
            points.is_finite()
        })?;
        Ok(out)
    }

    /// Fails at the first cell beyond its bounds, among the rows that count.
    pub fn require_inside(&self, x: &Table, counts: impl Fn(usize) -> bool) -> Result<()> {
        self.check()?;
        ensure!(
            x.width() == self.bounds.len(),
            "bounds has {} (low, high) pairs, but X has {} features.",
            self.bounds.len(),
            x.width()
        );
        for row in (0..x.rows()).filter(|&row| counts(row)) {
            for (column, &[low, high]) in self.bounds.iter().enumerate() {
                let (value, slack) = (x.get(row, column), 1e-6 * (high - low));
                ensure!(
                    !(value < low - slack || value > high + slack),
                    "X is {value:?} at row {row}, column {column}, outside its bounds ({low:?}, \
                     {high:?}). Widen them, or clip X."
                );
            }
        }
        Ok(())
    }
}
