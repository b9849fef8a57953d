//! The second pass: the summary of `[u, u², …, uᵈ, y]`. Each chunk takes the quickest of three routes
//! that is accurate on its rows: moments of the powers, moments of orthogonal polynomials, and
//! Householder QR.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Fit;
use super::basis::MAX_MOMENT_DEGREE;
use super::moments::{Moments, Verdict};
use crate::error::Result;
use crate::features::{Features, Scratch};
use crate::pass::Pass;
use crate::rows::{Batch, Block, Chunk, block_rows_for};
use crate::simd::vectorised;
use crate::summary::{Route, Summary, summarise};

/// Powers are held to this size, and a degree that reaches it fails alone.
pub const LARGEST_POWER: f64 = 1e300;

#[derive(Serialize, Deserialize)]
#[serde(bound = "F: Features")]
pub(crate) struct PowerPass<F> {
    pub fits: Vec<Fit<F>>,
    pub degree: usize,
}

/// Fills `powers` with `u, u², …, u^degree`.
fn build_powers(latent: &[f64], degree: usize, powers: &mut Block) {
    powers.reshape(latent.len(), degree);
    powers.column_mut(0).copy_from_slice(latent);
    vectorised!(|_simd| for k in 1..degree {
        let ([lower], [power]) = powers.split(k - 1, k);
        for ((power, lower), u) in power.iter_mut().zip(lower).zip(latent) {
            *power = (lower * u).clamp(-LARGEST_POWER, LARGEST_POWER);
        }
    });
}

impl<F: Features> Fit<F> {
    fn latent_of<'a>(&'a self, batch: &'a Batch, scratch: &'a mut Scratch) -> &'a [f64] {
        let inputs = self.features.build(&batch.x, batch.cell, scratch);
        self.stage.latent.project(inputs.columns, inputs.lanes.latent);
        inputs.lanes.latent
    }
}

impl<F: Features> Pass for PowerPass<F> {
    type Summary = Summary;
    const BACKWARDS: bool = true;
    const JOBS_PER_TASK: usize = 240;

    fn jobs(&self) -> usize {
        self.fits.len()
    }

    fn row_cost(&self) -> usize {
        let fit = &self.fits[0];
        self.fits.len()
            * (fit.features.row_cost() + 2 * fit.stage.latent.width() + self.degree * self.degree.max(8) + 12)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let fits = &self.fits[jobs];
        let cells: Vec<_> = fits.iter().map(|fit| chunk.folds.train(fit.split)).collect();
        let mut scratch = Scratch::default();
        let mut summaries = vec![None; fits.len()];
        let (mut pending, mut rest) = (Vec::new(), Vec::new());
        match self.degree <= MAX_MOMENT_DEGREE {
            true => pending.extend((0..fits.len()).map(|job| (job, Moments::of_powers(self.degree)))),
            false => rest.extend(0..fits.len()),
        }
        while !pending.is_empty() {
            let cells: Vec<_> = pending.iter().map(|(job, _)| cells[*job]).collect();
            chunk.sweep_by(block_rows_for(fits[0].stage.latent.width()), &cells, |index, batch| {
                let (job, moments) = &mut pending[index];
                moments.add(fits[*job].latent_of(batch, &mut scratch), batch, &fits[*job].stage.target);
            })?;
            pending.retain_mut(|(job, moments)| {
                match moments.judge(&fits[*job].stage.target) {
                    Verdict::Done(summary) => summaries[*job] = summary,
                    Verdict::Again => return true,
                    Verdict::Unfit => rest.push(*job),
                }
                false
            });
        }
        let cells: Vec<_> = rest.iter().map(|&job| cells[job]).collect();
        let mut powers = Block::default();
        let accurate = summarise(chunk, &cells, Route::Householder, |index, batch, add| {
            build_powers(fits[rest[index]].latent_of(batch, &mut scratch), self.degree, &mut powers);
            add((&powers).into());
        })?;
        rest.iter().zip(accurate).for_each(|(&job, summary)| summaries[job] = summary);
        Ok(summaries)
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}
