//! The factor of `[B y]`, where `B` is the Bernstein basis, from the same summaries as the regressors'.

use ndarray::{Array2, Axis, concatenate, s};

use super::basis::{BasisScratch, BernsteinBasis};
use super::domain::Domain;
use super::space::Space;
use crate::engine::linalg::{Factor, unit_scale};
use crate::engine::pass::Pass;
use crate::engine::rows::{Block, Chunk, Folds, RowSets, Rows, check_weights};
use crate::engine::summary::{FoldSummaries, Route, Summary, summarise};
use crate::errors::Result;

/// A ratio of weights beyond which the lighter rows' squares could underflow in a summary.
const ORDINARY_WEIGHT_RATIO: f64 = 1e100;
/// Merging a factor costs as much as one row per control, which this many make negligible.
const LEAST_ROWS_PER_CONTROL: usize = 32;

/// Summarises the basis and the values in each set.
pub(super) struct BasisPass<'a> {
    pub basis: &'a BernsteinBasis,
    /// How ordinary columns become points; `None` where the rows are barycentric.
    pub domain: Option<&'a Domain>,
    pub sets: usize,
}

impl BasisPass<'_> {
    pub fn row_cost_of(controls: usize) -> usize {
        // A rough count of multiply-adds: Householder QR, with the other work as six more columns.
        (controls + 6).pow(2)
    }

    pub fn least_rows_of(controls: usize) -> usize {
        LEAST_ROWS_PER_CONTROL * controls
    }
}

impl Pass for BasisPass<'_> {
    type Summary = Summary;

    fn jobs(&self) -> usize {
        self.sets
    }

    fn row_cost(&self) -> usize {
        Self::row_cost_of(self.basis.size())
    }

    fn least_rows(&self) -> usize {
        Self::least_rows_of(self.basis.size())
    }

    fn run(&self, jobs: std::ops::Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Summary>>> {
        let (mut scratch, mut placed) = (BasisScratch::default(), Block::default());
        // The basis sums to 1, like the column that centres a summary, so cross-products cannot serve.
        summarise(chunk, &jobs.map(RowSets::Only).collect::<Vec<_>>(), Route::Householder, |_, piece, add| {
            if let Some(domain) = self.domain {
                domain.place(piece.x.block(), &mut placed);
            }
            self.basis.evaluate(if self.domain.is_some() { &placed } else { piece.x.block() }, &mut scratch);
            add((&scratch.values).into());
        })
    }

    fn merge(&self, earlier: Summary, later: Summary) -> Summary {
        earlier.merge(later)
    }
}

/// Checked samples, with their values and weights at hand.
pub(super) struct Samples<'a> {
    pub rows: &'a Rows<'a>,
    pub weights: Vec<f64>,
    /// The largest distance of a factor's coordinates from summing to 1.
    pub drift: f64,
}

impl<'a> Samples<'a> {
    pub fn new(space: &Space, rows: &'a Rows<'a>) -> Result<Self> {
        let drift = space.check_points(&rows.x)?;
        rows.y.require_finite("y")?;
        let weights: Vec<_> = (0..rows.count()).map(|row| rows.weight(row)).collect();
        check_weights(&weights)?;
        Ok(Self { rows, weights, drift })
    }
}

/// Whether some positive weights are too far below the largest for one summary to hold them all.
pub(super) fn are_extreme(weights: &[f64]) -> bool {
    let largest = weights.iter().fold(0.0, |largest, weight| weight.max(largest));
    weights.iter().any(|&weight| weight > 0.0 && weight < largest / ORDINARY_WEIGHT_RATIO)
}

/// A factor of the rows `√(w / W) [B y]`, with each output multiplied by its scale.
pub(super) struct BasisFactor {
    pub factor: Array2<f64>,
    pub scales: Vec<f64>,
}

impl BasisFactor {
    pub fn new(summary: &Summary, controls: usize) -> Self {
        let (mut factor, root) = (summary.uncentred(), summary.weight.sqrt());
        let by = |j: usize| if j < controls { 1.0 / summary.stats[j].scale / root } else { 1.0 / root };
        factor.scale_columns(&(0..factor.width()).map(by).collect::<Vec<_>>());
        Self {
            factor: factor.view().to_owned(),
            scales: summary.stats[controls..].iter().map(|stats| stats.scale).collect(),
        }
    }

    /// One factor per split of `folds`, or the one of all rows where there are no splits.
    pub fn gather(basis: &BernsteinBasis, rows: &Rows, weights: &[f64], folds: &Folds) -> Result<Vec<Self>> {
        let scale = unit_scale(weights.iter().fold(0.0, |largest, weight| weight.max(largest)));
        let scaled: Vec<_> = weights.iter().map(|weight| weight * scale).collect();
        let rows = Rows {
            weights: scaled.iter().any(|&weight| weight != 1.0).then(|| scaled[..].into()),
            ..rows.clone()
        };
        let sets = rows.run_here(folds, &BasisPass { basis, domain: None, sets: folds.set_count() })?;
        let summaries = if folds.count() == 0 {
            sets.into_iter().flatten().collect()
        } else {
            FoldSummaries::from_sets(sets, folds)?.train
        };
        Ok(summaries.iter().map(|summary| Self::new(summary, basis.size())).collect())
    }

    /// The factor of a lower degree, whose basis is this one's times `elevation`.
    pub fn lowered(&self, elevation: &Array2<f64>) -> Self {
        let (basis, values) =
            (self.factor.slice(s![.., ..elevation.nrows()]), self.factor.slice(s![.., elevation.nrows()..]));
        let rows = concatenate![Axis(1), basis.dot(elevation), values];
        let factor = Factor::of_rows(rows.ncols(), rows.iter().copied().collect());
        Self { factor: factor.view().to_owned(), scales: self.scales.clone() }
    }
}
