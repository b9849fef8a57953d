//! The memory in which regressors work on one block of rows.

use std::collections::BTreeSet;

use crate::engine::rows::{Block, Columns, Piece};

/// Memory that one task reuses from block to block, and what it noticed on the way.
#[derive(Default)]
pub struct Scratch {
    /// Columns built from the table's.
    pub built: Block,
    /// Some of the table's own, and which they are.
    pub kept: Block,
    pub wanted: Vec<bool>,
    pub row_values: RowValues,
    pub watch_underflow: bool,
    /// Columns in which a value other than zero became zero.
    pub underflowed: BTreeSet<usize>,
}

/// The values that a regressor computes for each row of one block.
#[derive(Default)]
pub struct RowValues(Block);

/// The columns of [`RowValues`].
pub struct RowValuesMut<'a> {
    pub latent: &'a mut [f64],
    /// The prediction.
    pub value: &'a mut [f64],
    /// A network's first linear stage, which its last clamp follows.
    pub trend: &'a mut [f64],
    /// Positive where a clamp has moved a value by more than rounding. Only `predict` clears and reads it.
    pub moved: &'a mut [f64],
}

impl RowValues {
    /// Starts a block of `rows` rows.
    pub fn start(&mut self, rows: usize) -> RowValuesMut<'_> {
        self.0.reshape(rows, 4);
        self.get()
    }

    pub fn get(&mut self) -> RowValuesMut<'_> {
        let ([], [latent, value, trend, moved]) = self.0.split(0, 0);
        RowValuesMut { latent, value, trend, moved }
    }
}

/// A regressor's input for one block.
pub struct StageInput<'a> {
    pub columns: Columns<'a>,
    pub row_values: RowValuesMut<'a>,
    /// Whether `row_values.trend` is set, so that an output is clamped a second time.
    pub has_trend: bool,
}

impl<'a> StageInput<'a> {
    /// The table's own columns: all, or those picked.
    pub fn of_table(x: &'a Piece, picked: Option<&'a [usize]>, scratch: &'a mut Scratch) -> Self {
        Self { columns: x.columns(picked), row_values: scratch.row_values.start(x.len()), has_trend: false }
    }
}
