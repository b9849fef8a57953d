//! A regressor's coefficients and diagnostics, in the units that its settings chose.

use std::sync::OnceLock;

use ndarray::Array2;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::stage_two::{CurveProblem, change_of_variable};
use super::{Curve, LinearStage, Settings};
use crate::error::{Error, Result};
use crate::linalg::singular_values;
use crate::reals;
use crate::runtime::computed_once;
use crate::summary::Summary;

/// A design matrix's singular values. They cost as much as a small fit, so they wait until read.
#[derive(Debug, Clone, Default)]
pub struct Spectrum {
    factor: Array2<f64>,
    len: usize,
    values: OnceLock<Vec<f64>>,
}

impl Spectrum {
    pub(crate) fn new(factor: Array2<f64>, len: usize) -> Self {
        let spectrum = Self { factor, len, values: OnceLock::new() };
        // The factor of a wide table is as large as the table, and a model must not hold that.
        if spectrum.factor.ncols() > 2 * spectrum.factor.nrows() {
            return Self::known(spectrum.values().to_vec());
        }
        spectrum
    }

    fn known(values: Vec<f64>) -> Self {
        Self { values: values.into(), ..Self::default() }
    }

    /// The `min(rows, columns)` values, largest first; NaN if the matrix exceeds float64.
    pub fn values(&self) -> &[f64] {
        computed_once(&self.values, || {
            let mut values =
                singular_values(self.factor.clone()).unwrap_or_else(|_| vec![f64::NAN; self.len]);
            values.resize(self.len, 0.0);
            values
        })
        .as_slice()
    }

    /// The largest value over the smallest; infinite where that is 0.
    pub fn condition_number(&self) -> f64 {
        match (self.values().first(), self.values().last()) {
            (Some(largest), Some(&smallest)) if smallest != 0.0 => largest / smallest,
            _ => f64::INFINITY,
        }
    }
}

impl Serialize for Spectrum {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        reals::many::serialize(self.values(), serializer)
    }
}

impl<'de> Deserialize<'de> for Spectrum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        reals::many::deserialize(deserializer).map(Self::known)
    }
}

/// Stage one's part of a [`Report`].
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

/// `z = intercept_1 + beta · x`, `t = (z - latent_mean) / latent_scale` and
/// `y = intercept_2 + alpha · (t, t², …)`, with `x` and `y` standardised where the settings say so.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Report {
    #[serde(with = "reals::many")]
    pub beta: Vec<f64>,
    #[serde(with = "reals::one")]
    pub intercept_1: f64,
    #[serde(with = "reals::one")]
    pub latent_mean: f64,
    #[serde(with = "reals::one")]
    pub latent_scale: f64,
    #[serde(with = "reals::many")]
    pub alpha: Vec<f64>,
    #[serde(with = "reals::one")]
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
        settings: &Settings,
    ) -> Result<Self> {
        let linear = stage
            .report
            .take()
            .ok_or_else(|| Error::Invalid("only a fit to all rows has a report".into()))?;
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
