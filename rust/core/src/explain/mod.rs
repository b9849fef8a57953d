//! Why a model predicts what it does: contributions, effects and Sobol indices, for any model.

mod effects;
mod ranges;
mod rounding;
mod shapley;
mod sobol;
mod subject;

pub use effects::{Effect, Effects};
pub use rounding::RoundingMove;
pub use shapley::{Contributions, ShapleySettings};
pub use sobol::{SobolIndices, SobolSettings};
