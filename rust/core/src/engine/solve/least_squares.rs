//! A ridge problem on a small factor, and its solution for any number of leading columns.

use ndarray::{Array1, ArrayView1, ArrayView2, Axis, s};

use super::directions::Directions;
use super::units::Units;
use crate::engine::linalg::{EPS, Factor, Svd};
use crate::errors::{Error, Result};

/// Back substitution is used only where every singular value is at least this many times its cutoff.
const CUTOFF_MARGIN: f64 = 2.0;
/// Two losses tie if they differ by less than this share of the target's sum of squares.
const TIED_LOSS: f64 = 1e-12;

/// Minimise `‖A β - b‖² + ridge ‖N β‖²`.
pub struct LeastSquares {
    /// Of `[A b]`, whose columns are of like size.
    pub factor: Factor,
    /// The length of the rounding noise in each column of `A`.
    pub noise: Vec<f64>,
    /// The number of rows behind the factor.
    pub count: usize,
    pub ridge: f64,
    /// Replaces the relative cutoff `EPS * max(rows, columns)`.
    pub rcond: Option<f64>,
    pub units: Units,
}

pub struct Solution {
    pub coefficients: Vec<f64>,
    pub rank: usize,
}

/// Solves a problem for any number of its leading columns, sharing the work between them.
pub struct Solver<'a> {
    problem: &'a LeastSquares,
    /// Up to this many columns no singular value is near a cutoff, so that back substitution gives
    /// what the SVD would, at a small part of its cost.
    direct: usize,
    penalised: Option<Factor>,
}

impl LeastSquares {
    fn relative_cutoff(&self, size: usize) -> f64 {
        EPS * self.count.max(size) as f64
    }

    fn columns_clear_of_cutoffs(&self) -> usize {
        if self.rcond.is_some() || !self.factor.is_triangle() {
            return 0;
        }
        let size = (0..self.noise.len()).take_while(|&j| self.factor.row(j)[j] != 0.0).count();
        let (inverse, squares) = (self.factor.inverse(size), self.factor.column_squares());
        // Frobenius norms bound the smallest singular value from below, and the largest from above.
        let (mut inverse_square, mut square, mut noise_square) = (0.0, 0.0, 0.0);
        let inverse_squares = Factor::triangle(size, inverse).column_squares();
        let is_clear = |&j: &usize| {
            inverse_square += inverse_squares[j];
            square += squares[j];
            noise_square += self.noise[j].powi(2);
            let cutoff_square = noise_square.max(square * self.relative_cutoff(j + 1).powi(2));
            CUTOFF_MARGIN * CUTOFF_MARGIN * inverse_square * cutoff_square < 1.0
        };
        (0..size).take_while(is_clear).count()
    }

    pub fn solver(&self) -> Solver<'_> {
        let direct = self.columns_clear_of_cutoffs();
        let penalised = (self.ridge > 0.0 && direct > 0).then(|| {
            let (mut factor, root) = (self.factor.clone(), self.ridge.sqrt());
            let mut rows = vec![0.0; direct * factor.width()];
            for (i, row) in rows.chunks_exact_mut(factor.width()).enumerate() {
                row[i] = root * self.units.diagonal(i);
                row[i + 1..]
                    .iter_mut()
                    .zip(self.units.above(i, direct))
                    .for_each(|(place, entry)| *place = root * entry);
            }
            factor.rotate_in(rows, direct);
            factor
        });
        Solver { problem: self, direct, penalised }
    }

    /// The first `size` columns, and the target, without rows that are zero in those columns.
    pub fn leading(&self, size: usize) -> (ArrayView2<'_, f64>, ArrayView1<'_, f64>) {
        let rows = if self.factor.is_triangle() { size } else { self.factor.height() };
        let view = self.factor.view();
        (view.slice_move(s![..rows, ..size]), view.slice_move(s![..rows, self.noise.len()]))
    }

    /// The plain SVD solution in the user's own columns, with its penalty, and whether `cutoff`
    /// dropped a direction.
    fn solve_in_user_columns(&self, size: usize, cutoff: f64) -> Result<(Solution, f64, bool)> {
        let (columns, target) = self.leading(size);
        let svd = Svd::new(self.units.user_columns(columns))?;
        let noise = self.units.user_columns(ArrayView1::from(&self.noise[..size]).insert_axis(Axis(0)));
        let kept = Directions::new(&svd, target, cutoff, |j| noise[[0, j]].abs());
        let root = self.ridge.sqrt() / self.units.excess(size);
        let user = Array1::from(kept.filter(root * root));
        let penalty = (root * user.fold(0.0, |length, value| value.hypot(length))).powi(2);
        let is_cut = svd.values.iter().any(|&value| value < cutoff * svd.values[0]);
        Ok((Solution { coefficients: self.units.to_scaled(&user), rank: kept.rank() }, penalty, is_cut))
    }

    /// A penalty in another polynomial basis can cancel in the scaled columns, and the user's columns
    /// can lose directions that matter. Of the two solutions, this keeps the provably better.
    fn better_of_both_bases(&self, scaled: Solution, size: usize) -> Result<Solution> {
        let (user, penalty, _) =
            match self.solve_in_user_columns(size, self.rcond.unwrap_or(self.relative_cutoff(size))) {
                Err(Error::Overflow(_)) => return Ok(scaled),
                outcome => outcome?,
            };
        let loss = |solution: &Solution| self.factor.length_of(&solution.coefficients, 1.0).powi(2);
        let ours = loss(&scaled) + self.ridge * self.units.length_bound(&scaled.coefficients).powi(2);
        // Where they tie, the scaled columns are the more accurate, unless they left a choice open.
        let rounding =
            TIED_LOSS * self.factor.length_of(&[], 1.0).powi(2) * if scaled.rank < size { -1.0 } else { 1.0 };
        Ok(if ours.is_nan() || loss(&user) + penalty + rounding < ours { user } else { scaled })
    }

    fn solve_by_svd(&self, size: usize) -> Result<Solution> {
        let (columns, target) = self.leading(size);
        let same_units = matches!(self.units, Units::Same);
        let mut cutoff = self.rcond.unwrap_or(self.relative_cutoff(size));
        if self.rcond.is_some() && !same_units {
            // A factor of fewer rows than columns lists no zero singular values, but they are cut too.
            // Only a change of basis without ridge needs this: the route below handles the others.
            let cuts_unlisted = cutoff > 0.0
                && columns.nrows() < size
                && self.ridge == 0.0
                && matches!(self.units, Units::Triangular { .. });
            let (solution, _, is_cut) = self.solve_in_user_columns(size, cutoff)?;
            if is_cut || cuts_unlisted {
                return Ok(solution);
            }
            cutoff = 0.0;
        }
        let kept = Directions::new(&Svd::new(columns.to_owned())?, target, cutoff, |j| self.noise[j]);
        let units_matter = !same_units && kept.rank() > 0 && (self.ridge > 0.0 || kept.rank() < size);
        let coefficients =
            if units_matter { kept.solve_in(&self.units, self.ridge)? } else { kept.filter(self.ridge) };
        Ok(Solution { coefficients, rank: kept.rank() })
    }
}

impl Solver<'_> {
    /// The solution on the first `size` columns.
    pub fn solve(&self, size: usize) -> Result<Solution> {
        let problem = self.problem;
        let solution = if size > self.direct {
            problem.solve_by_svd(size)?
        } else {
            let factor = self.penalised.as_ref().unwrap_or(&problem.factor);
            Solution { coefficients: factor.back_substitute(size, factor.width() - 1), rank: size }
        };
        let penalises_another_basis =
            problem.ridge > 0.0 && matches!(problem.units, Units::Triangular { .. });
        if penalises_another_basis { problem.better_of_both_bases(solution, size) } else { Ok(solution) }
    }
}
