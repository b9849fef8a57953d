//! One member's sum, and its gradient by back-propagation, for a block of rows.

use std::ops::Range;

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::loss::{Loss, LossAt};
use super::term::{
    add_column, add_into, chebyshev_in_powers, evaluate_term, gather_shifts, project, project_all,
    scatter_pulls,
};
use crate::engine::linalg::dot;
use crate::engine::rows::Block;
use crate::engine::simd::{group, in_groups, in_tiles, sum, vectorised, vectors, vectors_mut};

/// Rows as a member reads them. Every list is padded as the inputs are, with weights of 0.
#[derive(Default)]
pub struct MemberRows {
    pub inputs: Block,
    /// For each column of levels, each row's slot.
    pub slots: Vec<Vec<u32>>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

/// What a member reads, and so how its parameters lie in one vector.
///
/// The dense ones come first: each term's weights, bias and Chebyshev coefficients from degree 1, then the
/// linear weights and the intercept. Each column of levels then has its effects, and its shifts by slot.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shape {
    pub terms: usize,
    pub degree: usize,
    pub term_inputs: Vec<usize>,
    pub linear_inputs: Vec<usize>,
    /// For each column of levels, its number of slots, and of slots with shifts.
    pub levels: Vec<[usize; 2]>,
}

/// The positions of one term's parameters.
pub struct TermPlaces {
    pub weights: Range<usize>,
    pub bias: usize,
    pub coefficients: Range<usize>,
}

/// The positions of the parameters of one column of levels.
pub struct LevelPlaces {
    pub effects: Range<usize>,
    pub shifts: Range<usize>,
}

impl Shape {
    pub fn term(&self, k: usize) -> TermPlaces {
        let start = k * (self.term_inputs.len() + 1 + self.degree);
        let bias = start + self.term_inputs.len();
        TermPlaces { weights: start..bias, bias, coefficients: bias + 1..bias + 1 + self.degree }
    }

    pub fn linear(&self) -> Range<usize> {
        let start = self.term(self.terms).weights.start;
        start..start + self.linear_inputs.len()
    }

    pub fn intercept(&self) -> usize {
        self.linear().end
    }

    pub fn dense_size(&self) -> usize {
        self.intercept() + 1
    }

    pub fn level_places(&self) -> Vec<LevelPlaces> {
        let mut next = self.dense_size();
        let places = |&[count, embedded]: &[usize; 2]| {
            let (start, middle) = (next, next + count);
            next = middle + embedded * self.terms;
            LevelPlaces { effects: start..middle, shifts: middle..next }
        };
        self.levels.iter().map(places).collect()
    }

    pub fn size(&self) -> usize {
        self.level_places().last().map_or(self.dense_size(), |places| places.shifts.end)
    }

    /// The cost of one row's gradient, in multiply-adds.
    pub fn row_cost(&self) -> usize {
        2 * self.dense_size() + 60 * self.terms + self.levels.len() * (20 + 2 * self.terms)
    }
}

/// A member's loss on some rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LossSums {
    pub deviance: f64,
    /// The sum of squared residuals, each in the deviation that the loss expects.
    pub pearson: f64,
    /// Minus half the gradient of the deviance.
    pub pull: Vec<f64>,
}

impl LossSums {
    pub fn zeros(size: usize) -> Self {
        Self { deviance: 0.0, pearson: 0.0, pull: vec![0.0; size] }
    }

    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        self.pull.iter_mut().zip(&other.pull).for_each(|(sum, more)| *sum += factor * more);
        Self {
            deviance: self.deviance + factor * other.deviance,
            pearson: self.pearson + factor * other.pearson,
            pull: self.pull,
        }
    }
}

/// A member's values on one block. Its memory is reused.
#[derive(Default)]
pub struct Activations {
    /// The member's sum.
    pub sums: Vec<f64>,
    /// One column for each term.
    pub squashed: Block,
    pub slopes: Block,
    shifts: Block,
    /// Row-major: where each row's shifts begin, for each column of levels.
    starts: Vec<u32>,
    pulls: Vec<f64>,
}

/// A member at one value of its parameters.
pub struct Network<'a> {
    pub shape: &'a Shape,
    parameters: &'a [f64],
    pub level_places: Vec<LevelPlaces>,
    chebyshev: Vec<Vec<f64>>,
    /// Each term's coefficients in plain powers.
    pub powers: Vec<Vec<f64>>,
}

/// The dot products of `A` columns with `B` others.
#[inline(always)]
fn dot_tile<S: Simd, const A: usize, const B: usize>(
    simd: S,
    left: [&[f64]; A],
    right: [&[f64]; B],
) -> [[f64; B]; A] {
    let count = vectors(simd, left[0]).len();
    let (mut a, mut b) = ([&[][..]; A], [&[][..]; B]);
    (0..A).for_each(
        #[inline(always)]
        |i| a[i] = &vectors(simd, left[i])[..count],
    );
    (0..B).for_each(
        #[inline(always)]
        |j| b[j] = &vectors(simd, right[j])[..count],
    );
    let (mut sums, mut totals) = ([[simd.splat_f64s(0.0); B]; A], [[0.0; B]; A]);
    for at in 0..count {
        for i in 0..A {
            for j in 0..B {
                sums[i][j] = simd.mul_add_e_f64s(a[i][at], b[j][at], sums[i][j]);
            }
        }
    }
    for i in 0..A {
        for j in 0..B {
            totals[i][j] = simd.reduce_sum_f64s(sums[i][j]);
        }
    }
    totals
}

impl<'a> Network<'a> {
    pub fn new(shape: &'a Shape, parameters: &'a [f64]) -> Self {
        let chebyshev = chebyshev_in_powers(shape.degree);
        let in_powers = |k: usize| {
            let series = &parameters[shape.term(k).coefficients];
            (0..=shape.degree)
                .map(|power| series.iter().zip(&chebyshev).map(|(value, row)| value * row[power]).sum())
                .collect()
        };
        Self {
            shape,
            parameters,
            level_places: shape.level_places(),
            powers: (0..shape.terms).map(in_powers).collect(),
            chebyshev,
        }
    }

    /// Fills the sums, and each term's squashed latent and slope.
    pub fn forward(&self, rows: &MemberRows, out: &mut Activations) {
        let (shape, parameters, len) = (self.shape, self.parameters, rows.inputs.len());
        let Activations { sums, squashed, slopes, shifts, starts, .. } = out;
        sums.resize(len, 0.0);
        project_all(
            &shape.linear_inputs,
            &parameters[shape.linear()],
            parameters[shape.intercept()],
            &rows.inputs,
            sums,
        );
        for (places, slots) in self.level_places.iter().zip(&rows.slots) {
            let effects = &parameters[places.effects.clone()];
            sums.iter_mut().zip(slots).for_each(|(sum, &slot)| *sum += effects[slot as usize]);
        }
        let (terms, has_shifts) = (shape.terms, shape.terms > 0 && !shape.levels.is_empty());
        squashed.reshape(len, terms);
        slopes.reshape(len, terms);
        vectorised!(|simd| {
            if has_shifts {
                starts.clear();
                starts.resize(len * rows.slots.len(), 0);
                for (c, (places, slots)) in self.level_places.iter().zip(&rows.slots).enumerate() {
                    let (first, embedded) = (places.shifts.start as u32, shape.levels[c][1] as u32);
                    for (own, &slot) in starts.chunks_exact_mut(rows.slots.len()).zip(slots) {
                        // Slot 0 has shifts of 0, and stands in for every level without its own.
                        own[c] = first + slot * u32::from(slot < embedded) * terms as u32;
                    }
                }
                gather_shifts(&vec![parameters; rows.slots.len()], starts, len, terms, shifts);
            }
            for first in (0..terms).step_by(2) {
                // An odd last term is paired with itself.
                let pair = [first, (first + 1).min(terms - 1)]
                    .map(|k| shape.term(k))
                    .map(|places| (&parameters[places.weights], parameters[places.bias]));
                in_groups!(vectors(simd, sums).len(), N, |at| {
                    let latents = project::<_, N, 2>(simd, &shape.term_inputs, pair, &rows.inputs, at);
                    for k in first..terms.min(first + 2) {
                        let mut latent = latents[k - first];
                        if has_shifts {
                            add_column(simd, &mut latent, shifts.column(k), at);
                        }
                        let mut term = evaluate_term(simd, &self.powers[k], latent);
                        add_column(simd, &mut term.value, sums, at);
                        vectors_mut(simd, sums)[at..at + N].copy_from_slice(&term.value);
                        vectors_mut(simd, squashed.column_mut(k))[at..at + N].copy_from_slice(&term.squashed);
                        vectors_mut(simd, slopes.column_mut(k))[at..at + N].copy_from_slice(&term.slope);
                    }
                });
            }
        });
    }

    /// Adds the loss of `rows` and its gradient. A squared error beyond `limit` grows only linearly.
    pub fn add_loss(
        &self,
        rows: &MemberRows,
        loss: Loss,
        limit: f64,
        work: &mut Activations,
        total: &mut LossSums,
    ) {
        self.forward(rows, work);
        work.pulls.clear();
        let values = work.sums.iter().zip(&rows.targets).zip(&rows.weights);
        match loss {
            Loss::SquaredError => {
                let mut deviance = 0.0;
                work.pulls.extend(values.map(|((sum, target), weight)| {
                    let (residual, pull) = (target - sum, (target - sum).clamp(-limit, limit));
                    deviance += weight * pull * (2.0 * residual - pull);
                    weight * pull
                }));
                (total.deviance, total.pearson) = (total.deviance + deviance, total.pearson + deviance);
            }
            _ => work.pulls.extend(values.map(|((&sum, &target), weight)| {
                let LossAt { deviance, pull, curvature } = loss.at(sum, target);
                total.deviance += weight * deviance;
                total.pearson += weight * pull * pull / curvature;
                weight * pull
            })),
        }
        vectorised!(|simd| self.backward(simd, rows, work, &mut total.pull));
    }

    #[inline(always)]
    fn backward<S: Simd>(&self, simd: S, rows: &MemberRows, work: &mut Activations, total: &mut [f64]) {
        let (shape, pulls, zero) = (self.shape, &work.pulls[..], simd.splat_f64s(0.0));
        total[shape.intercept()] += sum(pulls);
        in_groups!(shape.linear_inputs.len(), N, |at| {
            let columns: [_; N] = std::array::from_fn(|i| rows.inputs.column(shape.linear_inputs[at + i]));
            add_into(&mut total[shape.linear().start + at..], &dot_tile(simd, [pulls], columns)[0]);
        });
        let mut moments = vec![zero; shape.degree];
        let (mut plain, pull_sum) = (vec![0.0; shape.degree + 1], sum(pulls));
        for k in 0..shape.terms {
            // Each slope becomes the pull on its latent.
            let (slopes, squashed) =
                (vectors_mut(simd, work.slopes.column_mut(k)), vectors(simd, work.squashed.column(k)));
            let mut bias = zero;
            in_groups!(slopes.len(), N, |at| {
                let (mut products, squashed): ([_; N], [_; N]) =
                    (group(vectors(simd, pulls), at), group(squashed, at));
                for i in 0..N {
                    slopes[at + i] = simd.mul_f64s(slopes[at + i], products[i]);
                    bias = simd.add_f64s(bias, slopes[at + i]);
                }
                for moment in &mut moments {
                    for i in 0..N {
                        products[i] = simd.mul_f64s(products[i], squashed[i]);
                        *moment = simd.add_f64s(*moment, products[i]);
                    }
                }
            });
            plain[0] = pull_sum;
            for (plain, moment) in plain[1..].iter_mut().zip(&mut moments) {
                *plain = simd.reduce_sum_f64s(std::mem::replace(moment, zero));
            }
            let places = shape.term(k);
            total[places.bias] += simd.reduce_sum_f64s(bias);
            total[places.coefficients]
                .iter_mut()
                .zip(&self.chebyshev)
                .for_each(|(total, row)| *total += dot(row, &plain));
        }
        in_groups!(shape.terms, A, |first| {
            let latents: [_; A] = std::array::from_fn(|i| work.slopes.column(first + i));
            in_tiles!(S, 0..shape.term_inputs.len(), B, |at| {
                let tile = dot_tile::<S, A, B>(
                    simd,
                    latents,
                    std::array::from_fn(|j| rows.inputs.column(shape.term_inputs[at + j])),
                );
                (0..A)
                    .for_each(|i| add_into(&mut total[shape.term(first + i).weights.start + at..], &tile[i]));
            });
        });
        if shape.terms > 0 && !shape.levels.is_empty() {
            scatter_pulls(total, &work.starts, &mut work.slopes);
        }
        for (places, slots) in self.level_places.iter().zip(&rows.slots) {
            let effects = &mut total[places.effects.clone()];
            slots.iter().zip(pulls).for_each(|(&slot, pull)| effects[slot as usize] += pull);
            // The parameters of slot 0 stay 0.
            effects[0] = 0.0;
            total[places.shifts.start..][..shape.terms].fill(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_propagation_matches_finite_differences() {
        let shape = Shape {
            terms: 5,
            degree: 6,
            term_inputs: vec![2, 0, 3],
            linear_inputs: vec![1, 2],
            levels: vec![[4, 3], [3, 3]],
        };
        let mut rows = MemberRows {
            slots: vec![(0..40).map(|i| 1 + i % 3).collect(), (0..40).map(|i| 1 + i / 20).collect()],
            ..Default::default()
        };
        rows.inputs.reshape(40, 4);
        for j in 0..4 {
            rows.inputs
                .column_mut(j)
                .iter_mut()
                .enumerate()
                .for_each(|(i, value)| *value = ((i * (j + 2)) as f64).cos());
        }
        (rows.targets, rows.weights) = (0..40).map(|i| (1.5 + f64::from(i).sin(), f64::from(i % 3))).unzip();
        let parameters: Vec<_> = (0..shape.size()).map(|i| 0.2 * (1.7 * i as f64).sin()).collect();
        for loss in [Loss::SquaredError, Loss::Poisson, Loss::Gamma] {
            let moved = |place: usize, step: f64| {
                let (mut changed, mut total) = (parameters.clone(), LossSums::zeros(shape.size()));
                changed[place] += step;
                Network::new(&shape, &changed).add_loss(
                    &rows,
                    loss,
                    1.0,
                    &mut Activations::default(),
                    &mut total,
                );
                total
            };
            for (place, pull) in moved(0, 0.0).pull.into_iter().enumerate() {
                // The shifts of slot 0 are no parameters: they must stay where they are.
                if shape
                    .level_places()
                    .iter()
                    .any(|own| (own.shifts.start..own.shifts.start + shape.terms).contains(&place))
                {
                    assert_eq!(pull, 0.0);
                    continue;
                }
                let slope = (moved(place, 1e-6).deviance - moved(place, -1e-6).deviance) / 2e-6;
                assert!(
                    (slope + 2.0 * pull).abs() < 1e-5 * (1.0 + pull.abs()),
                    "{loss:?}, parameter {place}"
                );
            }
        }
    }
}
