//! Formulas in LaTeX, with only the commands that notebooks also know.

use itertools::Itertools;

use super::code::{Binding, Code, Notation};
use crate::expression::{Function, Operation, Value};

/// Limits beyond this only guard against overflow, so a reader is spared them.
const GUARD_LIMIT: f64 = 1e99;

pub struct Latex;

impl Latex {
    /// Any text, in upright letters. Nothing in it can act as a command or as HTML.
    pub fn text(text: &str) -> String {
        let escaped = |letter: char| match letter {
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
            '\\' => r"\backslash{}".into(),
            '^' => r"\hat{\ }".into(),
            '~' => r"{\sim}".into(),
            '-' => r"\text{-}".into(),
            '<' | '>' => format!("{{ {letter} }}"),
            _ if letter.is_whitespace() || letter.is_control() => r"\ ".into(),
            _ => letter.into(),
        };
        format!(r"\mathrm{{{}}}", text.chars().map(escaped).join(""))
    }
}

impl Notation for Latex {
    fn number(&self, value: f64) -> String {
        let text = format!("{value:?}");
        match text.split_once('e') {
            Some((mantissa, exponent)) => format!(r"{mantissa} \times 10^{{{exponent}}}"),
            None => text.trim_end_matches(".0").into(),
        }
    }

    fn signs(&self) -> [&'static str; 2] {
        [r" \cdot ", " \\\\\n&\\quad "]
    }

    fn power(&self, base: &str, exponent: usize) -> String {
        format!("{base}^{{{exponent}}}")
    }

    fn variable(&self, name: &str) -> String {
        let (word, number) =
            name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
        let word = if word.len() > 1 { format!(r"\mathit{{{word}}}") } else { word.into() };
        if number.is_empty() { word } else { format!("{word}_{{{number}}}") }
    }

    fn assignment(&self, variable: &str, code: &str) -> String {
        format!("{variable} &= {code} \\\\\n")
    }

    fn comment(&self, text: &str) -> String {
        format!("&\\text{{{text}}} \\\\\n")
    }

    fn operation(&self, operation: &Operation, of: &dyn Fn(&Value) -> Code) -> Option<Code> {
        let first = of(operation.operands().first()?);
        let x = &first.text;
        Some(Code::atom(match operation {
            Operation::Clamp { limits: [low, high], .. } if high.min(-low) > GUARD_LIMIT => {
                return Some(first);
            }
            Operation::Clamp { limits, trend, .. } => {
                let [mut low, mut high] = limits.map(|limit| self.number(limit));
                if let Some(Code { text: trend, .. }) = trend.as_ref().map(of) {
                    (low, high) = (format!(r"\min({low}, {trend})"), format!(r"\max({high}, {trend})"));
                }
                format!(r"\min(\max({x}, {low}), {high})")
            }
            Operation::Unary { function: Function::Asinh, .. } => format!(r"\operatorname{{asinh}}({x})"),
            Operation::Unary { function: Function::Exp, .. } => format!(r"\exp({x})"),
            Operation::Unary { function: Function::Squash, .. } => {
                format!(r"\frac{{{x}}}{{\sqrt{{1 + {}^{{2}}}}}}", first.at_least(Binding::Atom))
            }
            Operation::Fill { codes, fill, .. } => {
                let codes =
                    codes.iter().map(|&code| format!(r" \text{{ or }} {}", self.number(code))).join("");
                format!(r"({x}, \text{{ or }} {} \text{{ for a gap}}{codes})", self.number(*fill))
            }
            Operation::Indicator { code: None, .. } => format!(r"[{x} \text{{ is a gap}}]"),
            Operation::Indicator { code: Some(code), .. } => format!("[{x} = {}]", self.number(*code)),
            Operation::LevelIndex { texts, gap, unseen, .. } => {
                let cases = texts
                    .iter()
                    .enumerate()
                    .map(|(index, text)| format!(r"{index} \text{{ for }} {}", Self::text(text)));
                let others = format!(r"{gap} \text{{ for a gap}},\ {unseen} \text{{ otherwise}}");
                format!(r"({x}\colon {})", cases.chain([others]).join(r",\ "))
            }
            Operation::Lookup { table, .. } => {
                format!("({})_{{{x}}}", table.iter().map(|&entry| self.number(entry)).join(", "))
            }
            Operation::Reindex { table, .. } => format!("({})_{{{x}}}", table.iter().join(", ")),
            _ => return None,
        }))
    }
}
