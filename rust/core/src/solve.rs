//! The one least-squares solver: ridge by the SVD of a small factor, with rounding noise left out.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use crate::error::Result;
use crate::linalg::{EPS, Factor, Svd, dot};

/// The matrix `N` that turns coefficients of the well-scaled columns into those that the user sees.
/// The ridge penalty, `rcond` and the choice among equally good fits all refer to the latter.
#[derive(Debug, Clone)]
pub enum Units {
    Same,
    Diagonal(Vec<f64>),
    Triangular(Factor),
}

impl Units {
    fn diagonal(&self, j: usize) -> f64 {
        match self {
            Self::Same => 1.0,
            Self::Diagonal(entries) => entries[j],
            Self::Triangular(triangle) => triangle.row(j)[j],
        }
    }

    /// The entries of row `i` right of the diagonal, up to column `size`.
    fn above(&self, i: usize, size: usize) -> &[f64] {
        match self {
            Self::Triangular(triangle) => &triangle.row(i)[i + 1..size],
            _ => &[],
        }
    }

    /// `A N⁻¹`: the columns that the user's coefficients multiply.
    pub fn user_columns(&self, columns: ArrayView2<f64>) -> Array2<f64> {
        let (mut user, size) = (columns.to_owned(), columns.ncols());
        for mut row in user.rows_mut() {
            for i in 0..size {
                row[i] /= self.diagonal(i);
                for (k, entry) in self.above(i, size).iter().enumerate() {
                    row[i + 1 + k] -= row[i] * entry;
                }
            }
        }
        user
    }

    /// `N⁻¹ user`.
    fn to_scaled(&self, mut user: Vec<f64>) -> Vec<f64> {
        for i in (0..user.len()).rev() {
            user[i] = (user[i] - dot(self.above(i, user.len()), &user[i + 1..])) / self.diagonal(i);
        }
        user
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

    fn solve_by_svd(&self, size: usize) -> Result<Solution> {
        let (columns, target) = self.leading(size);
        let same_units = matches!(self.units, Units::Same);
        let mut cutoff = self.rcond.unwrap_or(self.relative_cutoff(size));
        if self.rcond.is_some() && !same_units {
            let svd = Svd::new(self.units.user_columns(columns))?;
            if svd.values.iter().any(|&value| value < cutoff * svd.values[0]) {
                let kept =
                    Directions::new(&svd, target, cutoff, |j| self.noise[j] / self.units.diagonal(j).abs());
                return Ok(Solution {
                    coefficients: self.units.to_scaled(kept.filter(self.ridge)),
                    rank: kept.rank(),
                });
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
        if size > self.direct {
            return self.problem.solve_by_svd(size);
        }
        let factor = self.penalised.as_ref().unwrap_or(&self.problem.factor);
        Ok(Solution { coefficients: factor.back_substitute(size, factor.width() - 1), rank: size })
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
