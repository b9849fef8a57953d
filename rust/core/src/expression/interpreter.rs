//! The slow and obvious way to compute an expression. Tests compare every tuned `predict` with it.

use super::graph::{Expression, Function, Operation, Value};

impl Operation {
    fn evaluate(&self, values: &[f64], levels: &[Option<&str>]) -> f64 {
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
                let position = |level| texts.iter().position(|text| text == level).unwrap_or(*unseen);
                levels.get(value.0).copied().flatten().map_or(*gap, position) as f64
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
        assert_eq!(row.len(), self.inputs().len(), "one value for each input");
        let mut values = row.to_vec();
        for step in self.nodes().iter().flat_map(|node| &node.steps) {
            values.push(step.operation.evaluate(&values, levels));
        }
        self.outputs().iter().map(|output| values[output.0]).collect()
    }
}
