//! Prediction for every model: one fused pass, with no array the size of the input.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;

use super::pass::READ_COST;
use super::runtime;
use crate::engine::rows::{BLOCK_ROWS, Picks, Piece, Table};
use crate::errors::{DataError, Error, MemoryRequest, Overflow, Result, ensure};

/// The multiply-adds in one task: enough to repay handing it to a thread.
const WORK_PER_TASK: usize = 1_000_000;
/// Each task allocates its own scratch memory, so it takes at least this many rows.
const LEAST_TASK_ROWS: usize = 8 * BLOCK_ROWS;

/// What a prediction noticed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Notes {
    /// The number of rows in which a band moved a value by more than rounding.
    pub bounded: usize,
    /// Columns in which a value other than zero underflowed to zero.
    pub underflowed: BTreeSet<usize>,
    /// By column, the cells that training gave no reason to expect.
    pub unexpected: BTreeMap<usize, Unexpected>,
}

impl Notes {
    /// Adds the notes on other rows.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.bounded += other.bounded;
        self.underflowed.append(&mut other.underflowed);
        for (column, more) in other.unexpected {
            let sum = self.unexpected.entry(column).or_default();
            *sum = Unexpected { gaps: sum.gaps + more.gaps, new_levels: sum.new_levels + more.new_levels };
        }
    }
}

/// The numbers of cells in one column that got the average effect.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Unexpected {
    /// Gaps, in a column that had none.
    pub gaps: usize,
    /// Levels that the fit never saw.
    pub new_levels: usize,
}

/// Memory for results, which need not be initialised. A call that succeeds has written all of it.
pub struct Output<'a>(&'a mut [MaybeUninit<f64>]);

impl<'a> From<&'a mut [MaybeUninit<f64>]> for Output<'a> {
    fn from(memory: &'a mut [MaybeUninit<f64>]) -> Self {
        Self(memory)
    }
}

impl<'a> From<&'a mut [f64]> for Output<'a> {
    fn from(values: &'a mut [f64]) -> Self {
        // SAFETY: the two types have one layout, and an `Output` is only ever given numbers.
        Self(unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len()) })
    }
}

impl<'a> Output<'a> {
    /// All of it as zeros, if it has room for `count` values in each of `rows` rows.
    pub(crate) fn zeroed(self, rows: usize, count: usize) -> Result<&'a mut [f64]> {
        ensure!(self.0.len() == rows * count, DataError::OutputLength { rows, values: self.0.len() });
        Ok(zeroed(self.0))
    }
}

/// Fills a block of results with zeros. It is about to be written, so this costs no extra trip to memory.
fn zeroed(memory: &mut [MaybeUninit<f64>]) -> &mut [f64] {
    memory.fill(MaybeUninit::new(0.0));
    // SAFETY: every value was just written, and the two types have one layout.
    unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), memory.len()) }
}

/// A fitted model.
pub trait Predict: Sync {
    /// The number of features.
    fn width(&self) -> usize;

    /// The number of values per row.
    fn outputs(&self) -> usize {
        1
    }

    /// Writes the predictions for `x`, row by row.
    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes>;

    /// The predictions for `x`, row by row.
    fn predict(&self, x: &Table) -> Result<Vec<f64>> {
        require_result_memory(x.rows(), self.outputs())?;
        let mut out = vec![0.0; x.rows() * self.outputs()];
        self.predict_into(x, out.as_mut_slice().into())?;
        Ok(out)
    }
}

/// Refuses a result of `rows` by `outputs` values that memory cannot hold.
pub fn require_result_memory(rows: usize, outputs: usize) -> Result<()> {
    runtime::require_memory(rows as f64 * outputs as f64, || MemoryRequest::Result)
}

/// Fills `out`, which has `outputs` values per row of `x`, block by block and in parallel. `fill`
/// has memory of type `S` to reuse, and returns whether all its values are finite.
pub(crate) fn map_rows<S: Default>(
    x: &Table,
    width: usize,
    row_cost: usize,
    outputs: usize,
    Output(out): Output,
    fill: impl Fn(&mut Piece, &mut S, &mut [f64], &mut Notes) -> bool + Sync,
) -> Result<Notes> {
    ensure!(x.width() == width, DataError::Width { found: x.width(), expected: width });
    ensure!(out.len() == x.rows() * outputs, DataError::OutputLength { rows: x.rows(), values: out.len() });
    let run = |first: usize, out: &mut [MaybeUninit<f64>]| {
        let (mut piece, mut scratch, mut notes) = (Piece::new(x), S::default(), Notes::default());
        for (index, out) in out.chunks_mut(BLOCK_ROWS * outputs).map(zeroed).enumerate() {
            let (start, len) = (first + index * BLOCK_ROWS, out.len() / outputs);
            piece.move_to(Picks::Run { start, len }, 1);
            if !fill(&mut piece, &mut scratch, out, &mut notes) {
                x.check_finite("X", start..start + len)?;
                let row = start + out.iter().position(|value| !value.is_finite()).unwrap_or(0) / outputs;
                return Err(Error::from(Overflow::Prediction { row }));
            }
        }
        Ok(notes)
    };

    let row_cost = row_cost + READ_COST * width + 1;
    let task_rows = (WORK_PER_TASK / row_cost).next_multiple_of(BLOCK_ROWS).max(LEAST_TASK_ROWS);
    if x.rows() <= task_rows {
        return run(0, out);
    }
    let mut pieces: Vec<_> = out.chunks_mut(task_rows * outputs).enumerate().collect();
    let results = runtime::map_mut(&mut pieces, task_rows * row_cost, |(i, out)| run(*i * task_rows, out));
    let mut total = Notes::default();
    results.into_iter().try_for_each(|notes| notes.map(|notes| total.absorb(notes)))?;
    Ok(total)
}
