//! How well the training rows settle the mean at a new row.

use itertools::Itertools;

use super::basis::Basis;
use super::exact::factorise_covariance;
use super::kernel::Kernel;
use super::points::Points;
use crate::engine::linalg::{Symmetric, Triangle, dot};
use crate::errors::Result;

/// The main effect of a column with levels that no witness has. Each level's share of all rows says how well
/// that effect is known.
pub struct CountedLevels {
    /// Its place among the kernel's columns, and the slot that holds a row's share.
    pub column: usize,
    slot: usize,
    prior_variance: f64,
    /// Of the level's mean target, for each unit of share.
    precision: f64,
}

impl CountedLevels {
    /// Takes every such main effect out of `kernel`. `precision` is that of the mean of all targets.
    fn take_from(kernel: &mut Kernel, witnesses: &Points, precision: f64) -> Vec<Self> {
        let slots: Vec<_> = kernel.with_slots().map(|(_, slot)| slot).collect();
        let mut taken = Vec::new();
        for (place, (column, slot)) in kernel.columns.iter_mut().zip(slots).enumerate() {
            let Basis::Levels { shares, .. } = &column.basis else { continue };
            let witnessed = witnesses.values(slot + 1).iter().map(|code| code.to_bits()).unique().count();
            if witnessed < shares.iter().filter(|&&share| share > 0.0).count() {
                let in_product = kernel.product * column.rough;
                let prior_variance = in_product + column.main * column.rough + column.main_rough;
                taken.push(Self {
                    column: place,
                    slot,
                    prior_variance,
                    precision: precision / shares.iter().sum::<f64>(),
                });
                (column.main, column.main_rough) = (0.0, -in_product);
            }
        }
        taken
    }

    pub fn variance_at(&self, share: f64) -> f64 {
        self.prior_variance / (1.0 + self.prior_variance * self.precision * share)
    }

    fn variance(&self, points: &Points, row: usize) -> f64 {
        self.variance_at(points.value(row, self.slot))
    }
}

/// The posterior given a bounded number of the training rows, its witnesses.
pub struct Posterior {
    pub kernel: Kernel,
    pub levels: Vec<CountedLevels>,
    /// Weighted.
    pub witnesses: Points,
    pub triangle: Triangle,
    /// The mean variance at a witness that is left out, which held-out errors already show.
    pub usual_variance: f64,
}

impl Posterior {
    pub fn new(kernel: &Kernel, witnesses: &Points, noises: &[f64]) -> Result<Self> {
        let mut kernel = kernel.clone();
        let levels =
            CountedLevels::take_from(&mut kernel, witnesses, noises.iter().map(|noise| 1.0 / noise).sum());
        let add_noise = |matrix: &mut Symmetric| {
            noises.iter().enumerate().for_each(|(row, noise)| *matrix.entry(row, row) += noise)
        };
        let triangle = factorise_covariance(&kernel, witnesses, add_noise)?;
        let columns = triangle.last_inverse_columns(noises.len())?;
        let left_out = |(row, column): (usize, &Vec<f64>)| {
            let of_levels: f64 = levels.iter().map(|level| level.variance(witnesses, row)).sum();
            (1.0 / dot(column, column) - noises[row]).max(0.0) + of_levels
        };
        let usual_variance = columns.iter().enumerate().map(left_out).sum::<f64>() / noises.len() as f64;
        Ok(Self { witnesses: witnesses.weighted(&kernel), kernel, levels, triangle, usual_variance })
    }

    pub fn variances(&self, points: &Points) -> Result<Vec<f64>> {
        let mut solved = self.kernel.matrix(points, &self.witnesses)?;
        self.triangle.forward(solved.view_mut())?;
        let of_row = |(row, prior): (usize, f64)| {
            let (known, of_levels) =
                (solved.column(row), self.levels.iter().map(|level| level.variance(points, row)));
            (prior - known.dot(&known)).max(0.0) + of_levels.sum::<f64>()
        };
        Ok(self.kernel.diagonal(points).into_iter().enumerate().map(of_row).collect())
    }
}
