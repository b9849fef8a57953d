//! The rows that a pursuit fit holds in memory: all of a small table, and an even share of a large one.

use ndarray::{ArrayView2, s};

use super::passes::SamplePass;
use crate::error::{Result, ensure};
use crate::pass::Driver;
use crate::rows::{Folds, Rows};

const MAX_ROWS: usize = 24_000;
const MAX_VALUES: usize = 4_000_000;
const MIN_ROWS: usize = 2_000;

pub struct Sample {
    /// Row-major `[x, y, weight]`.
    values: Vec<f64>,
    width: usize,
    pub weight: f64,
}

impl Sample {
    fn new(values: Vec<f64>, width: usize) -> Self {
        Self { weight: values.chunks_exact(width + 2).map(|row| row[width + 1]).sum(), values, width }
    }

    /// From a driver with `count` rows of positive weight.
    pub fn gather(driver: &impl Driver, count: usize) -> Result<Self> {
        let stretch = count.div_ceil((MAX_VALUES / driver.width()).clamp(MIN_ROWS, MAX_ROWS));
        let values = driver.run(&Folds::WHOLE, &SamplePass { stretch })?.pop().flatten().unwrap_or_default();
        ensure!(!values.is_empty(), "No sampled row has any weight. Drop the rows of weight zero.");
        Ok(Self::new(values, driver.width()))
    }

    /// An even share of at most `rows` rows.
    pub fn thinned(&self, rows: usize) -> Self {
        let picked = crate::search::sample_rows(self.count().div_ceil(rows), 0, 0..self.count());
        Self::new(
            picked
                .flat_map(|row| &self.values[row * (self.width + 2)..][..self.width + 2])
                .copied()
                .collect(),
            self.width,
        )
    }

    pub fn count(&self) -> usize {
        self.values.len() / (self.width + 2)
    }

    pub fn rows(&self) -> Rows<'_> {
        let (all, width) = (
            ArrayView2::from_shape((self.count(), self.width + 2), &self.values).expect("whole rows"),
            self.width,
        );
        let rows = Rows::new(all.slice_move(s![.., ..width]), all.slice_move(s![.., width]));
        rows.and_then(|rows| rows.weighted(all.slice_move(s![.., width + 1]))).expect("equal lengths")
    }

    /// A column of X, or at `width` the target, with each row's weight.
    pub fn column(&self, j: usize) -> Vec<[f64; 2]> {
        self.values.chunks_exact(self.width + 2).map(|row| [row[j], row[self.width + 1]]).collect()
    }

    /// How many observations a unit of weight counts as. Whole numbers are counts of repeated rows.
    /// Other weights only say which rows matter more, and their scale means nothing.
    pub fn observations_per_weight(&self) -> f64 {
        let are_counts =
            self.values.chunks_exact(self.width + 2).all(|row| row[self.width + 1].fract() == 0.0);
        if are_counts { 1.0 } else { self.count() as f64 / self.weight }
    }
}
