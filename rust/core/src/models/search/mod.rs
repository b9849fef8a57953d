//! Choosing the degree by cross-validation, in four passes whatever the folds and degrees.

mod held_out;
mod model;
mod plan;
mod scoring;

pub(crate) use held_out::{HeldOutModel, HeldOutPass, held_out_values};
pub use model::RegressorSearch;
pub(crate) use plan::Search;
pub use plan::SearchSettings;
pub(crate) use scoring::ScorePass;
