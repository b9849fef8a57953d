//! Applies an encoding to the blocks of one table.

use std::sync::Arc;

use super::column_tally::KIND_NAMES;
use super::encoding::{ColumnEncoding, Encoding};
use super::statistics::{TableStatistics, TargetDomain};
use crate::engine::predict::{Notes, Output, map_rows};
use crate::engine::rows::{Block, ColumnKind, Rows, Table};
use crate::engine::simd::all_finite;
use crate::errors::{ColumnFault, DataError, Result, ensure};

/// New levels are unexpected beyond this multiple of the count that the rare levels predict, plus this
/// many standard deviations of it.
const SURPRISE: (f64, f64) = (2.0, 4.0);

/// An encoding, with the translation of one table's codes.
pub struct Encoder<'a> {
    encoding: &'a Encoding,
    /// For each column that the table gives as codes, the index of each code's level.
    indices: Vec<Option<Arc<[Option<u32>]>>>,
}

impl<'a> Encoder<'a> {
    /// Fails where a column of `table` that is not all gaps has another kind than at the fit.
    pub fn new(encoding: &'a Encoding, table: &Table) -> Result<Self> {
        ensure!(
            table.width() == encoding.width(),
            DataError::Width { found: table.width(), expected: encoding.width() }
        );
        let translate = |(j, column): (usize, &ColumnEncoding)| {
            let (found, indices) = match (table.kind(j), column) {
                (ColumnKind::Levels(dictionary), ColumnEncoding::Levels(levels)) => {
                    (2, Some(dictionary.positions_in(&levels.texts)))
                }
                (ColumnKind::Levels(_), _) => (2, Some(Arc::default())),
                (kind, _) => (usize::from(matches!(kind, ColumnKind::Time)), None),
            };
            let expected = match column {
                ColumnEncoding::Ignored => found,
                ColumnEncoding::Number(number) => usize::from(number.is_time),
                ColumnEncoding::Levels(_) => 2,
            };
            let is_gap =
                |row: usize| table.get(row, j).is_nan() || (indices.is_some() && table.get(row, j) < 0.0);
            let fault = ColumnFault::OtherKind { found: KIND_NAMES[found], expected: KIND_NAMES[expected] };
            ensure!(found == expected || (0..table.rows()).all(is_gap), fault.in_column(j));
            Ok(indices)
        };
        Ok(Self {
            encoding,
            indices: encoding.columns.iter().enumerate().map(translate).collect::<Result<_>>()?,
        })
    }

    /// Turns codes into the indices of their levels, and leaves the gaps in numeric columns. `unseen(row,
    /// column, is_gap)` hears of each cell that is unlike any in training.
    pub fn index_levels(&self, block: &mut Block, mut unseen: impl FnMut(usize, usize, bool)) {
        for (j, (column, indices)) in self.encoding.columns.iter().zip(&self.indices).enumerate() {
            let values = block.column_mut(j);
            match column {
                ColumnEncoding::Ignored => values.fill(0.0),
                // A column of nothing but gaps may come as codes.
                ColumnEncoding::Number(_) if indices.is_some() => values.fill(f64::NAN),
                ColumnEncoding::Number(_) => {}
                ColumnEncoding::Levels(levels) => {
                    let (indices, gap, unknown) =
                        (indices.as_deref().unwrap_or_default(), levels.gap() as u32, levels.unseen() as u32);
                    for (row, value) in values.iter_mut().enumerate() {
                        let has_level = *value >= 0.0;
                        let index = if has_level {
                            indices.get(*value as u32 as usize).copied().flatten().unwrap_or(unknown)
                        } else {
                            gap
                        };
                        if index == unknown {
                            unseen(row, j, !has_level);
                        }
                        *value = index.into();
                    }
                }
            }
        }
    }

    /// Encodes a block in place. Returns whether every value is finite, which only an infinity prevents.
    pub fn encode(&self, block: &mut Block, mut unseen: impl FnMut(usize, usize, bool)) -> bool {
        self.index_levels(block, &mut unseen);
        self.encoding.fill_gaps(block, unseen)
    }
}

impl Encoding {
    /// Fills the gaps of a block whose levels are indexed, and appends their indicators. Returns whether
    /// every value is finite.
    pub(crate) fn fill_gaps(&self, block: &mut Block, mut unseen: impl FnMut(usize, usize, bool)) -> bool {
        let (mut next, mut is_finite) = (self.width(), true);
        block.reshape(
            block.len(),
            next + self.numbers().map(|(_, number)| number.indicators()).sum::<usize>(),
        );
        for (j, number) in self.numbers() {
            if number.indicators() == 0 && all_finite(block.column(j)) {
                continue;
            }
            for code in number.has_gaps.then_some(None).into_iter().chain(number.codes.iter().map(Some)) {
                let ([values], [marks]) = block.split(j, next);
                for (mark, value) in marks.iter_mut().zip(values) {
                    *mark = f64::from(u8::from(code.map_or(value.is_nan(), |code| value == code)));
                }
                next += 1;
            }
            for (row, value) in
                block.column_mut(j).iter_mut().enumerate().filter(|(_, value)| number.is_missing(**value))
            {
                if value.is_nan() && !number.has_gaps {
                    unseen(row, j, true);
                }
                *value = number.fill;
            }
            is_finite &= all_finite(block.column(j));
        }
        is_finite
    }

    /// Encodes the rows of `x` block by block, and has `fill` write `outputs` values for each. It is given
    /// the encoded block, and the row and column of each cell that is unlike any in training.
    pub(crate) fn map_encoded<S: Default>(
        &self,
        x: &Table,
        row_cost: usize,
        outputs: usize,
        out: Output,
        fill: impl Fn(&Block, &[[usize; 2]], &mut S, &mut [f64], &mut Notes) -> bool + Sync,
    ) -> Result<Notes> {
        let x = x.allowing_gaps();
        let encoder = Encoder::new(self, &x)?;
        let mut notes =
            map_rows(&x, self.width(), row_cost, outputs, out, |piece, memory: &mut S, out, notes| {
                let (block, rows, mut unseen) = (piece.block_mut(), out.len() / outputs, Vec::new());
                let note = |row: usize, column: usize, is_gap: bool| {
                    if row < rows {
                        note_unseen(notes, column, is_gap);
                        unseen.push([row, column]);
                    }
                };
                encoder.encode(block, note) && fill(block, &unseen, memory, out, notes)
            })?;
        self.keep_surprises(&mut notes, x.rows());
        Ok(notes)
    }

    /// Sets to 0 the place of each gap and unseen cell in `out`, which has a value for each of the caller's
    /// columns in the first rows of an encoded block.
    pub(crate) fn clear_gaps(&self, encoded: &Block, unseen: &[[usize; 2]], out: &mut [f64]) {
        let width = self.width();
        for (indicator, column) in self.sources().into_iter().enumerate().skip(width) {
            let marked =
                out.chunks_exact_mut(width).zip(encoded.column(indicator)).filter(|(_, mark)| **mark != 0.0);
            marked.for_each(|(row, _)| row[column] = 0.0);
        }
        unseen.iter().for_each(|[row, column]| out[row * width + column] = 0.0);
    }

    /// Drops from a call on `rows` rows the counts of new levels that the rare levels of training predict.
    fn keep_surprises(&self, notes: &mut Notes, rows: usize) {
        notes.unexpected.retain(|&j, unexpected| {
            if let ColumnEncoding::Levels(levels) = &self.columns[j] {
                let predicted = levels.rare_share * rows as f64;
                if unexpected.new_levels as f64 <= SURPRISE.0 * predicted + SURPRISE.1 * predicted.sqrt() {
                    unexpected.new_levels = 0;
                }
            }
            unexpected.gaps + unexpected.new_levels > 0
        });
    }
}

/// Counts one cell that is unlike any in training.
fn note_unseen(notes: &mut Notes, column: usize, is_gap: bool) {
    let unexpected = notes.unexpected.entry(column).or_default();
    *if is_gap { &mut unexpected.gaps } else { &mut unexpected.new_levels } += 1;
}

/// Fits an encoding to the rows and encodes all of them, keeping nothing. It serves to time those steps.
/// Returns the number of encoded columns.
pub fn encode_rows(rows: &Rows) -> Result<usize> {
    let encoding = Encoding::new(&mut TableStatistics::gather(rows, TargetDomain::Any, 0)?)?;
    let (x, mut out) = (rows.x.allowing_gaps(), vec![0.0; rows.count()]);
    let encoder = Encoder::new(&encoding, &x)?;
    map_rows(&x, x.width(), 0, 1, out.as_mut_slice().into(), |piece, _: &mut (), _, _| {
        encoder.encode(piece.block_mut(), |_, _, _| ())
    })?;
    Ok(encoding.sources().len())
}
