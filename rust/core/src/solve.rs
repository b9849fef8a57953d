//! The one least-squares solver: ridge by the SVD of a small factor, with rounding noise left out.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use crate::error::{Error, Result};
use crate::linalg::{EPS, Factor, Svd};

/// The matrix `N` that turns coefficients of the well-scaled columns into those that the user sees.
/// The ridge penalty, `rcond` and the choice among equally good fits all refer to the latter.
#[derive(Debug, Clone)]
pub enum Units {
    Same,
    Diagonal(Vec<f64>),
    /// A change of polynomial basis. Inverting either triangle would cancel badly, so both are given.
    Triangular {
        to_user: Factor,
        /// `N⁻¹`, with column `k` (from 1) divided by `growth` to the `k` so that it stays in range.
        to_scaled: Factor,
        growth: f64,
    },
}

impl Units {
    fn diagonal(&self, j: usize) -> f64 {
        match self {
            Self::Same => 1.0,
            Self::Diagonal(entries) => entries[j],
            Self::Triangular { to_user, .. } => to_user.row(j)[j],
        }
    }

    /// The entries of row `i` right of the diagonal, up to column `size`.
    fn above(&self, i: usize, size: usize) -> &[f64] {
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
    fn to_scaled(&self, user: &Array1<f64>) -> Vec<f64> {
        self.inverse(user.len())
            .map_or_else(|| user / &self.diagonal_up_to(user.len()), |inverse| inverse.dot(user))
            .to_vec()
    }

    /// At least `‖N β‖`, however much rounding its cancelling terms hide.
    fn length_bound(&self, scaled: &[f64]) -> f64 {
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

/// Minimise `‖A β - b‖² + ridge ‖N β‖²`.
pub struct Problem {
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
    problem: &'a Problem,
    /// Up to this many columns no singular value is near a cutoff, so that back substitution gives
    /// what the SVD would, at a small part of its cost.
    direct: usize,
    penalised: Option<Factor>,
}

impl Problem {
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
        let is_clear = |&j: &usize| {
            inverse_square += (0..=j).map(|i| inverse[i * size + j].powi(2)).sum::<f64>();
            square += squares[j];
            noise_square += self.noise[j].powi(2);
            4.0 * inverse_square * noise_square.max(square * self.relative_cutoff(j + 1).powi(2)) < 1.0
        };
        (0..size).take_while(is_clear).count()
    }

    pub fn solver(&self) -> Solver<'_> {
        let direct = self.columns_clear_of_cutoffs();
        let penalised = (self.ridge > 0.0 && direct > 0).then(|| {
            let (mut factor, root) = (self.factor.clone(), self.ridge.sqrt());
            let mut row = vec![0.0; factor.width()];
            for i in 0..direct {
                if i % 64 == 63 {
                    crate::runtime::checkpoint();
                }
                row.fill(0.0);
                row[i] = root * self.units.diagonal(i);
                row[i + 1..]
                    .iter_mut()
                    .zip(self.units.above(i, direct))
                    .for_each(|(cell, entry)| *cell = root * entry);
                factor.rotate_in(&mut row);
            }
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
            1e-12 * self.factor.length_of(&[], 1.0).powi(2) * if scaled.rank < size { -1.0 } else { 1.0 };
        Ok(if ours.is_nan() || loss(&user) + penalty + rounding < ours { user } else { scaled })
    }

    fn solve_by_svd(&self, size: usize) -> Result<Solution> {
        let (columns, target) = self.leading(size);
        let same_units = matches!(self.units, Units::Same);
        let mut cutoff = self.rcond.unwrap_or(self.relative_cutoff(size));
        if self.rcond.is_some() && !same_units {
            if let (solution, _, true) = self.solve_in_user_columns(size, cutoff)? {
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

/// The singular directions that stand above the cutoffs.
pub struct Directions {
    values: Array1<f64>,
    /// One direction per column.
    axes: Array2<f64>,
    /// The target's part along each.
    parts: Array1<f64>,
    largest_dropped: f64,
}

impl Directions {
    /// Keeps directions above `cutoff` times the largest value, and above the noise they carry.
    pub fn new(svd: &Svd, target: ArrayView1<f64>, cutoff: f64, noise: impl Fn(usize) -> f64) -> Self {
        let (kept, dropped): (Vec<_>, Vec<_>) = (0..svd.values.len()).partition(|&i| {
            let carried: f64 = svd.vt.row(i).iter().enumerate().map(|(j, v)| v.abs() * noise(j)).sum();
            svd.values[i] > carried.max(cutoff * svd.values[0])
        });
        Self {
            values: kept.iter().map(|&i| svd.values[i]).collect(),
            axes: svd.vt.select(Axis(0), &kept).reversed_axes(),
            parts: kept.iter().map(|&i| svd.u.column(i).dot(&target)).collect(),
            largest_dropped: dropped.first().map_or(0.0, |&i| svd.values[i]),
        }
    }

    pub fn rank(&self) -> usize {
        self.values.len()
    }

    /// The ridge solution, or without ridge the one of least norm.
    pub fn filter(&self, ridge: f64) -> Vec<f64> {
        self.axes.dot(&(&self.parts / &self.values.mapv(|value| value + ridge / value))).to_vec()
    }

    /// Each axis, moved along the dropped directions to where it is shortest in the user's units.
    fn cheapest_axes(&self, units: &Units) -> Result<Array2<f64>> {
        let size = self.axes.nrows();
        // Dropped directions are only nearly null. Limiting the move keeps it from changing the fit.
        let smallest_kept = self.values[self.rank() - 1];
        let least_ease = (1e6 * self.largest_dropped / smallest_kept).clamp(1e-6, 1.0);
        let cost = |j: usize| units.diagonal(j).abs().max(f64::MIN_POSITIVE);
        let cheapest = (0..size).map(cost).fold(f64::INFINITY, f64::min);
        let ease = Array2::from_shape_fn((size, 1), |(j, _)| (cheapest / cost(j)).max(least_ease));
        let svd = Svd::new(&self.axes * &ease)?;
        let moved = (svd.u / &svd.values).dot(&svd.vt) * &ease;
        let drift = Array2::<f64>::eye(self.rank()) - self.axes.t().dot(&moved);
        Ok(moved + self.axes.dot(&drift))
    }

    /// As [`Self::filter`], with the penalty and the norm in other units.
    fn solve_in(&self, units: &Units, ridge: f64) -> Result<Vec<f64>> {
        let (size, rank) = self.axes.dim();
        let axes = if rank < size { self.cheapest_axes(units)? } else { self.axes.clone() };
        let mut values = vec![0.0; (rank + 1).pow(2)];
        for i in 0..rank {
            (values[i * (rank + 2)], values[i * (rank + 1) + rank]) = (self.values[i], self.parts[i]);
        }
        let mut factor = Factor::triangle(rank + 1, values);
        for i in (0..size).filter(|_| ridge > 0.0) {
            crate::runtime::checkpoint();
            let mut row = &axes.row(i) * units.diagonal(i);
            for (k, &entry) in units.above(i, size).iter().enumerate() {
                row.scaled_add(entry, &axes.row(i + 1 + k));
            }
            factor.rotate_in(
                &mut row.iter().map(|entry| ridge.sqrt() * entry).chain([0.0]).collect::<Vec<_>>(),
            );
        }
        Ok(axes.dot(&Array1::from(factor.back_substitute(rank, rank))).to_vec())
    }
}
