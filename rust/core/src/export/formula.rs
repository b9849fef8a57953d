//! An expression as a list of assignments.

use std::collections::HashSet;

use super::code::{Binding, Code, Notation};
use super::latex::Latex;
use super::python::{GAP_TEST, Python};
use crate::errors::{ParameterError, Result, Unsupported, ensure};
use crate::expression::{Expression, Operation, Step, Value};

/// Keeps lines readable, and sums within the depth that Python can compile.
const LINE_LENGTH: usize = 100;
const MAX_TERMS_PER_SUM: usize = 100;

/// The language of a formula.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// For one row. It needs no import but `asinh` and `exp` from `math`.
    Python,
    /// For arrays of floats, and for sequences of the texts of levels. It needs `numpy` as `np`.
    Numpy,
    /// The rows of an `aligned` environment.
    Latex,
}

struct Printer<'a> {
    notation: &'a dyn Notation,
    inputs: HashSet<&'a str>,
    /// The code for each value so far.
    values: Vec<Code>,
    text: String,
}

impl Printer<'_> {
    /// Assigns to `name`, with underscores added until it hides no input.
    fn assign(&mut self, name: &str, code: &Code) -> Code {
        let mut variable = self.notation.variable(name);
        while self.inputs.contains(&*variable) {
            variable.push('_');
        }
        self.text += &self.notation.assignment(&variable, &code.text);
        Code::atom(variable)
    }

    fn power(&self, value: Value, exponent: usize) -> String {
        match exponent {
            1 => self.values[value.0].at_least(Binding::Product),
            _ => self.notation.power(&self.values[value.0].at_least(Binding::Atom), exponent),
        }
    }

    fn centred(&self, value: Value, centre: f64) -> String {
        let (text, sign) = (&self.values[value.0].text, if centre < 0.0 { '+' } else { '-' });
        if centre == 0.0 {
            self.power(value, 1)
        } else {
            format!("({text} {sign} {})", self.notation.number(centre.abs()))
        }
    }

    /// `constant + Σ coefficient * factor`. A long sum with a `name` is added up in several assignments.
    fn sum(&mut self, name: Option<&str>, constant: f64, mut terms: Vec<(f64, String)>) -> Code {
        terms.retain(|(coefficient, _)| *coefficient != 0.0);
        let ([times, line_break], has_constant) =
            (self.notation.signs(), constant != 0.0 || terms.is_empty());
        let mut total = Code {
            text: if has_constant { self.notation.number(constant) } else { String::new() },
            binding: Binding::Sum,
        };
        let mut line_start = 0;
        for (index, (coefficient, factor)) in terms.into_iter().enumerate() {
            if let Some(name) = name.filter(|_| index > 0 && index % MAX_TERMS_PER_SUM == 0) {
                (total.text, line_start) = (self.assign(name, &total).text, 0);
            }
            let size = if coefficient.abs() == 1.0 {
                String::new()
            } else {
                self.notation.number(coefficient.abs()) + times
            };
            let is_full = total.text.len() - line_start + size.len() + factor.len() > LINE_LENGTH;
            if name.is_some() && index > 0 && is_full {
                total.text += line_break;
                line_start = total.text.len();
            } else if !total.text.is_empty() {
                total.text.push(' ');
            }
            let sign = if coefficient < 0.0 {
                "- "
            } else if total.text.is_empty() {
                ""
            } else {
                "+ "
            };
            total.text.extend([sign, &size, &factor]);
        }
        total
    }

    fn code(&mut self, Step { name, operation, .. }: &Step) -> Option<Code> {
        Some(match operation {
            Operation::Affine { constant, summands } => {
                let terms =
                    summands.iter().map(|term| (term.slope, self.centred(term.value, term.centre))).collect();
                self.sum(name.as_deref(), *constant, terms)
            }
            Operation::Polynomial { value, coefficients } => {
                let terms =
                    (1..coefficients.len()).map(|k| (coefficients[k], self.power(*value, k))).collect();
                self.sum(name.as_deref(), coefficients.first().copied().unwrap_or(0.0), terms)
            }
            Operation::Product(factors) if factors.is_empty() => Code::atom("1".into()),
            Operation::Product(factors) => {
                let powers: Vec<_> =
                    factors.iter().map(|&(value, exponent)| self.power(value, exponent)).collect();
                Code { text: powers.join(self.notation.signs()[0]), binding: Binding::Product }
            }
            _ => self.notation.operation(operation, &|value| self.values[value.0].clone())?,
        })
    }
}

impl Expression {
    /// Assignments, of which the last gives `y`. For LaTeX, `inputs` are any texts. Otherwise they are distinct
    /// identifiers other than `y`, `min`, `max`, `asinh`, `exp`, `np`, `is_gap`, `str` and `isinstance`.
    pub fn to_formula(&self, inputs: &[String], style: Style) -> Result<String> {
        ensure!(
            inputs.len() == self.width(),
            ParameterError::NameCount { found: inputs.len(), width: self.width() }
        );
        let (notation, inputs): (&dyn Notation, Vec<_>) = match style {
            Style::Latex => (&Latex, inputs.iter().map(|name| Latex::text(name)).collect()),
            _ => (&Python { on_arrays: style == Style::Numpy }, inputs.to_vec()),
        };
        let values = inputs.iter().cloned().map(Code::atom).collect();
        let mut printer = Printer {
            notation,
            inputs: inputs.iter().map(String::as_str).collect(),
            values,
            text: String::new(),
        };
        for step in self.steps() {
            printer.text.extend(step.title.iter().map(|title| notation.comment(title)));
            let code = printer.code(step).ok_or(Unsupported::NoFormula)?;
            let code = step.name.as_ref().map(|name| printer.assign(name, &code)).unwrap_or(code);
            printer.values.push(code);
        }
        let outputs: Vec<_> = self.outputs().iter().map(|output| &*printer.values[output.0].text).collect();
        let reads_gaps = |step: &Step| matches!(step.operation, Operation::Fill { .. });
        let preamble =
            if style == Style::Python && self.steps().iter().any(reads_gaps) { GAP_TEST } else { "" };
        let last = notation.assignment("y", &outputs.join(", "));
        Ok(format!("{preamble}{}{}", printer.text, last.trim_end_matches([' ', '\\', '\n'])))
    }
}
