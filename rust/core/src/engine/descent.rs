//! A preconditioned L-BFGS descent (Nocedal, 1980). It proposes points and is told their values, so that
//! the same code serves rows in memory and passes over a cluster.

use super::simd::vectorised;
use crate::engine::linalg::dot;

/// The least share of a refused step's length that the next try keeps, and the most.
const BACKTRACKING: [f64; 2] = [0.1, 0.5];

/// A value of the parameters, with the objective there and minus half its gradient.
#[derive(Debug, Clone)]
pub struct Point {
    pub position: Vec<f64>,
    pub value: f64,
    pub pull: Vec<f64>,
}

pub struct Descent {
    pub best: Point,
    /// The preconditioner applied to the pull at `best`.
    steered: Vec<f64>,
    history: Vec<Update>,
    direction: Vec<f64>,
    /// The share of `direction` to try.
    length: f64,
    /// What the preconditioner's steps must be multiplied by, as far as is known.
    pub scale: f64,
    pub refusals: usize,
}

/// One accepted step.
struct Update {
    step: Vec<f64>,
    /// The fall in the pull, and the preconditioner applied to that.
    change: Vec<f64>,
    steered_change: Vec<f64>,
    /// The dot product of the step and the change.
    curvature: f64,
}

fn add_multiple(values: &mut [f64], factor: f64, other: &[f64]) {
    vectorised!(|_simd| values.iter_mut().zip(other).for_each(|(value, other)| *value += factor * other));
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

impl Descent {
    /// `steer` applies an estimate of the inverse curvature, and must be the same in every call.
    pub fn new(start: Point, scale: f64, steer: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        let steered = steer(&start.pull);
        let mut descent = Self {
            best: start,
            steered,
            history: Vec::new(),
            direction: Vec::new(),
            length: 1.0,
            scale,
            refusals: 0,
        };
        descent.choose_direction();
        descent
    }

    fn choose_direction(&mut self) {
        let (mut pull, mut direction, mut shares) =
            (self.best.pull.clone(), self.steered.clone(), Vec::new());
        for update in self.history.iter().rev() {
            let share = dot(&update.step, &pull) / update.curvature;
            add_multiple(&mut pull, -share, &update.change);
            add_multiple(&mut direction, -share, &update.steered_change);
            shares.push(share);
        }
        direction.iter_mut().for_each(|value| *value *= self.scale);
        for (update, share) in self.history.iter().zip(shares.into_iter().rev()) {
            let correction = share - dot(&update.change, &direction) / update.curvature;
            add_multiple(&mut direction, correction, &update.step);
        }
        (self.direction, self.length) = (direction, 1.0);
    }

    /// About how far the objective should fall at the next proposal.
    pub fn expected_gain(&self) -> f64 {
        self.length * dot(&self.direction, &self.best.pull)
    }

    /// Shortens the next step until it moves no parameter by more than `most`.
    pub fn limit_step(&mut self, most: f64) {
        let longest = self.direction.iter().fold(0.0, |longest, step| step.abs().max(longest));
        self.length = self.length.min(most / longest);
    }

    /// Goes on from `start` on an objective like the last one times `growth`, and keeps what it has learnt of
    /// the curvature.
    pub fn resumed(mut self, start: Point, growth: f64, steer: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        for Update { change, steered_change, curvature, .. } in &mut self.history {
            change.iter_mut().chain(steered_change).chain([curvature]).for_each(|value| *value *= growth);
        }
        self.scale /= growth;
        (self.steered, self.best) = (steer(&start.pull), start);
        self.choose_direction();
        self
    }

    pub fn propose(&self) -> Vec<f64> {
        let mut trial = self.best.position.clone();
        add_multiple(&mut trial, self.length, &self.direction);
        trial
    }

    /// Takes the proposal if it is lower, and otherwise shortens the step.
    pub fn consider(&mut self, trial: Point, steer: impl Fn(&[f64]) -> Vec<f64>) {
        let rise = trial.value - self.best.value;
        if rise < 0.0 && trial.pull.iter().all(|pull| pull.is_finite()) {
            let (step, change, steered) = (
                difference(&trial.position, &self.best.position),
                difference(&self.best.pull, &trial.pull),
                steer(&trial.pull),
            );
            let (curvature, steered_change) = (dot(&step, &change), difference(&self.steered, &steered));
            if curvature > 0.0 {
                self.scale = curvature / dot(&change, &steered_change);
                self.history.push(Update { step, change, steered_change, curvature });
            }
            (self.best, self.steered) = (trial, steered);
            return self.choose_direction();
        }
        // The lowest point of the parabola through both values with the known slope.
        let gain = self.expected_gain();
        let share = gain / (rise + 2.0 * gain);
        self.length *=
            if share.is_nan() { BACKTRACKING[0] } else { share.clamp(BACKTRACKING[0], BACKTRACKING[1]) };
        self.refusals += 1;
    }
}
