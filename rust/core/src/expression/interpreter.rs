//! The slow and obvious way to compute an expression. It tries rounded formulas, and tests compare every
//! tuned `predict` with it.

use ndarray::Array1;

use super::graph::{Expression, Function, KernelSum, Nearness, Operation, Sums, Value};
use crate::engine::linalg::interpolate;

impl KernelSum {
    fn evaluate(&self, values: &[f64]) -> f64 {
        let sums =
            |sums: &Sums| sums.weights.dot(&Array1::from_iter(sums.values.iter().map(|own| values[own.0])));
        let (mut product, mut added) =
            (Array1::from_elem(self.readout.ncols(), self.scale), sums(&self.added));
        for factor in &self.factors {
            let nearness = Array1::from_shape_fn(product.len(), |centre| match &factor.nearness {
                Some(Nearness::Smaller([(a, of_a), (b, of_b)])) => {
                    (values[a.0] * of_a[centre]).min(values[b.0] * of_b[centre])
                }
                Some(Nearness::Equal(value, entries)) => {
                    f64::from(u8::from(values[value.0] == entries[centre]))
                }
                None => 0.0,
            });
            product *= &(1.0 + sums(&factor.sums) + factor.in_product * &nearness);
            added += &(factor.added * nearness);
        }
        let results = self.readout.dot(&(product + added));
        if self.is_squared { results.dot(&results) } else { results.sum() }
    }
}

impl Operation {
    fn evaluate<'a>(&self, values: &[f64], level: &impl Fn(usize) -> Option<&'a str>) -> f64 {
        let of = |value: &Value| values[value.0];
        match self {
            Self::Affine { constant, summands } => summands
                .iter()
                .fold(*constant, |sum, term| sum + term.slope * (of(&term.value) - term.centre)),
            Self::Polynomial { value, coefficients } => {
                coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * of(value) + coefficient)
            }
            Self::Clamp { value, limits: [low, high], trend } => {
                let [low, high] =
                    trend.as_ref().map_or([*low, *high], |trend| [low.min(of(trend)), high.max(of(trend))]);
                of(value).max(low).min(high)
            }
            Self::Unary { function: Function::Asinh, value } => of(value).asinh(),
            Self::Unary { function: Function::Squash, value } => of(value) / of(value).hypot(1.0),
            Self::Unary { function: Function::Exp, value } => of(value).exp(),
            Self::Unary { function: Function::Sqrt, value } => of(value).sqrt(),
            Self::BrokenLine { value, knots, heights } => interpolate(knots, |i| heights[i], of(value)),
            Self::Extreme { values: [a, b], is_larger: true } => of(a).max(of(b)),
            Self::Extreme { values: [a, b], is_larger: false } => of(a).min(of(b)),
            Self::Kernel(kernel) => kernel.evaluate(values),
            Self::Fill { value, codes, fill } => {
                if of(value).is_nan() || codes.contains(&of(value)) {
                    *fill
                } else {
                    of(value)
                }
            }
            Self::Indicator { value, code } => {
                f64::from(u8::from(code.map_or(of(value).is_nan(), |code| of(value) == code)))
            }
            Self::LevelIndex { value, texts, gap, unseen } => {
                let position = |own| texts.binary_search_by(|text| text.as_str().cmp(own)).unwrap_or(*unseen);
                level(value.0).map_or(*gap, position) as f64
            }
            Self::Lookup { index, table } => table[of(index) as usize],
            Self::Reindex { index, table } => table[of(index) as usize].into(),
            Self::Product(factors) => {
                factors.iter().map(|(value, power)| of(value).powi(*power as i32)).product()
            }
        }
    }
}

impl Expression {
    /// The outputs for one row, which must have a value for each input.
    pub fn evaluate(&self, row: &[f64]) -> Vec<f64> {
        self.evaluate_raw(row, &[])
    }

    /// The same for a raw row. `levels` has the text of each column of levels, or `None` for a gap.
    pub fn evaluate_raw(&self, row: &[f64], levels: &[Option<&str>]) -> Vec<f64> {
        assert_eq!(row.len(), self.width(), "one value for each input");
        let mut values = row.to_vec();
        for step in self.steps() {
            values.push(step.operation.evaluate(&values, &|column| levels.get(column).copied().flatten()));
        }
        self.outputs().iter().map(|output| values[output.0]).collect()
    }
}
