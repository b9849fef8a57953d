//! R², from a summary that merges, so that it can be reduced over partitions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::engine::message::{decode, encode};
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{Block, Chunk, Folds, RowSets, Rows};
use crate::engine::simd::vectorised;
use crate::engine::summary::{Route, Summary, summarise};
use crate::errors::{DataError, Error, Result};

/// Summarises `[y - x, y]`, where the one column of X holds the predictions.
struct R2Pass;

impl Pass for R2Pass {
    type Summary = Summary;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        20
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let mut residuals = Block::default();
        summarise(chunk, &[RowSets::All], Route::Fastest, |_, piece, add| {
            residuals.reshape(piece.x.len(), 1);
            let pairs = piece.y.column(0).iter().zip(piece.x.block().column(0));
            vectorised!(|_simd| residuals
                .column_mut(0)
                .iter_mut()
                .zip(pairs)
                .for_each(|(out, (y, x))| *out = y - x));
            add((&residuals).into());
        })
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}

/// The coefficient of determination, from root mean squares in one unit. A constant target scores
/// 1 where it is predicted exactly, and otherwise 0.
pub(crate) fn r2(error: f64, deviation: f64, is_constant: bool) -> f64 {
    match (error == 0.0, is_constant || deviation == 0.0) {
        (true, _) => 1.0,
        (false, true) => 0.0,
        (false, false) => 1.0 - (error / deviation).powi(2),
    }
}

/// The weighted agreement of predictions with targets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct R2Summary(Summary);

impl R2Summary {
    /// From rows whose one feature is the prediction. `None` where no row has any weight.
    pub fn measure(rows: &Rows) -> Result<Option<Self>> {
        if rows.width() != 1 || rows.y.width() != 1 {
            return Err(Error::from(DataError::SeveralTargets { found: rows.width().max(rows.targets()) }));
        }
        Ok(rows.run_here(&Folds::WHOLE, &R2Pass)?.pop().flatten().map(Self))
    }

    /// The agreement over both sets of rows.
    pub fn merge(self, other: Self) -> Self {
        Self(self.0.merge(other.0))
    }

    /// A message for another process of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    /// Reads such a message.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    fn root_mean_square(&self) -> f64 {
        let residual = self.0.stats[0];
        self.0.deviations()[0].hypot(residual.origin) / residual.scale
    }

    /// The coefficient of determination. It is NaN for a single row, which has no variance to explain.
    pub fn r2(&self) -> f64 {
        if self.0.count < 2 {
            return f64::NAN;
        }
        let target = self.0.target();
        r2(self.root_mean_square(), self.0.deviations()[1] / target.scale, target.is_constant())
    }
}
