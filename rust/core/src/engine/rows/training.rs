//! The rows that a model is fitted to.

use std::ops::Range;

use super::table::Table;
use crate::errors::{DataError, Error, Result, ensure};

/// Features, targets and optional weights, of equal length.
#[derive(Debug, Clone)]
pub struct Rows<'a> {
    pub(crate) x: Table<'a>,
    pub(crate) y: Table<'a>,
    pub(crate) weights: Option<Table<'a>>,
    /// Whether rows of weight 0 must be finite too. They must where a user supplied them.
    pub(crate) check_idle_rows: bool,
    /// The position of the first row in the whole data.
    pub(crate) offset: usize,
}

impl<'a> Rows<'a> {
    /// Rows of weight 1.
    pub fn new(x: impl Into<Table<'a>>, y: impl Into<Table<'a>>) -> Result<Self> {
        let (x, y) = (x.into(), y.into());
        ensure!(x.rows() == y.rows(), DataError::TargetRows { x_rows: x.rows(), y_rows: y.rows() });
        ensure!(y.width() > 0, DataError::SeveralTargets { found: 0 });
        Ok(Self { x, y, weights: None, check_idle_rows: true, offset: 0 })
    }

    /// The same rows with weights: 2 counts a row twice, and 0 leaves it out.
    pub fn weighted(self, weights: impl Into<Table<'a>>) -> Result<Self> {
        let weights = weights.into();
        ensure!(
            weights.rows() == self.count() && weights.width() == 1,
            DataError::WeightRows { values: weights.rows() * weights.width(), rows: self.count() }
        );
        Ok(Self { weights: Some(weights), ..self })
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.x.rows()
    }

    /// Some of the rows, which keep their positions in the whole data.
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        let part = |table: &Table<'a>| table.slice_rows(range.clone());
        let (x, y, weights) = (part(&self.x), part(&self.y), self.weights.as_ref().map(part));
        Self { x, y, weights, offset: self.offset + range.start, ..*self }
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.get(row, 0))
    }

    /// Fails at the first cell in `range` that cannot be used.
    pub(crate) fn check(&self, range: Range<usize>) -> Result<()> {
        for row in range {
            let weight = self.weight(row);
            if weight != 0.0 || self.check_idle_rows {
                self.x.check_finite("X", row..row + 1)?;
                self.y.check_finite("y", row..row + 1)?;
            }
            if let Some(weights) = &self.weights {
                weights.check_finite("sample_weight", row..row + 1)?;
            }
            ensure!(weight >= 0.0, DataError::NegativeWeight { row, weight });
        }
        Ok(())
    }
}

/// Checks that weights are finite and not negative, and that their sum is finite and above zero.
pub fn check_weights(weights: &[f64]) -> Result<()> {
    if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
        return Err(Error::from(DataError::BadWeight { row, weight: weights[row] }));
    }
    let total: f64 = weights.iter().sum();
    ensure!(total > 0.0 && total.is_finite(), DataError::WeightSum { total });
    Ok(())
}
