//! The rows that the kernel is fitted to, in a seeded order that keeps each site together.

use std::collections::HashMap;
use std::ops::Range;

use super::tuning::TUNING;
use crate::engine::linalg::CrossProducts;
use crate::engine::rows::scramble;
use crate::inputs::priority;
use crate::models::pursuit::{Entry, Training};

/// One entry of the training rows.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub entry: usize,
    /// Its row in the sample.
    pub row: usize,
    pub site: usize,
    pub weight: f64,
    /// Standardised, as it was given and as it has been pulled in.
    pub given: f64,
    pub target: f64,
}

/// Any first part of the list is a weighted sample of the sites.
pub fn in_random_order(training: &Training, seed: u64) -> Vec<Observation> {
    let observation = |(entry, (&Entry { row, site, target: given, weight }, (target, _))): (
        usize,
        (&Entry, (f64, f64)),
    )| { Observation { entry, row, site, weight, given, target } };
    let mut observations: Vec<_> =
        training.entries.iter().zip(training.working()).enumerate().map(observation).collect();
    // The entries of a row that recurs by nature are sites of their own.
    let (mut heaviest, mut next_site) =
        (HashMap::new(), 1 + observations.iter().map(|own| own.site).max().unwrap_or(0));
    let mut is_seen = vec![false; 1 + observations.iter().map(|own| own.row).max().unwrap_or(0)];
    for own in &mut observations {
        if std::mem::replace(&mut is_seen[own.row], true) {
            (own.site, next_site) = (next_site, next_site + 1);
        }
        let weight = heaviest.entry(own.site).or_insert(0.0);
        *weight = own.weight.max(*weight);
    }
    let claim =
        |own: &Observation| priority(heaviest[&own.site], (scramble(seed) as usize).wrapping_add(own.site));
    observations.sort_by_cached_key(|own| (!claim(own).to_bits(), own.site));
    observations
}

/// The runs of `observations` that share a site, as ranges.
pub fn site_ranges(observations: &[Observation]) -> impl Iterator<Item = Range<usize>> {
    let runs = observations.chunk_by(|a, b| a.site == b.site);
    runs.scan(0, |start, run| Some(std::mem::replace(start, *start + run.len())..*start))
}

pub fn sample_rows_of(observations: &[Observation]) -> Vec<usize> {
    observations.iter().map(|own| own.row).collect()
}

/// The variances of the two kinds of noise.
#[derive(Debug, Clone, Copy)]
pub struct NoiseVariances {
    /// Of a reading of weight 1.
    pub reading: f64,
    /// Of what the readings of a site share.
    pub site: f64,
}

impl NoiseVariances {
    /// Gives `add` a row, a column and the covariance of their noises, for the lower triangle.
    pub fn for_each_pair(&self, observations: &[Observation], mut add: impl FnMut(usize, usize, f64)) {
        for site in site_ranges(observations) {
            for column in site.clone() {
                add(column, column, self.reading / observations[column].weight);
                (column..site.end).for_each(|row| add(row, column, self.site));
            }
        }
    }
}

/// The errors with each site held out: `M⁻¹ v` within the site, where `matrix(i, j)` gives `M`.
pub fn solve_by_site(
    observations: &[Observation],
    values: &[f64],
    matrix: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    let of_site = |site: Range<usize>| {
        let mut square = CrossProducts::zeros(site.len());
        for (i, row) in site.clone().enumerate() {
            square.row_mut(i).iter_mut().zip(row..).for_each(|(entry, column)| *entry = matrix(row, column));
        }
        match square.cholesky(site.len()) {
            Some(factor) => factor.solve_normal(values[site].to_vec()),
            None => site.map(|row| values[row] / matrix(row, row)).collect(),
        }
    };
    site_ranges(observations).flat_map(of_site).collect()
}

/// Keeps only these `observations` in `training`, and returns the `values` of their entries.
pub fn keep_only(training: &mut Training, observations: &mut [Observation], values: &[f64]) -> Vec<f64> {
    let entries: Vec<_> = observations.iter().map(|own| own.entry).collect();
    training.keep_for_judging(&entries);
    observations.iter_mut().enumerate().for_each(|(entry, own)| own.entry = entry);
    entries.into_iter().map(|entry| values[entry]).collect()
}

/// The first readings of each site, where those of a table of many readings make it small enough to solve exactly.
pub fn first_readings(observations: &[Observation], training: &Training) -> Option<Vec<Observation>> {
    let sites = site_ranges(observations).count();
    let (each, has_many) = (TUNING.exact_rows / sites, observations.len() >= TUNING.many_readings * sites);
    let first = site_ranges(observations).flat_map(|site| observations[site].iter().take(each).copied());
    (each > 0 && has_many && training.is_limited_by_sites()).then(|| first.collect())
}
