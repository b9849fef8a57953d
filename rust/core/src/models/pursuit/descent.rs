//! Levenberg-Marquardt on all of a member's terms at once, with a penalty per feature that MacKay's
//! evidence rule sets along the way.

use super::passes::{CurvaturePass, Design, GradientPass};
use super::sample::Sample;
use crate::engine::linalg::{CrossProducts, Factor, dot};
use crate::engine::pass::Driver;
use crate::engine::rows::{Folds, scramble};
use crate::engine::runtime;
use crate::errors::{DataError, Result};

/// Steps in a row that gain less than the tolerance, or fail, before a member stops.
const PATIENCE: usize = 3;
/// A fit that also chose its directions has more freedom than its linearisation counts.
pub const HIDDEN_FREEDOM: f64 = 1.5;
/// A weight's share of its group's penalty, beside 1 for a linear coefficient.
const WEIGHT_SHARE: f64 = 4.0;
const ROWS_FOR_SINGLE: usize = 512;
const MAX_REFUSALS: usize = 12;

/// Seeded, roughly normal numbers that are the same on every platform.
struct Normal(u64);

impl Normal {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(1);
        let bits = scramble(self.0);
        ((0..4).map(|i| f64::from((bits >> (16 * i)) as u16)).sum::<f64>() / 65536.0 - 2.0) * 3f64.sqrt()
    }
}

/// One start on its way down.
#[derive(Clone)]
pub struct Member {
    pub parameters: Vec<f64>,
    /// Each parameter's group, and its share of that group's penalty.
    groups: Vec<(usize, f64)>,
    strengths: Vec<f64>,
    damping: f64,
    /// `[Jᵀr, rᵀr]` at the parameters.
    sums: Vec<f64>,
    /// `JᵀJ` there, until they move.
    curvature: Option<CrossProducts>,
    /// The effective number of parameters.
    pub used: f64,
    pub steps: usize,
    stalls: usize,
    refusals: usize,
}

/// The rows that a descent is measured on.
pub struct Ground<'a, D> {
    pub design: &'a Design,
    /// Gives the gradient and the loss.
    pub driver: &'a D,
    /// The weight of the driver's rows, and the number of observations that they count as.
    pub weight: f64,
    pub observations: f64,
    /// Gives the curvature, which a bounded sample estimates well enough to steer by.
    pub sample: &'a Sample,
}

impl Member {
    /// A random start. Its first term follows `linear`, where that has any length.
    pub fn new(design: &Design, linear: &[f64], seed: u64) -> Self {
        let (layout, inputs) = (&design.layout, design.warps.len());
        // The groups are each input's weights, the biases, the intercept, and each term's coefficients.
        let (biases, intercept) = (inputs, inputs + 1);
        let (mut normal, size) = (Normal(scramble(seed)), layout.size());
        let (mut parameters, mut groups) = (vec![0.0; size], vec![(intercept, 1e-6); size]);
        for (term, slots) in layout.terms().enumerate() {
            let spread = 1.0 / (slots.weights.len() as f64 + 1.0).sqrt();
            let mut start = |along: f64| if term == 0 { along / 2.0 } else { spread * normal.next() };
            for (j, slot) in slots.weights.clone().enumerate() {
                (parameters[slot], groups[slot]) = (start(linear[j]), (j, WEIGHT_SHARE));
            }
            (parameters[slots.bias], groups[slots.bias]) = (start(0.0), (biases, WEIGHT_SHARE));
            for (slot, degree) in slots.coefficients.zip(1..) {
                // Higher degrees cost more, which keeps each curve smooth.
                (parameters[slot], groups[slot]) =
                    (0.02 * normal.next(), (intercept + 1 + term, f64::from(degree).powi(3)));
            }
        }
        let strengths = vec![0.1; intercept + 1 + layout.widths.len()];
        Self {
            parameters,
            groups,
            strengths,
            damping: 10.0,
            sums: Vec::new(),
            curvature: None,
            used: 0.0,
            steps: 0,
            stalls: 0,
            refusals: 0,
        }
    }

    fn penalty(&self, slot: usize) -> f64 {
        self.strengths[self.groups[slot].0] * self.groups[slot].1
    }

    fn residual_sum(&self) -> f64 {
        self.sums[self.parameters.len()]
    }

    fn objective(&self, parameters: &[f64], residual_sum: f64) -> f64 {
        residual_sum
            + parameters
                .iter()
                .enumerate()
                .map(|(slot, value)| self.penalty(slot) * value * value)
                .sum::<f64>()
    }

    /// The generalised cross-validation estimate of the squared error.
    pub fn expected_error(&self, observations: f64) -> f64 {
        self.residual_sum() * observations / (observations - self.used).max(1.0).powi(2)
    }

    pub fn unexplained(&self, observations: f64) -> f64 {
        self.residual_sum() / observations
    }

    /// The factor of `JᵀJ + penalties + damping`.
    fn factor(&self, curvature: &CrossProducts, damping: f64) -> Option<Factor> {
        let mut matrix = curvature.clone();
        for slot in 0..self.parameters.len() {
            matrix.row_mut(slot)[0] += self.penalty(slot) + damping;
        }
        matrix.cholesky(self.parameters.len())
    }

    /// The inverse of the undamped factor, whose rows' lengths are the parameters' posterior spreads.
    pub fn posterior(&self, curvature: &CrossProducts) -> Option<Vec<f64>> {
        Some(self.factor(curvature, 1e-9)?.inverse(self.parameters.len()))
    }

    /// Moves each group's penalty towards the one under which the data are most probable.
    fn weigh_evidence(&mut self, curvature: &CrossProducts, observations: f64) {
        let Some(inverse) = self.posterior(curvature) else { return };
        let (mut used, mut sizes) = (vec![0.0; self.strengths.len()], vec![0.0; self.strengths.len()]);
        for (slot, row) in inverse.chunks_exact(self.parameters.len()).enumerate() {
            let (group, share) = self.groups[slot];
            used[group] += (1.0 - self.penalty(slot) * dot(&row[slot..], &row[slot..])).max(0.0);
            sizes[group] += share * self.parameters[slot].powi(2);
        }
        self.used = used.iter().sum();
        let noise = self.residual_sum() / (observations - HIDDEN_FREEDOM * self.used).max(1.0);
        for ((strength, used), size) in self.strengths.iter_mut().zip(used).zip(sizes) {
            // A weak prior and a limit on each move keep an early misjudgement from being final.
            *strength =
                (noise * (used + 1.0) / (size + 0.01)).clamp(*strength / 4.0, *strength * 4.0).max(1e-7);
        }
    }

    pub fn curvature_on<D>(&self, ground: &Ground<D>) -> Result<CrossProducts> {
        // The curvature only steers; gradients and losses are exact. So float32 serves until the fit is
        // so close that its rounding would slow the descent.
        let per_weight = ground.observations / ground.sample.weight;
        let single = ground.sample.count() >= ROWS_FOR_SINGLE
            && self.unexplained(ground.observations) > 1e-2
            && (1e-6..1e6).contains(&per_weight);
        let pass = CurvaturePass { design: ground.design, parameters: &self.parameters, single };
        let products =
            runtime::with_steps_per_pass(0.0, || ground.sample.rows().run_here(&Folds::WHOLE, &pass))?
                .pop()
                .flatten();
        let mut products = products.expect("a sample has rows").times(per_weight);
        // A small share keeps the matrix definite where rounding is all that is left of it.
        let share = if single { 1e-6 } else { 1e-13 };
        (0..self.parameters.len()).for_each(|slot| products.row_mut(slot)[0] *= 1.0 + share);
        Ok(products)
    }

    /// The parameters to try next.
    fn propose<D>(&mut self, ground: &Ground<D>) -> Result<Vec<f64>> {
        let curvature = match self.curvature.take() {
            Some(curvature) => curvature,
            None => {
                let curvature = self.curvature_on(ground)?;
                if self.steps > 2 && self.steps.is_multiple_of(2) {
                    self.weigh_evidence(&curvature, ground.observations);
                }
                curvature
            }
        };
        let mut trial = self.parameters.clone();
        if let Some(factor) = self.factor(&curvature, self.damping) {
            let pull =
                (0..trial.len()).map(|slot| self.sums[slot] - self.penalty(slot) * trial[slot]).collect();
            trial.iter_mut().zip(factor.solve_normal(pull)).for_each(|(value, step)| *value += step);
        }
        self.curvature = Some(curvature);
        Ok(trial)
    }

    fn consider(&mut self, trial: Vec<f64>, sums: Vec<f64>, tolerance: f64) {
        let (before, after) = (
            self.objective(&self.parameters, self.residual_sum()),
            self.objective(&trial, sums[trial.len()]),
        );
        if after < before {
            self.stalls = if before - after < tolerance * before { self.stalls + 1 } else { 0 };
            (self.parameters, self.sums, self.curvature) = (trial, sums, None);
            (self.damping, self.steps, self.refusals) = ((self.damping / 5.0).max(1e-8), self.steps + 1, 0);
        } else {
            (self.damping, self.refusals) = (self.damping * 4.0, self.refusals + 1);
        }
    }

    fn is_settled(&self) -> bool {
        self.stalls >= PATIENCE || self.refusals >= MAX_REFUSALS
    }
}

impl<D: Driver> Ground<'_, D> {
    /// The same without the driver, which threads cannot share.
    pub fn detached(&self) -> Ground<'_, ()> {
        Ground {
            driver: &(),
            design: self.design,
            weight: self.weight,
            observations: self.observations,
            sample: self.sample,
        }
    }

    fn sums_at(&self, members: Vec<Vec<f64>>) -> Result<impl Iterator<Item = (Vec<f64>, Vec<f64>)>> {
        let pass = GradientPass { design: self.design.clone(), members };
        let sums = self.driver.run(&Folds::WHOLE, &pass)?.into_iter().collect::<Option<Vec<_>>>();
        let mut sums = sums.ok_or(DataError::RowsGone)?;
        sums.iter_mut().flatten().for_each(|sum| *sum *= self.observations / self.weight);
        Ok(pass.members.into_iter().zip(sums))
    }

    /// Takes the members down together, with one pass of the driver per round, until each has made
    /// `steps` steps in all or has settled, and for at most `rounds` rounds.
    pub fn descend(&self, members: &mut [Member], steps: usize, rounds: usize, tolerance: f64) -> Result<()> {
        let starts = self.sums_at(members.iter().map(|member| member.parameters.clone()).collect())?;
        for (member, (_, sums)) in members.iter_mut().zip(starts) {
            (member.sums, member.stalls, member.refusals) = (sums, 0, 0);
        }
        let local = self.detached();
        let cost = self.design.layout.size().pow(2) * (self.sample.count() + self.design.layout.size());
        for _ in 0..rounds {
            let mut active: Vec<_> =
                members.iter_mut().filter(|member| member.steps < steps && !member.is_settled()).collect();
            if active.is_empty() {
                break;
            }
            let trials = runtime::map_mut(&mut active, cost, |member| member.propose(&local));
            for (member, (trial, sums)) in
                active.into_iter().zip(self.sums_at(trials.into_iter().collect::<Result<_>>()?)?)
            {
                member.consider(trial, sums, tolerance);
            }
        }
        members.iter_mut().for_each(|member| member.curvature = None);
        Ok(())
    }
}
