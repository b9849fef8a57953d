//! One regressor while it is being fitted.

use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::features::Features;
use super::predictor::RegressorPredictor;
use super::settings::Settings;
use super::stage_one::LinearStage;
use crate::engine::checked::Checked;
use crate::engine::summary::Summary;
use crate::errors::{Error, Overflow, Result};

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
    pub powers: Option<Summary>,
}

pub(super) fn failure(degree: usize) -> Error {
    Error::from(Overflow::Polynomial { degree })
}

impl Fit {
    /// Solves stage one.
    pub fn start(
        features: Features,
        split: Option<usize>,
        summary: &Summary,
        settings: &Checked<Settings>,
    ) -> Result<Self> {
        let stage = LinearStage::fit(
            summary,
            &|j| features.user_unit(j, &summary.stats[j]),
            settings,
            split.is_none(),
        )?;
        Ok(Self { features, split, stage, curves: Vec::new(), powers: None })
    }

    pub fn predictor(&self, degree: usize) -> Result<RegressorPredictor> {
        let curve = self
            .curves
            .iter()
            .flatten()
            .find(|curve| curve.degree() == degree)
            .ok_or_else(|| failure(degree))?;
        Ok(RegressorPredictor { latent: self.stage.latent.clone(), curve: curve.clone() })
    }
}
