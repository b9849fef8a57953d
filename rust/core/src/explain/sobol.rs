//! Sobol indices: the shares of the predictions' variance that independent columns cause, alone and together.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, Zip};

use super::ranges::{Marginal, draw, training_marginals};
use super::subject::{Subject, means};
use crate::engine::checked::check_count;
use crate::engine::predict::require_result_memory;
use crate::engine::rows::Table;
use crate::errors::{ColumnFault, DataError, Result, ensure};
use crate::inputs::ColumnEncoding;
use crate::models::model::Model;

/// The length of the Sobol sequence.
const MAX_SOBOL_SAMPLES: usize = 1 << 16;
/// The rows from which each column's distribution is taken.
const MARGINAL_ROWS: usize = 20_000;
/// Pairs are measured among this many columns, which are those that interact the most.
const PAIRED_COLUMNS: usize = 6;

/// The options of [`Model::sobol_indices`].
#[derive(Debug, Clone)]
pub struct SobolSettings {
    /// For each column, the limits between which it is uniform, or `None` for its distribution in the rows.
    pub bounds: Vec<Option<[f64; 2]>>,
    /// The model is run on this many rows for each column and each pair.
    pub samples: usize,
    /// The seed of those rows.
    pub seed: u64,
}

/// Shares of the variance, with a column for each output.
#[derive(Debug, Clone)]
pub struct SobolIndices {
    /// What each column causes alone.
    pub first: Array2<f64>,
    /// What it has any part in.
    pub total: Array2<f64>,
    /// What two columns cause together and neither does alone, from the strongest pair.
    pub pairs: Vec<([usize; 2], Array1<f64>)>,
}

fn marginals(subject: &Subject, x: Option<&Table>, settings: &SobolSettings) -> Result<Vec<Marginal>> {
    let (found, expected) = (settings.bounds.len(), subject.width);
    ensure!(found == expected, DataError::Width { found, expected });
    let mut marginals = match x {
        Some(x) => {
            let cells = subject.read(x, MARGINAL_ROWS, settings.seed)?;
            cells
                .columns()
                .into_iter()
                .map(|column| Marginal::Values(column.iter().copied().sorted_by(f64::total_cmp).collect()))
                .collect()
        }
        None => training_marginals(subject.model),
    };
    for (j, &[low, high]) in
        settings.bounds.iter().enumerate().filter_map(|(j, own)| Some((j, own.as_ref()?)))
    {
        ensure!(
            !matches!(subject.encoding(j), Some(ColumnEncoding::Levels(_))),
            ColumnFault::BoundedLevels.in_column(j)
        );
        ensure!(
            low <= high && low.is_finite() && high.is_finite(),
            ColumnFault::Bounds { low, high }.in_column(j)
        );
        marginals[j] = Marginal::Range([low, high]);
    }
    Ok(marginals)
}

impl Model {
    /// The indices for columns that vary independently: within their bounds, or else as they do in `x`, or else
    /// over their training ranges. They are Saltelli's and Jansen's estimates.
    pub fn sobol_indices(&self, x: Option<&Table>, settings: &SobolSettings) -> Result<SobolIndices> {
        check_count("n_samples", settings.samples, MAX_SOBOL_SAMPLES)?;
        let subject = Subject::new(self);
        let (marginals, width) = (marginals(&subject, x, settings)?, subject.width);
        require_result_memory(settings.samples, width * (2 + subject.outputs))?;
        let [mut mixed, mut other] =
            [0, width].map(|first| draw(&marginals, settings.samples, first, settings.seed));
        let (start, end) = (subject.predict(&mixed)?, subject.predict(&other)?);

        // Predictions are standardised in two steps, so that no square overflows.
        let both = ndarray::concatenate![Axis(0), start, end];
        let centre = Array1::from(means(both.view()));
        let size =
            (&both - &centre).fold_axis(Axis(0), f64::MIN_POSITIVE, |size, value| size.max(value.abs()));
        let mean = |values: Array2<f64>| Array1::from(means(values.view()));
        let deviation = mean(((both - &centre) / &size).pow2())
            .mapv(|square| if square > 0.0 { square.sqrt() } else { 1.0 });
        let end = (end - &centre) / &size / &deviation;
        let mut change = |columns: &[usize]| -> Result<Array2<f64>> {
            let mut exchange = |mixed: &mut Array2<f64>| {
                columns.iter().for_each(|&j| {
                    Zip::from(mixed.column_mut(j)).and(other.column_mut(j)).for_each(std::mem::swap)
                })
            };
            exchange(&mut mixed);
            let predictions = subject.predict(&mixed)?;
            exchange(&mut mixed);
            Ok((predictions - &start) / &size / &deviation)
        };

        let changes = (0..width).map(|j| change(&[j])).collect::<Result<Vec<_>>>()?;
        let (mut first, mut total) =
            (Array2::zeros((width, subject.outputs)), Array2::zeros((width, subject.outputs)));
        for (j, change) in changes.iter().enumerate() {
            total.row_mut(j).assign(&mean(change.pow2() / 2.0));
            first.row_mut(j).assign(&mean(&end * change));
        }
        total.mapv_inplace(|total: f64| total.min(1.0));
        first.zip_mut_with(&total, |first: &mut f64, &total| *first = first.clamp(0.0, total));

        let joint = &total - &first;
        let strongest = (0..width).sorted_by(|&a, &b| joint.row(b).sum().total_cmp(&joint.row(a).sum()));
        let mut pairs = Vec::new();
        for (a, b) in strongest.take(PAIRED_COLUMNS).sorted().tuple_combinations() {
            let together = change(&[a, b])? - &changes[a] - &changes[b];
            // A pair causes no more than all the interactions that both its columns are in.
            let (most, shares) = (mean(together.pow2() / 4.0), mean(together * &end));
            pairs.push((
                [a, b],
                Zip::from(&shares).and(&most).map_collect(|share, &most| share.clamp(0.0, most)),
            ));
        }
        pairs.sort_by(|a, b| b.1.sum().total_cmp(&a.1.sum()));
        Ok(SobolIndices { first, total, pairs })
    }
}
