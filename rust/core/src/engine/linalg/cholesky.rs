//! The fast route to a factor, and the test of whether it lost anything.

use std::ops::Range;

use pulp::Simd;

use super::factor::Factor;
use super::products::CrossProducts;
use super::scalars::{EPS, dot};
use super::wide::{factorise, invert, is_wide};
use crate::engine::runtime;
use crate::engine::simd::{group, in_groups, vectorised};

/// Rows that are updated together, so that each value loaded serves several.
const PANEL: usize = 4;
/// Up to this size a whole row stays in registers, and panels would cost more than they save.
const SMALL: usize = 8;
/// A pivot below this share of its column's sum of squares is rounding, so the column is dependent.
const PIVOT_ROUNDING: f64 = 4.0 * EPS;

/// For `R` target rows, from column `start` on: `target[r] -= multiple(r, k) * rows[k]` for each `k`
/// in `sources(end)`, where `end` is the end of the columns being worked on.
#[inline(always)]
fn subtract_rows<S: Simd, const R: usize>(
    simd: S,
    targets: &mut [f64],
    rows: &[f64],
    (width, start): (usize, usize),
    sources: impl Fn(usize) -> Range<usize>,
    multiple: impl Fn(usize, usize) -> f64,
) {
    // Whole vectors may reach left of `start`, below the diagonal, where values are zero or unused.
    let lanes = S::F64_LANES;
    let count = (width - start).div_ceil(lanes).min(width / lanes);
    let first = width - count * lanes;
    for k in if start < first { sources(first) } else { 0..0 } {
        for r in 0..R {
            let (by, target) = (multiple(r, k), &mut targets[r * width..][start..first]);
            target
                .iter_mut()
                .zip(&rows[k * width + start..])
                .for_each(|(target, value)| *target -= by * value);
        }
    }
    in_groups!(count, N, |at| {
        let (column, mut sums) = (first + at * lanes, [[simd.splat_f64s(0.0); N]; R]);
        for k in sources(column + N * lanes) {
            let values: [_; N] = group(S::as_simd_f64s(&rows[k * width + column..][..N * lanes]).0, 0);
            for r in 0..R {
                let by = simd.splat_f64s(multiple(r, k));
                for i in 0..N {
                    sums[r][i] = simd.mul_add_e_f64s(by, values[i], sums[r][i]);
                }
            }
        }
        for r in 0..R {
            let target = S::as_mut_simd_f64s(&mut targets[r * width + column..][..N * lanes]).0;
            for i in 0..N {
                target[i] = simd.sub_f64s(target[i], sums[r][i]);
            }
        }
    });
}

impl CrossProducts {
    /// The triangle `R` with `RᵀR` equal to this matrix, or `None` if one of the first `independent`
    /// columns depends on those before it. Columns of zeros are allowed anywhere.
    pub fn cholesky(mut self, independent: usize) -> Option<Factor> {
        let is_done = is_wide(self.width) && factorise(&mut self.values, self.width, PIVOT_ROUNDING);
        (is_done || vectorised!(|simd| self.factorise(simd, independent)))
            .then(|| Factor::triangle(self.width, self.values))
    }

    #[inline(always)]
    fn factorise<S: Simd>(&mut self, simd: S, independent: usize) -> bool {
        let (width, mut squares, mut applied) = (self.width, [0.0; PANEL], 0);
        for i in 0..width {
            runtime::checkpoint_if_wide(width);
            let (done, rest) = self.values.split_at_mut(i * width);
            if i % PANEL == 0 {
                (0..PANEL.min(width - i)).for_each(|r| squares[r] = rest[r * width + i + r]);
                if i > 0 && i + PANEL <= width {
                    subtract_rows::<S, PANEL>(
                        simd,
                        rest,
                        done,
                        (width, i),
                        |_| 0..i,
                        |r, k| done[k * width + i + r],
                    );
                }
                applied = if i + PANEL <= width { i } else { 0 };
            }
            subtract_rows::<S, 1>(simd, rest, done, (width, i), |_| applied..i, |_, k| done[k * width + i]);
            let ((below, row), square) = (rest[..width].split_at_mut(i), squares[i % PANEL]);
            below.fill(0.0);
            if row[0] > PIVOT_ROUNDING * square {
                let inverse = 1.0 / row[0].sqrt();
                row.iter_mut().for_each(|value| *value *= inverse);
            } else if square == 0.0 || (i >= independent && row[0].is_finite()) {
                row.fill(0.0);
            } else {
                return false;
            }
        }
        true
    }
}

impl Factor {
    /// The row-major inverse of the leading `size` rows and columns of a triangle. A zero pivot
    /// gives a row and a column of zeros.
    pub fn inverse(&self, size: usize) -> Vec<f64> {
        let mut inverse = vec![0.0; size * size];
        let pivot = |i: usize| if self.row(i)[i] == 0.0 { 0.0 } else { 1.0 / self.row(i)[i] };
        if size <= SMALL {
            let mut rows = [[0.0; SMALL]; SMALL];
            for i in (0..size).rev() {
                let mut row: [_; SMALL] = std::array::from_fn(|j| f64::from(u8::from(i == j)));
                for (entry, later) in self.row(i)[i + 1..size].iter().zip(&rows[i + 1..size]).rev() {
                    (0..SMALL).for_each(|j| row[j] -= entry * later[j]);
                }
                let pivot = pivot(i);
                rows[i] = row.map(|value| value * pivot);
                (i..size).for_each(|j| inverse[i * size + j] = rows[i][j]);
            }
            return inverse;
        }
        if is_wide(size) && (0..size).all(|i| pivot(i) != 0.0) {
            invert(&mut inverse, size, |i| &self.row(i)[i..size]);
            return inverse;
        }
        // The end of the rows that have yet to be taken from the current one.
        let mut pending = size;
        vectorised!(|simd| for i in (0..size).rev() {
            runtime::checkpoint_if_wide(size);
            let (rest, done) = inverse.split_at_mut((i + 1) * size);
            // Row k of the inverse starts at column k, so only rows before a column's end reach it.
            let later = |limit: usize| move |end: usize| 0..end.min(limit).saturating_sub(i + 1);
            if (i + 1) % PANEL == 0 {
                let first = i + 1 - PANEL;
                let entries: [_; PANEL] = std::array::from_fn(|r| &self.row(first + r)[i + 1..]);
                subtract_rows::<_, PANEL>(
                    simd,
                    &mut rest[first * size..],
                    done,
                    (size, i + 1),
                    later(size),
                    |r, k| entries[r][k],
                );
                pending = i + 1;
            }
            let (row, entries) = (&mut rest[i * size..], self.row(i));
            subtract_rows::<_, 1>(simd, row, done, (size, i + 1), later(pending), |_, k| entries[i + 1 + k]);
            row[i] = 1.0;
            let pivot = pivot(i);
            row[i..].iter_mut().for_each(|value| *value *= pivot);
        });
        inverse
    }

    /// The diagonal of the inverse of `RᵀR`, for a triangle.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let inverse = self.inverse(self.width());
        inverse.chunks_exact(self.width()).enumerate().map(|(i, row)| dot(&row[i..], &row[i..])).collect()
    }

    /// The solution of `RᵀR x = right`, for a triangle with no zero pivot.
    pub fn solve_normal(&self, mut right: Vec<f64>) -> Vec<f64> {
        vectorised!(|_simd| for (i, row) in self.rows().enumerate() {
            let (solved, later) = right.split_at_mut(i + 1);
            solved[i] /= row[i];
            later.iter_mut().zip(&row[i + 1..]).for_each(|(value, entry)| *value -= entry * solved[i]);
        });
        for i in (0..right.len()).rev() {
            right[i] = (right[i] - dot(&self.row(i)[i + 1..], &right[i + 1..])) / self.row(i)[i];
        }
        right
    }

    /// What cross-products cost the fit of the last column to the first `size`, for a triangle.
    pub fn sensitivity(&self, size: usize) -> Sensitivity {
        let (inverse, squares, last) = (self.inverse(size), self.column_squares(), self.width() - 1);
        let target: Vec<_> = self.rows().map(|row| row[last]).collect();
        let (mut inflation, mut terms) = (0.0, 0.0);
        for (i, (row, square)) in inverse.chunks_exact(size.max(1)).zip(&squares).enumerate() {
            inflation += square * dot(&row[i..], &row[i..]);
            terms += square * dot(&row[i..], &target[i..]).powi(2);
        }
        let cancellation = if terms == 0.0 { 0.0 } else { (terms / squares[last]).sqrt() };
        Sensitivity { inflation, fit: inflation.sqrt() * (1.0 + cancellation) }
    }
}

/// Errors that rounding of cross-products causes, in multiples of `EPS`.
pub struct Sensitivity {
    /// The sum of the variance inflation factors: the relative error of the coefficients.
    pub inflation: f64,
    /// That of the fitted values, which grows where their terms are large and cancel. A row beyond the
    /// training range can magnify it several hundred times.
    pub fit: f64,
}
