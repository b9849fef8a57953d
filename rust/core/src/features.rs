//! What a regressor reads: the table's own columns, or columns built from them block by block.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::networks::Prefix;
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
#[derive(Clone, Serialize, Deserialize)]
pub enum Features {
    /// All the table's columns.
    All,
    /// Those listed.
    Subset(Arc<[usize]>),
    /// The input of the layer that follows these in a cascade.
    Layer(Prefix),
}

impl Features {
    /// The columns for a piece `x` of the table.
    pub fn build<'a>(&'a self, x: &'a Piece, scratch: &'a mut Scratch) -> Inputs<'a> {
        match self {
            Self::All => Inputs::of_table(x, None, scratch),
            Self::Subset(columns) => Inputs::of_table(x, Some(columns), scratch),
            Self::Layer(prefix) => prefix.build(x, scratch),
        }
    }

    /// The cost of building one row, in multiply-adds.
    pub fn row_cost(&self) -> usize {
        if let Self::Layer(prefix) = self { prefix.row_cost() } else { 0 }
    }

    /// The size of one unit of a built column, as the user is told of it.
    pub fn user_unit(&self, column: usize, frame: &Frame) -> f64 {
        if let Self::Layer(prefix) = self { prefix.user_unit(column, frame) } else { 1.0 }
    }
}

impl<'a> Inputs<'a> {
    /// The table's own columns: all, or those picked.
    pub fn of_table(x: &'a Piece, picked: Option<&'a [usize]>, scratch: &'a mut Scratch) -> Self {
        Self { columns: x.columns(picked), lanes: scratch.lanes.start(x.len()), anchored: false }
    }
}
