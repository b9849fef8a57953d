//! The linear stage that every pursuit fit starts from, on all rows and without each fold.

use crate::engine::runtime;
use crate::errors::{MemoryRequest, Result};
use crate::inputs::Sample;
use itertools::Itertools;

use super::blending::{caution_on_few_rows, supported_share};
use super::input_map::InputMap;
use super::levels::LevelSlots;
use super::member::{LINEAR_STRENGTH, Member, held_out_mean, held_out_sums};
use super::row_space::RowSpace;
use super::term::project_all;
use super::training::Training;
use super::tuning::TUNING;
use super::warp::Warp;

/// Updates of a fold that is steered by the factor of all rows, which suits it less well than its own.
const SHARED_UPDATES: usize = 25;

/// With fewer rows for each input, some directions rest on a fold's own rows, and it needs its own factor.
const ROWS_TO_SHARE_FACTOR: f64 = 1.7;

/// A linear fit whose squared errors are below this share of the variance leaves nothing to add.
const EXACT: f64 = 1e-18;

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
    shares: &[f64],
    cost: usize,
) -> Result<()> {
    let (penalty, caution) = match training.loss.is_log() {
        true => (PROHIBITIVE_PENALTY, TUNING.caution),
        false => (LINEAR_STRENGTH[0], caution_on_few_rows(training).max(TUNING.linear_caution)),
    };
    let refit = |training: &Training| {
        runtime::map_mut(members, cost, |member| member.with_linear_penalty(training, penalty, shares))
    };
    let plain =
        training.with_given_targets(|entry| entry.weight, refit).into_iter().collect::<Result<Vec<_>>>()?;
    let share = match training.observations() < TUNING.least_observations && !training.loss.is_log() {
        true => 0.0,
        false => supported_share(training, &held_out_sums(&plain, training), held_out, caution),
    };
    for (member, plain) in members.iter_mut().zip(plain) {
        member
            .parameters
            .iter_mut()
            .zip(plain.parameters)
            .for_each(|(own, plain)| *own = plain + share * (*own - plain));
    }
    Ok(())
}

/// Each input's share of the plain fit's penalty. Where the rows are too few to determine the weights, the
/// penalty chooses among the exact fits. If the columns seem to share a unit, it then takes the smallest
/// weights in that unit, since their spreads differ mostly by chance.
fn plain_shares(warps: &[Warp], training: &Training) -> Vec<f64> {
    let mut slopes: Vec<_> = warps.iter().map(|warp| warp.slope).collect();
    let median = *slopes.select_nth_unstable_by(warps.len() / 2, f64::total_cmp).1;
    let ratios = warps.iter().map(|warp| warp.slope / median);
    let share_a_unit = ratios.clone().all(|ratio| ratio.max(1.0 / ratio) <= TUNING.shared_unit);
    let is_wide = training.entries.iter().map(|entry| entry.site).unique().count() <= warps.len();
    ratios.map(|ratio| if is_wide && share_a_unit { ratio * ratio } else { 1.0 }).collect()
}

impl LinearFits {
    /// Fits the plain `inputs` and the levels' effects, and revises the working targets by their errors.
    pub fn new(
        training: &mut Training,
        inputs: &InputMap,
        sample: &Sample,
        levels: &[LevelSlots],
    ) -> Result<Self> {
        let (plain, observations, rows) =
            (inputs.plain_count(), training.observations(), training.entries.len());
        let is_shared = (plain as f64).powi(2) * (rows + plain) as f64 > TUNING.shared_linear_cost;
        let size = if is_shared { plain.min(sample.rows.len()) } else { plain };
        runtime::require_memory(6.0 * (size * size) as f64, || MemoryRequest::Summaries {
            width: plain,
            folds: 1,
        })?;
        let shares = |training: &Training| plain_shares(&inputs.warps[..plain], training);
        let row_space =
            (size < plain).then(|| RowSpace::enter(training, &shares(training), size)).transpose()?;
        // A shared prior must not single out columns, or the held-out rows would have chosen them.
        let start = |fold| Member::linear((0..size).collect(), levels, fold, observations, !is_shared);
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
                    let own = (observations < ROWS_TO_SHARE_FACTOR * size as f64)
                        .then(|| member.factorise(&member.curvature(training, 1), &member.prior.penalties()));
                    let factor = own.as_ref().map_or(Ok(&factor), Result::as_ref).map_err(Clone::clone)?;
                    member.descend(training, factor, SHARED_UPDATES, TUNING.negligible_gain);
                    Ok(())
                })
                .into_iter()
                .collect::<Result<()>>()?;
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
        let has_few_rows = observations < TUNING.rows_to_skip_least_squares * plain as f64;
        if has_few_rows && !is_shared {
            lean_to_plain(&mut members, training, &held_out, &shares(training), cost)?;
            held_out = held_out_sums(&members, training);
        }
        if let Some(row_space) = row_space {
            row_space.leave(training, &mut members);
        }
        Ok(Self { by_fold: members.split_off(1), on_all_rows: members.remove(0), held_out })
    }

    pub fn without(&self, fold: Option<usize>) -> &Member {
        fold.map_or(&self.on_all_rows, |fold| &self.by_fold[fold])
    }

    /// Whether there is anything left to explain, and enough rows to judge a bolder fit by.
    pub fn leaves_room(&self, training: &Training) -> bool {
        self.on_all_rows.shape.size() > 1
            && training.folds > 1
            && training.observations() >= TUNING.least_observations
            && training.error(&self.held_out, f64::INFINITY) > EXACT
    }

    /// The prior variance of each plain input's weight, as the evidence has set it without `fold`.
    pub fn weight_variances(&self, fold: Option<usize>) -> Vec<f64> {
        let Member { shape, prior, noise, .. } = self.without(fold);
        prior.penalties()[shape.linear()].iter().map(|penalty| noise / penalty).collect()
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
