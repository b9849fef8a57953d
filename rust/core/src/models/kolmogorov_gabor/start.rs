//! The kernel from which a search starts.

use itertools::Itertools;

use super::basis::Basis;
use super::kernel::{ColumnKernel, Kernel};
use super::tuning::TUNING;
use crate::engine::runtime;
use crate::models::pursuit::{LinearFits, Prepared, Relevance, Training};

/// A kernel with no variance yet but in its linear part. A wide table gives it the most relevant columns. The
/// targets of `fold` have no say in it.
pub fn bare_kernel(
    Prepared { sample, inputs, .. }: &Prepared,
    training: &Training,
    linear: &LinearFits,
    fold: Option<usize>,
) -> Kernel {
    let (twins, sources) = (inputs.bent_twins(), inputs.encoding.sources());
    let readable = ((training.observations() / TUNING.observations_per_column) as usize)
        .clamp(TUNING.least_columns, TUNING.most_columns);
    let chosen = match twins.len() > readable {
        true => Relevance::new(training, &twins, &linear.held_out).strongest(readable, fold),
        false => (0..twins.len()).collect(),
    };
    let numbers = chosen.into_iter().map(|input| sources[inputs.warps[input].column]);
    let columns: Vec<_> =
        numbers.chain(inputs.encoding.levels().map(|(column, _)| column)).sorted().dedup().collect();
    let of_column = |i: usize| {
        let warp = twins.iter().map(|&twin| inputs.warps[twin]).find(|warp| warp.column == columns[i]);
        let basis = Basis::new(columns[i], inputs, warp, sample)?;
        Some(ColumnKernel { basis, variances: Vec::new(), rough: 0.0, main: 0.0, main_rough: 0.0 })
    };
    let deviations =
        linear.weight_variances(fold).into_iter().map(|variance| variance.sqrt().min(TUNING.largest_weight));
    Kernel {
        columns: runtime::map(columns.len(), 300 * sample.rows.len(), of_column)
            .into_iter()
            .flatten()
            .collect(),
        product: 0.0,
        linear: inputs.warps.iter().copied().zip(deviations).collect(),
        constant: 1.0,
    }
}
