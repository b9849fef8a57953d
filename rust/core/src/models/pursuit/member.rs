//! One member on its way down: its start, and its steps on the sample.

use std::iter::repeat_n;
use std::ops::Range;

use super::curvature::{Curvature, Preconditioner};
use super::levels::LevelSlots;
use super::network::{Activations, LossSums, MemberRows, Network, Shape};
use super::prior::{Group, Prior};
use super::training::{Training, coarse, coarse_factor};
use super::tuning::TUNING;
use crate::engine::descent::{Descent, Point};
use crate::engine::linalg::dot;
use crate::engine::rows::{BLOCK_ROWS, scramble};
use crate::engine::runtime;
use crate::engine::simd::sum;
use crate::errors::{Overflow, Result};

/// The starting penalty of the linear stage, where the rows outnumber the inputs and where they do not.
pub const LINEAR_STRENGTH: [f64; 2] = [1e-6, 1.0];
/// What the damping is multiplied by when the curvature cannot be factorised, or a step gains nothing.
const DAMPING_RISE: f64 = 30.0;
/// A curvature so large that no step moves its parameter.
const IMMOVABLE: f64 = 1e15;
/// The least share of a preconditioned step that a descent starts with.
const LEAST_SCALE: f64 = 0.02;
/// The share of the observations that always counts towards the noise.
const LEAST_FREEDOM: f64 = 0.05;

/// A curvature of fewer multiply-adds is summed in float64, as packing its rows would cost more.
const WORTH_SINGLE_PRECISION: usize = 5_000_000;

/// Seeded, roughly normal numbers that are the same on every platform.
struct Normal(u64);

impl Normal {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(1);
        let bits = scramble(self.0);
        ((0..4).map(|i| f64::from((bits >> (16 * i)) as u16)).sum::<f64>() / 65536.0 - 2.0) * 3f64.sqrt()
    }
}

#[derive(Clone)]
pub struct Member {
    pub shape: Shape,
    pub parameters: Vec<f64>,
    pub prior: Prior,
    /// The fold that it does not train on.
    pub fold: Option<usize>,
    pub damping: f64,
    /// The descent's scale at the end of the last step.
    pub scale: f64,
    /// The variance of one observation, as its training errors estimate it.
    pub noise: f64,
    steps: usize,
}

fn linear_group(strength: f64, tails: Option<f64>) -> Group {
    Group { strength, imagined_size: TUNING.linear_size, tails, largest_revision: f64::INFINITY }
}

/// The penalised objective, from the sums of the loss at `position`.
pub fn penalised(position: Vec<f64>, mut sums: LossSums, penalties: &[f64]) -> Point {
    for ((pull, value), penalty) in sums.pull.iter_mut().zip(&position).zip(penalties) {
        *pull -= penalty * value;
        sums.deviance += penalty * value * value;
    }
    Point { position, value: sums.deviance, pull: sums.pull }
}

impl Member {
    /// A member with no terms. Without `adapts`, its linear weights all share one penalty.
    pub fn linear(
        inputs: Vec<usize>,
        levels: &[LevelSlots],
        fold: Option<usize>,
        observations: f64,
        adapts: bool,
    ) -> Self {
        let levels = levels.iter().map(|level| [level.count, level.embedded]).collect();
        let shape = Shape { terms: 0, degree: 1, term_inputs: Vec::new(), linear_inputs: inputs, levels };
        let (mut prior, is_wide) = (Prior::flat(shape.size()), observations <= shape.dense_size() as f64);
        let whole = |places: Range<usize>| places.map(|place| (place, 1.0));
        prior.add_group(
            linear_group(LINEAR_STRENGTH[usize::from(is_wide)], adapts.then_some(TUNING.linear_tails)),
            whole(shape.linear()),
        );
        for places in shape.level_places() {
            prior.add_group(
                linear_group(TUNING.level_strength, Some(TUNING.level_tails)),
                whole(places.effects),
            );
        }
        Self {
            parameters: vec![0.0; shape.size()],
            shape,
            prior,
            fold,
            damping: 0.0,
            scale: 1.0,
            noise: 1.0,
            steps: TUNING.steps_before_evidence,
        }
    }

    /// A linear member of some of this one's `inputs`, of which the last is the index that carries its whole
    /// fit. It settles how much of the index is left once the strongest columns have weights of their own.
    pub fn through_index(&self, inputs: Vec<usize>, training: &Training) -> Result<Self> {
        let (mut member, places, own) = (self.clone(), self.shape.linear(), inputs.len() - 1);
        member.parameters.splice(places.clone(), repeat_n(0.0, own).chain([1.0]));
        member.prior.members.splice(places, repeat_n((0, 1.0), own + 1));
        member.prior.add_group(
            linear_group(TUNING.level_strength, Some(TUNING.linear_tails)),
            (0..own).map(|place| (place, 1.0)),
        );
        member.shape.linear_inputs = inputs;
        let factor = member.factorise(&member.curvature(training, 1), &member.prior.penalties())?;
        member.descend(training, &factor, TUNING.updates, TUNING.negligible_gain);
        Ok(member)
    }

    /// A member of `shape` that starts from this linear one, with small random terms. The first starts along
    /// the linear fit, and the next `axes` each along one of the first inputs.
    pub fn with_terms(&self, shape: Shape, axes: usize, seed: u64) -> Self {
        let (mut normal, mut parameters, mut prior) =
            (Normal(scramble(seed)), vec![0.0; shape.size()], Prior::flat(shape.size()));
        // The groups of the linear member come first, and keep their numbers.
        prior.groups.clone_from(&self.prior.groups);
        let mut inherit = |ours: Range<usize>, theirs: Range<usize>| {
            parameters[ours.clone()].copy_from_slice(&self.parameters[theirs.clone()]);
            prior.members[ours].copy_from_slice(&self.prior.members[theirs]);
        };
        let (dense, linear) = (shape.dense_size(), shape.linear());
        inherit(dense - 1..dense, self.shape.intercept()..self.shape.dense_size());
        for (ours, theirs) in shape.level_places().into_iter().zip(self.shape.level_places()) {
            inherit(ours.effects, theirs.effects);
        }
        inherit(linear.clone(), self.shape.linear());

        parameters.iter_mut().for_each(|value| *value = coarse(*value));
        prior.groups.iter_mut().for_each(|group| group.strength = coarse_factor(group.strength));
        prior.members.iter_mut().for_each(|(_, share)| *share = coarse_factor(*share));

        let group = |strength, imagined_size| Group {
            strength,
            imagined_size,
            tails: None,
            largest_revision: TUNING.largest_revision,
        };
        let (of_terms, inputs) = (group(TUNING.start_strength, TUNING.term_size), shape.term_inputs.len());
        // Each input's weights are a group, so that the evidence can switch the input off. So are the biases.
        for j in 0..=inputs {
            prior.add_group(
                of_terms,
                (0..shape.terms).map(|k| (shape.term(k).weights.start + j, TUNING.weight_share)),
            );
        }
        let length =
            dot(&parameters[linear.clone()], &parameters[linear.clone()]).sqrt().max(f64::MIN_POSITIVE);
        for k in 0..shape.terms {
            let places = shape.term(k);
            for j in 0..=inputs {
                let along = if j < inputs { parameters[linear.start + j] / length / 2.0 } else { 0.0 };
                parameters[places.weights.start + j] = match k {
                    0 => along,
                    _ if k <= axes => f64::from(u8::from(j + 1 == k)),
                    _ => normal.next() / (inputs as f64 + 1.0).sqrt(),
                };
            }
            parameters[places.coefficients.clone()].fill_with(|| TUNING.start_coefficient * normal.next());
            prior.add_group(
                of_terms,
                places
                    .coefficients
                    .zip(1..)
                    .map(|(place, degree)| (place, f64::from(degree).powf(TUNING.smoothness))),
            );
        }
        for places in shape.level_places() {
            prior.add_group(
                group(TUNING.shift_strength, TUNING.shift_size),
                places.shifts.map(|place| (place, 1.0)),
            );
        }
        Self { shape, parameters, prior, damping: TUNING.damping, scale: 1.0, steps: 0, ..*self }
    }

    /// This linear member, fitted again with these `shares` of `penalty` on its weights.
    pub fn with_linear_penalty(&self, training: &Training, penalty: f64, shares: &[f64]) -> Result<Self> {
        let (mut plain, group) =
            (self.clone(), Group { largest_revision: 1.0, ..linear_group(penalty, None) });
        plain.prior.add_group(group, self.shape.linear().zip(shares.iter().copied()));
        let factor = plain.factorise(&plain.curvature(training, 1), &plain.prior.penalties())?;
        plain.descend(training, &factor, TUNING.updates, 0.0);
        Ok(plain)
    }

    pub fn network(&self) -> Network<'_> {
        Network::new(&self.shape, &self.parameters)
    }

    /// The curvature on its training rows. A member with terms takes another share of them at each step.
    pub fn curvature(&self, training: &Training, rows_factor: usize) -> Curvature {
        let (mut blocks, size) = (training.without(self.fold), self.shape.dense_size());
        let each = if self.noise < TUNING.close_fit {
            TUNING.close_rows_per_parameter
        } else {
            TUNING.rows_per_parameter
        };
        let wanted = rows_factor * TUNING.curvature_rows.max((each * size as f64) as usize);
        let rows: usize = blocks.iter().map(|rows| rows.weights.len()).sum();
        let sampled = if self.shape.terms == 0 {
            blocks.len()
        } else {
            (blocks.len() * wanted).div_ceil(rows).min(blocks.len())
        };
        let turn = self.steps * sampled % blocks.len();
        blocks.rotate_left(turn);
        let in_single = self.noise > TUNING.close_fit && size * size * rows > WORTH_SINGLE_PRECISION;
        let relative_damping = if in_single && rows_factor == 1 { TUNING.relative_damping } else { 0.0 };
        Curvature::new(&self.network(), &blocks, sampled, training.loss, in_single, relative_damping)
    }

    /// The factor of `curvature` with these penalties, and as much damping as that takes.
    pub fn factorise(&mut self, curvature: &Curvature, penalties: &[f64]) -> Result<Preconditioner> {
        while self.damping.is_finite() {
            match curvature
                .factorise(&self.shape, penalties.iter().map(|penalty| penalty + self.damping).collect())
            {
                Some(factor) => return Ok(factor),
                None => self.damping = (self.damping * DAMPING_RISE).max(TUNING.least_damping),
            }
        }
        Err(Overflow::LeastSquares.into())
    }

    /// Makes up to `updates` quasi-Newton updates, while each promises `least_gain` variances of the noise.
    /// Returns the sum of squared residuals where they end.
    pub fn descend(
        &mut self,
        training: &Training,
        factor: &Preconditioner,
        updates: usize,
        least_gain: f64,
    ) -> f64 {
        let (blocks, penalties, mut work) =
            (training.without(self.fold), self.prior.penalties(), Activations::default());
        let mut evaluate = |position: Vec<f64>| {
            let (network, mut sums) = (Network::new(&self.shape, &position), LossSums::zeros(position.len()));
            for rows in &blocks {
                runtime::checkpoint();
                network.add_loss(rows, training.loss, f64::INFINITY, &mut work, &mut sums);
            }
            (sums.pearson, penalised(position, sums, &penalties))
        };
        let (mut squares, start) = evaluate(self.parameters.clone());
        let (steer, rows) = (|pull: &[f64]| factor.solve(pull), training.entries.len() as f64);
        let (mut descent, mut accepted) = (Descent::new(start, self.scale, steer), 0);
        for _ in 0..updates {
            if descent.expected_gain() <= least_gain * squares / rows {
                break;
            }
            let ((trial_squares, trial), refusals) = (evaluate(descent.propose()), descent.refusals);
            descent.consider(trial, steer);
            if descent.refusals == refusals {
                (squares, accepted) = (trial_squares, accepted + 1);
            }
        }
        // Where the factor's steps had to be cut short, the curvature is not to be trusted so far.
        let is_stuck = descent.refusals > accepted;
        let change = if is_stuck { f64::INFINITY } else { TUNING.wanted_scale / descent.scale };
        let damping = self.damping * change.clamp(1.0 / TUNING.damping_decay, TUNING.damping_decay);
        self.damping = if self.shape.terms == 0 { 0.0 } else { damping.max(TUNING.least_damping) };
        (self.parameters, self.scale) = (descent.best.position, descent.scale.clamp(LEAST_SCALE, 1.0));
        squares
    }

    /// One step: a new factor of the curvature, a few updates along it, and a revision of the prior.
    pub fn step(&mut self, training: &Training) -> Result<Preconditioner> {
        let mut diagonal = self.prior.penalties();
        if self.shape.terms > 0 && training.observations() < TUNING.rows_to_move_trend {
            diagonal[self.shape.linear()].fill(IMMOVABLE);
        }
        let factor = self.factorise(&self.curvature(training, 1), &diagonal)?;
        // A close fit has little noise to overfit, and its error keeps falling with more updates.
        let (updates, gain_per_row) = match self.noise < TUNING.close_fit {
            true => (TUNING.close_updates, 0.0),
            false => (TUNING.updates, if self.shape.terms > 0 { TUNING.gain_per_row } else { 0.0 }),
        };
        let least_gain = TUNING.negligible_gain + gain_per_row * training.entries.len() as f64;
        let squares = self.descend(training, &factor, updates, least_gain);
        self.steps += 1;
        if self.steps > TUNING.steps_before_evidence {
            let determined = factor.determination();
            let observations: f64 = training.without(self.fold).iter().map(|rows| sum(&rows.weights)).sum();
            let (dense, levels) = determined.split_at(self.shape.linear().start);
            let used = TUNING.hidden_freedom * dense.iter().sum::<f64>() + levels.iter().sum::<f64>();
            self.noise = squares / (observations - used).max(LEAST_FREEDOM * observations);
            self.prior.revise(&self.parameters, &determined, self.noise);
        }
        Ok(factor)
    }
}

/// Each entry's mean of `value(member, rows, out)` over the members that hold it out.
pub fn held_out_mean(
    members: &[Member],
    training: &Training,
    value: impl Fn(&Member, &MemberRows, &mut Activations) + Sync,
) -> Vec<f64> {
    let of_block = |index: usize| {
        let (block, mut work) = (&training.blocks[index], Activations::default());
        let holders: Vec<_> = members.iter().filter(|member| member.fold == Some(block.fold)).collect();
        let mut means = vec![0.0; block.entries.len()];
        for member in &holders {
            value(member, &block.rows, &mut work);
            means.iter_mut().zip(&work.sums).for_each(|(mean, sum)| *mean += sum / holders.len() as f64);
        }
        means
    };
    let cost = BLOCK_ROWS * members.first().map_or(0, |member| member.shape.row_cost());
    runtime::map(training.blocks.len(), cost, of_block).concat()
}

/// Each entry's sum, from the members that hold it out.
pub fn held_out_sums(members: &[Member], training: &Training) -> Vec<f64> {
    held_out_mean(members, training, |member, rows, work| member.network().forward(rows, work))
}
