//! Any fitted model, as one value.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::networks::{Cascade, CascadeSearch, Stack};
use crate::predict::{Predict, map_rows};
use crate::regressor::{Curve, Regressor};
use crate::rows::Table;
use crate::search::{RegressorSearch, Residuals, Scores};
use crate::simd::all_finite;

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

    /// The curve of the last regressor.
    fn last_curve(&self) -> Result<&Curve> {
        let last = match self {
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                regressor
            }
            Self::Cascade(cascade) | Self::CascadeSearch(CascadeSearch { cascade, .. }) => {
                &cascade.layers[cascade.layers.len() - 1]
            }
            Self::Stack(stack) => &stack.second_level.regressor,
        };
        Ok(&last.predictor.curve)
    }

    /// Each row's standardised latent in the last regressor.
    pub fn latent(&self, x: &Table) -> Result<Vec<f64>> {
        self.last_curve()?;
        let (model, mut out) = (self.predictor(), vec![0.0; x.rows()]);
        map_rows(x, model.width(), model.row_cost(), 1, &mut out, |block, scratch, out| {
            model.predict_block(block, scratch);
            let lanes = scratch.lanes.get();
            out.copy_from_slice(&lanes.latent[..out.len()]);
            all_finite(lanes.value).then_some(0)
        })?;
        Ok(out)
    }

    /// The last regressor's prediction at these values of its latent.
    pub fn curve(&self, latent: &[f64]) -> Result<Vec<f64>> {
        let curve = self.last_curve()?;
        Ok(latent.iter().map(|&u| curve.evaluate(pulp::Scalar::new(), [u], None).bounded[0]).collect())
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
