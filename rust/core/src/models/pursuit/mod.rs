//! A sum of bounded polynomials, each of its own latent direction, all fitted together.

mod descent;
mod design;
mod fit;
mod jacobian;
mod leverage;
mod model;
mod passes;
mod sample;
mod settings;
mod warp;

pub use model::{Pursuit, Term};
pub use passes::{GradientPass, SamplePass};
pub use settings::PursuitSettings;
pub use warp::Warp;
