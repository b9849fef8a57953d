//! Stage one: the least-squares fit that gives the latent.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::latent::Latent;
use super::settings::Settings;
use super::spectrum::Spectrum;
use crate::engine::checked::Checked;
use crate::engine::linalg::{EPS, Svd, dot};
use crate::engine::solve::{LeastSquares, Units};
use crate::engine::summary::{ColumnStats, Summary};
use crate::errors::{Error, Overflow, Result};

/// The most rounding noise that is put down to the latent, whose own size is 1.
const MAX_LATENT_NOISE: f64 = 1e-8;
/// The noise in a column is only an estimate, so anything within this multiple of it counts as rounding.
const NOISE_MARGIN: f64 = 16.0;
/// Only a fit that explains less than this multiple of the rounding is checked column by column.
const SUSPECTED_FLATNESS: f64 = 100.0;
/// Singular values within this share of the largest are tied with it.
const TIED_SINGULAR_VALUES: f64 = 1e-12;
/// An axis whose projection has a smaller square than this has no part in the tied directions.
const NEGLIGIBLE_PROJECTION: f64 = 1e-12;
/// A latent of size 1 that varies by no more than this is constant but for rounding.
const CONSTANT_DEVIATION: f64 = 4.0 * EPS;

/// Stage one's part of the report.
#[derive(Clone)]
pub struct LinearReport {
    pub beta: Vec<f64>,
    pub intercept: f64,
    pub latent_mean: f64,
    pub latent_scale: f64,
    /// One unit of the user's target, in the target's scaled units.
    pub y_unit: f64,
    pub spectrum: Spectrum,
}

/// A solved stage one, with what stage two needs to know of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct LinearStage {
    pub latent: Latent,
    pub target: ColumnStats,
    /// The linear prediction's rise per unit of `u`, in the target's scaled units.
    pub rise: f64,
    pub rank: usize,
    /// The rounding noise in `u`.
    pub noise: f64,
    /// `[a, b]` such that `t = a + b * u` is the latent in the user's units.
    pub user_latent: [f64; 2],
    /// Kept only where asked for.
    #[serde(skip)]
    pub report: Option<Box<LinearReport>>,
}

/// The columns that take part in stage one, and their sizes in scaled units.
struct ActiveColumns {
    active: Vec<usize>,
    /// Root mean squares of the columns as they are solved: centred, unless there is no intercept.
    sizes: Vec<f64>,
    /// What the user's coefficients are per: a standard deviation, or one of the column's own unit.
    user_sizes: Vec<f64>,
    problem: LeastSquares,
}

/// The standard deviation; for a constant column, its size; for a column of zeros, 1.
fn spread(stats: &ColumnStats, deviation: f64) -> f64 {
    match stats.is_constant() || deviation == 0.0 {
        true if stats.origin == 0.0 => 1.0,
        true => stats.origin.abs(),
        false => deviation,
    }
}

impl ActiveColumns {
    fn new(
        summary: &Summary,
        deviations: &[f64],
        user_unit: &dyn Fn(usize) -> f64,
        settings: &Checked<Settings>,
    ) -> Self {
        let (stats, centred) = (&summary.stats, settings.fit_intercept);
        let size = |j: usize| if centred { deviations[j] } else { deviations[j].hypot(stats[j].origin) };
        let takes_part = |&j: &usize| size(j) > 0.0 && !(centred && stats[j].is_constant());
        let active: Vec<_> = (0..summary.features()).filter(takes_part).collect();
        let sizes: Vec<_> = active.iter().map(|&j| size(j)).collect();
        let user_size = |&j: &usize| {
            if settings.scale { spread(&stats[j], deviations[j]) } else { stats[j].scale * user_unit(j) }
        };
        let user_sizes: Vec<_> = active.iter().map(user_size).collect();

        let mut factor = if centred { summary.factor.clone() } else { summary.uncentred() };
        if active.len() < summary.features() {
            factor = factor.select(&[&active[..], &[summary.features()]].concat());
        }
        factor.scale_columns(&sizes.iter().map(|size| 1.0 / size).collect::<Vec<_>>());
        let noise = |(&j, size): (&usize, &f64)| {
            EPS * summary.weight.sqrt() * stats[j].magnitude() * stats[j].scale / size
        };
        let noise = active.iter().zip(&sizes).map(noise).collect();
        let units_count = settings.ridge > 0.0 || settings.rcond.is_some();
        let units =
            if units_count && user_sizes != sizes { ratios(&user_sizes, &sizes) } else { Units::Same };
        let problem = LeastSquares {
            factor,
            noise,
            count: summary.count,
            ridge: settings.ridge,
            rcond: settings.rcond,
            units,
        };
        Self { active, sizes, user_sizes, problem }
    }

    /// Whether no column is correlated with the target beyond rounding. `explained` and `length`
    /// are the lengths of the fitted values and of the target.
    fn is_flat(&self, summary: &Summary, explained: f64, length: f64) -> bool {
        let (target, root) = (summary.target(), summary.weight.sqrt());
        let target_noise = EPS * root * target.magnitude() * target.scale;
        let rounding = |j: usize| NOISE_MARGIN * (self.problem.noise[j] * length + target_noise * root);
        let size = self.active.len();
        let overlap = |j: usize| self.problem.factor.rows().map(|row| row[j] * row[size]).sum::<f64>();
        explained == 0.0
            || (0..size).any(|j| explained * root <= SUSPECTED_FLATNESS * rounding(j))
                && (0..size).all(|j| overlap(j).abs() <= rounding(j))
    }

    /// The leading principal direction. Among tied ones, the projection onto their span of the first
    /// axis that has a part in it, which no row order can change.
    fn principal_direction(&self) -> Result<Vec<f64>> {
        let size = self.active.len();
        let svd = Svd::new(self.problem.leading(size).0.to_owned())?;
        let Some(&largest) = svd.values.first() else { return Ok(vec![0.0; size]) };
        let rounding = TIED_SINGULAR_VALUES * largest
            + NOISE_MARGIN * dot(&self.problem.noise, &self.problem.noise).sqrt();
        let tied = svd.values.iter().take_while(|&&value| value >= largest - rounding).count();
        let span = svd.vt.slice(ndarray::s![..tied, ..]);
        let axis = span.columns().into_iter().find(|axis| axis.dot(axis) > NEGLIGIBLE_PROJECTION);
        Ok(axis.map_or_else(|| Array1::zeros(size), |axis| span.t().dot(&axis)).to_vec())
    }
}

fn ratios(user_sizes: &[f64], sizes: &[f64]) -> Units {
    Units::Diagonal(user_sizes.iter().zip(sizes).map(|(user, size)| user / size).collect())
}

impl LinearStage {
    /// `user_unit` gives the size of one unit of each column, as the user sees it.
    pub fn fit(
        summary: &Summary,
        user_unit: &dyn Fn(usize) -> f64,
        settings: &Checked<Settings>,
        with_report: bool,
    ) -> Result<Self> {
        let (target, centred, root) = (summary.target(), settings.fit_intercept, summary.weight.sqrt());
        let deviations = summary.deviations();
        let deviation = deviations[summary.features()];
        let active_columns = ActiveColumns::new(summary, &deviations, user_unit, settings);
        let solution = active_columns.problem.solver().solve(active_columns.active.len())?;

        // `direction` becomes the coefficients of `u`, and `size` the fitted values' root mean square.
        let mut direction = solution.coefficients;
        let largest = direction.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        direction.iter_mut().for_each(|value| *value /= largest);
        let mut length = active_columns.problem.factor.length_of(&direction, 0.0);
        let target_size = if centred { deviation } else { deviation.hypot(target.origin) };
        let mut size = largest * length / root;
        let mut rise = size;
        if target_size == 0.0 || (centred && target.is_constant()) {
            (length, size, rise) = (0.0, 0.0, 0.0);
        } else if active_columns.is_flat(summary, size * root, target_size * root) {
            direction = active_columns.principal_direction()?;
            length = active_columns.problem.factor.length_of(&direction, 0.0);
            (size, rise) = (if length > 0.0 { target_size } else { 0.0 }, 0.0);
        }
        direction
            .iter_mut()
            .for_each(|value| *value = if length > 0.0 { *value * root / length } else { 0.0 });

        let mut latent = Latent { offset: 0.0, terms: vec![[0.0; 2]; summary.features()] };
        let (mut noise, mut mean) = (0.0, 0.0);
        for ((&j, column_size), coefficient) in
            active_columns.active.iter().zip(&active_columns.sizes).zip(&direction)
        {
            let (stats, slope) = (summary.stats[j], coefficient / column_size);
            latent.terms[j] = [if centred { stats.mean() } else { 0.0 }, slope * stats.scale];
            latent.offset -= if centred { slope * stats.tail } else { 0.0 };
            noise += EPS * slope.abs() * stats.magnitude() * stats.scale;
            mean += slope * stats.origin;
        }
        if !(size.is_finite() && latent.terms.iter().all(|[_, slope]| slope.is_finite())) {
            return Err(Error::from(Overflow::LinearStage));
        }

        // The user's linear stage is `z = z_offset + z_rise * u`, in units of y or of its spread.
        let y_unit = user_target_unit(&target, deviation, settings);
        let z_offset = if centred && !settings.scale_y { target.mean() } else { 0.0 };
        let z_rise = size / y_unit;
        let u_spread = if centred { 1.0 } else { uncentred_spread(summary, &latent) };
        let (latent_mean, latent_scale, user_latent) = match settings.normalize_latent {
            true => (z_offset, if size > 0.0 { z_rise * u_spread } else { 1.0 }, [0.0, 1.0 / u_spread]),
            false => (0.0, 1.0, [z_offset, if size > 0.0 { z_rise } else { 1.0 }]),
        };
        let report = with_report.then(|| {
            let mut beta = vec![0.0; summary.features()];
            for (i, &j) in active_columns.active.iter().enumerate() {
                beta[j] = z_rise * direction[i] * (active_columns.user_sizes[i] / active_columns.sizes[i]);
            }
            let intercept = if centred && !settings.scale { z_offset - z_rise * mean } else { z_offset };
            let columns = ratios(&active_columns.user_sizes, &active_columns.sizes)
                .user_columns(active_columns.problem.leading(active_columns.active.len()).0);
            let spectrum = Spectrum::new(columns, summary.count.min(summary.features()));
            Box::new(LinearReport { beta, intercept, latent_mean, latent_scale, y_unit, spectrum })
        });
        Ok(Self {
            latent,
            target,
            rise,
            rank: solution.rank,
            noise: noise.min(MAX_LATENT_NOISE),
            user_latent,
            report,
        })
    }
}

/// One unit of the user's target, in the target's scaled units.
fn user_target_unit(target: &ColumnStats, deviation: f64, settings: &Checked<Settings>) -> f64 {
    if settings.scale_y && !target.is_constant() && deviation > 0.0 { deviation } else { target.scale }
}

/// The standard deviation of a latent that was not centred, or 1 where it is constant.
fn uncentred_spread(summary: &Summary, latent: &Latent) -> f64 {
    let slopes: Vec<_> =
        latent.terms.iter().zip(&summary.stats).map(|([_, slope], stats)| slope / stats.scale).collect();
    let deviation = summary.factor.length_of(&slopes, 0.0) / summary.weight.sqrt();
    if deviation > CONSTANT_DEVIATION { deviation } else { 1.0 }
}
