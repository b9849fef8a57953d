//! Each column's mean effect: the mean prediction of some rows, when all are given one value in that column.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::subject::{Subject, means};
use crate::engine::rows::Table;
use crate::engine::runtime;
use crate::errors::{DataError, Result, ensure};
use crate::inputs::ColumnEncoding;
use crate::models::model::Model;

/// The rows from which the values to try are taken, and those over which predictions are averaged.
const SURVEYED_ROWS: usize = 20_000;
const AVERAGED_ROWS: usize = 128;
/// A curve has up to this many points at even ranks, and as many more at even distances between the outer two.
const CURVE_POINTS: usize = 16;
/// The outer two leave out this share of the values at each end.
const CURVE_MARGIN: f64 = 0.01;
/// Only this many of the commonest levels are tried.
const MOST_LEVELS: usize = 100;

/// One column's effect.
#[derive(Debug, Clone)]
pub struct Effect {
    /// Rising numbers, or positions among the model's levels from the commonest. NaN is a gap, and comes last.
    pub values: Vec<f64>,
    /// Values by outputs: the mean prediction there, less the base value.
    pub effects: Array2<f64>,
}

/// The effects of some columns.
#[derive(Debug, Clone)]
pub struct Effects {
    /// The mean prediction of each output.
    pub base_values: Vec<f64>,
    /// In the order in which they were asked for.
    pub columns: Vec<Effect>,
}

fn values_to_try(cells: ArrayView1<f64>, encoding: Option<&ColumnEncoding>) -> Vec<f64> {
    let is_ordinary = |value: &f64| match encoding {
        Some(ColumnEncoding::Number(number)) => !number.is_missing(*value),
        Some(ColumnEncoding::Levels(levels)) => *value < levels.texts.len() as f64,
        Some(ColumnEncoding::Ignored) => false,
        None => true,
    };
    let sorted: Vec<_> = cells.iter().copied().filter(is_ordinary).sorted_by(f64::total_cmp).collect();
    let runs: Vec<_> = sorted.iter().copied().dedup_with_count().collect();
    let mut values: Vec<_> = if let Some(ColumnEncoding::Levels(_)) = encoding {
        runs.iter().sorted_by_key(|(count, _)| !count).take(MOST_LEVELS).map(|(_, level)| *level).collect()
    } else if runs.len() <= 2 * CURVE_POINTS {
        runs.iter().map(|(_, value)| *value).collect()
    } else {
        let at_rank = |share: f64| {
            sorted[((CURVE_MARGIN + share * (1.0 - 2.0 * CURVE_MARGIN)) * sorted.len() as f64) as usize]
        };
        let at_distance = |share: f64| (1.0 - share) * at_rank(0.0) + share * at_rank(1.0);
        let shares = (0..CURVE_POINTS).map(|i| i as f64 / (CURVE_POINTS - 1) as f64);
        shares
            .flat_map(|share| [at_rank(share), at_distance(share)])
            .sorted_by(f64::total_cmp)
            .dedup()
            .collect()
    };
    values.extend(cells.iter().find(|value| value.is_nan()));
    values
}

impl Model {
    /// The effects of `columns` over the rows of `x`, which are also known as partial dependence.
    pub fn effects(&self, x: &Table, columns: &[usize], seed: u64) -> Result<Effects> {
        let subject = Subject::new(self);
        let found = columns.iter().max().map_or(0, |last| last + 1);
        ensure!(found <= subject.width, DataError::Width { found, expected: subject.width });
        let (surveyed, rows) =
            (subject.read(x, SURVEYED_ROWS, seed)?, subject.representatives(x, AVERAGED_ROWS, seed)?);
        let base_values = means(subject.predict(&rows)?.view());
        let of_column = |index: usize| {
            let (column, mut changed) = (columns[index], rows.clone());
            let values = values_to_try(surveyed.column(column), subject.encoding(column));
            let mut effects = Array2::zeros((values.len(), subject.outputs));
            for (&value, mut effect) in values.iter().zip(effects.axis_iter_mut(Axis(0))) {
                changed.column_mut(column).fill(value);
                effect.assign(
                    &(Array1::from(means(subject.predict(&changed)?.view())) - ndarray::aview1(&base_values)),
                );
            }
            Ok(Effect { values, effects })
        };
        let effects =
            runtime::map(columns.len(), 100 * AVERAGED_ROWS * CURVE_POINTS * subject.width, of_column);
        Ok(Effects { columns: effects.into_iter().collect::<Result<_>>()?, base_values })
    }
}
