//! The evidence of a degree search.

use serde::{Deserialize, Serialize};

use crate::errors::{Error, Overflow, Result};

/// A fold's score. Higher is better.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Scoring {
    NegMeanSquaredError,
    NegRootMeanSquaredError,
    NegMeanAbsoluteError,
    R2,
}

/// Every degree's score in every fold. They are held as losses in a unit near the target's size, so
/// that they can be compared even where the scores themselves overflow or underflow.
#[derive(Debug, Clone)]
pub struct Scores {
    pub(crate) scoring: Scoring,
    pub(crate) unit: f64,
    pub(crate) folds: usize,
    /// By degree, then by fold. Infinite where a fit failed.
    pub(crate) losses: Vec<f64>,
    pub(crate) selected_degree: Option<usize>,
}

impl Scores {
    /// The number of folds.
    pub fn fold_count(&self) -> usize {
        self.folds
    }

    /// The highest degree tried.
    pub fn max_degree(&self) -> usize {
        self.losses.len() / self.folds
    }

    /// The lowest degree whose mean score ties with the best; `None` if every degree failed.
    pub fn selected_degree(&self) -> Option<usize> {
        self.selected_degree
    }

    /// Whether the table is whole, and `degree` is its winner.
    pub(crate) fn selects(&self, degree: usize) -> bool {
        self.folds > 0
            && self.losses.len().is_multiple_of(self.folds)
            && (1..=self.max_degree()).contains(&degree)
            && self.selected_degree == Some(degree)
    }

    pub(crate) fn no_winner() -> Error {
        Error::from(Overflow::EveryDegree)
    }

    pub(crate) fn require_winner(&self) -> Result<usize> {
        self.selected_degree.ok_or_else(Self::no_winner)
    }

    pub(crate) fn losses_of(&self, degree: usize) -> &[f64] {
        &self.losses[(degree - 1) * self.folds..][..self.folds]
    }

    pub(crate) fn mean_loss(&self, degree: usize) -> f64 {
        self.losses_of(degree).iter().sum::<f64>() / self.folds as f64
    }

    fn score(&self, loss: f64) -> f64 {
        match self.scoring {
            Scoring::NegMeanSquaredError => -loss * self.unit * self.unit,
            Scoring::NegRootMeanSquaredError | Scoring::NegMeanAbsoluteError => -loss * self.unit,
            Scoring::R2 => 1.0 - loss,
        }
    }

    /// A degree's score in each fold; minus infinity where it failed.
    pub fn fold_scores(&self, degree: usize) -> Vec<f64> {
        self.losses_of(degree).iter().map(|&loss| self.score(loss)).collect()
    }

    /// The plain mean of a degree's fold scores.
    pub fn mean_score(&self, degree: usize) -> f64 {
        self.score(self.mean_loss(degree))
    }
}
