//! The walk over one task's share of the rows.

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

/// Where a chunk has more than this many folds, of fewer than [`SMALL_FOLD_ROWS`] rows on average, a
/// block spans several. Otherwise every fit would pay for a tiny block of every other fold.
const MANY_FOLDS: usize = 16;
const SMALL_FOLD_ROWS: usize = 128;

/// One block of rows. Padding and rows of weight 0 repeat a row that counts, with
/// weight 0, so no kernel needs a special case for them.
pub struct Batch<'a> {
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
        Self { x: Piece::new(&rows.x), y, weights, weighted, count: 0 }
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
}

impl<'a> Chunk<'a> {
    pub fn new(rows: &'a Rows<'a>, folds: &'a Folds, range: Range<usize>) -> Self {
        Self { rows, folds, cells: folds.members(rows.offset, range.clone()), range }
    }

    /// Why a pass over this chunk met a value that is not finite.
    pub fn fault(&self) -> Error {
        let overflow =
            || Error::Overflow("a value built from the data exceeds float64. Rescale X and y.".into());
        self.rows.check(self.range.clone()).err().unwrap_or_else(overflow)
    }

    /// The place of `cell` in the chunk's list, if it has any rows here.
    fn find(&self, cell: usize) -> Option<usize> {
        self.cells.binary_search_by_key(&cell, |(cell, _)| *cell).ok()
    }

    /// The number of rows in `cells`.
    pub fn count(&self, cells: Cells) -> usize {
        let size = |cell: usize| self.find(cell).map_or(0, |place| self.cells[place].1.len());
        match cells {
            Cells::All => self.range.len(),
            Cells::Only(cell) => size(cell),
            Cells::AllBut(cell) => self.range.len() - size(cell),
        }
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
        let single = |cells: &Cells| if let Cells::Only(cell) = *cells { Some(cell) } else { None };
        let mut singles: Vec<_> = jobs.iter().filter_map(single).collect();
        let folds = self.cells.len();
        if singles.is_empty() && folds > MANY_FOLDS && self.range.len() < SMALL_FOLD_ROWS * folds {
            return self.sweep_across_folds(height, jobs, visit);
        }
        singles.sort_unstable();
        let is_wanted = |cell: usize| match singles.len() == jobs.len() {
            true => singles.binary_search(&cell).is_ok(),
            false => jobs.iter().any(|cells| cells.contains(cell)),
        };
        let (mut batch, mut readers, mut visited) = (Batch::new(self.rows), Vec::new(), 0);
        for (cell, picks) in self.picks(height, is_wanted) {
            readers.clear();
            readers.extend((0..jobs.len()).filter(|&job| jobs[job].contains(cell)));
            visited += height * self.rows.x.width() * readers.len();
            if visited >= VALUES_PER_CHECKPOINT {
                runtime::checkpoint();
                visited = 0;
            }
            self.show(picks, &readers, &mut batch, &mut visit)?;
        }
        Ok(())
    }

    /// The sweep for training rows of many small folds. Rows are taken fold by fold in full blocks. A job
    /// shares every block but those that hold its own test rows, of which it gets a copy without them.
    fn sweep_across_folds(
        &self,
        height: usize,
        jobs: &[Cells],
        mut visit: impl FnMut(usize, &Batch),
    ) -> Result<()> {
        let (mut order, mut starts) = (Vec::with_capacity(self.range.len()), vec![0]);
        for (_, members) in &self.cells {
            match members {
                Members::Run(run) => order.extend(run.clone()),
                Members::List(list) => order.extend_from_slice(list),
            }
            starts.push(order.len());
        }
        let tested = |cells: &Cells| match *cells {
            Cells::AllBut(cell) => self.find(cell).map_or(0..0, |place| starts[place]..starts[place + 1]),
            _ => 0..0,
        };
        let (tested, is_one_run): (Vec<_>, _) = (jobs.iter().map(tested).collect(), order.is_sorted());
        let mut batch = Batch::new(self.rows);
        for (rows, first) in order.chunks(height).zip((0..).step_by(height)) {
            runtime::checkpoint();
            let own = |job: usize| {
                [tested[job].start, tested[job].end].map(|edge| edge.clamp(first, first + rows.len()) - first)
            };
            let (sharing, others): (Vec<_>, Vec<_>) =
                (0..jobs.len()).partition(|&job| own(job)[0] == own(job)[1]);
            let picks =
                if is_one_run { Picks::Run { start: rows[0], len: rows.len() } } else { Picks::list(rows) };
            self.show(picks, &sharing, &mut batch, &mut visit)?;
            for job in others {
                let [start, end] = own(job);
                let rest = [&rows[..start], &rows[end..]].concat();
                if !rest.is_empty() {
                    self.show(Picks::list(&rest), &[job], &mut Batch::new(self.rows), &mut visit)?;
                }
            }
        }
        Ok(())
    }

    /// Loads one block and, if it has any weight, visits each of the `readers` with it.
    fn show<'b>(
        &self,
        picks: Picks<'b>,
        readers: &[usize],
        batch: &mut Batch<'b>,
        visit: &mut impl FnMut(usize, &Batch),
    ) -> Result<()> {
        self.load(picks, readers.len(), batch)?;
        for (&job, turn) in readers.iter().zip(1..).filter(|_| batch.count > 0) {
            visit(job, batch);
            if turn < readers.len() {
                batch.x.look_ahead(readers.len() - 1);
            }
        }
        Ok(())
    }

    fn load<'b>(&self, picks: Picks<'b>, readers: usize, batch: &mut Batch<'b>) -> Result<()> {
        let len = picks.len();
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
        if batch.count < len {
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
