//! One pass over a large table, against a kernel's centres.

use std::ops::Range;

use itertools::izip;
use ndarray::{Array2, Axis, aview1, s};
use serde::{Deserialize, Serialize};

use super::kernel::Kernel;
use super::points::Points;
use crate::engine::linalg::{Symmetric, add_product, as_column};
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{BLOCK_ROWS, Block, Chunk, Folds};
use crate::errors::{DataError, Result};
use crate::inputs::{Encoder, for_each_block, priority};
use crate::models::pursuit::{LevelSums, PursuitPredictor, RowRule, Workspace, pulled_in};

/// What a pass sums over the rows, besides the pull of their residuals on each centre.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Extra {
    Nothing,
    /// The cross-products of the centres' kernels. Each row that is lighter than `threshold` is drawn by
    /// chance, and then stands for that weight.
    Products {
        threshold: f64,
    },
    /// The residuals by the levels of the trend's column of this number.
    Levels(usize),
}

#[derive(Serialize, Deserialize)]
pub struct CentreSums {
    pub pulls: Vec<f64>,
    pub products: Option<Symmetric>,
    pub levels: LevelSums,
    /// The weight of the rows, and the weighted sum and size of what pulling in took from their targets.
    pub taken: [f64; 3],
}

#[derive(Serialize, Deserialize)]
pub struct CentrePass {
    pub trend: PursuitPredictor,
    pub kernel: Kernel,
    /// Weighted.
    pub centres: Points,
    pub duals: Vec<f64>,
    pub rule: RowRule,
    pub limit: f64,
    pub extra: Extra,
}

impl CentrePass {
    /// The kernel of the first `count` rows of a block with the centres, and their standardised predictions.
    pub fn predict(&self, encoded: &Block, count: usize) -> Result<(Array2<f64>, Vec<f64>)> {
        let (points, mut work) =
            (Points::new(&self.kernel, count, |j| encoded.column(j)), Workspace::default());
        let covariances = self.kernel.matrix(&points, &self.centres)?;
        self.trend.forward::<false>(encoded, &mut work);
        let mut predictions: Vec<_> =
            work.sums[..count].iter().map(|&sum| self.rule.scale.apply(sum)).collect();
        add_product(
            as_column(&mut predictions),
            1.0,
            covariances.t(),
            aview1(&self.duals).insert_axis(Axis(1)),
        )?;
        Ok((covariances, predictions))
    }

    pub fn run_with(&mut self, driver: &impl Driver, extra: Extra) -> Result<CentreSums> {
        self.extra = extra;
        Ok(driver.run(&Folds::WHOLE, self)?.pop().flatten().ok_or(DataError::RowsGone)?)
    }

    /// Adds the first rows of an encoded block, given each one's standardised target and weight.
    fn add_rows(&self, encoded: &mut Block, rows: &[[f64; 2]], sums: &mut CentreSums) -> Result<()> {
        (rows.len()..encoded.len()).for_each(|padding| encoded.copy_row(0, padding));
        let ((mut covariances, predictions), mut residuals) =
            (self.predict(encoded, rows.len())?, Vec::new());
        for (&[given, weight], &prediction) in rows.iter().zip(&predictions) {
            let target = pulled_in(given, prediction, self.limit, 0.0);
            let parts = [1.0, given - target, (given - target).abs()];
            sums.taken.iter_mut().zip(parts).for_each(|(sum, part)| *sum += weight * part);
            residuals.push(target - prediction);
        }
        let weights: Vec<_> = rows.iter().map(|[_, weight]| *weight).collect();
        let weighted: Vec<_> =
            residuals.iter().zip(&weights).map(|(residual, weight)| residual * weight).collect();
        add_product(
            as_column(&mut sums.pulls),
            1.0,
            covariances.view(),
            aview1(&weighted).insert_axis(Axis(1)),
        )?;
        if let Extra::Levels(c) = self.extra {
            let (level, indices) = (&self.trend.levels[c], encoded.column(self.trend.levels[c].column));
            residuals
                .iter_mut()
                .zip(indices)
                .for_each(|(residual, &index)| *residual += level.effects[index as usize]);
            sums.levels.add(indices, &weights, &residuals);
        }
        let Some(products) = &mut sums.products else { return Ok(()) };
        covariances
            .columns_mut()
            .into_iter()
            .zip(weights)
            .for_each(|(mut column, weight)| column *= weight.sqrt());
        products.change(rows.len(), |strip| strip.add_square(1.0, covariances.slice(s![strip.start.., ..])))
    }
}

impl Pass for CentrePass {
    type Summary = CentreSums;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        self.centres.count * self.kernel.pair_cost()
    }

    fn least_rows(&self) -> usize {
        if let Extra::Products { .. } = self.extra { 2 * self.centres.count } else { 0 }
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<CentreSums>>> {
        let (encoding, threshold) = (
            &self.trend.inputs.encoding,
            if let Extra::Products { threshold } = self.extra { Some(threshold) } else { None },
        );
        let (encoder, products) =
            (Encoder::new(encoding, &chunk.rows.x)?, threshold.map(|_| Symmetric::zeros(self.centres.count)));
        let mut sums = CentreSums {
            pulls: vec![0.0; self.centres.count],
            products,
            levels: LevelSums::default(),
            taken: [0.0; 3],
        };
        let (mut drawn, mut rows, threshold) = (Block::default(), Vec::new(), threshold.unwrap_or(0.0));
        drawn.reshape(BLOCK_ROWS, encoding.sources().len());
        for_each_block(chunk, |block| {
            encoder.encode(&mut block.x, |_, _, _| ());
            let ((targets, weights), first) = (self.rule.apply(block), chunk.rows.offset + block.start);
            // With its bits turned, a row's position draws it independently of the sample.
            for (i, target, weight) in izip!(0.., targets, weights)
                .filter(|&(i, _, weight)| priority(weight, !(first + i)) > threshold)
            {
                (0..drawn.width()).for_each(|j| drawn.column_mut(j)[rows.len()] = block.x.column(j)[i]);
                rows.push([target, weight.max(threshold)]);
                if rows.len() == BLOCK_ROWS {
                    self.add_rows(&mut drawn, &std::mem::take(&mut rows), &mut sums)?;
                }
            }
            Ok(())
        })?;
        if !rows.is_empty() {
            self.add_rows(&mut drawn, &rows, &mut sums)?;
        }
        Ok(vec![Some(sums)])
    }

    fn merge(&self, mut earlier: CentreSums, later: CentreSums) -> CentreSums {
        earlier
            .pulls
            .iter_mut()
            .chain(&mut earlier.taken)
            .zip(later.pulls.iter().chain(&later.taken))
            .for_each(|(sum, more)| *sum += more);
        if let (Some(products), Some(more)) = (&mut earlier.products, &later.products) {
            products.add(1.0, more);
        }
        CentreSums { levels: earlier.levels.plus(later.levels), ..earlier }
    }
}
