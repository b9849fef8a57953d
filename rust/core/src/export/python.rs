//! Formulas in Python, for one row or for NumPy's arrays.

use itertools::Itertools;

use super::code::{Binding, Code, Notation};
use crate::expression::{Function, Operation, Value};

/// Defines the test for None, NaN and the gaps of pandas.
pub const GAP_TEST: &str =
    "is_gap = lambda v: not isinstance(v, str) and str(v) in ('None', 'nan', '<NA>', 'NaT')\n";

pub struct Python {
    pub on_arrays: bool,
}

impl Notation for Python {
    fn number(&self, value: f64) -> String {
        format!("{value:?}")
    }

    fn signs(&self) -> [&'static str; 2] {
        [" * ", "\n    "]
    }

    fn power(&self, base: &str, exponent: usize) -> String {
        format!("{base}**{exponent}")
    }

    fn variable(&self, name: &str) -> String {
        name.into()
    }

    fn assignment(&self, variable: &str, code: &str) -> String {
        if code.contains('\n') {
            format!("{variable} = (\n    {code}\n)\n")
        } else {
            format!("{variable} = {code}\n")
        }
    }

    fn comment(&self, text: &str) -> String {
        format!("# {text}\n")
    }

    fn operation(&self, operation: &Operation, of: &dyn Fn(&Value) -> Code) -> Option<Code> {
        let [min, max, asinh, exp, is_gap] = match self.on_arrays {
            true => ["np.minimum", "np.maximum", "np.arcsinh", "np.exp", "np.isnan"],
            false => ["min", "max", "asinh", "exp", "is_gap"],
        };
        let (first, array) =
            (of(operation.operands().first()?), if self.on_arrays { "np.array" } else { "" });
        let x = &first.text;
        Some(Code::atom(match operation {
            Operation::Clamp { limits, trend, .. } => {
                let [mut low, mut high] = limits.map(|limit| self.number(limit));
                if let Some(Code { text: trend, .. }) = trend.as_ref().map(of) {
                    (low, high) = (format!("{min}({low}, {trend})"), format!("{max}({high}, {trend})"));
                }
                format!("{min}({max}({x}, {low}), {high})")
            }
            Operation::Unary { function: Function::Asinh, .. } => format!("{asinh}({x})"),
            Operation::Unary { function: Function::Exp, .. } => format!("{exp}({x})"),
            Operation::Unary { function: Function::Squash, .. } => {
                let s = first.at_least(Binding::Atom);
                return Some(Code { text: format!("{s} / (1 + {s} * {s})**0.5"), binding: Binding::Product });
            }
            Operation::Fill { codes, fill, .. } => {
                let (codes, fill) = (codes.iter().map(|&code| self.number(code)), self.number(*fill));
                match self.on_arrays {
                    true => format!(
                        "np.where({is_gap}({x}){}, {fill}, {x})",
                        codes.map(|code| format!(" | ({x} == {code})")).join("")
                    ),
                    false => format!(
                        "({fill} if {is_gap}({x}){} else {x})",
                        codes.map(|code| format!(" or {x} == {code}")).join("")
                    ),
                }
            }
            // Unlike a plain boolean, one of NumPy's cannot be subtracted.
            Operation::Indicator { code: None, .. } if self.on_arrays => format!("(1.0 * {is_gap}({x}))"),
            Operation::Indicator { code: None, .. } => format!("{is_gap}({x})"),
            Operation::Indicator { code: Some(code), .. } if self.on_arrays => {
                format!("(1.0 * ({x} == {}))", self.number(*code))
            }
            Operation::Indicator { code: Some(code), .. } => {
                format!("(not is_gap({x}) and {x} == {})", self.number(*code))
            }
            Operation::LevelIndex { texts, gap, unseen, .. } => {
                // A JSON string is also a Python string, in which nothing can end the quotes or the line.
                let entry = |(index, text): (usize, &String)| {
                    format!("{}: {index}", serde_json::Value::from(&**text))
                };
                let indices = format!(
                    "{{{}}}",
                    texts.iter().enumerate().map(entry).chain([format!("None: {gap}")]).join(", ")
                );
                match self.on_arrays {
                    true => format!("np.vectorize({indices}.get, [int])({x}, {unseen})"),
                    false => format!("{indices}.get({x}, {unseen})"),
                }
            }
            Operation::Lookup { table, .. } => format!("{array}({table:?})[{x}]"),
            Operation::Reindex { table, .. } => format!("{array}({table:?})[{x}]"),
            _ => return None,
        }))
    }
}
