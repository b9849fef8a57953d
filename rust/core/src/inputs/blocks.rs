//! The walk over a chunk of a raw table, whose gaps the engine's own sweep would refuse.

use crate::engine::rows::{BLOCK_ROWS, Block, Chunk, Picks, Rows};
use crate::engine::runtime;
use crate::errors::Result;

/// Some consecutive rows. Only the first `len` values of each column count.
#[derive(Default)]
pub struct RawBlock {
    /// The position of the first row in its table.
    pub start: usize,
    pub len: usize,
    pub x: Block,
    pub y: Block,
    weights: Block,
}

impl RawBlock {
    /// The weights, which are 0 in the padding.
    pub fn weights(&self) -> &[f64] {
        self.weights.column(0)
    }
}

/// Visits each block of a chunk. A target or weight that cannot be used is an error.
pub fn for_each_block(chunk: &Chunk, mut visit: impl FnMut(&mut RawBlock) -> Result<()>) -> Result<()> {
    let (rows, mut block) = (chunk.rows, RawBlock::default());
    for picks in Picks::blocks(chunk.range.clone(), BLOCK_ROWS) {
        runtime::checkpoint();
        (block.start, block.len) = (picks.row(0), picks.len());
        rows.x.load(picks, &mut block.x);
        rows.y.load(picks, &mut block.y);
        match &rows.weights {
            Some(weights) => weights.load(picks, &mut block.weights),
            None => {
                block.weights.reshape(block.len, 1);
                block.weights.column_mut(0).fill(1.0);
            }
        }
        block.weights.column_mut(0)[block.len..].fill(0.0);
        let has_negative = block.weights().iter().fold(false, |any, &weight| any | (weight < 0.0));
        if has_negative || !block.y.is_finite() || !block.weights.is_finite() {
            Rows { x: rows.x.allowing_gaps(), ..rows.clone() }.check(picks.span())?;
        }
        visit(&mut block)?;
    }
    Ok(())
}
