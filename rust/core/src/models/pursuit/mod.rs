//! A sum of bounded polynomials, each of its own latent direction, all fitted together.

mod assemble;
mod blending;
mod curvature;
mod descent;
mod ensemble;
mod fit;
mod input_map;
mod levels;
mod linear;
mod loss;
mod measure;
mod member;
mod model;
mod network;
mod polish;
mod predictor;
mod prior;
mod refit;
mod row_space;
mod screening;
mod settings;
mod term;
mod training;
mod tuning;
mod uncertainty;
mod warp;

pub use input_map::InputMap;
pub use loss::Loss;
pub use model::Pursuit;
pub use polish::GradientPass;
pub use predictor::{LevelEffects, PursuitPredictor, Term};
pub use refit::ResidualPass;
pub use settings::PursuitSettings;
pub use warp::Warp;
