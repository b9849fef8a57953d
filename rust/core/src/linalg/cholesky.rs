//! The fast route to a factor, and the test of whether it lost anything.

use super::{CrossProducts, EPS, Factor};
use crate::runtime;
use crate::simd::vectorised;

/// `target -= multiple(k) * rows[k][start..]` for each `k` in `range`, four rows to a sweep.
#[inline(always)]
fn subtract_rows(
    target: &mut [f64],
    rows: &[f64],
    width: usize,
    start: usize,
    range: std::ops::Range<usize>,
    multiple: impl Fn(usize) -> f64,
) {
    let len = target.len();
    let row = |k: usize| &rows[k * width + start..][..len];
    let mut k = range.start;
    while k + 4 <= range.end {
        let (a, b, c, d) = (row(k), row(k + 1), row(k + 2), row(k + 3));
        let m = [multiple(k), multiple(k + 1), multiple(k + 2), multiple(k + 3)];
        for j in 0..len {
            target[j] -= (m[0] * a[j] + m[1] * b[j]) + (m[2] * c[j] + m[3] * d[j]);
        }
        k += 4;
    }
    for k in k..range.end {
        let (a, m) = (row(k), multiple(k));
        for j in 0..len {
            target[j] -= m * a[j];
        }
    }
}

impl CrossProducts {
    /// The triangle `R` with `RᵀR` equal to this matrix, or `None` if one of the first `independent`
    /// columns depends on those before it. Columns of zeros are allowed anywhere.
    pub fn cholesky(self, independent: usize) -> Option<Factor> {
        let Self { width, mut values } = self;
        let complete = vectorised!(_simd => 'rows: {
        for i in 0..width {
            if i % 64 == 63 {
                runtime::checkpoint();
            }
            let (done, rest) = values.split_at_mut(i * width);
            let (below, row) = rest[..width].split_at_mut(i);
            below.fill(0.0);
            let square = row[0];
            subtract_rows(row, done, width, i, 0..i, |k| done[k * width + i]);
            if row[0] > 4.0 * EPS * square {
                let inverse = 1.0 / row[0].sqrt();
                row.iter_mut().for_each(|value| *value *= inverse);
            } else if square == 0.0 || (i >= independent && row[0].is_finite()) {
                row.fill(0.0);
            } else {
                break 'rows false;
            }
        } true });
        complete.then(|| Factor::triangle(width, values))
    }
}

impl Factor {
    /// The row-major inverse of the leading `size` rows and columns of a triangle. A zero pivot
    /// gives a row and a column of zeros.
    pub fn inverse(&self, size: usize) -> Vec<f64> {
        let mut inverse = vec![0.0; size * size];
        vectorised!(_simd => for i in (0..size).rev() {
            if i % 64 == 63 {
                runtime::checkpoint();
            }
            let entries = self.row(i);
            if entries[i] == 0.0 {
                continue;
            }
            let (row, done) = inverse[i * size..].split_at_mut(size);
            row[i] = 1.0;
            // Row k of the inverse starts at column k, so later bands of rows need shorter sweeps.
            for start in (i + 1..size).step_by(32) {
                let band = start - i - 1..size.min(start + 32) - i - 1;
                subtract_rows(&mut row[start..], done, size, start, band, |k| entries[i + 1 + k]);
            }
            let pivot = 1.0 / entries[i];
            row[i..].iter_mut().for_each(|value| *value *= pivot);
        });
        inverse
    }

    /// The sum of the variance inflation factors of a triangle's first `size` columns. The relative
    /// error that cross-products cause is about `EPS` times this.
    pub fn inflation(&self, size: usize) -> f64 {
        let inverse = self.inverse(size);
        let rows = inverse.chunks_exact(size.max(1)).zip(self.column_squares());
        rows.enumerate().map(|(i, (row, square))| square * super::dot(&row[i..], &row[i..])).sum()
    }
}
