//! One member's value and its derivatives in every parameter, for a block of rows.

use std::ops::Range;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use crate::engine::rows::Block;
use crate::engine::simd::{group, in_groups, vectorised, vectors, vectors_mut};

/// `s = bias + weights · inputs`, for `N` vectors of rows from `at`.
#[inline(always)]
pub fn project<S: Simd, const N: usize>(
    simd: S,
    weights: &[f64],
    bias: f64,
    inputs: &Block,
    at: usize,
) -> [S::f64s; N] {
    let mut sums = [simd.splat_f64s(bias); N];
    for (j, &weight) in weights.iter().enumerate() {
        let values: [_; N] = group(vectors(simd, inputs.column(j)), at);
        for i in 0..N {
            sums[i] = simd.mul_add_e_f64s(values[i], simd.splat_f64s(weight), sums[i]);
        }
    }
    sums
}

/// `v = s / √(1 + s²)`, which stays within ±1, and its derivative.
#[inline(always)]
pub fn squash<S: Simd>(simd: S, s: S::f64s) -> (S::f64s, S::f64s) {
    let one = simd.splat_f64s(1.0);
    let inverse = simd.div_f64s(one, simd.sqrt_f64s(simd.mul_add_e_f64s(s, s, one)));
    (simd.mul_f64s(s, inverse), simd.mul_f64s(inverse, simd.mul_f64s(inverse, inverse)))
}

/// `range`, widened to hold every row's `s`.
pub fn widen([low, high]: [f64; 2], weights: &[f64], bias: f64, inputs: &Block) -> [f64; 2] {
    vectorised!(|simd| {
        let (mut low, mut high) = (simd.splat_f64s(low), simd.splat_f64s(high));
        for at in 0..inputs.len() / (size_of_val(&low) / size_of::<f64>()) {
            let [s] = project(simd, weights, bias, inputs, at);
            (low, high) = (simd.min_f64s(low, s), simd.max_f64s(high, s));
        }
        [simd.reduce_min_f64s(low), simd.reduce_max_f64s(high)]
    })
}

/// How a member's parameters lie in one vector: for each term its weights, its bias and its
/// Chebyshev coefficients from degree 1, and at the end the intercept.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The number of leading inputs that each term reads.
    pub widths: Vec<usize>,
    pub degree: usize,
}

/// The positions of one term's parameters.
pub struct Slots {
    pub weights: Range<usize>,
    pub bias: usize,
    pub coefficients: Range<usize>,
}

impl Layout {
    pub fn size(&self) -> usize {
        self.widths.iter().sum::<usize>() + self.widths.len() * (1 + self.degree) + 1
    }

    pub fn terms(&self) -> impl Iterator<Item = Slots> {
        let mut next = 0;
        self.widths.iter().map(move |width| {
            let (start, bias) = (next, next + width);
            next = bias + 1 + self.degree;
            Slots { weights: start..bias, bias, coefficients: bias + 1..next }
        })
    }

    /// Fills `out` with a column per parameter, each times `scales`, and one more of the values.
    pub fn jacobian(&self, parameters: &[f64], inputs: &Block, scales: &[f64], out: &mut Block) {
        let size = self.size();
        out.reshape(inputs.len(), size + 1);
        out.column_mut(size - 1).copy_from_slice(scales);
        out.column_mut(size).fill(parameters[size - 1]);
        vectorised!(|simd| for slots in self.terms() {
            in_groups!(vectors(simd, scales).len(), N, |at| {
                add_term::<_, N>(simd, &slots, parameters, inputs, group(vectors(simd, scales), at), at, out);
            });
            for (j, slot) in slots.weights.enumerate() {
                let (column, gains) = out.write_before(slot, slots.bias);
                column
                    .iter_mut()
                    .zip(gains)
                    .zip(inputs.column(j))
                    .for_each(|((out, gain), input)| *out = gain * input);
            }
        });
    }
}

/// Fills a term's columns for its bias and its coefficients, and adds its value.
#[inline(always)]
fn add_term<S: Simd, const N: usize>(
    simd: S,
    slots: &Slots,
    parameters: &[f64],
    inputs: &Block,
    scales: [S::f64s; N],
    at: usize,
    out: &mut Block,
) {
    let (zero, one) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0));
    let s = project::<S, N>(simd, &parameters[slots.weights.clone()], parameters[slots.bias], inputs, at);
    let (mut v, mut gain) = ([zero; N], [zero; N]);
    for i in 0..N {
        (v[i], gain[i]) = squash(simd, s[i]);
    }
    // Chebyshev polynomials of the first kind, T, and of the second, U: the slope of Tₖ is k Uₖ₋₁.
    let (mut lower, mut first_kind, mut second_kind) = ([one; N], v, [one; N]);
    let (mut value, mut slope) = (group::<_, N>(vectors(simd, out.column(parameters.len())), at), [zero; N]);
    for (k, slot) in slots.coefficients.clone().enumerate() {
        let (coefficient, rate) =
            (simd.splat_f64s(parameters[slot]), simd.splat_f64s(parameters[slot] * (k + 1) as f64));
        let column = &mut vectors_mut(simd, out.column_mut(slot))[at..at + N];
        for i in 0..N {
            column[i] = simd.mul_f64s(first_kind[i], scales[i]);
            value[i] = simd.mul_add_e_f64s(coefficient, first_kind[i], value[i]);
            slope[i] = simd.mul_add_e_f64s(rate, second_kind[i], slope[i]);
            second_kind[i] = simd.mul_add_e_f64s(v[i], second_kind[i], first_kind[i]);
            let next = simd.sub_f64s(simd.mul_f64s(simd.add_f64s(v[i], v[i]), first_kind[i]), lower[i]);
            (lower[i], first_kind[i]) = (first_kind[i], next);
        }
    }
    vectors_mut(simd, out.column_mut(parameters.len()))[at..at + N].copy_from_slice(&value);
    let column = &mut vectors_mut(simd, out.column_mut(slots.bias))[at..at + N];
    for i in 0..N {
        column[i] = simd.mul_f64s(simd.mul_f64s(slope[i], gain[i]), scales[i]);
    }
}

/// A Chebyshev series from degree 1, as coefficients of powers from 0.
pub fn in_powers(chebyshev: &[f64]) -> Vec<f64> {
    let size = chebyshev.len() + 2;
    let (mut powers, mut lower, mut current) = (vec![0.0; size - 1], vec![0.0; size], vec![0.0; size]);
    (lower[0], current[1]) = (1.0, 1.0);
    for coefficient in chebyshev {
        powers.iter_mut().zip(&current).for_each(|(sum, entry)| *sum += coefficient * entry);
        let next = (0..size).map(|k| if k > 0 { 2.0 * current[k - 1] } else { 0.0 } - lower[k]).collect();
        lower = std::mem::replace(&mut current, next);
    }
    powers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jacobian_matches_finite_differences() {
        let layout = Layout { widths: vec![3, 2, 3], degree: 6 };
        let (size, scales) = (layout.size(), [0.5; 40]);
        let parameters: Vec<_> = (0..size).map(|i| (1.7 * i as f64).sin()).collect();
        let (mut inputs, mut exact, mut moved) = (Block::default(), Block::default(), Block::default());
        inputs.reshape(40, 3);
        for (i, j) in (0..40).flat_map(|i| (0..3).map(move |j| (i, j))) {
            inputs.column_mut(j)[i] = 2.0 * ((i * (j + 2)) as f64).cos();
        }
        layout.jacobian(&parameters, &inputs, &scales, &mut exact);
        for slot in 0..size {
            let [above, below] = [1e-6, -1e-6].map(|step| {
                let mut changed = parameters.clone();
                changed[slot] += step;
                layout.jacobian(&changed, &inputs, &scales, &mut moved);
                moved.column(size).to_vec()
            });
            for i in 0..40 {
                assert!(
                    (0.5 * (above[i] - below[i]) / 2e-6 - exact.column(slot)[i]).abs() < 1e-7,
                    "slot {slot}, row {i}"
                );
            }
        }
    }
}
