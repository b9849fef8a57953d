//! A Bézier model of ordinary columns, fitted in two passes and held to a band.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::basis_pass::{BasisFactor, BasisPass};
use super::domain::Domain;
use super::fit::{ControlProblem, FitOptions};
use super::model::{Bezier, TargetBand};
use super::space::Space;
use crate::engine::checked::Checked;
use crate::engine::linalg::EPS;
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{Chunk, Folds};
use crate::engine::runtime;
use crate::engine::summary::{Summary, summarise_with_targets};
use crate::errors::{DataError, Error, Overflow, Result, SpaceError, ensure};
use crate::models::band::{Closeness, band};
use crate::models::regressor::{LinearStage, Settings};

/// An error of up to this many roundings of the target, for each control, counts as an exact fit.
const ROUNDINGS_IN_AN_EXACT_FIT: f64 = 64.0;

/// The options of a Bézier model of ordinary columns.
#[derive(Debug, Clone)]
pub struct BezierSettings {
    /// `[low, high]` for each column. `None` takes the training range.
    pub bounds: Option<Vec<[f64; 2]>>,
    /// Whether the columns' box sits in one simplex, rather than being a product of segments.
    pub in_simplex: bool,
    /// The weight of the controls' sum of squares.
    pub ridge: f64,
    /// The weight of the squared differences between neighbouring controls.
    pub smoothness: f64,
    /// Whether predictions are held to a band around the training targets.
    pub bounded: bool,
}

/// Summarises the basis at the rows' places in the domain, with their targets.
#[derive(Serialize, Deserialize)]
pub struct DomainPass {
    space: Space,
    domain: Domain,
    /// Whether some row may lie outside the bounds, so that each must be looked at.
    checks_rows: bool,
}

impl Pass for DomainPass {
    type Summary = Summary;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        BasisPass::row_cost_of(self.space.size() as usize)
    }

    fn least_rows(&self) -> usize {
        BasisPass::least_rows_of(self.space.size() as usize)
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        if self.checks_rows {
            let counted = chunk.range.clone().filter(|&row| chunk.rows.weight(row) != 0.0);
            self.domain.require_inside(&chunk.rows.x, counted)?;
        }
        BasisPass { basis: self.space.basis()?, domain: Some(&self.domain), sets: 1 }.run(jobs, chunk)
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}

/// The band of one target, whose fit has a root mean square error of `error`.
fn target_band(table: &Summary, domain: &Domain, error: f64, rank: usize) -> Result<Option<TargetBand>> {
    let target = table.target();
    let rounding = ROUNDINGS_IN_AN_EXACT_FIT * rank as f64 * EPS * target.magnitude();
    let closeness = match error {
        _ if Closeness::is_unproven(table.count, table.weight, rank) => Closeness::Unproven,
        _ if error <= rounding => Closeness::Exact,
        _ => Closeness::Ratio(table.deviations()[table.features()] / target.scale / error),
    };
    let Some(limits) = band(&target, closeness) else { return Ok(None) };
    let LinearStage { latent, rise, .. } =
        LinearStage::fit(table, &|_| 1.0, &Checked::new(Settings::default())?, false)?;
    let (mut intercept, mut slopes, rise) = (latent.offset, Vec::new(), rise / target.scale);
    for (column, [centre, slope]) in latent.terms.into_iter().enumerate() {
        intercept += slope * (domain.bounds[column][0] - centre);
        slopes.push(if domain.slope(column) > 0.0 { rise * (slope / domain.slope(column)) } else { 0.0 });
    }
    let band = TargetBand { limits, intercept: target.mean() + rise * intercept, slopes };
    Ok(Some(band).filter(TargetBand::is_finite))
}

impl Bezier {
    /// Fits a model in `space` to ordinary columns and any number of targets, in two passes.
    pub fn fit(driver: &impl Driver, space: &Space, settings: &BezierSettings) -> Result<Self> {
        let (width, outputs) = (driver.width(), driver.targets());
        let options =
            FitOptions { ridge: settings.ridge, smoothness: settings.smoothness, ..FitOptions::default() };
        ControlProblem::check(
            space,
            &options,
            driver.in_memory().map_or(usize::MAX, |rows| rows.count()),
            outputs,
            0,
        )?;
        runtime::plan(2);
        let table = summarise_with_targets(driver)?;
        let ranges: Vec<_> = table.stats[..width].iter().map(|stats| [stats.low, stats.high]).collect();
        let bounds = settings.bounds.clone().unwrap_or_else(|| ranges.clone());
        let domain = Domain { bounds, in_simplex: settings.in_simplex };
        domain.check_for(width)?;
        ensure!(domain.dimensions() == space.dimensions(), SpaceError::OtherDimensions);

        let checks_rows = ranges
            .iter()
            .zip(&domain.bounds)
            .any(|(range, bounds)| range[0] < bounds[0] || range[1] > bounds[1]);
        let size = space.basis()?.size();
        let pass = DomainPass { space: space.clone(), domain, checks_rows };
        let summary = driver.run(&Folds::WHOLE, &pass)?.pop().flatten().ok_or(DataError::RowsGone)?;
        let fit = ControlProblem::new(space, &options)?.solve(
            &BasisFactor::new(&summary, size),
            table.count,
            table.weight,
        )?;
        // The controls can be right where only the squared error overflows, as it does for y near 1e200.
        if fit.output_success.contains(&false) {
            return Err(Error::from(Overflow::Controls));
        }

        let (columns, rank): (Vec<_>, _) = ((0..width).collect(), fit.system.rank.unwrap_or(size));
        let band = |j: usize| {
            target_band(&table.select_with(&columns, width + j), &pass.domain, fit.output_errors[j], rank)
        };
        let bands = (0..if settings.bounded { outputs } else { 0 }).map(band).collect::<Result<_>>()?;
        Ok(Self { domain: Some(pass.domain), bands, ..Self::new(pass.space, outputs, vec![fit.controls])? })
    }
}
