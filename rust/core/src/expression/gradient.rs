//! The derivatives of an expression of sums, products, polynomials and clamps, a block of rows at a time.

use itertools::izip;

use super::graph::{Expression, Operation, Value};
use crate::engine::predict::{Notes, Output, map_rows};
use crate::engine::rows::{Block, Table};
use crate::engine::simd::vectorised;
use crate::errors::Result;

/// The columns of a block that lie before the one being worked on.
struct Earlier<'a> {
    storage: &'a mut [f64],
    stride: usize,
}

impl Earlier<'_> {
    #[inline(always)]
    fn of(&mut self, value: Value) -> &mut [f64] {
        &mut self.storage[value.0 * self.stride..][..self.stride]
    }
}

fn split(block: &mut Block, column: usize) -> (Earlier<'_>, &mut [f64]) {
    let (len, (storage, stride)) = (block.len(), block.storage());
    let (storage, own) = storage.split_at_mut(column * stride);
    (Earlier { storage, stride }, &mut own[..len])
}

#[inline(always)]
fn multiply(products: &mut [f64], values: &[f64], power: usize) {
    for _ in 0..power {
        products.iter_mut().zip(values).for_each(|(product, value)| *product *= value);
    }
}

/// `Σ coefficients[k] * valueᵏ`, for coefficients that come from the highest.
#[inline(always)]
fn polynomial(out: &mut [f64], values: &[f64], coefficients: impl Iterator<Item = f64>) {
    out.fill(0.0);
    for coefficient in coefficients {
        out.iter_mut().zip(values).for_each(|(sum, value)| *sum = *sum * value + coefficient);
    }
}

/// Fills column `own` of `values`.
fn forward(operation: &Operation, own: usize, values: &mut Block) {
    let (mut values, out) = split(values, own);
    vectorised!(|_simd| match operation {
        Operation::Affine { constant, summands } => {
            out.fill(*constant);
            for term in summands {
                izip!(&mut *out, values.of(term.value))
                    .for_each(|(sum, x)| *sum += term.slope * (*x - term.centre));
            }
        }
        Operation::Polynomial { value, coefficients } => {
            polynomial(out, values.of(*value), coefficients.iter().rev().copied())
        }
        Operation::Clamp { value, limits: [low, high], trend } => {
            match trend {
                Some(trend) => out.copy_from_slice(&values.of(*trend)[..out.len()]),
                None => out.fill(*low),
            }
            izip!(out, values.of(*value))
                .for_each(|(out, x)| *out = x.max(low.min(*out)).min(high.max(*out)));
        }
        Operation::Product(factors) => {
            out.fill(1.0);
            for &(value, power) in factors {
                multiply(out, values.of(value), power);
            }
        }
        _ => unreachable!("the models with other steps have gradients of their own"),
    })
}

/// Hands the derivative in value `own` back to its operands.
fn backward(operation: &Operation, own: usize, values: &Block, pulls: &mut Block, slopes: &mut [f64]) {
    let (mut pulls, pull) = split(pulls, own);
    vectorised!(|_simd| match operation {
        Operation::Affine { summands, .. } => {
            for term in summands {
                izip!(pulls.of(term.value), &*pull).for_each(|(sum, pull)| *sum += term.slope * pull);
            }
        }
        Operation::Polynomial { value, coefficients } => {
            let derivative = (1..coefficients.len()).rev().map(|k| k as f64 * coefficients[k]);
            polynomial(slopes, values.column(value.0), derivative);
            izip!(pulls.of(*value), &*pull, &*slopes).for_each(|(sum, pull, slope)| *sum += pull * slope);
        }
        Operation::Clamp { value, trend, .. } => {
            // The result is one of the operands or a fixed limit.
            for operand in [*value].into_iter().chain(*trend) {
                for (sum, pull, given, result) in
                    izip!(pulls.of(operand), &mut *pull, values.column(operand.0), values.column(own))
                {
                    (*sum, *pull) = if given == result { (*sum + *pull, 0.0) } else { (*sum, *pull) };
                }
            }
        }
        Operation::Product(factors) => {
            for (k, &(value, power)) in factors.iter().enumerate().filter(|(_, (_, power))| *power > 0) {
                slopes.copy_from_slice(pull);
                for (other, &(value, power)) in factors.iter().enumerate() {
                    multiply(slopes, values.column(value.0), power - usize::from(other == k));
                }
                izip!(pulls.of(value), &*slopes).for_each(|(sum, slope)| *sum += power as f64 * slope);
            }
        }
        _ => unreachable!("the forward pass has met it"),
    })
}

impl Expression {
    /// Writes each row's derivative in each input, with those of the outputs side by side.
    pub(crate) fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        let (steps, width, outputs) = (self.needed_steps(), self.width(), self.outputs().len());
        let cost = (1 + outputs) * steps.iter().map(|(_, step)| 4 + 4 * step.operands().len()).sum::<usize>();
        map_rows(x, width, cost, width * outputs, out, |piece, memory: &mut (Block, Vec<f64>), out, _| {
            let (values, (pulls, slopes), count) = (piece.block_mut(), memory, width + self.steps().len());
            values.reshape(values.len(), count);
            pulls.reshape(values.len(), count);
            slopes.resize(values.len(), 0.0);
            steps.iter().for_each(|(own, step)| forward(step, own.0, values));
            for (target, output) in self.outputs().iter().enumerate() {
                pulls.storage().0.fill(0.0);
                pulls.column_mut(output.0).fill(1.0);
                steps.iter().rev().for_each(|(own, step)| backward(step, own.0, values, pulls, slopes));
                for j in 0..width {
                    let rows = out.chunks_exact_mut(width * outputs).zip(pulls.column(j));
                    rows.for_each(|(row, slope)| row[j * outputs + target] = *slope);
                }
            }
            out.iter().fold(true, |are_finite, slope| are_finite & slope.is_finite())
        })
    }
}
