//! The fitted model of one target.

use std::sync::{Arc, OnceLock};

use super::basis::Basis;
use super::kernel::{ColumnKernel, Kernel};
use super::mains::MainEffect;
use super::points::{PANEL_ROWS, Points};
use super::posterior::Posterior;
use crate::engine::predict::Notes;
use crate::engine::rows::Block;
use crate::engine::runtime;
use crate::errors::Result;
use crate::models::pursuit::{PursuitPredictor, Workspace};
use crate::validation::Residuals;

/// Encoded training rows, column by column. A column that no kernel reads is empty.
pub type KeptRows = Vec<Vec<f64>>;

/// The trend, plus each column's main effect, plus the centres' products.
#[derive(Debug, Clone)]
pub struct Response {
    /// It has no terms. It also holds the target's unit and the band.
    pub trend: PursuitPredictor,
    /// In the unit of the standardised target. Only the variance reads its linear and main parts.
    pub kernel: Kernel,
    pub mains: Vec<MainEffect>,
    /// Some of the kept rows, and the weight of each one's bare product.
    pub centres: Vec<usize>,
    pub duals: Vec<f64>,
    /// The kept rows from which the variance comes, and the variance of each one's noise.
    pub witnesses: Vec<usize>,
    pub noises: Vec<f64>,
    /// For each column, how far not knowing its value moves the prediction, as a root mean square.
    pub doubts: Vec<f64>,
    pub residuals: Residuals,
    pub rows: Arc<KeptRows>,
    pub cache: Arc<ResponseCache>,
}

/// What is worked out from the kept rows on first use.
#[derive(Default)]
pub struct ResponseCache {
    /// The weighted centres, and their padded duals.
    centres: OnceLock<(Points, Vec<f64>)>,
    pub posterior: OnceLock<Result<Posterior>>,
}

impl std::fmt::Debug for ResponseCache {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("ResponseCache")
    }
}

impl Response {
    /// A response with no centres, and none of what is read off the training rows.
    pub fn of_trend(trend: PursuitPredictor, kernel: Kernel) -> Self {
        let (centres, duals, witnesses, noises) = Default::default();
        let (mains, doubts, residuals, rows, cache) = Default::default();
        Self { trend, kernel, mains, centres, duals, witnesses, noises, doubts, residuals, rows, cache }
    }

    /// Some of the kept rows.
    fn kept_points(&self, rows: &[usize]) -> Points {
        let of_column = |values: &Vec<f64>| rows.iter().filter_map(|&row| values.get(row).copied()).collect();
        let columns: KeptRows = self.rows.iter().map(of_column).collect();
        Points::new(&self.kernel, rows.len(), |j| &columns[j])
    }

    pub fn weighted_centres(&self) -> &(Points, Vec<f64>) {
        runtime::computed_once(&self.cache.centres, || {
            let mut duals = self.duals.clone();
            duals.resize(duals.len().next_multiple_of(PANEL_ROWS), 0.0);
            (self.kept_points(&self.centres).weighted(&self.kernel), duals)
        })
    }

    pub fn posterior(&self) -> Result<&Posterior> {
        let compute = || Posterior::new(&self.kernel, &self.kept_points(&self.witnesses), &self.noises);
        runtime::computed_once(&self.cache.posterior, compute).as_ref().map_err(Clone::clone)
    }

    pub fn row_cost(&self) -> usize {
        self.trend.row_cost() + (self.centres.len() + 40) * self.kernel.pair_cost()
    }

    /// The first `count` rows of an encoded block, in which the `unseen` cells are unknown.
    pub fn points(&self, encoded: &Block, count: usize, unseen: &[[usize; 2]]) -> Points {
        let mut points = Points::of_bases::<false>(&self.kernel, count, |j| encoded.column(j));
        points.forget(&self.kernel, unseen);
        points
    }

    /// Fills the trends of `work`, and its sums before the band.
    pub fn forward(&self, encoded: &Block, points: &Points, work: &mut Workspace) {
        runtime::checkpoint();
        self.trend.forward::<false>(encoded, work);
        let (centres, duals) = self.weighted_centres();
        let mut sums = self.kernel.product_sums(points, centres, duals);
        for (effect, column) in self.mains.iter().zip(self.kernel.with_slots()) {
            let values = effect.evaluate(column, points, None, encoded.column(column.0.basis.column()));
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        work.sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += self.trend.unit * sum);
    }

    /// Row by row, for each column of the kernel: what it adds to the sum or, given the points' `slopes`, the
    /// derivative of the sum in it. Both leave out the trend, and are in the unit of the standardised target.
    pub fn by_column(&self, encoded: &Block, points: &Points, slopes: Option<&Points>) -> Vec<f64> {
        let (centres, duals) = self.weighted_centres();
        let mut sums = self.kernel.column_sums(points, slopes, centres, duals);
        for (j, (effect, column)) in self.mains.iter().zip(self.kernel.with_slots()).enumerate() {
            let values = effect.evaluate(column, points, slopes, encoded.column(column.0.basis.column()));
            sums.chunks_exact_mut(self.mains.len()).zip(values).for_each(|(row, value)| row[j] += value);
        }
        sums
    }

    /// Writes the predictions of the first rows of an encoded block. Returns whether they are finite.
    pub fn predict_block(
        &self,
        encoded: &Block,
        unseen: &[[usize; 2]],
        work: &mut Workspace,
        out: &mut [f64],
        notes: &mut Notes,
    ) -> bool {
        self.forward(encoded, &self.points(encoded, out.len(), unseen), work);
        self.trend.finish(work, out, notes)
    }

    /// Writes each row's derivative in each of the caller's columns. It is 0 for levels and gaps. Where the
    /// band holds a prediction, it is that of the limit which holds it.
    pub fn gradient_block(
        &self,
        encoded: &Block,
        unseen: &[[usize; 2]],
        work: &mut Workspace,
        out: &mut [f64],
        notes: &mut Notes,
    ) {
        let (trend, width) = (&self.trend, self.trend.inputs.encoding.width());
        let points = self.points(encoded, out.len() / width, unseen);
        let slopes = Points::of_bases::<true>(&self.kernel, points.count, |j| encoded.column(j));
        let of_kernel = self.by_column(encoded, &points, Some(&slopes));
        self.forward(encoded, &points, work);
        for (row, out) in out.chunks_exact_mut(width).enumerate() {
            let [of_curves, of_trend] = trend.slope_gains(work.sums[row], work.trends[row], notes);
            out.fill(0.0);
            for (warp, weight) in
                trend.inputs.warps.iter().zip(&trend.linear).filter(|(warp, _)| warp.column < width)
            {
                out[warp.column] = of_trend * weight * warp.slope;
            }
            for (column, slope) in self.kernel.columns.iter().zip(&of_kernel[row * self.mains.len()..]) {
                out[column.basis.column()] += of_curves * slope;
            }
        }
        trend.inputs.encoding.clear_gaps(encoded, unseen, out);
    }

    /// The posterior variance of the standardised mean in the first `count` rows of an encoded block.
    pub fn variances(&self, encoded: &Block, count: usize, unseen: &[[usize; 2]]) -> Result<Vec<f64>> {
        let mut points = Points::new(&self.kernel, count, |j| encoded.column(j));
        points.forget(&self.kernel, unseen);
        self.posterior()?.variances(&points)
    }

    /// Whether the sizes of its parts agree, so that using it cannot panic.
    pub fn is_consistent(&self) -> bool {
        let encoding = &self.trend.inputs.encoding;
        let (width, rows) = (
            encoding.sources().len(),
            self.centres.iter().chain(&self.witnesses).max().map_or(0, |last| last + 1),
        );
        let is_kept = |j: usize| self.rows.get(j).is_some_and(|values| values.len() >= rows);
        let fits = |(column, effect): (&ColumnKernel, &MainEffect)| {
            let basis = &column.basis;
            basis.is_consistent(encoding, width)
                && basis.encoded_columns().all(is_kept)
                && column.variances.len().max(effect.coefficients.len()) <= basis.smooth_count()
                && (!column.is_rough() || basis.rough_count() > 0)
                && match basis {
                    Basis::Number(number) => {
                        effect.heights.is_empty() || effect.heights.len() == number.knots.len()
                    }
                    Basis::Levels { column, shares } => {
                        self.rows[*column].iter().all(|&level| (level as usize) < shares.len())
                    }
                }
        };
        self.trend.is_consistent()
            && self.residuals.is_consistent(width)
            && self.rows.len() == width
            && self.mains.len() == self.kernel.columns.len()
            && self.kernel.columns.iter().zip(&self.mains).all(fits)
            && self.kernel.linear.iter().all(|(warp, _)| is_kept(warp.column))
            && (self.duals.len(), self.noises.len(), self.doubts.len())
                == (self.centres.len(), self.witnesses.len(), encoding.width())
            && !self.witnesses.is_empty()
    }
}
