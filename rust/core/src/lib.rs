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

mod band;
pub mod bezier;
mod counting;
mod error;
mod features;
mod formula;
mod linalg;
mod metrics;
mod model;
mod networks;
mod pass;
mod predict;
mod pursuit;
mod reals;
mod regressor;
mod remote;
mod rows;
mod runtime;
mod saved;
mod search;
mod simd;
mod solve;
mod summary;

pub use error::{ColumnLabel, Error, Result};
pub use linalg::{load_lapack, set_lapack_folder};
pub use metrics::{Agreement, Errors, PooledErrors};
pub use model::Model;
pub use networks::{Candidate, Cascade, CascadeSearch, Combinations, MAX_LAYERS, Stack, StackHeldOut};
pub use pass::{Driver, Portable, Summaries};
pub use predict::{Notes, Output, Predict, require_result_memory};
pub use pursuit::{Pursuit, PursuitSettings, Term};
pub use regressor::{MAX_DEGREE, Regressor, Report, Settings, Spectrum};
pub use remote::{Accumulator, Remote};
pub use rows::{Column, Folds, Kind, Rows, SplitCollector, Table, check_weights};
pub use runtime::{Observer, Options, run};
pub use saved::{FORMAT_VERSION, Saved};
pub use search::{RegressorSearch, Residuals, Scores, Scoring, Search};
pub use simd::instruction_set;
