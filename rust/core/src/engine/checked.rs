//! Settings that are checked once, where they enter, and trusted from then on.

use std::ops::Deref;

use crate::errors::{ParameterError, Result, ensure};

/// Settings that have limits.
pub trait Check {
    /// Fails at the first setting that is out of its range.
    fn check(&self) -> Result<()>;
}

/// Settings that have passed their [`Check`]. They can be read, but not changed.
#[derive(Debug, Clone, Copy)]
pub struct Checked<T>(T);

impl<T: Check> Checked<T> {
    pub fn new(settings: T) -> Result<Self> {
        settings.check().map(|()| Self(settings))
    }
}

impl<T> Deref for Checked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Checks a count that starts at 1 and has a stated limit.
pub fn check_count(name: &'static str, value: usize, limit: usize) -> Result<()> {
    ensure!(value >= 1, ParameterError::TooSmall { name, least: 1, value });
    ensure!(value <= limit, ParameterError::TooLarge { name, limit, value });
    Ok(())
}

/// Checks a penalty, cutoff or tolerance.
pub fn check_non_negative(name: &'static str, value: f64) -> Result<()> {
    ensure!(value.is_finite() && value >= 0.0, ParameterError::Negative { name, value });
    Ok(())
}
