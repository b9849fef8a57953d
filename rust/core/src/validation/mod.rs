//! Splits, scores, the tie rule and intervals.

mod intervals;
mod mean_errors;
mod r2;
mod scorer;
mod scores;
mod sites;
mod splits;

pub use intervals::Residuals;
pub(crate) use intervals::SAMPLED_ROWS;
pub use mean_errors::{Errors, PooledErrors};
pub use r2::R2Summary;
pub(crate) use scorer::FoldScorer;
pub use scores::{Scores, Scoring};
pub use sites::find_sites;
pub use splits::{Split, SplitCollector, weights_within};
