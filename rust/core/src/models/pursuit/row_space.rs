//! A ridge fit to more inputs than rows lies in the span of the rows. So it is made on the rows' coordinates
//! in that span, at a cost that is linear in the inputs.

use super::member::Member;
use super::training::Training;
use crate::engine::linalg::{CrossProducts, Factor, dot};
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::errors::{Overflow, Result};

/// The share of each row's squared length that is added to it, since rows may depend on each other.
const JITTER: f64 = 1e-10;

pub struct RowSpace {
    /// Its column `r` holds the coordinates of the sample's row `r`.
    factor: Factor,
    /// Each input's share of the ridge penalty.
    shares: Vec<f64>,
    /// The blocks' own inputs, while the coordinates stand in for them.
    inputs: Vec<Block>,
}

impl RowSpace {
    /// Replaces the first inputs of `training`, which have these `shares` of the penalty, by coordinates.
    /// It has `rows` distinct rows.
    pub fn enter(training: &mut Training, shares: &[f64], rows: usize) -> Result<Self> {
        let (input_count, scales): (_, Vec<_>) =
            (shares.len(), shares.iter().map(|share| 1.0 / share.sqrt()).collect());
        let (mut products, mut turned) = (CrossProducts::zeros(rows), Block::default());
        for first in (0..input_count).step_by(BLOCK_ROWS) {
            let count = BLOCK_ROWS.min(input_count - first);
            turned.reshape(count, rows);
            for block in &training.blocks {
                for (i, entry) in training.entries[block.entries.clone()].iter().enumerate() {
                    let (values, padding) = turned.column_mut(entry.row).split_at_mut(count);
                    (first..)
                        .zip(values)
                        .for_each(|(j, value)| *value = scales[j] * block.rows.inputs.column(j)[i]);
                    padding.fill(0.0);
                }
            }
            products.absorb(&turned, || None);
        }
        (0..rows).for_each(|row| products.row_mut(row)[0] += JITTER * (1.0 + products.get(row, row)));
        let factor = products.cholesky(rows).filter(Factor::is_finite).ok_or(Overflow::LeastSquares)?;
        let mut inputs = Vec::new();
        for block in &mut training.blocks {
            let (entries, mut coordinates) = (&training.entries[block.entries.clone()], Block::default());
            coordinates.reshape(entries.len(), rows);
            for (j, of_rows) in factor.rows().enumerate() {
                coordinates
                    .column_mut(j)
                    .iter_mut()
                    .zip(entries)
                    .for_each(|(value, entry)| *value = of_rows[entry.row]);
            }
            inputs.push(std::mem::replace(&mut block.rows.inputs, coordinates));
        }
        Ok(Self { factor, shares: shares.to_vec(), inputs })
    }

    /// Gives `training` its inputs back, and turns linear members of the coordinates into members of those.
    pub fn leave(self, training: &mut Training, members: &mut [Member]) {
        training.blocks.iter_mut().zip(self.inputs).for_each(|(block, inputs)| block.rows.inputs = inputs);
        for member in members {
            let (places, mut fitted) = (member.shape.linear(), vec![0.0; self.factor.width()]);
            for (row, weight) in self.factor.rows().zip(&member.parameters[places.clone()]) {
                fitted.iter_mut().zip(row).for_each(|(sum, coordinate)| *sum += weight * coordinate);
            }
            // The weights are a sum of the rows. A row with several entries is counted at its first.
            let (mut of_rows, mut weights) = (self.factor.solve_normal(fitted), vec![0.0; self.shares.len()]);
            for block in &training.blocks {
                let entries = &training.entries[block.entries.clone()];
                let own: Vec<_> =
                    entries.iter().map(|entry| std::mem::take(&mut of_rows[entry.row])).collect();
                for (j, weight) in weights.iter_mut().enumerate() {
                    *weight += dot(&own, &block.rows.inputs.column(j)[..own.len()]) / self.shares[j];
                }
            }
            let (group, _) = member.prior.members[places.start];
            member.prior.members.splice(places.clone(), self.shares.iter().map(|&share| (group, share)));
            member.parameters.splice(places, weights);
            member.shape.linear_inputs = (0..self.shares.len()).collect();
        }
    }
}
