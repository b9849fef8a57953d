//! Fast polynomial regression on tabular data: the mathematics behind the `eikg` Python package.
//!
//! ```
//! use eikg_core::{Predict, Regressor, Rows, Settings};
//! use ndarray::array;
//!
//! let x = array![[0.0], [1.0], [2.0], [3.0]];
//! let y = array![1.0, 2.0, 5.0, 10.0];
//! let model = Regressor::fit(&Rows::new(x.view(), y.view())?, 2, &Settings::default())?;
//! let predicted = model.predict(&array![[1.5]].view().into())?;
//! assert!((predicted[0] - 3.25).abs() < 1e-12);
//! # Ok::<(), eikg_core::Error>(())
//! ```
//!
//! Work uses every core unless it is wrapped in [`run`], which also offers progress and cancelling.

#![warn(missing_docs)]

// The floors, from the lowest. Each uses only those before it.
mod errors;

mod engine;

mod expression;

mod inputs;
mod validation;

mod models;

mod explain;
mod export;
mod format;
mod remote;

/// Bézier models on simplices and their products.
pub mod bezier {
    pub use crate::models::bezier::{
        Bezier, BezierFit, BezierSettings, Domain, FitOptions, FoldFit, MatrixReport, Space, Status,
        cross_validate,
    };
}

pub use engine::linalg::{load_lapack, set_lapack_folder};
pub use engine::pass::{Driver, Portable, Summaries};
pub use engine::predict::{Notes, Output, Predict, Unexpected, require_result_memory};
pub use engine::rows::{Column, ColumnKind, Dictionary, Folds, NumberType, Rows, Table, check_weights};
pub use engine::runtime::{Observer, Options, run};
pub use engine::simd::instruction_set;
pub use errors::{
    ColumnFault, ColumnLabel, Damage, DataError, Error, FileError, FoldError, GroupError, LapackError,
    MemoryLimit, MemoryRequest, MessageError, Overflow, ParameterError, Result, SpaceError, Unsupported,
};
pub use explain::{
    Contributions, Effect, Effects, RoundingMove, ShapleySettings, SobolIndices, SobolSettings,
};
pub use export::{Dialect, Query, Style, onnx};
pub use expression::{
    Expression, Function, KernelFactor, KernelSum, Nearness, Operation, Step, Summand, Sums, Value,
};
pub use format::{FORMAT_VERSION, Saved};
pub use inputs::Encoding;
#[doc(hidden)]
pub use inputs::encode_rows;
pub use models::grouped::{Group, GroupSettings, Grouped, Key, KeyColumn, Partition, factorise};
pub use models::kolmogorov_gabor::{KolmogorovGabor, KolmogorovGaborSettings};
pub use models::model::Model;
pub use models::networks::{
    Candidate, Cascade, CascadeSearch, Combinations, MAX_LAYERS, Stack, StackHeldOut,
};
pub use models::pursuit::{Loss, Pursuit, PursuitSettings};
pub use models::regressor::{MAX_DEGREE, Regressor, Report, Settings, Spectrum};
pub use models::search::{RegressorSearch, SearchSettings};
pub use remote::{Accumulator, Remote};
pub use validation::{
    Errors, Intervals, Margins, PooledErrors, R2Summary, Residuals, Scores, Scoring, Split, SplitCollector,
};
