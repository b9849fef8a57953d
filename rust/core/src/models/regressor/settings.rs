//! The options of a regressor, and their limits.

use crate::engine::checked::{Check, check_non_negative};
use crate::errors::Result;

/// The highest degree accepted.
pub const MAX_DEGREE: usize = 100;

/// The options that every regressor in a model shares.
#[derive(Debug, Clone, Copy, PartialEq)]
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

impl Check for Settings {
    fn check(&self) -> Result<()> {
        check_non_negative("alpha_ridge", self.ridge)?;
        check_non_negative("lstsq_rcond", self.rcond.unwrap_or(0.0))
    }
}
