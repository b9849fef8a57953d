//! The latent: the linear function of a row along which the polynomial runs.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::engine::rows::{Columns, Registers, Sink};
use crate::engine::simd::vectors_mut;

/// `u = offset + Σ slope * (x - centre)`. Over the training rows its root mean square is 1.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Latent {
    pub offset: f64,
    /// `[centre, slope]` for each column.
    pub terms: Vec<[f64; 2]>,
}

impl Latent {
    pub fn width(&self) -> usize {
        self.terms.len()
    }

    /// Writes each row's `u`. A NaN or infinity in any column makes it NaN or infinite.
    pub fn project(&self, columns: Columns, out: &mut [f64]) {
        columns.read_into(Projection { offset: self.offset, terms: &self.terms, out });
    }
}

struct Projection<'a> {
    offset: f64,
    terms: &'a [[f64; 2]],
    out: &'a mut [f64],
}

impl Sink for Projection<'_> {
    #[inline(always)]
    fn open<S: Simd>(&self, simd: S, column: usize) -> Registers<S> {
        let ([centre, slope], unused) = (self.terms[column], simd.splat_f64s(0.0));
        [simd.splat_f64s(centre), simd.splat_f64s(slope), unused, unused]
    }

    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        at: usize,
        registers: &mut [Registers<S>; N],
        values: [S::f64s; N],
    ) {
        let out = &mut vectors_mut(simd, self.out)[at];
        let mut sum = if first == 0 { simd.splat_f64s(self.offset) } else { *out };
        for k in 0..N {
            let [centre, slope, ..] = registers[k];
            sum = simd.mul_add_e_f64s(simd.sub_f64s(values[k], centre), slope, sum);
        }
        *out = sum;
    }
}
