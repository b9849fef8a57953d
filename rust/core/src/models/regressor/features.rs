//! What a regressor reads: the table's own columns, or columns built from them block by block.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layers::Layers;
use super::scratch::{Scratch, StageInput};
use crate::engine::rows::Piece;
use crate::engine::summary::ColumnStats;

/// A recipe for a regressor's input columns.
#[derive(Clone, Serialize, Deserialize)]
pub enum Features {
    /// All the table's columns.
    All,
    /// Those listed.
    Subset(Arc<[usize]>),
    /// The input of the cascade layer that follows these earlier layers.
    Layer(Layers),
}

impl Features {
    /// The columns for a piece `x` of the table.
    pub fn build<'a>(&'a self, x: &'a Piece, scratch: &'a mut Scratch) -> StageInput<'a> {
        match self {
            Self::All => StageInput::of_table(x, None, scratch),
            Self::Subset(columns) => StageInput::of_table(x, Some(columns), scratch),
            Self::Layer(earlier) => earlier.build(x, scratch),
        }
    }

    /// The cost of building one row, in multiply-adds.
    pub fn row_cost(&self) -> usize {
        if let Self::Layer(earlier) = self { earlier.row_cost() } else { 0 }
    }

    /// The size of one unit of a built column, as the user is told of it.
    pub fn user_unit(&self, column: usize, stats: &ColumnStats) -> f64 {
        if let Self::Layer(earlier) = self { earlier.user_unit(column, stats) } else { 1.0 }
    }
}
