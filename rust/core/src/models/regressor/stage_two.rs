//! Stage two: the least-squares fit that gives the curve and its band.

use std::ops::RangeInclusive;

use super::curve::Curve;
use super::powers::LARGEST_POWER;
use super::settings::Settings;
use super::stage_one::LinearStage;
use crate::engine::checked::Checked;
use crate::engine::linalg::{EPS, Factor};
use crate::engine::solve::{LeastSquares, Solver, Units};
use crate::engine::summary::Summary;
use crate::errors::{Error, Result};
use crate::models::band::{Closeness, band};

/// The residual of an exact fit may hold this many roundings of the target.
const TARGET_ROUNDINGS: f64 = 4.0;
/// It may also hold this many roundings of the polynomial's terms, which pass through more arithmetic.
const TERM_ROUNDINGS: f64 = 64.0;

/// The same for diagonal units, which need only stay finite and above zero.
const DIAGONAL_UNITS: [f64; 2] = [1e-300, 1e300];

/// Limits on the entries of a change of basis, which keep their squares in range. A penalty beyond them
/// acts as none, or as an infinite one.
const TRIANGULAR_UNITS: [f64; 2] = [1e-150, 1e150];

/// The row-major matrix that turns coefficients of `u, …, u^degree` into those of `1, t, …,
/// t^degree`, where `t = offset + slope * u`.
pub fn change_of_variable([offset, slope]: [f64; 2], degree: usize) -> Vec<f64> {
    let mut matrix = vec![0.0; (degree + 1) * degree];
    let mut expansion = vec![0.0; degree + 1];
    expansion[0] = 1.0;
    for k in 0..degree {
        // Multiplies the polynomial in t / slope by u, which is t / slope - offset / slope.
        for i in (0..=k + 1).rev() {
            expansion[i] = expansion[i] * (-offset / slope) + if i > 0 { expansion[i - 1] } else { 0.0 };
            matrix[i * degree + k] =
                if expansion[i] == 0.0 { 0.0 } else { expansion[i] * slope.powi(-(i as i32)) };
        }
    }
    matrix
}

/// Stage two's least-squares problem, on powers scaled to a root mean square of 1.
pub struct CurveProblem<'a> {
    pub problem: LeastSquares,
    /// What each power was multiplied by.
    multipliers: Vec<f64>,
    /// The length of the centred target.
    spread: f64,
    powers: &'a Summary,
    stage: &'a LinearStage,
    settings: &'a Checked<Settings>,
}

/// The units of the coefficients of `t = user_latent[0] + user_latent[1] * u`.
fn units(user_latent: [f64; 2], multipliers: &[f64]) -> Units {
    let degree = multipliers.len();
    let limit = |entry: f64| {
        if entry == 0.0 {
            0.0
        } else {
            entry.abs().clamp(TRIANGULAR_UNITS[0], TRIANGULAR_UNITS[1]).copysign(entry)
        }
    };
    if user_latent[0] == 0.0 {
        let mut power = 1.0;
        let entry = |multiplier: &f64| {
            power /= user_latent[1];
            (multiplier * power).clamp(DIAGONAL_UNITS[0], DIAGONAL_UNITS[1])
        };
        return Units::Diagonal(multipliers.iter().map(entry).collect());
    }
    let mut entries = change_of_variable(user_latent, degree).split_off(degree);
    for (index, entry) in entries.iter_mut().enumerate() {
        let floor = if index / degree == index % degree { f64::MIN_POSITIVE } else { 0.0 };
        *entry = limit(if entry.is_nan() { 0.0 } else { *entry * multipliers[index % degree] + floor });
    }
    let growth = user_latent[0].abs().max(user_latent[1].abs()).max(1.0);
    let [offset, slope] = user_latent.map(|value| value / growth);
    let (mut inverse, mut expansion) = (vec![0.0; degree * degree], vec![1.0]);
    for k in 0..degree {
        // Multiplies the polynomial in u by t / growth.
        expansion.push(0.0);
        for i in (1..=k + 1).rev() {
            expansion[i] = expansion[i] * offset + expansion[i - 1] * slope;
            inverse[(i - 1) * degree + k] = expansion[i] / multipliers[i - 1];
        }
        expansion[0] *= offset;
    }
    Units::Triangular {
        to_user: Factor::triangle(degree, entries),
        to_scaled: Factor::triangle(degree, inverse),
        growth,
    }
}

impl<'a> CurveProblem<'a> {
    pub fn new(powers: &'a Summary, stage: &'a LinearStage, settings: &'a Checked<Settings>) -> Self {
        let (degree, root) = (powers.features(), powers.weight.sqrt());
        let mut factor = if settings.fit_intercept { powers.factor.clone() } else { powers.uncentred() };
        let mut inverse_sizes = powers.deviations();
        let spread = root * inverse_sizes.pop().unwrap_or(0.0);
        let (mut noise, mut multipliers) = (Vec::with_capacity(degree), Vec::with_capacity(degree));
        for (k, (value, stats)) in inverse_sizes.iter_mut().zip(&powers.stats).enumerate() {
            // The size before centring, so that a power that is constant but for rounding stays small.
            let size = (*value * *value + stats.origin * stats.origin).sqrt();
            *value = if size > 0.0 { 1.0 / size } else { 1.0 };
            multipliers.push(*value * stats.scale);
            noise.push(root * (EPS * stats.magnitude() * multipliers[k] + (k + 1) as f64 * stage.noise));
        }
        factor.scale_columns(&inverse_sizes);
        let units_count = settings.ridge > 0.0 || settings.rcond.is_some();
        let units = units(if units_count { stage.user_latent } else { [0.0, 1.0] }, &multipliers);
        let problem = LeastSquares {
            factor,
            noise,
            count: powers.count,
            ridge: settings.ridge,
            rcond: settings.rcond,
            units,
        };
        Self { problem, multipliers, spread, powers, stage, settings }
    }

    pub fn user_units(&self) -> Units {
        units(self.stage.user_latent, &self.multipliers)
    }

    /// The curve of each degree, or `None` where it fails numerically.
    pub fn curves(&self, degrees: RangeInclusive<usize>) -> Result<Vec<Option<Curve>>> {
        let solver = self.problem.solver();
        let usable = |curve: &Curve| curve.coefficients.iter().all(|value| value.is_finite());
        let curve = |degree: usize| {
            let in_range = self.powers.stats[degree - 1].magnitude() < LARGEST_POWER;
            match self.curve(&solver, degree) {
                Err(Error::Overflow(_)) => Ok(None),
                curve => Ok(Some(curve?).filter(|curve| in_range && usable(curve))),
            }
        };
        degrees.map(curve).collect()
    }

    fn curve(&self, solver: &Solver, degree: usize) -> Result<Curve> {
        let solution = solver.solve(degree)?;
        let band = self.band(&solution.coefficients, solution.rank).filter(|_| self.settings.bounded);
        let (target, mut coefficients) = (self.powers.target(), Vec::with_capacity(degree + 1));
        coefficients.push(0.0);
        coefficients
            .extend(solution.coefficients.iter().zip(&self.multipliers).map(|(value, by)| value * by));
        let mut centre = 0.0;
        if self.settings.fit_intercept {
            let mean: f64 = coefficients[1..]
                .iter()
                .zip(&self.powers.stats)
                .map(|(value, stats)| value * stats.mean())
                .sum();
            (centre, coefficients[0]) = (target.mean(), target.tail - mean);
        }
        let slope = self.stage.rise / self.stage.target.scale;
        Ok(Curve { centre, unit: 1.0 / target.scale, coefficients, slope, band, rank: solution.rank })
    }

    fn band(&self, scaled: &[f64], rank: usize) -> Option<[f64; 2]> {
        let (target, weight) = (self.powers.target(), self.powers.weight);
        if Closeness::is_unproven(self.powers.count, weight, self.stage.rank + rank) {
            return band(&target, Closeness::Unproven);
        }
        let residual = self.problem.factor.length_of(scaled, 1.0);
        let terms: f64 = scaled.iter().map(|value| value.abs()).sum();
        let rounding = EPS
            * weight.sqrt()
            * (TARGET_ROUNDINGS * target.magnitude() * target.scale + TERM_ROUNDINGS * terms);
        band(
            &target,
            if residual <= rounding { Closeness::Exact } else { Closeness::Ratio(self.spread / residual) },
        )
    }
}
