//! Numbers in the caller's memory, of any stride, alignment and machine type.

use std::marker::PhantomData;

use ndarray::{Array2, ArrayView1, ArrayView2};

use super::folds::largest;
use super::{BLOCK_ROWS, Block};
use crate::error::{ColumnLabel, Error, Result};
use crate::simd::{prefetch, vectorised};

/// A machine type, in native byte order.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Kind {
    F64,
    F32,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
}

/// Evaluates `body` with `T` as the Rust type of `kind`.
macro_rules! with_type {
    ($kind:expr, |$T:ident| $body:expr) => {
        with_type!($kind, $T, $body, F64 f64, F32 f32, I64 i64, I32 i32, I16 i16, I8 i8, U64 u64, U32 u32, U16 u16, U8 u8)
    };
    ($kind:expr, $T:ident, $body:expr, $($name:ident $type:ty),+) => {
        match $kind {
            $(Kind::$name => {
                type $T = $type;
                $body
            })+
        }
    };
}

/// Where one column's values lie.
#[derive(Debug, Clone, Copy)]
pub struct Column {
    /// The first value.
    pub start: *const u8,
    /// Bytes from one row to the next.
    pub stride: isize,
    /// The type of the values.
    pub kind: Kind,
}

impl Column {
    #[inline(always)]
    pub(super) fn address(&self, row: usize) -> *const u8 {
        self.start.wrapping_offset((row as isize).wrapping_mul(self.stride))
    }
}

#[derive(Debug, Clone)]
enum Layout {
    Matrix { first: Column, width: usize, step: isize },
    Separate(Vec<Column>),
}

/// A borrowed table. Nothing is copied until a block of it is needed.
#[derive(Debug, Clone)]
pub struct Table<'a> {
    rows: usize,
    layout: Layout,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: a table only reads memory that is borrowed for its lifetime, as a shared slice does.
unsafe impl Send for Table<'_> {}
// SAFETY: as above.
unsafe impl Sync for Table<'_> {}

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

impl<'a> Table<'a> {
    /// A table of `width` columns like `first`, each `step` bytes after the last.
    ///
    /// # Safety
    /// Every cell so described must be readable, and not written, for `'a`. It need not be aligned.
    pub unsafe fn from_matrix(rows: usize, width: usize, first: Column, step: isize) -> Self {
        Self { rows, layout: Layout::Matrix { first, width, step }, memory: PhantomData }
    }

    /// A table whose columns lie apart, as in a data frame.
    ///
    /// # Safety
    /// `rows` cells of every column must be readable, and not written, for `'a`.
    pub unsafe fn from_columns(rows: usize, columns: Vec<Column>) -> Self {
        Self { rows, layout: Layout::Separate(columns), memory: PhantomData }
    }

    fn from_view<T>(view: ArrayView2<'a, T>, kind: Kind) -> Self {
        let [stride, step] = [0, 1].map(|axis| view.strides()[axis] * size_of::<T>() as isize);
        let first = Column { start: view.as_ptr().cast(), stride, kind };
        // SAFETY: these are exactly the cells that `view` borrows for `'a`.
        unsafe { Self::from_matrix(view.nrows(), view.ncols(), first, step) }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        match &self.layout {
            Layout::Matrix { width, .. } => *width,
            Layout::Separate(columns) => columns.len(),
        }
    }

    #[inline(always)]
    fn column(&self, j: usize) -> Column {
        match &self.layout {
            Layout::Matrix { first, width, step } => {
                assert!(j < *width);
                Column { start: first.start.wrapping_offset(j as isize * step), ..*first }
            }
            Layout::Separate(columns) => columns[j],
        }
    }

    /// The table of some columns, if loading it is quicker than loading them all.
    pub(crate) fn narrowed(&self, columns: &[usize]) -> Option<Self> {
        // Picking from rows in C order goes value by value, at about a quarter of the speed.
        let by_rows =
            matches!(self.layout, Layout::Matrix { first, step, .. } if first.stride.abs() > step.abs());
        let layout = Layout::Separate(columns.iter().map(|&j| self.column(j)).collect());
        (!by_rows || 4 * columns.len() < self.width()).then_some(Self { layout, ..*self })
    }

    /// The addresses of the next block after `picks`, where rows are in C order; otherwise none.
    pub(crate) fn memory_after(&self, picks: Picks) -> (usize, usize) {
        match (&self.layout, picks) {
            (&Layout::Matrix { first, width, step }, Picks::Run { start, len })
                if step > 0 && first.stride <= 2 * step * width as isize && first.stride > step =>
            {
                let end = self.rows.min(start + len + BLOCK_ROWS);
                (first.address(end.min(start + len + 64)) as usize, first.address(end) as usize)
            }
            _ => (0, 0),
        }
    }

    /// A float64 copy, with one row for each of this table's columns.
    pub(crate) fn to_columns(&self) -> Array2<f64> {
        let (mut values, mut block) = (vec![0.0; self.width() * self.rows], Block::default());
        for start in (0..self.rows).step_by(BLOCK_ROWS) {
            let len = BLOCK_ROWS.min(self.rows - start);
            self.load(Picks::Run { start, len }, &mut block);
            for j in 0..self.width() {
                values[j * self.rows + start..][..len].copy_from_slice(&block.column(j)[..len]);
            }
        }
        Array2::from_shape_vec((self.width(), self.rows), values).expect("whole columns")
    }

    /// One cell.
    #[allow(clippy::unnecessary_cast)]
    pub fn get(&self, row: usize, j: usize) -> f64 {
        assert!(row < self.rows);
        let column = self.column(j);
        // SAFETY: the row and column are in range, so the constructor's promise covers the cell.
        with_type!(column.kind, |T| unsafe { column.address(row).cast::<T>().read_unaligned() as f64 })
    }

    /// Converts some rows into `block`. Padding repeats the last row, so it never widens a range.
    #[allow(clippy::unnecessary_cast)]
    pub(crate) fn load(&self, picks: Picks, block: &mut Block) {
        let count = picks.len();
        assert!(count > 0);
        assert!(match picks {
            Picks::Run { start, len } => start < self.rows && len <= self.rows - start,
            Picks::List { rows, .. } => largest(rows) < self.rows,
        });
        block.reshape(count, self.width());
        #[cfg(target_arch = "x86_64")]
        if let Layout::Matrix { first, width: 2.., step } = self.layout
            // SAFETY: the rows were checked above, and the block has the table's width.
            && unsafe { super::transpose::load_row_major(first, step, picks, block) }
        {
            return;
        }
        vectorised!(|_simd| for j in 0..self.width() {
            let column = self.column(j);
            let (values, padding) = block.column_mut(j).split_at_mut(count);
            with_type!(column.kind, |T| match picks {
                Picks::Run { start, .. } if column.stride == size_of::<T>() as isize => {
                    let first = column.address(start).cast::<T>();
                    prefetch(column.address(start + count), count * size_of::<T>());
                    for (i, value) in values.iter_mut().enumerate() {
                        // SAFETY: rows `start..start + count` were checked, and lie side by side.
                        *value = unsafe { first.add(i).read_unaligned() } as f64;
                    }
                }
                Picks::Run { start, .. } =>
                    for (value, row) in values.iter_mut().zip(start..) {
                        // SAFETY: every picked row was checked above.
                        *value = unsafe { column.address(row).cast::<T>().read_unaligned() } as f64;
                    },
                Picks::List { rows, ahead } => {
                    prefetch(column.address(ahead), count * size_of::<T>());
                    for (value, &row) in values.iter_mut().zip(rows) {
                        // SAFETY: every picked row was checked above.
                        *value = unsafe { column.address(row).cast::<T>().read_unaligned() } as f64;
                    }
                }
            });
            padding.fill(values[count - 1]);
        });
    }

    /// Fails at the first NaN or infinity. `input` names the table in the message.
    pub fn require_finite(&self, input: &str) -> Result<()> {
        let mut block = Block::default();
        for start in (0..self.rows).step_by(BLOCK_ROWS) {
            let len = BLOCK_ROWS.min(self.rows - start);
            self.load(Picks::Run { start, len }, &mut block);
            if !block.is_finite() {
                self.check_finite(input, start..start + len)?;
            }
        }
        Ok(())
    }

    /// Fails at the first NaN or infinity in `rows`. Slow: it serves after a pass has met one.
    pub(crate) fn check_finite(&self, input: &str, rows: std::ops::Range<usize>) -> Result<()> {
        for row in rows {
            for position in 0..self.width() {
                let value = self.get(row, position);
                if !value.is_finite() {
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
        Self::from_view(view, Kind::F64)
    }
}

impl<'a> From<ArrayView2<'a, f32>> for Table<'a> {
    fn from(view: ArrayView2<'a, f32>) -> Self {
        Self::from_view(view, Kind::F32)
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
