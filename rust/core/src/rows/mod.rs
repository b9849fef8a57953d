//! The caller's rows: read in place, split into folds, and handed out in cache-sized blocks.

mod block;
mod chunk;
mod folds;
mod table;
#[cfg(target_arch = "x86_64")]
mod transpose;

pub(crate) use block::{BLOCK_ROWS, Block, Columns};
pub(crate) use chunk::{Batch, Chunk};
pub use chunk::{Rows, check_weights};
pub use folds::Folds;
pub(crate) use folds::{Cells, pick, scramble};
pub(crate) use table::Picks;
pub use table::{Column, Kind, Table};
