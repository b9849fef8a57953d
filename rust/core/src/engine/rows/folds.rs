//! Folds as a pass sees them. Rows fall into numbered sets, and a split trains and tests on whole
//! sets. Where each row is tested once, a set is a fold.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::picks::{pick, scramble};
use crate::errors::{FoldError, ParameterError, Result, ensure};

/// A fold's list reserves this many eighths of the mean size, so that a larger fold seldom reallocates.
const RESERVED_EIGHTHS: usize = 9;

/// How rows are split for cross-validation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Folds {
    splits: usize,
    membership: Membership,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Membership {
    /// One set of all rows, and no splits.
    Whole,
    /// One set per fold, each a run of rows.
    Contiguous { rows: usize },
    /// The same, for runs of any lengths.
    Runs(Vec<Range<usize>>),
    /// One set per fold, from a hash of each row's position.
    Hashed { seed: u64 },
    /// One set per fold, given for every row.
    Labelled(Vec<u32>),
    /// Sets that may overlap: all rows, then each split's sorted training rows and test rows.
    Listed { rows: usize, lists: Vec<Vec<usize>> },
}

/// The numbered sets of rows that a job reads.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum RowSets {
    All,
    Only(usize),
    AllBut(usize),
}

impl RowSets {
    pub fn contains(self, set: usize) -> bool {
        match self {
            Self::All => true,
            Self::Only(only) => set == only,
            Self::AllBut(excluded) => set != excluded,
        }
    }
}

/// The rows of one set.
pub enum SetRows<'a> {
    Run(Range<usize>),
    List(Cow<'a, [usize]>),
}

impl SetRows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.len(),
            Self::List(list) => list.len(),
        }
    }
}

impl Folds {
    pub(crate) const WHOLE: Self = Self { splits: 0, membership: Membership::Whole };

    /// The rows of each of `count` consecutive folds. The first `rows % count` have one row more.
    pub fn runs(rows: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
        let (size, longer) = (rows / count, rows % count);
        let start = move |fold: usize| fold * size + fold.min(longer);
        (0..count).map(move |fold| start(fold)..start(fold + 1))
    }

    /// `count` folds of consecutive rows.
    pub fn contiguous(rows: usize, count: usize) -> Result<Self> {
        ensure!(count >= 2, ParameterError::TooSmall { name: "cv", least: 2, value: count });
        ensure!(count <= rows, FoldError::MoreFoldsThanRows { count, rows });
        Ok(Self { splits: count, membership: Membership::Contiguous { rows } })
    }

    /// `count` folds cut from `order`, a permutation of the rows.
    pub fn shuffled(order: &[usize], count: usize) -> Result<Self> {
        Self::contiguous(order.len(), count)?;
        let labels = label(order.len(), Self::runs(order.len(), count).map(|run| &order[run]));
        ensure!(labels.is_some(), FoldError::NotAPermutation);
        Ok(Self::labelled(labels.unwrap_or_default(), count))
    }

    /// `count` folds by a seeded hash of each row's position, which needs no list of the rows.
    pub fn hashed(count: usize, seed: u64) -> Result<Self> {
        Self::contiguous(usize::MAX, count)?;
        Ok(Self { splits: count, membership: Membership::Hashed { seed: scramble(seed) } })
    }

    /// `count` folds, from the fold of each row.
    pub(crate) fn labelled(labels: Vec<u32>, count: usize) -> Self {
        Self { splits: count, membership: Membership::Labelled(labels) }
    }

    /// Splits that may overlap, from the sorted training rows and test rows of each in turn.
    pub(crate) fn overlapping(rows: usize, lists: Vec<Vec<usize>>) -> Self {
        Self { splits: lists.len() / 2, membership: Membership::Listed { rows, lists } }
    }

    /// Overlapping folds without the splits that train on no row that `counts`.
    pub(crate) fn training_on_any(&self, counts: impl Fn(usize) -> bool) -> Self {
        let Membership::Listed { rows, lists } = &self.membership else { return self.clone() };
        let kept = lists.chunks(2).filter(|split| split[0].iter().any(|&row| counts(row)));
        let lists: Vec<_> = kept.flatten().cloned().collect();
        Self::overlapping(*rows, lists)
    }

    /// For folds that are a shuffled partition: the rows fold by fold, and the folds of that order.
    pub(crate) fn unshuffled(&self) -> Option<(Vec<usize>, Self)> {
        let Membership::Labelled(labels) = &self.membership else { return None };
        let mut lists = vec![Vec::new(); self.splits];
        labels.iter().enumerate().for_each(|(row, &fold)| lists[fold as usize].push(row));
        let mut end = 0;
        let run = |list: &Vec<usize>| {
            end += list.len();
            end - list.len()..end
        };
        let membership = Membership::Runs(lists.iter().map(run).collect());
        Some((lists.concat(), Self { splits: self.splits, membership }))
    }

    /// The number of splits.
    pub fn count(&self) -> usize {
        self.splits
    }

    /// The number of rows that the folds were made for, where that is fixed.
    pub(crate) fn rows(&self) -> Option<usize> {
        match &self.membership {
            Membership::Whole | Membership::Hashed { .. } => None,
            Membership::Contiguous { rows } | Membership::Listed { rows, .. } => Some(*rows),
            Membership::Labelled(labels) => Some(labels.len()),
            Membership::Runs(runs) => runs.last().map(|run| run.end),
        }
    }

    pub(crate) fn is_partition(&self) -> bool {
        !matches!(self.membership, Membership::Listed { .. })
    }

    pub(crate) fn set_count(&self) -> usize {
        if self.is_partition() { self.splits.max(1) } else { 2 * self.splits + 1 }
    }

    /// The sets that a split trains on, or for `None` those that hold all rows.
    pub(crate) fn train(&self, split: Option<usize>) -> RowSets {
        match (self.is_partition(), split) {
            (true, Some(split)) => RowSets::AllBut(split),
            (true, None) => RowSets::All,
            (false, Some(split)) => RowSets::Only(2 * split + 1),
            (false, None) => RowSets::Only(0),
        }
    }

    pub(crate) fn test(&self, split: usize) -> usize {
        if self.is_partition() { split } else { 2 * split + 2 }
    }

    /// The split whose test rows are `set`, if any.
    pub(crate) fn split_testing(&self, set: usize) -> Option<usize> {
        if self.is_partition() { Some(set) } else { (set > 0 && set.is_multiple_of(2)).then(|| set / 2 - 1) }
    }

    /// Each set's share of `range`, in a table whose first row is row `offset` of the data.
    pub(crate) fn members(&self, offset: usize, range: Range<usize>) -> Vec<(usize, SetRows<'_>)> {
        match &self.membership {
            Membership::Whole => vec![(0, SetRows::Run(range))],
            Membership::Contiguous { rows } => shares(Self::runs(*rows, self.splits), offset, range),
            Membership::Runs(runs) => shares(runs.iter().cloned(), offset, range),
            Membership::Hashed { seed } => {
                self.deal(range, |row| pick(seed.wrapping_add((offset + row) as u64), self.splits))
            }
            Membership::Labelled(labels) => self.deal(range, |row| labels[offset + row] as usize),
            Membership::Listed { lists, .. } => {
                let within = lists.iter().map(|list| {
                    let [start, end] =
                        [range.start, range.end].map(|edge| list.partition_point(|&row| row < offset + edge));
                    SetRows::List(match offset {
                        0 => Cow::Borrowed(&list[start..end]),
                        _ => list[start..end].iter().map(|row| row - offset).collect(),
                    })
                });
                std::iter::once(SetRows::Run(range.clone())).chain(within).enumerate().collect()
            }
        }
    }

    fn deal(&self, range: Range<usize>, set_of: impl Fn(usize) -> usize) -> Vec<(usize, SetRows<'_>)> {
        let expected = range.len() / self.splits * RESERVED_EIGHTHS / 8;
        let mut lists: Vec<_> = (0..self.splits).map(|_| Vec::with_capacity(expected)).collect();
        for row in range {
            lists[set_of(row)].push(row);
        }
        let members = |list: Vec<usize>| match (list[0], list[list.len() - 1] + 1) {
            (start, end) if end - start == list.len() => SetRows::Run(start..end),
            _ => SetRows::List(list.into()),
        };
        lists
            .into_iter()
            .enumerate()
            .filter(|(_, list)| !list.is_empty())
            .map(|(set, list)| (set, members(list)))
            .collect()
    }
}

/// Each run's share of `range`, in a table whose first row is row `offset` of the data.
fn shares<'a>(
    runs: impl Iterator<Item = Range<usize>>,
    offset: usize,
    range: Range<usize>,
) -> Vec<(usize, SetRows<'a>)> {
    let local = |row: usize| row.saturating_sub(offset).clamp(range.start, range.end);
    let runs = runs.map(|run| local(run.start)..local(run.end)).enumerate();
    runs.filter(|(_, run)| !run.is_empty()).map(|(set, run)| (set, SetRows::Run(run))).collect()
}

/// Each row's fold, if the folds hold every row exactly once.
pub(crate) fn label<'a>(rows: usize, folds: impl Iterator<Item = &'a [usize]>) -> Option<Vec<u32>> {
    let mut labels = vec![u32::MAX; rows];
    for (members, fold) in folds.zip(0..) {
        for &row in members {
            *labels.get_mut(row).filter(|label| **label == u32::MAX)? = fold;
        }
    }
    (!labels.contains(&u32::MAX)).then_some(labels)
}
