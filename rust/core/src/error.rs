//! Every way in which the core can fail.

use std::fmt::Display;

/// The result of a fallible call.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with its cause, place and remedy in the message.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A parameter, shape or file that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A cell of the input is NaN or infinite.
    #[error(
        "{input} contains NaN or infinite values: {value} at row {row}{}. \
         Drop that row or fill in the cell.",
        column.as_ref().map_or_else(String::new, |column| format!(", column {column}"))
    )]
    NonFinite {
        /// `"X"`, `"y"` or `"sample_weight"`.
        input: String,
        /// The row, counted from 0.
        row: usize,
        /// The column, where the input has several.
        column: Option<ColumnLabel>,
        /// What the cell holds.
        value: f64,
    },
    /// Finite input led to a value that float64 cannot hold.
    #[error("Overflow: {0}")]
    Overflow(String),
    /// LAPACK could not be loaded, or did not converge.
    #[error("LAPACK failed: {0}")]
    Lapack(String),
    /// The observer asked to stop.
    #[error("the work was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn rows_gone() -> Self {
        Self::Invalid("A later pass found none of the rows that the first did.".into())
    }
}

/// A column's position, and its name where the caller knows one.
#[derive(Debug, Clone, PartialEq)]
pub struct ColumnLabel {
    /// Counted from 0.
    pub position: usize,
    /// The name as it should be printed.
    pub name: Option<String>,
}

impl Display for ColumnLabel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} ({name})", self.position),
            None => write!(f, "{}", self.position),
        }
    }
}

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Checks a count that starts at 1 and has a stated limit.
pub(crate) fn check_count(name: &str, value: usize, limit: usize) -> Result<()> {
    ensure!(value >= 1, "{name} must be >= 1 and an integer, got {value}.");
    ensure!(value <= limit, "{name}={value} exceeds the limit of {limit}. Lower it.");
    Ok(())
}

/// Checks a penalty, cutoff or tolerance.
pub(crate) fn check_non_negative(name: &str, value: f64) -> Result<()> {
    ensure!(value.is_finite() && value >= 0.0, "{name} must be a finite number >= 0, got {value}.");
    Ok(())
}
