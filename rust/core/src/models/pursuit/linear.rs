//! The linear stage that every pursuit fit starts from, on all rows and without each fold.

use super::blending::{caution_on_few_rows, supported_share};
use super::levels::LevelSlots;
use super::member::{LINEAR_STRENGTH, Member, held_out_mean, held_out_sums};
use super::term::project_all;
use super::training::Training;
use super::tuning::TUNING;
use crate::engine::runtime;
use crate::errors::Result;

/// Updates of a fold that is steered by the factor of all rows, which suits it less well than its own.
const SHARED_UPDATES: usize = 25;

/// A penalty that leaves no weight.
const PROHIBITIVE_PENALTY: f64 = 1e9;

pub struct LinearFits {
    pub on_all_rows: Member,
    /// One for each fold, or none where the rows are too few to hold any out.
    pub by_fold: Vec<Member>,
    /// Each entry's held-out sum.
    pub held_out: Vec<f64>,
}

/// On few rows the evidence can misjudge the penalty badly. So each fit moves to a plain one, but for the
/// share of the way back that the held-out errors support. That plain fit is least squares or, under a log
/// link, where an unpenalised fit runs off towards means of 0, a fit with no linear weights.
fn lean_to_plain(
    members: &mut [Member],
    training: &mut Training,
    held_out: &[f64],
    cost: usize,
) -> Result<()> {
    let (penalty, caution) = match training.loss.is_log() {
        true => (PROHIBITIVE_PENALTY, TUNING.caution),
        false => (LINEAR_STRENGTH[0], caution_on_few_rows(training).max(TUNING.linear_caution)),
    };
    let refit = |training: &Training| {
        runtime::map_mut(members, cost, |member| member.with_linear_penalty(training, penalty))
    };
    let plain = training.with_given_targets(refit).into_iter().collect::<Result<Vec<_>>>()?;
    let share = supported_share(training, &held_out_sums(&plain, training), held_out, caution);
    for (member, plain) in members.iter_mut().zip(plain) {
        member
            .parameters
            .iter_mut()
            .zip(plain.parameters)
            .for_each(|(own, plain)| *own = plain + share * (*own - plain));
    }
    Ok(())
}

impl LinearFits {
    /// Fits the plain `inputs` and the levels' effects, and revises the working targets by their errors.
    pub fn new(training: &mut Training, inputs: Vec<usize>, levels: &[LevelSlots]) -> Result<Self> {
        let (observations, rows) = (training.observations(), training.entries.len());
        let is_shared = (inputs.len().pow(2) * (rows + inputs.len())) as f64 > TUNING.shared_linear_cost;
        // A shared prior must not single out columns, or the held-out rows would have chosen them.
        let start = |fold| Member::linear(inputs.clone(), levels, fold, observations, !is_shared);
        let folds = (0..training.folds).filter(|_| training.folds > 1).map(Some);
        let (mut members, mut held_out): (Vec<_>, _) =
            ([None].into_iter().chain(folds).map(start).collect(), Vec::new());
        let cost = rows * members[0].shape.row_cost() * TUNING.updates + 100_000;
        for step in 0..TUNING.linear_steps {
            if is_shared {
                let (whole, folds) = members.split_first_mut().expect("the fit to all rows");
                let factor = whole.step(training)?;
                if step + 2 < TUNING.linear_steps {
                    continue;
                }
                runtime::map_mut(folds, cost, |member| {
                    member.prior.clone_from(&whole.prior);
                    member.descend(training, &factor, SHARED_UPDATES, TUNING.negligible_gain);
                });
            } else {
                runtime::map_mut(&mut members, cost, |member| member.step(training).map(drop))
                    .into_iter()
                    .collect::<Result<()>>()?;
            }
            held_out = held_out_sums(&members, training);
            if observations >= TUNING.least_observations {
                training.revise(&held_out);
            }
        }
        // The last revision of the prior and the targets has yet to reach the parameters.
        members[0].step(training)?;
        let has_few_rows = observations < TUNING.rows_to_skip_least_squares * inputs.len() as f64;
        if has_few_rows && !is_shared {
            lean_to_plain(&mut members, training, &held_out, cost)?;
            held_out = held_out_sums(&members, training);
        }
        Ok(Self { by_fold: members.split_off(1), on_all_rows: members.remove(0), held_out })
    }

    /// The weight of each of `count` plain inputs in the fit to all rows.
    pub fn weights(&self, count: usize) -> Vec<f64> {
        let (Member { shape, parameters, .. }, mut weights) = (&self.on_all_rows, vec![0.0; count]);
        shape
            .linear_inputs
            .iter()
            .zip(&parameters[shape.linear()])
            .for_each(|(&input, &weight)| weights[input] = weight);
        weights
    }

    /// Each entry's held-out linear index: its sum without the intercept and the levels.
    pub fn held_out_index(&self, training: &Training) -> Vec<f64> {
        held_out_mean(&self.by_fold, training, |Member { shape, parameters, .. }, rows, work| {
            work.sums.resize(rows.inputs.len(), 0.0);
            project_all(&shape.linear_inputs, &parameters[shape.linear()], 0.0, &rows.inputs, &mut work.sums);
        })
    }
}
