//! One term: a polynomial of a squashed linear function of some inputs.

use pulp::Simd;

use crate::engine::rows::Block;
use crate::engine::simd::{group, in_groups, vectorised, vectors, vectors_mut};

/// `bias + Σ weights[i] * inputs[columns[i]]` for each of `T` terms, on `N` vectors of rows from `at`.
/// Two terms share their loads, and keep twice as many multiply-adds in flight.
#[inline(always)]
pub fn project<S: Simd, const N: usize, const T: usize>(
    simd: S,
    columns: &[usize],
    terms: [(&[f64], f64); T],
    inputs: &Block,
    at: usize,
) -> [[S::f64s; N]; T] {
    let (mut sums, mut weights) = ([[simd.splat_f64s(0.0); N]; T], [&[][..]; T]);
    for t in 0..T {
        (weights[t], sums[t]) = (&terms[t].0[..columns.len()], [simd.splat_f64s(terms[t].1); N]);
    }
    for (place, &j) in columns.iter().enumerate() {
        let values: [_; N] = group(vectors(simd, inputs.column(j)), at);
        for t in 0..T {
            let weight = simd.splat_f64s(weights[t][place]);
            for i in 0..N {
                sums[t][i] = simd.mul_add_e_f64s(values[i], weight, sums[t][i]);
            }
        }
    }
    sums
}

/// The same for one term and a whole block.
pub fn project_all(columns: &[usize], weights: &[f64], bias: f64, inputs: &Block, out: &mut [f64]) {
    vectorised!(|simd| {
        let out = vectors_mut(simd, out);
        in_groups!(out.len(), N, |at| {
            out[at..at + N]
                .copy_from_slice(&project::<_, N, 1>(simd, columns, [(weights, bias)], inputs, at)[0]);
        });
    });
}

/// Adds `N` vectors of `column` from `at` to `sums`.
#[inline(always)]
pub fn add_column<S: Simd, const N: usize>(simd: S, sums: &mut [S::f64s; N], column: &[f64], at: usize) {
    let values: [_; N] = group(vectors(simd, column), at);
    for i in 0..N {
        sums[i] = simd.add_f64s(sums[i], values[i]);
    }
}

/// `v = s / √(1 + s²)`, which stays within ±1, and its derivative.
#[inline(always)]
fn squash<S: Simd>(simd: S, s: S::f64s) -> (S::f64s, S::f64s) {
    let one = simd.splat_f64s(1.0);
    let inverse = simd.div_f64s(one, simd.sqrt_f64s(simd.mul_add_e_f64s(s, s, one)));
    (simd.mul_f64s(s, inverse), simd.mul_f64s(inverse, simd.mul_f64s(inverse, inverse)))
}

/// A term at `N` vectors of its latent.
pub struct TermValues<V, const N: usize> {
    pub squashed: [V; N],
    pub value: [V; N],
    /// The derivative of the value in the latent.
    pub slope: [V; N],
}

/// `Σ coefficients[k] vᵏ` at the squashed `latent`.
#[inline(always)]
pub fn evaluate_term<S: Simd, const N: usize>(
    simd: S,
    coefficients: &[f64],
    latent: [S::f64s; N],
) -> TermValues<S::f64s, N> {
    let [mut squashed, mut gain, mut value, mut slope] = [[simd.splat_f64s(0.0); N]; 4];
    for i in 0..N {
        (squashed[i], gain[i]) = squash(simd, latent[i]);
    }
    for &coefficient in coefficients.iter().rev() {
        for i in 0..N {
            slope[i] = simd.mul_add_e_f64s(slope[i], squashed[i], value[i]);
            value[i] = simd.mul_add_e_f64s(value[i], squashed[i], simd.splat_f64s(coefficient));
        }
    }
    for i in 0..N {
        slope[i] = simd.mul_f64s(slope[i], gain[i]);
    }
    TermValues { squashed, value, slope }
}

/// Terms whose shifts are summed side by side, in registers.
const SHIFT_GROUP: usize = 8;

/// Runs `body` over `0..count` in groups of `N` terms, which are as long as possible.
macro_rules! in_shift_groups {
    ($count:expr, $size:ident, |$at:ident| $body:block) => {{
        let whole = $count / SHIFT_GROUP * SHIFT_GROUP;
        for $at in (0..whole).step_by(SHIFT_GROUP) {
            const $size: usize = SHIFT_GROUP;
            $body
        }
        in_groups!($count - whole, $size, |at| {
            let $at = whole + at;
            $body
        });
    }};
}

/// Fills `shifts` with one column per term. For each row, `starts` holds one place in each table,
/// and the shifts that begin at those places are added up.
#[inline(always)]
pub fn gather_shifts(tables: &[&[f64]], starts: &[u32], rows: usize, terms: usize, shifts: &mut Block) {
    shifts.reshape(rows, terms);
    let (storage, stride) = shifts.storage();
    in_shift_groups!(terms, N, |at| {
        let storage = &mut storage[at * stride..];
        for (row, starts) in starts.chunks_exact(tables.len()).enumerate() {
            let mut sums = [0.0; N];
            for (table, &start) in tables.iter().zip(starts) {
                add_into(&mut sums, &table[start as usize + at..][..N]);
            }
            (0..N).for_each(|i| storage[i * stride + row] = sums[i]);
        }
    });
}

/// The reverse: adds each row of `pulls`, which has one column per term, to `table` at that row's `starts`.
#[inline(always)]
pub fn scatter_pulls(table: &mut [f64], starts: &[u32], pulls: &mut Block) {
    let (rows, terms) = (pulls.len(), pulls.width());
    let (storage, stride) = pulls.storage();
    in_shift_groups!(terms, N, |at| {
        let (table, storage) = (&mut table[at..], &storage[at * stride..]);
        for (row, starts) in starts.chunks_exact(starts.len() / rows).enumerate() {
            let own: [f64; N] = std::array::from_fn(|i| storage[i * stride + row]);
            for &start in starts {
                add_into(&mut table[start as usize..][..N], &own);
            }
        }
    });
}

#[inline(always)]
pub fn add_into(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// Row `k` holds the coefficients, in powers from 0, of the Chebyshev polynomial of degree `k + 1`.
pub fn chebyshev_in_powers(degree: usize) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; degree + 1]; degree + 1];
    (rows[0][0], rows[1][1]) = (1.0, 1.0);
    for k in 2..=degree {
        rows[k] = (0..=degree)
            .map(|i| if i > 0 { 2.0 * rows[k - 1][i - 1] } else { 0.0 } - rows[k - 2][i])
            .collect();
    }
    rows.split_off(1)
}
