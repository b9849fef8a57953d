//! Pieces of a formula, and what a notation must say about them.

use crate::expression::{Operation, Value};

/// How tightly a piece of code holds together, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Binding {
    Sum,
    Product,
    Atom,
}

/// The code for one value.
#[derive(Clone)]
pub struct Code {
    pub text: String,
    pub binding: Binding,
}

impl Code {
    pub fn atom(text: String) -> Self {
        Self { text, binding: Binding::Atom }
    }

    /// The text, in brackets unless it binds at least this tightly.
    pub fn at_least(&self, binding: Binding) -> String {
        if self.binding < binding { format!("({})", self.text) } else { self.text.clone() }
    }
}

/// One way of writing formulas. Sums, products and polynomials have the same form in all.
pub trait Notation {
    /// A number with all the digits that bring it back exactly.
    fn number(&self, value: f64) -> String;

    /// The sign of multiplication, and what stands between two lines of a long sum.
    fn signs(&self) -> [&'static str; 2];

    fn power(&self, base: &str, exponent: usize) -> String;

    /// The name of one of the formula's own values.
    fn variable(&self, name: &str) -> String;

    fn assignment(&self, variable: &str, code: &str) -> String;

    fn comment(&self, text: &str) -> String;

    /// The code for any other operation that it can write.
    fn operation(&self, operation: &Operation, of: &dyn Fn(&Value) -> Code) -> Option<Code>;
}
