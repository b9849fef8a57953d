//! Any fitted model, as one value.

use serde::{Deserialize, Serialize};

use crate::networks::{Cascade, CascadeSearch, Stack};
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
    Cascade(Cascade),
    CascadeSearch(CascadeSearch),
    Stack(Stack),
}

impl Model {
    /// The part that predicts.
    pub fn predictor(&self) -> &dyn Predict {
        match self {
            Self::Cascade(cascade) | Self::CascadeSearch(CascadeSearch { cascade, .. }) => cascade,
            Self::Stack(stack) => stack,
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                regressor
            }
        }
    }

    /// The held-out errors, for a model that has them.
    pub fn residuals(&self) -> Option<&Residuals> {
        match self {
            Self::Regressor(_) | Self::Cascade(_) => None,
            Self::RegressorSearch(search) => Some(&search.residuals),
            Self::CascadeSearch(search) => Some(&search.residuals),
            Self::Stack(stack) => Some(&stack.second_level.residuals),
        }
    }

    /// The scores of its first degree search, for a model that made one.
    pub fn scores(&self) -> Option<&Scores> {
        match self {
            Self::Regressor(_) | Self::Cascade(_) => None,
            Self::RegressorSearch(search) => Some(&search.scores),
            Self::CascadeSearch(search) => search.scores.first(),
            Self::Stack(stack) => stack.selected.first().map(|search| &search.scores),
        }
    }

    /// Whether the sizes of its parts agree, so that using it cannot panic.
    pub(crate) fn is_consistent(&self) -> bool {
        match self {
            Self::Regressor(regressor) => regressor.is_consistent(),
            Self::RegressorSearch(search) => search.is_consistent(),
            Self::Cascade(cascade) => cascade.is_consistent(),
            Self::CascadeSearch(search) => search.is_consistent(),
            Self::Stack(stack) => stack.is_consistent(),
        }
    }
}
