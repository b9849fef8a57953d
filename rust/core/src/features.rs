//! What a regressor reads: the table's own columns, or columns built from them block by block.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::rows::{Block, Columns, Piece};
use crate::summary::Frame;

/// Memory that one task reuses from block to block, and what it noticed on the way.
#[derive(Default)]
pub struct Scratch {
    /// Columns built from the table's.
    pub built: Block,
    /// Some of the table's own, and which they are.
    pub kept: Block,
    pub wanted: Vec<bool>,
    pub lanes: Lanes,
    pub watch_underflow: bool,
    /// Columns in which a value other than zero became zero.
    pub underflowed: BTreeSet<usize>,
}

/// Per-row values of one block.
#[derive(Default)]
pub struct Lanes(Block);

/// The columns of [`Lanes`].
pub struct LanesMut<'a> {
    pub latent: &'a mut [f64],
    /// The prediction.
    pub value: &'a mut [f64],
    /// A network's first linear stage, which its last clamp follows.
    pub anchor: &'a mut [f64],
    /// Positive where a clamp has moved a value by more than rounding. Only `predict` clears and reads it.
    pub moved: &'a mut [f64],
}

impl Lanes {
    /// Starts a block of `rows` rows.
    pub fn start(&mut self, rows: usize) -> LanesMut<'_> {
        self.0.reshape(rows, 4);
        self.get()
    }

    pub fn get(&mut self) -> LanesMut<'_> {
        let ([], [latent, value, anchor, moved]) = self.0.split(0, 0);
        LanesMut { latent, value, anchor, moved }
    }
}

/// A regressor's input for one block.
pub struct Inputs<'a> {
    pub columns: Columns<'a>,
    pub lanes: LanesMut<'a>,
    /// Whether `lanes.anchor` is set, so that an output is clamped a second time.
    pub anchored: bool,
}

/// A recipe for a regressor's input columns.
pub trait Features: Serialize + DeserializeOwned + Clone + Send + Sync {
    /// The columns for a piece `x` of the table, whose rows lie in `cell`.
    fn build<'a>(&'a self, x: &'a Piece, cell: usize, scratch: &'a mut Scratch) -> Inputs<'a>;

    /// The cost of building one row, in multiply-adds.
    fn row_cost(&self) -> usize {
        0
    }

    /// The size of one unit of a built column, as the user is told of it.
    fn user_unit(&self, _column: usize, _frame: &Frame) -> f64 {
        1.0
    }
}

/// The table's own columns: all, or those listed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Raw(pub Option<Arc<[usize]>>);

impl Raw {
    pub const ALL: Self = Self(None);
}

impl Features for Raw {
    fn build<'a>(&'a self, x: &'a Piece, _: usize, scratch: &'a mut Scratch) -> Inputs<'a> {
        Inputs { columns: x.columns(self.0.as_deref()), lanes: scratch.lanes.start(x.len()), anchored: false }
    }
}
