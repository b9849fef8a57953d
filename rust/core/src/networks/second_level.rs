//! The input of a combinatorial network's second level: the kept candidates' out-of-fold values.

use std::sync::Arc;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::features::{Features, Inputs, Raw, Scratch};
use crate::rows::{Piece, Rows};
use crate::search::{HeldOutModel, RegressorSearch, Search};

/// The values rebuilt for each block, where nothing per row can be kept. The folds must be a
/// partition, so that a block's cell is the split that tests it.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeldOutColumns(pub(super) Arc<[HeldOutModel<Raw>]>);

impl Features for HeldOutColumns {
    fn build<'a>(&'a self, x: &'a Piece, cell: usize, scratch: &'a mut Scratch) -> Inputs<'a> {
        let mut built = std::mem::take(&mut scratch.built);
        built.reshape(x.len(), self.0.len());
        for (j, model) in self.0.iter().enumerate() {
            built.column_mut(j).copy_from_slice(model.predict(cell, x, cell, scratch).lanes.value);
        }
        scratch.built = built;
        Inputs { columns: (&scratch.built).into(), lanes: scratch.lanes.get(), anchored: false }
    }

    fn row_cost(&self) -> usize {
        self.0.iter().map(HeldOutModel::row_cost).sum()
    }
}

/// The search on stored out-of-fold values. Rows that were never tested have none, and drop out.
pub fn on_stored(
    rows: &Rows,
    held_out: &[f64],
    search: &Search,
) -> Result<(RegressorSearch, Option<Vec<f64>>)> {
    let x =
        ArrayView2::from_shape((rows.count(), held_out.len() / rows.count()), held_out).expect("whole rows");
    let rows = Rows { x: x.into(), check_idle_rows: false, ..rows.clone() };
    if search.folds.is_partition() {
        return RegressorSearch::fit_to(&rows, &Raw::ALL, search);
    }
    let weights: Vec<_> =
        (0..rows.count()).map(|row| if x[[row, 0]].is_nan() { 0.0 } else { rows.weight(row) }).collect();
    let folds = &search.folds.training_on_any(|row| weights[row] > 0.0);
    ensure!(
        folds.count() > 0,
        "No split trains on a row that a split tests, so the second level has no rows. Use more splits in cv."
    );
    RegressorSearch::fit_to(&rows.weighted(&weights[..])?, &Raw::ALL, &Search { folds, ..*search })
}
