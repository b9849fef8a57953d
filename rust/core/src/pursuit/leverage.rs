//! Residuals as they would be had each row been left out, to first order.

use pulp::Simd;

use super::descent::{Ground, HIDDEN_FREEDOM, Member};
use super::passes::Linearised;
use super::sample::Sample;
use crate::error::Result;
use crate::rows::{Block, Cells, Chunk, Folds};
use crate::simd::{group, in_groups, vectorised, vectors, vectors_mut};

/// A row that its own term fits would otherwise have a residual of 0 / 0.
const MAX_LEVERAGE: f64 = 0.9;

/// Each row's `‖j R⁻¹‖²`, for the row-major upper triangle `R⁻¹`.
fn squared_lengths(jacobian: &Block, inverse: &[f64], size: usize, out: &mut [f64]) {
    vectorised!(|simd| {
        let out = vectors_mut(simd, out);
        in_groups!(out.len(), N, |at| {
            let mut total = [simd.splat_f64s(0.0); N];
            in_groups!(size, M, |first| {
                let mut sums = [[simd.splat_f64s(0.0); N]; M];
                for k in 0..first + M {
                    let (values, entries): ([_; N], [_; M]) =
                        (group(vectors(simd, jacobian.column(k)), at), group(inverse, k * size + first));
                    for m in 0..M {
                        for i in 0..N {
                            sums[m][i] =
                                simd.mul_add_e_f64s(values[i], simd.splat_f64s(entries[m]), sums[m][i]);
                        }
                    }
                }
                for sums in sums {
                    for i in 0..N {
                        total[i] = simd.mul_add_e_f64s(sums[i], sums[i], total[i]);
                    }
                }
            });
            out[at..at + N].copy_from_slice(&total);
        });
    });
}

/// A member's residual on each of `rows`, over one less its leverage, in units of the target's spread.
pub fn left_out_residuals<D>(member: &Member, ground: &Ground<D>, rows: &Sample) -> Result<Vec<f64>> {
    let (size, mut block) = (member.parameters.len(), Linearised::default());
    let inverse = member.posterior(&member.curvature_on(ground)?).unwrap_or_else(|| vec![0.0; size * size]);
    let (table, per_weight) = (rows.rows(), ground.observations / ground.weight);
    let (mut residuals, mut lengths) = (Vec::with_capacity(rows.count()), Vec::new());
    Chunk::new(&table, &Folds::WHOLE, 0..rows.count()).sweep(&[Cells::All], |_, batch| {
        block.load(ground.design, batch);
        block.at(ground.design, &member.parameters);
        lengths.resize(block.columns.len(), 0.0);
        squared_lengths(&block.columns, &inverse, size, &mut lengths);
        let rows = block.columns.column(size).iter().zip(&lengths).zip(batch.weights()).take(batch.count);
        residuals.extend(rows.map(|((residual, length), weight)| {
            // Leaving out a row whose weight is a count leaves out one of its repeats.
            let left_out = if per_weight == 1.0 { 1.0 / weight } else { per_weight };
            residual / weight.sqrt() / (1.0 - (HIDDEN_FREEDOM * length * left_out).min(MAX_LEVERAGE))
        }));
    })?;
    Ok(residuals)
}
