//! The one fold splitter. Rows fall into cells, and a split trains and tests on whole cells.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::picks::{pick, scramble};
use crate::error::{Error, Result, ensure};
use crate::runtime;
use crate::simd::vectorised;

/// How rows are split for cross-validation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Folds {
    splits: usize,
    layout: Layout,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Layout {
    /// One cell of all rows, and no splits.
    Whole,
    /// A cell per fold, each a run of rows.
    Contiguous { rows: usize },
    /// The same, for runs of any lengths.
    Runs(Vec<Range<usize>>),
    /// A cell per fold, from a hash of each row's position.
    Hashed { seed: u64 },
    /// A cell per fold, given for every row.
    Labelled(Vec<u32>),
    /// Cells that may overlap: all rows, then each split's sorted training rows and test rows.
    Listed { rows: usize, lists: Vec<Vec<usize>> },
}

/// A set of cells.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cells {
    All,
    Only(usize),
    AllBut(usize),
}

impl Cells {
    pub fn contains(self, cell: usize) -> bool {
        match self {
            Self::All => true,
            Self::Only(only) => cell == only,
            Self::AllBut(excluded) => cell != excluded,
        }
    }
}

/// The rows of one cell.
pub enum Members<'a> {
    Run(Range<usize>),
    List(Cow<'a, [usize]>),
}

impl Members<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.len(),
            Self::List(list) => list.len(),
        }
    }
}

impl Folds {
    pub(crate) const WHOLE: Self = Self { splits: 0, layout: Layout::Whole };

    /// The rows of each of `count` consecutive folds. The first `rows % count` have one row more.
    pub fn runs(rows: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
        let (size, longer) = (rows / count, rows % count);
        let start = move |fold: usize| fold * size + fold.min(longer);
        (0..count).map(move |fold| start(fold)..start(fold + 1))
    }

    /// `count` folds of consecutive rows.
    pub fn contiguous(rows: usize, count: usize) -> Result<Self> {
        ensure!(count >= 2, "cv must be >= 2 and an integer, got {count}.");
        ensure!(
            count <= rows,
            "cv={count} cannot exceed the number of samples (n_samples={rows}). Lower cv."
        );
        Ok(Self { splits: count, layout: Layout::Contiguous { rows } })
    }

    /// `count` folds cut from `order`, a permutation of the rows.
    pub fn shuffled(order: &[usize], count: usize) -> Result<Self> {
        Self::contiguous(order.len(), count)?;
        let labels = label(order.len(), Self::runs(order.len(), count).map(|run| &order[run]));
        ensure!(labels.is_some(), "The shuffled order must name every row once.");
        Ok(Self { splits: count, layout: Layout::Labelled(labels.unwrap_or_default()) })
    }

    /// `count` folds by a seeded hash of each row's position, which needs no list of the rows.
    pub fn hashed(count: usize, seed: u64) -> Result<Self> {
        Self::contiguous(usize::MAX, count)?;
        Ok(Self { splits: count, layout: Layout::Hashed { seed: scramble(seed) } })
    }

    /// Any (training rows, test rows) pairs. Pairs that partition the rows cost no more than
    /// [`Folds::shuffled`]; others read the rows once per split.
    pub fn from_splits(rows: usize, splits: &[(&[usize], &[usize])]) -> Result<Self> {
        let mut collector = SplitCollector::new(rows);
        splits.iter().try_for_each(|(train, test)| collector.push(train, test))?;
        collector.finish()
    }

    pub(crate) fn weightless(split: usize, side: &str) -> Error {
        Error::Invalid(format!(
            "Fold {split} has no {side} weight: it is empty, or every weight in it is zero. \
             Use fewer or other folds, or drop the rows of weight zero."
        ))
    }

    /// The training weight of each split, after checking that both its sides have rows with weight.
    pub fn training_weights(splits: &[(&[usize], &[usize])], weights: &[f64]) -> Result<Vec<f64>> {
        ensure!(!splits.is_empty(), "{NO_SPLITS}");
        for (fold, (train, test)) in splits.iter().enumerate() {
            check_split(weights.len(), fold, train, test)?;
        }
        let total = |split: usize, rows: &[usize], side: &str| {
            Some(rows.iter().map(|&row| weights[row]).sum())
                .filter(|&sum: &f64| sum > 0.0)
                .ok_or_else(|| Self::weightless(split, side))
        };
        splits
            .iter()
            .enumerate()
            .map(|(i, (train, test))| total(i, test, "test").and(total(i, train, "training")))
            .collect()
    }

    /// Overlapping folds without the splits that train on no row that `counts`.
    pub(crate) fn training_on_any(&self, counts: impl Fn(usize) -> bool) -> Self {
        let Layout::Listed { rows, lists } = &self.layout else { return self.clone() };
        let kept = lists.chunks(2).filter(|split| split[0].iter().any(|&row| counts(row)));
        let lists: Vec<_> = kept.flatten().cloned().collect();
        Self { splits: lists.len() / 2, layout: Layout::Listed { rows: *rows, lists } }
    }

    /// For folds that are a shuffled partition: the rows fold by fold, and the folds of that order.
    pub(crate) fn unshuffled(&self) -> Option<(Vec<usize>, Self)> {
        let Layout::Labelled(labels) = &self.layout else { return None };
        let mut lists = vec![Vec::new(); self.splits];
        labels.iter().enumerate().for_each(|(row, &fold)| lists[fold as usize].push(row));
        let mut end = 0;
        let run = |list: &Vec<usize>| {
            end += list.len();
            end - list.len()..end
        };
        let layout = Layout::Runs(lists.iter().map(run).collect());
        Some((lists.concat(), Self { splits: self.splits, layout }))
    }

    /// The number of splits.
    pub fn count(&self) -> usize {
        self.splits
    }

    /// The number of rows that the folds were made for, where that is fixed.
    pub(crate) fn rows(&self) -> Option<usize> {
        match &self.layout {
            Layout::Whole | Layout::Hashed { .. } => None,
            Layout::Contiguous { rows } | Layout::Listed { rows, .. } => Some(*rows),
            Layout::Labelled(labels) => Some(labels.len()),
            Layout::Runs(runs) => runs.last().map(|run| run.end),
        }
    }

    pub(crate) fn is_partition(&self) -> bool {
        !matches!(self.layout, Layout::Listed { .. })
    }

    pub(crate) fn cell_count(&self) -> usize {
        if self.is_partition() { self.splits.max(1) } else { 2 * self.splits + 1 }
    }

    /// The training cells of a split, or for `None` those of the fit to all rows.
    pub(crate) fn train(&self, split: Option<usize>) -> Cells {
        match (self.is_partition(), split) {
            (true, Some(split)) => Cells::AllBut(split),
            (true, None) => Cells::All,
            (false, Some(split)) => Cells::Only(2 * split + 1),
            (false, None) => Cells::Only(0),
        }
    }

    pub(crate) fn test(&self, split: usize) -> usize {
        if self.is_partition() { split } else { 2 * split + 2 }
    }

    /// The split whose test rows are `cell`, if any.
    pub(crate) fn split_testing(&self, cell: usize) -> Option<usize> {
        if self.is_partition() {
            Some(cell)
        } else {
            (cell > 0 && cell.is_multiple_of(2)).then(|| cell / 2 - 1)
        }
    }

    /// Each cell's share of `range`, in a table whose first row is row `offset` of the data.
    pub(crate) fn members(&self, offset: usize, range: Range<usize>) -> Vec<(usize, Members<'_>)> {
        match &self.layout {
            Layout::Whole => vec![(0, Members::Run(range))],
            Layout::Contiguous { rows } => shares(Self::runs(*rows, self.splits), offset, range),
            Layout::Runs(runs) => shares(runs.iter().cloned(), offset, range),
            Layout::Hashed { seed } => {
                self.deal(range, |row| pick(seed.wrapping_add((offset + row) as u64), self.splits))
            }
            Layout::Labelled(labels) => self.deal(range, |row| labels[offset + row] as usize),
            Layout::Listed { lists, .. } => {
                let within = lists.iter().map(|list| {
                    let [start, end] =
                        [range.start, range.end].map(|edge| list.partition_point(|&row| row < offset + edge));
                    Members::List(match offset {
                        0 => Cow::Borrowed(&list[start..end]),
                        _ => list[start..end].iter().map(|row| row - offset).collect(),
                    })
                });
                std::iter::once(Members::Run(range.clone())).chain(within).enumerate().collect()
            }
        }
    }

    fn deal(&self, range: Range<usize>, cell_of: impl Fn(usize) -> usize) -> Vec<(usize, Members<'_>)> {
        let expected = range.len() / self.splits * 9 / 8;
        let mut lists: Vec<_> = (0..self.splits).map(|_| Vec::with_capacity(expected)).collect();
        for row in range {
            lists[cell_of(row)].push(row);
        }
        let members = |list: Vec<usize>| match (list[0], list[list.len() - 1] + 1) {
            (start, end) if end - start == list.len() => Members::Run(start..end),
            _ => Members::List(list.into()),
        };
        lists
            .into_iter()
            .enumerate()
            .filter(|(_, list)| !list.is_empty())
            .map(|(cell, list)| (cell, members(list)))
            .collect()
    }
}

/// Each run's share of `range`, in a table whose first row is row `offset` of the data.
fn shares<'a>(
    runs: impl Iterator<Item = Range<usize>>,
    offset: usize,
    range: Range<usize>,
) -> Vec<(usize, Members<'a>)> {
    let local = |row: usize| row.saturating_sub(offset).clamp(range.start, range.end);
    let runs = runs.map(|run| local(run.start)..local(run.end)).enumerate();
    runs.filter(|(_, run)| !run.is_empty()).map(|(cell, run)| (cell, Members::Run(run))).collect()
}

/// Each row's fold, if the folds hold every row exactly once.
fn label<'a>(rows: usize, folds: impl Iterator<Item = &'a [usize]>) -> Option<Vec<u32>> {
    let mut labels = vec![u32::MAX; rows];
    for (members, fold) in folds.zip(0..) {
        for &row in members {
            *labels.get_mut(row).filter(|label| **label == u32::MAX)? = fold;
        }
    }
    (!labels.contains(&u32::MAX)).then_some(labels)
}

/// The largest of some row numbers, or 0.
pub fn largest(rows: &[usize]) -> usize {
    vectorised!(|_simd| rows.iter().fold(0, |largest, &row| row.max(largest)))
}

const NO_SPLITS: &str = "cv gave no splits. If it is a generator, it is used up: pass a list.";

fn check_split(rows: usize, fold: usize, train: &[usize], test: &[usize]) -> Result<()> {
    let largest = largest(train).max(largest(test));
    ensure!(largest < rows, "cv split {fold} names row {largest}, but X has only {rows} rows.");
    Ok(())
}

#[inline(always)]
fn is_run(list: &[usize], first: usize) -> bool {
    list.iter().zip(first..).fold(true, |all, (&row, next)| all & (row == next))
}

/// Whether `train` is the ascending runs that lie between the ascending rows of `test`.
fn fills_the_gaps(train: &[usize], test: &[usize], rows: usize) -> bool {
    vectorised!(|_simd| {
        let mut next = 0;
        for (tested, &end) in test.iter().chain([&rows]).enumerate() {
            let gap = (next <= end).then(|| train.get(next - tested..end - tested)).flatten();
            if !gap.is_some_and(|gap| is_run(gap, next)) {
                return false;
            }
            next = end + 1;
        }
        true
    })
}

/// Takes splits one at a time, and keeps a split's training rows only where they are not simply all
/// the others. So leave-one-out needs memory for the rows, and not for their square.
pub struct SplitCollector {
    rows: usize,
    /// Each split's training rows, unless they are all the others, and its test rows.
    splits: Vec<(Option<Vec<usize>>, Vec<usize>)>,
    /// The number of row numbers held.
    held: usize,
}

impl SplitCollector {
    /// For splits of this many rows.
    pub fn new(rows: usize) -> Self {
        Self { rows, splits: Vec::new(), held: 0 }
    }

    fn hold(&mut self, more: usize) -> Result<()> {
        let has_doubled = (self.held + more).leading_zeros() < self.held.leading_zeros();
        self.held += more;
        match has_doubled {
            true => runtime::require_memory(2.0 * self.held as f64, || {
                "the splits of cv are too many. Use fewer, or ones that test each row once.".into()
            }),
            false => Ok(()),
        }
    }

    /// Adds one split.
    pub fn push(&mut self, train: &[usize], test: &[usize]) -> Result<()> {
        let has_every_row = train.len() + test.len() == self.rows;
        let mut trains_on_the_rest = has_every_row && fills_the_gaps(train, test, self.rows);
        if !trains_on_the_rest {
            check_split(self.rows, self.splits.len(), train, test)?;
            trains_on_the_rest = has_every_row && label(self.rows, [train, test].into_iter()).is_some();
        }
        self.hold(test.len() + if trains_on_the_rest { 0 } else { train.len() })?;
        self.splits.push(((!trains_on_the_rest).then(|| train.to_vec()), test.to_vec()));
        Ok(())
    }

    /// The folds of all the splits.
    pub fn finish(mut self) -> Result<Folds> {
        let (rows, count) = (self.rows, self.splits.len());
        ensure!(count > 0, "{NO_SPLITS}");
        if self.splits.iter().all(|(train, _)| train.is_none()) {
            let tests = || self.splits.iter().map(|(_, test)| &test[..]);
            let is_same =
                |(run, test): (Range<usize>, &[usize])| run.len() == test.len() && is_run(test, run.start);
            if (2..=rows).contains(&count) && Folds::runs(rows, count).zip(tests()).all(is_same) {
                return Folds::contiguous(rows, count);
            }
            if let Some(labels) = label(rows, tests()) {
                return Ok(Folds { splits: count, layout: Layout::Labelled(labels) });
            }
        }
        let mut lists = Vec::with_capacity(2 * count);
        for (train, mut test) in std::mem::take(&mut self.splits) {
            test.sort_unstable();
            self.hold(if train.is_none() { rows - test.len() } else { 0 })?;
            let mut tested = test.iter().peekable();
            let mut train =
                train.unwrap_or_else(|| (0..rows).filter(|row| tested.next_if_eq(&row).is_none()).collect());
            train.sort_unstable();
            lists.extend([train, test]);
        }
        Ok(Folds { splits: count, layout: Layout::Listed { rows, lists } })
    }
}
