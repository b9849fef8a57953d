//! A regressor's coefficients and diagnostics, in the units that its settings chose.

use super::curve::Curve;
use super::settings::Settings;
use super::spectrum::Spectrum;
use super::stage_one::LinearStage;
use super::stage_two::{CurveProblem, change_of_variable};
use crate::engine::checked::Checked;
use crate::engine::summary::Summary;
use crate::errors::Result;

/// `z = intercept_1 + beta · x`, `t = (z - latent_mean) / latent_scale` and
/// `y = intercept_2 + alpha · (t, t², …)`, with `x` and `y` standardised where the settings say so.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Report {
    pub beta: Vec<f64>,
    pub intercept_1: f64,
    pub latent_mean: f64,
    pub latent_scale: f64,
    pub alpha: Vec<f64>,
    pub intercept_2: f64,
    pub rank: usize,
    pub rank_latent: usize,
    pub singular_values: Spectrum,
    pub singular_values_latent: Spectrum,
}

impl Report {
    pub(crate) fn new(
        mut stage: LinearStage,
        powers: &Summary,
        curve: &Curve,
        settings: &Checked<Settings>,
    ) -> Result<Self> {
        let linear = stage.report.take().expect("a fit to all rows keeps its report");
        let degree = curve.degree();
        let per_user_unit = curve.unit * stage.target.scale / linear.y_unit;
        let convert = |row: &[f64]| {
            let terms = row.iter().zip(&curve.coefficients[1..]).filter(|(_, value)| **value != 0.0);
            terms.fold(0.0, |sum, (entry, value)| sum + entry * (value * per_user_unit))
        };
        let mut alpha: Vec<_> =
            change_of_variable(stage.user_latent, degree).chunks(degree).map(convert).collect();
        let centre = if settings.scale_y { 0.0 } else { curve.centre };
        let intercept_2 = centre + (alpha.remove(0) + curve.coefficients[0] * per_user_unit);
        let problem = CurveProblem::new(powers, &stage, settings);
        let units = problem.user_units();
        let columns = units.user_columns(problem.problem.leading(degree).0) * units.excess(degree);
        Ok(Self {
            beta: linear.beta,
            intercept_1: linear.intercept,
            latent_mean: linear.latent_mean,
            latent_scale: linear.latent_scale,
            alpha,
            intercept_2,
            rank: stage.rank,
            rank_latent: curve.rank,
            singular_values: linear.spectrum,
            singular_values_latent: Spectrum::new(columns, powers.count.min(degree)),
        })
    }
}
