//! Any fitted model, as one value.

use serde::{Deserialize, Serialize};

use crate::predict::Predict;
use crate::regressor::Regressor;
use crate::search::{RegressorSearch, Residuals, Scores};

/// A fitted model of any kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Model {
    Regressor(Regressor),
    RegressorSearch(RegressorSearch),
}

impl Model {
    /// The part that predicts.
    pub fn predictor(&self) -> &dyn Predict {
        match self {
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                regressor
            }
        }
    }

    /// The held-out errors, for a model that has them.
    pub fn residuals(&self) -> Option<&Residuals> {
        match self {
            Self::Regressor(_) => None,
            Self::RegressorSearch(search) => Some(&search.residuals),
        }
    }

    /// The scores of its last degree search, for a model that made one.
    pub fn scores(&self) -> Option<&Scores> {
        match self {
            Self::Regressor(_) => None,
            Self::RegressorSearch(search) => Some(&search.scores),
        }
    }

    /// Whether the sizes of its parts agree, so that using it cannot panic.
    pub(crate) fn is_consistent(&self) -> bool {
        match self {
            Self::Regressor(regressor) => regressor.is_consistent(),
            Self::RegressorSearch(search) => search.is_consistent(),
        }
    }
}
