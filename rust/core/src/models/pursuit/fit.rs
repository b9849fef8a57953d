//! The steps of a pursuit fit.

use super::descent::{Ground, Member};
use super::design::Start;
use super::jacobian::{Slots, in_powers, widen};
use super::leverage::{corrected_residuals, needs_refitting, refitted_residuals};
use super::model::{Pursuit, Term, Workspace};
use super::passes::Design;
use super::sample::Sample;
use super::settings::PursuitSettings;
use crate::engine::checked::Checked;
use crate::engine::pass::Driver;
use crate::engine::rows::{Chunk, Folds, RowSets, scramble};
use crate::engine::runtime;
use crate::engine::summary::{Summary, summarise_all};
use crate::errors::Result;
use crate::models::band::BAND_MARGIN;
use crate::validation::Residuals;

/// Rounds on all rows after the members have settled on the sample.
const POLISHING_ROUNDS: usize = 12;
const TRIAL_STEPS: usize = 15;
/// The share of the warped trial's squared error that the plain trial must get below.
const CLEARLY_BETTER: f64 = 0.85;
const ROWS_FOR_RESIDUALS: usize = 5000;

impl PursuitSettings {
    fn member(&self, start: &Start, index: usize) -> Member {
        Member::new(&start.design, &start.linear, scramble(self.seed).wrapping_add(index as u64))
    }
}

/// Takes a member up to `steps` steps down on the sample alone.
fn descend_on_sample(
    member: &mut Member,
    design: &Design,
    sample: &Sample,
    steps: usize,
    tolerance: f64,
) -> Result<f64> {
    let observations = sample.observations;
    let ground = Ground { design, driver: &sample.rows(), weight: sample.weight, observations, sample };
    runtime::with_steps_per_pass(0.0, || {
        ground.descend(std::slice::from_mut(member), steps, usize::MAX, tolerance)
    })?;
    Ok(member.expected_error(observations))
}

/// A warp breaks linear relations between columns, and on collinear tables those can hold all the
/// signal. So a short trial of each start decides. Returns the winner, with its first member.
fn choose_start(
    mut starts: Vec<Start>,
    sample: &Sample,
    settings: &PursuitSettings,
) -> Result<(Start, Member)> {
    let mut members: Vec<_> = starts.iter().map(|start| (&start.design, settings.member(start, 0))).collect();
    let mut winner = 0;
    if starts.len() > 1 {
        let steps = settings.max_steps.min(TRIAL_STEPS);
        let trial = |(design, member): &mut (&Design, Member)| {
            descend_on_sample(member, design, sample, steps, settings.tolerance)
        };
        let errors =
            runtime::map_mut(&mut members, usize::MAX, trial).into_iter().collect::<Result<Vec<_>>>()?;
        winner = usize::from(errors[1] < CLEARLY_BETTER * errors[0]);
    }
    let member = members.swap_remove(winner).1;
    Ok((starts.swap_remove(winner), member))
}

impl Pursuit {
    /// Fits every member on a bounded sample, which for most tables is all of them. Where there are
    /// more rows, a few passes over all of them finish the descent.
    pub fn fit(driver: &impl Driver, settings: &PursuitSettings) -> Result<Self> {
        Self::fit_with(driver, &*Checked::new(*settings)?, true)
    }

    /// A fit that is not `outermost` serves only to predict, so it has no residuals and no progress.
    pub(super) fn fit_with(
        driver: &impl Driver,
        settings: &PursuitSettings,
        outermost: bool,
    ) -> Result<Self> {
        let step = f64::from(u8::from(outermost));
        runtime::plan(if outermost { 3 + settings.members } else { 0 });
        let table = summarise_all(driver)?;
        let sample = Sample::gather(driver, table.count)?;
        runtime::plan(if sample.is_partial { POLISHING_ROUNDS + 1 } else { 0 });
        let observations =
            sample.observations * if sample.is_partial { table.weight / sample.weight } else { 1.0 };
        let (start, first) =
            choose_start(Start::candidates(&table, &sample, observations, settings)?, &sample, settings)?;

        let design = &start.design;
        let mut members: Vec<_> =
            std::iter::once(first).chain((1..settings.members).map(|i| settings.member(&start, i))).collect();
        let settle = |member: &mut Member| {
            descend_on_sample(member, design, &sample, settings.max_steps, settings.tolerance)
                .inspect(|_| runtime::advance(step))
        };
        runtime::map_mut(&mut members, usize::MAX, settle)
            .into_iter()
            .try_for_each(|error| error.map(drop))?;
        let steps = members.iter().map(|member| member.steps).max().unwrap_or(0).max(1);
        let ground = Ground { design, driver, weight: table.weight, observations, sample: &sample };
        if sample.is_partial {
            // More rows can resolve a smaller gain.
            let tolerance = settings.tolerance * sample.weight / table.weight;
            ground.descend(&mut members, usize::MAX, POLISHING_ROUNDS.min(settings.max_steps), tolerance)?;
        }

        let checked = sample.thinned(ROWS_FOR_RESIDUALS);
        let mut model = Self::from_members(&members, design, &table, observations, settings.bounded);
        model.steps = steps;
        if outermost {
            model.residuals = if needs_refitting(&members, &sample) {
                refitted_residuals(&sample, settings)?
            } else {
                corrected_residuals(&members, &ground.detached(), &checked, model.unit)?
            };
            model.measure_on(&checked)?;
        }
        runtime::advance(step);
        Ok(model)
    }

    fn from_members(
        members: &[Member],
        design: &Design,
        table: &Summary,
        observations: f64,
        bounded: bool,
    ) -> Self {
        let (share, target) = (1.0 / members.len() as f64, table.target());
        let term = |parameters: &[f64], slots: Slots| Term {
            weights: parameters[slots.weights].to_vec(),
            bias: parameters[slots.bias],
            coefficients: in_powers(&parameters[slots.coefficients])
                .iter()
                .map(|value| value * share)
                .collect(),
            reach: [0.0; 2],
        };
        let terms = members
            .iter()
            .flat_map(|member| design.layout.terms().map(|slots| term(&member.parameters, slots)));
        let mean = |value: &dyn Fn(&Member) -> f64| members.iter().map(value).sum::<f64>() * share;
        let unit = if design.target.slope > 0.0 { 1.0 / design.target.slope } else { 0.0 };
        // As for the regressors, but never wider than the range itself: no trend is followed here.
        let margin = (target.high - target.low)
            * (BAND_MARGIN / mean(&|member| member.unexplained(observations)).sqrt()).min(1.0);
        Self {
            width: table.features(),
            warps: design.warps.clone(),
            terms: terms.collect(),
            members: members.len(),
            centre: design.target.centre + unit * mean(&|member| member.parameters[design.layout.size() - 1]),
            unit,
            band: Some([target.low - margin, target.high + margin])
                .filter(|[low, high]| bounded && (high - low).is_finite()),
            importances: Vec::new(),
            steps: 0,
            residuals: Residuals::default(),
        }
    }

    /// Sets the importances, from the mean size of the slope in each standardised input, and the
    /// range of each term's latent.
    fn measure_on(&mut self, sample: &Sample) -> Result<()> {
        let (rows, mut work, mut sizes) = (sample.rows(), Workspace::default(), vec![0.0; self.width]);
        let mut reaches = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.terms.len()];
        Chunk::new(&rows, &Folds::WHOLE, 0..rows.count()).sweep(&[RowSets::All], |_, piece| {
            self.forward::<true>(piece.x.block(), &mut work);
            for (j, warp) in self.warps.iter().enumerate() {
                sizes[warp.column] += work
                    .slopes
                    .column(j)
                    .iter()
                    .zip(piece.weights())
                    .map(|(slope, weight)| slope.abs() * weight)
                    .sum::<f64>();
            }
            for (term, reach) in self.terms.iter().zip(&mut reaches) {
                *reach = widen(*reach, &term.weights, term.bias, &work.inputs);
            }
        })?;
        let total: f64 = sizes.iter().sum();
        self.importances = sizes
            .iter()
            .map(|size| if total > 0.0 && self.unit > 0.0 { size / total } else { 0.0 })
            .collect();
        self.terms.iter_mut().zip(reaches).for_each(|(term, reach)| term.reach = reach);
        Ok(())
    }
}
