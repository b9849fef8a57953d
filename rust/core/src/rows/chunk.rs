//! Training rows, and the walk over one task's share of them.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::folds::Members;
use super::{BLOCK_ROWS, Block, Cells, Folds, Picks, Table, scramble};
use crate::error::{Error, Result, ensure};
use crate::runtime;
use crate::simd::{prefetch, vectorised};

/// Features, targets and optional weights, of equal length.
#[derive(Debug, Clone)]
pub struct Rows<'a> {
    pub(crate) x: Table<'a>,
    pub(crate) y: Table<'a>,
    pub(crate) weights: Option<Table<'a>>,
    /// Whether rows of weight 0 must be finite too. They must where a user supplied them.
    pub(crate) check_idle_rows: bool,
    /// The position of the first row in the whole data.
    pub(crate) offset: usize,
    /// Where a pass adds a hash of the rows, to show whether a later pass meets the same ones.
    pub(crate) fingerprint: Option<&'a AtomicU64>,
}

impl<'a> Rows<'a> {
    /// Rows of weight 1.
    pub fn new(x: impl Into<Table<'a>>, y: impl Into<Table<'a>>) -> Result<Self> {
        let (x, y) = (x.into(), y.into());
        ensure!(
            x.rows() == y.rows(),
            "X and y row mismatch: X has {} rows and y has {}.",
            x.rows(),
            y.rows()
        );
        ensure!(y.width() > 0, "y has no column.");
        Ok(Self { x, y, weights: None, check_idle_rows: true, offset: 0, fingerprint: None })
    }

    /// The same rows with weights: 2 counts a row twice, and 0 leaves it out.
    pub fn weighted(self, weights: impl Into<Table<'a>>) -> Result<Self> {
        let weights = weights.into();
        ensure!(
            weights.rows() == self.count() && weights.width() == 1,
            "sample_weight row mismatch: it has {} values for {} rows. Give one weight per row.",
            weights.rows() * weights.width(),
            self.count()
        );
        Ok(Self { weights: Some(weights), ..self })
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.x.rows()
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.get(row, 0))
    }

    /// Fails at the first cell in `range` that cannot be used.
    pub(crate) fn check(&self, range: Range<usize>) -> Result<()> {
        for row in range {
            let weight = self.weight(row);
            if weight != 0.0 || self.check_idle_rows {
                self.x.check_finite("X", row..row + 1)?;
                self.y.check_finite("y", row..row + 1)?;
            }
            if let Some(weights) = &self.weights {
                weights.check_finite("sample_weight", row..row + 1)?;
            }
            ensure!(weight >= 0.0, "sample_weight is negative at row {row}: {weight}. Weights must be >= 0.");
        }
        Ok(())
    }
}

/// Checks that weights are finite and not negative, and that their sum is finite and above zero.
pub fn check_weights(weights: &[f64]) -> Result<()> {
    if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
        return Err(Error::Invalid(format!(
            "Weights must be finite and >= 0, but row {row} has {}.",
            weights[row]
        )));
    }
    let total: f64 = weights.iter().sum();
    ensure!(total > 0.0 && total.is_finite(), "The weights must have a finite sum above zero, got {total}.");
    Ok(())
}

/// One block of rows, all in one cell. Padding and rows of weight 0 repeat a row that counts, with
/// weight 0, so no kernel needs a special case for them.
#[derive(Default)]
pub struct Batch {
    pub cell: usize,
    pub x: Block,
    pub y: Block,
    weights: Block,
    /// Whether any weight may be other than 0 and 1.
    pub weighted: bool,
    /// The number of rows of positive weight.
    pub count: usize,
    /// The memory of the next block of X that has not been asked for yet.
    upcoming: Cell<(usize, usize)>,
}

impl Batch {
    /// Asks for a little more of the next block. Called between the steps of long arithmetic, this
    /// keeps memory busy meanwhile.
    #[inline(always)]
    pub fn look_ahead(&self, bytes: usize) {
        let (start, end) = self.upcoming.get();
        prefetch(start as *const u8, bytes.min(end - start));
        self.upcoming.set((end.min(start + bytes), end));
    }

    /// Whether every weight is 1, with no padding.
    pub fn is_plain(&self) -> bool {
        !self.weighted && self.count == self.x.len()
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
    pub fn picks(&self, wanted: impl Fn(usize) -> bool) -> Vec<(usize, Picks<'_>)> {
        let mut blocks = Vec::new();
        for (cell, members) in self.cells.iter().filter(|(cell, _)| wanted(*cell)) {
            match members {
                Members::Run(run) => blocks.extend(
                    run.clone()
                        .step_by(BLOCK_ROWS)
                        .map(|start| (*cell, Picks::Run { start, len: BLOCK_ROWS.min(run.end - start) })),
                ),
                Members::List(list) => {
                    blocks.extend(list.chunks(BLOCK_ROWS).map(|rows| (*cell, Picks::list(rows))))
                }
            }
        }
        blocks.sort_by_key(|(_, picks)| picks.row(0));
        let mut next = self.range.start + (self.cells.len() + 1).min(12) * BLOCK_ROWS;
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
        let mut batch = Batch::default();
        for (cell, picks) in self.picks(unseen) {
            batch.cell = cell;
            self.load(picks, &mut batch)?;
        }
        Ok(self.hash.get())
    }

    fn add_to_hash(&self, picks: Picks, batch: &Batch) {
        let mut hashed = self.hashed.borrow_mut();
        let Some(done) =
            hashed.get_mut(batch.cell).filter(|done| **done < self.count(|cell| cell == batch.cell))
        else {
            return;
        };
        *done += picks.len();
        let mut hashes = [0u64; BLOCK_ROWS];
        let hashes = &mut hashes[..picks.len()];
        let total = vectorised!(|_simd| {
            hashes
                .iter_mut()
                .enumerate()
                .for_each(|(i, hash)| *hash = (self.rows.offset + picks.row(i)) as u64);
            for block in [&batch.x, &batch.y, &batch.weights] {
                for j in 0..block.width() {
                    hashes
                        .iter_mut()
                        .zip(block.column(j))
                        .for_each(|(hash, value)| *hash = hash.rotate_left(23).wrapping_add(value.to_bits()));
                }
            }
            hashes.iter().fold(self.hash.get(), |total, &hash| total.wrapping_add(scramble(hash)))
        });
        self.hash.set(total);
    }

    /// Loads each block that has any weight once, and calls `visit(job, batch)` for every job whose
    /// cells hold it.
    pub fn sweep(&self, jobs: &[Cells], mut visit: impl FnMut(usize, &Batch)) -> Result<()> {
        let mut batch = Batch::default();
        for (cell, picks) in self.picks(|cell| jobs.iter().any(|cells| cells.contains(cell))) {
            runtime::checkpoint();
            batch.cell = cell;
            self.load(picks, &mut batch)?;
            for (job, cells) in jobs.iter().enumerate() {
                if batch.count > 0 && cells.contains(cell) {
                    visit(job, &batch);
                }
            }
        }
        Ok(())
    }

    fn load(&self, picks: Picks, batch: &mut Batch) -> Result<()> {
        let len = picks.len();
        self.rows.x.load(picks, &mut batch.x);
        self.rows.y.load(picks, &mut batch.y);
        batch.upcoming.set(self.rows.x.memory_after(picks));
        batch.weighted = self.rows.weights.is_some();
        batch.count = len;
        match &self.rows.weights {
            Some(weights) => {
                weights.load(picks, &mut batch.weights);
                let weights = &batch.weights.column(0)[..len];
                batch.count =
                    vectorised!(|_simd| weights.iter().filter(|&&w| w > 0.0 && w < f64::INFINITY).count());
            }
            None => {
                batch.weights.reshape(len, 1);
                batch.weights.column_mut(0).fill(1.0);
            }
        }
        self.add_to_hash(picks, batch);
        if batch.count < len {
            self.replace_idle_rows(len, batch)?;
        }
        let weights = batch.weights.column_mut(0);
        weights[len..].fill(0.0);
        Ok(())
    }

    fn replace_idle_rows(&self, len: usize, batch: &mut Batch) -> Result<()> {
        let weights = batch.weights.column(0);
        let valid = weights[..len].iter().filter(|&&w| w == 0.0).count() + batch.count == len;
        if !valid || (self.rows.check_idle_rows && !(batch.x.is_finite() && batch.y.is_finite())) {
            return Err(self.fault());
        }
        if let Some(counted) = weights.iter().position(|&w| w > 0.0) {
            for idle in (0..weights.len()).filter(|&i| weights[i] == 0.0) {
                batch.x.copy_row(counted, idle);
                batch.y.copy_row(counted, idle);
            }
        }
        Ok(())
    }
}
