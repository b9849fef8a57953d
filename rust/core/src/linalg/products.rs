//! Cross-products of a block's columns.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::rows::Block;
use crate::runtime;
use crate::simd::{vectorised, vectors};

/// The dot products of `A` columns from `left` with `B` columns from `right`, held in registers.
#[inline(always)]
pub fn dots<S: Simd, const A: usize, const B: usize>(
    simd: S,
    block: &Block,
    left: usize,
    right: usize,
) -> [[f64; B]; A] {
    let count = block.len() / S::F64_LANES;
    let (mut a, mut b) = ([&[][..]; A], [&[][..]; B]);
    for i in 0..A {
        a[i] = &vectors(simd, block.column(left + i))[..count];
    }
    for j in 0..B {
        b[j] = &vectors(simd, block.column(right + j))[..count];
    }
    let mut sums = [[simd.splat_f64s(0.0); B]; A];
    for at in 0..count {
        for i in 0..A {
            for j in 0..B {
                sums[i][j] = simd.mul_add_e_f64s(a[i][at], b[j][at], sums[i][j]);
            }
        }
    }
    let mut out = [[0.0; B]; A];
    for i in 0..A {
        for j in 0..B {
            out[i][j] = simd.reduce_sum_f64s(sums[i][j]);
        }
    }
    out
}

/// Runs `body` over `range` in the widest tiles, of `N` columns, that fit the registers.
macro_rules! in_tiles {
    ($S:ty, $range:expr, $size:ident, $at:ident => $body:block) => {{
        let (mut $at, end) = ($range.start, $range.end);
        while <$S>::REGISTER_COUNT >= 32 && $at + 4 <= end {
            const $size: usize = 4;
            $body
            $at += 4;
        }
        while <$S>::REGISTER_COUNT < 32 && $at + 3 <= end {
            const $size: usize = 3;
            $body
            $at += 3;
        }
        if $at + 2 <= end {
            const $size: usize = 2;
            $body
            $at += 2;
        }
        if $at < end {
            const $size: usize = 1;
            $body
        }
    }};
}
pub(super) use in_tiles;

/// A symmetric matrix `AᵀA`, of which the upper triangle is kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CrossProducts {
    pub(super) width: usize,
    pub(super) values: Vec<f64>,
}

impl CrossProducts {
    pub fn zeros(width: usize) -> Self {
        Self { width, values: vec![0.0; width * width] }
    }

    /// The entries of row `i` from the diagonal on.
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.values[i * self.width..][i..self.width]
    }

    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.values[i.min(j) * self.width + i.max(j)]
    }

    /// Adds the rows of `block`.
    pub fn absorb(&mut self, block: &Block) {
        vectorised!(simd => self.absorb_with(simd, block));
    }

    #[inline(always)]
    fn absorb_with<S: Simd>(&mut self, simd: S, block: &Block) {
        let whole = self.width / 4 * 4;
        for i in (0..whole).step_by(4) {
            if i % 256 == 252 {
                runtime::checkpoint();
            }
            self.add_strip::<S, 4>(simd, block, i);
        }
        for i in whole..self.width {
            self.add_strip::<S, 1>(simd, block, i);
        }
    }

    #[inline(always)]
    fn add_strip<S: Simd, const A: usize>(&mut self, simd: S, block: &Block, first: usize) {
        in_tiles!(S, first..self.width, B, at => {
            let tile = dots::<S, A, B>(simd, block, first, at);
            for i in 0..A {
                let row = &mut self.values[(first + i) * self.width + at..][..B];
                for j in 0..B {
                    row[j] += tile[i][j];
                }
            }
        });
    }
}
