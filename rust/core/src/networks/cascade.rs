//! A cascade of regressors, each fed the last one's prediction and a higher power of the columns.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::layer::{Prefix, max_abs_scale, next_input};
use super::layer_pass::{Gathered, summarise_splits};
use crate::error::{Result, check_count};
use crate::features::{Features, Scratch};
use crate::pass::Driver;
use crate::predict::{Forward, Predict};
use crate::regressor::{Curve, MAX_DEGREE, Regressor, Settings};
use crate::rows::{Folds, Piece};
use crate::runtime;
use crate::summary::{Summary, summarise_all};

/// The most layers accepted.
pub const MAX_LAYERS: usize = 100;

/// A fitted cascade.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cascade {
    /// Each column's largest absolute training value.
    pub base_scale: Vec<f64>,
    /// The same of each prediction that is passed on.
    pub prediction_scales: Vec<f64>,
    /// What each column is multiplied by before it is raised to a power.
    pub(crate) multipliers: Vec<f64>,
    pub(crate) layers: Vec<Regressor>,
    /// The columns in whose powers a training value underflowed to zero. It is not saved.
    #[serde(skip)]
    pub underflowed: BTreeSet<usize>,
}

impl Cascade {
    /// Fits one layer per entry of `degrees`, in two passes each.
    pub fn fit(driver: &impl Driver, degrees: &[usize], settings: &Settings) -> Result<Self> {
        check_count("n_layers", degrees.len(), MAX_LAYERS)?;
        degrees.iter().try_for_each(|&degree| check_count("degree", degree, MAX_DEGREE))?;
        settings.check()?;
        runtime::plan(2 * degrees.len());
        let mut summary = summarise_all(driver)?;
        let mut prefix = Prefix::new(&summary, settings);
        let mut cascade = Self::start(&summary, &prefix);
        for (index, &degree) in degrees.iter().enumerate() {
            if index > 0 {
                let gathered = summarise_splits(driver, &Folds::WHOLE, [(prefix.clone(), None)])?.remove(0);
                cascade.note_input(&gathered);
                summary = gathered.summary;
            }
            let layer =
                Regressor::from_summary(driver, Features::Layer(prefix.clone()), &summary, degree, settings)?;
            prefix.push(layer.predictor.clone());
            cascade.layers.push(layer);
        }
        Ok(cascade)
    }

    /// A cascade that has its scales, and no layer yet.
    pub(super) fn start(table: &Summary, prefix: &Prefix) -> Self {
        Self {
            base_scale: table.frames[..table.features()].iter().map(max_abs_scale).collect(),
            prediction_scales: Vec::new(),
            multipliers: prefix.multipliers.to_vec(),
            layers: Vec::new(),
            underflowed: BTreeSet::new(),
        }
    }

    /// Takes note of the input of a layer after the first.
    pub(super) fn note_input(&mut self, input: &Gathered) {
        self.prediction_scales.push(max_abs_scale(&input.summary.frames[0]));
        self.underflowed.extend(&input.underflowed);
    }

    /// Each layer's degree.
    pub fn degrees(&self) -> Vec<usize> {
        self.layers.iter().map(Regressor::degree).collect()
    }

    /// Each layer as a regressor of its own. The first reads `X / base_scale`, and layer `l` after it
    /// reads `[prediction / prediction_scale, (X / base_scale)^l]`.
    pub fn layers(&self) -> Vec<Regressor> {
        let scales = std::iter::once(&self.base_scale[..]).chain(self.prediction_scales.chunks(1));
        self.layers.iter().zip(scales).map(|(layer, scales)| layer.with_inputs_divided_by(scales)).collect()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let fits = |(index, layer): (usize, &Regressor)| {
            layer.is_consistent() && layer.width() == self.width() + index.min(1)
        };
        self.layers.len() == self.prediction_scales.len() + 1
            && self.multipliers.len() == self.width()
            && self.layers.iter().enumerate().all(fits)
    }
}

impl Forward for Cascade {
    fn features(&self) -> usize {
        self.base_scale.len()
    }

    fn row_cost(&self) -> usize {
        self.layers.iter().map(|layer| layer.row_cost() + 4 * self.width()).sum()
    }

    fn last_curve(&self) -> &Curve {
        self.layers[self.layers.len() - 1].last_curve()
    }

    fn predict_block(&self, x: &Piece, scratch: &mut Scratch) {
        let (last, earlier) = self.layers.split_last().expect("a cascade has a layer");
        last.predictor.apply(&mut next_input(
            &self.multipliers,
            earlier.iter().map(|layer| &layer.predictor),
            x,
            scratch,
        ));
    }
}
