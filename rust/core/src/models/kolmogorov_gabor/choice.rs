//! Which rows of a large table become centres.

use itertools::Itertools;

use super::exact::errors_of_exact_fit;
use super::kernel::Kernel;
use super::observations::{NoiseVariances, Observation};
use super::tuning::TUNING;
use crate::engine::rows::scramble;
use crate::errors::Result;
use crate::inputs::{Sample, priority};

/// The number of centres for a table of this many rows.
pub fn centre_count(rows: usize) -> usize {
    let falling = ((TUNING.centre_work / rows as f64).sqrt() as usize).min(TUNING.exact_rows);
    let rising = ((TUNING.squares_per_row * rows as f64).sqrt() as usize).min(TUNING.most_centres);
    falling.max(rising).max(TUNING.least_centres)
}

/// Up to `count` rows whose features differ from each other. Some are drawn at random, and the others by how
/// badly a fit to those predicts them. The target of none of the first `judged` decides anything.
pub fn choose_centres(
    prior: (&Kernel, NoiseVariances),
    sample: &Sample,
    observations: &[Observation],
    judged: usize,
    count: usize,
) -> Result<Vec<usize>> {
    let (pilot, others) = observations.split_at(((TUNING.pilot_share * count as f64) as usize).min(judged));
    let (judged, candidates) = others.split_at(judged - pilot.len());
    let errors = errors_of_exact_fit(prior, sample, pilot, candidates)?;
    let claim = |&i: &usize| !priority(candidates[i].weight * errors[i].abs(), candidates[i].entry).to_bits();
    let by_error = (0..candidates.len()).sorted_by_cached_key(claim).map(|i| &candidates[i]);
    let columns: Vec<_> = prior.0.encoded_columns().unique().collect();
    let features = |&row: &usize| {
        columns.iter().fold(0, |hash: u64, &j| scramble(hash ^ sample.column(j)[row].to_bits()))
    };
    Ok(pilot
        .iter()
        .chain(by_error)
        .chain(judged)
        .map(|own| own.row)
        .unique_by(features)
        .take(count)
        .collect())
}
