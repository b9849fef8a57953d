//! A small matrix that stands for many rows in a least-squares problem.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use super::householder;
use super::scalars::dot;
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::engine::runtime;

/// Sums of squares that have lost nothing to underflow or overflow. Outside them, the slower `hypot` is
/// used.
const SAFE_SQUARES: std::ops::Range<f64> = 1e-280..1e280;

/// A row-major matrix `F` with the same `FᵀF`, so the same singular values, as the rows it has
/// absorbed. While they are fewer than its columns it holds them as they are, which keeps wide
/// data cheap. From then on it is an upper triangle.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Factor {
    width: usize,
    values: Vec<f64>,
}

impl Factor {
    pub fn empty(width: usize) -> Self {
        Self { width, values: Vec::new() }
    }

    /// From a square row-major matrix with zeros below its diagonal.
    pub fn triangle(width: usize, values: Vec<f64>) -> Self {
        debug_assert_eq!(values.len(), width * width);
        Self { width, values }
    }

    /// The factor of any row-major matrix.
    pub fn of_rows(width: usize, values: Vec<f64>) -> Self {
        if values.len() < width * width {
            return Self { width, values };
        }
        let mut factor = Self::triangle(width, vec![0.0; width * width]);
        factor.absorb_rows(&values);
        factor
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.values.len() / self.width.max(1)
    }

    pub fn is_triangle(&self) -> bool {
        self.values.len() == self.width * self.width
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.values[i * self.width..][..self.width]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks_exact(self.width.max(1))
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.height(), self.width), &self.values).expect("whole rows")
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().fold(true, |all, value| all & value.is_finite())
    }

    /// Adds the rows of `block`, which is destroyed.
    pub fn absorb(&mut self, block: &mut Block) {
        if !self.is_triangle() && self.height() + block.len() >= self.width {
            let zeros = vec![0.0; self.width * self.width];
            let held = std::mem::replace(&mut self.values, zeros);
            self.absorb_rows(&held);
        }
        if self.is_triangle() {
            return householder::absorb(&mut self.values, block);
        }
        let start = self.values.len();
        self.values.resize(start + block.len() * self.width, 0.0);
        for j in 0..self.width {
            let places = self.values[start + j..].iter_mut().step_by(self.width);
            places.zip(block.column(j)).for_each(|(place, value)| *place = *value);
        }
    }

    /// Adds the rows of a row-major matrix.
    pub fn absorb_rows(&mut self, rows: &[f64]) {
        let width = self.width;
        if !self.is_triangle() {
            self.values.extend_from_slice(rows);
            *self = Self::of_rows(width, std::mem::take(&mut self.values));
            return;
        }
        let mut block = Block::default();
        for rows in rows.chunks((BLOCK_ROWS * width).max(1)) {
            let count = rows.len() / width;
            block.reshape(count, width);
            for j in 0..width {
                let (places, padding) = block.column_mut(j).split_at_mut(count);
                places.iter_mut().zip(rows.chunks_exact(width)).for_each(|(place, row)| *place = row[j]);
                padding.fill(0.0);
            }
            householder::absorb(&mut self.values, &mut block);
        }
    }

    /// Adds the rows that `other` stands for, and `extra`, a row-major matrix.
    pub fn merge(&mut self, mut other: Self, extra: &[f64]) {
        other.values.extend_from_slice(extra);
        self.absorb_rows(&other.values);
    }

    /// Adds row-major `rows` to the first `size` rows of a triangle by Givens rotations, which stay
    /// accurate where a row is far larger or smaller than the rest, as a penalty can be.
    pub fn rotate_in(&mut self, mut rows: Vec<f64>, size: usize) {
        for j in 0..size {
            runtime::checkpoint_if_wide(size);
            let (pivot, entries) =
                self.values[j * self.width..][j..self.width].split_first_mut().expect("a pivot");
            // With a running sum of squares, no rotation waits for the last one's root.
            let mut square = *pivot * *pivot;
            for row in rows.chunks_exact_mut(self.width).filter(|row| row[j] != 0.0) {
                square += row[j] * row[j];
                let norm = if SAFE_SQUARES.contains(&square) { square.sqrt() } else { pivot.hypot(row[j]) };
                let (cos, sin) = (std::mem::replace(pivot, norm) / norm, row[j] / norm);
                for (entry, value) in entries.iter_mut().zip(&mut row[j + 1..]) {
                    (*entry, *value) = (cos * *entry + sin * *value, cos * *value - sin * *entry);
                }
            }
        }
    }

    /// The factor of some of the columns.
    pub fn select(&self, columns: &[usize]) -> Self {
        let mut values = Vec::with_capacity(self.height() * columns.len());
        for row in self.rows() {
            values.extend(columns.iter().map(|&j| row[j]));
        }
        Self::of_rows(columns.len(), values)
    }

    pub fn scale_columns(&mut self, multipliers: &[f64]) {
        for row in self.values.chunks_exact_mut(self.width.max(1)) {
            row.iter_mut().zip(multipliers).for_each(|(value, by)| *value *= by);
        }
    }

    /// Each column's sum of squares.
    pub fn column_squares(&self) -> Vec<f64> {
        let mut squares = vec![0.0; self.width];
        for row in self.rows() {
            squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        squares
    }

    /// The length of the leading columns times `coefficients`, less `target` times the last column.
    pub fn length_of(&self, coefficients: &[f64], target: f64) -> f64 {
        let values = self.rows().map(|row| dot(row, coefficients) - target * row[self.width - 1]);
        values.map(|value| value * value).sum::<f64>().sqrt()
    }

    /// Least-squares coefficients of column `target` on the first `size` columns of a triangle.
    pub fn back_substitute(&self, size: usize, target: usize) -> Vec<f64> {
        let mut solution = vec![0.0; size];
        for i in (0..size).rev() {
            let row = self.row(i);
            solution[i] = (row[target] - dot(&row[i + 1..size], &solution[i + 1..])) / row[i];
        }
        solution
    }

    /// Where the first column is the root of the rows' weights: the weighted means of the other
    /// columns, and their factor once centred.
    pub fn centre(mut self) -> (Vec<f64>, Self) {
        let width = self.width;
        if !self.is_triangle() {
            // Padding has weight 0. One reflection then leaves the first column to the first row.
            self.values = self.rows().filter(|row| row[0] != 0.0).flatten().copied().collect();
            let mut first = vec![0.0; width];
            for row in self.rows() {
                first.iter_mut().zip(row).for_each(|(sum, value)| *sum += row[0] * value);
            }
            let norm = first[0].sqrt();
            first.iter_mut().for_each(|value| *value /= norm);
            let (top, rest) = self.values.split_at_mut(width);
            for row in rest.chunks_exact_mut(width) {
                let share = row[0] / (top[0] + norm);
                (0..width).for_each(|j| row[j] -= share * (top[j] + first[j]));
            }
            top.copy_from_slice(&first);
        }
        let means = self.row(0)[1..].iter().map(|value| value / self.values[0]).collect();
        let height = self.height();
        for i in 1..height {
            self.values.copy_within(i * width + 1..(i + 1) * width, (i - 1) * (width - 1));
        }
        self.values.truncate((height - 1) * (width - 1));
        (means, Self { width: width - 1, values: self.values })
    }
}
