//! An expression with shorter numbers, for people to read.

use super::graph::{Expression, Operation};

/// With this many significant digits, every float64 comes back exactly.
const ALL_DIGITS: usize = 17;

/// `value` to `digits` significant digits, unless that would overflow.
fn round(value: f64, digits: usize) -> f64 {
    let text = format!("{value:.*e}", digits.clamp(1, ALL_DIGITS) - 1);
    text.parse().ok().filter(|rounded: &f64| rounded.is_finite()).unwrap_or(value)
}

impl Expression {
    /// A copy whose numbers have `digits` significant digits. A place that lies far from zero for its
    /// column's spread, such as a year, keeps more.
    pub fn rounded(&self, digits: usize) -> Self {
        let mut slopes = vec![0.0; self.width() + self.steps.len()];
        for step in &self.steps {
            if let Operation::Affine { summands, .. } = &step.operation {
                summands
                    .iter()
                    .for_each(|term| slopes[term.value.0] = term.slope.abs().max(slopes[term.value.0]));
            }
        }
        let round_all =
            |values: &mut [f64]| values.iter_mut().for_each(|value| *value = round(*value, digits));
        let round_place = |place: &mut f64, slope: f64| {
            *place = round(*place, digits.saturating_add((*place * slope).abs().log10() as usize))
        };
        let mut rounded = self.clone();
        for (step, &slope) in rounded.steps.iter_mut().zip(&slopes[self.width()..]) {
            match &mut step.operation {
                Operation::Affine { constant, summands } => {
                    *constant = round(*constant, digits);
                    for term in summands {
                        round_place(&mut term.centre, term.slope);
                        term.slope = round(term.slope, digits);
                    }
                }
                Operation::Polynomial { coefficients: values, .. }
                | Operation::Lookup { table: values, .. } => round_all(values),
                Operation::Clamp { limits, .. } => {
                    limits.iter_mut().for_each(|limit| round_place(limit, slope))
                }
                Operation::Fill { fill, .. } => round_place(fill, slope),
                _ => {}
            }
        }
        rounded
    }
}
