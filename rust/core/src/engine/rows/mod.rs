//! The caller's rows: read in place, split into folds, and handed out in cache-sized blocks.

mod block;
mod chunk;
mod column;
mod columns;
mod copied;
mod fingerprint;
mod folds;
mod kinds;
mod picks;
mod piece;
mod sink;
mod table;
#[cfg(test)]
mod tests;
mod training;
#[cfg(target_arch = "x86_64")]
mod transpose;

pub use block::{BLOCK_ROWS, Block};
pub use chunk::{Chunk, TrainingPiece};
pub use column::{Column, NumberType};
pub use columns::Columns;
pub use copied::CopiedRows;
pub use fingerprint::fingerprint;
pub(crate) use folds::label;
pub use folds::{Folds, RowSets};
pub use kinds::{ColumnKind, Dictionary};
pub use picks::{Picks, largest, pick, sample_rows, scramble};
pub use piece::Piece;
pub use sink::{Registers, Sink, Store};
pub use table::Table;
pub use training::{Rows, check_weights};
