//! Choices of rows: those of one block, and seeded ones that depend on a row's position alone.

use std::ops::Range;

use crate::engine::simd::vectorised;

/// The rows of one block.
#[derive(Debug, Clone, Copy)]
pub enum Picks<'a> {
    Run {
        start: usize,
        len: usize,
    },
    /// Any rows, and the first of as many consecutive rows that will be wanted soon.
    List {
        rows: &'a [usize],
        ahead: usize,
    },
}

impl<'a> Picks<'a> {
    pub fn list(rows: &'a [usize]) -> Self {
        Self::List { rows, ahead: rows[0] }
    }

    /// The run of `rows`, in pieces of at most `height`.
    pub fn blocks(rows: Range<usize>, height: usize) -> impl Iterator<Item = Self> {
        rows.clone().step_by(height).map(move |start| Self::Run { start, len: height.min(rows.end - start) })
    }

    /// At most `count` of the first rows.
    pub fn first(self, count: usize) -> Self {
        match self {
            Self::Run { start, len } => Self::Run { start, len: len.min(count) },
            Self::List { rows, ahead } => Self::List { rows: &rows[..rows.len().min(count)], ahead },
        }
    }

    /// The first row to the last, of rows in order.
    pub fn span(&self) -> Range<usize> {
        self.row(0)..self.row(self.len() - 1) + 1
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Run { len, .. } => *len,
            Self::List { rows, .. } => rows.len(),
        }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> usize {
        match self {
            Self::Run { start, .. } => start + i,
            Self::List { rows, .. } => rows[i],
        }
    }
}

/// SplitMix64's output function: a fixed, well-mixed bijection.
#[inline(always)]
pub fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// A number below `count` that is fixed by `key`, and evenly spread.
pub fn pick(key: u64, count: usize) -> usize {
    ((u128::from(scramble(key)) * count as u128) >> 64) as usize
}

/// One row of `range` from each `stretch` rows of the data, in a table that starts at row `offset`.
/// The sample is the same however the rows are divided.
pub fn sample_rows(stretch: usize, offset: usize, range: Range<usize>) -> impl Iterator<Item = usize> {
    let (stretch, range) = (stretch.max(1), range.start + offset..range.end + offset);
    let chosen = move |i: usize| i * stretch + pick(i as u64, stretch);
    (range.start / stretch..range.end.div_ceil(stretch))
        .map(chosen)
        .filter(move |row| range.contains(row))
        .map(move |row| row - offset)
}

/// The largest of some row numbers, or 0.
pub fn largest(rows: &[usize]) -> usize {
    vectorised!(|_simd| rows.iter().fold(0, |largest, &row| row.max(largest)))
}
