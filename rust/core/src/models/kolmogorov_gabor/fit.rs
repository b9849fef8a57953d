//! The stages of a Kolmogorov-Gabor fit.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::model::KolmogorovGabor;
use super::response::{KeptRows, Response};
use super::stages::fit_response;
use super::tuning::TUNING;
use crate::engine::pass::Driver;
use crate::engine::runtime;
use crate::errors::{DataError, MemoryRequest, Result, ensure};
use crate::inputs::TargetDomain;
use crate::models::pursuit::Prepared;

/// The steps of progress for each target: the search, the solution and the rest.
const STEPS_PER_TARGET: usize = 3;

/// The options of a Kolmogorov-Gabor fit. There is nothing to tune.
#[derive(Debug, Clone, Copy)]
pub struct KolmogorovGaborSettings {
    /// The seed of the rows that a large table is tuned on and summed over.
    pub seed: u64,
    /// Whether predictions are held to a band around the training targets.
    pub bounded: bool,
}

impl Default for KolmogorovGaborSettings {
    fn default() -> Self {
        Self { seed: 0, bounded: true }
    }
}

/// Keeps only the rows and columns of the sample that some response reads.
fn drop_unread_rows(responses: &mut [Response], rows: &KeptRows) {
    let kept: Vec<_> = responses
        .iter()
        .flat_map(|own| own.centres.iter().chain(&own.witnesses))
        .copied()
        .sorted()
        .dedup()
        .collect();
    let read: HashSet<_> = responses.iter().flat_map(|own| own.kernel.encoded_columns()).collect();
    let of_column = |(j, values): (usize, &Vec<f64>)| {
        kept.iter().filter(|_| read.contains(&j)).map(|&row| values[row]).collect()
    };
    let rows: Arc<KeptRows> = Arc::new(rows.iter().enumerate().map(of_column).collect());
    for response in responses {
        response
            .centres
            .iter_mut()
            .chain(&mut response.witnesses)
            .for_each(|row| *row = kept.partition_point(|other| other < row));
        response.rows = rows.clone();
    }
}

impl KolmogorovGabor {
    /// Fits to a raw table with one or several targets. A small table is solved exactly. A large one is tuned
    /// on a sample, and then takes a few passes for each target.
    pub fn fit(driver: &impl Driver, settings: &KolmogorovGaborSettings) -> Result<Self> {
        ensure!(driver.targets() > 0, DataError::Empty);
        runtime::plan(2 + STEPS_PER_TARGET * driver.targets());
        let mut prepared = Prepared::new(driver, TargetDomain::Any)?;
        let size = prepared.sample.rows.len().min(TUNING.exact_rows) as f64;
        runtime::require_memory(size * (size + 400.0 * driver.targets() as f64), || {
            MemoryRequest::Centres(size as usize)
        })?;
        prepared.inputs.fill_with_means();
        let rows =
            Arc::new((0..prepared.sample.x.width()).map(|j| prepared.sample.column(j).to_vec()).collect());
        let fit =
            |target: usize| fit_response(driver, &prepared, &rows, target, (settings.seed, settings.bounded));
        let mut responses = (0..driver.targets()).map(fit).collect::<Result<Vec<_>>>()?;
        drop_unread_rows(&mut responses, &rows);
        Ok(Self { responses })
    }
}
