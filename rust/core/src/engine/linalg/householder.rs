//! Householder QR of a triangle stacked on a block: the route that never squares the condition number.

use pulp::Simd;

use super::products::dots;
use crate::engine::rows::Block;
use crate::engine::runtime;
use crate::engine::simd::{in_tiles, vectorised, vectors, vectors_mut};

/// Below this, a column's sum of squares is the debris of earlier cancellation.
const NEGLIGIBLE: f64 = 1e-300;
/// Columns that are worked on together, so that each value loaded serves several and the sums fit in
/// registers.
const STRIP: usize = 4;

/// Updates the row-major `triangle` to cover the rows of `block` too, which is destroyed.
pub fn absorb(triangle: &mut [f64], block: &mut Block) {
    vectorised!(|simd| {
        let whole = block.width() / STRIP * STRIP;
        for first in (0..whole).step_by(STRIP) {
            runtime::checkpoint_if_wide(block.width());
            eliminate::<_, STRIP>(simd, triangle, block, first);
        }
        for first in whole..block.width() {
            eliminate::<_, 1>(simd, triangle, block, first);
        }
    });
}

/// `I - gain * v * vᵀ`, where `v` is `top` in one row of the triangle, over a column of the block.
#[derive(Clone, Copy, Default)]
struct Reflector {
    top: f64,
    gain: f64,
}

impl Reflector {
    /// Reflects a column's `entry` in the triangle, given the dot product of its part in the block
    /// with ours. Returns the multiple of our column that the block's must lose.
    #[inline(always)]
    fn apply(self, entry: &mut f64, overlap: f64) -> f64 {
        let multiple = self.gain * (self.top * *entry + overlap);
        *entry -= multiple * self.top;
        multiple
    }
}

/// Eliminates `P` columns, then applies their reflectors to the later columns in one sweep.
#[inline(always)]
fn eliminate<S: Simd, const P: usize>(simd: S, triangle: &mut [f64], block: &mut Block, first: usize) {
    let width = block.width();
    let mut reflectors = [Reflector::default(); P];
    let mut overlaps = [[0.0; P]; P];
    for j in 0..P {
        [overlaps[j]] = dots::<S, f64, 1, P>(simd, block, first + j, first);
        if overlaps[j][j] < NEGLIGIBLE {
            continue;
        }
        let row = &mut triangle[(first + j) * width + first..][..P];
        let norm = (row[j] * row[j] + overlaps[j][j]).sqrt().copysign(row[j]);
        let top = row[j] + norm;
        reflectors[j] = Reflector { top, gain: 1.0 / (norm * top) };
        row[j] = -norm;
        for k in j + 1..P {
            let multiple = reflectors[j].apply(&mut row[k], overlaps[j][k]);
            subtract::<S, 1, 1>(simd, block, first + j, first + k, [[multiple]]);
        }
    }
    // Half of a triangle that is merged in is zeros.
    if reflectors.iter().all(|reflector| reflector.gain == 0.0) {
        return;
    }
    in_tiles!(S, first + P..width, B, |at| {
        let mut multiples = dots::<S, f64, P, B>(simd, block, first, at);
        for j in 0..P {
            let row = &mut triangle[(first + j) * width + at..][..B];
            for k in 0..B {
                let mut overlap = multiples[j][k];
                for earlier in 0..j {
                    overlap -= overlaps[j][earlier] * multiples[earlier][k];
                }
                multiples[j][k] = reflectors[j].apply(&mut row[k], overlap);
            }
        }
        subtract::<S, P, B>(simd, block, first, at, multiples);
    });
}

/// Takes `multiples[i][k]` of column `source + i` from column `target + k`.
#[inline(always)]
fn subtract<S: Simd, const A: usize, const B: usize>(
    simd: S,
    block: &mut Block,
    source: usize,
    target: usize,
    multiples: [[f64; B]; A],
) {
    let count = block.len() / S::F64_LANES;
    let (sources, targets) = block.split::<A, B>(source, target);
    let mut factors = [[simd.splat_f64s(0.0); B]; A];
    for i in 0..A {
        for k in 0..B {
            factors[i][k] = simd.splat_f64s(-multiples[i][k]);
        }
    }
    for at in 0..count {
        let mut from = [simd.splat_f64s(0.0); A];
        for i in 0..A {
            from[i] = vectors(simd, sources[i])[at];
        }
        for k in 0..B {
            let value = &mut vectors_mut(simd, targets[k])[at];
            for i in 0..A {
                *value = simd.mul_add_e_f64s(factors[i][k], from[i], *value);
            }
        }
    }
}
