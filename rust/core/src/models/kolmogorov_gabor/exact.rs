//! The exact solution, in which every row is a centre.

use ndarray::aview1;

use super::kernel::Kernel;
use super::observations::{NoiseVariances, Observation, sample_rows_of, solve_by_site};
use super::points::Points;
use super::tuning::TUNING;
use crate::engine::linalg::{Symmetric, Triangle, dot};
use crate::engine::rows::BLOCK_ROWS;
use crate::engine::runtime;
use crate::errors::{Overflow, Result};
use crate::inputs::Sample;
use crate::models::pursuit::Training;

/// What the jitter is multiplied by after each failure to factorise.
const JITTER_RISE: f64 = 100.0;
/// Rounds in which wild targets are pulled in to their held-out predictions.
const ROUNDS: usize = 3;

/// The weights of a kernel's centres.
pub struct Duals {
    /// Rows of the sample.
    pub centres: Vec<usize>,
    pub values: Vec<f64>,
    /// The held-out predictions of the first observations.
    pub held_out: Vec<f64>,
    /// What pulling in wild targets took from their mean.
    pub taken: f64,
}

/// The factor of a matrix, with the least of a few shares of its diagonal added that lets it be factorised.
/// `matrix` builds it with that share.
pub fn factorise_with_jitter(mut jitter: f64, matrix: impl Fn(f64) -> Result<Symmetric>) -> Result<Triangle> {
    while jitter < 1.0 {
        match matrix(jitter)?.cholesky()? {
            Some(triangle) => return Ok(triangle),
            None => jitter *= JITTER_RISE,
        }
    }
    Err(Overflow::LeastSquares.into())
}

/// The factor of the covariance of `points` and of their noise, which `add_noise` adds.
pub fn factorise_covariance(
    kernel: &Kernel,
    points: &Points,
    add_noise: impl Fn(&mut Symmetric),
) -> Result<Triangle> {
    factorise_with_jitter(TUNING.jitter, |jitter| {
        let mut matrix = kernel.symmetric(points)?;
        (0..points.count).for_each(|row| *matrix.entry(row, row) *= 1.0 + jitter);
        add_noise(&mut matrix);
        Ok(matrix)
    })
}

/// For some rows of the sample, the sum over the weighted `centres` of their duals times the whole kernel.
pub fn sums_on_sample(
    kernel: &Kernel,
    sample: &Sample,
    rows: &[usize],
    centres: &Points,
    duals: &[f64],
) -> Result<Vec<f64>> {
    let blocks: Vec<_> = rows.chunks(BLOCK_ROWS).collect();
    let of_block = |index: usize| {
        let covariances = kernel.matrix(&Points::of_sample(kernel, sample, blocks[index]), centres)?;
        Ok(covariances.columns().into_iter().map(|column| column.dot(&aview1(duals))).collect::<Vec<_>>())
    };
    let sums = runtime::map(blocks.len(), BLOCK_ROWS * centres.count * kernel.pair_cost(), of_block);
    Ok(sums.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// The errors on `tested` of the exact fit to `fitted`.
pub fn errors_of_exact_fit(
    (kernel, noise): (&Kernel, NoiseVariances),
    sample: &Sample,
    fitted: &[Observation],
    tested: &[Observation],
) -> Result<Vec<f64>> {
    let points = Points::of_sample(kernel, sample, &sample_rows_of(fitted));
    let add_noise = |matrix: &mut Symmetric| {
        noise.for_each_pair(fitted, |row, column, noise| *matrix.entry(row, column) += noise)
    };
    let duals = factorise_covariance(kernel, &points, add_noise)?
        .solve(fitted.iter().map(|own| own.target).collect())?;
    let predictions =
        sums_on_sample(kernel, sample, &sample_rows_of(tested), &points.weighted(kernel), &duals)?;
    Ok(tested.iter().zip(predictions).map(|(own, prediction)| own.target - prediction).collect())
}

/// Solves for all `observations`, and revises the working targets of `training`. The first `judged` get
/// held-out predictions.
pub fn solve_exactly(
    (kernel, noise): (&Kernel, NoiseVariances),
    (sample, training): (&Sample, &mut Training),
    observations: &[Observation],
    judged: usize,
) -> Result<Duals> {
    // The end of a triangle is the cheap part to invert, so the judged rows come last.
    let reversed: Vec<_> = observations.iter().rev().copied().collect();
    let (centres, first_judged) = (sample_rows_of(&reversed), reversed.len() - judged);
    let add_noise = |matrix: &mut Symmetric| {
        noise.for_each_pair(&reversed, |row, column, noise| *matrix.entry(row, column) += noise)
    };
    let triangle = factorise_covariance(kernel, &Points::of_sample(kernel, sample, &centres), add_noise)?;
    runtime::advance(1.0);
    let columns = triangle.last_inverse_columns(judged)?;
    let columns = &columns[columns.len() - judged..];
    let inverse = |i: usize, j: usize| {
        let shared = columns[i].len().min(columns[j].len());
        dot(&columns[i][columns[i].len() - shared..], &columns[j][columns[j].len() - shared..])
    };
    let mut inverses: Vec<_> = (0..judged).map(|i| inverse(i, i)).collect();
    let usual_inverse = *inverses.select_nth_unstable_by(judged / 2, f64::total_cmp).1;

    let (mut targets, mut round): (Vec<_>, _) = (reversed.iter().map(|own| own.target).collect(), 1);
    loop {
        let duals = triangle.solve(targets.clone())?;
        // The other rows' errors need only show which targets are wild.
        let rough_errors = duals[..first_judged].iter().map(|dual| dual / usual_inverse);
        let errors =
            rough_errors.chain(solve_by_site(&reversed[first_judged..], &duals[first_judged..], inverse));
        let held_out: Vec<_> = targets.iter().zip(errors).map(|(target, error)| target - error).collect();
        if round < ROUNDS {
            let mut by_entry = vec![0.0; reversed.len()];
            reversed.iter().zip(&held_out).for_each(|(own, &prediction)| by_entry[own.entry] = prediction);
            training.revise(&by_entry);
            let working: Vec<_> = training.working().collect();
            let revised: Vec<_> = reversed.iter().map(|own| working[own.entry].0).collect();
            if revised != targets {
                (targets, round) = (revised, round + 1);
                continue;
            }
        }
        let taken = training
            .taken()
            .iter()
            .zip(training.working())
            .map(|(taken, (_, weight))| taken * weight)
            .sum::<f64>();
        let held_out = held_out.into_iter().rev().take(judged).collect();
        return Ok(Duals { centres, values: duals, held_out, taken: taken / training.observations() });
    }
}
