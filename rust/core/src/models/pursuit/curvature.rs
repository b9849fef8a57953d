//! The Gauss-Newton curvature of a member's loss. It steers the descent, and tells the prior how well each
//! parameter is determined. It need not be exact, so the dense part comes from a share of the rows, and each
//! level is taken apart from everything else.

use super::loss::Loss;
use super::network::{Activations, MemberRows, Network, Shape};
use super::term::add_into;
use super::tuning::TUNING;
use crate::engine::linalg::{CrossProducts, Factor};
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::engine::runtime;
use crate::engine::simd::{sum, vectorised};

/// Rows of float32 in one block. They take the memory of half as many float64 rows.
const PACKED_ROWS: usize = 2 * BLOCK_ROWS;
/// The share of the diagonal that is added to cover rounding, in float32 and in float64.
const ROUNDING_SHARE: [f64; 2] = [1e-6, 1e-13];
/// Smaller values would make subnormal float32 products, which some processors take very slowly.
const SMALLEST_SINGLE: f64 = 1e-18;

/// The curvature of one column of levels.
struct LevelCurvature {
    /// Of each slot's effect.
    effects: Vec<f64>,
    /// Of each embedded slot's shifts and its effect, as full squares.
    squares: Vec<f64>,
}

pub struct Curvature {
    dense: CrossProducts,
    levels: Vec<LevelCurvature>,
}

#[inline(always)]
fn product(out: &mut [f64], a: &[f64], b: &[f64]) {
    for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
        *out = a * b;
    }
}

/// Fills `out` with the derivative in each dense parameter, times `roots`.
fn jacobian(shape: &Shape, rows: &MemberRows, work: &Activations, roots: &[f64], out: &mut Block) {
    out.reshape(roots.len(), shape.dense_size());
    let (mut gains, mut lower, mut upper) = (roots.to_vec(), roots.to_vec(), roots.to_vec());
    vectorised!(|_simd| {
        for k in 0..shape.terms {
            let (places, squashed) = (shape.term(k), work.squashed.column(k));
            product(&mut gains, roots, work.slopes.column(k));
            out.column_mut(places.bias).copy_from_slice(&gains);
            for (place, &j) in places.weights.zip(&shape.term_inputs) {
                product(out.column_mut(place), &gains, rows.inputs.column(j));
            }
            lower.copy_from_slice(roots);
            product(&mut upper, roots, squashed);
            for place in places.coefficients {
                out.column_mut(place).copy_from_slice(&upper);
                lower
                    .iter_mut()
                    .zip(&upper)
                    .zip(squashed)
                    .for_each(|((lower, upper), v)| *lower = 2.0 * v * upper - *lower);
                std::mem::swap(&mut lower, &mut upper);
            }
        }
        for (place, &j) in shape.linear().zip(&shape.linear_inputs) {
            product(out.column_mut(place), roots, rows.inputs.column(j));
        }
    });
    out.column_mut(shape.intercept()).copy_from_slice(roots);
}

/// Collects rows as float32, whose products are twice as fast.
#[derive(Default)]
struct Packer {
    packed: Block,
    filled: usize,
}

impl Packer {
    fn add(&mut self, block: &Block, products: &mut CrossProducts) {
        if self.filled + block.len() > PACKED_ROWS {
            self.flush(products);
        }
        self.packed.reshape(PACKED_ROWS / 2, block.width());
        vectorised!(|_simd| for j in 0..block.width() {
            let singles: &mut [f32] = bytemuck::cast_slice_mut(self.packed.column_mut(j));
            for (single, &value) in singles[self.filled..].iter_mut().zip(block.column(j)) {
                *single = if value.abs() < SMALLEST_SINGLE { 0.0 } else { value as f32 };
            }
        });
        self.filled += block.len();
    }

    fn flush(&mut self, products: &mut CrossProducts) {
        if self.filled > 0 {
            (0..self.packed.width()).for_each(|j| self.packed.column_mut(j)[self.filled / 2..].fill(0.0));
            products.absorb_single(&self.packed);
            self.filled = 0;
        }
    }
}

impl Curvature {
    /// Over `blocks`, of which only the first `sampled` give the dense part.
    pub fn new(
        network: &Network,
        blocks: &[&MemberRows],
        sampled: usize,
        loss: Loss,
        in_single: bool,
    ) -> Self {
        let (shape, side) = (network.shape, network.shape.terms + 1);
        let level = |&[count, embedded]: &[usize; 2]| LevelCurvature {
            effects: vec![0.0; count],
            squares: vec![0.0; if side > 1 { embedded * side * side } else { 0 }],
        };
        let mut curvature = Self {
            dense: CrossProducts::zeros(shape.dense_size()),
            levels: shape.levels.iter().map(level).collect(),
        };
        let (mut work, mut columns, mut packer) =
            (Activations::default(), Block::default(), Packer::default());
        // The weight of the sampled rows and of all, and each input's weighted squares over the same.
        let (mut weights, mut squares) =
            ([0.0; 2], [vec![0.0; blocks[0].inputs.width()], vec![0.0; blocks[0].inputs.width()]]);
        for (index, rows) in blocks.iter().enumerate() {
            runtime::checkpoint();
            let mut heights = rows.weights.clone();
            if index < sampled || !shape.levels.is_empty() || loss == Loss::Poisson {
                network.forward(rows, &mut work);
                heights
                    .iter_mut()
                    .zip(&work.sums)
                    .filter(|_| loss == Loss::Poisson)
                    .for_each(|(height, &sum)| *height *= loss.mean(sum));
            }
            if index < sampled {
                jacobian(
                    shape,
                    rows,
                    &work,
                    &heights.iter().map(|height| height.sqrt()).collect::<Vec<_>>(),
                    &mut columns,
                );
                match in_single {
                    true => packer.add(&columns, &mut curvature.dense),
                    false => curvature.dense.absorb(&columns, || None),
                }
            }
            curvature.add_levels(rows, &work, &heights, side);
            weights[usize::from(index >= sampled)] += sum(&heights);
            for (j, square) in squares[usize::from(index >= sampled)]
                .iter_mut()
                .enumerate()
                .filter(|_| sampled < blocks.len())
            {
                let weighted: Vec<_> = vectorised!(|_simd| rows
                    .inputs
                    .column(j)
                    .iter()
                    .zip(&heights)
                    .map(|(value, height)| value * value * height)
                    .collect());
                *square += sum(&weighted);
            }
        }
        packer.flush(&mut curvature.dense);
        let (total, share) = (weights[0] + weights[1], ROUNDING_SHARE[usize::from(!in_single)]);
        let growth = if weights[0] > 0.0 { total / weights[0] } else { 1.0 };
        curvature.dense = curvature.dense.times(growth);
        (0..shape.dense_size()).for_each(|place| {
            curvature.dense.row_mut(place)[0] *=
                1.0 + share + TUNING.relative_damping * (1.0 - 1.0 / growth) * f64::from(u8::from(in_single))
        });
        if total > 0.0 {
            curvature.add_unseen_spread(shape, |j| {
                (squares[0][j] + squares[1][j] - growth * squares[0][j]).max(0.0) / total
            });
        }
        curvature
    }

    /// Adds the curvature of rows that were not seen, in which each input has a mean square of `spread`.
    /// Without it, a step would overshoot along a column that is large only in those rows.
    pub fn add_unseen_spread(&mut self, shape: &Shape, spread: impl Fn(usize) -> f64) {
        let terms = (0..shape.terms)
            .map(|k| shape.term(k))
            .map(|places| (places.weights, &shape.term_inputs, places.bias));
        for (weights, inputs, bias) in
            terms.chain([(shape.linear(), &shape.linear_inputs, shape.intercept())])
        {
            let size = self.dense.get(bias, bias);
            weights.zip(inputs).for_each(|(place, &j)| self.dense.row_mut(place)[0] += size * spread(j));
        }
    }

    fn add_levels(&mut self, rows: &MemberRows, work: &Activations, heights: &[f64], side: usize) {
        let (mut slopes, mut square) = (vec![1.0; side], vec![0.0; side * side]);
        vectorised!(|_simd| for (row, &height) in
            heights.iter().enumerate().filter(|_| !rows.slots.is_empty())
        {
            (0..side - 1).for_each(|k| slopes[k] = work.slopes.column(k)[row]);
            for (entries, slope) in square.chunks_exact_mut(side).zip(&slopes) {
                entries.iter_mut().zip(&slopes).for_each(|(entry, other)| *entry = height * slope * other);
            }
            for (level, slots) in self.levels.iter_mut().zip(&rows.slots) {
                let slot = slots[row] as usize;
                level.effects[slot] += height;
                if let Some(sums) = level.squares.get_mut(slot * square.len()..) {
                    add_into(sums, &square);
                }
            }
        });
    }

    /// The factor of the curvature with `diagonal` added, unless rounding has left that indefinite.
    pub fn factorise(&self, shape: &Shape, diagonal: Vec<f64>) -> Option<Preconditioner> {
        let mut dense = self.dense.clone();
        (0..shape.dense_size()).for_each(|place| dense.row_mut(place)[0] += diagonal[place]);
        let dense = dense.cholesky(shape.dense_size()).filter(Factor::is_finite)?;
        let (mut inverses, mut embedded, side) = (vec![0.0; diagonal.len()], Vec::new(), shape.terms + 1);
        for (level, places) in self.levels.iter().zip(shape.level_places()) {
            for (place, size) in places.effects.clone().zip(&level.effects).skip(1) {
                inverses[place] = 1.0 / (size + diagonal[place]);
            }
            for (slot, square) in level.squares.chunks_exact(side * side).enumerate().skip(1) {
                let own: Vec<_> = (places.shifts.start + slot * shape.terms..)
                    .take(shape.terms)
                    .chain([places.effects.start + slot])
                    .collect();
                let mut products = CrossProducts::zeros(side);
                for (i, &place) in own.iter().enumerate() {
                    products.row_mut(i).copy_from_slice(&square[i * side..][i..side]);
                    products.row_mut(i)[0] += diagonal[place] + ROUNDING_SHARE[1] * square[i * side + i];
                }
                embedded.push((own, products.cholesky(side)?));
            }
        }
        Some(Preconditioner { dense, embedded, inverses, diagonal })
    }
}

/// The inverse of a penalised curvature, in factors.
pub struct Preconditioner {
    dense: Factor,
    /// Each embedded level's parameters, and their factor.
    embedded: Vec<(Vec<usize>, Factor)>,
    /// For the other levels' effects.
    inverses: Vec<f64>,
    /// What was added to the curvature.
    diagonal: Vec<f64>,
}

impl Preconditioner {
    pub fn solve(&self, pull: &[f64]) -> Vec<f64> {
        let mut step: Vec<_> =
            pull.iter().zip(&self.inverses).map(|(pull, inverse)| pull * inverse).collect();
        step[..self.dense.width()]
            .copy_from_slice(&self.dense.solve_normal(pull[..self.dense.width()].to_vec()));
        for (places, factor) in &self.embedded {
            let solved = factor.solve_normal(places.iter().map(|&place| pull[place]).collect());
            places.iter().zip(solved).for_each(|(&place, value)| step[place] = value);
        }
        step
    }

    /// How well the data determine each parameter, from 0 to 1. Their sum is the effective number.
    pub fn determination(&self) -> Vec<f64> {
        let mut variances = self.inverses.clone();
        variances[..self.dense.width()].copy_from_slice(&self.dense.inverse_diagonal());
        for (places, factor) in &self.embedded {
            places
                .iter()
                .zip(factor.inverse_diagonal())
                .for_each(|(&place, variance)| variances[place] = variance);
        }
        let determined = |(&variance, added): (&f64, &f64)| {
            if variance > 0.0 { (1.0 - added * variance).max(0.0) } else { 0.0 }
        };
        variances.iter().zip(&self.diagonal).map(determined).collect()
    }
}
