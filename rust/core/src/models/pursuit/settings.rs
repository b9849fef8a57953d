//! The options of a pursuit fit, and their limits.

use super::loss::Loss;
use crate::engine::checked::{Check, check_count, check_non_negative};
use crate::errors::Result;

/// Beyond this, a term's coefficients in plain powers would cancel noticeably.
const MAX_TERM_DEGREE: usize = 20;
const MAX_TERMS: usize = 1000;
const MAX_MEMBERS: usize = 1000;

/// The options of a pursuit fit. The defaults need no tuning.
#[derive(Debug, Clone, Copy)]
pub struct PursuitSettings {
    /// Terms per member. `None` chooses by the numbers of rows and columns.
    pub terms: Option<usize>,
    /// The degree of each term.
    pub degree: usize,
    /// The number of starts whose fits are averaged.
    pub members: usize,
    /// The most steps of each member.
    pub max_steps: usize,
    /// The fit stops after two steps (six in a close fit) in a row that lower its held-out error by less than this share.
    pub tolerance: f64,
    /// What the fit minimises.
    pub loss: Loss,
    /// The seed of the starts.
    pub seed: u64,
    /// Whether predictions are held to a band around the training targets.
    pub bounded: bool,
}

impl Default for PursuitSettings {
    fn default() -> Self {
        Self {
            terms: None,
            degree: 7,
            members: 8,
            max_steps: 100,
            tolerance: 1e-2,
            loss: Loss::SquaredError,
            seed: 0,
            bounded: true,
        }
    }
}

impl Check for PursuitSettings {
    fn check(&self) -> Result<()> {
        check_count("n_terms", self.terms.unwrap_or(1), MAX_TERMS)?;
        check_count("degree", self.degree, MAX_TERM_DEGREE)?;
        check_count("n_members", self.members, MAX_MEMBERS)?;
        check_count("max_iter", self.max_steps, usize::MAX)?;
        check_non_negative("tol", self.tolerance)
    }
}
