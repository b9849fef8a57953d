//! Cross-products of a block's columns.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::wide::{add_products, is_wide};
use crate::engine::rows::Block;
use crate::engine::runtime;
use crate::engine::simd::{in_tiles, prefetch, vectorised};

/// Columns that are worked on together, so that each value loaded serves several and the sums fit in
/// registers.
const STRIP: usize = 4;

/// How a block's memory is read: as the float64 values that it normally holds, or as float32.
pub trait Precision<S: Simd> {
    type Vector: Copy;
    fn vectors(simd: S, column: &[f64]) -> &[Self::Vector];
    fn zero(simd: S) -> Self::Vector;
    fn mul_add(simd: S, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;
    fn total(simd: S, sums: Self::Vector) -> f64;
}

macro_rules! precision {
    ($type:ty, $vector:ident, $split:ident, $splat:ident, $mul_add:ident, $reduce:ident) => {
        impl<S: Simd> Precision<S> for $type {
            type Vector = S::$vector;
            #[inline(always)]
            fn vectors(_: S, column: &[f64]) -> &[S::$vector] {
                S::$split(bytemuck::cast_slice(column)).0
            }
            #[inline(always)]
            fn zero(simd: S) -> S::$vector {
                simd.$splat(0.0)
            }
            #[inline(always)]
            fn mul_add(simd: S, a: S::$vector, b: S::$vector, sum: S::$vector) -> S::$vector {
                simd.$mul_add(a, b, sum)
            }
            #[inline(always)]
            fn total(simd: S, sums: S::$vector) -> f64 {
                simd.$reduce(sums).into()
            }
        }
    };
}
precision!(f64, f64s, as_simd_f64s, splat_f64s, mul_add_e_f64s, reduce_sum_f64s);
precision!(f32, f32s, as_simd_f32s, splat_f32s, mul_add_e_f32s, reduce_sum_f32s);

/// The dot products of `A` columns from `left` with `B` columns from `right`, held in registers.
#[inline(always)]
pub fn dots<S: Simd, P: Precision<S>, const A: usize, const B: usize>(
    simd: S,
    block: &Block,
    left: usize,
    right: usize,
) -> [[f64; B]; A] {
    tile::<S, P, A, B, false>(simd, block, left, right, None)
}

/// The same. With `UPPER`, entries below the diagonal are left at zero.
#[inline(always)]
fn tile<S: Simd, P: Precision<S>, const A: usize, const B: usize, const UPPER: bool>(
    simd: S,
    block: &Block,
    left: usize,
    right: usize,
    ahead: Option<*const u8>,
) -> [[f64; B]; A] {
    let count = P::vectors(simd, block.column(left)).len();
    let (mut a, mut b) = ([&[][..]; A], [&[][..]; B]);
    for i in 0..A {
        a[i] = &P::vectors(simd, block.column(left + i))[..count];
    }
    for j in 0..B {
        b[j] = &P::vectors(simd, block.column(right + j))[..count];
    }
    let mut sums = [[P::zero(simd); B]; A];
    for at in 0..count {
        if let Some(ahead) = ahead {
            prefetch(ahead.wrapping_add(at * size_of::<P::Vector>()), 1);
        }
        for i in 0..A {
            for j in 0..B {
                if !UPPER || i <= j {
                    sums[i][j] = P::mul_add(simd, a[i][at], b[j][at], sums[i][j]);
                }
            }
        }
    }
    let mut out = [[0.0; B]; A];
    for i in 0..A {
        for j in 0..B {
            out[i][j] = P::total(simd, sums[i][j]);
        }
    }
    out
}

/// A symmetric matrix `AᵀA`, of which the upper triangle is kept.
#[derive(Debug, Serialize, Deserialize)]
pub struct CrossProducts {
    pub(super) width: usize,
    pub(super) values: Vec<f64>,
}

impl Clone for CrossProducts {
    fn clone(&self) -> Self {
        Self::zeros(self.width).with_rows(|i, row| row.copy_from_slice(self.row(i)))
    }
}

impl CrossProducts {
    pub fn zeros(width: usize) -> Self {
        let zeros = Self { width, values: vec![0.0; width * width] };
        // A fresh page that is read before it is written is mapped twice, which stops all threads each time.
        if is_wide(width) { zeros.with_rows(|_, row| std::hint::black_box(row).fill(0.0)) } else { zeros }
    }

    /// The entries of row `i` from the diagonal on.
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.values[i * self.width..][i..self.width]
    }

    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.values[i.min(j) * self.width + i.max(j)]
    }

    fn row(&self, i: usize) -> &[f64] {
        &self.values[i * self.width..][i..self.width]
    }

    /// Changes each row from its diagonal on. The matrix may be gigabytes, so this can be cancelled.
    fn with_rows(mut self, change: impl Fn(usize, &mut [f64])) -> Self {
        for i in 0..self.width {
            runtime::checkpoint_if_wide(self.width);
            change(i, self.row_mut(i));
        }
        self
    }

    pub fn plus(self, other: &Self) -> Self {
        self.with_rows(|i, row| row.iter_mut().zip(other.row(i)).for_each(|(sum, more)| *sum += more))
    }

    pub fn times(self, factor: f64) -> Self {
        self.with_rows(|_, row| row.iter_mut().for_each(|value| *value *= factor))
    }

    /// Adds the rows of `block`, of which any further columns are ignored.
    /// During each tile of products, as much memory as a column holds is asked for from `ahead()`.
    pub fn absorb(&mut self, block: &Block, ahead: impl Fn() -> Option<*const u8>) {
        if is_wide(self.width) {
            return add_products(&mut self.values, self.width, block);
        }
        vectorised!(|simd| self.absorb_with::<_, f64>(simd, block, &ahead));
    }

    /// Adds the rows of a block whose memory holds float32 values: twice as fast, and good to 1e-7.
    pub fn absorb_single(&mut self, block: &Block) {
        vectorised!(|simd| self.absorb_with::<_, f32>(simd, block, &|| None));
    }

    #[inline(always)]
    fn absorb_with<S: Simd, P: Precision<S>>(
        &mut self,
        simd: S,
        block: &Block,
        ahead: &impl Fn() -> Option<*const u8>,
    ) {
        let whole = self.width / STRIP * STRIP;
        for i in (0..whole).step_by(STRIP) {
            runtime::checkpoint_if_wide(self.width);
            self.add_strip::<S, P, STRIP>(simd, block, i, ahead);
        }
        for i in whole..self.width {
            self.add_strip::<S, P, 1>(simd, block, i, ahead);
        }
    }

    #[inline(always)]
    fn add_strip<S: Simd, P: Precision<S>, const A: usize>(
        &mut self,
        simd: S,
        block: &Block,
        first: usize,
        ahead: &impl Fn() -> Option<*const u8>,
    ) {
        in_tiles!(S, first..self.width, B, |at| {
            let tile = match at == first {
                true => tile::<S, P, A, B, true>(simd, block, first, first, ahead()),
                false => tile::<S, P, A, B, false>(simd, block, first, at, ahead()),
            };
            for i in 0..A {
                let row = &mut self.values[(first + i) * self.width + at..][..B];
                for j in 0..B {
                    row[j] += tile[i][j];
                }
            }
        });
    }
}
