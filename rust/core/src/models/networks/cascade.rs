//! A cascade of regressors, each fed the last one's prediction and a higher power of the columns.

use std::collections::BTreeSet;

use super::layer_pass::{LayerSummary, summarise_splits};
use crate::engine::checked::{Checked, check_count};
use crate::engine::pass::Driver;
use crate::engine::predict::Predict;
use crate::engine::rows::{Folds, Piece};
use crate::engine::runtime;
use crate::engine::summary::{Summary, summarise_all};
use crate::errors::Result;
use crate::expression::{Expression, Lower, Operation, Value};
use crate::models::regressor::{
    Curve, Features, Forward, Layers, MAX_DEGREE, Regressor, Report, Scratch, Settings, max_abs_scale,
    next_input,
};

/// The most layers accepted.
pub const MAX_LAYERS: usize = 100;

/// A fitted cascade.
#[derive(Debug, Clone)]
pub struct Cascade {
    /// Each column's largest absolute training value.
    pub base_scale: Vec<f64>,
    /// The same of each prediction that is passed on.
    pub prediction_scales: Vec<f64>,
    pub(crate) predictor: Layers,
    /// One for each layer.
    pub(crate) reports: Vec<Report>,
    /// The columns in whose powers a training value underflowed to zero. It is not saved.
    pub underflowed: BTreeSet<usize>,
}

impl Cascade {
    /// Fits one layer per entry of `degrees`, in two passes each.
    pub fn fit(driver: &impl Driver, degrees: &[usize], settings: &Settings) -> Result<Self> {
        check_count("n_layers", degrees.len(), MAX_LAYERS)?;
        degrees.iter().try_for_each(|&degree| check_count("degree", degree, MAX_DEGREE))?;
        let settings = &Checked::new(*settings)?;
        runtime::plan(2 * degrees.len());
        let mut summary = summarise_all(driver)?;
        let mut cascade = Self::start(&summary, settings);
        for (index, &degree) in degrees.iter().enumerate() {
            let earlier = cascade.predictor.clone();
            if index > 0 {
                let summarised =
                    summarise_splits(driver, &Folds::WHOLE, [(earlier.clone(), None)])?.remove(0);
                cascade.note_input(&summarised);
                summary = summarised.summary;
            }
            cascade.push(Regressor::from_summary(
                driver,
                Features::Layer(earlier),
                &summary,
                degree,
                settings,
            )?);
        }
        Ok(cascade)
    }

    /// A cascade that has its scales, and no layer yet.
    pub(super) fn start(table: &Summary, settings: &Checked<Settings>) -> Self {
        Self {
            base_scale: table.stats[..table.features()].iter().map(max_abs_scale).collect(),
            prediction_scales: Vec::new(),
            predictor: Layers::new(table, settings),
            reports: Vec::new(),
            underflowed: BTreeSet::new(),
        }
    }

    pub(super) fn push(&mut self, layer: Regressor) {
        self.predictor.push(layer.predictor);
        self.reports.push(layer.report);
    }

    fn regressors(&self) -> impl Iterator<Item = Regressor> {
        let layers = self.predictor.layers.iter().zip(&self.reports);
        layers.map(|(layer, report)| Regressor { predictor: (**layer).clone(), report: report.clone() })
    }

    /// Takes note of the input of a layer after the first.
    pub(super) fn note_input(&mut self, input: &LayerSummary) {
        self.prediction_scales.push(max_abs_scale(&input.summary.stats[0]));
        self.underflowed.extend(&input.underflowed);
    }

    /// Each layer's degree.
    pub fn degrees(&self) -> Vec<usize> {
        self.predictor.layers.iter().map(|layer| layer.curve.degree()).collect()
    }

    /// Each layer as a regressor of its own. The first reads `X / base_scale`, and layer `l` after it
    /// reads `[prediction / prediction_scale, (X / base_scale)^l]`.
    pub fn layers(&self) -> Vec<Regressor> {
        let scales = std::iter::once(&self.base_scale[..]).chain(self.prediction_scales.chunks(1));
        self.regressors().zip(scales).map(|(layer, scales)| layer.with_inputs_divided_by(scales)).collect()
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let fits = |(index, layer): (usize, Regressor)| {
            layer.is_consistent() && layer.width() == self.width() + index.min(1)
        };
        self.reports.len() == self.predictor.layers.len()
            && self.reports.len() == self.prediction_scales.len() + 1
            && self.base_scale.len() == self.width()
            && self.regressors().enumerate().all(fits)
    }
}

impl Forward for Cascade {
    fn features(&self) -> usize {
        self.predictor.multipliers.len()
    }

    fn row_cost(&self) -> usize {
        self.predictor.row_cost()
    }

    fn last_curve(&self) -> &Curve {
        &self.predictor.layers.last().expect("a cascade has a layer").curve
    }

    fn predict_block(&self, x: &Piece, scratch: &mut Scratch) {
        let (last, earlier) = self.predictor.layers.split_last().expect("a cascade has a layer");
        last.apply(&mut next_input(
            &self.predictor.multipliers,
            earlier.iter().map(|layer| &**layer),
            x,
            scratch,
        ));
    }
}

impl Lower for Cascade {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let (inputs, Layers { multipliers, layers }) = (expression.inputs(), &self.predictor);
        let scale = |(&input, &multiplier)| (None, Operation::affine(0.0, [(input, 0.0, multiplier)]));
        let scaled = expression.add_all(inputs.iter().zip(multipliers.iter()).map(scale));
        let (mut columns, mut trend, has_band) = (inputs, None, self.last_curve().band.is_some());
        for (layer, number) in layers.iter().zip(1..) {
            expression.title(format!("layer {number}"));
            if number > 1 {
                let powers = scaled.iter().map(|&value| (None, Operation::Product(vec![(value, number)])));
                columns.extend(expression.add_all(powers));
            }
            let name = Some(format!("y{number}"));
            let (value, linear) =
                layer.lower_as(expression, &columns, &number.to_string(), name, number == 1 && has_band);
            (columns, trend) = (vec![value], trend.or(linear));
        }
        Ok(vec![self.last_curve().lower_clamp(expression, None, columns[0], trend)])
    }
}
