//! The two-stage regressor: a linear latent of the columns, then a polynomial of that latent.

mod basis;
mod curve;
mod latent;
mod moments;
mod powers;
mod report;
mod stage_one;
mod stage_two;

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

pub(crate) use curve::{Curve, clamp};
pub(crate) use latent::Latent;
pub(crate) use powers::PowerPass;
pub use report::{Report, Spectrum};
pub(crate) use stage_one::LinearStage;

use crate::error::{Error, Result, check_count, check_non_negative};
use crate::features::{Features, Inputs, Scratch};
use crate::pass::Driver;
use crate::predict::{Forward, Predict};
use crate::rows::{Folds, Piece};
use crate::runtime;
use crate::summary::{Summary, summarise_all};

/// The highest degree accepted.
pub const MAX_DEGREE: usize = 100;

/// The options that every regressor in a model shares.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The ridge strength in both stages; 0 for none.
    pub ridge: f64,
    /// Without intercepts nothing is centred, and the model goes through the origin.
    pub fit_intercept: bool,
    /// Whether stage one's penalty and coefficients refer to standardised columns.
    pub scale: bool,
    /// Whether the coefficients refer to a standardised target.
    pub scale_y: bool,
    /// Whether stage two's penalty and coefficients refer to a standardised latent.
    pub normalize_latent: bool,
    /// Drops singular values below this share of the largest. `None` drops only rounding noise.
    pub rcond: Option<f64>,
    /// Whether predictions are held to a band around the training targets.
    pub bounded: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ridge: 0.0,
            fit_intercept: true,
            scale: true,
            scale_y: false,
            normalize_latent: true,
            rcond: None,
            bounded: true,
        }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        check_non_negative("alpha_ridge", self.ridge)?;
        check_non_negative("lstsq_rcond", self.rcond.unwrap_or(0.0))
    }
}

/// All that predicting needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Predictor {
    pub latent: Latent,
    pub curve: Curve,
}

impl Predictor {
    /// Fills the latent and value lanes.
    pub fn apply(&self, inputs: &mut Inputs) {
        self.latent.project(inputs.columns, inputs.lanes.latent);
        self.curve.apply(&mut inputs.lanes, inputs.anchored);
    }

    pub fn row_cost(&self) -> usize {
        2 * self.latent.width() + self.curve.degree() + 12
    }
}

/// One regressor on its way through the passes, for a range of degrees at once.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub features: Features,
    /// The split whose training rows it is fitted to; `None` for all rows.
    pub split: Option<usize>,
    pub stage: LinearStage,
    /// One per degree asked for; `None` where that degree failed.
    pub curves: Vec<Option<Curve>>,
    /// Kept only on all rows, for the report.
    #[serde(skip)]
    powers: Option<Summary>,
}

fn failure(degree: usize) -> Error {
    Error::Overflow(format!(
        "the polynomial of degree {degree} exceeds float64 on these rows. Lower the degree, or \
         remove extreme rows."
    ))
}

impl Fit {
    /// Solves stage one.
    pub fn start(
        features: Features,
        split: Option<usize>,
        summary: &Summary,
        settings: &Settings,
    ) -> Result<Self> {
        let stage = LinearStage::fit(
            summary,
            &|j| features.user_unit(j, &summary.frames[j]),
            settings,
            split.is_none(),
        )?;
        Ok(Self { features, split, stage, curves: Vec::new(), powers: None })
    }

    /// Solves stage two of every fit, for all `degrees`, in one pass.
    pub fn add_curves(
        fits: Vec<Self>,
        driver: &impl Driver,
        folds: &Folds,
        degrees: RangeInclusive<usize>,
        settings: &Settings,
    ) -> Result<Vec<Self>> {
        let pass = PowerPass { fits, degree: *degrees.end() };
        let summaries = driver.run(folds, &pass)?;
        let mut fits = pass.fits;
        let curves = runtime::map(fits.len(), 40_000 + 8 * degrees.end().pow(3), |i| match &summaries[i] {
            Some(powers) => {
                stage_two::CurveProblem::new(powers, &fits[i].stage, settings).curves(degrees.clone())
            }
            None => Ok(degrees.clone().map(|_| None).collect()),
        });
        for ((fit, curves), powers) in fits.iter_mut().zip(curves).zip(summaries) {
            (fit.curves, fit.powers) = (curves?, powers.filter(|_| fit.split.is_none()));
        }
        Ok(fits)
    }

    pub fn predictor(&self, degree: usize) -> Result<Predictor> {
        let curve = self
            .curves
            .iter()
            .flatten()
            .find(|curve| curve.degree() == degree)
            .ok_or_else(|| failure(degree))?;
        Ok(Predictor { latent: self.stage.latent.clone(), curve: curve.clone() })
    }

    /// The finished regressor of a fit to all rows.
    pub fn finish(self, degree: usize, settings: &Settings) -> Result<Regressor> {
        let predictor = self.predictor(degree)?;
        let powers = self.powers.ok_or_else(|| failure(degree))?;
        let report = Report::new(self.stage, &powers, &predictor.curve, settings)?;
        Ok(Regressor { predictor, report })
    }
}

/// A fitted `y = a₀ + a₁t + … + a_d tᵈ`, where `t` is a linear function of the row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Regressor {
    pub(crate) predictor: Predictor,
    report: Report,
}

impl Regressor {
    /// Fits both stages, in two passes over the rows.
    pub fn fit(driver: &impl Driver, degree: usize, settings: &Settings) -> Result<Self> {
        check_count("degree", degree, MAX_DEGREE)?;
        settings.check()?;
        runtime::plan(2);
        Self::from_summary(driver, Features::All, &summarise_all(driver)?, degree, settings)
    }

    /// Fits to `features`, whose summary over all rows is known, in one more pass.
    pub(crate) fn from_summary(
        driver: &impl Driver,
        features: Features,
        summary: &Summary,
        degree: usize,
        settings: &Settings,
    ) -> Result<Self> {
        let fit = Fit::start(features, None, summary, settings)?;
        Fit::add_curves(vec![fit], driver, &Folds::WHOLE, degree..=degree, settings)?
            .remove(0)
            .finish(degree, settings)
    }

    /// The degree of the polynomial.
    pub fn degree(&self) -> usize {
        self.predictor.curve.degree()
    }

    /// The same model, for input whose first columns have been divided by `scales`.
    pub(crate) fn with_inputs_divided_by(&self, scales: &[f64]) -> Self {
        let mut model = self.clone();
        for ([centre, slope], scale) in model.predictor.latent.terms.iter_mut().zip(scales) {
            (*centre, *slope) = (*centre / scale, *slope * scale);
        }
        model
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let terms = self.predictor.curve.coefficients.len();
        (2..=MAX_DEGREE + 1).contains(&terms)
            && self.width() > 0
            && (self.report.beta.len(), self.report.alpha.len()) == (self.width(), terms - 1)
    }

    /// The coefficients and diagnostics, in the units that the settings chose.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl Forward for Regressor {
    fn features(&self) -> usize {
        self.predictor.latent.width()
    }

    fn row_cost(&self) -> usize {
        self.predictor.row_cost()
    }

    fn last_curve(&self) -> &Curve {
        &self.predictor.curve
    }

    fn predict_block(&self, x: &Piece, scratch: &mut Scratch) {
        self.predictor.apply(&mut Inputs::of_table(x, None, scratch));
    }
}
