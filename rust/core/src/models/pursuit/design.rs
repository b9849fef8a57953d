//! What a pursuit fit decides before its descent: the inputs, the number of terms and the first direction.

use super::jacobian::Layout;
use super::passes::Design;
use super::sample::Sample;
use super::settings::PursuitSettings;
use super::warp::{Warp, warp_block};
use crate::engine::checked::Checked;
use crate::engine::linalg::CrossProducts;
use crate::engine::rows::{Block, Chunk, Folds, RowSets};
use crate::engine::runtime;
use crate::engine::summary::{Route, Summary, summarise, summarise_all};
use crate::errors::{MemoryRequest, Result};
use crate::models::regressor::{LinearStage, Settings};

/// Beyond this many inputs only the first term reads them all, and the others the most promising.
const MAX_SHARED_INPUTS: usize = 128;
const SCREENED_INPUTS: usize = 32;
/// Beyond this many, the least promising are left out: a step costs the cube of the parameters.
const MAX_INPUTS: usize = 1200;

const USUAL_TERMS: f64 = 16.0;
const MOST_TERMS: f64 = 24.0;
const PARAMETERS_WANTED: f64 = 290.0;
const MAX_PARAMETERS: f64 = 500.0;
const OBSERVATIONS_PER_PARAMETER: f64 = 3.0;

/// A design, and the linear fit that every member's first term starts from.
pub struct Start {
    pub design: Design,
    /// On the warped inputs, scaled so that its values have a spread of 1.
    pub linear: Vec<f64>,
}

/// The sum of squares that a cubic in one squashed input explains: χ² with 3 degrees of freedom, if the
/// input is irrelevant.
fn promise(warp: &Warp, target: &Warp, sample: &Sample, targets: &[[f64; 2]]) -> f64 {
    let values: Vec<_> = sample.column(warp.column).iter().map(|[value, _]| *value).collect();
    let (mut inputs, mut products) = (vec![0.0; values.len()], CrossProducts::zeros(5));
    warp.apply(&values, &mut inputs);
    for (input, [y, weight]) in inputs.iter().zip(targets) {
        let v = input / (4.0 + input * input).sqrt();
        let row = [1.0, v, v * v, v * v * v, (y - target.centre) * target.slope];
        (0..5).for_each(|i| {
            products
                .row_mut(i)
                .iter_mut()
                .zip(&row[i..])
                .for_each(|(sum, value)| *sum += weight * row[i] * value)
        });
    }
    products.cholesky(0).map_or(0.0, |factor| {
        (1..4).map(|i| factor.row(i)[4].powi(2)).sum::<f64>() * sample.observations_per_weight()
    })
}

/// The inputs of a wide table to keep, most promising first. Those that show nothing one by one are
/// kept only if together they explain more than chance would.
fn worth_keeping(promises: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..promises.len()).collect();
    order.sort_by(|&a, &b| promises[b].total_cmp(&promises[a]));
    let beyond_chance = 2.0 * (promises.len() as f64).ln() + 8.0;
    let (strong, weak): (Vec<f64>, Vec<f64>) = promises.iter().partition(|&&promise| promise > beyond_chance);
    let freedom = 3.0 * weak.len() as f64;
    let is_dense = weak.iter().sum::<f64>() > freedom + 3.0 * (2.0 * freedom).sqrt();
    order.truncate(if is_dense { MAX_INPUTS } else { (strong.len() + SCREENED_INPUTS / 4).min(MAX_INPUTS) });
    order
}

impl Start {
    /// The start with warped inputs and, where that bends any, the start without.
    pub fn candidates(
        table: &Summary,
        sample: &Sample,
        observations: f64,
        settings: &PursuitSettings,
    ) -> Result<Vec<Self>> {
        // The sample is the same to the bit however the rows arrive, and so the fit is too. The whole
        // table serves for a column that varies too rarely for the sample to see.
        let sampled = runtime::with_steps_per_pass(0.0, || summarise_all(&sample.rows()))?;
        let sources = [&sampled, table].map(|summary| (summary, summary.deviations()));
        let standard = |column: usize| {
            let (summary, deviations) = &sources[usize::from(sampled.stats[column].is_constant())];
            let frame = summary.stats[column];
            let slope = Some(frame.scale / deviations[column])
                .filter(|slope| slope.is_finite() && !frame.is_constant());
            Warp { column, centre: frame.mean(), slope: slope.unwrap_or(0.0), bend: None }
        };
        let target = standard(table.features());
        let plain: Vec<_> = (0..table.features()).map(standard).filter(|warp| warp.slope > 0.0).collect();
        let mut pairs = runtime::map(plain.len(), 2000 * sample.count(), |j| {
            (plain[j].bent(sample.column(plain[j].column)).unwrap_or(plain[j]), plain[j])
        });
        if pairs.len() > MAX_SHARED_INPUTS
            || pairs.len() as f64 > (0.8 * observations).max(SCREENED_INPUTS as f64 / 2.0)
        {
            let targets = sample.column(table.features());
            let promises = runtime::map(pairs.len(), 400 * sample.count(), |j| {
                promise(&pairs[j].0, &target, sample, &targets)
            });
            pairs = worth_keeping(&promises).into_iter().map(|j| pairs[j]).collect();
        }

        let layout = layout(pairs.len(), observations, settings);
        let held = (settings.members + 16) as f64 * (layout.size() as f64).powi(2);
        runtime::require_memory(held, || MemoryRequest::Parameters(layout.size()))?;
        let (warped, plain): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let choices =
            if warped.iter().any(|warp| warp.bend.is_some()) { vec![warped, plain] } else { vec![plain] };
        choices
            .into_iter()
            .map(|warps| Self::new(Design { warps, target, layout: layout.clone() }, sample))
            .collect()
    }

    fn new(design: Design, sample: &Sample) -> Result<Self> {
        let (rows, mut inputs, size) = (sample.rows(), Block::default(), design.warps.len());
        let summary = summarise(
            &Chunk::new(&rows, &Folds::WHOLE, 0..rows.count()),
            &[RowSets::All],
            Route::Fastest,
            |_, piece, add| {
                warp_block(&design.warps, piece.x.block(), &mut inputs);
                add((&inputs).into());
            },
        )?
        .remove(0)
        .expect("a sample has rows");
        // The penalty grows with the number of inputs, so that a wide table does not start overfitted.
        let ridge = 0.01 * size as f64 / sample.observations_per_weight();
        let stage = LinearStage::fit(
            &summary,
            &|_| 1.0,
            &Checked::new(Settings { ridge, ..Settings::default() })?,
            false,
        )?;
        Ok(Self { design, linear: stage.latent.terms.iter().map(|[_, slope]| *slope).collect() })
    }
}

fn layout(inputs: usize, observations: f64, settings: &PursuitSettings) -> Layout {
    let shared = if inputs > MAX_SHARED_INPUTS { SCREENED_INPUTS } else { inputs };
    let per_term = (shared + 1 + settings.degree) as f64;
    // A step costs the square of the parameters, and few inputs need more terms for fine detail.
    let affordable =
        (PARAMETERS_WANTED / per_term).clamp(USUAL_TERMS, MOST_TERMS).min(MAX_PARAMETERS / per_term);
    let supported = (observations / OBSERVATIONS_PER_PARAMETER - (inputs - shared) as f64) / per_term;
    let terms = settings.terms.unwrap_or((affordable.min(supported) as usize).max(2));
    Layout {
        widths: (0..terms).map(|term| if term == 0 { inputs } else { shared }).collect(),
        degree: settings.degree,
    }
}
