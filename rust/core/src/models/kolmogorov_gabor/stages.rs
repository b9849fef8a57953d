//! The stages of the fit to one target.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::centres::solve_with_centres;
use super::choice::centre_count;
use super::exact::{Duals, errors_of_exact_fit, solve_exactly};
use super::kernel::Kernel;
use super::mains::{MainEffect, take_main_effects};
use super::observations::{
    NoiseVariances, Observation, first_readings, in_random_order, keep_only, site_ranges,
};
use super::points::Points;
use super::response::{KeptRows, Response};
use super::search::most_evident;
use super::start::bare_kernel;
use super::summing_up::{average_unseen_levels, calibrate_response, choose_witnesses, measure_doubts};
use super::tuning::TUNING;
use crate::engine::pass::Driver;
use crate::engine::runtime;
use crate::errors::Result;
use crate::models::pursuit::{
    LinearFits, Loss, Prepared, PursuitPredictor, RowRule, Training, caution_on_few_rows, incomplete, refit,
    supported_share,
};
use crate::validation::ramp;

/// One target's fit on its way.
struct ResponseFit<'a> {
    prepared: &'a Prepared,
    training: Training,
    linear: LinearFits,
    /// In a random order. Those of `training` are the first.
    observations: Vec<Observation>,
    /// For each entry of `training`, by the model so far.
    held_out: Vec<f64>,
    /// How many times too small the errors of those are.
    flattery: f64,
    is_exact: bool,
    noise: NoiseVariances,
    response: Response,
}

impl<'a> ResponseFit<'a> {
    /// The linear stage.
    fn new(driver: &impl Driver, prepared: &'a Prepared, target: usize, seed: u64) -> Result<Self> {
        let Prepared { statistics, sample, levels, inputs } = prepared;
        let mut training = Training::new(prepared, target, Loss::SquaredError, seed, TUNING.folds)?;
        let linear = LinearFits::new(&mut training, inputs, sample, levels)?;
        let mut trend =
            PursuitPredictor::blend(inputs.clone(), levels, &training, &linear.on_all_rows, &[], 0.0);
        trend.restore_mean(sample, &training);
        let (mut observations, mut held_out) = (in_random_order(&training, seed), linear.held_out.clone());
        let (kernel, has_room) =
            (bare_kernel(prepared, &training, &linear, None), linear.leaves_room(&training));
        let mut is_exact = !sample.is_partial && observations.len() <= TUNING.exact_rows;
        if let Some(first) = first_readings(&observations, &training).filter(|_| !is_exact && has_room) {
            (observations, is_exact) = (first, true);
            held_out = keep_only(&mut training, &mut observations, &held_out);
        }
        if sample.is_partial && !is_exact {
            runtime::plan(1 + incomplete(levels, &inputs.encoding).len());
            let rule = RowRule::new(sample, &training).holding_lone_target(statistics);
            trend = refit(driver, trend, levels, rule, statistics.rows)?;
        }
        trend.set_unit(training.scale.unit());
        let (noise, response) = (
            NoiseVariances { reading: linear.on_all_rows.noise, site: 0.0 },
            Response::of_trend(trend, kernel),
        );
        Ok(Self {
            prepared,
            training,
            linear,
            observations,
            held_out,
            flattery: 1.0,
            is_exact,
            noise,
            response,
        })
    }

    /// The kernel and noise of the highest evidence on `observations`.
    fn search(&self, kernel: Kernel, observations: &[Observation]) -> Result<(Kernel, NoiseVariances)> {
        let unexplained = self.training.error(&self.held_out, self.training.limit).clamp(f64::EPSILON, 1.0);
        // The kernel should resolve no finer detail than its centres can.
        let pool_rows = if self.is_exact { usize::MAX } else { centre_count(self.prepared.statistics.rows) };
        most_evident(
            kernel,
            &self.prepared.sample,
            (observations, pool_rows),
            unexplained,
            self.training.limit,
        )
    }

    /// Each observation's prediction by a kernel that was both chosen and fitted without its fold.
    fn cross_validate(&self) -> Result<Vec<f64>> {
        let Self { prepared, training, linear, observations, .. } = self;
        let folds: Vec<_> =
            training.blocks.iter().flat_map(|block| block.entries.clone().map(|_| block.fold)).collect();
        let of_fold = |fold: usize| {
            let (tested, fitted): (Vec<_>, Vec<_>) =
                observations.iter().partition(|own| folds[own.entry] == fold);
            let (kernel, noise) =
                self.search(bare_kernel(prepared, training, linear, Some(fold)), &fitted)?;
            let errors = errors_of_exact_fit((&kernel, noise), &prepared.sample, &fitted, &tested)?;
            Ok(tested
                .into_iter()
                .zip(errors)
                .map(|(own, error)| (own.entry, own.target - error))
                .collect::<Vec<_>>())
        };
        let by_entry: HashMap<_, _> = runtime::map(training.folds, usize::MAX, of_fold)
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        Ok(observations.iter().map(|own| by_entry[&own.entry]).collect())
    }

    /// The share of the kernel's fit that is supported by its predictions for the first observations.
    ///
    /// The variances were chosen on those very rows, which flatters few rows most. Where that could be all of
    /// the gain, the search is repeated without each fold.
    fn judge(&mut self, mut predictions: Vec<f64>) -> Result<f64> {
        let choices_per_row =
            (self.response.kernel.columns.len() as f64 + 2.0) / self.training.observations();
        let rows = || self.observations.iter().zip(&predictions);
        let errors = rows().map(|(own, &prediction)| {
            [self.held_out[own.entry], prediction].map(|sum| own.weight * (own.target - sum).powi(2))
        });
        let [linear, full] = errors.fold([0.0; 2], |sums, more| [sums[0] + more[0], sums[1] + more[1]]);
        if self.observations.len() <= TUNING.cross_validated_rows
            && (linear / full).ln() < TUNING.doubtful_gain * choices_per_row
        {
            predictions = self.cross_validate()?;
        } else {
            self.flattery = 1.0 + TUNING.flattery * choices_per_row;
        }
        self.held_out =
            keep_only(&mut self.training, &mut self.observations[..predictions.len()], &self.held_out);
        let share = supported_share(
            &self.training,
            &self.held_out,
            &predictions,
            caution_on_few_rows(&self.training),
        );
        self.held_out
            .iter_mut()
            .zip(predictions)
            .for_each(|(linear, full)| *linear += share * (full - *linear));
        self.flattery = self.flattery.powf(share);
        Ok(share)
    }

    /// Fits the kernel, and moves the model towards that fit as far as held-out errors support.
    fn add_kernel(&mut self, driver: &impl Driver) -> Result<()> {
        (self.response.kernel, self.noise) = self.search(self.response.kernel.clone(), &self.observations)?;
        runtime::advance(1.0);
        let Self { prepared, training, observations, response, .. } = self;
        let whole_sites =
            site_ranges(observations).map(|site| site.end).find(|&end| end >= TUNING.judged_rows);
        let judged = whole_sites.unwrap_or(observations.len()).min(2 * TUNING.judged_rows);
        let (prior, sample, mut base) =
            ((&response.kernel, self.noise), &prepared.sample, response.trend.clone());
        let Duals { centres, mut values, held_out, taken } = if self.is_exact {
            base.set_sum(training.scale.centre);
            solve_exactly(prior, (sample, training), observations, judged)?
        } else {
            solve_with_centres(driver, prior, &mut base, (prepared, training), observations, judged)?
        };
        let share = self.judge(held_out)?;
        if share == 0.0 {
            return Ok(());
        }
        let Response { trend, kernel, mains, centres: kept, duals, .. } = &mut self.response;
        // Beyond the data, the linear stage's slope continues. Given many rows, it does only as far as the
        // kernel's fit agrees with it.
        let (safe_weights, trust) = (
            trend.linear.clone(),
            ramp(self.training.observations(), TUNING.trend_rows[0], TUNING.trend_rows[1]),
        );
        let beyond_data = |input: usize, weight: f64| {
            let safe = safe_weights[input];
            safe + trust * (weight.max(safe.min(0.0)).min(safe.max(0.0)) - safe)
        };
        base.centre += base.unit * taken;
        trend.move_towards(base, share);
        values.iter_mut().for_each(|dual| *dual *= share);
        let points = Points::of_sample(kernel, sample, &centres).weighted(kernel);
        *mains = take_main_effects(kernel, &points, &values, trend, beyond_data);
        (*kept, *duals) = (centres, values.iter().map(|dual| kernel.product * dual).collect());
        Ok(())
    }
}

/// The model of one target. Its centres and witnesses are rows of the sample, which `rows` holds.
pub fn fit_response(
    driver: &impl Driver,
    prepared: &Prepared,
    rows: &Arc<KeptRows>,
    target: usize,
    (seed, bounded): (u64, bool),
) -> Result<Response> {
    let mut fit = ResponseFit::new(driver, prepared, target, seed)?;
    match fit.linear.leaves_room(&fit.training) {
        true => fit.add_kernel(driver)?,
        false => runtime::advance(2.0),
    }
    let (ResponseFit { training, observations, held_out, flattery, noise, mut response, .. }, sample) =
        (fit, &prepared.sample);
    response.mains.resize(response.kernel.columns.len(), MainEffect::default());
    average_unseen_levels(&mut response.trend, sample);
    response.trend.band = training.band(&prepared.statistics, &held_out).filter(|_| bounded);
    response.residuals = calibrate_response(prepared, &training, &held_out, flattery);
    (response.witnesses, response.noises) = choose_witnesses(&observations, noise, sample);
    // The variance of a wide table leaves out the columns that only the trend reads, so that files stay small.
    let read: HashSet<_> =
        response.kernel.columns.iter().flat_map(|column| column.basis.encoded_columns()).collect();
    response.kernel.linear.retain(|(warp, _)| {
        read.contains(&warp.column) || prepared.inputs.plain_count() <= TUNING.most_columns
    });
    response.rows = rows.clone();
    response.doubts =
        measure_doubts(&response, sample, &observations[..observations.len().min(TUNING.measured_rows)]);
    runtime::advance(1.0);
    Ok(response)
}
