//! The stages of a pursuit fit.

use super::blending::{caution_on_few_rows, supported_share};
use super::ensemble::{Ensemble, fold_count};
use super::input_map::InputMap;
use super::levels::LevelSlots;
use super::linear::LinearFits;
use super::loss::Loss;
use super::measure::{Measurements, measure};
use super::member::held_out_sums;
use super::model::Pursuit;
use super::polish::{RowRule, part_count, polish};
use super::predictor::PursuitPredictor;
use super::refit::{incomplete, refit};
use super::settings::PursuitSettings;
use super::training::Training;
use super::tuning::TUNING;
use super::uncertainty::calibrate;
use crate::engine::checked::Checked;
use crate::engine::pass::Driver;
use crate::engine::runtime;
use crate::engine::summary::{ColumnStats, require_one_target};
use crate::errors::{MemoryRequest, Result};
use crate::inputs::{Encoding, Sample, TableStatistics};
use crate::models::band::{BAND_MARGIN, Closeness, band};

/// The steps that a fit usually takes, against which its progress is measured.
const USUAL_STEPS: usize = 12;
/// The band's margin is at most this many times its least, which makes it the target's range.
const WIDEST_BAND: f64 = 1.0 / BAND_MARGIN;
/// A linear fit whose squared errors are below this share of the variance leaves nothing for the terms.
const EXACT: f64 = 1e-18;
/// With a log link, no prediction is below this share of the largest target.
const SMALLEST_MEAN: f64 = 1e-30;

/// The band of the model's sum, for training targets in `range` that are predicted with this `closeness`.
fn sum_band([low, high]: [f64; 2], closeness: f64, loss: Loss) -> Option<[f64; 2]> {
    let limits =
        band(&ColumnStats::of_range(low, high), Closeness::Ratio(closeness.clamp(1.0, WIDEST_BAND)))?;
    Some(if loss.is_log() { [(limits[0].max(SMALLEST_MEAN * high)).ln(), limits[1].ln()] } else { limits })
}

/// Refuses a sample that would not fit in memory, with the copies and sums that are made of it.
fn require_sample(width: usize, rows: usize) -> Result<()> {
    runtime::require_memory(6.0 * width as f64 * (rows + 8 * TUNING.folds) as f64, || {
        MemoryRequest::Summaries { width, folds: 1 }
    })
}

impl Pursuit {
    /// Fits to a raw table. The members settle on a bounded sample, which for most tables is every row.
    /// Where there are more, a few passes over all of them finish the fit.
    pub fn fit(driver: &impl Driver, settings: &PursuitSettings) -> Result<Self> {
        let settings = &*Checked::new(*settings)?;
        require_one_target(driver)?;
        runtime::plan(3 + USUAL_STEPS.min(settings.max_steps));
        let sample_rows = (TUNING.sample_values / driver.width().max(1))
            .clamp(TUNING.least_sample_rows, TUNING.sample_rows);
        require_sample(driver.width(), driver.in_memory().map_or(0, |rows| rows.count().min(sample_rows)))?;
        let mut statistics = TableStatistics::gather(driver, settings.loss.domain(), sample_rows)?;
        let mut encoding = Encoding::new(&mut statistics)?;
        let width = encoding.sources().len();
        require_sample(width, statistics.rows.min(sample_rows))?;
        let sample = Sample::draw(driver, &statistics, &mut encoding)?;
        let levels = LevelSlots::of_all(&encoding, &sample);
        let polishing_steps =
            if sample.is_partial { TUNING.polishing_steps.min(settings.max_steps / 2) } else { 0 };
        runtime::plan(if sample.is_partial {
            polishing_steps + 2 + incomplete(&levels, &encoding).len()
        } else {
            0
        });
        let mut inputs = InputMap::new(encoding, &sample);
        let mut training = Training::new(&sample, &inputs, &levels, settings, fold_count(settings.members))?;

        let plain = inputs.plain_count();
        let linear = LinearFits::new(&mut training, &inputs, &sample, &levels)?;
        let has_room = training.error(&linear.held_out, f64::INFINITY) > EXACT && plain + levels.len() > 0;
        let (mut members, mut held_out, mut share, mut steps) = (Vec::new(), linear.held_out.clone(), 0.0, 0);
        if has_room && training.folds > 1 && training.observations() >= TUNING.least_observations {
            let mut ensemble = Ensemble::start(&mut training, &mut inputs, &linear, settings)?;
            ensemble.descend(&mut training, settings.max_steps - polishing_steps, settings.tolerance)?;
            if ensemble.rescue_stuck(&training) {
                ensemble.descend(&mut training, settings.max_steps - polishing_steps, settings.tolerance)?;
            }
            if polishing_steps > 0 && !training.is_limited_by_sites() {
                let parts = part_count(statistics.rows, &ensemble.members[..ensemble.averaged]);
                polish(
                    driver,
                    &mut ensemble.members,
                    &inputs,
                    &levels,
                    (&sample, &mut training),
                    (polishing_steps, parts),
                )?;
                ensemble.held_out = held_out_sums(&ensemble.members, &training);
                ensemble.steps += polishing_steps;
            }
            let caution = caution_on_few_rows(&training);
            share = supported_share(&training, &linear.held_out, &ensemble.held_out, caution);
            steps = ensemble.steps;
            held_out
                .iter_mut()
                .zip(&ensemble.held_out)
                .for_each(|(linear, full)| *linear += share * (full - *linear));
            members = ensemble.members;
            members.truncate(if share > 0.0 || settings.terms.is_some() { ensemble.averaged } else { 0 });
        }

        let mut predictor =
            PursuitPredictor::blend(inputs, &levels, &training, &linear.on_all_rows, &members, share);
        predictor.restore_mean(&sample, &training);
        if sample.is_partial {
            let rule = RowRule {
                targets: statistics.target_ends[0].plausible_range(),
                ..RowRule::new(&sample, &training)
            };
            predictor = refit(driver, predictor, &levels, rule, statistics.rows)?;
        }
        let closeness = (training.error(&vec![0.0; held_out.len()], training.limit)
            / training.error(&held_out, training.limit))
        .sqrt();
        predictor.band = sum_band(statistics.target_ends[0].range(), closeness.max(1.0), settings.loss)
            .filter(|_| settings.bounded);
        let Measurements { importances, doubts, reaches } = measure(&mut predictor, &sample, &training);
        let residuals = calibrate(&predictor, &sample, &training, &held_out, &members, share);
        runtime::advance(1.0);
        Ok(Self {
            predictor,
            residuals,
            doubts,
            members: settings.members,
            importances,
            steps: steps.max(1),
            reaches,
        })
    }
}
