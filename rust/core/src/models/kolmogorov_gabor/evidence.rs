//! The evidence (the marginal likelihood) of a kernel on some blocks of rows, and its gradient.
//!
//! The evidence assumes noise of one size. Where that is far from true it prefers a rough kernel, which
//! predicts worse. So a share of the cost can be the logarithm of the squared leave-one-out errors instead.

use itertools::izip;
use ndarray::{Array2, ShapeBuilder, aview_mut1, s};
use pulp::Simd;

use super::kernel::Kernel;
use super::observations::{NoiseVariances, Observation, sample_rows_of};
use super::points::{PANEL_ROWS, Points};
use super::tile::{Side, Stage, TILE_ROWS, add_products, each_vector, multiply_in};
use super::tuning::TUNING;
use crate::engine::linalg::{
    Division, add_square, as_column, divide, dot, factorise_lower, invert_factorised,
};
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::errors::Result;
use crate::inputs::Sample;
use crate::models::pursuit::pulled_in;

/// The variances that the evidence judges, up to one common scale.
#[derive(Debug, Clone)]
pub struct Variances {
    /// Its linear part is as the blocks' points hold it.
    pub kernel: Kernel,
    /// What multiplies that linear part.
    pub linear: f64,
    pub noise: NoiseVariances,
}

/// The derivatives of the cost in the logarithms of one column's variances.
#[derive(Debug, Clone)]
pub struct ColumnSlopes {
    pub variances: Vec<f64>,
    pub rough: f64,
    pub main: f64,
    pub main_rough: f64,
}

/// The derivatives of the cost in the logarithms of all variances.
#[derive(Debug, Clone)]
pub struct Slopes {
    pub columns: Vec<ColumnSlopes>,
    pub product: f64,
    pub linear: f64,
    pub reading: f64,
    pub site: f64,
}

/// Minus the logarithm of the evidence, at the common scale that makes it least.
pub struct Evidence {
    pub cost: f64,
    pub scale: f64,
    pub slopes: Slopes,
}

/// Rows whose evidence is exact. Blocks count as independent of each other.
pub struct EvidenceBlock {
    observations: Vec<Observation>,
    points: Points,
    /// The linear part of the kernel.
    linear: Array2<f64>,
    /// Padded. It holds the covariance, then its inverse, and then the cost's derivative in it.
    matrix: Array2<f64>,
    duals: Vec<f64>,
    /// Each row's error when it is left out.
    errors: Vec<f64>,
}

/// The sums that one column's slopes come from: its rough, main and main rough parts, and then each function.
const FIRST_FUNCTION: usize = 3;

/// For the left rows of one panel, the sums of `weights` times each part of the kernel. The last is the product's.
#[inline(always)]
fn weigh_panel<S: Simd>(
    simd: S,
    kernel: &Kernel,
    [points, weighted]: [&Points; 2],
    first: usize,
    (weights, stride): (&[f64], usize),
) -> Vec<f64> {
    const R: usize = TILE_ROWS;
    let (columns, zero) = (kernel.used(), simd.splat_f64s(0.0));
    let count = columns.iter().map(|(column, _)| FIRST_FUNCTION + column.variances.len()).sum::<usize>();
    let (mut stages, mut sums) = (Stage::<S, R>::list(simd, columns.len()), vec![zero; count + 1]);
    for right in Side::all::<S>(weighted, first) {
        for row in (first..points.count.min(first + PANEL_ROWS)).step_by(R) {
            let (left, mut own, mut after) = (Side::new(points, row), [[zero; 2]; R], [[zero; 2]; R]);
            for r in 0..R {
                own[r] = right.part_of::<S>(&weights[(row + r) * stride..]);
            }
            each_vector!(R, |r, v| after[r][v] = simd.mul_f64s(own[r][v], simd.splat_f64s(kernel.product)));
            let product = Stage::fill_all(simd, &mut stages, &columns, left, right);
            sums[count] = add_products::<S, R>(simd, sums[count], &after, &product);
            let mut rest = &mut sums[..count];
            for (stage, &(column, slot)) in stages.iter().zip(&columns).rev() {
                let (functions, main, mut pull) =
                    (column.variances.len(), simd.splat_f64s(column.main), [[zero; 2]; R]);
                let sums;
                (rest, sums) = rest.split_at_mut(rest.len() - FIRST_FUNCTION - functions);
                each_vector!(R, |r, v| pull[r][v] =
                    simd.mul_add_e_f64s(stage.before[r][v], after[r][v], simd.mul_f64s(main, own[r][v])));
                multiply_in::<S, R>(simd, &mut after, &stage.part);
                sums[1] = add_products::<S, R>(simd, sums[1], &own, &stage.part);
                if column.is_rough() {
                    sums[0] = add_products::<S, R>(simd, sums[0], &pull, &stage.rough);
                    sums[2] = add_products::<S, R>(simd, sums[2], &own, &stage.rough);
                }
                let slots = left.slots(slot, functions).iter().zip(right.slots(slot, functions));
                for ((a, b), sum) in slots.zip(&mut sums[FIRST_FUNCTION..]) {
                    let (b, mut pulled) = (right.vectors::<S>(b), [zero; 2]);
                    each_vector!(R, |r, v| pulled[v] =
                        simd.mul_add_e_f64s(left.splat::<S, R>(simd, a, r), pull[r][v], pulled[v]));
                    *sum = simd.mul_add_e_f64s(pulled[0], b[0], simd.mul_add_e_f64s(pulled[1], b[1], *sum));
                }
            }
        }
    }
    let mut totals = Vec::with_capacity(sums.len());
    for sum in sums {
        totals.push(simd.reduce_sum_f64s(sum));
    }
    totals
}

fn total(lists: Vec<Vec<f64>>) -> Vec<f64> {
    let add = |sums: Vec<f64>, more: Vec<f64>| sums.iter().zip(more).map(|(sum, more)| sum + more).collect();
    lists.into_iter().reduce(add).unwrap_or_default()
}

impl EvidenceBlock {
    /// `observations` must keep each site together.
    pub fn new(kernel: &Kernel, sample: &Sample, observations: Vec<Observation>) -> Result<Self> {
        let points = Points::of_sample(kernel, sample, &sample_rows_of(&observations));
        let (count, padded) = (points.count, points.count.next_multiple_of(PANEL_ROWS));
        let mut linear = Array2::zeros((count, count).f());
        add_square(linear.view_mut(), 1.0, points.linear().t())?;
        Ok(Self {
            observations,
            points,
            linear,
            matrix: Array2::zeros((padded, padded).f()),
            duals: Vec::new(),
            errors: Vec::new(),
        })
    }

    pub fn rows(&self) -> usize {
        self.points.count
    }

    /// Inverts the covariance, unless it cannot be factorised. Returns the logarithm of its determinant, the
    /// targets' squared length under its inverse, and the sum of the squared leave-one-out errors.
    fn invert(&mut self, variances: &Variances) -> Result<Option<[f64; 3]>> {
        let (Self { observations, points, linear, matrix, duals, errors }, kernel) =
            (self, &variances.kernel);
        let (count, stride) = (points.count, matrix.nrows());
        let values = matrix.as_slice_memory_order_mut().expect("one piece");
        kernel.fill(points, &points.weighted(kernel), [0, 0], true, (values, stride));
        for (j, linear) in linear.as_slice_memory_order().expect("one piece").chunks_exact(count).enumerate()
        {
            let column = &mut values[j * stride..][j..count];
            column
                .iter_mut()
                .zip(&linear[j..])
                .for_each(|(value, linear)| *value += variances.linear * linear);
            column[0] *= 1.0 + TUNING.jitter;
        }
        variances
            .noise
            .for_each_pair(observations, |row, column, noise| values[column * stride + row] += noise);
        let mut square = matrix.slice_mut(s![..count, ..count]);
        if !factorise_lower(square.view_mut())? {
            return Ok(None);
        }
        let determinant = 2.0 * square.diag().iter().map(|pivot| pivot.ln()).sum::<f64>();
        *duals = observations.iter().map(|own| own.target).collect();
        let mut column = as_column(duals);
        divide(column.view_mut(), square.view(), Division::Forward)?;
        let length = column.iter().map(|value| value * value).sum();
        divide(column, square.view(), Division::Backward)?;
        let is_inverted = invert_factorised(square.view_mut())?;
        *errors = duals.iter().zip(square.diag()).map(|(dual, inverse)| dual / inverse).collect();
        let squares = errors.iter().zip(&*observations).map(|(error, own)| own.weight * error * error).sum();
        Ok(is_inverted.then_some([determinant, length, squares]))
    }

    /// Turns the inverse into twice the cost's derivative in the covariance, in the lower triangle. The cost
    /// has `share` of the evidence's at this `scale`, and changes by `error_slope` with the squared errors.
    fn differentiate(&mut self, [share, scale, error_slope]: [f64; 3]) -> Result<()> {
        let (count, Self { observations, matrix, duals, errors, .. }) = (self.points.count, self);
        let (mut square, mut pulls, mut spread) =
            (matrix.slice_mut(s![..count, ..count]), vec![0.0; count], None);
        if error_slope > 0.0 {
            let mut whole = Array2::from_shape_fn((count, count).f(), |(i, j)| square[[i.max(j), i.min(j)]]);
            for (j, (mut column, own, error)) in
                izip!(whole.columns_mut(), &*observations, &*errors).enumerate()
            {
                let pull = 2.0 * error_slope * own.weight * error / column[j];
                aview_mut1(&mut pulls).scaled_add(pull, &column);
                column *= (2.0 * pull * error).sqrt();
            }
            spread = Some(whole);
        }
        for (j, mut column) in square.columns_mut().into_iter().enumerate() {
            let (of_dual, of_pull) = (share * duals[j] / scale + pulls[j], duals[j]);
            for (value, dual, pull) in
                izip!(&mut column.as_slice_mut().expect("a column")[j..], &duals[j..], &pulls[j..])
            {
                *value = share * *value - of_dual * dual - of_pull * pull;
            }
        }
        spread.map_or(Ok(()), |spread| add_square(square, 1.0, spread.view()))
    }

    /// After [`Self::differentiate`], the sums of the cost's derivative times each part of the covariance: those of
    /// [`weigh_panel`], and then of the linear part and the two noises.
    fn weigh(&mut self, variances: &Variances) -> Vec<f64> {
        let (Self { observations, points, linear, matrix, .. }, kernel) = (self, &variances.kernel);
        let (count, stride) = (points.count, matrix.nrows());
        let values = matrix.as_slice_memory_order_mut().expect("one piece");
        // Only the lower triangle is summed, so the diagonal counts half.
        for (j, column) in values.chunks_exact_mut(stride).enumerate() {
            column[j / PANEL_ROWS * PANEL_ROWS..j].fill(0.0);
            column[count.max(j)..].fill(0.0);
            column[j] /= 2.0;
        }
        let by_noise = |noise: NoiseVariances| {
            let mut sum = 0.0;
            noise.for_each_pair(observations, |row, column, noise| {
                sum += noise * values[column * stride + row]
            });
            sum
        };
        let of_noises = [
            NoiseVariances { site: 0.0, ..variances.noise },
            NoiseVariances { reading: 0.0, ..variances.noise },
        ]
        .map(by_noise);
        (0..count).for_each(|j| values[j * stride + j] *= 1.0 + TUNING.jitter);
        let linear = linear.as_slice_memory_order().expect("one piece").chunks_exact(count).enumerate();
        let of_linear: f64 =
            linear.map(|(j, linear)| dot(&linear[j..], &values[j * stride..][j..count])).sum();
        let (weighted, values) = (points.weighted(kernel), &*values);
        let of_panel = |index: usize| {
            vectorised!(|simd| weigh_panel(
                simd,
                kernel,
                [points, &weighted],
                index * PANEL_ROWS,
                (values, stride)
            ))
        };
        let mut sums =
            total(runtime::map(points.panel_count(), PANEL_ROWS * count * kernel.pair_cost(), of_panel));
        sums.extend([variances.linear * of_linear, of_noises[0], of_noises[1]]);
        sums
    }

    /// Pulls each given target in to `limit` from where the last inverse predicted it.
    pub fn pull_in(&mut self, limit: f64) {
        for (own, error) in self.observations.iter_mut().zip(&self.errors) {
            own.target = pulled_in(own.given, own.target - error, limit, 0.0);
        }
    }
}

/// The totals of [`EvidenceBlock::invert`].
fn invert_all(blocks: &mut [EvidenceBlock], variances: &Variances) -> Result<Option<[f64; 3]>> {
    let rows = blocks[0].rows();
    let inverted =
        runtime::map_mut(blocks, rows * rows * (rows + variances.kernel.pair_cost()) / 2, |block| {
            block.invert(variances)
        });
    let inverted = inverted.into_iter().collect::<Result<Option<Vec<_>>>>()?;
    Ok(inverted.map(|inverted| [0, 1, 2].map(|i| inverted.iter().map(|sums| sums[i]).sum())))
}

/// The sum of the squared leave-one-out errors, which is infinite where a covariance cannot be factorised.
pub fn squared_errors(blocks: &mut [EvidenceBlock], variances: &Variances) -> Result<f64> {
    Ok(invert_all(blocks, variances)?.map_or(f64::INFINITY, |[.., squares]| squares))
}

impl Evidence {
    /// `None` where a block's covariance cannot be factorised.
    pub fn new(
        blocks: &mut [EvidenceBlock],
        variances: &Variances,
        error_share: f64,
    ) -> Result<Option<Self>> {
        let (kernel, rows) = (&variances.kernel, blocks[0].points.count);
        let Some([determinant, length, squares]) = invert_all(blocks, variances)? else { return Ok(None) };
        let weights = blocks.iter().flat_map(|block| &block.observations).map(|own| own.weight);
        // A weight counts a row's likelihood that many times, which also takes that many of its normaliser.
        let (weight, extra) =
            weights.fold((0.0, 0.0), |(sum, extra), weight| (sum + weight, extra + weight - 1.0));
        let scale = (length / weight).max(f64::MIN_POSITIVE);
        let (share, squares) = (1.0 - error_share, squares.max(f64::MIN_POSITIVE));
        let of_evidence = weight * scale.ln() + determinant + extra * variances.noise.reading.ln();
        let cost = (share * of_evidence + error_share * weight * (squares / weight).ln()) / 2.0;

        let weigh = |block: &mut EvidenceBlock| {
            block.differentiate([share, scale, error_share * weight / squares / 2.0])?;
            Ok(block.weigh(variances))
        };
        let sums = total(
            runtime::map_mut(blocks, rows * rows * kernel.pair_cost(), weigh)
                .into_iter()
                .collect::<Result<_>>()?,
        );
        let mut sums = sums.into_iter();
        let mut next =
            |is_summed: bool| if is_summed { sums.next().expect("a sum for each variance") } else { 0.0 };
        let columns = kernel.columns.iter().map(|column| {
            let [rough, main, main_rough] = [column.rough, column.main, column.main_rough]
                .map(|variance| variance * next(column.is_used()));
            ColumnSlopes {
                rough,
                main,
                main_rough,
                variances: column.variances.iter().map(|_| next(true)).collect(),
            }
        });
        let columns = columns.collect();
        let [product, linear, reading, site] = [(); 4].map(|()| next(true));
        let slopes = Slopes { columns, product, linear, reading: reading + share * extra / 2.0, site };
        Ok(Some(Self { cost, scale, slopes }).filter(|_| cost.is_finite()))
    }
}
