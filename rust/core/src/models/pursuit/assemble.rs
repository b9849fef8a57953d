//! From the fitted members to one predictor.

use super::input_map::InputMap;
use super::levels::LevelSlots;
use super::loss::Loss;
use super::member::Member;
use super::predictor::{LevelEffects, PursuitPredictor, Term, Workspace};
use super::training::{TargetScale, Training};
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::engine::runtime;
use crate::inputs::Sample;

/// Shifts are rounded to this many parts of 1, which keeps files and formulas short.
const SHIFT_PARTS: f64 = 1e5;
/// The most that restoring the mean stretches or shrinks the predictions, as a share.
const MOST_STRETCH: f64 = 0.5;

impl PursuitPredictor {
    /// The model that lies `share` of the way from the linear fit to the mean of `members`. It has no band.
    pub fn blend(
        inputs: InputMap,
        slots: &[LevelSlots],
        training: &Training,
        linear: &Member,
        members: &[Member],
        share: f64,
    ) -> Self {
        let each = share / members.len().max(1) as f64;
        let parts = || members.iter().map(move |member| (member, each)).chain([(linear, 1.0 - share)]);
        let (mut weights, mut intercept, mut terms) = (vec![0.0; inputs.plain_count()], 0.0, Vec::new());
        for (member @ Member { shape, parameters, .. }, part) in parts() {
            intercept += part * parameters[shape.intercept()];
            for (&input, value) in shape.linear_inputs.iter().zip(&parameters[shape.linear()]) {
                match weights.get_mut(input) {
                    Some(weight) => *weight += part * value,
                    None => weights
                        .iter_mut()
                        .zip(&inputs.index)
                        .for_each(|(weight, index)| *weight += part * value * index),
                }
            }
            terms.extend(member.network().powers.into_iter().enumerate().map(|(k, powers)| Term {
                inputs: shape.term_inputs.clone(),
                weights: parameters[shape.term(k).weights].to_vec(),
                bias: parameters[shape.term(k).bias],
                coefficients: powers.into_iter().map(|value| part * value).collect(),
            }));
        }
        let level = |(c, level): (usize, &LevelSlots)| {
            let (mut by_slot, mut shifts) = (vec![0.0; level.count], Vec::new());
            for (member, part) in parts() {
                let effects = &member.parameters[member.shape.level_places()[c].effects.clone()];
                by_slot.iter_mut().zip(effects).for_each(|(sum, effect)| *sum += part * effect);
            }
            let of_members: Vec<_> = members
                .iter()
                .map(|member| {
                    member.parameters[member.shape.level_places()[c].shifts.clone()]
                        .chunks(member.shape.terms)
                })
                .collect();
            for slot in (0..level.embedded).filter(|_| level.embedded > 1) {
                let own = of_members.iter().flat_map(|by_slot| by_slot.clone().nth(slot).unwrap_or_default());
                shifts.extend(own.map(|shift| (shift * SHIFT_PARTS).round() / SHIFT_PARTS));
            }
            let effects = level.slots.iter().map(|&slot| by_slot[slot as usize]).collect();
            let slots = level
                .slots
                .iter()
                .map(|&slot| if (slot as usize) < level.embedded { slot } else { 0 })
                .collect();
            LevelEffects { column: level.column, effects, slots, shifts }
        };
        let (TargetScale { centre, slope }, has_log_link) = (training.scale, training.loss.is_log());
        let (centre, unit) = if has_log_link { (-slope.ln(), 1.0) } else { (centre, training.scale.unit()) };
        let levels = slots.iter().enumerate().map(level).collect();
        Self {
            inputs,
            linear: weights,
            levels,
            terms,
            centre: centre + unit * intercept,
            unit,
            band: None,
            follows_trend: !has_log_link,
            has_log_link,
        }
    }

    /// The weights of the linear inputs and the effects of the levels.
    fn trend_values(&mut self) -> impl Iterator<Item = &mut f64> {
        self.linear.iter_mut().chain(self.levels.iter_mut().flat_map(|level| &mut level.effects))
    }

    /// Gives a model with no terms another unit, and leaves its sums as they are.
    pub fn set_unit(&mut self, unit: f64) {
        let gain = if unit > 0.0 { std::mem::replace(&mut self.unit, unit) / unit } else { 1.0 };
        self.trend_values().for_each(|value| *value *= gain);
    }

    /// Makes a model with no terms give `sum` in every row.
    pub fn set_sum(&mut self, sum: f64) {
        self.centre = sum;
        self.trend_values().for_each(|value| *value = 0.0);
    }

    /// Moves a model with no terms `share` of the way to another of the same inputs and unit.
    pub fn move_towards(&mut self, mut other: Self, share: f64) {
        self.centre += share * (other.centre - self.centre);
        self.trend_values()
            .zip(other.trend_values())
            .for_each(|(value, other)| *value += share * (*other - *value));
    }

    /// A sum in the target's units, as one for the standardised target.
    pub fn standardised(&self, sum: f64, scale: &TargetScale) -> f64 {
        if self.has_log_link { sum + scale.slope.ln() } else { scale.apply(sum) }
    }

    /// Gives back what pulling in wild targets took from the mean, and moves the terms' mean into the
    /// centre, so that the trend passes through the data.
    pub fn restore_mean(&mut self, sample: &Sample, training: &Training) {
        let of_block = |index: usize| {
            let (entries, mut encoded, mut work) = (
                &training.entries[training.blocks[index].entries.clone()],
                Block::default(),
                Workspace::default(),
            );
            sample.gather(&entries.iter().map(|entry| entry.row).collect::<Vec<_>>(), &mut encoded);
            self.forward::<false>(&encoded, &mut work);
            let standardised =
                |(&sum, &trend)| [sum, trend].map(|value| self.standardised(value, &training.scale));
            work.sums.iter().zip(&work.trends).take(entries.len()).map(standardised).collect::<Vec<_>>()
        };
        let values = runtime::map(training.blocks.len(), BLOCK_ROWS * self.row_cost(), of_block).concat();
        let (working, total): (Vec<_>, f64) = (training.working().collect(), training.observations());
        let mean = |term: &dyn Fn(usize) -> f64| {
            (0..values.len()).map(|i| working[i].1 / total * term(i)).sum::<f64>()
        };
        let taken = training.taken();
        let (target, sum) = (|i: usize| working[i].0 + taken[i], |i: usize| values[i][0]);
        let of_terms = mean(&|i| values[i][0] - values[i][1]);
        if let Some(first) = self.terms.first_mut() {
            first.coefficients[0] -= of_terms;
            self.centre += self.unit * of_terms;
        }
        match training.loss {
            Loss::Poisson => self.centre += (mean(&target) / mean(&|i| training.loss.mean(sum(i)))).ln(),
            Loss::Gamma => self.centre += mean(&|i| target(i) / training.loss.mean(sum(i))).ln(),
            Loss::SquaredError => {
                // On a skewed target, what was taken grows with the prediction. A slope that rests on one
                // row is no larger than its own error, and is left out.
                let (middle, lost) = (mean(&sum), |i: usize| taken[i]);
                let (variance, product) =
                    (mean(&|i| (sum(i) - middle).powi(2)), mean(&|i| (sum(i) - middle) * lost(i)));
                let doubt = 2.0 * mean(&|i| working[i].1 / total * ((sum(i) - middle) * lost(i)).powi(2));
                let slope = if product * product > doubt && variance > 0.0 {
                    ((product - doubt / product) / variance).clamp(-MOST_STRETCH, MOST_STRETCH)
                } else {
                    0.0
                };
                let centre = self.standardised(self.centre, &training.scale);
                self.centre += self.unit * (mean(&|i| target(i) - sum(i)) + slope * (centre - middle));
                self.unit *= 1.0 + slope;
            }
        }
    }
}
