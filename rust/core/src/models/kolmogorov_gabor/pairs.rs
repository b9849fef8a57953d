//! The kernel over all pairs of two lists of points: as a matrix, and as sums that never store it.

use std::ops::Range;

use ndarray::{Array2, ArrayView1, ShapeBuilder, s};
use pulp::Simd;

use super::basis::Basis;
use super::kernel::{ColumnKernel, Kernel};
use super::points::{PANEL_ROWS, Points};
use super::tile::{
    Side, Stage, TILE_ROWS, Tile, column_part, each_vector, filled, multiply_in, product_part,
};
use crate::engine::linalg::{Symmetric, add_product};
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::errors::Result;

/// The whole kernel but for its linear part.
#[inline(always)]
fn covariance<S: Simd, const R: usize>(
    simd: S,
    product: f64,
    columns: &[(&ColumnKernel, usize)],
    left: Side,
    right: Side,
) -> Tile<S, R> {
    let (mut product, mut mains) = (filled::<S, R>(simd, product), filled::<S, R>(simd, 0.0));
    for &column in columns {
        let (main, main_rough) = (simd.splat_f64s(column.0.main), simd.splat_f64s(column.0.main_rough));
        let part = column_part::<S, R>(
            simd,
            column,
            (left, None),
            right,
            #[inline(always)]
            |r, v, rough| {
                mains[r][v] = simd.mul_add_e_f64s(main_rough, rough, mains[r][v]);
            },
        );
        each_vector!(R, |r, v| mains[r][v] = simd.mul_add_e_f64s(main, part[r][v], mains[r][v]));
        multiply_in::<S, R>(simd, &mut product, &part);
    }
    each_vector!(R, |r, v| product[r][v] = simd.add_f64s(product[r][v], mains[r][v]));
    product
}

/// For each of `R` rows, the sum over `centres` of its dual times the product.
#[inline(always)]
fn product_sums<S: Simd, const R: usize>(
    simd: S,
    columns: &[(&ColumnKernel, usize)],
    left: Side,
    right: Side,
    duals: &[f64],
    sums: &mut [[S::f64s; 2]],
) {
    let mut product = [right.part_of::<S>(duals); R];
    for &column in columns {
        let part = product_part::<S, R>(simd, column, (left, None), right);
        multiply_in::<S, R>(simd, &mut product, &part);
    }
    each_vector!(R, |r, v| sums[r][v] = simd.add_f64s(sums[r][v], product[r][v]));
}

impl Kernel {
    /// Writes the kernel, without its linear part, for the `left` points from `starts[0]` and the weighted
    /// `right` ones from `starts[1]`. `out` has a padded column of `stride` values for each left point.
    /// With `is_lower`, panels above the diagonal are left as they are.
    pub fn fill(
        &self,
        left: &Points,
        right: &Points,
        starts: [usize; 2],
        is_lower: bool,
        (out, stride): (&mut [f64], usize),
    ) {
        let (columns, mut panels): (_, Vec<_>) =
            (self.used(), out.chunks_exact_mut(PANEL_ROWS * stride).enumerate().collect());
        runtime::map_mut(&mut panels, PANEL_ROWS * stride * self.pair_cost(), |(index, out)| {
            let first = starts[0] + *index * PANEL_ROWS;
            vectorised!(|simd| fill_panel(
                simd,
                self.product,
                &columns,
                (left, first),
                (right, starts[1], is_lower),
                (out, stride)
            ))
        });
    }

    /// The whole kernel, with a row for each of the weighted `right` points and a column for each of `left`.
    pub fn matrix(&self, left: &Points, right: &Points) -> Result<Array2<f64>> {
        let [stride, columns] = [right.count, left.count].map(|count| count.next_multiple_of(PANEL_ROWS));
        let mut matrix = Array2::zeros((stride, columns).f());
        self.fill(
            left,
            right,
            [0, 0],
            false,
            (matrix.as_slice_memory_order_mut().expect("one piece"), stride),
        );
        let mut matrix = matrix.slice_move(s![..right.count, ..left.count]);
        add_product(matrix.view_mut(), 1.0, right.linear().t(), left.linear())?;
        Ok(matrix)
    }

    /// The whole kernel of `points` with themselves.
    pub fn symmetric(&self, points: &Points) -> Result<Symmetric> {
        let (mut matrix, weighted) = (Symmetric::zeros(points.count), points.weighted(self));
        matrix.change(self.pair_cost() + self.linear.len(), |strip| {
            let stride = strip.stride();
            self.fill(points, &weighted, [strip.start; 2], true, (&mut strip.values, stride));
            strip.add_square(1.0, points.linear().slice(s![.., strip.start..]).t())
        })?;
        Ok(matrix)
    }

    /// The whole kernel of each point with itself.
    pub fn diagonal(&self, points: &Points) -> Vec<f64> {
        let (columns, weighted) = (self.used(), points.weighted(self));
        let of_row = |(row, linear): (usize, ArrayView1<f64>)| {
            let (left, right) = (Side::new(points, row), Side::new(&weighted, row / 2 * 2));
            covariance::<_, 1>(pulp::Scalar::new(), self.product, &columns, left, right)[0][row % 2]
                + linear.dot(&linear)
        };
        points.linear().columns().into_iter().enumerate().map(of_row).collect()
    }

    /// For each of `points`, the sum over the weighted `centres` of the padded `duals` times the bare product.
    pub fn product_sums(&self, points: &Points, centres: &Points, duals: &[f64]) -> Vec<f64> {
        let columns: Vec<_> = self.with_slots().filter(|(column, _)| column.is_in_product()).collect();
        let of_panel = |index: usize| {
            let rows = index * PANEL_ROWS..points.count.min((index + 1) * PANEL_ROWS);
            vectorised!(|simd| sum_panel(simd, &columns, (points, rows), centres, duals))
        };
        runtime::map(points.panel_count(), PANEL_ROWS * centres.count * self.pair_cost(), of_panel).concat()
    }

    /// Row by row, for each column: the part of [`Self::product_sums`] that the column takes part in or, given
    /// the points' `slopes`, the derivative of that sum in the column.
    pub fn column_sums(
        &self,
        points: &Points,
        slopes: Option<&Points>,
        centres: &Points,
        duals: &[f64],
    ) -> Vec<f64> {
        let columns: Vec<_> = self.with_slots().collect();
        let of_tile = |index: usize| {
            let first = index * TILE_ROWS;
            let left = (Side::new(points, first), slopes.map(|slopes| Side::new(slopes, first)));
            vectorised!(|simd| sum_columns(simd, &columns, left, centres, duals))
        };
        runtime::map(
            points.count.div_ceil(TILE_ROWS),
            2 * TILE_ROWS * centres.count * self.pair_cost(),
            of_tile,
        )
        .concat()
    }
}

#[inline(always)]
fn fill_panel<S: Simd>(
    simd: S,
    product: f64,
    columns: &[(&ColumnKernel, usize)],
    (left, first): (&Points, usize),
    (right, start, is_lower): (&Points, usize, bool),
    (out, stride): (&mut [f64], usize),
) {
    for right in Side::all::<S>(right, if is_lower { first } else { start }) {
        for row in (first..left.count.min(first + PANEL_ROWS)).step_by(TILE_ROWS) {
            let tile = covariance::<S, TILE_ROWS>(simd, product, columns, Side::new(left, row), right);
            for r in 0..TILE_ROWS {
                let place = (row - first + r) * stride + right.first - start;
                S::as_mut_simd_f64s(&mut out[place..]).0[..2].copy_from_slice(&tile[r]);
            }
        }
    }
}

#[inline(always)]
fn sum_panel<S: Simd>(
    simd: S,
    columns: &[(&ColumnKernel, usize)],
    (points, rows): (&Points, Range<usize>),
    centres: &Points,
    duals: &[f64],
) -> Vec<f64> {
    let mut sums = filled::<S, PANEL_ROWS>(simd, 0.0);
    for right in Side::all::<S>(centres, 0) {
        for row in rows.clone().step_by(TILE_ROWS) {
            let (left, sums) = (Side::new(points, row), &mut sums[row - rows.start..]);
            match rows.end - row {
                1 => product_sums::<S, 1>(simd, columns, left, right, duals, sums),
                _ => product_sums::<S, TILE_ROWS>(simd, columns, left, right, duals, sums),
            }
        }
    }
    let mut totals = Vec::with_capacity(rows.len());
    for [a, b] in &sums[..rows.len()] {
        totals.push(simd.reduce_sum_f64s(simd.add_f64s(*a, *b)));
    }
    totals
}

#[inline(always)]
fn sum_columns<S: Simd>(
    simd: S,
    columns: &[(&ColumnKernel, usize)],
    (left, slopes): (Side, Option<Side>),
    centres: &Points,
    duals: &[f64],
) -> Vec<f64> {
    const R: usize = TILE_ROWS;
    let (mut stages, mut sums) =
        (Stage::<S, R>::list(simd, columns.len()), vec![[simd.splat_f64s(0.0); R]; columns.len()]);
    for right in Side::all::<S>(centres, 0) {
        Stage::fill_all(simd, &mut stages, columns, left, right);
        let mut after = [right.part_of::<S>(duals); R];
        for ((stage, &column), sums) in stages.iter().zip(columns).zip(&mut sums).rev() {
            let own = match (slopes, &column.0.basis) {
                (None, _) => stage.part,
                (Some(_), Basis::Levels { .. }) => filled::<S, R>(simd, 0.0),
                (Some(_), _) => product_part::<S, R>(simd, column, (left, slopes), right),
            };
            each_vector!(R, |r, v| sums[r] =
                simd.mul_add_e_f64s(simd.mul_f64s(stage.before[r][v], after[r][v]), own[r][v], sums[r]));
            multiply_in::<S, R>(simd, &mut after, &stage.part);
        }
    }
    let mut totals = Vec::with_capacity(R * columns.len());
    for r in 0..R {
        for sums in &sums {
            totals.push(simd.reduce_sum_f64s(sums[r]));
        }
    }
    totals
}
