//! The last passes over a large table, which fit the trend to the residuals of all rows. They find what
//! is too rare for the sample: a strong effect on a dozen rows, or the effects of many small levels.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::levels::LevelSlots;
use super::polish::RowRule;
use super::predictor::{PursuitPredictor, Workspace};
use super::prior::{Group, Prior};
use super::term::add_into;
use super::tuning::TUNING;
use crate::engine::linalg::{CrossProducts, EPS, Factor, dot};
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{Block, Chunk, Folds};
use crate::engine::runtime;
use crate::errors::{DataError, MemoryRequest, Result};
use crate::inputs::{Encoder, Encoding, LevelEncoding, for_each_block};

/// Revisions of the penalty in each of these fits.
const REVISIONS: usize = 4;
/// The penalty that they start from, which is far below that of one observation.
const START_STRENGTH: f64 = 1e-3;

/// The sums from which one part of the trend is fitted to a model's residuals.
#[derive(Serialize, Deserialize)]
pub enum ResidualSums {
    /// Of `[plain inputs, 1, residual]`.
    Linear(CrossProducts),
    Levels(LevelSums),
}

#[derive(Serialize, Deserialize)]
pub struct ResidualPass {
    model: PursuitPredictor,
    rule: RowRule,
    /// The column of levels, or `None` for the linear weights.
    column: Option<usize>,
}

impl Pass for ResidualPass {
    type Summary = ResidualSums;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        self.model.row_cost()
    }

    fn least_rows(&self) -> usize {
        64 * self.model.linear.len()
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<ResidualSums>>> {
        let (model, plain) = (&self.model, self.model.linear.len());
        let mut sums = self.column.map_or_else(
            || ResidualSums::Linear(CrossProducts::zeros(plain + 2)),
            |_| ResidualSums::Levels(LevelSums::default()),
        );
        let (encoder, mut work, mut columns) =
            (Encoder::new(&model.inputs.encoding, &chunk.rows.x)?, Workspace::default(), Block::default());
        for_each_block(chunk, |block| {
            encoder.encode(&mut block.x, |_, _, _| ());
            model.forward::<false>(&block.x, &mut work);
            let (targets, weights) = self.rule.apply(block);
            let working = |((&sum, &target), weight): ((&f64, &f64), &f64)| {
                let loss = self.rule.loss.at(model.standardised(sum, &self.rule.scale), target);
                (weight * loss.curvature, loss.pull / loss.curvature)
            };
            let (weights, residuals): (Vec<_>, Vec<_>) =
                work.sums.iter().zip(&targets).zip(&weights).map(working).unzip();
            match (&mut sums, self.column) {
                (ResidualSums::Levels(by_level), Some(column)) => {
                    by_level.add(block.x.column(column), &weights, &residuals);
                }
                (ResidualSums::Linear(products), _) => {
                    let (roots, ones): (Vec<_>, _) =
                        (weights.iter().map(|weight| weight.sqrt()).collect(), vec![1.0; weights.len()]);
                    columns.reshape(roots.len(), plain + 2);
                    for (j, values) in
                        (0..plain).map(|j| work.inputs.column(j)).chain([&ones[..], &residuals]).enumerate()
                    {
                        columns
                            .column_mut(j)
                            .iter_mut()
                            .zip(values)
                            .zip(&roots)
                            .for_each(|((out, value), root)| *out = value * root);
                    }
                    products.absorb(&columns, || None);
                }
                _ => unreachable!("the sums suit the column"),
            }
            Ok(())
        })?;
        Ok(vec![Some(sums)])
    }

    fn merge(&self, earlier: ResidualSums, later: ResidualSums) -> ResidualSums {
        match (earlier, later) {
            (ResidualSums::Linear(earlier), ResidualSums::Linear(later)) => {
                ResidualSums::Linear(earlier.plus(&later))
            }
            (ResidualSums::Levels(earlier), ResidualSums::Levels(later)) => {
                ResidualSums::Levels(earlier.plus(later))
            }
            _ => unreachable!("one pass has one kind of sums"),
        }
    }
}

fn student_group(tails: f64) -> Group {
    Group {
        strength: START_STRENGTH,
        // A group may have no rows at all.
        imagined_size: EPS,
        tails: Some(tails),
        largest_revision: f64::INFINITY,
    }
}

/// The changes to the linear weights, and then to the intercept.
fn linear_changes(products: &CrossProducts, size: usize, rows: f64) -> Vec<f64> {
    let (mut prior, mut changes) = (Prior::flat(size), vec![0.0; size]);
    prior.add_group(student_group(TUNING.linear_tails), (0..size - 1).map(|place| (place, 1.0)));
    let pull: Vec<_> = (0..size).map(|j| products.get(j, size)).collect();
    for _ in 0..REVISIONS {
        let (mut matrix, penalties) = (CrossProducts::zeros(size), prior.penalties());
        for i in 0..size {
            matrix.row_mut(i).iter_mut().zip(i..).for_each(|(entry, j)| *entry = products.get(i, j));
            matrix.row_mut(i)[0] += penalties[i] + size as f64 * EPS * products.get(i, i);
        }
        let Some(factor) = matrix.cholesky(size).filter(Factor::is_finite) else { break };
        changes = factor.solve_normal(pull.clone());
        let determined: Vec<_> = factor
            .inverse_diagonal()
            .iter()
            .zip(&penalties)
            .map(|(variance, penalty)| (1.0 - variance * penalty).max(0.0))
            .collect();
        let noise = (products.get(size, size) - dot(&changes, &pull)).max(0.0)
            / (rows - determined.iter().sum::<f64>()).max(1.0);
        prior.revise(&changes, &determined, noise);
    }
    changes
}

/// By level: its weight, and its weighted residuals and their squares.
#[derive(Default, Serialize, Deserialize)]
pub struct LevelSums(HashMap<u32, [f64; 3]>);

impl LevelSums {
    pub fn add(&mut self, levels: &[f64], weights: &[f64], residuals: &[f64]) {
        for ((&level, weight), residual) in levels.iter().zip(weights).zip(residuals) {
            add_into(
                self.0.entry(level as u32).or_default(),
                &[1.0, *residual, residual * residual].map(|value| weight * value),
            );
        }
    }

    pub fn plus(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(level, sums)| add_into(self.0.entry(level).or_default(), &sums));
        self
    }
}

/// The change to each level's effect, and how far a residual of weight 1 moves it. Levels that the sample
/// saw are a group apart, as they need less.
pub fn level_changes(sums: &LevelSums, level: &LevelSlots, rows: f64) -> (Vec<f64>, Vec<f64>) {
    let sums: Vec<_> =
        (0..level.slots.len() as u32).map(|index| sums.0.get(&index).copied().unwrap_or_default()).collect();
    let (mut prior, mut changes) = (Prior::flat(sums.len()), vec![0.0; sums.len()]);
    for was_seen in [false, true] {
        let own = (0..sums.len()).filter(|&index| (level.slots[index] > 0) == was_seen);
        prior.add_group(student_group(TUNING.level_tails), own.map(|index| (index, 1.0)));
    }
    // Singletons cannot tell their effect from the noise, so every penalty starts at one row's weight.
    let typical = sums.iter().map(|[weight, ..]| weight).sum::<f64>() / rows;
    prior.groups.iter_mut().for_each(|group| group.strength = typical);
    for _ in 0..3 * REVISIONS {
        let (penalties, mut squares, mut determined) =
            (prior.penalties(), 0.0, Vec::with_capacity(sums.len()));
        for ((change, [weight, pull, square]), penalty) in changes.iter_mut().zip(&sums).zip(penalties) {
            *change = pull / (weight + penalty);
            squares += square - *change * (2.0 * pull - *change * weight);
            determined.push(weight / (weight + penalty));
        }
        prior.revise(
            &changes,
            &determined,
            squares.max(0.0) / (rows - determined.iter().sum::<f64>()).max(1.0),
        );
    }
    (
        changes,
        sums.iter().zip(prior.penalties()).map(|([weight, ..], penalty)| 1.0 / (weight + penalty)).collect(),
    )
}

/// The columns of levels of which the sample missed some, each of which takes one pass.
pub fn incomplete(levels: &[LevelSlots], encoding: &Encoding) -> Vec<usize> {
    let missed = |(level, (_, known)): (&LevelSlots, (usize, &LevelEncoding))| {
        level.count - 1 < known.texts.len() + usize::from(known.has_gaps)
    };
    levels.iter().zip(encoding.levels()).map(missed).positions(|missed| missed).collect()
}

/// Refits the trend of `model` to the residuals of all `rows` rows.
pub fn refit(
    driver: &impl Driver,
    model: PursuitPredictor,
    levels: &[LevelSlots],
    rule: RowRule,
    rows: usize,
) -> Result<PursuitPredictor> {
    let size = model.linear.len() + 1;
    runtime::require_memory(8.0 * (size as f64).powi(2), || MemoryRequest::Summaries {
        width: size - 1,
        folds: 1,
    })?;
    let parts = incomplete(levels, &model.inputs.encoding).into_iter().map(Some).chain([None]);
    // The changes are for the standardised target, whose unit the model's may have been stretched from.
    let gain =
        if model.has_log_link || model.unit == 0.0 { 1.0 } else { 1.0 / (rule.scale.slope * model.unit) };
    let mut pass = ResidualPass { model, rule, column: None };
    for part in parts {
        pass.column = part.map(|c| levels[c].column);
        match (driver.run(&Folds::WHOLE, &pass)?.pop().flatten(), part) {
            (Some(ResidualSums::Levels(by_level)), Some(c)) => {
                let (changes, _) = level_changes(&by_level, &levels[c], rows as f64);
                pass.model.levels[c]
                    .effects
                    .iter_mut()
                    .zip(changes)
                    .for_each(|(effect, change)| *effect += gain * change);
            }
            (Some(ResidualSums::Linear(products)), _) => {
                let changes = linear_changes(&products, size, rows as f64);
                pass.model
                    .linear
                    .iter_mut()
                    .zip(&changes)
                    .for_each(|(weight, change)| *weight += gain * change);
                pass.model.centre += pass.model.unit * gain * changes[size - 1];
            }
            _ => return Err(DataError::RowsGone.into()),
        }
    }
    Ok(pass.model)
}
