//! Splits, scores, the tie rule and intervals.

mod intervals;
mod mean_errors;
mod noise;
mod noise_fit;
mod r2;
mod residuals;
mod scorer;
mod scores;
mod sites;
mod splits;

pub(crate) use intervals::MarginMemory;
pub use intervals::{Intervals, Margins, TargetSign};
pub use mean_errors::{Errors, PooledErrors};
pub use noise::{Noise, NoiseFactor, ramp};
pub use noise_fit::{HeldOutRow, NoiseInput};
pub use r2::R2Summary;
pub(crate) use residuals::SAMPLED_ROWS;
pub use residuals::{Residuals, SampledPart};
pub(crate) use scorer::FoldScorer;
pub use scores::{Scores, Scoring};
pub use sites::find_sites;
pub use splits::{Split, SplitCollector, weights_within};
