//! The rows of a table, sorted into the groups that its key columns make.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::engine::rows::{BLOCK_ROWS, Block, ColumnKind, Picks, Table};
use crate::engine::runtime;
use crate::errors::{ColumnFault, DataError, Result, ensure};

/// A group with over this share of the rows has all threads to itself.
const LARGE_SHARE: f64 = 0.25;
/// The other groups are shared out in at least this many tasks, of at most about this many rows.
const LEAST_TASKS: usize = 256;
const TASK_ROWS: usize = 4096;

/// The text in each key column, or `None` for a gap.
pub type Key = Vec<Option<String>>;

/// A code for each value, counted in the order in which they first appear, and the place where each does.
pub fn factorise<T: Hash + Eq>(values: impl Iterator<Item = T>) -> (Vec<u32>, Vec<usize>) {
    let (mut known, mut firsts) = (FxHashMap::default(), Vec::new());
    let code = |(place, value)| {
        known.get(&value).copied().unwrap_or_else(|| {
            known.insert(value, firsts.len() as u32);
            firsts.push(place);
            firsts.len() as u32 - 1
        })
    };
    (values.enumerate().map(code).collect(), firsts)
}

fn texts<'a>(x: &'a Table, column: usize) -> Result<&'a [String]> {
    match x.kind(column) {
        ColumnKind::Levels(dictionary) => Ok(&dictionary.texts),
        _ => Err(ColumnFault::OtherKind { found: "numbers", expected: "levels" }.in_column(column)),
    }
}

/// A code for each row's level, in which equal texts agree and a gap has its own, and a bound on those codes.
fn level_codes(x: &Table, column: usize) -> Result<(Vec<u32>, usize)> {
    let (of_text, firsts) = factorise(texts(x, column)?.iter());
    let (own, mut block, mut codes) = (x.select(&[column]), Block::default(), Vec::with_capacity(x.rows()));
    for picks in Picks::blocks(0..x.rows(), 8 * BLOCK_ROWS) {
        own.load(picks, &mut block);
        let code = |&value: &f64| {
            *of_text.get(value as u32 as usize).filter(|_| value >= 0.0).unwrap_or(&(firsts.len() as u32))
        };
        codes.extend(block.column(0)[..picks.len()].iter().map(code));
    }
    Ok((codes, firsts.len() + 1))
}

/// The rows of each group, which keep their order.
#[derive(Debug)]
pub struct Partition {
    rows: Vec<usize>,
    /// Where each group starts in `rows`, and then their number.
    starts: Vec<usize>,
}

impl Partition {
    /// Groups the rows by the texts in the columns `keys`, which must hold levels.
    pub fn new(x: &Table, keys: &[usize]) -> Result<Self> {
        let found = keys.iter().max().map_or(0, |last| last + 1);
        ensure!(0 < found && found <= x.width(), DataError::Width { found: x.width(), expected: found });
        let (mut codes, mut count) = level_codes(x, keys[0])?;
        for &column in &keys[1..] {
            let (combined, firsts) = factorise(codes.into_iter().zip(level_codes(x, column)?.0));
            (codes, count) = (combined, firsts.len());
        }
        let mut starts = vec![0; count + 1];
        codes.iter().for_each(|&code| starts[code as usize + 1] += 1);
        (0..count).for_each(|code| starts[code + 1] += starts[code]);
        let (mut next, mut rows) = (starts.clone(), vec![0; codes.len()]);
        for (row, &code) in codes.iter().enumerate() {
            rows[next[code as usize]] = row;
            next[code as usize] += 1;
        }
        starts.dedup();
        Ok(Self { rows, starts })
    }

    /// The rows of each group.
    pub fn groups(&self) -> impl Iterator<Item = &[usize]> {
        self.starts.windows(2).map(|ends| &self.rows[ends[0]..ends[1]])
    }

    /// The texts of one row's keys.
    pub(super) fn key(x: &Table, keys: &[usize], row: usize) -> Key {
        let text = |&column: &usize| {
            let code = Some(x.get(row, column)).filter(|&code| code >= 0.0)?;
            texts(x, column).ok()?.get(code as usize).cloned()
        };
        keys.iter().map(text).collect()
    }

    /// Each group's rows in pieces of at most `most_rows`, with what `work` makes of them. It has memory of type `S` to
    /// reuse, and costs about `row_cost` multiply-adds a row.
    pub(super) fn map<S: Default, T: Send>(
        &self,
        most_rows: usize,
        row_cost: usize,
        work: impl Fn(&[usize], &mut S) -> T + Sync,
    ) -> Vec<(&[usize], T)> {
        let mut groups: Vec<_> = self.groups().flat_map(|rows| rows.chunks(most_rows)).collect();
        // Larger groups go first. Those of about one size keep their order, in which neighbours share cache lines.
        groups.sort_by_key(|rows| rows.len().next_power_of_two().leading_zeros() / 2);
        let is_large = |rows: &&[usize]| rows.len() as f64 > LARGE_SHARE * self.rows.len() as f64;
        let (large, small): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_large);
        let (task_rows, mut tasks, mut filled) =
            ((self.rows.len() / LEAST_TASKS).clamp(1, TASK_ROWS), Vec::new(), usize::MAX);
        for rows in small {
            if filled >= task_rows {
                tasks.push(Vec::new());
                filled = 0;
            }
            filled += rows.len();
            tasks.last_mut().expect("a task was opened").push(rows);
        }
        let run = |groups: &[&[usize]]| {
            let mut memory = S::default();
            groups.iter().map(|rows| work(rows, &mut memory)).collect::<Vec<_>>()
        };
        let results =
            [run(&large)]
                .into_iter()
                .chain(runtime::map(tasks.len(), task_rows * row_cost, |task| run(&tasks[task])));
        large.iter().chain(tasks.iter().flatten()).copied().zip(results.flatten()).collect()
    }
}
