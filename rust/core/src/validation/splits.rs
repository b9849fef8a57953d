//! Splits as lists of training and test rows, and the folds that they amount to.

use std::ops::Range;

use crate::engine::rows::{Folds, label, largest};
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::errors::{Error, FoldError, MemoryRequest, Result, ensure};

fn check_split(rows: usize, fold: usize, train: &[usize], test: &[usize]) -> Result<()> {
    let largest = largest(train).max(largest(test));
    ensure!(largest < rows, FoldError::RowOutOfRange { fold, row: largest, rows });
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
            true => runtime::require_memory(2.0 * self.held as f64, || MemoryRequest::Splits),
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
        ensure!(count > 0, FoldError::NoSplits);
        if self.splits.iter().all(|(train, _)| train.is_none()) {
            let tests = || self.splits.iter().map(|(_, test)| &test[..]);
            let is_same =
                |(run, test): (Range<usize>, &[usize])| run.len() == test.len() && is_run(test, run.start);
            if (2..=rows).contains(&count) && Folds::runs(rows, count).zip(tests()).all(is_same) {
                return Folds::contiguous(rows, count);
            }
            if let Some(labels) = label(rows, tests()) {
                return Ok(Folds::labelled(labels, count));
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
        Ok(Folds::overlapping(rows, lists))
    }
}

impl Folds {
    /// Any (training rows, test rows) pairs. Pairs that partition the rows cost no more than
    /// [`Folds::shuffled`]; others read the rows once per split.
    pub fn from_splits(rows: usize, splits: &[(&[usize], &[usize])]) -> Result<Self> {
        let mut collector = SplitCollector::new(rows);
        splits.iter().try_for_each(|(train, test)| collector.push(train, test))?;
        collector.finish()
    }

    /// The training weight of each split, after checking that both its sides have rows with weight.
    pub fn training_weights(splits: &[(&[usize], &[usize])], weights: &[f64]) -> Result<Vec<f64>> {
        ensure!(!splits.is_empty(), FoldError::NoSplits);
        for (fold, (train, test)) in splits.iter().enumerate() {
            check_split(weights.len(), fold, train, test)?;
        }
        let total = |split: usize, rows: &[usize], side: &'static str| {
            Some(rows.iter().map(|&row| weights[row]).sum())
                .filter(|&sum: &f64| sum > 0.0)
                .ok_or(Error::from(FoldError::Weightless { split, side }))
        };
        splits
            .iter()
            .enumerate()
            .map(|(i, (train, test))| total(i, test, "test").and(total(i, train, "training")))
            .collect()
    }
}

/// The rows that one model is fitted to, and those that it is tested on.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    /// The training rows.
    pub train: Vec<usize>,
    /// The test rows.
    pub test: Vec<usize>,
}

impl Split {
    /// Cuts `order` into `count` consecutive folds, each of which is tested in turn.
    pub fn k_fold(order: &[usize], count: usize) -> Result<Vec<Self>> {
        Folds::contiguous(order.len(), count)?;
        runtime::require_memory(order.len() as f64 * count as f64, || MemoryRequest::Splits)?;
        let split = |run: Range<usize>| Self {
            train: [&order[..run.start], &order[run.end..]].concat(),
            test: order[run].to_vec(),
        };
        Ok(Folds::runs(order.len(), count).map(split).collect())
    }
}

/// The weights under which a fit to all rows is a fit to `train` alone.
pub fn weights_within(train: &[usize], weights: &[f64]) -> Vec<f64> {
    let mut kept = vec![0.0; weights.len()];
    train.iter().for_each(|&row| kept[row] += weights[row]);
    kept
}
