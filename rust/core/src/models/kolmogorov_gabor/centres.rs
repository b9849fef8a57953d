//! The solution for a large table: some rows are centres, and a few passes fit them to what the linear stage
//! leaves of all rows (Nyström's method).

use std::ops::Range;

use itertools::{Itertools, izip};

use super::centre_pass::{CentrePass, CentreSums, Extra};
use super::choice::{centre_count, choose_centres};
use super::exact::{Duals, factorise_with_jitter, sums_on_sample};
use super::kernel::Kernel;
use super::observations::{NoiseVariances, Observation, sample_rows_of, site_ranges, solve_by_site};
use super::points::Points;
use super::tuning::TUNING;
use crate::engine::linalg::{Triangle, dot};
use crate::engine::pass::Driver;
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::engine::runtime;
use crate::errors::{MessageError, Result};
use crate::inputs::Sample;
use crate::models::pursuit::{Prepared, PursuitPredictor, RowRule, Training, level_changes, pulled_in};

/// One Newton step from the duals of `pass`, given the `pulls` of all rows. `triangle` may come from only some
/// of them and overshoot, so the curvature on the sample shortens the step.
fn newton_step(
    pass: &mut CentrePass,
    mut pulls: Vec<f64>,
    triangle: &Triangle,
    noise: f64,
    centres: &[usize],
    (sample, curvature_rows): (&Sample, &[Observation]),
) -> Result<()> {
    let times =
        |rows: &[usize], duals: &[f64]| sums_on_sample(&pass.kernel, sample, rows, &pass.centres, duals);
    pulls.iter_mut().zip(times(centres, &pass.duals)?).for_each(|(pull, penalty)| *pull -= noise * penalty);
    let (step, mut length) = (triangle.solve(pulls.clone())?, 1.0);
    if !curvature_rows.is_empty() {
        let moves = times(&sample_rows_of(curvature_rows), &step)?;
        let on_rows: f64 =
            moves.iter().zip(curvature_rows).map(|(moved, own)| own.weight * moved * moved).sum();
        length =
            dot(&pulls, &step) / (sample.growth() * on_rows + noise * dot(&step, &times(centres, &step)?));
    }
    // A step of zero gives a length of NaN.
    let length = if length > 0.0 { length.min(1.0) } else { 0.0 };
    pass.duals.iter_mut().zip(step).for_each(|(dual, step)| *dual += length * step);
    Ok(())
}

/// The predictions for whole sites with each held out. `kept` is the share of each row's own target that the
/// effects of its levels leave in its residual.
fn held_out_sites(
    pass: &CentrePass,
    triangle: &Triangle,
    sample: &Sample,
    rows: &[Observation],
    kept: &[f64],
) -> Result<Vec<f64>> {
    let (mut encoded, growth) = (Block::default(), sample.growth());
    sample.gather(&sample_rows_of(rows), &mut encoded);
    let (mut solved, predictions) = pass.predict(&encoded, rows.len())?;
    triangle.forward(solved.view_mut())?;
    // Several readings of a site in the sample stand for all of its readings.
    let of_site = |site: Range<usize>| {
        rows[site.clone()]
            .iter()
            .map(move |own| (own.weight * if site.len() > 1 { growth } else { 1.0 }).sqrt())
    };
    let roots: Vec<_> = site_ranges(rows).flat_map(of_site).collect();
    let targets: Vec<_> = rows
        .iter()
        .zip(&predictions)
        .map(|(own, &prediction)| pulled_in(own.given, prediction, pass.limit, 0.0))
        .collect();
    let scaled: Vec<_> = izip!(&targets, &predictions, &roots)
        .map(|(target, prediction, root)| root * (target - prediction))
        .collect();
    let leverage = |i: usize, j: usize| roots[i] * roots[j] * solved.column(i).dot(&solved.column(j));
    // Where only some rows gave the triangle, the leverage of another can seem to be over 1.
    let shrinks: Vec<_> =
        (0..rows.len()).map(|i| ((1.0 - TUNING.least_kept) / leverage(i, i)).min(1.0).sqrt()).collect();
    let errors = solve_by_site(rows, &scaled, |i, j| {
        f64::from(u8::from(i == j)) - shrinks[i] * shrinks[j] * leverage(i, j)
    });
    Ok(izip!(targets, errors, &roots, kept)
        .map(|(target, error, root, kept)| target - error / root / kept)
        .collect())
}

/// Fits the kernel to what `trend` leaves of all rows, and refits the trend's columns of many levels, which the
/// centres cannot cover. The first `judged` observations get held-out predictions.
pub fn solve_with_centres(
    driver: &impl Driver,
    (kernel, noise): (&Kernel, NoiseVariances),
    trend: &mut PursuitPredictor,
    (Prepared { statistics, sample, levels, .. }, training): (&Prepared, &Training),
    observations: &[Observation],
    judged: usize,
) -> Result<Duals> {
    let (growth, centres) = (
        sample.growth(),
        choose_centres((kernel, noise), sample, observations, judged, centre_count(statistics.rows))?,
    );
    let (points, rule) = (
        Points::of_sample(kernel, sample, &centres),
        RowRule::new(sample, training).holding_lone_target(statistics),
    );
    let mut pass = CentrePass {
        trend: trend.clone(),
        kernel: kernel.clone(),
        centres: points.weighted(kernel),
        duals: vec![0.0; centres.len()],
        rule: RowRule { weight_scale: growth * rule.weight_scale, ..rule },
        limit: training.limit,
        extra: Extra::Nothing,
    };
    // A pass cannot tell the sites, so each reading counts as that much noisier.
    let readings = site_ranges(observations).map(|site| site.len().pow(2)).sum::<usize>() as f64
        / observations.len() as f64;
    let noise = TUNING.centre_noise * (noise.reading + noise.site * (1.0 + growth * (readings - 1.0)));
    let many_levels: Vec<_> = levels
        .iter()
        .positions(|level| level.slots.len() as f64 > TUNING.many_levels * centres.len() as f64)
        .collect();
    runtime::plan(1 + many_levels.len());

    // The cross-products cost the most by far, and only steer, so they come from a bounded number of rows.
    let thinning = (statistics.rows as f64 / TUNING.product_rows as f64).max(1.0);
    let threshold =
        if thinning > 1.0 { growth * training.readings() / TUNING.product_rows as f64 } else { 0.0 };
    let CentreSums { pulls, products, mut taken, .. } =
        pass.run_with(driver, Extra::Products { threshold })?;
    let mut products = products.ok_or(MessageError::OtherPass)?;
    products.add(thinning * noise, &kernel.symmetric(&points)?);
    let triangle = factorise_with_jitter(TUNING.centre_jitter, move |jitter| {
        let mut matrix = products.clone();
        (0..points.count).for_each(|row| *matrix.entry(row, row) *= 1.0 + jitter);
        Ok(matrix)
    })?;
    pass.duals = triangle.solve(pulls)?;

    let (judged, mut kept) = (&observations[..judged], vec![1.0; judged]);
    for &c in &many_levels {
        let (effects, gains) = level_changes(
            &pass.run_with(driver, Extra::Levels(c))?.levels,
            &levels[c],
            statistics.rows as f64,
        );
        pass.trend.levels[c].effects = effects;
        for (kept, own) in kept.iter_mut().zip(judged) {
            *kept *= (1.0 - own.weight * gains[sample.column(levels[c].column)[own.row] as usize])
                .max(TUNING.least_kept);
        }
    }
    // The first pass also judged targets by the linear stage, and may have pulled in what the kernel explains.
    if thinning > 1.0 || taken[2] > 0.0 || !many_levels.is_empty() {
        let sums = pass.run_with(driver, Extra::Nothing)?;
        newton_step(
            &mut pass,
            sums.pulls,
            &triangle,
            noise,
            &centres,
            (sample, if thinning > 1.0 { observations } else { &[] }),
        )?;
        taken = sums.taken;
    }

    let sites: Vec<_> = site_ranges(judged).collect();
    let groups: Vec<_> = sites
        .chunk_by(|a, b| a.start / BLOCK_ROWS == b.start / BLOCK_ROWS)
        .map(|sites| sites[0].start..sites[sites.len() - 1].end)
        .collect();
    let of_group = |index: usize| {
        held_out_sites(&pass, &triangle, sample, &judged[groups[index].clone()], &kept[groups[index].clone()])
    };
    let held_out = runtime::map(groups.len(), BLOCK_ROWS * centres.len().pow(2), of_group)
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .concat();
    *trend = pass.trend;
    Ok(Duals { centres, values: pass.duals, held_out, taken: taken[1] / taken[0] })
}
