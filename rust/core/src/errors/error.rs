//! The one error type.

use super::data::{ColumnFault, ColumnLabel, DataError, Overflow};
use super::request::{FoldError, ParameterError, Unsupported};
use super::space::SpaceError;
use super::system::{FileError, LapackError, MemoryLimit, MemoryRequest, MessageError};

/// The result of a fallible call.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. Its message gives the cause, the place and the remedy.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Parameter(#[from] ParameterError),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Folds(#[from] FoldError),
    #[error(transparent)]
    Space(#[from] SpaceError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Message(#[from] MessageError),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error(transparent)]
    Group(#[from] GroupError),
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
    #[error("Column {column} of X {fault}")]
    Column { column: ColumnLabel, fault: ColumnFault },
    /// The work was refused before it began.
    #[error("This needs about {:.3e} GB of working memory, {limit}: {request}", bytes / 1e9)]
    Memory { bytes: f64, limit: MemoryLimit, request: MemoryRequest },
    #[error("Overflow: {0}")]
    Overflow(#[from] Overflow),
    #[error("LAPACK failed: {0}")]
    Lapack(#[from] LapackError),
    /// The observer asked to stop.
    #[error("the work was cancelled")]
    Cancelled,
}

/// What a model for each group cannot do.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum GroupError {
    #[error(
        "{count} group(s) cannot be fitted. The first has the key {key} and {size} row(s): {cause} With \
         fallback=\"pooled\", such groups get a model of all rows."
    )]
    Unfitted { key: String, size: usize, count: usize, cause: Box<Error> },
    #[error(
        "No group had the key {0} at the fit. Leave out its rows, or fit with fallback=\"pooled\", which gives \
         new keys a model of all rows."
    )]
    UnseenKey(String),
    #[error(
        "Only the predictions of grouped EIKGPolynomialRegressor and EIKGPolynomialRegressorCV models can be \
         exported as one. For anything else, export model_for(key)."
    )]
    NotRegressors,
    #[error("The key columns have over {0} combinations, which is too many to export. Join them into one.")]
    TooManyCombinations(usize),
}

impl Error {
    /// The same failure in a larger table, given the places there of the rows and the columns that were used.
    pub(crate) fn within(mut self, rows: Option<&[usize]>, columns: &[usize]) -> Self {
        let (row, column) = match &mut self {
            Self::NonFinite { row, column, .. } => (Some(row), column.as_mut()),
            Self::Column {
                column,
                fault: ColumnFault::SpoiltNumbers { row, .. } | ColumnFault::NoSuchCode { row, .. },
            } => (Some(row), Some(column)),
            Self::Column { column, .. } => (None, Some(column)),
            Self::Overflow(Overflow::Prediction { row })
            | Self::Data(DataError::NegativeWeight { row, .. } | DataError::OutsideLossDomain { row, .. })
            | Self::Space(SpaceError::OutsideBounds { row, .. }) => (Some(row), None),
            _ => (None, None),
        };
        row.zip(rows).into_iter().for_each(|(row, rows)| *row = rows[*row]);
        column.into_iter().for_each(|column| column.position = columns[column.position]);
        self
    }
}

impl ColumnFault {
    pub(crate) fn in_column(self, position: usize) -> Error {
        Error::Column { column: ColumnLabel { position, name: None }, fault: self }
    }
}

/// Returns the error unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $error:expr $(,)?) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::from($error));
        }
    };
}
pub(crate) use ensure;
