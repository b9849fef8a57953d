//! Version 1 of the file format. **It is frozen:** nothing here may change, or use a type of the models.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reals;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Content {
    pub estimator: String,
    pub parameters: Map<String, Value>,
    pub feature_names: Option<Vec<String>>,
    pub model: Model,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant)]
pub enum Model {
    Regressor(Regressor),
    RegressorSearch(RegressorSearch),
    Cascade(Cascade),
    CascadeSearch(CascadeSearch),
    Stack(Stack),
    Bezier(Bezier),
    Pursuit(Pursuit),
}

#[derive(Deserialize)]
pub struct Regressor {
    pub predictor: Predictor,
    pub report: Report,
}

#[derive(Serialize, Deserialize)]
pub struct Predictor {
    pub latent: Latent,
    pub curve: Curve,
}

#[derive(Serialize, Deserialize)]
pub struct Latent {
    pub offset: f64,
    pub terms: Vec<[f64; 2]>,
}

/// Files also hold a `rank` here, which repeats the report's `rank_latent`.
#[derive(Serialize, Deserialize)]
pub struct Curve {
    pub centre: f64,
    pub unit: f64,
    pub coefficients: Vec<f64>,
    pub slope: f64,
    pub band: Option<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    #[serde(with = "reals::many")]
    pub beta: Vec<f64>,
    #[serde(with = "reals::one")]
    pub intercept_1: f64,
    #[serde(with = "reals::one")]
    pub latent_mean: f64,
    #[serde(with = "reals::one")]
    pub latent_scale: f64,
    #[serde(with = "reals::many")]
    pub alpha: Vec<f64>,
    #[serde(with = "reals::one")]
    pub intercept_2: f64,
    pub rank: usize,
    pub rank_latent: usize,
    #[serde(with = "reals::many")]
    pub singular_values: Vec<f64>,
    #[serde(with = "reals::many")]
    pub singular_values_latent: Vec<f64>,
}

#[derive(Deserialize)]
pub struct RegressorSearch {
    pub regressor: Regressor,
    pub scores: Scores,
    pub residuals: Residuals,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scoring {
    NegMeanSquaredError,
    NegRootMeanSquaredError,
    NegMeanAbsoluteError,
    R2,
}

#[derive(Serialize, Deserialize)]
pub struct Scores {
    pub scoring: Scoring,
    pub unit: f64,
    pub folds: usize,
    #[serde(with = "reals::many")]
    pub losses: Vec<f64>,
    pub selected_degree: Option<usize>,
}

#[derive(Deserialize)]
pub struct Residuals {
    pub quantiles: Vec<f64>,
}

#[derive(Deserialize)]
pub struct Cascade {
    pub base_scale: Vec<f64>,
    pub prediction_scales: Vec<f64>,
    pub multipliers: Vec<f64>,
    pub layers: Vec<Regressor>,
}

#[derive(Deserialize)]
pub struct CascadeSearch {
    pub cascade: Cascade,
    pub scores: Vec<Scores>,
    pub residuals: Residuals,
}

#[derive(Deserialize)]
pub struct Stack {
    pub width: usize,
    pub ranking: Vec<Candidate>,
    pub selected: Vec<RegressorSearch>,
    pub second_level: RegressorSearch,
}

#[derive(Serialize, Deserialize)]
pub struct Candidate {
    pub combination: Vec<usize>,
    pub degree: Option<usize>,
    #[serde(with = "reals::many")]
    pub losses: Vec<f64>,
}

#[derive(Deserialize)]
pub struct Bezier {
    pub space: Vec<Simplex>,
    pub outputs: usize,
    pub members: Vec<Vec<f64>>,
    pub domain: Option<Domain>,
}

#[derive(Serialize, Deserialize)]
pub struct Simplex {
    pub dimension: usize,
    pub degree: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Domain {
    pub bounds: Vec<[f64; 2]>,
    pub in_simplex: bool,
}

#[derive(Deserialize)]
pub struct Pursuit {
    pub width: usize,
    pub warps: Vec<Warp>,
    pub terms: Vec<Term>,
    pub members: usize,
    pub centre: f64,
    pub unit: f64,
    pub band: Option<[f64; 2]>,
    pub importances: Vec<f64>,
    pub steps: usize,
    pub residuals: Residuals,
}

#[derive(Serialize, Deserialize)]
pub struct Warp {
    pub column: usize,
    pub centre: f64,
    pub slope: f64,
    pub bend: Option<[f64; 2]>,
}

#[derive(Deserialize)]
pub struct Term {
    pub weights: Vec<f64>,
    pub bias: f64,
    pub coefficients: Vec<f64>,
    pub reach: [f64; 2],
}
