//! What is read off a fitted response on its training rows.

use super::observations::{NoiseVariances, Observation, sample_rows_of, site_ranges};
use super::response::Response;
use super::tuning::TUNING;
use crate::engine::rows::Block;
use crate::inputs::Sample;
use crate::models::pursuit::{
    Entry, LevelEffects, Prepared, PursuitPredictor, Training, intervals_of, standardise,
};
use crate::validation::{HeldOutRow, Residuals};

/// Gives each unseen level the average effect of its column.
pub fn average_unseen_levels(trend: &mut PursuitPredictor, sample: &Sample) {
    let total: f64 = sample.rows.iter().map(|row| row.weight).sum();
    for LevelEffects { column, effects, .. } in &mut trend.levels {
        let mean = sample
            .column(*column)
            .iter()
            .zip(&sample.rows)
            .map(|(&level, row)| row.weight / total * effects[level as usize])
            .sum();
        *effects.last_mut().expect("the unseen level") = mean;
    }
}

/// For each of the caller's columns, the standard deviation of what it adds to the predictions of these rows.
pub fn measure_doubts(response: &Response, sample: &Sample, observations: &[Observation]) -> Vec<f64> {
    let (trend, count, mut encoded) = (&response.trend, observations.len(), Block::default());
    sample.gather(&sample_rows_of(observations), &mut encoded);
    let mut parts = trend.trend_parts(&encoded, count);
    let of_kernel = response.by_column(&encoded, &response.points(&encoded, count, &[]), None);
    for (j, column) in response.kernel.columns.iter().enumerate() {
        parts[column.basis.column()]
            .iter_mut()
            .zip(of_kernel.chunks_exact(response.mains.len()))
            .for_each(|(part, row)| *part += row[j]);
    }
    let weights: Vec<_> = observations.iter().map(|own| own.weight).collect();
    let deviation = |part: &Vec<f64>| {
        Some(standardise(part, &weights).1)
            .filter(|&slope| slope > 0.0)
            .map_or(0.0, |slope| trend.unit / slope)
    };
    parts.iter().map(deviation).collect()
}

/// One row of each of the first sites, and the variance of its noise. Rows that are left out still lower the
/// posterior variance, as if these were that much less noisy.
pub fn choose_witnesses(
    observations: &[Observation],
    noise: NoiseVariances,
    sample: &Sample,
) -> (Vec<usize>, Vec<f64>) {
    let sites: Vec<_> = site_ranges(observations).map(|site| &observations[site]).collect();
    let share = (TUNING.witnesses as f64 / sites.len() as f64).min(1.0) / sample.growth();
    let witness = |site: &&[Observation]| {
        (site[0].row, share * (noise.site + noise.reading / site.iter().map(|own| own.weight).sum::<f64>()))
    };
    sites.iter().take(TUNING.witnesses).map(witness).unzip()
}

/// The intervals from each entry's held-out prediction, whose error is too small by the factor `flattery`.
pub fn calibrate_response(
    Prepared { sample, inputs, .. }: &Prepared,
    training: &Training,
    held_out: &[f64],
    flattery: f64,
) -> Residuals {
    let (centre, unit, scale) =
        (training.scale.centre, training.scale.unit(), training.observations() / training.readings());
    let row = |(&Entry { row, site, target, weight }, &sum): (&Entry, &f64)| HeldOutRow {
        prediction: centre + unit * sum,
        error: flattery * unit * (target - sum),
        weight: scale * weight,
        site,
        row,
    };
    intervals_of(training.entries.iter().zip(held_out).map(row), &inputs.encoding, sample, training).into()
}
