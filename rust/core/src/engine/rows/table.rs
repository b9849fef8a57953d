//! Numbers in the caller's memory, of any stride, alignment and machine type.

use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};

use super::block::{BLOCK_ROWS, Block};
use super::column::{Column, MOST_PREFETCHED_SPACING, Number, NumberType, with_type};
use super::kinds::ColumnKind;
use super::picks::{Picks, largest};
use super::sink::{Sink, Store};
use crate::engine::simd::{BYTES_AHEAD, prefetch, vectorised};
use crate::errors::{ColumnLabel, DataError, Error, Result, ensure};

/// The bytes in one column of a block.
pub(super) const SPAN: usize = BLOCK_ROWS * size_of::<f64>();

#[derive(Debug, Clone)]
enum Storage {
    Matrix { first: Column, width: usize, step: isize },
    Separate(Vec<Column>),
}

/// A borrowed table. Nothing is copied until a block of it is needed.
#[derive(Debug, Clone)]
pub struct Table<'a> {
    rows: usize,
    storage: Storage,
    /// Whether every column is an aligned run of float64 values.
    column_major: bool,
    /// What each column's numbers stand for, where any is not a plain number.
    kinds: Option<Arc<[ColumnKind]>>,
    allows_gaps: bool,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: a table only reads memory that is borrowed for its lifetime, as a shared slice does.
unsafe impl Send for Table<'_> {}
// SAFETY: as above.
unsafe impl Sync for Table<'_> {}

impl<'a> Table<'a> {
    /// A table of `width` columns like `first`, each `step` bytes after the last.
    ///
    /// # Safety
    /// Every cell so described must be readable, and not written, for `'a`. It need not be aligned.
    pub unsafe fn from_matrix(rows: usize, width: usize, first: Column, step: isize) -> Self {
        let column_major = first.is_slice() && step % size_of::<f64>() as isize == 0;
        Self {
            rows,
            storage: Storage::Matrix { first, width, step },
            column_major,
            kinds: None,
            allows_gaps: false,
            memory: PhantomData,
        }
    }

    /// A table whose columns lie apart, as in a data frame.
    ///
    /// # Safety
    /// `rows` cells of every column must be readable, and not written, for `'a`.
    pub unsafe fn from_columns(rows: usize, columns: Vec<Column>) -> Self {
        let column_major = columns.iter().all(Column::is_slice);
        Self {
            rows,
            storage: Storage::Separate(columns),
            column_major,
            kinds: None,
            allows_gaps: false,
            memory: PhantomData,
        }
    }

    fn from_view<T>(view: ArrayView2<'a, T>, kind: NumberType) -> Self {
        let [stride, step] = [0, 1].map(|axis| view.strides()[axis] * size_of::<T>() as isize);
        let first = Column { start: view.as_ptr().cast(), stride, kind };
        // SAFETY: these are exactly the cells that `view` borrows for `'a`.
        unsafe { Self::from_matrix(view.nrows(), view.ncols(), first, step) }
    }

    /// The same table with a kind for each column, for the models that take raw tables.
    pub fn with_kinds(self, kinds: Arc<[ColumnKind]>) -> Result<Self> {
        ensure!(kinds.len() == self.width(), DataError::Width { found: self.width(), expected: kinds.len() });
        Ok(Self { kinds: Some(kinds), ..self })
    }

    /// The same table, with the kinds of another of its width.
    pub(crate) fn with_kinds_of(self, other: &Table) -> Self {
        Self { kinds: other.kinds.clone(), ..self }
    }

    /// A table of some of the columns.
    pub(crate) fn select(&self, columns: &[usize]) -> Self {
        let is_plain = columns.iter().all(|&j| matches!(self.kind(j), ColumnKind::Number));
        let kinds = (!is_plain).then(|| columns.iter().map(|&j| self.kind(j).clone()).collect());
        // SAFETY: these are columns of this table, whose constructor's guarantee covers them.
        Self {
            kinds,
            ..unsafe { Self::from_columns(self.rows, columns.iter().map(|&j| self.column(j)).collect()) }
        }
    }

    pub(crate) fn kind(&self, j: usize) -> &ColumnKind {
        self.kinds.as_ref().map_or(&ColumnKind::Number, |kinds| &kinds[j])
    }

    /// The same table, in which only an infinity counts as a bad cell.
    pub(crate) fn allowing_gaps(&self) -> Self {
        Self { allows_gaps: true, ..self.clone() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        match &self.storage {
            Storage::Matrix { width, .. } => *width,
            Storage::Separate(columns) => columns.len(),
        }
    }

    #[inline(always)]
    fn column(&self, j: usize) -> Column {
        match &self.storage {
            Storage::Matrix { first, width, step } => {
                assert!(j < *width);
                Column { start: first.start.wrapping_offset(j as isize * step), ..*first }
            }
            Storage::Separate(columns) => columns[j],
        }
    }

    /// A table of some of the rows.
    pub(crate) fn slice_rows(&self, range: std::ops::Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.rows);
        let moved = |column: &Column| Column { start: column.address(range.start), ..*column };
        let storage = match &self.storage {
            Storage::Matrix { first, width, step } => {
                Storage::Matrix { first: moved(first), width: *width, step: *step }
            }
            Storage::Separate(columns) => Storage::Separate(columns.iter().map(moved).collect()),
        };
        Self { rows: range.len(), storage, kinds: self.kinds.clone(), ..*self }
    }

    pub(crate) fn is_column_major(&self) -> bool {
        self.column_major
    }

    /// A whole column of a column-major table.
    #[inline(always)]
    pub(super) fn slice(&self, j: usize) -> &[f64] {
        assert!(self.column_major && self.rows > 0);
        // SAFETY: the column's cells are aligned float64 values side by side, and the constructor's
        // guarantee covers them.
        unsafe { std::slice::from_raw_parts(self.column(j).start.cast(), self.rows) }
    }

    /// All the values, where they are aligned float64 rows with no gaps between them.
    pub(super) fn as_row_major_slice(&self) -> Option<&[f64]> {
        let Storage::Matrix { first, width, step } = self.storage else { return None };
        let (start, size) = (first.start.cast::<f64>(), size_of::<f64>() as isize);
        let is_packed = first.stride == size * width as isize && step == size;
        // SAFETY: the cells are aligned float64 values side by side, and the constructor's guarantee covers them.
        (first.kind == NumberType::F64 && is_packed && start.is_aligned() && self.rows > 0)
            .then(|| unsafe { std::slice::from_raw_parts(start, self.rows * width) })
    }

    /// Whether each row is a run of floats, which this processor can transpose.
    pub(super) fn is_row_major(&self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Storage::Matrix { first, width: 2.., step } = self.storage {
            return matches!((first.kind, step), (NumberType::F64, 8) | (NumberType::F32, 4))
                && super::transpose::is_available();
        }
        false
    }

    fn assert_holds(&self, picks: Picks) {
        assert!(match picks {
            Picks::Run { start, len } => len > 0 && start < self.rows && len <= self.rows - start,
            Picks::List { rows, .. } => !rows.is_empty() && largest(rows) < self.rows,
        });
    }

    /// Gives `sink` some rows of a row-major table.
    pub(super) fn read_rows(&self, picks: Picks, _sink: impl Sink) {
        assert!(self.is_row_major());
        self.assert_holds(picks);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the storage and the rows were checked above.
        unsafe {
            super::transpose::read_into(self.column(0), self.width(), picks, _sink);
        }
    }

    /// The start of span `index` of the memory of as many rows as `picks` holds, which follow those.
    #[inline(always)]
    pub(super) fn span_after(&self, picks: Picks, index: usize) -> Option<*const u8> {
        let Picks::Run { start, len } = picks else { return None };
        let (start, len) = (start + len, len.min(self.rows - start - len));
        match self.storage {
            Storage::Matrix { first, width, step } if step > 0 && first.stride > step => {
                // The transposition has asked for the first of them.
                let offset = BYTES_AHEAD + index * SPAN;
                (first.stride <= MOST_PREFETCHED_SPACING as isize * step * width as isize
                    && offset < len * first.stride as usize)
                    .then(|| first.address(start).wrapping_add(offset))
            }
            _ => (len > 0 && index < self.width()).then(|| self.column(index).address(start)),
        }
    }

    /// One cell.
    pub fn get(&self, row: usize, j: usize) -> f64 {
        assert!(row < self.rows);
        let column = self.column(j);
        // SAFETY: the row and column are in range, so the constructor's guarantee covers the cell.
        with_type!(column.kind, |T| unsafe { column.address(row).cast::<T>().read_unaligned() }.to_f64())
    }

    /// Converts some rows into `block`. Padding repeats the last row, so it never widens a range.
    pub(crate) fn load(&self, picks: Picks, block: &mut Block) {
        let count = picks.len();
        block.reshape(count, self.width());
        if self.is_row_major() {
            return self.read_rows(picks, Store::new(block));
        }
        self.assert_holds(picks);
        vectorised!(|_simd| for j in 0..self.width() {
            let column = self.column(j);
            let (values, padding) = block.column_mut(j).split_at_mut(count);
            with_type!(column.kind, |T| match picks {
                Picks::Run { start, .. } if column.stride == size_of::<T>() as isize => {
                    let first = column.address(start).cast::<T>();
                    prefetch(column.address(start + count), count * size_of::<T>());
                    for (i, value) in values.iter_mut().enumerate() {
                        // SAFETY: rows `start..start + count` were checked, and lie side by side.
                        *value = unsafe { first.add(i).read_unaligned() }.to_f64();
                    }
                }
                Picks::Run { start, .. } =>
                    for (value, row) in values.iter_mut().zip(start..) {
                        // SAFETY: every picked row was checked above.
                        *value = unsafe { column.address(row).cast::<T>().read_unaligned() }.to_f64();
                    },
                Picks::List { rows, ahead } => {
                    prefetch(column.address(ahead), count * size_of::<T>());
                    for (value, &row) in values.iter_mut().zip(rows) {
                        // SAFETY: every picked row was checked above.
                        *value = unsafe { column.address(row).cast::<T>().read_unaligned() }.to_f64();
                    }
                }
            });
            padding.fill(values[count - 1]);
        });
    }

    /// Fails at the first NaN or infinity. `input` names the table in the message.
    pub fn require_finite(&self, input: &str) -> Result<()> {
        let mut block = Block::default();
        for picks in Picks::blocks(0..self.rows, BLOCK_ROWS) {
            self.load(picks, &mut block);
            if !block.is_finite() {
                self.check_finite(input, picks.span())?;
            }
        }
        Ok(())
    }

    /// Fails at the first NaN or infinity in `rows`. Slow: it serves after a pass has met one.
    pub(crate) fn check_finite(&self, input: &str, rows: std::ops::Range<usize>) -> Result<()> {
        for row in rows {
            for position in 0..self.width() {
                let value = self.get(row, position);
                if value.is_infinite() || (value.is_nan() && !self.allows_gaps) {
                    let has_columns = input == "X" || self.width() > 1;
                    let column = has_columns.then_some(ColumnLabel { position, name: None });
                    return Err(Error::NonFinite { input: input.into(), row, column, value });
                }
            }
        }
        Ok(())
    }
}

impl<'a> From<ArrayView2<'a, f64>> for Table<'a> {
    fn from(view: ArrayView2<'a, f64>) -> Self {
        Self::from_view(view, NumberType::F64)
    }
}

impl<'a> From<ArrayView2<'a, f32>> for Table<'a> {
    fn from(view: ArrayView2<'a, f32>) -> Self {
        Self::from_view(view, NumberType::F32)
    }
}

impl<'a> From<ArrayView1<'a, f64>> for Table<'a> {
    fn from(view: ArrayView1<'a, f64>) -> Self {
        view.insert_axis(ndarray::Axis(1)).into()
    }
}

impl<'a> From<&'a [f64]> for Table<'a> {
    fn from(values: &'a [f64]) -> Self {
        ArrayView1::from(values).into()
    }
}
