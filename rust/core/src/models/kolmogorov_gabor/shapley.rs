//! Exact Shapley values, where each column of the background is drawn on its own.
//!
//! A centre's product then has the mean `Π μⱼ`, and a row turns some factors into `μⱼ + dⱼ`. Column j's value is
//! `dⱼ ∫₀¹ Πₖ (μₖ + t dₖ) dt` over the other columns, which Gauss-Legendre quadrature gives exactly.

use std::f64::consts::PI;

use pulp::Simd;

use super::kernel::ColumnKernel;
use super::model::KolmogorovGabor;
use super::points::Points;
use super::response::Response;
use super::tile::{Side, TILE_ROWS, Tile, each_vector, filled, product_part};
use crate::engine::predict::{Notes, Output};
use crate::engine::rows::{BLOCK_ROWS, Block, Picks, Table};
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::errors::Result;
use crate::inputs::Encoder;

/// From the usual first guess, Newton's method finds a root of a Legendre polynomial to rounding in fewer steps.
const NEWTON_STEPS: usize = 8;

/// The nodes in (0, 1) and the weights that integrate every polynomial below degree `2 * count`.
pub fn gauss_legendre(count: usize) -> Vec<[f64; 2]> {
    let node = |i: usize| {
        let (mut u, mut slope) = ((PI * (i as f64 + 0.75) / (count as f64 + 0.5)).cos(), 0.0);
        for _ in 0..NEWTON_STEPS {
            let next = |(lower, value): (f64, f64), k: f64| {
                (value, ((2.0 * k - 1.0) * u * value - (k - 1.0) * lower) / k)
            };
            let (lower, value) = (1..=count).map(|k| k as f64).fold((0.0, 1.0), next);
            slope = count as f64 * (u * value - lower) / (u * u - 1.0);
            u -= value / slope;
        }
        [(1.0 + u) / 2.0, 1.0 / ((1.0 - u * u) * slope * slope)]
    };
    (0..count).map(node).collect()
}

/// Means over the background, for one target.
struct Means {
    /// Of what each of the caller's columns adds on its own.
    parts: Vec<f64>,
    /// Of each factor of the product, with each centre.
    factors: Vec<Vec<f64>>,
}

/// One factor, for the pairs of a tile.
#[derive(Clone, Copy)]
struct Factor<S: Simd> {
    mean: [S::f64s; 2],
    change: Tile<S, TILE_ROWS>,
    /// At the current node, the product of the factors before it.
    before: Tile<S, TILE_ROWS>,
    integral: Tile<S, TILE_ROWS>,
}

/// For each of `columns`, its values in the rows of one tile.
#[inline(always)]
fn tile_values<S: Simd>(
    simd: S,
    columns: &[(&ColumnKernel, usize)],
    left: Side,
    (centres, duals): (&Points, &[f64]),
    means: &[Vec<f64>],
    nodes: &[[f64; 2]],
) -> Vec<[f64; TILE_ROWS]> {
    const R: usize = TILE_ROWS;
    let (zeros, one) = (filled::<S, R>(simd, 0.0), simd.splat_f64s(1.0));
    let mut factors =
        vec![Factor::<S> { mean: zeros[0], change: zeros, before: zeros, integral: zeros }; columns.len()];
    let mut sums = vec![[zeros[0][0]; R]; columns.len()];
    for right in Side::all::<S>(centres, 0) {
        for ((factor, &column), means) in factors.iter_mut().zip(columns).zip(means) {
            let part = product_part::<S, R>(simd, column, (left, None), right);
            (factor.mean, factor.integral) = (right.part_of::<S>(means), zeros);
            each_vector!(R, |r, v| factor.change[r][v] =
                simd.sub_f64s(simd.add_f64s(one, part[r][v]), factor.mean[v]));
        }
        for &[node, weight] in nodes {
            let (t, mut product) = (simd.splat_f64s(node), filled::<S, R>(simd, weight));
            for factor in &mut factors {
                factor.before = product;
                each_vector!(R, |r, v| product[r][v] = simd
                    .mul_f64s(product[r][v], simd.mul_add_e_f64s(t, factor.change[r][v], factor.mean[v])));
            }
            let mut after = [right.part_of::<S>(duals); R];
            for factor in factors.iter_mut().rev() {
                each_vector!(R, |r, v| {
                    factor.integral[r][v] =
                        simd.mul_add_e_f64s(factor.before[r][v], after[r][v], factor.integral[r][v]);
                    after[r][v] = simd
                        .mul_f64s(after[r][v], simd.mul_add_e_f64s(t, factor.change[r][v], factor.mean[v]))
                });
            }
        }
        for (factor, sums) in factors.iter().zip(&mut sums) {
            each_vector!(R, |r, v| sums[r] =
                simd.mul_add_e_f64s(factor.change[r][v], factor.integral[r][v], sums[r]));
        }
    }
    let mut values = vec![[0.0; R]; columns.len()];
    for (values, sums) in values.iter_mut().zip(&sums) {
        for r in 0..R {
            values[r] = simd.reduce_sum_f64s(sums[r]);
        }
    }
    values
}

/// Adds to `sums` one column's part with each centre, summed over `points`, times `share`.
#[inline(always)]
fn add_parts<S: Simd>(
    simd: S,
    column: (&ColumnKernel, usize),
    [points, centres]: [&Points; 2],
    share: f64,
    sums: &mut [f64],
) {
    for right in Side::all::<S>(centres, 0) {
        let mut own = right.part_of::<S>(sums);
        // The rows that pad the last tile have parts of 0.
        for first in (0..points.count).step_by(TILE_ROWS) {
            let part = product_part::<S, TILE_ROWS>(simd, column, (Side::new(points, first), None), right);
            each_vector!(TILE_ROWS, |r, v| own[v] =
                simd.mul_add_e_f64s(simd.splat_f64s(share), part[r][v], own[v]));
        }
        S::as_mut_simd_f64s(&mut sums[right.first..]).0[..2].copy_from_slice(&own);
    }
}

impl Response {
    fn product_columns(&self) -> Vec<(&ColumnKernel, usize)> {
        self.kernel.with_slots().filter(|(column, _)| column.is_in_product()).collect()
    }

    /// What each of the caller's columns adds through the trend and its main effect, row by row.
    fn additive_parts(&self, encoded: &Block, points: &Points) -> Vec<Vec<f64>> {
        let mut parts = self.trend.trend_parts(encoded, points.count);
        for (effect, column) in self.mains.iter().zip(self.kernel.with_slots()) {
            let own = column.0.basis.column();
            let values = effect.evaluate(column, points, None, encoded.column(own));
            parts[own].iter_mut().zip(values).for_each(|(part, value)| *part += value);
        }
        parts
    }

    fn means(&self, background: &Table) -> Result<Means> {
        let (encoding, columns, (centres, duals)) =
            (&self.trend.inputs.encoding, self.product_columns(), self.weighted_centres());
        let (encoder, share, mut encoded) =
            (Encoder::new(encoding, background)?, 1.0 / background.rows() as f64, Block::default());
        let mut parts = vec![0.0; encoding.width()];
        let mut factors: Vec<_> = columns.iter().map(|&column| (column, vec![1.0; duals.len()])).collect();
        for picks in Picks::blocks(0..background.rows(), BLOCK_ROWS) {
            let mut unseen = Vec::new();
            background.load(picks, &mut encoded);
            encoder.encode(&mut encoded, |row, column, _| {
                unseen.extend((row < picks.len()).then_some([row, column]))
            });
            let points = self.points(&encoded, picks.len(), &unseen);
            for (mean, values) in parts.iter_mut().zip(self.additive_parts(&encoded, &points)) {
                *mean += share * values.iter().sum::<f64>();
            }
            let cost = points.count * centres.count * self.kernel.pair_cost() / columns.len().max(1);
            runtime::map_mut(&mut factors, cost, |(column, sums)| {
                vectorised!(|simd| add_parts(simd, *column, [&points, centres], share, sums))
            });
        }
        Ok(Means { parts, factors: factors.into_iter().map(|(_, means)| means).collect() })
    }

    /// The mean of the sum before the band.
    fn base_value(&self, means: &Means) -> f64 {
        let product = |(centre, dual): (usize, &f64)| {
            means.factors.iter().fold(*dual, |product, means| product * means[centre])
        };
        let sum: f64 = self.duals.iter().enumerate().map(product).chain(means.parts.iter().copied()).sum();
        self.trend.centre + self.trend.unit * sum
    }

    /// Writes each row's value for each of the caller's columns.
    fn shapley_block(&self, encoded: &Block, points: &Points, means: &Means, out: &mut [f64]) {
        let (columns, (centres, duals)) = (self.product_columns(), self.weighted_centres());
        let nodes = gauss_legendre(columns.len().div_ceil(2));
        let of_tile = |index: usize| {
            let left = Side::new(points, index * TILE_ROWS);
            vectorised!(|simd| tile_values(simd, &columns, left, (centres, duals), &means.factors, &nodes))
        };
        let cost = TILE_ROWS * centres.count * (self.kernel.pair_cost() + 5 * nodes.len() * columns.len());
        let (tiles, mut parts) = (
            runtime::map(points.count.div_ceil(TILE_ROWS), cost, of_tile),
            self.additive_parts(encoded, points),
        );
        for (k, (column, _)) in columns.iter().enumerate() {
            let values = tiles.iter().flat_map(|tile| tile[k]);
            parts[column.basis.column()].iter_mut().zip(values).for_each(|(part, value)| *part += value);
        }
        for (row, out) in out.chunks_exact_mut(parts.len()).enumerate() {
            (0..out.len()).for_each(|j| out[j] = self.trend.unit * (parts[j][row] - means.parts[j]));
        }
    }
}

impl KolmogorovGabor {
    /// Writes the Shapley values of the sum before the band, and returns each target's mean of that sum.
    pub(crate) fn shapley_into(&self, x: &Table, background: &Table, out: Output) -> Result<Vec<f64>> {
        let means =
            self.responses.iter().map(|response| response.means(background)).collect::<Result<Vec<_>>>()?;
        self.map_responses(x, x.width(), out, |target, (encoded, count, unseen), _, out, _: &mut Notes| {
            let response = &self.responses[target];
            response.shapley_block(encoded, &response.points(encoded, count, unseen), &means[target], out);
            Ok(())
        })?;
        Ok(self.responses.iter().zip(&means).map(|(response, means)| response.base_value(means)).collect())
    }
}
