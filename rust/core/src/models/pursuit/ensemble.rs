//! The members with terms: their shapes, and their steps side by side.

use super::input_map::InputMap;
use super::linear::LinearFits;
use super::member::{Member, held_out_sums};
use super::network::Shape;
use super::screening::Relevance;
use super::settings::PursuitSettings;
use super::training::Training;
use super::tuning::TUNING;
use crate::engine::rows::scramble;
use crate::engine::runtime;
use crate::errors::{MemoryRequest, Result};

pub struct Ensemble {
    /// Those that are averaged, and then any that only give held-out errors.
    pub members: Vec<Member>,
    /// The number that are averaged.
    pub averaged: usize,
    /// Each entry's held-out sum.
    pub held_out: Vec<f64>,
    pub steps: usize,
}

/// The number of folds for this many members.
pub fn fold_count(members: usize) -> usize {
    if members >= TUNING.least_folds { members.min(TUNING.folds) } else { TUNING.extra_folds }
}

fn default_terms(inputs: usize, degree: usize, observations: f64) -> usize {
    let per_term = (inputs + 1 + degree) as f64;
    let affordable = (TUNING.usual_parameters / per_term)
        .clamp(TUNING.usual_terms, TUNING.most_terms)
        .min(TUNING.most_parameters / per_term);
    affordable.min(observations / TUNING.observations_per_parameter / per_term).max(TUNING.least_terms)
        as usize
}

fn step_all(members: &mut [Member], training: &Training) -> Result<()> {
    runtime::map_mut(members, usize::MAX, |member| member.step(training).map(drop)).into_iter().collect()
}

/// A bend breaks linear relations between columns, and on collinear tables those can hold all the signal.
/// So a short trial decides, in which one member of each kind holds out the same fold.
fn plain_is_clearly_better(mut pair: [Member; 2], training: &Training, steps: usize) -> Result<bool> {
    (0..steps).try_for_each(|_| step_all(&mut pair, training))?;
    Ok(pair[1].noise < TUNING.clearly_better * pair[0].noise)
}

impl Ensemble {
    /// Starts each member from the linear fit of its fold. A wide table gets an index in `inputs`.
    pub fn start(
        training: &mut Training,
        inputs: &mut InputMap,
        linear: &LinearFits,
        settings: &PursuitSettings,
    ) -> Result<Self> {
        let (twins, observations) = (inputs.bent_twins(), training.observations());
        let readable = ((observations / TUNING.observations_per_input) as usize)
            .clamp(TUNING.least_term_inputs, TUNING.term_inputs);
        let relevance = (twins.len() > readable).then(|| Relevance::new(training, &twins, &linear.held_out));
        if relevance.is_some() {
            inputs.index = linear.weights(twins.len());
            training.set_index(&linear.held_out_index(training));
        }
        training.coarsen();
        let (read, index) = (twins.len().min(readable), relevance.as_ref().map(|_| inputs.warps.len()));
        let support = training.readings().min(TUNING.site_allowance * observations);
        let terms = settings.terms.unwrap_or_else(|| default_terms(read, settings.degree, support));
        let start = |number: usize, fold: Option<usize>, is_bent: bool| {
            let plain = relevance
                .as_ref()
                .map_or_else(|| (0..read).collect(), |relevance| relevance.strongest(read, fold));
            let mut parent = linear.without(fold).clone();
            let term_inputs =
                plain.iter().map(|&j| if is_bent { twins[j] } else { j }).chain(index).collect();
            let linear_inputs: Vec<_> = plain.into_iter().chain(index).collect();
            if index.is_some() {
                parent = parent.through_index(linear_inputs.clone(), training)?;
            }
            let shape = Shape {
                terms,
                degree: settings.degree,
                term_inputs,
                linear_inputs,
                levels: parent.shape.levels.clone(),
            };
            // Among many inputs, a random direction hardly sees the few that matter most.
            let axes = if index.is_some() { terms / 2 } else { 0 };
            Ok(parent.with_terms(shape, axes, scramble(settings.seed).wrapping_add(number as u64)))
        };

        let (dense, levels) =
            ((terms * (read + 2 + settings.degree)) as f64, &linear.on_all_rows.shape.levels);
        let embedded = levels.iter().map(|[_, embedded]| embedded).sum::<usize>() as f64;
        let each_step = 4.0 * (dense * dense + embedded * (terms as f64).powi(2));
        let kept = 8.0 * settings.members as f64 * (dense + embedded * terms as f64);
        let at_once = runtime::threads_for(usize::MAX).min(settings.members.max(TUNING.extra_folds));
        runtime::require_memory(at_once as f64 * each_step + kept, || {
            MemoryRequest::Parameters(dense as usize)
        })?;

        let has_bends = inputs.warps.len() > twins.len();
        let trial = || {
            plain_is_clearly_better(
                [start(0, Some(0), true)?, start(0, Some(0), false)?],
                training,
                TUNING.trial_steps.min(settings.max_steps),
            )
        };
        let is_bent = has_bends && !trial()?;
        let folds: Vec<_> = match settings.members >= TUNING.least_folds {
            true => (0..settings.members).map(|number| Some(number % training.folds)).collect(),
            false => {
                std::iter::repeat_n(None, settings.members).chain((0..training.folds).map(Some)).collect()
            }
        };
        let cost = training.entries.len() * read * read;
        let members = runtime::map(folds.len(), cost, |number| start(number, folds[number], is_bent));
        let members = members.into_iter().collect::<Result<_>>()?;
        Ok(Self { members, averaged: settings.members, held_out: linear.held_out.clone(), steps: 0 })
    }

    /// Steps all members until their held-out error stops falling, and keeps the last step that was about
    /// as good as the best.
    pub fn descend(&mut self, training: &mut Training, most_steps: usize, tolerance: f64) -> Result<()> {
        let (mut members, limit) = (self.members.clone(), training.limit);
        let (mut best, mut stalls) = (f64::INFINITY, 0);
        let patience =
            |error: f64| if error < TUNING.close_fit { TUNING.close_patience } else { TUNING.patience };
        while self.steps < most_steps && stalls < patience(best) {
            step_all(&mut members, training)?;
            let held_out = held_out_sums(&members, training);
            let error = training.error(&held_out, limit);
            stalls = if error > (1.0 - tolerance) * best && tolerance > 0.0 { stalls + 1 } else { 0 };
            best = best.min(error);
            training.revise(&held_out);
            if error <= (1.0 + TUNING.slack) * best {
                (self.members, self.held_out) = (members.clone(), held_out);
            }
            self.steps += 1;
            runtime::advance(1.0);
        }
        Ok(())
    }

    /// Moves each member that is stuck far behind the best one to where that one is, and says whether any
    /// was. An average of many members hides such a one, but an average of few does not.
    pub fn rescue_stuck(&mut self, training: &Training) -> bool {
        let best = self.members.iter().min_by(|a, b| a.noise.total_cmp(&b.noise)).expect("a member").clone();
        // On few rows the others would keep too much of what the best one learnt from their held-out rows.
        let has_rows = training.observations() >= TUNING.rows_to_rescue * best.shape.size() as f64;
        let may_move = has_rows && self.averaged < TUNING.least_folds;
        let is_stuck = |member: &&mut Member| may_move && TUNING.stuck * member.noise > best.noise;
        let mut has_moved = false;
        for member in self.members.iter_mut().filter(is_stuck) {
            let fold = member.fold;
            (*member, has_moved) = (best.clone(), true);
            member.fold = fold;
        }
        has_moved
    }
}
