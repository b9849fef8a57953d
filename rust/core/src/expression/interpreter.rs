//! The slow and obvious way to compute an expression. Tests compare every tuned `predict` with it.

use super::graph::{Expression, Function, Operation, Value};

impl Operation {
    fn evaluate(&self, values: &[f64]) -> f64 {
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
            Self::Product(factors) => {
                factors.iter().map(|(value, power)| of(value).powi(*power as i32)).product()
            }
        }
    }
}

impl Expression {
    /// The outputs for one row, which must have a value for each input.
    pub fn evaluate(&self, row: &[f64]) -> Vec<f64> {
        assert_eq!(row.len(), self.inputs().len(), "one value for each input");
        let mut values = row.to_vec();
        for step in self.nodes().iter().flat_map(|node| &node.steps) {
            values.push(step.operation.evaluate(&values));
        }
        self.outputs().iter().map(|output| values[output.0]).collect()
    }
}
