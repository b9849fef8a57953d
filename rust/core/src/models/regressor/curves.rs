//! From the second pass to the curves of every fit.

use std::ops::RangeInclusive;

use super::fit::Fit;
use super::powers::PowerPass;
use super::settings::Settings;
use super::stage_two::CurveProblem;
use crate::engine::checked::Checked;
use crate::engine::pass::Driver;
use crate::engine::rows::Folds;
use crate::engine::runtime;
use crate::errors::Result;

impl Fit {
    /// Solves stage two of every fit, for all `degrees`, in one pass.
    pub fn add_curves(
        fits: Vec<Self>,
        driver: &impl Driver,
        folds: &Folds,
        degrees: RangeInclusive<usize>,
        settings: &Checked<Settings>,
    ) -> Result<Vec<Self>> {
        let pass = PowerPass { fits, degree: *degrees.end() };
        let summaries = driver.run(folds, &pass)?;
        let mut fits = pass.fits;
        // A rough count of multiply-adds per fit: a fixed overhead, and solves that are cubic in the
        // degree.
        let curves = runtime::map(fits.len(), 40_000 + 8 * degrees.end().pow(3), |i| match &summaries[i] {
            Some(powers) => CurveProblem::new(powers, &fits[i].stage, settings).curves(degrees.clone()),
            None => Ok(degrees.clone().map(|_| None).collect()),
        });
        for ((fit, curves), powers) in fits.iter_mut().zip(curves).zip(summaries) {
            (fit.curves, fit.powers) = (curves?, powers.filter(|_| fit.split.is_none()));
        }
        Ok(fits)
    }
}
