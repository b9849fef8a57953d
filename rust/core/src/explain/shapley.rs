//! Interventional Shapley values: each column's part in the way from the mean prediction to a row's.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayViewMut3, Axis, ShapeBuilder, s};

use super::subject::{Cells, Subject, means};
use crate::engine::predict::{Notes, require_result_memory};
use crate::engine::rows::{Table, scramble};
use crate::engine::runtime;
use crate::errors::{MemoryRequest, ParameterError, Result, ensure};
use crate::models::model::Model;

/// Up to this many columns, every subset of them is tried.
const EXACT_COLUMNS: usize = 8;
/// The sizes of the default background. The work grows with it, except in the Kolmogorov-Gabor model.
const EXACT_BACKGROUND_ROWS: usize = 50;
const WALKED_BACKGROUND_ROWS: usize = 30;
const KERNEL_BACKGROUND_ROWS: usize = 256;
/// From each background row: a random order of the columns, and the same with its halves exchanged, each
/// forwards and backwards.
const WALKS: usize = 4;
/// The mixed rows that one task predicts at a time.
const MIXED_ROWS: usize = 1024;

/// The options of [`Model::contributions`].
#[derive(Debug, Clone, Copy, Default)]
pub struct ShapleySettings {
    /// How often the walks are repeated with new orders. `None` tries every subset of few columns, and walks
    /// once through many.
    pub repeats: Option<usize>,
    /// The seed of the orders and of the default background.
    pub seed: u64,
}

/// Each row's values add up to its prediction less the base value.
#[derive(Debug, Clone)]
pub struct Contributions {
    /// Rows by columns by outputs.
    pub values: Array3<f64>,
    /// The standard error of each value. It is 0 where they are exact.
    pub errors: Array3<f64>,
    /// For each output.
    pub base_values: Vec<f64>,
    /// The rows. A gap is NaN, and a level is its position among the model's texts, or beyond them if it is new.
    pub cells: Array2<f64>,
    /// What the prediction of the rows noticed.
    pub notes: Notes,
}

/// Some rows that are being explained, each mixed with every background row.
struct Mixer<'a> {
    subject: &'a Subject<'a>,
    cells: &'a Cells,
    rows: Range<usize>,
    background: &'a Cells,
}

impl Mixer<'_> {
    /// For each row, each background row `copies` times.
    fn start(&self, copies: usize) -> Cells {
        let each = copies * self.background.nrows();
        let mut mixed = Cells::zeros((self.rows.len() * each, self.subject.width).f());
        for (mut column, given) in mixed.columns_mut().into_iter().zip(self.background.columns()) {
            let own: Vec<_> = given.iter().flat_map(|&value| std::iter::repeat_n(value, copies)).collect();
            column
                .as_slice_mut()
                .expect("stored by column")
                .chunks_exact_mut(each)
                .for_each(|out| out.copy_from_slice(&own));
        }
        mixed
    }

    /// Tries every subset of the columns, in an order that changes one at a time (Gray's code).
    fn exact(&self, mut values: ArrayViewMut3<f64>, base_values: &[f64]) -> Result<()> {
        let (width, each, mut mixed) = (self.subject.width, self.background.nrows(), self.start(1));
        // The chance that a column comes straight after a given subset of this size.
        let chance = |size: usize| {
            (1..=size).fold(1.0 / width as f64, |chance, k| chance * k as f64 / (width - k) as f64)
        };
        for step in 1..1usize << width {
            let (subset, changed) = (step ^ (step >> 1), step.trailing_zeros() as usize);
            for (row, mut out) in
                self.rows.clone().zip(mixed.column_mut(changed).axis_chunks_iter_mut(Axis(0), each))
            {
                match subset >> changed & 1 {
                    1 => out.fill(self.cells[[row, changed]]),
                    _ => out.assign(&self.background.column(changed)),
                }
            }
            let (predictions, size) = (self.subject.predict(&mixed)?, subset.count_ones() as usize);
            let weights = [if size < width { -chance(size) } else { 0.0 }, chance(size - 1)];
            for (mut values, own) in values.outer_iter_mut().zip(predictions.axis_chunks_iter(Axis(0), each))
            {
                for (output, mean) in means(own).into_iter().enumerate() {
                    (0..width).for_each(|j| {
                        values[[j, output]] += weights[subset >> j & 1] * (mean - base_values[output])
                    });
                }
            }
        }
        Ok(())
    }

    /// Walks from each background row to the row, one column at a time. `orders` has the walks of each
    /// background row, and `ends` has the predictions of the background and of the rows.
    fn walk(
        &self,
        orders: &Array2<usize>,
        ends: [&Array2<f64>; 2],
        share: f64,
        [mut values, mut errors]: [ArrayViewMut3<f64>; 2],
    ) -> Result<()> {
        let (width, outputs, walks, mut mixed) =
            (self.subject.width, self.subject.outputs, orders.ncols(), self.start(WALKS));
        let lanes = mixed.nrows();
        let at_end = |end: usize| {
            Array2::from_shape_fn((lanes, outputs), |(lane, output)| {
                ends[end]
                    [[if end == 0 { lane % walks / WALKS } else { self.rows.start + lane / walks }, output]]
            })
        };
        let (mut before, mut moves) = (at_end(0), vec![0.0; lanes * width * outputs]);
        for (step, order) in orders.outer_iter().enumerate() {
            let (order, storage) = (
                order.to_slice().expect("stored by step"),
                mixed.as_slice_memory_order_mut().expect("one piece"),
            );
            for (first, row) in (0..).step_by(walks).zip(self.cells.slice(s![self.rows.clone(), ..]).rows()) {
                order.iter().zip(first..).for_each(|(&j, lane)| storage[j * lanes + lane] = row[j]);
            }
            let after = if step + 1 < width { self.subject.predict(&mixed)? } else { at_end(1) };
            let [new, old] = [&after, &before].map(|values| values.as_slice().expect("stored by row"));
            for (lane, &j) in (0..lanes).zip(order.iter().cycle()) {
                for k in 0..outputs {
                    moves[(lane * width + j) * outputs + k] =
                        share * (new[lane * outputs + k] - old[lane * outputs + k]);
                }
            }
            before = after;
        }
        let rows = values
            .outer_iter_mut()
            .zip(errors.outer_iter_mut())
            .zip(moves.chunks_exact(walks * width * outputs));
        for ((mut values, mut errors), moves) in rows {
            for (k, (value, error)) in values.iter_mut().zip(&mut errors).enumerate() {
                let pair = |walks: &[f64], first: usize| {
                    walks[first * width * outputs + k] + walks[(first + 1) * width * outputs + k]
                };
                let pairs =
                    moves.chunks_exact(WALKS * width * outputs).map(|walks| [pair(walks, 0), pair(walks, 2)]);
                // The two pairs are nearly independent, so their difference varies as much as their sum.
                let differences = pairs.clone().map(|[first, second]| (first - second).abs());
                let largest = differences.clone().fold(f64::MIN_POSITIVE, f64::max);
                *error = error
                    .hypot(largest * differences.map(|size| (size / largest).powi(2)).sum::<f64>().sqrt());
                *value += pairs.flatten().sum::<f64>();
            }
        }
        Ok(())
    }
}

/// Steps by walks, for `count` background rows.
fn random_orders(width: usize, count: usize, seed: u64) -> Array2<usize> {
    let mut orders = Array2::zeros((width, WALKS * count));
    for row in 0..count {
        let (mut order, key): (Vec<_>, _) = ((0..width).collect(), scramble(seed.wrapping_add(row as u64)));
        order.sort_by_cached_key(|&j| scramble(key.wrapping_add(j as u64)));
        for walk in (WALKS * row..).step_by(2).take(2) {
            for (step, &j) in order.iter().enumerate() {
                (orders[[step, walk]], orders[[width - 1 - step, walk + 1]]) = (j, j);
            }
            order.rotate_left(width / 2);
        }
    }
    orders
}

/// Shares what each row's values lack of its prediction among them, in proportion to their sizes.
fn share_out(Contributions { values, base_values, .. }: &mut Contributions, predictions: &Array2<f64>) {
    for (mut values, ((_, output), prediction)) in
        values.lanes_mut(Axis(1)).into_iter().zip(predictions.indexed_iter())
    {
        let lack = prediction - base_values[output] - values.sum();
        let (size, count) = (values.fold(0.0, |size, value| size + value.abs()), values.len() as f64);
        values.mapv_inplace(|value| value + lack * if size > 0.0 { value.abs() / size } else { 1.0 / count });
    }
}

impl Model {
    /// The Shapley values of the rows of `x`, against `background` or else a sample of `x`.
    pub fn contributions(
        &self,
        x: &Table,
        background: Option<&Table>,
        settings: &ShapleySettings,
    ) -> Result<Contributions> {
        ensure!(background.is_some() || x.rows() > 1, ParameterError::NoBackground);
        let (subject, seed) = (&Subject::new(self), settings.seed);
        let (width, outputs, is_kernel) =
            (subject.width, subject.outputs, matches!(self, Self::KolmogorovGabor(_)));
        require_result_memory(x.rows(), 3 * width * outputs)?;
        let mut predictions = Array2::zeros((x.rows(), outputs));
        let notes = self.predictor().predict_into(x, predictions.as_slice_mut().expect("new").into())?;
        let rounds = settings.repeats.or((width > EXACT_COLUMNS).then_some(1));
        let background = &match background {
            Some(given) => subject.read(given, usize::MAX, seed)?,
            None if is_kernel => subject.representatives(x, KERNEL_BACKGROUND_ROWS, seed)?,
            None if rounds.is_some() => subject.representatives(x, WALKED_BACKGROUND_ROWS, seed)?,
            None => subject.representatives(x, EXACT_BACKGROUND_ROWS, seed)?,
        };
        let (zeros, cells) = (Array3::zeros((x.rows(), width, outputs)), subject.read(x, usize::MAX, seed)?);
        let mut result =
            Contributions { values: zeros.clone(), errors: zeros, base_values: Vec::new(), cells, notes };
        if let Self::KolmogorovGabor(model) = self {
            let out = result.values.as_slice_mut().expect("new").into();
            result.base_values = model.shapley_into(x, &subject.table(background)?, out)?;
            share_out(&mut result, &predictions);
            return Ok(result);
        }

        let each = background.nrows();
        runtime::require_memory(4.0 * (WALKS * each * width * (1 + outputs)) as f64, || {
            MemoryRequest::Background(each)
        })?;
        let (starts, task_rows) = (subject.predict(background)?, (MIXED_ROWS / (WALKS * each)).max(1));
        result.base_values = means(starts.view());
        let Contributions { values, errors, base_values, cells, .. } = &mut result;
        let chunks = values
            .axis_chunks_iter_mut(Axis(0), task_rows)
            .zip(errors.axis_chunks_iter_mut(Axis(0), task_rows));
        let mut tasks: Vec<_> = (0..).step_by(task_rows).zip(chunks).collect();
        for round in 0..rounds.unwrap_or(1) {
            let orders = rounds
                .map(|_| random_orders(width, each, scramble(scramble(seed).wrapping_add(round as u64))));
            let results =
                runtime::map_mut(&mut tasks, 20 * MIXED_ROWS * width * width, |(first, (values, errors))| {
                    let mixer = Mixer { subject, cells, rows: *first..*first + values.dim().0, background };
                    match orders.as_ref().zip(rounds) {
                        Some((orders, rounds)) => {
                            let share = 1.0 / (WALKS * each) as f64 / rounds as f64;
                            mixer.walk(
                                orders,
                                [&starts, &predictions],
                                share,
                                [values.view_mut(), errors.view_mut()],
                            )
                        }
                        None => mixer.exact(values.view_mut(), base_values),
                    }
                });
            results.into_iter().collect::<Result<()>>()?;
            runtime::checkpoint();
        }
        Ok(result)
    }
}
