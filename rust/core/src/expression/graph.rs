//! The graph of nodes to which every model lowers itself.

use std::sync::Arc;

use crate::errors::Result;

/// One number per row: an input column, or the result of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value(pub(crate) usize);

/// A function of one value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    /// The inverse hyperbolic sine.
    Asinh,
    /// `s / √(1 + s²)`.
    Squash,
    /// The exponential function.
    Exp,
}

/// `slope * (value - centre)`.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Summand {
    pub value: Value,
    pub centre: f64,
    pub slope: f64,
}

/// How one value follows from earlier ones.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Operation {
    /// The constant plus the summands.
    Affine {
        constant: f64,
        summands: Vec<Summand>,
    },
    /// `Σ coefficients[k] * valueᵏ`.
    Polynomial {
        value: Value,
        coefficients: Vec<f64>,
    },
    /// The value held to the limits, which first widen to take in the trend.
    Clamp {
        value: Value,
        limits: [f64; 2],
        trend: Option<Value>,
    },
    Unary {
        function: Function,
        value: Value,
    },
    /// The product of values, each to its power. It is 1 where there are none.
    Product(Vec<(Value, usize)>),
    /// An input, or `fill` where it is a gap or one of the codes.
    Fill {
        value: Value,
        codes: Vec<f64>,
        fill: f64,
    },
    /// 1 where an input equals the code, or without a code where it is a gap. Otherwise 0.
    Indicator {
        value: Value,
        code: Option<f64>,
    },
    /// The position of an input's text among the sorted `texts`, or one of the two other indices.
    LevelIndex {
        value: Value,
        texts: Arc<[String]>,
        gap: usize,
        unseen: usize,
    },
    /// The entry at an index.
    Lookup {
        index: Value,
        table: Vec<f64>,
    },
    /// The same, for entries that are indices themselves.
    Reindex {
        index: Value,
        table: Vec<u32>,
    },
}

impl Operation {
    /// From `(value, centre, slope)` triples, of which those with no slope are left out.
    pub(crate) fn affine(constant: f64, terms: impl IntoIterator<Item = (Value, f64, f64)>) -> Self {
        let summands = terms.into_iter().map(|(value, centre, slope)| Summand { value, centre, slope });
        Self::Affine { constant, summands: summands.filter(|summand| summand.slope != 0.0).collect() }
    }
}

/// One operation, with the name that a formula gives its result. A step without one is written in place.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Step {
    pub name: Option<String>,
    pub operation: Operation,
}

/// Steps of one kind that do not depend on each other, so that they can run as one vector operation.
#[derive(Debug, Clone)]
pub struct Node {
    /// A heading for the part of the model that starts here.
    pub title: Option<String>,
    /// The steps, whose values are numbered in order.
    pub steps: Vec<Step>,
}

/// A predictor that can say what it computes.
pub trait Lower {
    /// Adds its nodes to an expression of its inputs, and returns its outputs.
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>>;
}

/// What a model computes. The values are numbered: first the inputs, then every step of every node.
#[derive(Debug, Clone)]
pub struct Expression {
    width: usize,
    nodes: Vec<Node>,
    outputs: Vec<Value>,
    value_count: usize,
    next_title: Option<String>,
}

impl Expression {
    pub(crate) fn new(width: usize, predictor: &dyn Lower) -> Result<Self> {
        let mut expression =
            Self { width, nodes: Vec::new(), outputs: Vec::new(), value_count: width, next_title: None };
        expression.outputs = predictor.lower(&mut expression)?;
        Ok(expression)
    }

    /// The input columns.
    pub fn inputs(&self) -> Vec<Value> {
        (0..self.width).map(Value).collect()
    }

    /// The nodes, each of which uses only the values before it.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The predictions.
    pub fn outputs(&self) -> &[Value] {
        &self.outputs
    }

    /// Gives the next node a heading.
    pub(crate) fn title(&mut self, title: String) {
        self.next_title = Some(title);
    }

    /// Adds a node of these named steps, and returns their values.
    pub(crate) fn add_all(
        &mut self,
        steps: impl IntoIterator<Item = (Option<String>, Operation)>,
    ) -> Vec<Value> {
        let steps: Vec<_> = steps.into_iter().map(|(name, operation)| Step { name, operation }).collect();
        let first = self.value_count;
        self.value_count += steps.len();
        if !steps.is_empty() {
            self.nodes.push(Node { title: self.next_title.take(), steps });
        }
        (first..self.value_count).map(Value).collect()
    }

    /// Adds a node of one step.
    pub(crate) fn add(&mut self, name: Option<String>, operation: Operation) -> Value {
        self.add_all([(name, operation)])[0]
    }
}
