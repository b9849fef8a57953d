//! Bézier spaces, points and controls that do not suit each other.

use num_bigint::BigUint;

/// A Bézier space that cannot be made, or something that does not suit it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum SpaceError {
    #[error("A dimension or degree exceeds the limit of {limit}.")]
    FactorTooLarge { limit: usize },
    #[error("n_controls exceeds the limit of 1e308. Lower the degree.")]
    TooManyControls,
    #[error("degree={degree} exceeds the limit for this simplex, where the basis leaves float64. Lower it.")]
    DegreeTooHigh { degree: usize },
    #[error("degree {degrees:?} has {} entries, but the space has {factors} factor(s). Give one integer, or \
         one per factor.", degrees.len())]
    DegreeCount { degrees: Vec<usize>, factors: usize },
    #[error("degrees must name at least one degree.")]
    NoDegrees,
    #[error("All spaces must have the same dimensions, which must suit the columns.")]
    OtherDimensions,
    #[error(
        "{index:?} is no control of this space. Each of its factors, of dimensions {dimensions:?}, needs \
         dimension + 1 integers that sum to its degree in {degrees:?}."
    )]
    NoSuchControl { index: Vec<Vec<usize>>, dimensions: Vec<usize>, degrees: Vec<usize> },
    #[error("The coefficients must be finite, with n_controls={controls} rows.")]
    Coefficients { controls: BigUint },
    #[error(
        "The points have {found} columns, but this space needs {needed}: dimension + 1 barycentric \
         coordinates for each factor. For columns on an interval or a box, use to_barycentric."
    )]
    PointWidth { found: usize, needed: usize },
    #[error(
        "The point in row {row} is not barycentric: column {column} is {value}. Coordinates must be >= 0."
    )]
    NegativeCoordinate { row: usize, column: usize, value: f64 },
    #[error(
        "The point in row {row} is not barycentric: columns {first} to {last} sum to {sum}, not 1. Divide \
         them by their sum, or use to_barycentric."
    )]
    CoordinateSum { row: usize, first: usize, last: usize, sum: f64 },
    #[error("bounds has {pairs} (low, high) pairs, but X has {width} features.")]
    BoundsCount { pairs: usize, width: usize },
    #[error("The bounds of column {column} must have low <= high, got ({low:?}, {high:?}).")]
    BoundsReversed { column: usize, low: f64, high: f64 },
    #[error(
        "The bounds of column {column}, ({low:?}, {high:?}), are too wide or too narrow for float64. \
         Rescale it."
    )]
    BoundsOutOfRange { column: usize, low: f64, high: f64 },
    #[error(
        "X is {value:?} at row {row}, column {column}, outside its bounds ({low:?}, {high:?}). Widen \
         them, or clip X."
    )]
    OutsideBounds { row: usize, column: usize, value: f64, low: f64, high: f64 },
    #[error("Fixed control {row} is out of range: the space has n_controls={controls}, numbered from 0.")]
    FixedRow { row: usize, controls: f64 },
    #[error("Fixed control {row} has {found} values, but the samples have {outputs} output(s).")]
    FixedLength { row: usize, found: usize, outputs: usize },
    #[error("Fixed control {row} must be finite, got {values:?}.")]
    FixedNotFinite { row: usize, values: Vec<f64> },
}
