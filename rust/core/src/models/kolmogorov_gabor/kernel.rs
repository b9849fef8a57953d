//! The prior covariance of two rows, which is the sum over all terms of the polynomial:
//!
//! `product · Πⱼ (1 + gⱼ) + Σⱼ (mainⱼ gⱼ + main_roughⱼ rⱼ) + a linear part`, with `gⱼ = Σₖ varianceⱼₖ φₖ φₖ' + roughⱼ rⱼ`.

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use crate::models::pursuit::Warp;

/// One column's basis, and the variances of its functions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnKernel {
    pub basis: Basis,
    /// Of the first smooth functions. The others are switched off.
    pub variances: Vec<f64>,
    pub rough: f64,
    /// What the column's own effect has beyond its part in the product.
    pub main: f64,
    pub main_rough: f64,
}

impl ColumnKernel {
    pub fn slot_count(&self) -> usize {
        self.basis.smooth_count() + self.basis.rough_count()
    }

    /// Whether its factor in the product is other than 1.
    pub fn is_in_product(&self) -> bool {
        !self.variances.is_empty() || self.rough > 0.0
    }

    pub fn is_rough(&self) -> bool {
        self.rough > 0.0 || self.main_rough > 0.0
    }

    pub fn is_used(&self) -> bool {
        self.is_in_product() || self.is_rough()
    }

    /// Drops from the basis what is switched off.
    pub fn compact(&mut self) {
        let is_rough = self.is_rough();
        if let Basis::Number(number) = &mut self.basis {
            number.means.truncate(self.variances.len().saturating_sub(number.gaps.len()));
            if !is_rough {
                (number.knots, number.ranks) = (Vec::new(), Vec::new());
            }
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kernel {
    pub columns: Vec<ColumnKernel>,
    pub product: f64,
    /// Each plain input, and the prior deviation of its weight.
    pub linear: Vec<(Warp, f64)>,
    /// The prior deviation of the intercept.
    pub constant: f64,
}

impl Kernel {
    /// Each column, with the first of its slots in a row's values.
    pub fn with_slots(&self) -> impl Iterator<Item = (&ColumnKernel, usize)> + Clone {
        self.columns
            .iter()
            .scan(0, |next, column| Some((column, std::mem::replace(next, *next + column.slot_count()))))
    }

    /// The columns that have any variance, with their first slots.
    pub fn used(&self) -> Vec<(&ColumnKernel, usize)> {
        self.with_slots().filter(|(column, _)| column.is_used()).collect()
    }

    /// The encoded columns that it reads. Some come twice.
    pub fn encoded_columns(&self) -> impl Iterator<Item = usize> {
        self.columns
            .iter()
            .flat_map(|column| column.basis.encoded_columns())
            .chain(self.linear.iter().map(|(warp, _)| warp.column))
    }

    /// The cost of one pair of rows, in multiply-adds.
    pub fn pair_cost(&self) -> usize {
        1 + self.columns.iter().map(|column| column.variances.len() + 8).sum::<usize>()
    }

    /// Multiplies every variance by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.product *= factor;
        for column in &mut self.columns {
            (column.main, column.main_rough) = (factor * column.main, factor * column.main_rough);
        }
        self.scale_linear(factor);
    }

    pub fn scale_linear(&mut self, factor: f64) {
        self.constant *= factor.sqrt();
        self.linear.iter_mut().for_each(|(_, deviation)| *deviation *= factor.sqrt());
    }
}
