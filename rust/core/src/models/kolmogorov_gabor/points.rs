//! Rows as the kernel reads them: the values of every basis function, in panels of a few rows.

use ndarray::{ArrayView2, ShapeBuilder};
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::kernel::{ColumnKernel, Kernel};
use crate::engine::linalg::STRIP_PADDING;
use crate::engine::rows::Block;
use crate::inputs::Sample;

/// The rows in a panel, which fill two of the widest vectors.
pub const PANEL_ROWS: usize = STRIP_PADDING;

/// One function's value in each row of a panel.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[repr(C, align(64))]
pub struct Slot(pub [f64; PANEL_ROWS]);

/// The last panel is padded with zeros, which are the values of an average row.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Points {
    pub count: usize,
    slot_count: usize,
    slots: Vec<Slot>,
    /// Row by row: the inputs of the linear part and then a 1, each times its prior deviation.
    linear: Vec<f64>,
}

impl Points {
    fn zeros(count: usize, slot_count: usize) -> Self {
        Self {
            count,
            slot_count,
            slots: vec![Slot::default(); count.div_ceil(PANEL_ROWS) * slot_count],
            linear: Vec::new(),
        }
    }

    /// The first `count` rows of the encoded `columns`, without the linear part. With `SLOPES`, each value
    /// is its derivative in its own column.
    pub fn of_bases<'a, const SLOPES: bool>(
        kernel: &Kernel,
        count: usize,
        columns: impl Fn(usize) -> &'a [f64],
    ) -> Self {
        let mut points = Self::zeros(count, kernel.columns.iter().map(ColumnKernel::slot_count).sum());
        for (column, first) in kernel.with_slots() {
            column.basis.evaluate::<SLOPES>(&columns, count, |row, slot, value| {
                *points.value_mut(row, first + slot) = value
            });
        }
        points
    }

    /// The first `count` rows of the encoded `columns`.
    pub fn new<'a>(kernel: &Kernel, count: usize, columns: impl Fn(usize) -> &'a [f64]) -> Self {
        let (mut points, width) = (Self::of_bases::<false>(kernel, count, &columns), kernel.linear.len() + 1);
        let mut inputs = vec![0.0; count];
        points.linear = vec![kernel.constant; count * width];
        for (j, (warp, deviation)) in kernel.linear.iter().enumerate() {
            warp.apply(&columns(warp.column)[..count], &mut inputs);
            points
                .linear
                .chunks_exact_mut(width)
                .zip(&inputs)
                .for_each(|(row, input)| row[j] = deviation * input);
        }
        points
    }

    /// Some rows of the sample.
    pub fn of_sample(kernel: &Kernel, sample: &Sample, rows: &[usize]) -> Self {
        let mut encoded = Block::default();
        sample.gather(rows, &mut encoded);
        Self::new(kernel, rows.len(), |j| encoded.column(j))
    }

    /// Gives these cells, each a row and one of the caller's columns, the average of every function.
    pub fn forget(&mut self, kernel: &Kernel, cells: &[[usize; 2]]) {
        for (column, first) in kernel.with_slots().filter(|_| !cells.is_empty()) {
            let is_number = matches!(column.basis, Basis::Number(_));
            for &[row, _] in cells.iter().filter(|cell| is_number && cell[1] == column.basis.column()) {
                (first..first + column.slot_count()).for_each(|slot| *self.value_mut(row, slot) = 0.0);
            }
        }
    }

    /// A copy whose smooth functions are multiplied by their variances, as one side of each pair must be.
    pub fn weighted(&self, kernel: &Kernel) -> Self {
        let mut points = self.clone();
        for panel in points.slots.chunks_exact_mut(self.slot_count.max(1)) {
            for (column, first) in kernel.with_slots() {
                for (slot, variance) in panel[first..].iter_mut().zip(&column.variances) {
                    slot.0.iter_mut().for_each(|value| *value *= variance);
                }
            }
        }
        points
    }

    pub fn panel_count(&self) -> usize {
        self.count.div_ceil(PANEL_ROWS)
    }

    #[inline(always)]
    pub fn panel(&self, index: usize) -> &[Slot] {
        &self.slots[index * self.slot_count..][..self.slot_count]
    }

    #[inline(always)]
    pub fn value(&self, row: usize, slot: usize) -> f64 {
        self.slots[row / PANEL_ROWS * self.slot_count + slot].0[row % PANEL_ROWS]
    }

    #[inline(always)]
    fn value_mut(&mut self, row: usize, slot: usize) -> &mut f64 {
        &mut self.slots[row / PANEL_ROWS * self.slot_count + slot].0[row % PANEL_ROWS]
    }

    /// One slot's value in every row.
    pub fn values(&self, slot: usize) -> Vec<f64> {
        (0..self.count).map(|row| self.value(row, slot)).collect()
    }

    /// The linear part, with a column for each row.
    pub fn linear(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.linear.len() / self.count, self.count).f(), &self.linear)
            .expect("whole rows")
    }
}
