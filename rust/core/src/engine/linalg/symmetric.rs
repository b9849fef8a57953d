//! Symmetric matrices of thousands of rows. They are held as strips of their lower triangle, so that they
//! take half the memory, and so that threads share the work in a way that changes no bit.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};
use serde::{Deserialize, Serialize};

use super::blas::{Division, add_product, add_square, as_column, divide, factorise_lower};
use crate::engine::runtime;
use crate::errors::Result;

/// The columns in a strip: enough for OpenBLAS's full speed, and few enough to cancel between.
pub const STRIP_COLUMNS: usize = 192;
/// A strip's memory has a multiple of this many rows and columns, so that kernels can write whole vectors.
pub const STRIP_PADDING: usize = 16;

/// Adds `factor * rows * rowsᵀ` to some columns of a symmetric matrix, from their diagonal down.
pub fn add_to_strip(strip: ArrayViewMut2<f64>, factor: f64, rows: ArrayView2<f64>) -> Result<()> {
    let columns = strip.ncols();
    let ((square, below), (own, later)) = (strip.split_at(Axis(0), columns), rows.split_at(Axis(0), columns));
    add_square(square, factor, own)?;
    add_product(below, factor, later, own.t())
}

/// Some columns, from the diagonal down.
#[derive(Clone, Serialize, Deserialize)]
pub struct Strip {
    /// The number of its first row and its first column.
    pub start: usize,
    pub rows: usize,
    pub columns: usize,
    /// Column-major, with padding.
    pub values: Vec<f64>,
}

impl Strip {
    /// The distance between its columns.
    pub fn stride(&self) -> usize {
        self.rows.next_multiple_of(STRIP_PADDING)
    }

    fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.rows, self.columns).strides((1, self.stride())), &self.values)
            .expect("its own shape")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f64> {
        let shape = (self.rows, self.columns).strides((1, self.stride()));
        ArrayViewMut2::from_shape(shape, &mut self.values).expect("its own shape")
    }

    /// Adds `factor * rows * rowsᵀ`, where `rows` has one row for each of the strip's.
    pub fn add_square(&mut self, factor: f64, rows: ArrayView2<f64>) -> Result<()> {
        add_to_strip(self.view_mut(), factor, rows)
    }

    fn factorise(&mut self) -> Result<bool> {
        let columns = self.columns;
        let (mut square, below) = self.view_mut().split_at(Axis(0), columns);
        Ok(factorise_lower(square.view_mut())?
            && divide(below, square.view(), Division::FromRight).map(|()| true)?)
    }
}

/// Only the entries on and below the diagonal count.
#[derive(Clone, Serialize, Deserialize)]
pub struct Symmetric {
    strips: Vec<Strip>,
}

impl Symmetric {
    pub fn zeros(size: usize) -> Self {
        let strip = |start: usize| {
            let (rows, columns) = (size - start, STRIP_COLUMNS.min(size - start));
            let values =
                vec![0.0; rows.next_multiple_of(STRIP_PADDING) * columns.next_multiple_of(STRIP_PADDING)];
            Strip { start, rows, columns, values }
        };
        Self { strips: (0..size).step_by(STRIP_COLUMNS).map(strip).collect() }
    }

    /// Changes the strips side by side. `entry_cost` is the work for one entry, in multiply-adds.
    pub fn change(
        &mut self,
        entry_cost: usize,
        change: impl Fn(&mut Strip) -> Result<()> + Sync,
    ) -> Result<()> {
        let cost = self.strips.first().map_or(0, |strip| strip.values.len() * entry_cost);
        runtime::map_mut(&mut self.strips, cost, change).into_iter().collect()
    }

    /// The entry at `row`, which must not be above the diagonal.
    pub fn entry(&mut self, row: usize, column: usize) -> &mut f64 {
        let strip = &mut self.strips[column / STRIP_COLUMNS];
        let place = (column - strip.start) * strip.stride() + row - strip.start;
        &mut strip.values[place]
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        for (ours, theirs) in self.strips.iter_mut().zip(&other.strips) {
            ours.values.iter_mut().zip(&theirs.values).for_each(|(sum, more)| *sum += factor * more);
        }
    }

    /// From each column's entries, from its diagonal down.
    pub fn from_columns<'a>(size: usize, column: impl Fn(usize) -> &'a [f64] + Sync) -> Self {
        let mut matrix = Self::zeros(size);
        runtime::map_mut(&mut matrix.strips, 8 * size * STRIP_COLUMNS, |strip| {
            let (start, stride) = (strip.start, strip.stride());
            (0..strip.columns)
                .for_each(|j| strip.values[j * stride..][j..strip.rows].copy_from_slice(column(start + j)));
        });
        matrix
    }

    /// Its lower half, as a triangle.
    pub fn into_triangle(self) -> Triangle {
        Triangle { strips: self.strips }
    }

    /// The Cholesky factor, unless the matrix is not positive definite to working precision.
    pub fn cholesky(mut self) -> Result<Option<Triangle>> {
        let mut succeeded = self.strips.first_mut().map_or(Ok(true), Strip::factorise)?;
        for next in 1..self.strips.len() {
            if !succeeded {
                break;
            }
            let (done, later) = self.strips.split_at_mut(next);
            let (last, next_start) = (&done[next - 1], later[0].start);
            // The next strip is factorised while the other threads still update the later ones.
            let update = |strip: &mut Strip| {
                strip.add_square(-1.0, last.view().slice(s![strip.start - last.start.., ..]))?;
                if strip.start == next_start { strip.factorise() } else { Ok(true) }
            };
            let results = runtime::map_mut(later, last.values.len() * STRIP_COLUMNS, update);
            succeeded = results.into_iter().collect::<Result<Vec<_>>>()?[0];
        }
        Ok(succeeded.then(|| self.into_triangle()))
    }
}

/// A lower triangle `L`, for the symmetric matrix `L Lᵀ`.
pub struct Triangle {
    strips: Vec<Strip>,
}

impl Triangle {
    pub fn size(&self) -> usize {
        self.strips.first().map_or(0, |strip| strip.rows)
    }

    /// One column, from its diagonal down.
    pub fn column(&self, index: usize) -> &[f64] {
        let (strip, j) = (&self.strips[index / STRIP_COLUMNS], index % STRIP_COLUMNS);
        &strip.values[j * strip.stride()..][j..strip.rows]
    }

    /// Multiplies `matrix` by `L⁻¹`. One with fewer rows stands for the last ones, below zeros, and must
    /// begin where a strip does.
    pub fn forward(&self, mut matrix: ArrayViewMut2<f64>) -> Result<()> {
        let first = self.size() - matrix.nrows();
        for strip in &self.strips[first / STRIP_COLUMNS..] {
            runtime::checkpoint();
            let (square, below) = strip.view().split_at(Axis(0), strip.columns);
            let (mut own, later) =
                matrix.slice_mut(s![strip.start - first.., ..]).split_at(Axis(0), strip.columns);
            divide(own.view_mut(), square, Division::Forward)?;
            add_product(later, -1.0, below, own.view())?;
        }
        Ok(())
    }

    /// The solution of `L Lᵀ x = right`.
    pub fn solve(&self, mut right: Vec<f64>) -> Result<Vec<f64>> {
        let mut column = as_column(&mut right);
        self.forward(column.view_mut())?;
        for strip in self.strips.iter().rev() {
            let (square, below) = strip.view().split_at(Axis(0), strip.columns);
            let (mut own, later) = column.slice_mut(s![strip.start.., ..]).split_at(Axis(0), strip.columns);
            add_product(own.view_mut(), -1.0, below.t(), later.view())?;
            divide(own, square, Division::Backward)?;
        }
        Ok(right)
    }

    /// At least the last `count` columns of `L⁻¹`, each without the zeros above its strip. The dot product of
    /// the ends of two of them is an entry of the symmetric matrix's inverse.
    pub fn last_inverse_columns(&self, count: usize) -> Result<Vec<Vec<f64>>> {
        let strips = &self.strips[self.size().saturating_sub(count) / STRIP_COLUMNS..];
        let of_strip = |index: usize| {
            let mut columns = Array2::zeros((strips[index].rows, strips[index].columns).f());
            columns.diag_mut().fill(1.0);
            self.forward(columns.view_mut())?;
            Ok(columns.columns().into_iter().map(|column| column.to_vec()).collect::<Vec<_>>())
        };
        let cost = strips.first().map_or(0, |strip| strip.values.len() * strip.rows);
        Ok(runtime::map(strips.len(), cost, of_strip).into_iter().collect::<Result<Vec<_>>>()?.concat())
    }
}
