//! The stages of a pursuit fit.

use super::blending::{caution_on_few_rows, supported_share};
use super::ensemble::{Ensemble, fold_count};
use super::linear::LinearFits;
use super::measure::{Measurements, measure};
use super::member::held_out_sums;
use super::model::Pursuit;
use super::polish::{RowRule, part_count, polish};
use super::predictor::PursuitPredictor;
use super::prepared::Prepared;
use super::refit::{incomplete, refit};
use super::settings::PursuitSettings;
use super::training::Training;
use super::tuning::TUNING;
use super::uncertainty::calibrate;
use crate::engine::checked::Checked;
use crate::engine::pass::Driver;
use crate::engine::runtime;
use crate::engine::summary::require_one_target;
use crate::errors::Result;

/// The steps that a fit usually takes, against which its progress is measured.
const USUAL_STEPS: usize = 12;

impl Pursuit {
    /// Fits to a raw table. The members settle on a bounded sample, which for most tables is every row.
    /// Where there are more, a few passes over all of them finish the fit.
    pub fn fit(driver: &impl Driver, settings: &PursuitSettings) -> Result<Self> {
        let settings = &*Checked::new(*settings)?;
        require_one_target(driver)?;
        runtime::plan(3 + USUAL_STEPS.min(settings.max_steps));
        let prepared = Prepared::new(driver, settings.loss.domain())?;
        let mut training =
            Training::new(&prepared, 0, settings.loss, settings.seed, fold_count(settings.members))?;
        let Prepared { statistics, sample, levels, mut inputs } = prepared;
        let polishing_steps =
            if sample.is_partial { TUNING.polishing_steps.min(settings.max_steps / 2) } else { 0 };
        runtime::plan(if sample.is_partial {
            polishing_steps + 2 + incomplete(&levels, &inputs.encoding).len()
        } else {
            0
        });

        let linear = LinearFits::new(&mut training, &inputs, &sample, &levels)?;
        let (mut members, mut held_out, mut share, mut steps) = (Vec::new(), linear.held_out.clone(), 0.0, 0);
        if linear.leaves_room(&training) {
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
            let rule = RowRule::new(&sample, &training).holding_lone_target(&statistics);
            predictor = refit(driver, predictor, &levels, rule, statistics.rows)?;
        }
        predictor.band = training.band(&statistics, &held_out).filter(|_| settings.bounded);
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
