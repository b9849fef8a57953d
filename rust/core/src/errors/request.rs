//! Requests that cannot be met: bad parameters, bad folds, and calls that a model does not offer.

use num_bigint::BigUint;

/// A parameter that is out of its range, or that does not suit another.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ParameterError {
    #[error("{name} must be >= {least} and an integer, got {value}.")]
    TooSmall { name: &'static str, least: usize, value: usize },
    #[error("{name}={value} exceeds the limit of {limit}. Lower it.")]
    TooLarge { name: &'static str, limit: usize, value: usize },
    #[error("{name} must be a finite number >= 0, got {value}.")]
    Negative { name: &'static str, value: f64 },
    #[error("coverage must be between 0 and 1, such as 0.9, got {0}.")]
    Coverage(f64),
    #[error(
        "min_combination_size={min_size} cannot exceed max_combination_size={max_size}. Lower the one or \
         raise the other."
    )]
    SizesReversed { min_size: usize, max_size: usize },
    #[error(
        "max_combination_size={max_size} cannot exceed the number of features (n_features={width}). Lower \
         it."
    )]
    SubsetTooLarge { max_size: usize, width: usize },
    #[error("The search has {} candidates, exceeding max_candidates={max_candidates} (about {} first-level \
         regressor fits). Lower max_combination_size, or raise max_candidates.", times(count, 1), times(count, *fits_each))]
    TooManyCandidates { count: Option<BigUint>, max_candidates: usize, fits_each: usize },
    #[error(
        "top_k={top_k} cannot exceed the number of generated candidates ({count}). Lower top_k to at most \
         {count}."
    )]
    TooFewCandidates { top_k: usize, count: usize },
    #[error("The model has {width} features, but {found} names were given.")]
    NameCount { found: usize, width: usize },
    #[error(
        "One row cannot be its own background: its prediction would be the base value. Pass background=, such \
         as the training rows."
    )]
    NoBackground,
    #[error("SQL cannot hold the character NUL, which {0:?} has. Rename it.")]
    NulInSql(String),
}

/// A multiple of a count, which is `None` where it is beyond counting.
fn times(count: &Option<BigUint>, factor: usize) -> String {
    count.as_ref().map_or("over 1e308".into(), |count| (count * factor).to_string())
}

/// Folds that do not suit the rows or the search.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum FoldError {
    #[error("cv={count} cannot exceed the number of samples (n_samples={rows}). Lower cv.")]
    MoreFoldsThanRows { count: usize, rows: usize },
    #[error("The shuffled order must name every row once.")]
    NotAPermutation,
    #[error("cv gave no splits. If it is a generator, it is used up: pass a list.")]
    NoSplits,
    #[error("cv split {fold} names row {row}, but X has only {rows} rows.")]
    RowOutOfRange { fold: usize, row: usize, rows: usize },
    #[error(
        "Fold {split} has no {side} weight: it is empty, or every weight in it is zero. Use fewer or \
         other folds, or drop the rows of weight zero."
    )]
    Weightless { split: usize, side: &'static str },
    #[error("The folds were made for {covered} rows, but there are {rows}.")]
    OtherRowCount { covered: usize, rows: usize },
    #[error(
        "scoring=\"r2\" needs at least 2 validation samples in every fold, but fold {fold} has 1. Lower \
         cv, or use another scoring."
    )]
    TooFewRowsForR2 { fold: usize },
    #[error("On rows that are not in memory, the combinatorial network needs folds that test each row once.")]
    NotAPartition,
    #[error(
        "No split trains on a row that a split tests, so the second level has no rows. Use more splits in \
         cv."
    )]
    NoSecondLevelRows,
    /// The caller's own message.
    #[error("{0}")]
    Refused(String),
}

/// A call that this model does not offer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Unsupported {
    #[error("This model has no single latent.")]
    NoSingleLatent,
    #[error(
        "This model is a sum over its training rows, so it has no formula and no SQL query. Export it with \
         eikg.export.to_onnx, or fit a PolynomialPursuitRegressor, which has both."
    )]
    NoFormula,
    #[error(
        "The query would need {found} columns in one step, and this database allows {limit}. Fit a smaller \
         model, or export it with eikg.export.to_onnx."
    )]
    QueryTooWide { found: usize, limit: usize },
    #[error("This model has no held-out errors, so it has no intervals.")]
    NoIntervals,
    #[error("No held-out row was sampled, so there is no interval. Test more rows.")]
    NoHeldOutRows,
}
