//! A fitted regressor, and its two passes.

use super::curve::Curve;
use super::features::Features;
use super::fit::{Fit, failure};
use super::forward::Forward;
use super::predictor::RegressorPredictor;
use super::report::Report;
use super::scratch::{Scratch, StageInput};
use super::settings::{MAX_DEGREE, Settings};
use crate::engine::checked::{Checked, check_count};
use crate::engine::pass::Driver;
use crate::engine::predict::Predict;
use crate::engine::rows::{Folds, Piece};
use crate::engine::runtime;
use crate::engine::summary::{Summary, summarise_all};
use crate::errors::Result;

/// A fitted `y = a₀ + a₁t + … + a_d tᵈ`, where `t` is a linear function of the row.
#[derive(Debug, Clone)]
pub struct Regressor {
    pub(crate) predictor: RegressorPredictor,
    pub(crate) report: Report,
}

impl Fit {
    /// The finished regressor of a fit to all rows.
    pub fn finish(self, degree: usize, settings: &Checked<Settings>) -> Result<Regressor> {
        let predictor = self.predictor(degree)?;
        let powers = self.powers.ok_or_else(|| failure(degree))?;
        let report = Report::new(self.stage, &powers, &predictor.curve, settings)?;
        Ok(Regressor { predictor, report })
    }
}

impl Regressor {
    /// Fits both stages, in two passes over the rows.
    pub fn fit(driver: &impl Driver, degree: usize, settings: &Settings) -> Result<Self> {
        check_count("degree", degree, MAX_DEGREE)?;
        let settings = &Checked::new(*settings)?;
        runtime::plan(2);
        Self::from_summary(driver, Features::All, &summarise_all(driver)?, degree, settings)
    }

    /// Fits to `features`, whose summary over all rows is known, in one more pass.
    pub(crate) fn from_summary(
        driver: &impl Driver,
        features: Features,
        summary: &Summary,
        degree: usize,
        settings: &Checked<Settings>,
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
        terms >= 2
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
        self.predictor.apply(&mut StageInput::of_table(x, None, scratch));
    }
}
