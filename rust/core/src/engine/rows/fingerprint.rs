//! A hash of rows, which shows whether a later pass met the same ones.
//!
//! It is the wrapping sum of a hash of each value with its row and column. So it depends neither on how
//! the rows are divided nor on their layout, and memory is read in the order in which it lies. CRC-32 and
//! XXH3 need the rows turned into columns first, which more than doubles the time of a fit in batches.

use std::ops::Range;

use super::block::Block;
use super::picks::{Picks, scramble};
use super::table::Table;
use super::training::Rows;
use crate::engine::simd::vectorised;

/// Rows are taken in groups of this many. A value's key is that of its place in its group, mixed with
/// that of the group.
const GROUP_ROWS: usize = 128;
/// A wide table's groups are shortened to about this many values, so that their keys stay in cache.
const MOST_KEYS: usize = 1 << 12;
/// Even a very wide table has groups of this many rows, so that a column fills a vector.
const LEAST_GROUP_ROWS: usize = 8;

/// The product of the two halves of each keyed value, summed: the NH hash of Black and others (1999).
#[inline(always)]
fn keyed_sum(values: &[f64], keys: &[u64], group_key: u64) -> u64 {
    values.iter().zip(keys).fold(0, |sum: u64, (value, key)| {
        let keyed = value.to_bits().wrapping_add(key ^ group_key);
        sum.wrapping_add((keyed & 0xffff_ffff) * (keyed >> 32))
    })
}

/// The hash of `range` of a table whose first row is row `offset` of the data.
fn hash_table(table: &Table, seed: u64, offset: usize, range: Range<usize>) -> u64 {
    let width = table.width();
    let height = (MOST_KEYS / width).clamp(LEAST_GROUP_ROWS, GROUP_ROWS);
    let key =
        |row: usize, column: usize| scramble(scramble(seed).wrapping_add((row * width + column) as u64));
    let by_rows = table.as_row_major_slice();
    let keys: Vec<_> = match by_rows {
        Some(_) => (0..height * width).map(|i| key(i / width, i % width)).collect(),
        None => (0..height * width).map(|i| key(i % height, i / height)).collect(),
    };
    let (mut start, mut total, mut block) = (range.start, 0u64, Block::default());
    while start < range.end {
        let (group_key, place) = (scramble(!((offset + start) / height) as u64), (offset + start) % height);
        let len = (height - place).min(range.end - start);
        if by_rows.is_none() && !table.is_column_major() {
            table.load(Picks::Run { start, len }, &mut block);
        }
        total = total.wrapping_add(vectorised!(|_simd| match by_rows {
            Some(values) =>
                keyed_sum(&values[start * width..][..len * width], &keys[place * width..], group_key),
            None => {
                let mut sum = 0u64;
                for j in 0..width {
                    let values =
                        if table.is_column_major() { &table.slice(j)[start..] } else { block.column(j) };
                    sum = sum.wrapping_add(keyed_sum(&values[..len], &keys[j * height + place..], group_key));
                }
                sum
            }
        }));
        start += len;
    }
    total
}

/// The hash of `range` of the features, targets and weights.
pub fn fingerprint(rows: &Rows, range: Range<usize>) -> u64 {
    let tables = [&rows.x, &rows.y].into_iter().chain(&rows.weights).zip(0..);
    tables.fold(0, |sum, (table, seed)| sum.wrapping_add(hash_table(table, seed, rows.offset, range.clone())))
}
