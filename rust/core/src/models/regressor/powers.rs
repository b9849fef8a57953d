//! The second pass: the summary of `[u, u², …, uᵈ, y]`. Each chunk takes the quickest of three routes
//! that is accurate on its rows: moments of the powers, moments of orthogonal polynomials, and
//! Householder QR.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::fit::Fit;
use super::moments::{Moments, Verdict};
use super::recurrence::MAX_MOMENT_DEGREE;
use super::scratch::Scratch;
use crate::engine::pass::Pass;
use crate::engine::rows::{Block, Chunk, TrainingPiece};
use crate::engine::simd::vectorised;
use crate::engine::summary::{Route, Summary, summarise};
use crate::errors::Result;

/// Powers are held to this size, and a degree that reaches it fails alone.
pub const LARGEST_POWER: f64 = 1e300;

#[derive(Serialize, Deserialize)]
pub(crate) struct PowerPass {
    pub fits: Vec<Fit>,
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

impl Fit {
    fn latent_of<'a>(&'a self, piece: &'a TrainingPiece, scratch: &'a mut Scratch) -> &'a [f64] {
        let inputs = self.features.build(&piece.x, scratch);
        self.stage.latent.project(inputs.columns, inputs.row_values.latent);
        inputs.row_values.latent
    }
}

impl PowerPass {
    /// Fills in the summaries that moments can give, and returns the positions of the other fits.
    fn by_moments(
        &self,
        fits: &[Fit],
        chunk: &Chunk,
        summaries: &mut [Option<Summary>],
    ) -> Result<Vec<usize>> {
        let height = chunk.height_for(self.fits.len(), self.fits[0].stage.latent.width());
        // A latent of built columns costs more than its moments, so it is kept for a second try.
        let is_costly = self.fits[0].features.row_cost() > 0;
        let start = |job: usize| (job, Moments::of_powers(self.degree), VecDeque::<Vec<f64>>::new());
        let mut pending: Vec<_> = (0..fits.len()).map(start).collect();
        let (mut scratch, mut unfit, mut is_first) = (Scratch::default(), Vec::new(), true);
        while !pending.is_empty() {
            let sets: Vec<_> = pending.iter().map(|(job, ..)| chunk.folds.train(fits[*job].split)).collect();
            chunk.sweep_by(height, &sets, |index, piece| {
                let (job, moments, kept) = &mut pending[index];
                let (fit, earlier) = (&fits[*job], if is_first { None } else { kept.pop_front() });
                let latent = earlier.as_deref().unwrap_or_else(|| fit.latent_of(piece, &mut scratch));
                moments.add(latent, piece, &fit.stage.target);
                if is_first && is_costly {
                    kept.push_back(latent.to_vec());
                }
            })?;
            pending.retain_mut(|(job, moments, _)| {
                match moments.verdict(&fits[*job].stage.target) {
                    Verdict::Done(summary) => summaries[*job] = summary,
                    Verdict::Again => return true,
                    Verdict::Unfit => unfit.push(*job),
                }
                false
            });
            is_first = false;
        }
        Ok(unfit)
    }
}

impl Pass for PowerPass {
    type Summary = Summary;
    const BACKWARDS: bool = true;
    const JOBS_PER_TASK: usize = 240;

    fn jobs(&self) -> usize {
        self.fits.len()
    }

    fn row_cost(&self) -> usize {
        // A rough count of multiply-adds: the features, the latent, the sums of powers and a fixed
        // overhead.
        let fit = &self.fits[0];
        self.fits.len()
            * (fit.features.row_cost() + 2 * fit.stage.latent.width() + self.degree * self.degree.max(8) + 12)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let fits = &self.fits[jobs];
        let (mut scratch, mut summaries) = (Scratch::default(), vec![None; fits.len()]);
        let rest = match self.degree <= MAX_MOMENT_DEGREE {
            true => self.by_moments(fits, chunk, &mut summaries)?,
            false => (0..fits.len()).collect(),
        };
        let sets: Vec<_> = rest.iter().map(|&job| chunk.folds.train(fits[job].split)).collect();
        let mut powers = Block::default();
        let accurate = summarise(chunk, &sets, Route::Householder, |index, piece, add| {
            build_powers(fits[rest[index]].latent_of(piece, &mut scratch), self.degree, &mut powers);
            add((&powers).into());
        })?;
        rest.iter().zip(accurate).for_each(|(&job, summary)| summaries[job] = summary);
        Ok(summaries)
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}
