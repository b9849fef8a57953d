//! An expression as Python assignments that need no import but `asinh` and `exp` from `math`.

use std::collections::HashSet;

use crate::errors::{ParameterError, Result, ensure};
use crate::expression::{Expression, Function, Operation, Step, Value};

/// Keeps lines readable, and sums within the depth that Python can compile.
const TERMS_PER_LINE: usize = 2;
const MAX_LINES_PER_SUM: usize = 50;

/// A number with all the digits that bring it back exactly.
fn number(value: f64) -> String {
    format!("{value:?}")
}

/// The Python values that are this level: its text, and the number or bool that is written so.
fn keys(text: &str) -> impl Iterator<Item = String> {
    let is_integer = text.parse::<i128>().is_ok_and(|value| value.to_string() == text);
    let is_float = text.contains(['.', 'e'])
        && text.parse::<f64>().is_ok_and(|value| value.fract().abs() > 0.0 && value.to_string() == text);
    // A JSON string is also a Python string, in which nothing can end the quotes or the line.
    let quoted = serde_json::Value::from(text).to_string();
    std::iter::once(quoted)
        .chain((is_integer || is_float || matches!(text, "True" | "False")).then(|| text.into()))
}

/// Defines the test for None, NaN and the gaps of pandas.
const GAP_TEST: &str =
    "is_gap = lambda v: not isinstance(v, str) and str(v) in ('None', 'nan', '<NA>', 'NaT')\n";

/// How tightly a piece of code holds together, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Atom,
}

/// The code for one value.
#[derive(Clone)]
struct Code {
    text: String,
    binding: Binding,
}

impl Code {
    fn atom(text: String) -> Self {
        Self { text, binding: Binding::Atom }
    }

    /// The text, in brackets unless it binds at least this tightly.
    fn at_least(&self, binding: Binding) -> String {
        if self.binding < binding { format!("({})", self.text) } else { self.text.clone() }
    }

    fn power(&self, exponent: usize) -> String {
        match exponent {
            1 => self.at_least(Binding::Product),
            _ => format!("{}**{exponent}", self.at_least(Binding::Atom)),
        }
    }

    fn centred(&self, centre: f64) -> String {
        match centre {
            0.0 => self.at_least(Binding::Product),
            ..0.0 => format!("({} + {})", self.text, number(-centre)),
            _ => format!("({} - {})", self.text, number(centre)),
        }
    }
}

struct Printer<'a> {
    inputs: HashSet<&'a str>,
    /// The code for each value so far.
    values: Vec<Code>,
    text: String,
}

impl Printer<'_> {
    /// Assigns to `name`, with underscores added until it hides no input.
    fn assign(&mut self, name: &str, code: &Code) -> Code {
        let mut name = name.to_owned();
        while self.inputs.contains(&*name) {
            name.push('_');
        }
        self.text += &match code.text.contains('\n') {
            true => format!("{name} = (\n    {}\n)\n", code.text),
            false => format!("{name} = {}\n", code.text),
        };
        Code::atom(name)
    }

    /// `constant + Σ coefficient * factor`. A long sum with a `name` is added up in several assignments.
    fn sum(&mut self, name: Option<&str>, constant: f64, terms: Vec<(f64, String)>) -> Code {
        let signed = |(value, factor): (f64, String)| {
            let size = if value.abs() == 1.0 { String::new() } else { format!("{} * ", number(value.abs())) };
            format!("{} {size}{factor}", if value < 0.0 { '-' } else { '+' })
        };
        let terms: Vec<_> = terms.into_iter().filter(|(value, _)| *value != 0.0).map(signed).collect();
        let has_constant = constant != 0.0 || terms.is_empty();
        let mut total =
            Code { text: if has_constant { number(constant) } else { String::new() }, binding: Binding::Sum };
        for (index, terms) in terms.chunks(TERMS_PER_LINE * MAX_LINES_PER_SUM).enumerate() {
            if let Some(name) = name.filter(|_| index > 0) {
                total.text = self.assign(name, &total).text;
            }
            let lines: Vec<_> = terms.chunks(TERMS_PER_LINE).map(|line| line.join(" ")).collect();
            let sum = format!("{} {}", total.text, lines.join(if name.is_some() { "\n    " } else { " " }));
            total.text = sum.trim_start().trim_start_matches("+ ").into();
        }
        total
    }

    fn code(&mut self, Step { name, operation }: &Step) -> Code {
        let of = |value: &Value| &self.values[value.0];
        match operation {
            Operation::Affine { constant, summands } => {
                let terms =
                    summands.iter().map(|term| (term.slope, of(&term.value).centred(term.centre))).collect();
                self.sum(name.as_deref(), *constant, terms)
            }
            Operation::Polynomial { value, coefficients } => {
                let terms = coefficients
                    .iter()
                    .enumerate()
                    .skip(1)
                    .map(|(k, &coefficient)| (coefficient, of(value).power(k)))
                    .collect();
                self.sum(name.as_deref(), coefficients.first().copied().unwrap_or(0.0), terms)
            }
            Operation::Clamp { value, limits, trend } => {
                let [mut low, mut high] = limits.map(number);
                if let Some(trend) = trend.as_ref().map(of) {
                    (low, high) =
                        (format!("min({low}, {})", trend.text), format!("max({high}, {})", trend.text));
                }
                Code::atom(format!("min(max({}, {low}), {high})", of(value).text))
            }
            Operation::Unary { function: Function::Asinh, value } => {
                Code::atom(format!("asinh({})", of(value).text))
            }
            Operation::Unary { function: Function::Squash, value } => {
                let s = of(value).at_least(Binding::Atom);
                Code { text: format!("{s} / (1 + {s} * {s})**0.5"), binding: Binding::Product }
            }
            Operation::Unary { function: Function::Exp, value } => {
                Code::atom(format!("exp({})", of(value).text))
            }
            Operation::Fill { value, codes, fill } => {
                let name = &of(value).text;
                let others: String =
                    codes.iter().map(|&code| format!(" or {name} == {}", number(code))).collect();
                Code::atom(format!("({} if is_gap({name}){others} else {name})", number(*fill)))
            }
            Operation::Indicator { value, code } => {
                let name = &of(value).text;
                Code::atom(code.map_or(format!("is_gap({name})"), |code| {
                    format!("(not is_gap({name}) and {name} == {})", number(code))
                }))
            }
            Operation::LevelIndex { value, texts, gap, unseen } => {
                let (name, entries) = (
                    &of(value).text,
                    texts
                        .iter()
                        .enumerate()
                        .flat_map(|(index, text)| keys(text).map(move |key| format!("{key}: {index}"))),
                );
                Code::atom(format!(
                    "({gap} if is_gap({name}) else {{{}}}.get({name}, {unseen}))",
                    entries.collect::<Vec<_>>().join(", ")
                ))
            }
            Operation::Lookup { index, table } => Code::atom(format!(
                "({})[{}]",
                table.iter().map(|&entry| number(entry) + ",").collect::<Vec<_>>().join(" "),
                of(index).text
            )),
            Operation::Reindex { index, table } => Code::atom(format!("{table:?}[{}]", of(index).text)),
            Operation::Product(factors) if factors.is_empty() => Code::atom("1".into()),
            Operation::Product(factors) => {
                let powers: Vec<_> =
                    factors.iter().map(|(value, exponent)| of(value).power(*exponent)).collect();
                Code { text: powers.join(" * "), binding: Binding::Product }
            }
        }
    }
}

impl Expression {
    /// Python assignments, of which the last gives `y`. `inputs` names the features, with distinct
    /// identifiers other than `y`, `min`, `max`, `asinh`, `exp`, `is_gap`, `str` and `isinstance`.
    pub fn to_python(&self, inputs: &[String]) -> Result<String> {
        let width = self.inputs().len();
        ensure!(inputs.len() == width, ParameterError::NameCount { found: inputs.len(), width });
        let values = inputs.iter().cloned().map(Code::atom).collect();
        let mut printer =
            Printer { inputs: inputs.iter().map(String::as_str).collect(), values, text: String::new() };
        for node in self.nodes() {
            printer.text.extend(node.title.iter().map(|title| format!("# {title}\n")));
            for step in &node.steps {
                let code = printer.code(step);
                let code = step.name.as_ref().map(|name| printer.assign(name, &code)).unwrap_or(code);
                printer.values.push(code);
            }
        }
        let outputs: Vec<_> = self.outputs().iter().map(|output| &*printer.values[output.0].text).collect();
        let tests_gaps = |step: &Step| {
            matches!(
                step.operation,
                Operation::Fill { .. } | Operation::Indicator { .. } | Operation::LevelIndex { .. }
            )
        };
        let preamble =
            if self.nodes().iter().flat_map(|node| &node.steps).any(tests_gaps) { GAP_TEST } else { "" };
        Ok(format!("{preamble}{}y = {}", printer.text, outputs.join(", ")))
    }
}
