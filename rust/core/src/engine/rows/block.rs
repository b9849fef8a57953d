//! A few hundred rows as float64 columns: the form for kernels that cannot read in place.

use bytemuck::{Pod, Zeroable};
use ndarray::{ArrayView2, ShapeBuilder};

use crate::engine::simd::{LANES, all_finite};

/// Rows per block: enough to amortise a reduction, few enough to stay near the first-level cache.
pub const BLOCK_ROWS: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f64; LANES]);

/// Aligned columns, each padded to whole vectors. Its memory is reused from block to block.
#[derive(Default)]
pub struct Block {
    lines: Vec<CacheLine>,
    width: usize,
    len: usize,
    stride: usize,
}

impl Block {
    /// Makes room for `rows` by `width` values, which are left unspecified.
    pub fn reshape(&mut self, rows: usize, width: usize) {
        let lines = rows.div_ceil(LANES);
        // An odd stride spreads the columns over the cache's sets.
        (self.width, self.len, self.stride) = (width, lines * LANES, (lines | 1) * LANES);
        if self.lines.len() < (lines | 1) * width {
            self.lines.resize((lines | 1) * width, CacheLine::zeroed());
        }
    }

    /// The padded number of rows.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &[f64] {
        &bytemuck::cast_slice(&self.lines)[j * self.stride..][..self.len]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[j * self.stride..][..self.len]
    }

    /// `A` columns from `read` to read, and `B` later ones from `write` to write.
    #[inline(always)]
    pub fn split<const A: usize, const B: usize>(
        &mut self,
        read: usize,
        write: usize,
    ) -> ([&[f64]; A], [&mut [f64]; B]) {
        let (len, stride) = (self.len, self.stride);
        let (before, after) = bytemuck::cast_slice_mut(&mut self.lines).split_at_mut(write * stride);
        let (before, mut after) = (&*before, after.chunks_exact_mut(stride));
        (
            std::array::from_fn(|i| &before[(read + i) * stride..][..len]),
            std::array::from_fn(|_| &mut after.next().expect("a column of the block")[..len]),
        )
    }

    /// Column `write` to write, and the later column `read` to read.
    #[inline(always)]
    pub fn write_before(&mut self, write: usize, read: usize) -> (&mut [f64], &[f64]) {
        let (before, after) = bytemuck::cast_slice_mut(&mut self.lines).split_at_mut(read * self.stride);
        (&mut before[write * self.stride..][..self.len], &after[..self.len])
    }

    /// The first `rows` rows.
    pub fn view(&self, rows: usize) -> ArrayView2<'_, f64> {
        let shape = (rows.min(self.len), self.width).strides((1, self.stride));
        ArrayView2::from_shape(shape, bytemuck::cast_slice(&self.lines)).expect("the block holds its columns")
    }

    /// All the memory, and the distance between columns in it.
    pub fn storage(&mut self) -> (&mut [f64], usize) {
        (&mut bytemuck::cast_slice_mut(&mut self.lines)[..self.width * self.stride], self.stride)
    }

    pub fn is_finite(&self) -> bool {
        (0..self.width).all(|j| all_finite(self.column(j)))
    }

    /// Writes as many rows as `out` holds, row-major.
    pub fn write_rows(&self, out: &mut [f64]) {
        for j in 0..self.width {
            out.chunks_exact_mut(self.width).zip(self.column(j)).for_each(|(row, value)| row[j] = *value);
        }
    }

    pub fn copy_row(&mut self, from: usize, to: usize) {
        for j in 0..self.width {
            let column = self.column_mut(j);
            column[to] = column[from];
        }
    }
}
