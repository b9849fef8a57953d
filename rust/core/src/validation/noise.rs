//! How the size of the errors varies from row to row: a product of factors that each read one value.

use crate::engine::rows::Block;
use crate::engine::simd::vectorised;
use crate::expression::{Expression, Operation, Value};

/// A broken line of the prediction or of one column, flat beyond its knots; or a value for each level.
#[derive(Debug, Clone, PartialEq)]
pub struct NoiseFactor {
    /// An encoded column, or `None` for the prediction.
    pub column: Option<usize>,
    /// Rising. There are none where the column holds the indices of levels.
    pub knots: Vec<f64>,
    pub values: Vec<f64>,
}

/// The share of the way from `low` to `high` at which `value` lies. Halves keep huge differences finite.
#[inline(always)]
pub fn ramp(value: f64, low: f64, high: f64) -> f64 {
    ((0.5 * value - 0.5 * low) * (1.0 / (0.5 * high - 0.5 * low))).clamp(0.0, 1.0)
}

impl NoiseFactor {
    /// Multiplies each size by the factor at that row's input.
    fn apply(&self, inputs: &[f64], sizes: &mut [f64], line: &mut Vec<f64>) {
        if self.knots.is_empty() {
            for (size, &index) in sizes.iter_mut().zip(inputs) {
                *size *= self.values.get(index as usize).unwrap_or(&1.0);
            }
            return;
        }
        line.clear();
        line.resize(sizes.len(), self.values[0]);
        // A sum of ramps needs no search for each row's knot, so it runs on vectors.
        vectorised!(|_simd| {
            for (knots, values) in self.knots.windows(2).zip(self.values.windows(2)) {
                let (low, high, rise) = (knots[0], knots[1], values[1] - values[0]);
                line.iter_mut().zip(inputs).for_each(|(sum, &input)| *sum += rise * ramp(input, low, high));
            }
            sizes.iter_mut().zip(line.iter()).for_each(|(size, factor)| *size *= factor);
        });
    }
}

/// The size of a row's error, as a multiple of the usual one.
#[derive(Debug, Clone, PartialEq)]
pub struct Noise {
    pub factors: Vec<NoiseFactor>,
    /// The product is held between these.
    pub limits: [f64; 2],
}

impl Noise {
    pub const CONSTANT: Self = Self { factors: Vec::new(), limits: [1.0; 2] };

    pub fn reads_columns(&self) -> bool {
        self.factors.iter().any(|factor| factor.column.is_some())
    }

    /// The cost of one row, in multiply-adds.
    pub fn row_cost(&self) -> usize {
        4 * (1 + self.factors.iter().map(|factor| factor.knots.len() + 1).sum::<usize>())
    }

    /// Fills `sizes`. `columns` is called only if a factor reads one.
    pub fn sizes<'a>(
        &self,
        predictions: &[f64],
        columns: impl Fn() -> &'a Block,
        sizes: &mut Vec<f64>,
        line: &mut Vec<f64>,
    ) {
        sizes.clear();
        sizes.resize(predictions.len(), 1.0);
        for factor in &self.factors {
            factor.apply(factor.column.map_or(predictions, |j| columns().column(j)), sizes, line);
        }
        let [low, high] = self.limits;
        vectorised!(|_simd| sizes.iter_mut().for_each(|size| *size = size.max(low).min(high)));
    }

    /// Adds the size to an expression.
    pub fn lower(&self, expression: &mut Expression, prediction: Value, columns: &[Value]) -> Value {
        let lower_factor = |NoiseFactor { column, knots, values }: &NoiseFactor| {
            let input = column.map_or(prediction, |j| columns[j]);
            match knots.is_empty() {
                true => expression.add(None, Operation::Lookup { index: input, table: values.clone() }),
                false => expression.broken_line(input, knots, values),
            }
        };
        let factors: Vec<_> = self.factors.iter().map(lower_factor).collect();
        let size = expression.product(factors);
        expression.clamp(size, self.limits)
    }

    /// Whether it can be used on rows of `width` encoded columns without a panic.
    pub fn is_consistent(&self, width: usize) -> bool {
        self.factors.iter().all(|factor| {
            factor.column.is_none_or(|j| j < width)
                && (factor.knots.is_empty() || factor.knots.len() == factor.values.len())
        })
    }
}
