//! The two-stage regressor: a linear latent of the columns, then a polynomial of that latent.

mod curve;
mod curves;
mod features;
mod fit;
mod forward;
mod latent;
mod layers;
mod model;
mod moments;
mod powers;
mod predictor;
mod recurrence;
mod report;
mod scratch;
mod settings;
mod spectrum;
mod stage_one;
mod stage_two;

pub use curve::{Curve, clamp};
pub use features::Features;
pub(crate) use fit::Fit;
pub use forward::Forward;
pub(crate) use forward::{forward_intervals, run_forward};
pub use latent::Latent;
pub use layers::{Layers, max_abs_scale, next_input};
pub use model::Regressor;
pub(crate) use powers::PowerPass;
pub(crate) use predictor::RegressorPredictor;
pub use report::Report;
pub use scratch::{Scratch, StageInput};
pub use settings::{MAX_DEGREE, Settings};
pub use spectrum::Spectrum;
pub use stage_one::LinearStage;
