//! The models: how each is fitted, and how it predicts.

pub mod band;
pub mod bezier;
pub mod grouped;
pub mod kolmogorov_gabor;
pub mod model;
pub mod networks;
pub mod pursuit;
pub mod regressor;
pub mod search;
