//! The pursuit model's passes: a bounded sample of the rows, and each member's sums.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::jacobian::Layout;
use super::warp::{Warp, warp_block};
use crate::engine::linalg::{CrossProducts, column_dots};
use crate::engine::pass::Pass;
use crate::engine::rows::{BLOCK_ROWS, Block, Chunk, RowSets, TrainingPiece, sample_rows};
use crate::engine::simd::vectorised;
use crate::errors::Result;

/// Copies one row of every `stretch`, as `[x, y, weight]`, unless its weight is 0.
#[derive(Serialize, Deserialize)]
pub struct SamplePass {
    pub stretch: usize,
}

impl Pass for SamplePass {
    type Summary = Vec<f64>;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        0
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Vec<f64>>>> {
        let (rows, mut values) = (chunk.rows, Vec::new());
        for row in
            sample_rows(self.stretch, rows.offset, chunk.range.clone()).filter(|&row| rows.weight(row) > 0.0)
        {
            values.extend(
                (0..rows.x.width()).map(|j| rows.x.get(row, j)).chain([rows.y.get(row, 0), rows.weight(row)]),
            );
        }
        Ok(vec![Some(values)])
    }

    fn merge(&self, mut earlier: Vec<f64>, later: Vec<f64>) -> Vec<f64> {
        earlier.extend(later);
        earlier
    }
}

/// What all members of a fit share.
#[derive(Clone, Serialize, Deserialize)]
pub struct Design {
    pub warps: Vec<Warp>,
    pub target: Warp,
    pub layout: Layout,
}

/// One block's Jacobian, with the memory for it.
#[derive(Default)]
pub struct Linearised {
    inputs: Block,
    /// The roots of the weights, and the standardised targets.
    sides: Block,
    /// `√w [J r]`, where `r` is the residual.
    pub columns: Block,
}

impl Linearised {
    pub fn load(&mut self, design: &Design, piece: &TrainingPiece) {
        warp_block(&design.warps, piece.x.block(), &mut self.inputs);
        self.sides.reshape(piece.x.len(), 2);
        design.target.apply(piece.y.column(0), self.sides.column_mut(1));
        vectorised!(|_simd| self
            .sides
            .column_mut(0)
            .iter_mut()
            .zip(piece.weights())
            .for_each(|(root, weight)| *root = weight.sqrt()));
    }

    pub fn at(&mut self, design: &Design, parameters: &[f64]) {
        let (roots, targets) = (self.sides.column(0), self.sides.column(1));
        design.layout.jacobian(parameters, &self.inputs, roots, &mut self.columns);
        let values = self.columns.column_mut(parameters.len());
        vectorised!(|_simd| values
            .iter_mut()
            .zip(roots)
            .zip(targets)
            .for_each(|((value, root), target)| *value = root * (target - *value)));
    }
}

/// `[Jᵀr, rᵀr]` for each member's parameters.
#[derive(Serialize, Deserialize)]
pub struct GradientPass {
    pub design: Design,
    pub members: Vec<Vec<f64>>,
}

impl Pass for GradientPass {
    type Summary = Vec<f64>;

    fn jobs(&self) -> usize {
        self.members.len()
    }

    fn row_cost(&self) -> usize {
        self.members.len() * 12 * self.design.layout.size()
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Vec<f64>>>> {
        let (members, size) = (&self.members[jobs], self.design.layout.size());
        let (mut sums, mut block) = (vec![vec![0.0; size + 1]; members.len()], Linearised::default());
        chunk.sweep(&[RowSets::All], |_, piece| {
            block.load(&self.design, piece);
            for (parameters, sums) in members.iter().zip(&mut sums) {
                block.at(&self.design, parameters);
                column_dots(&block.columns, size, sums);
            }
        })?;
        Ok(sums.into_iter().map(Some).collect())
    }

    fn merge(&self, mut earlier: Vec<f64>, later: Vec<f64>) -> Vec<f64> {
        earlier.iter_mut().zip(later).for_each(|(sum, more)| *sum += more);
        earlier
    }
}

/// Writes a block as float32 into one half of `packed`'s memory, and zeros after it.
fn pack(block: &Block, half: usize, packed: &mut Block) {
    vectorised!(|_simd| for j in 0..packed.width() {
        let singles: &mut [f32] = bytemuck::cast_slice_mut(packed.column_mut(j));
        let (values, padding) = singles[half * BLOCK_ROWS..][..BLOCK_ROWS].split_at_mut(block.len());
        // Tiny values would make subnormal products, which some processors take very slowly.
        values
            .iter_mut()
            .zip(block.column(j))
            .for_each(|(single, &value)| *single = if value.abs() < 1e-18 { 0.0 } else { value as f32 });
        padding.fill(0.0);
    });
}

/// `JᵀJ` at one member's parameters.
pub struct CurvaturePass<'a> {
    pub design: &'a Design,
    pub parameters: &'a [f64],
    /// Whether float32 is precise enough.
    pub single: bool,
}

impl Pass for CurvaturePass<'_> {
    type Summary = CrossProducts;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        self.parameters.len().pow(2) / 2
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<CrossProducts>>> {
        let (mut products, mut block) = (CrossProducts::zeros(self.parameters.len()), Linearised::default());
        // Two blocks of float32 side by side are as long as one of float64, and as efficient.
        let (mut packed, mut half) = (Block::default(), 0);
        packed.reshape(BLOCK_ROWS, if self.single { self.parameters.len() } else { 0 });
        chunk.sweep(&[RowSets::All], |_, piece| {
            block.load(self.design, piece);
            block.at(self.design, self.parameters);
            if !self.single {
                return products.absorb(&block.columns, || None);
            }
            pack(&block.columns, half, &mut packed);
            half ^= 1;
            if half == 0 {
                products.absorb_single(&packed);
            }
        })?;
        if half == 1 {
            block.columns.reshape(0, packed.width());
            pack(&block.columns, half, &mut packed);
            products.absorb_single(&packed);
        }
        Ok(vec![Some(products)])
    }

    fn merge(&self, earlier: CrossProducts, later: CrossProducts) -> CrossProducts {
        earlier.plus(&later)
    }
}
