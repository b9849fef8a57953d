//! The values that a model's columns had in training, as far as the model remembers them.

use ndarray::ShapeBuilder;
use sobol_burley::NUM_DIMENSIONS;

use super::subject::Cells;
use crate::engine::rows::scramble;
use crate::inputs::ColumnEncoding;
use crate::models::model::Model;
use crate::models::networks::CascadeSearch;
use crate::models::regressor::{RegressorPredictor, Report};
use crate::models::search::RegressorSearch;

/// The values that one column takes, each of which is as likely as any other.
#[derive(Debug, Clone)]
pub enum Marginal {
    Range([f64; 2]),
    /// Sorted, and with repeats.
    Values(Vec<f64>),
}

impl Marginal {
    /// The even spread with this mean and standard deviation.
    fn around(centre: f64, deviation: f64) -> Self {
        let reach = if deviation.is_finite() { 3f64.sqrt() * deviation.abs() } else { 0.0 };
        Self::Range([centre - reach, centre + reach])
    }

    /// The value below which lies `share` of the others, which is less than 1.
    pub fn quantile(&self, share: f64) -> f64 {
        match self {
            Self::Range([low, high]) => (1.0 - share) * low + share * high,
            Self::Values(values) => values[(share * values.len() as f64) as usize],
        }
    }
}

/// A reported weight is the slope times the column's deviation, if the columns and the latent were standardised.
fn of_regressor(predictor: &RegressorPredictor, report: &Report) -> Vec<Marginal> {
    let marginal = |(&[centre, slope], beta): (&[f64; 2], &f64)| {
        Marginal::around(centre, beta / report.latent_scale / slope)
    };
    predictor.latent.terms.iter().zip(&report.beta).map(marginal).collect()
}

/// Each column's training range or levels. The regressors remember only a mean and a deviation.
pub fn training_marginals(model: &Model) -> Vec<Marginal> {
    let mut marginals = vec![Marginal::Range([0.0; 2]); model.predictor().width()];
    match model {
        Model::Regressor(regressor) | Model::RegressorSearch(RegressorSearch { regressor, .. }) => {
            marginals = of_regressor(&regressor.predictor, &regressor.report)
        }
        Model::Cascade(cascade) | Model::CascadeSearch(CascadeSearch { cascade, .. }) => {
            let first = &cascade.predictor.layers[0];
            marginals = of_regressor(first, &cascade.reports[0]);
            // Later layers also use a column that has no slope in the first, whose largest size is known.
            for ((marginal, &[centre, slope]), largest) in
                marginals.iter_mut().zip(&first.latent.terms).zip(&cascade.base_scale)
            {
                if slope == 0.0 {
                    *marginal = Marginal::Range(
                        [-1.0, 1.0].map(|side| centre + side * (largest - centre.abs()).max(0.0)),
                    );
                }
            }
        }
        Model::Stack(stack) => {
            for ((columns, member), search) in stack.predictor.members.iter().zip(&stack.selected) {
                columns
                    .iter()
                    .zip(of_regressor(member, &search.regressor.report))
                    .for_each(|(&j, own)| marginals[j] = own);
            }
        }
        Model::Bezier(bezier) => {
            if let Some(domain) = &bezier.domain {
                marginals = domain.bounds.iter().copied().map(Marginal::Range).collect();
            }
        }
        // A version 1 file holds no ranges.
        Model::Pursuit(pursuit) => {
            for warp in pursuit.predictor.inputs.warps.iter().rev() {
                marginals
                    .get_mut(warp.column)
                    .into_iter()
                    .for_each(|own| *own = Marginal::around(warp.centre, 1.0 / warp.slope));
            }
        }
        Model::KolmogorovGabor(_) | Model::Grouped(_) => {}
    }
    for (marginal, column) in marginals.iter_mut().zip(model.encoding().iter().flat_map(|own| &own.columns)) {
        match column {
            ColumnEncoding::Number(number) if number.range[0] < number.range[1] => {
                *marginal = Marginal::Range(number.range)
            }
            ColumnEncoding::Levels(levels) => {
                *marginal = Marginal::Values((0..levels.texts.len()).map(|index| index as f64).collect())
            }
            _ => {}
        }
    }
    marginals
}

/// `count` rows of independent columns, by a scrambled Sobol sequence from its dimension `first` on.
pub fn draw(marginals: &[Marginal], count: usize, first: usize, seed: u64) -> Cells {
    let cell = |(row, j): (usize, usize)| {
        // Beyond the sequence's dimensions, it starts again with another seed.
        let (lap, dimension) = ((first + j) / NUM_DIMENSIONS as usize, (first + j) as u32 % NUM_DIMENSIONS);
        let seed = scramble(scramble(seed).wrapping_add(lap as u64)) as u32;
        marginals[j].quantile(sobol_burley::sample(row as u32, dimension, seed).into())
    };
    Cells::from_shape_fn((count, marginals.len()).f(), cell)
}
