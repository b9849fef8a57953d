//! Rows that cannot be used, and numbers that leave the range of float64.

use std::fmt::Display;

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

/// Features, targets or weights of the wrong shape or size.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum DataError {
    #[error("X must be non-empty with at least 1 sample and 1 feature.")]
    Empty,
    #[error("X has {found} features, but the model is expecting {expected} features as input.")]
    Width { found: usize, expected: usize },
    #[error("y must have exactly one column, got {found}. Fit one model for each.")]
    SeveralTargets { found: usize },
    #[error("y has {found} columns, but the fit expects {expected}.")]
    TargetWidth { found: usize, expected: usize },
    #[error("X and y row mismatch: X has {x_rows} rows and y has {y_rows}.")]
    TargetRows { x_rows: usize, y_rows: usize },
    #[error("sample_weight row mismatch: it has {values} values for {rows} rows. Give one weight per row.")]
    WeightRows { values: usize, rows: usize },
    #[error("row mismatch: X has {rows} rows, and the output has {values} values.")]
    OutputLength { rows: usize, values: usize },
    #[error("sample_weight is negative at row {row}: {weight}. Weights must be >= 0.")]
    NegativeWeight { row: usize, weight: f64 },
    #[error("Weights must be finite and >= 0, but row {row} has {weight}.")]
    BadWeight { row: usize, weight: f64 },
    #[error("The weights must have a finite sum above zero, got {total}.")]
    WeightSum { total: f64 },
    #[error(
        "sample_weight sums to {total:e}, outside the limits of {low:e} to {high:e}. Rescale the weights."
    )]
    WeightSumOutOfRange { total: f64, low: f64, high: f64 },
    #[error("Every sample_weight is zero, or there are no rows. Give some row a positive weight.")]
    NoWeight,
    #[error(
        "y is {value} at row {row}, but loss=\"{loss}\" needs targets {rule}. Drop that row, or use another loss."
    )]
    OutsideLossDomain { row: usize, value: f64, loss: String, rule: &'static str },
    #[error("Every y is 0, but a loss with a log link needs some above 0. Use loss=\"squared_error\".")]
    NoPositiveTarget,
    #[error("A later pass found none of the rows that the first did.")]
    RowsGone,
}

/// Finite input led to a value that float64 cannot hold.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Overflow {
    #[error("a value built from the data exceeds float64. Rescale X and y.")]
    BuiltValue,
    #[error("the least-squares problem exceeds float64. Rescale X and y.")]
    LeastSquares,
    #[error("the linear stage exceeds float64. Rescale X.")]
    LinearStage,
    #[error(
        "the polynomial of degree {degree} exceeds float64 on these rows. Lower the degree, or remove \
         extreme rows."
    )]
    Polynomial { degree: usize },
    #[error(
        "every degree failed in some fold, because a held-out error exceeds float64. Look for extreme \
         values in X."
    )]
    EveryDegree,
    #[error("the controls exceed float64. Rescale y.")]
    Controls,
    #[error(
        "the prediction for row {row} exceeds float64. Check that row for values far outside the training \
         range, or lower the degree."
    )]
    Prediction { row: usize },
}

/// What is wrong with one column of a raw table.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ColumnFault {
    #[error("holds {found}, where earlier rows held {expected}. Give it one type throughout.")]
    OtherKind { found: &'static str, expected: &'static str },
    #[error(
        "is text, but looks like a numeric column: {numeric} of its {distinct} distinct values read as \
         numbers, and {cell:?} at row {row} {}. Convert the column to numbers, or declare it categorical \
         with categorical_features.",
        if cell.parse::<f64>().is_ok() { "is stored as text" } else { "does not parse as one" }
    )]
    SpoiltNumbers { numeric: usize, distinct: usize, cell: String, row: usize },
    #[error(
        "is the only column, and each of its cells holds several fields, as {cell:?} does. Read the file \
         again with the separator {separator:?}."
    )]
    UnsplitRows { cell: String, separator: char },
    #[error("has more levels than the limit of {limit}. Drop it, or group its rare levels.")]
    TooManyLevels { limit: usize },
    #[error("has the code {code} at row {row}, but only {levels} levels.")]
    NoSuchCode { code: f64, row: usize, levels: usize },
    #[error("has the bounds ({low}, {high}). Give two finite numbers, with the lower one first.")]
    Bounds { low: f64, high: f64 },
    #[error("holds levels, which have no bounds. Give bounds as a dict that names only numeric columns.")]
    BoundedLevels,
}
