//! The caller's rows: read in place, split into folds, and handed out in cache-sized blocks.

mod block;
mod chunk;
mod columns;
mod copied;
mod fingerprint;
mod folds;
mod picks;
mod piece;
mod table;
mod training;
#[cfg(target_arch = "x86_64")]
mod transpose;

pub(crate) use block::{BLOCK_ROWS, Block};
pub(crate) use chunk::{Batch, Chunk};
pub(crate) use columns::{Columns, Held, Sink, Store};
pub(crate) use copied::CopiedRows;
pub(crate) use fingerprint::fingerprint;
pub(crate) use folds::Cells;
pub use folds::{Folds, SplitCollector};
pub(crate) use picks::{Picks, sample_rows, scramble};
pub(crate) use piece::Piece;
pub use table::{Column, Kind, Table};
pub use training::{Rows, check_weights};
