//! The walk over one task's share of the rows.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use pulp::Simd;

use super::folds::Members;
use super::{BLOCK_ROWS, Block, Cells, Folds, Picks, Piece, Rows};
use crate::error::{Error, Result};
use crate::runtime;
use crate::simd::vectorised;

/// Memory is asked for a round of shuffled blocks ahead, but no further than the cache holds.
const MOST_BLOCKS_AHEAD: usize = 12;
/// Values that a sweep visits between two looks at the clock.
const VALUES_PER_CHECKPOINT: usize = 1 << 16;

/// One block of rows, all in one cell. Padding and rows of weight 0 repeat a row that counts, with
/// weight 0, so no kernel needs a special case for them.
pub struct Batch<'a> {
    pub cell: usize,
    pub x: Piece<'a>,
    pub y: Block,
    weights: Block,
    /// Whether any weight may be other than 0 and 1.
    pub weighted: bool,
    /// The number of rows of positive weight.
    pub count: usize,
}

impl<'a> Batch<'a> {
    fn new(rows: &'a Rows<'a>) -> Self {
        let (y, weights, weighted) = (Block::default(), Block::default(), rows.weights.is_some());
        Self { cell: 0, x: Piece::new(&rows.x), y, weights, weighted, count: 0 }
    }

    /// The number of leading vectors in which every weight is 1.
    #[inline(always)]
    pub fn plain_vectors<S: Simd>(&self, _: S) -> usize {
        if self.weighted { 0 } else { self.count / S::F64_LANES }
    }

    pub fn weights(&self) -> &[f64] {
        self.weights.column(0)
    }
}

/// A run of rows that one thread works through.
pub struct Chunk<'a> {
    pub rows: &'a Rows<'a>,
    pub folds: &'a Folds,
    pub range: Range<usize>,
    cells: Vec<(usize, Members<'a>)>,
    /// How many rows of each cell are in `hash`. Empty where no fingerprint is wanted.
    hashed: RefCell<Vec<usize>>,
    hash: Cell<u64>,
}

impl<'a> Chunk<'a> {
    pub fn new(rows: &'a Rows<'a>, folds: &'a Folds, range: Range<usize>) -> Self {
        Self {
            rows,
            folds,
            cells: folds.members(rows.offset, range.clone()),
            range,
            hashed: RefCell::default(),
            hash: Cell::new(0),
        }
    }

    /// The same chunk, keeping a hash of its rows as they are loaded.
    pub fn hashing(self) -> Self {
        Self { hashed: vec![0; self.folds.cell_count()].into(), ..self }
    }

    /// Why a pass over this chunk met a value that is not finite.
    pub fn fault(&self) -> Error {
        let overflow =
            || Error::Overflow("a value built from the data exceeds float64. Rescale X and y.".into());
        self.rows.check(self.range.clone()).err().unwrap_or_else(overflow)
    }

    /// The number of rows in the wanted cells.
    pub fn count(&self, wanted: impl Fn(usize) -> bool) -> usize {
        let size = |members: &Members| match members {
            Members::Run(run) => run.len(),
            Members::List(list) => list.len(),
        };
        self.cells.iter().filter(|(cell, _)| wanted(*cell)).map(|(_, members)| size(members)).sum()
    }

    /// The cell and rows of every block in the wanted cells. Blocks of shuffled cells take turns, so
    /// that memory is still read from front to back, once.
    pub fn picks(&self, height: usize, wanted: impl Fn(usize) -> bool) -> Vec<(usize, Picks<'_>)> {
        let mut blocks = Vec::new();
        for (cell, members) in self.cells.iter().filter(|(cell, _)| wanted(*cell)) {
            match members {
                Members::Run(run) => {
                    blocks.extend(Picks::blocks(run.clone(), height).map(|run| (*cell, run)))
                }
                Members::List(list) => {
                    blocks.extend(list.chunks(height).map(|rows| (*cell, Picks::list(rows))))
                }
            }
        }
        blocks.sort_by_key(|(_, picks)| picks.row(0));
        let mut next = self.range.start + (self.cells.len() + 1).min(MOST_BLOCKS_AHEAD) * height;
        for (_, picks) in &mut blocks {
            if let Picks::List { rows, ahead } = picks {
                (*ahead, next) = (next, next + rows.len());
            }
        }
        blocks
    }

    /// The wrapping sum of a hash of each row's position and values. Rows that a sweep has loaded
    /// were hashed then, from cache.
    pub fn fingerprint(&self) -> Result<u64> {
        let unseen = |cell: usize| self.hashed.borrow().get(cell) == Some(&0);
        let mut batch = Batch::new(self.rows);
        for (cell, picks) in self.picks(BLOCK_ROWS, unseen) {
            self.load(cell, picks, 1, &mut batch)?;
            self.finish_hash(&mut batch);
        }
        Ok(self.hash.get())
    }

    /// Starts the hashes of a block that has not been hashed yet.
    fn start_hash(&self, picks: Picks, batch: &mut Batch) {
        let mut hashed = self.hashed.borrow_mut();
        let Some(done) =
            hashed.get_mut(batch.cell).filter(|done| **done < self.count(|cell| cell == batch.cell))
        else {
            return;
        };
        *done += picks.len();
        batch.x.hashes.start(self.rows.offset, picks, [(&batch.y).into(), (&batch.weights).into()]);
    }

    fn finish_hash(&self, batch: &mut Batch) {
        if !self.hashed.borrow().is_empty() {
            self.hash.set(self.hash.get().wrapping_add(batch.x.take_hash()));
        }
    }

    /// Calls `visit(job, batch)` for each block that has any weight, and every job whose cells hold it.
    pub fn sweep(&self, jobs: &[Cells], visit: impl FnMut(usize, &Batch)) -> Result<()> {
        self.sweep_by(BLOCK_ROWS, jobs, visit)
    }

    /// Rows per block for `jobs` jobs that each reduce `width` columns to a latent. They have little to
    /// keep in cache, so longer blocks spread their cost per block.
    pub fn height_for(&self, jobs: usize, width: usize) -> usize {
        let is_shuffled = self.cells.iter().any(|(_, members)| matches!(members, Members::List(_)));
        match width {
            // A few jobs wait on memory, and then a block of every shuffled cell must stay in cache.
            _ if is_shuffled && jobs <= 2 * self.folds.cell_count() => BLOCK_ROWS,
            ..=4 => 4 * BLOCK_ROWS,
            5..=64 => 2 * BLOCK_ROWS,
            _ => BLOCK_ROWS,
        }
    }

    /// As [`Self::sweep`], in blocks of `height` rows.
    pub fn sweep_by(
        &self,
        height: usize,
        jobs: &[Cells],
        mut visit: impl FnMut(usize, &Batch),
    ) -> Result<()> {
        let (mut batch, mut readers, mut visited) = (Batch::new(self.rows), Vec::new(), 0);
        for (cell, picks) in self.picks(height, |cell| jobs.iter().any(|cells| cells.contains(cell))) {
            readers.clear();
            readers.extend((0..jobs.len()).filter(|&job| jobs[job].contains(cell)));
            visited += height * self.rows.x.width() * readers.len();
            if visited >= VALUES_PER_CHECKPOINT {
                runtime::checkpoint();
                visited = 0;
            }
            self.load(cell, picks, readers.len(), &mut batch)?;
            for (&job, turn) in readers.iter().zip(1..).filter(|_| batch.count > 0) {
                visit(job, &batch);
                if turn < readers.len() {
                    batch.x.look_ahead(readers.len() - 1);
                }
            }
            self.finish_hash(&mut batch);
        }
        Ok(())
    }

    fn load<'b>(&self, cell: usize, picks: Picks<'b>, readers: usize, batch: &mut Batch<'b>) -> Result<()> {
        let len = picks.len();
        batch.cell = cell;
        batch.x.move_to(picks, readers);
        self.rows.y.load(picks, &mut batch.y);
        match &self.rows.weights {
            Some(weights) => {
                weights.load(picks, &mut batch.weights);
                let weights = &batch.weights.column(0)[..len];
                batch.count =
                    vectorised!(|_simd| weights.iter().filter(|&&w| w > 0.0 && w < f64::INFINITY).count());
            }
            None if batch.count == len => {}
            None => {
                batch.weights.reshape(len, 1);
                batch.weights.column_mut(0).fill(1.0);
                batch.count = len;
            }
        }
        self.start_hash(picks, batch);
        if batch.count < len {
            self.finish_hash(batch);
            self.replace_idle_rows(len, batch)?;
        }
        batch.weights.column_mut(0)[len..].fill(0.0);
        Ok(())
    }

    fn replace_idle_rows(&self, len: usize, batch: &mut Batch) -> Result<()> {
        let (x, weights) = (batch.x.block_mut(), batch.weights.column(0));
        let valid = weights[..len].iter().filter(|&&w| w == 0.0).count() + batch.count == len;
        if !valid || (self.rows.check_idle_rows && !(x.is_finite() && batch.y.is_finite())) {
            return Err(self.fault());
        }
        if let Some(counted) = weights.iter().position(|&w| w > 0.0) {
            for idle in (0..weights.len()).filter(|&i| weights[i] == 0.0) {
                x.copy_row(counted, idle);
                batch.y.copy_row(counted, idle);
            }
        }
        Ok(())
    }
}
