//! Version 2 of the file format, which holds inputs, predictor and evidence apart. **It is frozen:**
//! nothing here may change, or use a type of the models. Parts that did not change are those of version 1.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{reals, v1};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Content {
    pub estimator: String,
    pub parameters: Map<String, Value>,
    pub inputs: Inputs,
    pub predictor: Predictor,
    pub evidence: Evidence,
}

#[derive(Serialize, Deserialize)]
pub struct Inputs {
    pub width: usize,
    pub names: Option<Vec<String>>,
    /// For a model that takes raw tables.
    pub columns: Option<Vec<Column>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    Ignored,
    Number { is_time: bool, has_gaps: bool, codes: Vec<f64>, fill: f64, range: [f64; 2] },
    Levels { texts: Vec<String>, has_gaps: bool, rare_share: f64 },
}

#[derive(Serialize, Deserialize)]
pub struct Predictor {
    pub model: Model,
    pub intervals: Option<Intervals>,
}

#[derive(Serialize, Deserialize)]
pub struct Intervals {
    pub quantiles: Vec<f64>,
    pub observations: Option<f64>,
    pub tail: f64,
    pub noise: Noise,
    pub sides: [Noise; 2],
    pub stops_at_zero: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Noise {
    pub factors: Vec<NoiseFactor>,
    pub limits: [f64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct NoiseFactor {
    pub column: Option<usize>,
    pub knots: Vec<f64>,
    pub values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Regressor(v1::Predictor),
    Cascade { multipliers: Vec<f64>, layers: Vec<v1::Predictor> },
    Stack { members: Vec<Member>, second_level: v1::Predictor },
    Bezier(Bezier),
    Pursuit(Pursuit),
    KolmogorovGabor { rows: Vec<Vec<f64>>, responses: Vec<Response> },
    Grouped { keys: Vec<KeyColumn>, groups: Vec<Group>, pooled: Option<Box<Part>> },
}

#[derive(Serialize, Deserialize)]
pub struct KeyColumn {
    pub position: usize,
    pub value_type: String,
}

#[derive(Serialize, Deserialize)]
pub struct Group {
    pub key: Vec<Option<String>>,
    pub size: usize,
    #[serde(with = "reals::one")]
    pub score: f64,
    pub model: Option<Part>,
    /// Why it has no model.
    pub failure: Option<String>,
}

/// A whole model inside a grouped one.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub columns: Option<Vec<Column>>,
    pub predictor: Predictor,
    pub evidence: Evidence,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub columns: Vec<usize>,
    pub regressor: v1::Predictor,
}

#[derive(Serialize, Deserialize)]
pub struct Bezier {
    pub space: Vec<v1::Simplex>,
    pub outputs: usize,
    pub members: Vec<Vec<f64>>,
    pub domain: Option<v1::Domain>,
    pub bands: Vec<Option<Band>>,
}

#[derive(Serialize, Deserialize)]
pub struct Band {
    pub limits: [f64; 2],
    pub intercept: f64,
    pub slopes: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Pursuit {
    pub warps: Vec<v1::Warp>,
    pub index: Vec<f64>,
    pub linear: Vec<f64>,
    pub levels: Vec<LevelEffects>,
    pub terms: Vec<Term>,
    pub centre: f64,
    pub unit: f64,
    pub band: Option<[f64; 2]>,
    pub follows_trend: bool,
    pub has_log_link: bool,
    pub doubts: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub trend: Pursuit,
    pub columns: Vec<ColumnKernel>,
    pub product: f64,
    pub linear: Vec<(v1::Warp, f64)>,
    pub constant: f64,
    pub centres: Vec<usize>,
    pub duals: Vec<f64>,
    pub witnesses: Vec<usize>,
    pub noises: Vec<f64>,
    pub intervals: Intervals,
}

#[derive(Serialize, Deserialize)]
pub struct ColumnKernel {
    pub basis: Basis,
    pub variances: Vec<f64>,
    pub rough: f64,
    pub main: f64,
    pub main_rough: f64,
    pub coefficients: Vec<f64>,
    pub heights: Vec<f64>,
    pub line: Option<Line>,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub centre: f64,
    pub slope: f64,
    pub limits: [f64; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Number {
        warp: v1::Warp,
        range: [f64; 2],
        means: Vec<f64>,
        gain: f64,
        gaps: Vec<(usize, f64)>,
        knots: Vec<f64>,
        ranks: Vec<f64>,
    },
    Levels {
        column: usize,
        shares: Vec<f64>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Term {
    pub inputs: Vec<usize>,
    pub weights: Vec<f64>,
    pub bias: f64,
    pub coefficients: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct LevelEffects {
    pub column: usize,
    pub effects: Vec<f64>,
    pub slots: Vec<u32>,
    pub shifts: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant)]
pub enum Evidence {
    None,
    Regressor { report: v1::Report, scores: Option<v1::Scores> },
    Cascade(CascadeEvidence),
    Stack { ranking: Vec<v1::Candidate>, members: Vec<(Search, Intervals)>, second_level: Search },
    Pursuit(PursuitEvidence),
}

#[derive(Serialize, Deserialize)]
pub struct CascadeEvidence {
    pub base_scale: Vec<f64>,
    pub prediction_scales: Vec<f64>,
    pub reports: Vec<v1::Report>,
    pub scores: Option<Vec<v1::Scores>>,
}

#[derive(Serialize, Deserialize)]
pub struct Search {
    pub report: v1::Report,
    pub scores: v1::Scores,
}

#[derive(Serialize, Deserialize)]
pub struct PursuitEvidence {
    pub members: usize,
    pub steps: usize,
    pub importances: Vec<f64>,
    pub reaches: Vec<[f64; 2]>,
}
