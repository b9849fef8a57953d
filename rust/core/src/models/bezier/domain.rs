//! From ordinary columns to barycentric coordinates.

use serde::{Deserialize, Serialize};

use crate::engine::linalg::EPS;
use crate::engine::predict::{map_rows, require_result_memory};
use crate::engine::rows::{BLOCK_ROWS, Block, Picks, Table};
use crate::engine::simd::vectorised;
use crate::errors::{Result, SpaceError, ensure};
use crate::expression::{Expression, Operation, Value};

/// Bounds that differ by no more than this share of their size are equal but for rounding.
const CONSTANT_SPREAD: f64 = 4.0 * EPS;
/// A value may lie this share of the range beyond its bounds, which allows for float32 input.
const BOUNDS_SLACK: f64 = 1e-6;
/// Roughly, the multiply-adds of one barycentric coordinate.
const COORDINATE_COST: usize = 4;

/// Columns between bounds, as points of a Bézier space. A value beyond its bounds is moved onto them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Domain {
    /// `[low, high]` for each column.
    pub bounds: Vec<[f64; 2]>,
    /// Whether the box sits in the corner of one simplex, rather than being a product of segments.
    pub in_simplex: bool,
}

impl Domain {
    /// The box of segments with the `given` bounds, which must hold `x`, or else with its ranges.
    pub fn around(x: &Table, given: Option<Vec<[f64; 2]>>) -> Result<Self> {
        x.require_finite("X")?;
        let is_given = given.is_some();
        let domain = Self { bounds: given.unwrap_or_else(|| Self::ranges(x)), in_simplex: false };
        domain.check_for(x.width())?;
        if is_given {
            domain.require_inside(x, 0..x.rows())?;
        }
        Ok(domain)
    }

    fn ranges(x: &Table) -> Vec<[f64; 2]> {
        let (mut block, mut bounds) = (Block::default(), vec![[f64::INFINITY, f64::NEG_INFINITY]; x.width()]);
        for picks in Picks::blocks(0..x.rows(), BLOCK_ROWS) {
            x.load(picks, &mut block);
            for (j, range) in bounds.iter_mut().enumerate() {
                *range = block
                    .column(j)
                    .iter()
                    .fold(*range, |[low, high], &value| [low.min(value), high.max(value)]);
            }
        }
        bounds
    }

    /// The dimensions of the simplices.
    pub fn dimensions(&self) -> Vec<usize> {
        if self.in_simplex { vec![self.bounds.len()] } else { vec![1; self.bounds.len()] }
    }

    /// What a column's distance from its lower bound is multiplied by.
    pub(crate) fn slope(&self, column: usize) -> f64 {
        let ([low, high], share) = (self.bounds[column], if self.in_simplex { self.bounds.len() } else { 1 });
        if high - low > CONSTANT_SPREAD * high.abs().max(low.abs()) {
            1.0 / (high - low) / share as f64
        } else {
            0.0
        }
    }

    /// The place among the barycentric coordinates of the one that grows with `column`.
    pub(super) fn coordinate(&self, column: usize) -> usize {
        if self.in_simplex { column + 1 } else { 2 * column + 1 }
    }

    pub(super) fn check_for(&self, width: usize) -> Result<()> {
        ensure!(width == self.bounds.len(), SpaceError::BoundsCount { pairs: self.bounds.len(), width });
        self.check()
    }

    pub(super) fn check(&self) -> Result<()> {
        for (column, [low, high]) in self.bounds.iter().enumerate() {
            ensure!(low <= high, SpaceError::BoundsReversed { column, low: *low, high: *high });
            ensure!(
                (high - low).is_finite() && self.slope(column).is_finite(),
                SpaceError::BoundsOutOfRange { column, low: *low, high: *high }
            );
        }
        Ok(())
    }

    /// Fills `points`, and returns which rows lay beyond the bounds.
    pub(super) fn place(&self, x: &Block, points: &mut Block) -> [bool; BLOCK_ROWS] {
        points.reshape(x.len(), if self.in_simplex { x.width() + 1 } else { 2 * x.width() });
        let mut moved = [false; BLOCK_ROWS];
        vectorised!(|_simd| for (j, &[low, high]) in self.bounds.iter().enumerate() {
            let (rest, own) = (if self.in_simplex { 0 } else { 2 * j }, self.coordinate(j));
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
        moved
    }

    /// Adds the barycentric coordinates of an expression's inputs to it.
    pub(super) fn lower(&self, expression: &mut Expression) -> Vec<Value> {
        let clamp = |(value, &limits)| (None, Operation::Clamp { value, limits, trend: None });
        let inside = expression.add_all(expression.inputs().into_iter().zip(&self.bounds).map(clamp));
        let share = |j: usize| {
            (Some(format!("t{j}")), Operation::affine(0.0, [(inside[j], self.bounds[j][0], self.slope(j))]))
        };
        let shares = expression.add_all((0..inside.len()).map(share));
        let factors = shares.chunks(if self.in_simplex { shares.len() } else { 1 });
        let rest = |(k, own): (usize, &[Value])| {
            (Some(format!("rest{k}")), Operation::affine(1.0, own.iter().map(|&share| (share, 0.0, -1.0))))
        };
        let rests = expression.add_all(factors.clone().enumerate().map(rest));
        factors.zip(rests).flat_map(|(own, rest)| std::iter::once(rest).chain(own.iter().copied())).collect()
    }

    /// The row-major barycentric coordinates of every row of `x`.
    pub fn points(&self, x: &Table) -> Result<Vec<f64>> {
        self.check()?;
        let width = self.dimensions().iter().map(|dimension| dimension + 1).sum();
        require_result_memory(x.rows(), width)?;
        let mut out = vec![0.0; x.rows() * width];
        map_rows(
            x,
            self.bounds.len(),
            COORDINATE_COST * width,
            width,
            out.as_mut_slice().into(),
            |piece, points: &mut Block, out, _| {
                self.place(piece.block(), points);
                points.write_rows(out);
                points.is_finite()
            },
        )?;
        Ok(out)
    }

    /// Fails at the first value in `rows` that is beyond its bounds.
    pub(super) fn require_inside(&self, x: &Table, rows: impl Iterator<Item = usize>) -> Result<()> {
        for row in rows {
            for (column, &[low, high]) in self.bounds.iter().enumerate() {
                let (value, slack) = (x.get(row, column), BOUNDS_SLACK * (high - low));
                ensure!(
                    !(value < low - slack || value > high + slack),
                    SpaceError::OutsideBounds { row, column, value, low, high }
                );
            }
        }
        Ok(())
    }
}
