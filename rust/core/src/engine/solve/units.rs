//! The units in which a user sees coefficients, and so in which they are penalised.

use ndarray::{Array1, Array2, ArrayView2};

use crate::engine::linalg::{EPS, Factor};

/// The matrix `N` that turns coefficients of the well-scaled columns into those that the user sees.
/// The ridge penalty, `rcond` and the choice among equally good fits all refer to the latter.
#[derive(Debug, Clone)]
pub enum Units {
    Same,
    Diagonal(Vec<f64>),
    /// A change of polynomial basis. Inverting either triangle would cancel badly, so both are given.
    /// With neither ridge nor a positive `rcond`, only its diagonal decides among equally good fits.
    Triangular {
        to_user: Factor,
        /// `N⁻¹`, with column `k` (from 1) divided by `growth` to the `k` so that it stays in range.
        to_scaled: Factor,
        growth: f64,
    },
}

impl Units {
    pub(super) fn diagonal(&self, j: usize) -> f64 {
        match self {
            Self::Same => 1.0,
            Self::Diagonal(entries) => entries[j],
            Self::Triangular { to_user, .. } => to_user.row(j)[j],
        }
    }

    /// The entries of row `i` right of the diagonal, up to column `size`.
    pub(super) fn above(&self, i: usize, size: usize) -> &[f64] {
        match self {
            Self::Triangular { to_user, .. } => &to_user.row(i)[i + 1..size],
            _ => &[],
        }
    }

    /// What [`Self::user_columns`] leaves out of the first `size` columns, to keep them in range.
    pub fn excess(&self, size: usize) -> f64 {
        if let Self::Triangular { growth, .. } = self { growth.powi(size as i32) } else { 1.0 }
    }

    /// `N⁻¹` over the excess, where it is not diagonal.
    fn inverse(&self, size: usize) -> Option<Array2<f64>> {
        let Self::Triangular { to_scaled, growth, .. } = self else { return None };
        Some(Array2::from_shape_fn((size, size), |(i, k)| {
            to_scaled.row(i)[k] * growth.powi(k as i32 + 1 - size as i32)
        }))
    }

    fn diagonal_up_to(&self, size: usize) -> Array1<f64> {
        (0..size).map(|j| self.diagonal(j)).collect()
    }

    /// `A N⁻¹` over the excess: the columns that the user's coefficients multiply.
    pub fn user_columns(&self, columns: ArrayView2<f64>) -> Array2<f64> {
        let size = columns.ncols();
        self.inverse(size)
            .map_or_else(|| &columns / &self.diagonal_up_to(size), |inverse| columns.dot(&inverse))
    }

    /// From coefficients of the user's columns to those of the well-scaled ones.
    pub(super) fn to_scaled(&self, user: &Array1<f64>) -> Vec<f64> {
        self.inverse(user.len())
            .map_or_else(|| user / &self.diagonal_up_to(user.len()), |inverse| inverse.dot(user))
            .to_vec()
    }

    /// At least `‖N β‖`, however much rounding its cancelling terms hide.
    pub(super) fn length_bound(&self, scaled: &[f64]) -> f64 {
        let entry = |i: usize| {
            let row = std::iter::once(self.diagonal(i)).chain(self.above(i, scaled.len()).iter().copied());
            let (sum, size) = row
                .zip(&scaled[i..])
                .fold((0.0, 0.0), |(sum, size), (a, b)| (sum + a * b, size + (a * b).abs()));
            f64::abs(sum) + EPS * size
        };
        (0..scaled.len()).map(entry).fold(0.0, f64::hypot)
    }
}
