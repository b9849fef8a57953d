//! Residuals as they would be had each row been left out: to first order, or by fitting again.

use pulp::Simd;

use super::descent::{Ground, HIDDEN_FREEDOM, Member};
use super::model::Pursuit;
use super::passes::Linearised;
use super::sample::{COPIES_THAT_COUNT, Sample};
use super::settings::PursuitSettings;
use crate::engine::predict::Predict;
use crate::engine::rows::{Block, Chunk, Folds, RowSets};
use crate::engine::runtime;
use crate::engine::simd::{group, in_groups, vectorised, vectors, vectors_mut};
use crate::errors::Result;
use crate::validation::{Residuals, Split, weights_within};

/// A row that its own term fits would otherwise have a residual of 0 / 0.
const MAX_LEVERAGE: f64 = 0.9;
const FOLDS: usize = 5;
/// Effective parameters per row beyond which leverage cannot correct the residuals.
const MOST_FREEDOM: f64 = 0.35;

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

/// A member's residual on each row of `sample`, over one less its leverage, in units of the target's spread.
fn left_out_residuals<D>(member: &Member, ground: &Ground<D>, sample: &Sample) -> Result<Vec<f64>> {
    let (size, mut block) = (member.parameters.len(), Linearised::default());
    let inverse = member.posterior(&member.curvature_on(ground)?).unwrap_or_else(|| vec![0.0; size * size]);
    let (table, per_weight) = (sample.rows(), ground.observations / ground.weight);
    let (mut residuals, mut lengths) = (Vec::with_capacity(sample.count()), Vec::new());
    Chunk::new(&table, &Folds::WHOLE, 0..sample.count()).sweep(&[RowSets::All], |_, piece| {
        block.load(ground.design, piece);
        block.at(ground.design, &member.parameters);
        lengths.resize(block.columns.len(), 0.0);
        squared_lengths(&block.columns, &inverse, size, &mut lengths);
        let rows = block.columns.column(size).iter().zip(&lengths).zip(piece.weights()).take(piece.count);
        for ((residual, length), weight) in rows {
            let leverage = (length * per_weight / sample.repeats(residuals.len())).min(MAX_LEVERAGE);
            residuals.push(
                residual / weight.sqrt() / (1.0 - leverage) * (1.0 + (HIDDEN_FREEDOM - 1.0) * leverage),
            );
        }
    })?;
    Ok(residuals)
}

/// The members' mean residuals, each corrected for its row's leverage.
pub fn corrected_residuals(
    members: &[Member],
    ground: &Ground<()>,
    rows: &Sample,
    unit: f64,
) -> Result<Residuals> {
    let cost = ground.design.layout.size().pow(2) * ground.sample.count();
    let mut errors = rows.column(0);
    errors.iter_mut().for_each(|[error, _]| *error = 0.0);
    for residuals in runtime::map(members.len(), cost, |i| left_out_residuals(&members[i], ground, rows)) {
        errors
            .iter_mut()
            .zip(residuals?)
            .for_each(|([error, _], residual)| *error += unit * residual / members.len() as f64);
    }
    Ok(Residuals::from_sample(errors))
}

/// Whether a member nearly interpolates the rows, and holding some out would show its real errors. It
/// would not where most rows are replicates, whose noise the residuals already hold.
pub fn needs_refitting(members: &[Member], sample: &Sample) -> bool {
    let rows = sample.count() as f64;
    members.iter().any(|member| member.used > MOST_FREEDOM * rows)
        && sample.count() >= FOLDS
        && sample.observations < 2.0 * rows.max(COPIES_THAT_COUNT)
}

/// Errors from fitting again without each fold of the sample. A fit that nearly interpolates has no
/// residuals left to correct.
pub fn refitted_residuals(sample: &Sample, settings: &PursuitSettings) -> Result<Residuals> {
    let (rows, targets) = (sample.rows(), sample.column(sample.rows().x.width()));
    let settings = PursuitSettings { members: 1, ..*settings };
    // The sample is sorted, so its rows are dealt to the folds in turn.
    let order: Vec<_> = (0..FOLDS).flat_map(|fold| (fold..rows.count()).step_by(FOLDS)).collect();
    let (splits, weights) =
        (Split::k_fold(&order, FOLDS)?, Vec::from_iter(targets.iter().map(|[_, weight]| *weight)));
    let fold_errors = |fold: usize| {
        let weights = weights_within(&splits[fold].train, &weights);
        let training = rows.clone().weighted(&weights[..])?;
        let model = runtime::with_steps_per_pass(0.0, || Pursuit::fit_with(&training, &settings, false))?;
        let predicted = model.predict(&rows.x)?;
        Ok(Vec::from_iter(
            splits[fold].test.iter().map(|&row| [targets[row][0] - predicted[row], targets[row][1]]),
        ))
    };
    let errors = runtime::map(FOLDS, usize::MAX, fold_errors).into_iter().collect::<Result<Vec<_>>>()?;
    Ok(Residuals::from_sample(errors.concat()))
}
