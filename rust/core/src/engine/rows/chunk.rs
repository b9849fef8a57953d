//! The walk over one task's share of the rows.

use std::ops::Range;

use pulp::Simd;

use super::block::{BLOCK_ROWS, Block};
use super::folds::{Folds, RowSets, SetRows};
use super::picks::Picks;
use super::piece::Piece;
use super::training::Rows;
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::errors::{Error, Overflow, Result};

/// Memory is asked for a round of shuffled blocks ahead, but no further than the cache holds.
const MOST_BLOCKS_AHEAD: usize = 12;
/// Values that a sweep visits between two looks at the clock.
const VALUES_PER_CHECKPOINT: usize = 1 << 16;

/// Where a chunk has more than this many folds, of fewer than [`SMALL_FOLD_ROWS`] rows on average, a
/// block spans several. Otherwise every fit would pay for a tiny block of every other fold.
const MANY_FOLDS: usize = 16;
/// A fold of fewer rows than this would leave more than half of its block empty.
const SMALL_FOLD_ROWS: usize = 128;
/// Up to this many columns, a block of [`NARROW_HEIGHT`] rows stays in the first-level cache.
const NARROW_WIDTH: usize = 4;
/// Rows per block of a narrow table, where the fixed cost of a block matters most.
const NARROW_HEIGHT: usize = 4 * BLOCK_ROWS;
/// Up to this many columns, a block of [`MEDIUM_HEIGHT`] rows stays in the second-level cache.
const MEDIUM_WIDTH: usize = 64;
/// Rows per block of a table of medium width.
const MEDIUM_HEIGHT: usize = 2 * BLOCK_ROWS;
/// With no more jobs per set than this, a sweep waits on memory rather than on arithmetic.
const FEW_JOBS_PER_SET: usize = 2;

/// One block of rows. Padding and rows of weight 0 repeat a row that counts, with
/// weight 0, so no kernel needs a special case for them.
pub struct TrainingPiece<'a> {
    pub x: Piece<'a>,
    pub y: Block,
    weights: Block,
    /// Whether any weight may be other than 0 and 1.
    pub weighted: bool,
    /// The number of rows of positive weight.
    pub count: usize,
}

impl<'a> TrainingPiece<'a> {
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
    sets: Vec<(usize, SetRows<'a>)>,
}

impl<'a> Chunk<'a> {
    pub fn new(rows: &'a Rows<'a>, folds: &'a Folds, range: Range<usize>) -> Self {
        Self { rows, folds, sets: folds.members(rows.offset, range.clone()), range }
    }

    /// Why a pass over this chunk met a value that is not finite.
    pub fn fault(&self) -> Error {
        let overflow = || Error::from(Overflow::BuiltValue);
        self.rows.check(self.range.clone()).err().unwrap_or_else(overflow)
    }

    /// The place of `set` in the chunk's list, if it has any rows here.
    fn find(&self, set: usize) -> Option<usize> {
        self.sets.binary_search_by_key(&set, |(set, _)| *set).ok()
    }

    /// The number of rows in `sets`.
    pub fn count(&self, sets: RowSets) -> usize {
        let size = |set: usize| self.find(set).map_or(0, |place| self.sets[place].1.len());
        match sets {
            RowSets::All => self.range.len(),
            RowSets::Only(set) => size(set),
            RowSets::AllBut(set) => self.range.len() - size(set),
        }
    }

    /// The set and rows of every block in the wanted sets. Blocks of shuffled sets take turns, so
    /// that memory is still read from front to back, once.
    pub fn picks(&self, height: usize, wanted: impl Fn(usize) -> bool) -> Vec<(usize, Picks<'_>)> {
        let mut blocks = Vec::new();
        for (set, members) in self.sets.iter().filter(|(set, _)| wanted(*set)) {
            match members {
                SetRows::Run(run) => blocks.extend(Picks::blocks(run.clone(), height).map(|run| (*set, run))),
                SetRows::List(list) => {
                    blocks.extend(list.chunks(height).map(|rows| (*set, Picks::list(rows))))
                }
            }
        }
        blocks.sort_by_key(|(_, picks)| picks.row(0));
        let mut next = self.range.start + (self.sets.len() + 1).min(MOST_BLOCKS_AHEAD) * height;
        for (_, picks) in &mut blocks {
            if let Picks::List { rows, ahead } = picks {
                (*ahead, next) = (next, next + rows.len());
            }
        }
        blocks
    }

    /// Calls `visit(job, piece)` for each block that has any weight, and every job whose sets hold it.
    pub fn sweep(&self, jobs: &[RowSets], visit: impl FnMut(usize, &TrainingPiece)) -> Result<()> {
        self.sweep_by(BLOCK_ROWS, jobs, visit)
    }

    /// Rows per block for `jobs` jobs that each reduce `width` columns to a latent. They have little to
    /// keep in cache, so longer blocks spread their cost per block.
    pub fn height_for(&self, jobs: usize, width: usize) -> usize {
        let is_shuffled = self.sets.iter().any(|(_, members)| matches!(members, SetRows::List(_)));
        match width {
            // A few jobs wait on memory, and then a block of every shuffled set must stay in cache.
            _ if is_shuffled && jobs <= FEW_JOBS_PER_SET * self.folds.set_count() => BLOCK_ROWS,
            _ if width <= NARROW_WIDTH => NARROW_HEIGHT,
            _ if width <= MEDIUM_WIDTH => MEDIUM_HEIGHT,
            _ => BLOCK_ROWS,
        }
    }

    /// As [`Self::sweep`], in blocks of `height` rows.
    pub fn sweep_by(
        &self,
        height: usize,
        jobs: &[RowSets],
        mut visit: impl FnMut(usize, &TrainingPiece),
    ) -> Result<()> {
        let single = |sets: &RowSets| if let RowSets::Only(set) = *sets { Some(set) } else { None };
        let mut singles: Vec<_> = jobs.iter().filter_map(single).collect();
        let folds = self.sets.len();
        if singles.is_empty() && folds > MANY_FOLDS && self.range.len() < SMALL_FOLD_ROWS * folds {
            return self.sweep_across_folds(height, jobs, visit);
        }
        singles.sort_unstable();
        let is_wanted = |set: usize| match singles.len() == jobs.len() {
            true => singles.binary_search(&set).is_ok(),
            false => jobs.iter().any(|sets| sets.contains(set)),
        };
        let (mut piece, mut readers, mut visited) = (TrainingPiece::new(self.rows), Vec::new(), 0);
        for (set, picks) in self.picks(height, is_wanted) {
            readers.clear();
            readers.extend((0..jobs.len()).filter(|&job| jobs[job].contains(set)));
            visited += height * self.rows.x.width() * readers.len();
            if visited >= VALUES_PER_CHECKPOINT {
                runtime::checkpoint();
                visited = 0;
            }
            self.show(picks, &readers, &mut piece, &mut visit)?;
        }
        Ok(())
    }

    /// The sweep for training rows of many small folds. Rows are taken fold by fold in full blocks. A job
    /// shares every block but those that hold its own test rows, of which it gets a copy without them.
    fn sweep_across_folds(
        &self,
        height: usize,
        jobs: &[RowSets],
        mut visit: impl FnMut(usize, &TrainingPiece),
    ) -> Result<()> {
        let (mut order, mut starts) = (Vec::with_capacity(self.range.len()), vec![0]);
        for (_, members) in &self.sets {
            match members {
                SetRows::Run(run) => order.extend(run.clone()),
                SetRows::List(list) => order.extend_from_slice(list),
            }
            starts.push(order.len());
        }
        let tested = |sets: &RowSets| match *sets {
            RowSets::AllBut(set) => self.find(set).map_or(0..0, |place| starts[place]..starts[place + 1]),
            _ => 0..0,
        };
        let (tested, is_one_run): (Vec<_>, _) = (jobs.iter().map(tested).collect(), order.is_sorted());
        let mut piece = TrainingPiece::new(self.rows);
        for (rows, first) in order.chunks(height).zip((0..).step_by(height)) {
            runtime::checkpoint();
            let own = |job: usize| {
                [tested[job].start, tested[job].end].map(|edge| edge.clamp(first, first + rows.len()) - first)
            };
            let (sharing, others): (Vec<_>, Vec<_>) =
                (0..jobs.len()).partition(|&job| own(job)[0] == own(job)[1]);
            let picks =
                if is_one_run { Picks::Run { start: rows[0], len: rows.len() } } else { Picks::list(rows) };
            self.show(picks, &sharing, &mut piece, &mut visit)?;
            for job in others {
                let [start, end] = own(job);
                let rest = [&rows[..start], &rows[end..]].concat();
                if !rest.is_empty() {
                    self.show(Picks::list(&rest), &[job], &mut TrainingPiece::new(self.rows), &mut visit)?;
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
        piece: &mut TrainingPiece<'b>,
        visit: &mut impl FnMut(usize, &TrainingPiece),
    ) -> Result<()> {
        self.load(picks, readers.len(), piece)?;
        for (&job, turn) in readers.iter().zip(1..).filter(|_| piece.count > 0) {
            visit(job, piece);
            if turn < readers.len() {
                piece.x.look_ahead(readers.len() - 1);
            }
        }
        Ok(())
    }

    fn load<'b>(&self, picks: Picks<'b>, readers: usize, piece: &mut TrainingPiece<'b>) -> Result<()> {
        let len = picks.len();
        piece.x.move_to(picks, readers);
        self.rows.y.load(picks, &mut piece.y);
        match &self.rows.weights {
            Some(weights) => {
                weights.load(picks, &mut piece.weights);
                let weights = &piece.weights.column(0)[..len];
                piece.count =
                    vectorised!(|_simd| weights.iter().filter(|&&w| w > 0.0 && w < f64::INFINITY).count());
            }
            None if piece.count == len => {}
            None => {
                piece.weights.reshape(len, 1);
                piece.weights.column_mut(0).fill(1.0);
                piece.count = len;
            }
        }
        if piece.count < len {
            self.replace_idle_rows(len, piece)?;
        }
        piece.weights.column_mut(0)[len..].fill(0.0);
        Ok(())
    }

    fn replace_idle_rows(&self, len: usize, piece: &mut TrainingPiece) -> Result<()> {
        let (x, weights) = (piece.x.block_mut(), piece.weights.column(0));
        let valid = weights[..len].iter().filter(|&&w| w == 0.0).count() + piece.count == len;
        if !valid || (self.rows.check_idle_rows && !(x.is_finite() && piece.y.is_finite())) {
            return Err(self.fault());
        }
        if let Some(counted) = weights.iter().position(|&w| w > 0.0) {
            for idle in (0..weights.len()).filter(|&i| weights[i] == 0.0) {
                x.copy_row(counted, idle);
                piece.y.copy_row(counted, idle);
            }
        }
        Ok(())
    }
}
